"""Contribution bounding. The rows selected for one person never depend on another person's rows."""

import numpy as np
import polars as pl

from veu.arrays import Hashes, Indices, Mask


def bound_contributions(rows: pl.DataFrame, rows_each: int, groups_each: int) -> pl.DataFrame:
    """Return a random subset of `rows`, with up to `groups_each` groups per person and `rows_each` rows per group.

    The columns `person` and `group` hold hashes.
    """
    person_hashes = rows["person"].to_numpy()
    if rows_each == groups_each == 1:
        return rows.filter(_sample_runs(*_sort_into_runs(person_hashes), 1))
    order, starts = _sort_into_runs(person_hashes ^ rows["group"].to_numpy())
    # Take groups in order of first appearance, so that other people's hashes do not affect a person's order.
    is_first = np.zeros(len(person_hashes), bool)
    is_first[order[starts]] = True
    is_allowed = is_first.copy()
    is_allowed[is_first] = _sample_runs(*_sort_into_runs(person_hashes[is_first]), groups_each)
    in_allowed_group = np.empty_like(is_first)
    in_allowed_group[order] = np.repeat(is_allowed[order[starts]], np.diff(starts, append=len(order)))
    return rows.filter(_sample_runs(order, starts, rows_each) & in_allowed_group)


def _sample_runs(order: Indices, starts: Indices, max_rows: int) -> Mask:
    """Return a mask of up to `max_rows` consecutive rows of each run, from a random offset and wrapping around."""
    sizes, is_selected = np.diff(starts, append=len(order)), np.zeros(len(order), bool)
    offsets = np.random.default_rng().integers(sizes)
    for step in range(min(max_rows, sizes.max(initial=0))):
        if step:
            starts, sizes, offsets = (array[sizes > step] for array in (starts, sizes, offsets))
        is_selected[order[starts + (offsets + step) % sizes]] = True
    return is_selected


def _sort_into_runs(hashes: Hashes) -> tuple[Indices, Indices]:
    """Return a stable `argsort` of `hashes`, and the index in it at which each run of equal hashes starts.

    `sort` is several times faster than `argsort`, so the low bits of each hash are replaced by its row index. The few
    hashes whose remaining bits collide are then sorted again.
    """
    low_bits = np.uint64((1 << len(hashes).bit_length()) - 1)
    packed = hashes & ~low_bits | np.arange(len(hashes), dtype=np.uint64)
    packed.sort()
    order = (packed & low_bits).view(np.int64)
    sorted_hashes = hashes[order]
    for high_bits in np.unique(sorted_hashes[1:][sorted_hashes[1:] < sorted_hashes[:-1]] & ~low_bits):
        run = slice(packed.searchsorted(high_bits), packed.searchsorted(high_bits | low_bits, side="right"))
        run_order = np.argsort(sorted_hashes[run], kind="stable")
        order[run], sorted_hashes[run] = order[run][run_order], sorted_hashes[run][run_order]
    return order, np.flatnonzero(np.append(True, sorted_hashes[1:] != sorted_hashes[:-1])[: len(order)])
