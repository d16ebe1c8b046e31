"""Build the value index of a source by reading its tables."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import islice

import polars as pl

from veu.actions import Action
from veu.crypto.key import Key
from veu.io import Table
from veu.io.parallel import map_in_parallel
from veu.io.table import LazyBatch
from veu.masking import Masker
from veu.masking.value_index.anchors import Anchors
from veu.masking.value_index.building import (
    collect_entries,
    create_anchor_filter,
    is_indexed_rule,
    is_searched_rule,
    iterate_kept_anchors,
)
from veu.masking.value_index.lookup import ValueIndex, ValueIndexRecognizer
from veu.masking.value_index.storage import EntrySorter
from veu.plan import Plan


def create_index_recognizer(
    tables: Sequence[Table], maskers: Mapping[str, Masker]
) -> ValueIndexRecognizer | None:
    """Return a recognizer for the personal values of `tables`, or None if `maskers` index or search no column.

    `maskers` is by table name, and may omit tables. The tables are not read until a kept cell needs the index,
    unless one of them cannot be read while it is being masked.
    """
    pairs = [(table, maskers[table.name]) for table in tables if table.name in maskers]
    searched, indexed = (_select_tables(pairs, test) for test in (is_searched_rule, is_indexed_rule))
    if not (searched and indexed):
        return None
    recognizer = ValueIndexRecognizer(partial(_build_index, searched, indexed))
    if not all(table.supports_concurrent_reads for table in tables):
        recognizer.load_index()
    return recognizer


def create_indexed_maskers(plan: Plan, tables: Sequence[Table], key: Key) -> dict[str, Masker]:
    """Return a masker for each of `tables`, with an index of just their rows, which may be samples.

    `plan` must already be resolved against `tables`.
    """
    config = plan.create_surrogate_config(key)
    maskers = {table.name: Masker(table.name, plan.tables[table.name].columns, config) for table in tables}
    recognizer = create_index_recognizer([table for table in tables if plan.tables[table.name].rows], maskers)
    return {name: Masker(name, masker.rules, config, recognizer) for name, masker in maskers.items()}


def _select_tables(
    pairs: Sequence[tuple[Table, Masker]], is_selected: Callable[[Action], bool]
) -> list[tuple[Table, Masker]]:
    return [(table, masker) for table, masker in pairs if any(map(is_selected, masker.rules.values()))]


def _build_index(
    searched: Sequence[tuple[Table, Masker]], indexed: Sequence[tuple[Table, Masker]]
) -> ValueIndex:
    builder = _IndexBuilder()
    searched_names, indexed_names = ({table.name for table, _ in pairs} for pairs in (searched, indexed))
    # Tables without personal values come first, so that their anchors make no entries stale.
    for table, masker in sorted(searched, key=lambda pair: pair[0].name in indexed_names):
        builder.read_table(table, masker, is_indexed=table.name in indexed_names)
    for table, masker in indexed if builder.kept_anchors.bits.any() else ():
        if builder.is_stale or table.name not in searched_names:
            builder.collect_table_entries(table, masker)
    return ValueIndex(builder.sorter.merge_entries(), indexed[0][1].config.key)


class _IndexBuilder:
    """Collects anchors and entries in one pass, for as long as no batch has an anchor that earlier entries missed.

    Entries that were collected too early are a subset of the final ones, so the result is that of two passes.
    """

    def __init__(self) -> None:
        self.kept_anchors, self.sorter = create_anchor_filter(), EntrySorter()
        self.is_stale = False
        """Whether an anchor was added after entries were collected, so that the tables must be read again."""
        self._has_collected = False

    def read_table(self, table: Table, masker: Masker, *, is_indexed: bool) -> None:
        """Add the anchors of `table`, and its entries too if it `is_indexed` and the entries are not stale."""
        seen_values: dict[str, pl.Series] = {}

        def process_batch(batch: LazyBatch) -> tuple[list[Anchors], pl.DataFrame | None]:
            rows = batch.load().rows
            parts = self._find_new_anchors(masker, rows, seen_values)
            is_collected = is_indexed and not (parts or self.is_stale)
            return parts, collect_entries(masker, rows, self.kept_anchors) if is_collected else None

        def add_result(result: tuple[list[Anchors], pl.DataFrame | None]) -> None:
            self._add_anchors(result[0])
            if result[1] is not None:
                self.sorter.add_entries(result[1])

        batches = table.read_batches()
        for batch in islice(batches, int(is_indexed and not self._has_collected)):
            rows = batch.load().rows
            self._add_anchors(parts := self._find_new_anchors(masker, rows, seen_values))
            self._has_collected = True
            # Text that rarely repeats will make the entries stale, unless this is the only batch.
            self.is_stale = batch.progress != 1 and sum(map(len, parts)) > rows.height
            if not self.is_stale:
                self.sorter.add_entries(collect_entries(masker, rows, self.kept_anchors))
        map_in_parallel(batches, process_batch, add_result)

    def collect_table_entries(self, table: Table, masker: Masker) -> None:
        """Add the entries of `table`. All anchors must have been added."""
        map_in_parallel(
            table.read_batches(),
            lambda batch: collect_entries(masker, batch.load().rows, self.kept_anchors),
            self.sorter.add_entries,
        )

    def _find_new_anchors(
        self, masker: Masker, rows: pl.DataFrame, seen_values: dict[str, pl.Series]
    ) -> list[Anchors]:
        parts = (
            part[~self.kept_anchors.contains_anchors(part)]
            for part in iterate_kept_anchors(masker, rows, seen_values)
        )
        return [part for part in parts if part.size]

    def _add_anchors(self, parts: list[Anchors]) -> None:
        for anchors in parts:
            self.is_stale = self._has_collected
            self.kept_anchors.add_anchors(anchors)
