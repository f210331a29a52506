"""The printable alphabet that byte-level tokenizers write bytes in, and the `<0x41>` tokens of byte fallback.

>>> to_symbols(" é")
'ĠÃ©'
>>> to_bytes("ĠÃ")
b' \\xc3'
"""

import re

_PRINTABLE = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
_SHIFTED = [byte for byte in range(256) if byte not in _PRINTABLE]

SYMBOL_OF_BYTE = {byte: chr(byte) for byte in _PRINTABLE} | {byte: chr(256 + n) for n, byte in enumerate(_SHIFTED)}
BYTE_OF_FALLBACK_TOKEN = {f"<0x{byte:02X}>": byte for byte in range(256)}

# A character that is no symbol, such as a plain space, maps to one that Latin-1 refuses.
_BYTE_OF_SYMBOL = dict.fromkeys(_SHIFTED, 0xFFFD) | {ord(symbol): byte for byte, symbol in SYMBOL_OF_BYTE.items()}

# Whether a token stands for itself, but for the symbol of a space.
is_plain = re.compile("[!-~Ġ]*").fullmatch


def to_symbols(text: str | bytes) -> str:
    data = text.encode() if isinstance(text, str) else text
    return data.decode("latin-1").translate(SYMBOL_OF_BYTE)


def to_bytes(token: str) -> bytes:
    """The bytes that a token stands for. One outside the alphabet stands for itself, as it does when decoded."""
    try:
        return token.translate(_BYTE_OF_SYMBOL).encode("latin-1")
    except UnicodeEncodeError:
        return token.encode()
