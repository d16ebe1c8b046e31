"""Tokenize a column of free text, and compute features of each word and its context."""

from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from veu.arrays import Indices, Integers, Mask
from veu.recognizers.cells import is_digit
from veu.recognizers.free_text.cues import get_cue_words
from veu.recognizers.free_text.lexicon import get_word_roles
from veu.text.columns import contains_pattern, factorize_values
from veu.text.normalization import detect_letter_case, to_canonical_key
from veu.text.ragged import RaggedArray
from veu.text.spans import Spans, find_words

WORD_BOUNDARY = r"(?-u:\b)"  # Unlike `\b`, it is fast, and it matches between a digit and a Korean particle.
SENTINEL = "\x02"


class TokenizedText:
    """The words of `values`. Features are computed once per unique word; masks have an element per occurrence."""

    def __init__(self, values: pl.Series) -> None:
        self.values = values
        spans = find_words(values)
        unique_words, codes = factorize_values(spans.text)
        # A possessive is not part of a name.
        suffix_lengths = 2 * contains_pattern(unique_words, "'[sS]$")[codes]
        self.words = Spans(spans.cells, spans.rows, spans.starts, spans.ends - suffix_lengths)
        self.unique_words, self._codes = unique_words.str.replace("'[sS]$", ""), codes
        self.canonical_keys = to_canonical_key(self.unique_words)

    def expand_to_occurrences[T: np.generic](self, features: pl.Series | NDArray[T]) -> NDArray[T]:
        """Expand `features`, which has an element per unique word, to an element per occurrence."""
        return np.asarray(np.asarray(features)[self._codes])

    def is_cue_word(self, *list_names: str) -> Mask:
        """Return a mask of the words that are in any of the cue lists in `list_names`."""
        return self.expand_to_occurrences(self.canonical_keys.is_in(get_cue_words(*list_names)))

    def contains_pattern(self, pattern: str) -> Mask:
        """Return a mask of the words that contain the regular expression `pattern`."""
        return self.expand_to_occurrences(contains_pattern(self.unique_words, pattern))

    @cached_property
    def roles(self) -> Integers:
        """The `WordRole` of each word."""
        return self.expand_to_occurrences(get_word_roles(self.canonical_keys))

    @cached_property
    def word_ids(self) -> Integers:
        """An id for each word, equal for the same canonical word in the same cell and distinct otherwise."""
        return np.asarray(
            self.words.rows * len(self.canonical_keys)
            + self.expand_to_occurrences(factorize_values(self.canonical_keys)[1])
        )

    @cached_property
    def is_lower(self) -> Mask:
        return self.expand_to_occurrences(detect_letter_case(self.unique_words) == 2)

    @cached_property
    def is_upper(self) -> Mask:
        return self.expand_to_occurrences(detect_letter_case(self.unique_words) == 1)

    @cached_property
    def is_function_word(self) -> Mask:
        is_saint = self.contains_pattern("(?i)^(?:são|sá)$")
        return np.asarray(self.is_cue_word("function_words") & ~is_saint)

    @cached_property
    def is_beside_number(self) -> Mask:
        """A mask of the words within two bytes of a digit."""
        byte_getters = (self.words.get_byte_before, self.words.get_byte_after)
        return np.asarray(
            np.any([is_digit(get_byte(distance)) for get_byte in byte_getters for distance in (1, 2)], axis=0)
        )

    def is_in_cell_with(self, mask: Mask) -> Mask:
        """Return a mask of the words whose cell contains a word that `mask` selects."""
        return np.asarray(np.bincount(self.words.rows, mask, len(self.values))[self.words.rows] > 0)

    def is_after(self, mask: Mask | bool, gap: str = " ") -> Mask:
        """Return a mask of the words that follow a word in `mask`, with only the pattern `gap` between them."""
        gaps, codes = self._gaps
        return np.asarray(
            np.roll(mask, 1) & contains_pattern(gaps, f"^(?:{gap})$")[codes] & (self.words.positions > 0)
        )

    def is_before(self, mask: Mask, gap: str = " ") -> Mask:
        """Return a mask of the words that precede a word in `mask`, with only the pattern `gap` between them."""
        return np.roll(mask & self.is_after(True, gap), -1)

    def get_range_spans(self, first_indices: Indices, last_indices: Indices) -> Spans:
        """Return the spans from each word in `first_indices` through its word in `last_indices`."""
        words = self.words
        return Spans(
            words.cells, words.rows[first_indices], words.starts[first_indices], words.ends[last_indices]
        )

    @cached_property
    def _gaps(self) -> tuple[pl.Series, Indices]:
        """The unique separators between words, and the index of the separator before each word."""
        words = self.words
        starts = np.append(0, words.ends)[:-1]
        gaps, codes = factorize_values(Spans(words.cells, words.rows, starts, words.starts).text)
        return gaps.str.replace_all("[ \u00a0]+", " "), codes


def exclude_spans(values: pl.Series, *excluded: Spans, flagged: Spans | None = None) -> pl.Series:
    """Return `values` with each byte of the `excluded` spans set to `|`, so that no pattern matches across them.

    Byte offsets are preserved. The last byte of each `flagged` span becomes `SENTINEL`, which anchors a pattern.
    """
    cells = RaggedArray.from_utf8(values)
    depth_deltas = np.zeros(len(cells.items) + 1, np.int8)
    for spans in excluded:
        depth_deltas[spans.starts] += 1
        depth_deltas[spans.ends] -= 1
    is_excluded = np.cumsum(depth_deltas[:-1], dtype=np.int8) > 0
    items = np.where(is_excluded, np.uint8(ord("|")), cells.items)
    if flagged:
        items[flagged.ends - 1] = ord(SENTINEL)
    return RaggedArray(items, cells.offsets).to_series()
