# A multilingual encoder that stays exact for every language written in Latin script.
#
#   trimbed trim -c latin-encoder -o out
#
# It needs no corpus, since whole scripts go and nothing is ranked.
model: FacebookAI/xlm-roberta-base
selection:
  keep_presets: ["script:Latin", emoji]
embeddings:
  pad_to_multiple_of: 64   # GPUs multiply such matrices faster when fine-tuning
