"""Normalize values into one array of code points, without letter case or accents."""

import unicodedata
from dataclasses import dataclass
from functools import cache
from itertools import chain

import numpy as np
import polars as pl
from numpy.typing import NDArray

START, END, SPACE = "\x02", "\x03", " "
_DROPPED = "\0"
# Latin, Greek and Cyrillic letters with their accents, punctuation, and full-width forms.
_FOLDED_BLOCKS = (range(0x530), range(0x1E00, 0x2070), range(0x3000, 0x3001), range(0xFEFF, 0xFF5F))
_ACCENTS, _JAMO = range(0x300, 0x370), range(0x1100, 0x1200)

CodePoints = NDArray[np.uint32]


@dataclass(frozen=True)
class PackedText:
    """The concatenated code points of many values, each between `START` and `END`."""

    code_points: CodePoints
    starts: NDArray[np.intp]
    lengths: NDArray[np.intp]

    @classmethod
    def from_values(cls, values: pl.Series, limit: int) -> PackedText:
        """Normalize and pack the first `limit` characters of each of `values`, which must not be empty."""
        text = values.fill_null("").str.strip_chars()
        points = _encode_normalized(text.str.head(limit))
        if _contains_block(points, _ACCENTS) or _contains_block(points, _JAMO):
            # NFC is slow, and only decomposed text (as from macOS) needs it. Up to three jamo form a syllable.
            points = _encode_normalized(text.str.head(3 * limit).str.normalize("NFC").str.head(limit))
            points[(points >= _ACCENTS.start) & (points < _ACCENTS.stop)] = ord(_DROPPED)
        previous = np.roll(points, 1)
        is_redundant_space = (points == ord(SPACE)) & ((previous == ord(SPACE)) | (previous == ord(START)))
        points = points[(points != ord(_DROPPED)) & ~is_redundant_space]
        starts = np.flatnonzero(points == ord(START))
        return cls(points, starts, np.diff(starts, append=len(points)))

    def get_value_indices(self) -> NDArray[np.intp]:
        """Return, for each character, the index of its value."""
        return np.repeat(np.arange(len(self.starts)), self.lengths)


def normalize_values(values: pl.Series, limit: int) -> pl.Series:
    """Return `values` as the models read them: truncated to `limit`, lower-cased, unaccented, with digits as zeros.

    >>> fold(pl.Series(["  Rua  SÃO_João, 41", None]), 64).to_list()
    ['rua sao joao, 00', '']
    """
    joined = PackedText.from_values(values, limit).code_points.tobytes().decode("utf-32-le")
    return pl.Series(joined[1:-1].split(END + START))


def _encode_normalized(text: pl.Series) -> CodePoints:
    """Return the normalized code points of `text`, with each value between `START` and `END`."""
    joined = START + text.str.join(END + START).item() + END
    points: CodePoints = _build_normalization_table().take(
        np.frombuffer(joined.encode("utf-32-le"), dtype="<u4"), mode="clip"
    )
    # Normalization replaced all control characters, so no value can contain a marker.
    lengths = text.str.len_chars().to_numpy().astype(np.intp) + 2
    ends = lengths.cumsum()
    points[ends - lengths], points[ends - 1] = ord(START), ord(END)
    return points


def _contains_block(points: CodePoints, block: range) -> bool:
    return bool(((points >= block.start) & (points < block.stop)).any())


@cache
def _build_normalization_table() -> CodePoints:
    """Return each code point's normalized form. Those beyond the table, such as emoji, map to its last entry."""
    table = np.arange(0x10000, dtype=np.uint32)
    for point in chain(*_FOLDED_BLOCKS):
        table[point] = ord(_normalize_character(chr(point)))
    return table


def _normalize_character(character: str) -> str:
    category = unicodedata.category(character)
    if category == "Cf":
        return _DROPPED
    if category == "Cc" or character.isspace() or character == "_":
        return SPACE
    if category == "Nd":
        return "0"
    return unicodedata.normalize("NFKD", character.upper().lower())[0]
