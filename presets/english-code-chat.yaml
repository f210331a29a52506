# A chat model for English and source code.
#
#   trimbed trim -c english-code-chat -o out
#
# Any prompt can still be read, in more tokens. The model can no longer produce a dropped token, so check its
# replies with `trimbed verify`. The gain is largest for a multilingual vocabulary; name such a model after `trim`.
model: HuggingFaceTB/SmolLM2-135M-Instruct
selection:
  # Identifiers are too varied to rank, so all ASCII stays. The chat template's own tokens always do.
  keep_presets: [ascii_printable, whitespace, punctuation, emoji]
  keep_patterns: ['^[─-╿→←≤≥≠]+$']   # box drawing and the arrows of comments
embeddings:
  pad_to_multiple_of: 64
