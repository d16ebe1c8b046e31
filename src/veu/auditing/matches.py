"""Find the cells of a masked column that equal or contain original values, with the data to classify them."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from veu.arrays import Hashes, Mask
from veu.auditing.columns import ColumnDigest, TableDigest, search_sorted
from veu.auditing.original_hashes import OriginalValueHashes, ValueClass
from veu.auditing.pairing import RowPairing
from veu.auditing.significance import SIGNIFICANCE_LEVEL, is_significant
from veu.kinds import Category
from veu.kinds.generic.ip_address import IP_ADDRESS

_MAX_STRIPPED_ZEROS = 3


@dataclass(frozen=True)
class TableComparison:
    """A masked table, its candidate matches, and its original if there is one."""

    copy: TableDigest
    hits: Mapping[str, pl.DataFrame]
    """Candidate matches by column of the copy, and by split name."""
    original: TableDigest | None
    pairing: RowPairing
    partition_count: int = 1
    """The number of comparisons that cover the table, for the Bonferroni correction."""

    @cached_property
    def surrogate_keys(self) -> Hashes:
        """The sorted sums of key and row for all hits that are whole cells of personal columns."""
        columns = self.copy.columns
        row_keys = [
            hits.filter("whole").select(pl.col("key") + pl.col("row")).to_series().to_numpy()
            for name, hits in self.hits.items()
            if name not in columns or columns[name].is_personal
        ]
        return np.sort(np.concatenate([np.zeros(0, np.uint64), *row_keys]))


@dataclass(frozen=True)
class MaskedColumnMatches:
    """The candidate matches in one `column` of the copy."""

    comparison: TableComparison
    column: ColumnDigest

    @property
    def original_column(self) -> ColumnDigest | None:
        """The original's column of the same name, if any."""
        original = self.comparison.original
        return original.columns.get(self.column.name) if original else None

    @property
    def category(self) -> Category:
        return self.column.rule.kinds[0].category

    def is_same_table(self, originals: OriginalValueHashes) -> bool:
        """Return whether `originals` come from the original of this table."""
        return self.comparison.original is not None and originals.table == self.comparison.original.name

    def is_same_column(self, originals: OriginalValueHashes) -> bool:
        """Return whether this column should contain the surrogates of `originals`."""
        return (
            self.is_same_table(originals) and originals.column == self.column.name and self.column.is_personal
        )

    def find_matches(self, originals: OriginalValueHashes) -> pl.DataFrame | None:
        """Return one row per match with `originals`, or None if there is no match.

        The columns are the cell's `row`, `code` and `shape`, the original value's `key`, `size`, `sort` and
        `len`, the number of `digits`, and four flags. `whole`: the match is the whole cell. `paired`: the
        original row is known. `own`: the value comes from that row. `new`: the cell is not a value that a kept
        column had in the original.
        """
        indices, is_present = search_sorted(originals.keys, self._keys)
        if not is_present.any():
            return None
        hits = self._hits.filter(is_present).hstack(originals.unique_values.drop("key")[indices[is_present]])
        # 178330 is more likely a plain number than the CPF 000.001.783-30.
        is_complete = pl.col("length").cast(pl.Int16) + _MAX_STRIPPED_ZEROS >= pl.col("size")
        hits = hits.filter(pl.when(pl.col("sort") == ValueClass.PLAIN).then("whole").otherwise(is_complete))
        # `Sarah All` is not `Sara Hall`. A name may lose its spaces, but a word of it is never split.
        is_split = (pl.col("breaks") & ~pl.col("value_breaks")) != 0
        is_text = pl.col("sort").is_in([ValueClass.NAME, ValueClass.PLAIN]) & (pl.col("digits") == 0)
        hits = hits.filter(~(is_split & is_text & (not self.is_same_column(originals))))
        if self.column.rule.kinds[0] is originals.rule.kinds[0] is IP_ADDRESS:
            hits = hits.filter("whole")  # Without its dots, the start of 192.168.17.9 is 192.168.1.7.
        original_rows = self.comparison.pairing.original_rows[hits["row"].to_numpy()]
        original_rows = original_rows if self.is_same_table(originals) else np.full(hits.height, -1)
        own = originals.contains_row_keys(original_rows, hits["key"].to_numpy())
        return (
            hits.with_columns(paired=original_rows >= 0, own=own, new=self._is_new(hits))
            if hits.height
            else None
        )

    def is_significant(
        self, count: int, trials: int, probability: float, alpha: float = SIGNIFICANCE_LEVEL
    ) -> bool:
        """Test `count` for significance, with `alpha` divided among the table's partitions."""
        return is_significant(count, trials, probability, alpha / self.comparison.partition_count)

    def count_distinct(self, *conditions: pl.Expr) -> int:
        """Count the distinct values that satisfy `conditions` on `shape`, `digits` and `new`."""
        return int(self._shape_counts.filter(*conditions)["len"].sum())

    @cached_property
    def _shape_counts(self) -> pl.DataFrame:
        cells = self.column.cells.select("code", "shape").filter(pl.col("code") != 0)
        cells = cells.unique("code") if len(self.column.counts[0]) < cells.height else cells
        shapes = cells.with_columns(new=self._is_new(cells)).group_by("shape", "new").len()
        return shapes.with_columns(digits=pl.col("shape") // (1 << 16))

    def _is_new(self, cells: pl.DataFrame) -> Mask:
        """Return a mask of the `cells` absent from the original column. All cells of a personal column are new."""
        if self.original_column is None or self.column.is_personal:
            return np.ones(cells.height, bool)
        if self.column.has_same_values(self.original_column):
            return np.zeros(cells.height, bool)
        return np.asarray(self.original_column.count_codes(cells["code"].to_numpy()) == 0)

    @cached_property
    def _hits(self) -> pl.DataFrame:
        hits = self.comparison.hits[self.column.name].filter(pl.col("code") != 0)
        return hits[np.argsort(hits["key"].to_numpy())]

    @cached_property
    def _keys(self) -> Hashes:
        return self._hits["key"].to_numpy()
