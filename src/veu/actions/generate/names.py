"""Features of names. A surrogate replaces a name word by word, preserving punctuation, case and columns."""

from functools import cached_property
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from veu.actions.generate.features import ValueFeatures, count_characters, hash_values
from veu.arrays import Indices, Integers, Mask
from veu.kinds import SurrogateConfig
from veu.kinds.column_words import ColumnWords
from veu.kinds.generic.name import NAME_SEPARATOR, SUFFIXES, TITLES, classify_name_words
from veu.kinds.korea.name import infer_korean_sex
from veu.kinds.latin_words import PARTICLES
from veu.text.columns import apply_where, contains_hangul, contains_pattern, fullmatch_pattern
from veu.text.normalization import to_canonical_key
from veu.text.ragged import RaggedArray, compute_offsets

_NAME, _SECOND_GIVEN, _PARTICLE, _INITIAL = 1, 2, 3, 4
_MAX_WORD_COUNT = 12
_GAP = r"[ \x1e\x1f]*"
_KOREAN = (
    rf"{_GAP}(?:[가-힣]{_GAP}[가-힣]{{0,3}}|[가-힣]{{2}}{_GAP}[가-힣]{{2}}|[가-힣]{{2}}\x1e\x1f[가-힣]){_GAP}"
)


def to_name_part(kind: str, values: pl.Series) -> pl.Series:
    """Return given or family names with the column separator on the side of the missing part; others unchanged."""
    if kind not in ("given_name", "family_name"):
        return values
    comes_last = contains_hangul(values) == (kind == "given_name")
    return apply_where(
        comes_last, values, lambda subset: NAME_SEPARATOR + subset, lambda subset: subset + NAME_SEPARATOR
    )


def _find_missing_part(values: pl.Series) -> Integers:
    """Return 0 for a full name, 1 if nothing precedes its column separator, and 2 if nothing follows it."""
    if not (RaggedArray.from_utf8(values).items == ord(NAME_SEPARATOR)).any():
        return np.zeros(len(values), np.intp)
    return np.where(
        contains_pattern(values, rf"^\PL*{NAME_SEPARATOR}"),
        1,
        2 * contains_pattern(values, rf"{NAME_SEPARATOR}\PL*$"),
    )


def _compute_bucket_keys(shape: Integers, values: pl.Series, sex: Integers) -> list[NDArray[np.integer]]:
    """Return the bucket keys of names with and without `sex`. Both are 0 where `shape` is 0."""
    shape = (shape * 3 + _find_missing_part(values)) * (shape > 0)
    return [(shape * 3 + sex + 1) * (shape > 0), shape]


class LatinNameFeatures(ValueFeatures):
    """Matches names by sex and by their sequence of names, particles and initials. Titles and suffixes stay."""

    def __init__(self, values: pl.Series, style: SurrogateConfig) -> None:
        self._text = text = ColumnWords(values, style, "generate")
        self.seeds, spans = text.seeds, text.spans
        is_first, is_last = spans.positions == 0, spans.positions == spans.counts[spans.rows] - 1
        is_title = text.expand_to_occurrences(text.is_in(TITLES)) & is_first & ~is_last
        self._span_indices = np.flatnonzero(
            ~(is_title | (text.expand_to_occurrences(text.is_in(SUFFIXES)) & ~is_first))
        )
        rows, codes = spans.rows[self._span_indices], text.codes[self._span_indices]
        counts = np.bincount(rows, minlength=len(values))
        self._words = RaggedArray(codes, compute_offsets(counts))
        self._word_hashes, self._is_particle = hash_values(text.canonical_keys), text.is_in(PARTICLES)

        positions, (_, is_given_name, sexes) = self._words.positions, classify_name_words(text, style)
        roles = np.select([self._is_particle, text.is_letter], [_PARTICLE, _INITIAL], _NAME)[codes]
        roles[(positions == 1) & (counts[rows] > 2) & is_given_name[codes]] = _SECOND_GIVEN
        shape = np.bincount(rows, roles * 5.0 ** positions.clip(max=_MAX_WORD_COUNT), len(values)).astype(
            np.int64
        )
        has_name = np.bincount(rows, roles == _NAME, len(values)) > 0
        sex = np.full(len(values), -1)
        sex[counts > 0] = sexes[codes[positions == 0]]
        self.bucket_keys = _compute_bucket_keys(shape * (has_name & (counts <= _MAX_WORD_COUNT)), values, sex)
        self.replaced_lengths = np.bincount(rows, count_characters(text.unique_words)[codes], len(values))

    def overlaps_original(self, rows: Indices, pool: Self, pool_indices: Indices) -> Mask:
        old, new = (
            self._words.items[self._get_word_indices(rows)],
            pool._words.items[pool._get_word_indices(pool_indices)],
        )
        is_same = (self._word_hashes[old] == pool._word_hashes[new]) & ~self._is_particle[old]
        return np.logical_or.reduceat(is_same, compute_offsets(self._words.lengths[rows])[:-1])

    def format_surrogates(self, rows: Indices, pool: Self, pool_indices: Indices) -> pl.Series:
        word_indices = self._get_word_indices(rows)
        case = self._text.case[self._words.items[word_indices]]
        new = pool._words.items[pool._get_word_indices(pool_indices)] + case * len(pool._word_hashes)
        return self._text.replace_words_from(
            self._span_indices[word_indices], pool._case_variants, new
        ).gather(rows)

    def _get_word_indices(self, rows: Indices) -> Indices:
        """Return the indices, among all replaced words, of the words of the values at `rows`."""
        starts = self._words.offsets[rows]
        counts = self._words.offsets[rows + 1] - starts
        return np.asarray(np.arange(counts.sum()) + np.repeat(starts - compute_offsets(counts)[:-1], counts))

    @cached_property
    def _case_variants(self) -> RaggedArray:
        """Every word in each case, as `letter_case` numbers them."""
        text = self._text.unique_words.str
        return RaggedArray.from_utf8(
            pl.concat([text.to_titlecase(), text.to_uppercase(), text.to_lowercase()])
        )


class KoreanNameFeatures(ValueFeatures):
    """Matches names by syllable count and sex. The family name and the last syllable must both change."""

    def __init__(self, values: pl.Series, style: SurrogateConfig) -> None:
        self._values, self._folded = values, to_canonical_key(values)
        self.seeds = style.hash_values("generate", self._folded)[:, 0]
        self.replaced_lengths = count_characters(self._folded)
        self._first, self._last = hash_values(self._folded.str.head(1)), hash_values(self._folded.str.tail(1))
        self.bucket_keys = _compute_bucket_keys(
            self.replaced_lengths * fullmatch_pattern(values, _KOREAN), values, infer_korean_sex(self._folded)
        )

    def overlaps_original(self, rows: Indices, pool: Self, pool_indices: Indices) -> Mask:
        return np.asarray(
            (self._first[rows] == pool._first[pool_indices]) | (self._last[rows] == pool._last[pool_indices])
        )

    def format_surrogates(self, rows: Indices, pool: Self, pool_indices: Indices) -> pl.Series:
        old = RaggedArray.from_utf8(self._values.gather(rows))
        items = old.items.copy()
        items[items >= 0x80] = RaggedArray.from_utf8(pool._folded.gather(pool_indices)).items
        return RaggedArray(items, old.offsets).to_series()
