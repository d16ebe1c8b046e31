"""The protocol that a file format implements."""

from collections.abc import Callable, Generator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import IO, Protocol, runtime_checkable

from veu.io.content import Content
from veu.io.sink import TableTask, TableWriter, Writers
from veu.io.table import Layout, Table


@dataclass(frozen=True)
class Input:
    """A file to be read."""

    content: Content
    extension: str
    name: str
    """The table name, for a format that has one table per file."""
    in_directory: bool
    get_layout: Callable[[str], Layout]
    report_skipped: Callable[[str], None]
    """Receives a message about content that the output will omit."""


@dataclass(frozen=True)
class Output:
    """A file being written."""

    file: IO[bytes]
    label: str
    extension: str


class Format(Protocol):
    """A module that reads and writes one format. It can write the tables of any other."""

    def read(self, source: Input) -> Sequence[Table]:
        """Return the tables of the file."""

    def write(self, tasks: Sequence[TableTask], output: Output) -> Writers:
        """Yield a writer for each of `tasks`, then finish the file. Only a workbook gets more than one task."""


@runtime_checkable
class NeedsConversion(Protocol):
    """The formatting of a table whose columns in other formats are known only after its transform, as in JSON."""

    def convert(
        self, task: TableTask, extension: str, cleanup: ExitStack
    ) -> Generator[TableWriter, None, TableTask]:
        """Return the task to write as `extension`, after yielding any writer that fills a temporary table."""
