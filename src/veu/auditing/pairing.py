"""Pair each row of the copy with its original row, using the kept columns."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from veu.arrays import Indices
from veu.auditing.columns import ColumnDigest, TableDigest

_MIN_AGREEMENT = 0.9
_MIN_VALUE_CHANGES = 20
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class RowPairing:
    original_rows: Indices
    """The original row index for each row of the copy, or -1."""
    is_certain: bool = False
    """Whether the row order is known to be preserved. Any other pairing may be coincidental."""


def pair_rows(copy: TableDigest, original: TableDigest) -> RowPairing:
    """Pair rows by position if the kept columns agree in order, and otherwise by their values."""
    original_columns = original.get_flat_columns()
    kept = [
        (new, old)
        for name, new in copy.get_flat_columns().items()
        if (old := original_columns.get(name)) and len(old.counts[0]) > 1 and _is_kept(new, old)
    ]
    row_indices = np.arange(copy.row_count)
    if copy.row_count == original.row_count and all(
        (new.codes == old.codes).mean() >= _MIN_AGREEMENT for new, old in kept
    ):
        # Columns that are sorted, or nearly constant, would agree in any order.
        change_count = max((np.count_nonzero(np.diff(new.codes)) for new, _ in kept), default=0)
        return RowPairing(row_indices, bool(change_count >= min(_MIN_VALUE_CHANGES, copy.row_count / 2)))
    return RowPairing(_pair_by_values(kept) if kept else np.full(copy.row_count, -1))


def _is_kept(new: ColumnDigest, old: ColumnDigest) -> bool:
    """Return whether `new` preserves the values of `old`. An unmasked personal column qualifies too."""
    if old.rule.kinds[0].is_personal:
        return not getattr(old.rule, "is_reversible", False) and new.has_same_values(old)
    return new.has_same_values(old) or new.count_common_cells(old) >= _MIN_AGREEMENT * new.non_blank_count > 0


def _pair_by_values(kept: list[tuple[ColumnDigest, ColumnDigest]]) -> Indices:
    """Return the original row whose unique combination of `kept` values equals each copy row's, or -1.

    A column that breaks the combinations, such as a rekeyed id, is skipped.
    """
    new_hashes, old_hashes = (np.zeros(len(column.codes), np.uint64) for column in kept[0])
    for new, old in sorted(kept, key=lambda columns: len(columns[1].counts[0])):
        extended = new_hashes * _HASH_MULTIPLIER + new.codes, old_hashes * _HASH_MULTIPLIER + old.codes
        known = pl.Series(extended[1])
        if pl.Series(extended[0]).is_in(known.implode()).sum() >= _MIN_AGREEMENT * len(new_hashes):
            new_hashes, old_hashes = extended
            if known.n_unique() == len(known):
                break
    unique = pl.DataFrame({"values": old_hashes}).with_row_index("partner").unique("values", keep="none")
    paired = pl.DataFrame({"values": new_hashes}).join(unique, on="values", how="left", maintain_order="left")
    return paired["partner"].cast(pl.Int64).fill_null(-1).to_numpy()
