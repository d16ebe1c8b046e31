"""Word-level replacement for names and addresses, which preserves the text between words."""

from collections.abc import Collection
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from veu.arrays import Hashes, Indices, Mask
from veu.crypto.digest import sample_integers
from veu.kinds.kind import SurrogateConfig
from veu.kinds.vocabulary import WordPools
from veu.text.columns import to_bool_array
from veu.text.normalization import canonicalize_bytes, detect_letter_case, to_canonical_key
from veu.text.ragged import RaggedArray, compute_offsets
from veu.text.spans import find_words

COLUMN_BREAK = "\x1e"
_FIRST_DIGIT_COUNTER = 1 << 20  # Above the counters that words use.


class ColumnWords:
    """The words of a column, with a keyed seed per value.

    Word attributes are computed once per unique word.
    """

    def __init__(self, values: pl.Series, config: SurrogateConfig, label: str) -> None:
        self.values = values
        self.spans = find_words(values)
        self.seeds: Hashes = config.hash_values(label, canonicalize_bytes(self.spans.cells))[:, 0].copy()
        self.unique_words, self.codes = self.spans.factorize_text()
        self.canonical_keys = to_canonical_key(self.unique_words)
        self._identities: dict[WordPools, Indices] = {}

    @cached_property
    def random_bits(self) -> Indices:
        """A keyed random bit for each value."""
        return (self.seeds & 1).astype(np.intp)

    @cached_property
    def case(self) -> Indices:
        return detect_letter_case(self.unique_words)

    @cached_property
    def is_letter(self) -> Mask:
        return (self.canonical_keys.str.len_bytes() == 1).to_numpy()

    @cached_property
    def is_first(self) -> Mask:
        """A mask of the words that are first in their value, or follow a `COLUMN_BREAK`."""
        spans = self.spans
        breaks = np.flatnonzero(spans.cells.items == ord(COLUMN_BREAK))
        part = spans.rows + (breaks.searchsorted(spans.starts) if breaks.size else 0)
        return np.asarray(np.diff(part, prepend=-1) != 0)

    @cached_property
    def is_last(self) -> Mask:
        """A mask of the words that are last in their value, or precede a `COLUMN_BREAK`."""
        return np.roll(self.is_first, -1)

    def expand_to_occurrences(self, attributes: pl.Series | NDArray[Any]) -> NDArray[Any]:
        """Expand `attributes` from one element per unique word to one per word occurrence."""
        return np.asarray(attributes).take(self.codes)

    def is_in(self, words: Collection[str]) -> Mask:
        """Return a mask of the unique words whose canonical key is in `words`, a small collection."""
        return to_bool_array(self.canonical_keys.is_in(list(words)))

    def get_canonical_ids(self, pools: WordPools) -> Indices:
        """Return the canonical id in `pools` of each unique word, or -1."""
        if pools not in self._identities:
            self._identities[pools] = pools.get_canonical_ids(self.canonical_keys)
        return self._identities[pools]

    def any_per_value(self, mask: Mask) -> Mask:
        """Reduce a `mask` of words to a mask of the values that have such a word."""
        return RaggedArray(mask, compute_offsets(self.spans.counts)).count_per_row(mask) > 0

    def ensure_selection(self, selected: Mask, unless: Mask | bool = False) -> Mask:
        """Return the mask `selected`, extended to all words of each value that has none selected.

        For example, Mr Neto is more than a title and a suffix. Values marked in `unless` are exempt.
        """
        has_selected = self.any_per_value(selected) | unless
        return selected if has_selected.all() else np.asarray(selected | ~has_selected[self.spans.rows])

    def replace_words(self, selected: Mask, new: pl.Series) -> pl.Series:
        """Return the values with the `selected` words replaced by `new`, and all digits replaced."""
        return self.replace_words_from(selected, RaggedArray.from_utf8(new), np.arange(len(new)))

    def replace_words_from(
        self, selected: NDArray[Any], candidates: RaggedArray, indices: Indices
    ) -> pl.Series:
        """Like `replace_words`, where the new words are the rows of `candidates` at `indices`."""
        return self.spans[selected].with_cells(self._replace_digits()).replace_from(candidates, indices)

    @cached_property
    def digit_offsets(self) -> RaggedArray:
        """The offsets of each value's digits, in bytes from the start of the column."""
        cells = self.spans.cells
        is_digit = cells.items - ord("0") < 10
        return RaggedArray(np.flatnonzero(is_digit), compute_offsets(cells.count_per_row(is_digit)))

    def _replace_digits(self) -> RaggedArray:
        """Return the cells with keyed random digits in place of the original digits."""
        cells, offsets, positions = self.spans.cells, self.digit_offsets.items, self.digit_offsets.positions
        if not offsets.size:
            return cells
        old, is_first = cells.items[offsets] - ord("0"), positions == 0
        # A number never gains a leading zero. A value's first digit always changes, so the value does.
        lowest = (old > 0) & (is_first | (cells.items[offsets - 1] - ord("0") >= 10))
        seeds = np.repeat(self.seeds, self.digit_offsets.lengths)
        new = lowest + sample_integers(seeds, positions + _FIRST_DIGIT_COUNTER, 10 - lowest - is_first)
        items = cells.items.copy()
        items[offsets] = new + (is_first & (new >= old)) + ord("0")
        return RaggedArray(items, cells.offsets)
