"""Escape and unescape the text in a workbook's XML."""

import re

import polars as pl

_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", "\r": "&#13;"}
# Excel writes `_x0001_` for a character that XML forbids.
_ESCAPE_SEQUENCE = "_x([0-9A-Fa-f]{4})_"
_NEEDS_ESCAPE = "[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]"


def decode_escapes(text: str) -> str:
    """Replace each `_xHHHH_` in `text` with its character. An unpaired UTF-16 surrogate becomes U+FFFD."""
    if "_x" not in text:
        return text
    text = re.sub(_ESCAPE_SEQUENCE, lambda match: chr(int(match[1], 16)), text)
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def escape_xml_text(text: pl.Series) -> pl.Series:
    """Return `text` as XML character data, with `_xHHHH_` for the characters that XML forbids."""
    indices = text.str.contains(f"{_NEEDS_ESCAPE}|{_ESCAPE_SEQUENCE}").arg_true()
    if len(indices):
        text = text.clone().scatter(indices, [_encode_escapes(value) for value in text.gather(indices)])
    return text.str.replace_many(_ENTITIES)


def escape_xml_attribute(text: str) -> str:
    """Return `text` escaped for a double-quoted XML attribute."""
    return str(escape_xml_text(pl.Series([text]))[0]).replace('"', "&quot;")


def _encode_escapes(text: str) -> str:
    return re.sub(f"{_NEEDS_ESCAPE}|_(?=x[0-9A-Fa-f]{{4}}_)", lambda match: f"_x{ord(match[0]):04X}_", text)
