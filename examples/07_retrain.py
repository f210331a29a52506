"""Give an English sentence encoder a Dutch vocabulary, and compare its embeddings with the original's."""

import random

from sentence_transformers import SentenceTransformer
from wordfreq import top_n_list

import trimbed

MODEL = "sentence-transformers/all-MiniLM-L6-v2"

# Common Dutch words in random order stand in for your corpus.
words, generator = top_n_list("nl", 10_000), random.Random(0)
weights = [1 / (rank + 10) for rank in range(len(words))]
corpus = [" ".join(generator.choices(words, weights, k=200)) for _ in range(400)]

result = trimbed.retrain(MODEL, "dutch", corpus=corpus, vocab_size=4000, overwrite=True)
for name, value in result.figures.items():
    print(f"{name}: {value:,}")
print(*result.notes, sep="\n")

sentences = ["De kinderen spelen vandaag in de tuin.", "Het ziekenhuis is morgen gesloten."]
original, retrained = (SentenceTransformer(model, device="cpu") for model in (MODEL, "dutch"))
cosines = original.similarity_pairwise(original.encode(sentences), retrained.encode(sentences))
for sentence, cosine in zip(sentences, cosines, strict=True):
    print(f"{cosine:.2f}", retrained.tokenizer.tokenize(sentence))
