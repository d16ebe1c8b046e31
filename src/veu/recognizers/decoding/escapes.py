"""Encodings that escape single characters: percent-encoding, HTML entities and JSON's `\\u`."""

import html
import re
from abc import abstractmethod
from contextlib import suppress
from html.entities import codepoint2name
from urllib.parse import unquote_to_bytes

import numpy as np
import polars as pl

from veu.arrays import Mask
from veu.recognizers.decoding.base64_tokens import Base64Encoding
from veu.recognizers.decoding.layer import Encoding, Original
from veu.text.columns import to_bool_array
from veu.text.spans import Spans, find_overlaps, find_spans

_HEX = "[0-9A-Fa-f]"
_UNPRINTABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ud800-\udfff\ufffd]")


class CharacterEncoding(Encoding):
    """An encoding in which an escape stands for whole characters, and the other characters are literal."""

    pattern: str
    """Matches one escape, in the syntax of both Polars and `re`."""

    @abstractmethod
    def decode_escape(self, escape: str) -> str:
        """Return the text that `escape` stands for, or `escape` itself if it is invalid."""

    @abstractmethod
    def escape_character(self, character: str, examples: list[str]) -> str:
        """Return the escape of `character` in the style of `examples`, a non-empty list of escapes."""

    def is_reserved(self, character: str, examples: list[str]) -> bool:
        """Return whether `character` must be escaped in text that has the escapes `examples`."""
        return not character.isascii() and not "".join(map(self.decode_escape, examples)).isascii()

    def get_context(self, original: Original) -> str:
        """Return the text around `original` that shares its encoding."""
        return f"{original.before} {original.after}"

    def select_escapes(self, values: pl.Series, spans: Spans) -> Mask | bool:
        """Return a mask of the `spans`, the matches of `pattern` in `values`, that are escapes in their context."""
        return True

    def find_escapes(self, values: pl.Series) -> tuple[Spans, pl.Series]:
        """Return the escapes in `values` that stand for printable text, and that text."""
        spans = find_spans(values, self.pattern)
        escapes, codes = spans.factorize_text()
        decoded = pl.Series(
            [
                escape if _UNPRINTABLE.search(text := self.decode_escape(escape)) else text
                for escape in escapes
            ],
            dtype=pl.String,
        )
        is_escape = to_bool_array(decoded != escapes)[codes] & self.select_escapes(values, spans)
        return spans[is_escape], decoded[codes[is_escape]]

    def encode_text(self, text: str, original: Original) -> str:
        """Return `text` with the characters escaped that `original` escapes, and those that its context reserves."""
        escapes = re.findall(self.pattern, original.text)
        if not (examples := escapes + re.findall(self.pattern, self.get_context(original))):
            return text
        literals = re.sub(self.pattern, "", original.text)
        known_escapes: dict[str, str] = {self.decode_escape(escape): escape for escape in escapes}
        # Obfuscated text escapes even ASCII letters and digits.
        is_obfuscated = re.search("[0-9A-Za-z]", "".join(known_escapes)) and not re.search(
            "[0-9A-Za-z]", literals
        )

        def encode_character(character: str) -> str:
            if character in literals:
                return character
            if character in known_escapes:
                return known_escapes[character]
            needs_escape = (is_obfuscated and character.isalnum()) or self.is_reserved(character, examples)
            return self.escape_character(character, examples) if needs_escape else character

        return "".join(map(encode_character, text))


class PercentEncoding(CharacterEncoding):
    """`%C3%A3` in UTF-8, EUC-KR or Latin-1, and `+` for a space in a URL or a form."""

    pattern = rf"(?:%[89A-Fa-f]{_HEX})+|%[0-7]{_HEX}|\+"
    prefilter = rf"%{_HEX}{{2}}|[=/]\S*\+"
    _URL = rf"\S*(?:[0-9A-Za-z_\]]=|://|%{_HEX}{{2}})\S*"
    _LITERAL_PLUS = r"[0-9A-Za-z_.+-]+@|[=:/]\+"  # In an e-mail address, or before a country code.

    def select_escapes(self, values: pl.Series, spans: Spans) -> Mask | bool:
        """Return a mask of the `spans` other than a literal `+`."""
        if not (is_plus := spans.ends - spans.starts == 1).any():
            return True
        is_space = find_overlaps(spans, find_spans(values, self._URL))
        is_space &= ~find_overlaps(spans, find_spans(values, self._LITERAL_PLUS))
        is_space &= ~find_overlaps(spans, Base64Encoding().find_escapes(values)[0])
        return np.asarray(~is_plus | is_space)

    def decode_escape(self, escape: str) -> str:
        """Return the text that `escape` stands for."""
        return " " if escape == "+" else unquote_to_bytes(escape).decode(_detect_charset(escape))

    def get_context(self, original: Original) -> str:
        """Return the rest of the URL, which ends at whitespace or a quote."""
        before, after = (re.split(r'[\s"<>]', text) for text in (original.before, original.after))
        return f"{before[-1]} {after[0]}"

    def is_reserved(self, character: str, examples: list[str]) -> bool:
        """Return whether `character` is outside the unreserved characters of RFC 3986."""
        return not re.fullmatch("[0-9A-Za-z._~-]", character)

    def escape_character(self, character: str, examples: list[str]) -> str:
        """Return the escape of `character` in the charset and letter case of `examples`."""
        if character == " " and "+" in examples:
            return "+"
        charset = _detect_charset(
            next((escape for escape in examples if escape >= "%8" and escape != "+"), "")
        )
        data = character.encode(charset, "ignore") or character.encode()
        return "%" + _copy_hex_case(data.hex("%"), examples)


class HtmlEncoding(CharacterEncoding):
    """`&#64;`, `&#x40;` and `&atilde;`."""

    pattern = prefilter = rf"&(?:#[0-9]{{1,7}}|#[xX]{_HEX}{{1,6}}|[A-Za-z][0-9A-Za-z]{{1,30}});"

    def decode_escape(self, escape: str) -> str:
        """Return the text that `escape` stands for. `&notes;` is no entity, although `&not` is."""
        return text if len(text := html.unescape(escape)) == 1 else escape

    def is_reserved(self, character: str, examples: list[str]) -> bool:
        """Return whether `character` is markup, or is non-ASCII where `examples` escape such characters."""
        return character in "&<>\"'" or super().is_reserved(character, examples)

    def escape_character(self, character: str, examples: list[str]) -> str:
        """Return a hexadecimal, named or decimal entity for `character`, like the first of `examples`."""
        if examples[0].startswith(("&#x", "&#X")):
            return f"{examples[0][:3]}{_copy_hex_case(f'{ord(character):x}', examples)};"
        name = None if examples[0].startswith("&#") else codepoint2name.get(ord(character))
        return f"&{name};" if name else f"&#{ord(character)};"


class JsonEncoding(CharacterEncoding):
    """`\\u00e3` and `\\/`, with more backslashes in nested JSON, and JavaScript's `%u00E3`."""

    pattern = prefilter = rf"(?:\\+|%)u(?:[dD][89abAB]{_HEX}{{2}}(?:\\+|%)u)?{_HEX}{{4}}|\\+/"

    def decode_escape(self, escape: str) -> str:
        """Return the text that `escape` stands for."""
        if escape.endswith("/"):
            return "/"
        return bytes.fromhex(re.sub(r"[\\%u]", "", escape)).decode("utf-16-be", "replace")

    def is_reserved(self, character: str, examples: list[str]) -> bool:
        """Return whether `character` would end a string, or is non-ASCII where `examples` escape such characters."""
        return character in '"\\' or super().is_reserved(character, examples)

    def escape_character(self, character: str, examples: list[str]) -> str:
        """Return the escape of `character` with the prefix and letter case of `examples`."""
        prefix = re.split("[u/]", examples[0])[0]
        code_units = _copy_hex_case(character.encode("utf-16-be").hex(" ", 2), examples)
        return "".join(f"{prefix}u{code_unit}" for code_unit in code_units.split())


def _detect_charset(escape: str) -> str:
    """Return the charset of the percent-encoded bytes in `escape`."""
    data = unquote_to_bytes(escape)
    with suppress(UnicodeDecodeError):
        data.decode()
        return "utf-8"
    return "euc-kr" if re.fullmatch("[가-힣]{2,}", data.decode("euc-kr", "replace")) else "latin-1"


def _copy_hex_case(digits: str, examples: list[str]) -> str:
    """Return the lowercase hexadecimal `digits`, in upper case unless `examples` have lowercase ones."""
    return digits if re.search("[a-f]", "".join(examples)) else digits.upper()
