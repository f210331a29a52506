"""Keep whole scripts. Text in them gets exactly the original's embeddings."""

import trimbed

result = trimbed.trim(
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    output_dir="out/greek",
    keep_presets=["script:Greek", "emoji"],
    keep_tokens=["▁Amsterdam"],
    overwrite=True,
)
print(f"{result.before.bytes / 1e6:.0f} MB became {result.after.bytes / 1e6:.0f} MB")
for check in result.checks:
    print(f"{check.name}: {check.detail}")
print(trimbed.inspect("out/greek", why="Amsterdam").answers[0])
