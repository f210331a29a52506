# Add 2,000 tokens learned from your own text, with rows that keep the model usable.
#
#   trimbed extend MODEL --config domain-extension --corpus my-text.jsonl -o extended
#
# A few megabytes of text are enough. Flags win over this file, so --new-tokens 500 changes the size.

model: HuggingFaceTB/SmolLM2-135M-Instruct   # a MODEL on the command line replaces this

extension:
  # Each doubling saves less than the one before, and leaves more rows to estimate.
  new_tokens: 2000
  # Terms that must be single tokens whatever the corpus says, as plain text:
  # add_tokens: [tokenizer, Bác]
  # add_special_tokens: ["<tool>"]

embeddings:
  init: composed
  # With the torch extra, a few minutes of training on the new rows recover much of the loss:
  # calibrate: true
