"""Finding and rewriting a model's vocabulary tensors, stored ids and side files."""
