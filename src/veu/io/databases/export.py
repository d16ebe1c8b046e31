"""Export a database as a directory with a file for each table: CSV or TSV if its name ends so, and else Parquet."""

import os
import re
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from veu.database_url import is_url
from veu.errors import VeuError
from veu.files import is_directory, validate_destination, write_atomically
from veu.io.content import STANDARD_STREAM
from veu.io.directory import validate_replaceable
from veu.io.file import write_file
from veu.io.formats import FileName
from veu.io.memory.table import MemoryTable
from veu.io.sink import OutputBatch, Sink, TableTask, TableWriter, Writers
from veu.io.table import Table, make_unique_names

_EXTENSIONS = (".parquet", ".csv", ".tsv")
_UNSAFE_CHARACTER = re.compile(r'[\x00-\x1f/\\:*?"<>|%]|^\.')


def is_export(destination: str) -> bool:
    """Return whether `destination` names a directory of files rather than a database."""
    if is_url(destination):
        return False
    name = FileName.from_path(Path(destination))
    return (
        destination.endswith(("/", os.sep))
        or is_directory(Path(destination))
        or name.is_supported
        or not name.extension
    )


class ExportSink(Sink[Sequence[Table]]):
    """A directory with a file for each table. A table without a task gets a file without rows."""

    def validate(self) -> None:
        destination, path = self.destination, Path(self.destination)
        name = FileName.from_path(path)
        if (
            destination == STANDARD_STREAM
            or name.gzip
            or (name.is_supported and name.extension not in _EXTENSIONS)
        ):
            raise VeuError(
                f"{destination}: a database is copied to a database or a directory. Give a directory such as "
                "safe/ for Parquet files, or safe.csv/ for CSV files."
            )
        validate_destination(path, overwrite=self.overwrite)
        validate_replaceable(path, _get_file_names(self.source, path))

    def open_writers(self, tasks: Sequence[TableTask]) -> Writers:
        path, by_name = Path(self.destination), {task.table.name: task for task in tasks}
        file_name = FileName("", _get_extension(path))
        with write_atomically(path, overwrite=self.overwrite) as temporary_path:
            temporary_path.mkdir()
            for table, name in zip(self.source, _get_file_names(self.source, path), strict=True):
                task = by_name.get(table.name) or TableTask(MemoryTable(table.schema.to_frame(), table.name))
                with (
                    (temporary_path / name).open("xb") as file,
                    closing(write_file(file, file_name, str(path / name), [task])) as writers,
                ):
                    for writer in writers:
                        yield replace(
                            writer, encode=partial(_encode_batch, writer, file_name.extension == ".parquet")
                        )
            self.validate()


def _encode_batch(writer: TableWriter, typed: bool, batch: OutputBatch) -> Any:
    """Encode `batch` for `writer`, with the database's own text for the types that the file lacks."""
    if stored_rows := batch.original.formatting:
        batch = replace(batch, rows=stored_rows.to_exported_rows(batch.rows, typed=typed))
    return writer.encode(batch)


def _get_extension(directory: Path) -> str:
    return directory.suffix.lower() if directory.suffix.lower() in _EXTENSIONS else _EXTENSIONS[0]


def _get_file_names(tables: Sequence[Table], directory: Path) -> list[str]:
    """Return a unique file name for each of `tables`, with unsafe characters percent-encoded."""
    stems = [_UNSAFE_CHARACTER.sub(lambda match: f"%{ord(match[0]):02X}", table.name) for table in tables]
    return [stem + _get_extension(directory) for stem in make_unique_names(stems)]
