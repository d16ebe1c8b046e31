"""TEXT values that are not valid UTF-8, which SQLite stores without validating them."""

import re
from functools import partial

decode_losslessly = partial(str, encoding="utf-8", errors="surrogateescape")
"""A `text_factory` that represents each invalid byte as a lone surrogate code point."""

_ESCAPED_BYTE = re.compile("[\udc80-\udcff]")
# The five bytes that Windows-1252 leaves undefined are decoded as Latin-1.
_WINDOWS_1252 = {
    0xDC00 + byte: bytes([byte]).decode("cp1252", "ignore") or chr(byte) for byte in range(0x80, 0x100)
}


def has_invalid_bytes(cell: object) -> bool:
    """Return whether `cell` is text in which `decode_losslessly` escaped a byte."""
    return isinstance(cell, str) and _ESCAPED_BYTE.search(cell) is not None


def decode_invalid_bytes(text: str) -> str:
    """Return `text` with each escaped byte decoded as Windows-1252, SQL Server's default code page."""
    return text if text.isascii() else text.translate(_WINDOWS_1252)


def format_text_literal(text: str, encoding: str) -> str:
    """Return an SQL expression for the original bytes of `text`, in a database that has this `encoding`."""
    content = text.encode(errors="surrogateescape")
    if encoding != "UTF-8":  # SQLite returned an unpaired UTF-16 surrogate as three bytes.
        content = content.decode(errors="surrogatepass").encode(encoding, "surrogatepass")
    return f"CAST(x'{content.hex()}' AS TEXT)"
