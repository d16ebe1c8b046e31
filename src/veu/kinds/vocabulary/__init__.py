"""The frozen word lists from which surrogate names and addresses are made."""

import re
from collections.abc import Sequence
from functools import cache, cached_property
from itertools import repeat
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from veu.arrays import Hashes, Indices, Integers, Mask
from veu.crypto.digest import sample_integers
from veu.text.columns import factorize_values
from veu.text.normalization import strip_accents, to_canonical_key
from veu.text.ragged import RaggedArray, compute_offsets


@cache
def load_word_lists(locale: str) -> dict[str, list[str]]:
    """Return the word lists of `locale`, by section name."""
    text = Path(__file__).with_name(f"{locale}.txt").read_text(encoding="utf-8")
    return {name: words.split() for name, words in re.findall(r"\[(\w+)\]([^\[]*)", text)}


class WordPools:
    """Indexed lists of words to sample from. A word that is listed twice is sampled twice as often."""

    def __init__(self, pools: Sequence[Sequence[str]], *, ascii_only: bool = False) -> None:
        listed = pl.Series([word for pool in pools for word in pool])
        words, self._word_indices = factorize_values(listed)
        words = strip_accents(words) if ascii_only else words
        self._sizes = np.array([len(pool) for pool in pools])
        self._starts = compute_offsets(self._sizes)
        self._count = len(words)
        self._cased = pl.concat([words, words.str.to_uppercase(), words.str.to_lowercase()], rechunk=True)
        self.case_variants = RaggedArray.from_utf8(self._cased)
        """Every word as listed, then in upper case, then in lower."""
        folded, self._canonical_ids = factorize_values(to_canonical_key(words))
        self._id_by_key: dict[str, int] = dict(zip(folded.to_list(), range(len(folded)), strict=True))

    def __len__(self) -> int:
        return self._count

    def find_indices(self, words: Sequence[str]) -> Indices:
        """Return the indices of the words that have the same canonical key as one of `words`."""
        return np.flatnonzero(
            np.isin(self._canonical_ids, self.get_canonical_ids(to_canonical_key(pl.Series(words))))
        )

    def get_canonical_ids(self, folded: pl.Series) -> Indices:
        """Return the id of each canonical key, for the `avoid` of `sample_indices`; -1 if no pool has it."""
        return np.fromiter(map(self._id_by_key.get, folded.to_list(), repeat(-1)), np.intp, len(folded))

    @cached_property
    def membership(self) -> Mask:
        """`[pool, canonical id]`: whether that pool contains that word."""
        table = np.zeros((len(self._sizes), len(self._id_by_key) + 1), bool)
        table[
            np.repeat(np.arange(len(self._sizes)), self._sizes), self._canonical_ids[self._word_indices]
        ] = True
        return table

    def sample_indices(
        self, pools: Integers | int, seeds: Hashes, counters: Integers | int, avoid: Indices | None = None
    ) -> Indices:
        """Return the index of a word sampled from `pools` for each seed, never with the canonical id `avoid`."""
        indices: Indices = self._word_indices[
            self._starts[pools] + sample_integers(seeds, counters, self._sizes[pools])
        ]
        if avoid is not None and (conflicts := np.flatnonzero(self._canonical_ids[indices] == avoid)).size:
            pools, counters = (np.broadcast_to(array, seeds.shape)[conflicts] for array in (pools, counters))
            indices[conflicts] = self.sample_indices(
                pools, seeds[conflicts], counters + (1 << 32), avoid[conflicts]
            )
        return indices

    def get_words(self, indices: Indices, case: Integers | int = 0) -> pl.Series:
        """Return the words at `indices`, in the `case` that `detect_letter_case` encodes."""
        return self._cased[indices + case * self._count]

    @cached_property
    def lower_bytes(self) -> NDArray[np.bytes_]:
        """The lower-case words by index, as byte strings for `RaggedArray.from_parts`."""
        return np.array([word.encode() for word in self._cased.tail(self._count).to_list()])
