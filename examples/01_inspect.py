"""Is a model worth trimming? This reads its tokenizer and the headers of its weights."""

import trimbed

MODEL = "google-bert/bert-base-multilingual-cased"

found = trimbed.inspect(MODEL)
print(f"{found.size.tokens:,} tokens hold {found.vocabulary_share:.0%} of the parameters")
print("Largest scripts:", dict(list(found.scripts.items())[:4]))
for size, saved in found.savings.items():
    print(f"At {size:,} tokens it would be {saved / 1e6:.0f} MB smaller")

for token in trimbed.tokenize(MODEL, "Zürichsee").trace.tokens:
    print(token.id, token.token, token.offsets)
