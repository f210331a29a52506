"""The ways to change a vocabulary. Each makes a `VocabEdit`, which the one writer applies."""
