"""Teach GPT-2 a domain's words: learn some from a corpus, name others, and see what they save."""

import random

from transformers import AutoTokenizer

import trimbed

MODEL = "openai-community/gpt2"
DRUGS = ["metformin", "lisinopril", "atorvastatin", "levothyroxine", "amlodipine", "omeprazole", "salbutamol"]
SIGNS = ["hypoglycaemia", "tachycardia", "dyspnoea", "thrombocytopenia", "hyperkalaemia", "bradycardia"]

# Made-up notes stand in for your corpus, which can also be a file, a folder or a Hub dataset.
generator = random.Random(0)
notes = [f"Day {day}: {generator.choice(SIGNS)} after {generator.choice(DRUGS)}." for day in range(500)]

result = trimbed.extend(
    MODEL,
    "extended",
    corpus=notes,
    new_tokens=32,
    add_tokens=["Sjögren", "atrial fibrillation"],
    add_special_tokens=["<|note|>"],
    overwrite=True,
)
for name, value in result.figures.items():
    print(f"{name}: {value:,}")
print(*result.notes, sep="\n")

text = "<|note|>Known Sjögren and atrial fibrillation; dyspnoea after amlodipine."
for model in (MODEL, "extended"):
    tokenizer = AutoTokenizer.from_pretrained(model)
    print(model, [tokenizer.decode([token_id]) for token_id in tokenizer.encode(text)])
