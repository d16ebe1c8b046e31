"""The base class of every database engine's sink."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from veu.io.databases import errors
from veu.io.databases.batch import find_changes
from veu.io.databases.database import Database
from veu.io.databases.metadata import build_orphan_query, iterate_foreign_keys
from veu.io.sink import OutputBatch, Sink, TableTask, TableWriter


@dataclass
class DatabaseSink[Engine: Database](Sink[Engine]):
    """An empty database that receives the source's schema. A table without a task stays empty."""

    is_database = True
    changed_columns: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    """The columns with a changed cell, by table name."""

    def create_writer[Payload](
        self, task: TableTask, render: Callable[[Any], Payload], send: Callable[[Payload], object]
    ) -> TableWriter:
        """Return a writer that calls `render` on each batch's stored rows, and `send` on the results."""

        def encode(batch: OutputBatch) -> tuple[Payload, int, set[str]]:
            changes = find_changes(batch.original.rows, batch.rows)
            return render(batch.original.formatting.to_stored_rows(changes)), batch.rows.height, set(changes)

        def write(result: tuple[Payload, int, set[str]]) -> None:
            payload, row_count, changed = result
            if row_count:
                send(payload)
            self.changed_columns[task.table.name] |= changed

        return TableWriter(task, write, encode)

    def verify_foreign_keys(
        self, label: str, count_in_source: Callable[[str], int], count_in_copy: Callable[[str], int]
    ) -> None:
        """Raise `VeuError` if a foreign key has more orphan rows in the copy than in the source.

        For engines that load without checking foreign keys, whose sources may already have orphans. `count_in_source`
        and `count_in_copy` run a counting query.
        """
        for table, foreign_key in iterate_foreign_keys(self.source.metadata):
            child_changes, parent_changes = (
                self.changed_columns[table.name],
                self.changed_columns[foreign_key.table],
            )
            if child_changes.intersection(foreign_key.columns) or parent_changes.intersection(
                foreign_key.targets
            ):
                query = build_orphan_query(table, foreign_key, self.source.metadata)
                if (orphan_count := count_in_copy(query)) and orphan_count > count_in_source(query):
                    key = ", ".join(foreign_key.columns)
                    raise errors.create_database_error(label, errors.FOREIGN_KEY_VIOLATION, table.name, key)
