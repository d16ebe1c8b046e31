"""Read the tables of an audit and report the progress."""

from collections.abc import Callable, Mapping

import polars as pl

from veu.actions import Action
from veu.io import Progress, Table
from veu.io.sink import TableTask, TableWriter
from veu.pipeline.loop import copy_table

type Rules = Mapping[str, Action]


class TableReader:
    """Reads tables on several threads, and reports the progress of all of them as one."""

    def __init__(self, table_count: int, progress: Progress) -> None:
        self._table_count, self._progress = table_count, progress
        self._finished_count = self._row_count = 0

    def read_table[Result](
        self,
        table: Table,
        process_batch: Callable[[pl.DataFrame], Result],
        collect_result: Callable[[Result], None],
    ) -> None:
        def report_batch(row_count: int, fraction: float | None) -> None:
            self._row_count += row_count
            self._progress(self._row_count, (self._finished_count + (fraction or 0)) / self._table_count)

        copy_table(
            TableWriter(TableTask(table), collect_result, lambda batch: process_batch(batch.rows)),
            report_batch,
        )
        self._finished_count += 1
