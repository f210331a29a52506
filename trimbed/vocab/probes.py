"""Built-in text for comparing two tokenizers."""

ORDINARY = (
    "The quick brown fox jumps over the lazy dog.",
    "It's 5 o'clock; we've paid $12.50 (about €11) and they're still not done!",
    "“Well…” she said – twice — ‘no’.",
    "Op de markt in Utrecht kocht zij één kilo appels voor haar coöperatie.",
    "Die Straße nach Zürich ist im März für größere Lastwagen gesperrt.",
    "Où est l'hôtel ? Ça dépend, répondit le garçon.",
    "El niño preguntó: ¿cuántos años tiene São Paulo?",
    "Zażółć gęślą jaźń. İstanbul'da yağmur yağıyor. Tiếng Việt rất đẹp.",
    "Сегодня в городе тёплая погода, и мы идём гулять.",
    "Ο καιρός σήμερα είναι πολύ καλός.",
    "ذهب الطالب إلى المدرسة في الصباح.",
    "הילדים משחקים בגינה.",
    "आज मौसम बहुत अच्छा है, चलो बाहर चलें।",
    "วันนี้อากาศดีมาก",
    "今天的天气很好，我们去公园散步吧。",
    "明日は東京でコーヒーを飲みます。",
    "오늘은 날씨가 정말 좋습니다.",
    "def area(r):\n    return 3.14159 * r ** 2  # circle\n",
    "cd .. && ls .git",
    "See https://example.org/a_b?x=1&y=2 or write to info@example.org.",
    "Good job 👍🏽 🎉",
    "the",
    "a",
    "1 2 3",
)

AWKWARD = (
    *("", " ", "   ", "\t", "\n", "\r\n", " \n ", "x \n\n  y", " leading", "trailing ", "two  spaces", "\n\n\x0c\n"),
    *("x\u00a0y", "x\u2009y", "x\u3000y", "x\u0085y", "x\u200by", "x\u00ady", "\ufeffx", "x\x00y", "x\x7fy", "\ufffd"),
    *("e\u0301", "o\u0323\u0302", "o\u0302\u0323", "\u0301", "は\u309a", "\u1100\u1161\u11a8", "ﬁ ½ ² Ａ ｶ", "ẞ ς İ ı"),
    *("👩‍👩‍👧", "🇳🇱", "3\ufe0f\u20e3", "❤\ufe0f", "𝔘𝔫𝔦", "𠀋", "\U0010fffd"),
    *("▁", "▁x▁", "Ġx", "##", "x##y", "</w>", "<0x20>", "0123456789", "   42", "3,141.59", "...", "!?", "_" * 24),
    *("DON'T", "camelCaseName", "x" * 130, "ы" * 70),
)

PROBES = ORDINARY + AWKWARD


def added_token_probes(added_tokens: list[str], limit: int = 20) -> list[str]:
    """Added tokens alone, inside a word and between spaces. The first and last stand in for a long list."""
    chosen = added_tokens if len(added_tokens) <= limit else added_tokens[: limit // 2] + added_tokens[-limit // 2 :]
    return [text for token in chosen for text in (token, f"a{token}b", f"one {token} two", f"{token}  {token}\n")]
