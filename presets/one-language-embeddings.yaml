# A multilingual embedding model, cut down to one language.
#
#   trimbed trim -c one-language-embeddings --language de -o out
#
# Name another model after `trim`. Add --corpus with some of your own text to keep its names and terms as well.
model: sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2
corpus:
  languages: [nl]   # --language replaces this
selection:
  vocab_size: 32000   # --dry-run shows what other sizes would cost
  keep_presets: [emoji]
