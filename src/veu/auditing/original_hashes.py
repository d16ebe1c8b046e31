"""Hash the original's personal values and estimate the surrogate collision rate."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property

import numpy as np
import polars as pl

from veu.actions import Action
from veu.actions.replace import Replace
from veu.arrays import Hashes, Indices, Integers, Mask
from veu.auditing.columns import search_sorted
from veu.auditing.parts import parse_date_column
from veu.auditing.significance import compute_upper_bound
from veu.kinds import Category, Kind, SurrogateConfig
from veu.kinds.generic.birth_date import BIRTH_DATE
from veu.kinds.generic.email import EMAIL
from veu.kinds.name_labels import is_name_label
from veu.kinds.surrogates import expand_union_kinds, generate_surrogates, is_blank, strip_float_suffix
from veu.text.columns import (
    contains_any_byte,
    contains_hangul,
    contains_pattern,
    strip_whitespace,
    to_bool_array,
)
from veu.text.substring_hashes import SUFFIX_LENGTH, SubstringHasher

MAX_STORED_LENGTH = 255
_MAX_TRIAL_VALUES = 3000
_MIN_WELL_FORMED_LENGTH = 4
_FULL_NAME_PATTERN = r"[^\W\d]{2}.*[\s,][^\W\d]{2}|[가-힣]\s*[가-힣]\s*[가-힣]"
_MIN_CODE_LENGTH, _MIN_CODE_DIGITS, _MIN_ADDRESS_LENGTH = 7, 4, 10


class ValueClass(IntEnum):
    """The class of a value, which determines how much evidence a match provides."""

    PLAIN = 0
    """A value that many people have and other columns may contain, such as a given name, date or postcode."""
    CODE = 1
    EMAIL = 2
    NAME = 3
    ADDRESS = 4


def canonicalize_values(text: pl.Series, rule: Action) -> pl.Series:
    """Normalize the formatting that the hash does not ignore: float suffixes, date formats and country codes."""
    text = strip_float_suffix(strip_whitespace(text))
    if rule.kinds[0] is BIRTH_DATE:
        return parse_date_column(text, rule).cast(pl.String).fill_null(text)
    if rule.kinds[0].category == Category.PHONE and contains_any_byte(text, b"+"):
        return text.str.replace(r"^\(?\+ ?(?:55|82|1)", "")
    return text


def build_hash_frame(text: pl.Series, rule: Action, config: SurrogateConfig) -> pl.DataFrame:
    """Return each value's `key` (hash), `tail` (suffix hash), `size`, `sort` (`ValueClass`) and `value_breaks`.

    The key is 0 for a value that identifies nobody.
    """
    hasher = SubstringHasher(normalized := canonicalize_values(text, rule))
    lengths, digits = hasher.text.lengths, hasher.count_digits(*hasher.cell_bounds)
    # Scrambling often leaves a malformed value such as `x`, or a bare postcode prefix, unchanged.
    has_fixed_format = rule.kinds[0] in (BIRTH_DATE, EMAIL) or rule.kinds[0].category == Category.POSTAL_CODE
    is_malformed = (lengths < _MIN_WELL_FORMED_LENGTH) & has_fixed_format
    keys = hasher.hash_ranges(*hasher.cell_bounds) * ~(
        is_malformed
        | is_blank(normalized)
        | _is_fixed_point(text, rule.kinds, config)
        | _is_kept_label(text, rule)
    )
    value_classes, category = np.zeros(len(text), np.uint8), rule.kinds[0].category
    if category == Category.PERSON_NAME:
        value_classes[
            contains_pattern(normalized, _FULL_NAME_PATTERN) & (rule.kinds[0].name == "full_name")
        ] = ValueClass.NAME
    elif category == Category.STREET_ADDRESS:
        is_long = (digits > 0) & (
            (lengths - digits) * (1 + contains_hangul(normalized)) >= _MIN_ADDRESS_LENGTH
        )
        value_classes[is_long & (rule.kinds[0].name == "street_address")] = ValueClass.ADDRESS
    elif category not in (Category.BIRTH_DATE, Category.POSTAL_CODE, Category.COORDINATE):
        value_classes[(lengths >= _MIN_CODE_LENGTH) & (digits >= _MIN_CODE_DIGITS)] = ValueClass.CODE
    if contains_any_byte(normalized, b"@"):
        value_classes[contains_pattern(normalized, r"\w@\w.*\.\w")] = ValueClass.EMAIL
    suffixes = hasher.suffix_hashes * ((value_classes != ValueClass.PLAIN) & (lengths >= SUFFIX_LENGTH))
    return pl.DataFrame(
        {
            "key": keys,
            "tail": suffixes,
            "size": lengths.clip(max=MAX_STORED_LENGTH).astype(np.uint8),
            "sort": value_classes,
            "value_breaks": encode_word_breaks(hasher, *hasher.cell_bounds),
        }
    )


def _is_kept_label(text: pl.Series, rule: Action) -> Mask:
    """Return a mask of the values of `text` that `rule` keeps as labels among names."""
    return (
        is_name_label(text) if isinstance(rule, Replace) and rule.keep_labels else np.zeros(len(text), bool)
    )


def encode_word_breaks(hasher: SubstringHasher, starts: Indices, ends: Indices) -> Hashes:
    """Return a bit mask of the word starts among the first 56 characters of each range of `hasher`."""
    is_boundary = np.zeros(len(hasher.text.items) + 72, bool)
    is_boundary[hasher.find_word_boundaries()[0] if len(starts) else []] = True
    packed = np.packbits(is_boundary, bitorder="little")
    windows = np.ndarray(len(packed) - 7, "<u8", packed.data, strides=(1,))
    lengths = (ends - starts).clip(max=56).astype(np.uint64)
    return np.asarray(windows[starts >> 3] >> (starts & 7).astype(np.uint64) & (np.uint64(1) << lengths) - 1)


def _is_fixed_point(text: pl.Series, kinds: Sequence[Kind], config: SurrogateConfig) -> Mask:
    """Return a mask of the values in `text` that are their own surrogate.

    Examples are a rounded coordinate, an address that is only a district, and an already masked password.
    """
    is_fixed = np.full(len(text), kinds[0].category in (Category.COORDINATE, Category.SECRET))
    if kinds[0].category == Category.STREET_ADDRESS:
        is_fixed = contains_hangul(text)
        is_fixed = is_fixed & ~contains_pattern(text, r"\d") if is_fixed.any() else is_fixed
    if is_fixed.any():
        candidates = text.filter(is_fixed)
        surrogates = generate_surrogates(candidates, kinds, config)
        numbers = (
            values.str.replace(",", ".").cast(pl.Float64, strict=False) for values in (surrogates, candidates)
        )
        is_fixed[is_fixed] = to_bool_array(surrogates == candidates) | to_bool_array(
            next(numbers) == next(numbers)
        )
    return is_fixed


@dataclass(frozen=True, eq=False)
class OriginalValueHashes:
    """The hashed personal values of one column of the original."""

    table: str
    column: str
    rule: Action
    cells: pl.DataFrame
    """`row`, and the columns of `build_hash_frame`."""
    examples: pl.Series
    """A sample of the plaintext values, for trial masking."""
    config: SurrogateConfig
    is_name_only_table: bool = False
    """Whether names are the only personal data in the table."""

    @cached_property
    def unique_values(self) -> pl.DataFrame:
        """The `key`, `size`, `sort` and cell count (`len`) of each distinct value, sorted by key."""
        cells = self.cells.filter(pl.col("key") != 0).sort("key")
        first_indices = np.flatnonzero(np.diff(cells["key"].to_numpy(), prepend=np.uint64()))
        return cells.select("key", "size", "sort", "value_breaks")[first_indices].with_columns(
            len=np.diff(first_indices, append=cells.height)
        )

    @cached_property
    def keys(self) -> Hashes:
        return self.unique_values["key"].to_numpy()

    @property
    def category(self) -> Category:
        return self.rule.kinds[0].category

    @cached_property
    def is_permuted(self) -> bool:
        return any(kind.reversible for kind in expand_union_kinds(self.rule.kinds))

    def contains_row_keys(self, rows: Indices, keys: Hashes) -> Mask:
        """Return a mask of the `rows` that contain the corresponding item of `keys`. Row -1 contains none."""
        cell_rows, cell_keys = self.cells["row"].to_numpy(), self.cells["key"].to_numpy()
        if len(cell_rows) and cell_rows[-1] == len(cell_rows) - 1 and (cell_rows[1:] > cell_rows[:-1]).all():
            return np.asarray(
                (cell_keys.take(rows, mode="clip") == keys) & (rows >= 0) & (rows < len(cell_rows))
            )
        return search_sorted(np.sort(cell_keys + cell_rows), keys + rows.astype(np.uint64))[1] & (rows >= 0)

    @cached_property
    def collision_rate(self) -> float:
        """The fraction of trial surrogates that equal an original value."""
        keys = self._trial_hashers[1].hash_ranges(*self._trial_hashers[1].cell_bounds)
        return float(search_sorted(self.keys, keys)[1].sum() / max(len(keys), 1))

    def estimate_collision_probability(self, length: int) -> float:
        """Return an upper bound on the probability that a surrogate of `length` equals any original value."""
        if self.is_permuted:
            return min(1.0, self.estimate_fixed_point_probability(length) * int(self._length_counts[length]))
        return compute_upper_bound(self.collision_rate, len(self._trial_hashers[0].text))

    def estimate_fixed_point_probability(self, length: int) -> float:
        """Return an upper bound on the probability that a surrogate of `length` equals its own original.

        Only a permutation has fixed points. Each position of a code is assumed to stay unchanged at its rate in
        the trial, and at least at the rate of a random digit.
        """
        if not self.is_permuted:
            return 0.0
        old, new = (hasher.text for hasher in self._trial_hashers)
        rows = np.flatnonzero((old.lengths == length) & (new.lengths == length))
        if not rows.size:
            return 10.0 ** -min(length // 2, 6)
        before, after = (text.items[text.offsets[rows, None] + np.arange(length)] for text in (old, new))
        # Check digits depend on the other positions, and even a kind without a checksum may preserve one.
        pass_rate = min(0.1, *(kind.random_pass_rate for kind in expand_union_kinds(self.rule.kinds)))
        unchanged_rates = (((before == after).sum(axis=0) + 1) / (len(rows) + 2)).clip(min=0.1)
        return min(
            float(unchanged_rates.prod()) / pass_rate,
            compute_upper_bound(float((before == after).all(axis=1).mean()), len(rows)),
        )

    @cached_property
    def _length_counts(self) -> Integers:
        return np.bincount(self.unique_values["size"].to_numpy(), minlength=MAX_STORED_LENGTH + 1)

    @cached_property
    def _trial_hashers(self) -> tuple[SubstringHasher, SubstringHasher]:
        """Hashers for the examples and for their surrogates, under a key that has no other use."""
        old = self.examples.filter(~is_blank(self.examples)).unique(maintain_order=True)
        old = old.gather_every(len(old) // _MAX_TRIAL_VALUES + 1)
        config = replace(self.rule.apply_options(self.config), unique=False)
        new = generate_surrogates(old, self.rule.kinds, config)
        return SubstringHasher(canonicalize_values(old, self.rule)), SubstringHasher(
            canonicalize_values(new, self.rule)
        )


class HashPrefilter:
    """A fast membership test for original value hashes, with about 1 false positive in 30 and no false
    negatives.
    """

    def __init__(self, sources: Sequence[OriginalValueHashes]) -> None:
        self._keys = _Bitmap([source.cells["key"] for source in sources])
        self._suffixes = _Bitmap([source.cells["tail"] for source in sources])

    def may_contain_suffixes(self, suffixes: Hashes) -> Mask:
        return self._suffixes.may_contain(suffixes)

    def may_contain_keys(self, keys: Hashes) -> Mask:
        return self._keys.may_contain(keys)


class _Bitmap:
    """A Bloom filter with one hash function: the top bits of each nonzero key."""

    def __init__(self, columns: Sequence[pl.Series]) -> None:
        bits = min(max(sum(map(len, columns)).bit_length() + 4, 16), 30)
        self._shift = np.uint64(64 - bits)
        is_set = np.zeros(1 << bits, bool)
        for keys in (column.to_numpy() for column in columns):
            is_set[(keys[keys != 0] >> self._shift).view(np.int64)] = True
        self._bytes = np.packbits(is_set, bitorder="little")

    def may_contain(self, keys: Hashes) -> Mask:
        indices = (keys >> self._shift).view(np.int64)
        return np.asarray((self._bytes.take(indices >> 3) >> (indices & 7).astype(np.uint8) & 1).view(bool))
