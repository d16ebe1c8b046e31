"""The one loop that copies tables: read, shuffle, transform, verify and write."""

from collections.abc import Callable, Mapping
from contextlib import closing
from functools import partial
from typing import Any

from veu.errors import VeuError
from veu.io import Progress, Source, Table, TableTransform
from veu.io.parallel import map_in_parallel
from veu.io.sink import OutputBatch, Sink, TableTask, TableWriter
from veu.io.table import LazyBatch


def copy_source(
    source: Source,
    sink: Sink[Any],
    transforms: Mapping[str, TableTransform],
    progress: Progress = lambda row_count, fraction: None,
) -> int:
    """Write the tables of `source` that have `transforms` to `sink`, and return the number of rows written.

    Raise `VeuError` if a table cannot be read or written. The destination is then left as it was.
    """
    sink.validate()
    tasks = [
        _create_task(table, transforms[table.name]) for table in source.tables if table.name in transforms
    ]
    sizes = {task: source.get_size(task.table.name) for task in tasks}
    total_size, size_done, row_count = sum(sizes.values()) or 1, 0.0, 0

    def report_progress(task: TableTask, batch_rows: int, fraction: float | None) -> None:
        nonlocal row_count
        if task in sizes:  # A sink may also write a temporary table of its own.
            row_count += batch_rows
            position = row_count if fraction is None else size_done + fraction * sizes[task]
            progress(row_count, min(1, position / total_size))

    with closing(sink.open_writers(tasks)) as writers:
        for writer in writers:
            try:
                copy_table(writer, partial(report_progress, writer.task))
            except BaseException as error:
                writers.throw(error)  # The sink rolls back, and may translate the error.
                raise
            size_done += sizes.get(writer.task, 0)
    return row_count


def _create_task(table: Table, transform: TableTransform) -> TableTask:
    """Apply the row stages, which choose and order the rows. Each maps a `Table` to another view of it.

    A row filter belongs here, before the shuffle: `transform_batch` must keep every row, because a batch's
    formatting is aligned with its rows.
    """
    if transform.shuffle_key:
        table = table.shuffle_rows(transform.shuffle_key)
    return TableTask(table, transform)


def copy_table(
    writer: TableWriter, report_batch: Callable[[int, float | None], None] = lambda row_count, fraction: None
) -> None:
    """Parse, transform and encode the batches of `writer.task` on worker threads, write them in order, and verify.

    `report_batch` receives each written batch's row count and `LazyBatch.progress`.
    """
    table, transform = writer.task.table, writer.task.transform

    def process_batch(item: tuple[int, LazyBatch]) -> tuple[Any, int, float | None]:
        index, lazy_batch = item
        batch = lazy_batch.load()
        rows = transform.transform_batch(batch.rows)
        if batch.rows.width and not rows.width:
            raise VeuError(f"{table.name}: every column is dropped, so there is nothing to write. Keep one.")
        if rows.height != batch.rows.height:
            raise ValueError(f"transform_batch returned {rows.height} rows; expected {batch.rows.height}.")
        return writer.encode(OutputBatch(index, batch, rows)), rows.height, lazy_batch.progress

    def write_batch(result: tuple[Any, int, float | None]) -> None:
        writer.write(result[0])
        report_batch(*result[1:])

    map_in_parallel(enumerate(table.read_batches()), process_batch, write_batch)
    transform.verify()
