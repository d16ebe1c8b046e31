"""Tables reduced to hashes and numbers, so that an original and its copy fit in memory together."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import numpy as np
import polars as pl

from veu.actions import Action
from veu.arrays import Hashes, Indices, Integers, Mask
from veu.auditing.parts import infer_date_order, parse_amounts, parse_date_column
from veu.auditing.roles import RANGE_PATTERN
from veu.detect.dates import DateOrder
from veu.kinds.surrogates import BLANKS, is_blank
from veu.text.columns import get_byte_lengths, to_bool_array
from veu.text.ragged import compute_offsets
from veu.text.typed import as_text

type NumericScale = Literal["number"] | DateOrder | None
"""How to parse a column: as numbers, as dates with a given component order, or not at all."""

_MAX_EXACT_NUMBER_LENGTH = 15
_MIN_CONSTANT_COUNT = 3
_BLANK_HASHES = pl.Series(sorted(BLANKS)).hash().implode()


@dataclass(frozen=True, eq=False)
class ColumnDigest:
    """The hashed cells of one column or nested path."""

    name: str
    rule: Action
    """For a column of the copy, the rule of its original."""
    cells: pl.DataFrame
    """`row`, `code` and, if it has a scale, `number`. Equal values have equal codes, and a blank has 0."""
    is_generalized: bool = False

    @cached_property
    def with_sampled_members(self) -> ColumnDigest:
        """The column as an analyst could use it, with each generalized set replaced by a random member."""
        if "member" not in self.cells.columns:
            return self
        return replace(self, cells=self.cells.with_columns(code="member"))

    @property
    def is_personal(self) -> bool:
        return self.rule.kinds[0].is_personal

    @cached_property
    def codes(self) -> Hashes:
        return self.cells["code"].to_numpy()

    @cached_property
    def counts(self) -> tuple[Hashes, Integers]:
        """The sorted distinct non-blank codes, and the cell count of each."""
        codes, counts = np.unique(self.codes, return_counts=True)
        return codes[codes != 0], counts[codes != 0]

    @cached_property
    def non_blank_count(self) -> int:
        return int(np.count_nonzero(self.codes))

    @property
    def is_constant(self) -> bool:
        """Whether many cells have a value and it is always the same, so that it distinguishes nobody."""
        return len(self.counts[0]) == 1 and self.non_blank_count >= _MIN_CONSTANT_COUNT

    def count_codes(self, codes: Hashes) -> Integers:
        """Return the number of cells that have each of `codes`."""
        indices, is_present = search_sorted(self.counts[0], codes)
        return np.asarray(np.append(self.counts[1], 0)[indices] * is_present)

    def count_common_cells(self, other: ColumnDigest) -> int:
        """Return the size of the multiset intersection of the non-blank cells with those of `other`."""
        return int(np.minimum(self.counts[1], other.count_codes(self.counts[0])).sum())

    def has_same_values(self, other: ColumnDigest) -> bool:
        """Return whether `other` contains the same values, in any order."""
        return self.non_blank_count == other.non_blank_count and self.codes.sum() == other.codes.sum()


@dataclass
class TableDigest:
    """The `ColumnDigest` of each column and nested path of a table."""

    name: str
    row_count: int = 0
    columns: dict[str, ColumnDigest] = field(default_factory=dict)

    def get_flat_columns(self) -> dict[str, ColumnDigest]:
        """Return the columns that have exactly one cell per row."""
        rows = np.arange(self.row_count)
        return {
            name: column for name, column in self.columns.items() if np.array_equal(column.cells["row"], rows)
        }


def search_sorted(sorted_hashes: Hashes, queries: Hashes) -> tuple[Indices, Mask]:
    """Return the index of each of `queries` in `sorted_hashes`, and a mask of those that are present."""
    if not len(sorted_hashes):
        return np.zeros(len(queries), np.intp), np.zeros(len(queries), bool)
    indices = sorted_hashes.searchsorted(queries).clip(max=len(sorted_hashes) - 1)
    return indices, sorted_hashes.take(indices) == queries


def compute_value_codes(text: pl.Series) -> Hashes:
    """Hash `text`, with 0 for blanks. Numbers hash by value, since `1.50` in one format is `1.5` in another."""
    numbers, hashes = text.cast(pl.Float64, strict=False), text.hash()
    codes = hashes.to_numpy()
    if numbers.count():
        is_number = to_bool_array(numbers.is_not_null()) & (
            (get_byte_lengths(text) <= _MAX_EXACT_NUMBER_LENGTH) | to_bool_array(numbers % 1 != 0)
        )
        codes = np.where(is_number, (numbers + 0.0).hash(1).to_numpy(), codes)
    return np.asarray(codes * ~to_bool_array(hashes.is_in(_BLANK_HASHES)))


def infer_scale(sample: pl.Series, rule: Action) -> NumericScale:
    """Return the scale on which most non-blank values of `sample` parse, or None."""
    text = as_text(sample).drop_nulls()
    text = text.filter(~is_blank(text)).head(200)
    scale = infer_date_order(text, rule) or ("dmy" if rule.kinds[0].name == "birth_date" else "number")
    return scale if 2 * _parse_on_scale(text, scale, rule).count() > len(text) else None


def convert_to_numbers(text: pl.Series, scale: NumericScale, rule: Action, *, ranges: bool) -> pl.Series:
    """Parse `text` on `scale`, with dates as days. With `ranges`, a generalized range becomes its midpoint."""
    numbers = _parse_on_scale(text, scale, rule)
    if ranges:
        text = text.str.extract(r"^\{.*, (.*)\}$").fill_null(text)
        numbers = numbers.fill_null(_parse_on_scale(text, scale, rule))
        text = text.str.replace(RANGE_PATTERN, "$1~$2") if scale == "number" else text
        ends = text.str.extract_groups("^(.+)~(.+)$").struct.unnest()
        low, high = (_parse_on_scale(end, scale, rule) for end in ends)
        numbers = numbers.fill_null((low + high) / 2)
    return numbers.cast(pl.Float32)


def _parse_on_scale(text: pl.Series, scale: NumericScale, rule: Action) -> pl.Series:
    if scale == "number":
        return parse_amounts(text)
    return parse_date_column(text, rule, scale).cast(pl.Int32).cast(pl.Float64)


def sample_set_members(values: pl.Series, indices: Indices) -> Hashes:
    """Return the code of `values[indices]`, taking a random member of each set such as `{A, B}`."""
    members = pl.select(
        pl.coalesce(values.str.extract(r"^\{(.*)\}$").str.split(", "), pl.concat_list(values))
    ).to_series()
    counts = members.list.len().to_numpy()
    selected = compute_offsets(counts)[indices] + np.random.default_rng(0).integers(counts[indices])
    return np.asarray(compute_value_codes(members.explode(empty_as_null=False))[selected])
