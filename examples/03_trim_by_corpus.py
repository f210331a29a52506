"""Rank tokens by your own text and a language's word list, and let a dry run pick the size."""

import trimbed

MODEL = "google-bert/bert-base-multilingual-cased"
# Stands in for a path such as "reviews.jsonl".
reviews = [
    f"De {item} was {verdict}, en na {days} dagen bezorgd."
    for item in ("fiets", "koelkast", "regenjas", "boormachine")
    for verdict in ("uitstekend", "beschadigd", "te klein")
    for days in range(2, 30)
]

plan = trimbed.trim(MODEL, corpus=reviews, languages=["nl"], dry_run=True)
for option in plan.options:
    print(f"{option.size.tokens:>7,} tokens: {option.estimate.tokens_lost:.2%} of held-out tokens lost")

size = next(option.size.tokens for option in plan.options if option.estimate.tokens_lost < 0.005)
result = trimbed.trim(MODEL, "out/reviews", corpus=reviews, languages=["nl"], vocab_size=size, overwrite=True)
print(result.reasons)
