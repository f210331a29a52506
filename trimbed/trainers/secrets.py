"""Finds keys and hashes in text, so that no trainer sees one.

Judging learned tokens afterwards would be too late: a pre-tokenizer may cut a key at its digits, and a chain of
harmless-looking pieces still spells it.

>>> between_secrets("sha256 is 9f86d081884c7d659a2feaa0c55ad015.")
['sha256 is ', '.']
"""

import re
import string
from functools import lru_cache

_SHORTEST = 16
_KEY_CHARACTERS = (string.ascii_letters + string.digits + "+/_-").encode()
# Writing `x` for each character of a key lets `bytes.find` do the scanning, which is many times faster than a regex.
_OUTLINE = bytes(ord("x" if byte in _KEY_CHARACTERS else " ") for byte in range(256))
_LONG_RUN = b"x" * _SHORTEST

# Keys that can pass for words, because they need have no digit or are cut into short groups.
_KNOWN_FORMS = re.compile(
    r"(?<![A-Za-z0-9])(hf|gh[opsur]|github_pat|glpat|[prs]k|xox[a-z]|npm|pypi)[_-]([\w-]{0,60}[_-])?[A-Za-z0-9]{20}"
    r"|(?<![A-Z])A[KS]IA[A-Z0-9]{16}(?![A-Z])"
    r"|(?i:[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12})"
)
_GROUP = re.compile(r"[A-Za-z0-9]+")
_WORD_OR_NUMBER = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[0-9]+")


def between_secrets(text: str) -> list[str]:
    """The parts of `text` that lie around its keys and hashes."""
    outline = text.encode("ascii", "replace").translate(_OUTLINE) + b" "
    parts = []
    kept_from = 0
    start = outline.find(_LONG_RUN)
    while start >= 0:
        end = outline.find(b" ", start)
        if _looks_secret(text[start:end]):
            parts.append(text[kept_from:start])
            kept_from = end
        start = outline.find(_LONG_RUN, end)
    parts.append(text[kept_from:])
    return parts


@lru_cache(maxsize=1024)  # code repeats its long names
def _looks_secret(run: str) -> bool:
    long_groups = [group for group in _GROUP.findall(run) if len(group) >= _SHORTEST]
    if any(not group.isalpha() for group in long_groups):
        return True
    return bool(_KNOWN_FORMS.search(run)) or any(map(_looks_random, {run, *long_groups}))


def _looks_random(run: str) -> bool:
    """Whether it switches between capitals, small letters and digits more often than a name does.

    `getElementsByTagName` switches four times in 20 characters. Base64 does so about ten times.
    """
    switches = len(_WORD_OR_NUMBER.findall(run)) - len(_GROUP.findall(run))
    if switches < 4:
        return False
    capitals_and_digits = sum(character.isupper() or character.isdigit() for character in run)
    is_mostly_small = capitals_and_digits < len(run) / 3
    return switches >= len(run) * (0.3 if is_mostly_small else 0.14)
