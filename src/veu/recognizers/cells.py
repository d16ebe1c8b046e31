"""A column of text to search, with cached features that help to tell real matches from coincidences."""

from collections.abc import Callable
from functools import cache, cached_property, partial

import numpy as np
import polars as pl
from numpy.typing import NDArray

from veu.arrays import Bytes, Indices, Integers, Mask
from veu.kinds import Category
from veu.text.columns import (
    contains_pattern,
    contains_substring,
    factorize_values,
    get_byte_lengths,
    has_many_duplicates,
)
from veu.text.normalization import normalize_nfc, to_canonical_key
from veu.text.ragged import RaggedArray
from veu.text.spans import Spans
lazy from veu.recognizers.free_text.tokens import TokenizedText

type Replacements = list[tuple[Spans, pl.Series]]

LETTER_PATTERN = r"[^\x00-@\[-`{-\x7f]"
_PATH_PATTERN = r"^\S*(?:[\\_@0-9]|\.[A-Za-z]|/\S*/)\S*$|^/|\.[A-Za-z][A-Za-z0-9]{1,3}$|://"
_SENTENCE_PATTERN = r"\S\s+\S+\s+\S+\s+\S"
_MIN_SUBSET_RATIO = 4


class Cells:
    """The `values` of a column of `category`, in NFC and with nulls as empty strings.

    Each feature is computed once per unique value.
    """

    def __init__(self, values: pl.Series, category: Category) -> None:
        self.category = category
        unique_values, codes = (
            factorize_values(values)
            if has_many_duplicates(values)
            else (values.fill_null(""), np.arange(len(values)))
        )
        self._codes: Indices = codes
        self.unique_values = normalize_nfc(unique_values)
        """The unique values, or all values if few are duplicates."""
        self.was_normalized = self.unique_values is not unique_values
        """Whether NFC may have changed some value, here or in the column that this is a large subset of."""
        self._get_canonical_keys = cache(partial(to_canonical_key, self.unique_values))
        self._contains_pattern = cache(partial(contains_pattern, self.unique_values))

    def __len__(self) -> int:
        return len(self._codes)

    def __getitem__(self, indices: Indices) -> Cells:
        """Return the cells at `indices`, which may be unordered or repeated. A large subset shares this cache."""
        if _MIN_SUBSET_RATIO * len(indices) < len(self.unique_values):
            return Cells(self.unique_values[self._codes[indices]], self.category)
        subset = Cells.__new__(Cells)
        subset.category, subset.unique_values, subset._codes = (
            self.category,
            self.unique_values,
            self._codes[indices],
        )
        subset.was_normalized = self.was_normalized
        subset._get_canonical_keys, subset._contains_pattern = (
            self._get_canonical_keys,
            self._contains_pattern,
        )
        return subset

    def expand_to_cells[T: np.generic](self, features: NDArray[T]) -> NDArray[T]:
        """Expand `features`, which has an element per unique value, to an element per cell."""
        return features.take(self._codes)

    def contains_pattern(self, pattern: str) -> Mask:
        """Return a mask of the cells that contain the regular expression `pattern`."""
        return self.expand_to_cells(self._contains_pattern(pattern))

    @property
    def present_values(self) -> pl.Series:
        """The `unique_values` that occur in this subset."""
        return self.unique_values.filter(np.bincount(self._codes, minlength=len(self.unique_values)) > 0)

    @cached_property
    def values(self) -> pl.Series:
        return self.unique_values[self._codes]

    @cached_property
    def tokens(self) -> TokenizedText:
        """The tokenized cells, shared by all recognizers."""
        return TokenizedText(self.values)

    @cached_property
    def utf8(self) -> RaggedArray:
        return RaggedArray.from_utf8(self.values)

    @cached_property
    def canonical_keys(self) -> pl.Series:
        return self._get_canonical_keys()[self._codes]

    @cached_property
    def canonical_lengths(self) -> Integers:
        return self.expand_to_cells(get_byte_lengths(self._get_canonical_keys()))

    def contains_keys(self, keys: pl.Series, lengths: Integers, key_indices: Indices) -> Mask:
        """Return a mask of the cells whose canonical form contains their element of `keys[key_indices]`.

        `lengths` gives the length of each canonical key. A key with length 0 never matches.
        """
        key_lengths = lengths.take(key_indices)
        is_match = (key_lengths > 0) & (key_lengths <= self.canonical_lengths)
        if (candidates := np.flatnonzero(is_match)).size:
            is_match[candidates] = contains_substring(
                self[candidates].canonical_keys, keys[key_indices[candidates]]
            )
        return np.asarray(is_match)

    def search_subset(self, indices: Indices, search: Callable[[Cells], Replacements]) -> Replacements:
        """Run `search` on the cells at `indices`, and return its replacements with offsets into these cells."""
        replacements = search(self[indices]) if len(indices) else []
        return [
            (spans.map_to_column(self.utf8, indices), surrogates)
            for spans, surrogates in replacements
            if len(spans)
        ]

    @cached_property
    def has_digit(self) -> Mask:
        return self.contains_pattern("[0-9]")

    @cached_property
    def has_letter(self) -> Mask:
        return self.contains_pattern(LETTER_PATTERN)

    @cached_property
    def is_path(self) -> Mask:
        """A mask of the file names, URLs and usernames, in which a name is rarely a coincidence."""
        return self.contains_pattern(_PATH_PATTERN) & self.has_letter & (self.category != Category.LOCALITY)

    @cached_property
    def is_prose(self) -> Mask:
        """A mask of the cells that contain free text."""
        if self.category == Category.FREE_TEXT:
            return self.has_letter
        return self.contains_pattern(_SENTENCE_PATTERN) & (
            self.category in (Category.OTHER, Category.SENSITIVE)
        )

    @cached_property
    def is_name_context(self) -> Mask:
        """A mask of the cells in which a single word of a row identifier counts as a leak.

        Localities are excluded, so the city of a Mr York can be York.
        """
        return np.asarray(self.is_path | self.is_prose | (self.category == Category.ORGANIZATION))


def is_digit(byte: Bytes) -> Mask:
    """Return a mask of the ASCII digits in `byte`."""
    return byte - ord("0") < 10


def is_letter(byte: Bytes) -> Mask:
    """Return a mask of the ASCII letters in `byte`. Hangul is excluded: particles attach to the preceding token."""
    return (byte | 0x20) - ord("a") < 26


def is_standalone_number(spans: Spans) -> Mask:
    """Return a mask of the `spans` that are not part of a longer number."""
    is_separate = np.ones(len(spans), bool)
    for get_byte in (spans.get_byte_before, spans.get_byte_after):
        is_separate &= ~is_digit(get_byte(1)) & ~(np.isin(get_byte(1), list(b".-")) & is_digit(get_byte(2)))
    return is_separate
