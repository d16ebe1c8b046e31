"""One file, or standard input, as a source, and one file, or standard output, as a sink."""

import gzip
import shutil
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import IO, cast

from veu.database_url import is_url, redact_url
from veu.errors import VeuError
from veu.files import describe_os_error, is_directory, is_same_file, validate_destination, write_atomically
from veu.io.content import STANDARD_STREAM, Content, open_content
from veu.io.formats import FileName, describe_extensions, get_format, sniff_extension
from veu.io.formats.format import Input, NeedsConversion, Output
from veu.io.sink import Sink, TableTask, Writers
from veu.io.table import Layout, Table

# Within a tenth of the default level's size, in a third of its time.
_GZIP_LEVEL = 3


@dataclass(frozen=True)
class TableFile:
    """An open file and its tables."""

    path: Path
    extension: str
    content: Content
    tables: list[Table]
    skipped: list[str]

    @staticmethod
    def open(
        path: Path,
        name: str,
        get_layout: Callable[[str], Layout],
        cleanup: ExitStack,
        *,
        in_directory: bool = False,
    ) -> TableFile:
        """Open `path` and name its tables after `name`. Raise `VeuError` if its format is not supported."""
        content = open_content(path, cleanup)
        file_name = FileName.from_path(path)
        if str(path) == STANDARD_STREAM:
            extension = sniff_extension(content)
        elif file_name.is_supported:
            extension = file_name.extension
        else:
            raise VeuError(f"{path}: not a format that veu reads. Use one of {describe_extensions()}.")
        notes: list[str] = []
        tables = get_format(extension).read(
            Input(content, extension, name, in_directory, get_layout, notes.append)
        )
        skipped = [f"{name if in_directory else content.label}: {note}" for note in notes]
        return TableFile(path, extension, content, list(tables), skipped)

    def get_table_size(self) -> float:
        """Return the file's size in bytes, divided evenly among its tables."""
        return self.content.size / len(self.tables)


def write_file(file: IO[bytes], name: FileName, label: str, tasks: Sequence[TableTask]) -> Writers:
    """Yield the writers of `tasks` to `file`, in the format and compression of `name`. Errors name `label`."""
    with ExitStack() as stack:
        if name.gzip:
            # With no name or time in its header, the same rows give the same bytes.
            gzip_file = gzip.GzipFile("", "wb", _GZIP_LEVEL, file, mtime=0)
            file = cast(IO[bytes], stack.enter_context(gzip_file))
        output = Output(file, label, name.extension)
        if isinstance(formatting := tasks[0].table.formatting, NeedsConversion):
            tasks = [(yield from formatting.convert(tasks[0], name.extension, stack))]
        yield from get_format(name.extension).write(tasks, output)


def reject_database_url(destination: str) -> None:
    """Raise `VeuError` if `destination`, which is to receive files, is a database URL."""
    if is_url(destination):
        raise VeuError(
            f"{redact_url(destination)}: only a database is copied to a database. Name a file or directory."
        )


def make_layout_lookup(layouts: Mapping[str, Layout], *, is_single_file: bool) -> Callable[[str], Layout]:
    """Return a function from a table name to its layout.

    If `is_single_file`, a single layout applies to any table name, so that one plan serves each month's export.
    """
    default = next(iter(layouts.values())) if is_single_file and len(layouts) == 1 else Layout()
    return lambda name: layouts.get(name, default)


class FileSource:
    """One file, or standard input."""

    def __init__(
        self, path: Path, layouts: Mapping[str, Layout], cleanup: ExitStack, names: Mapping[Path, str]
    ) -> None:
        name = (
            "stdin"
            if str(path) == STANDARD_STREAM
            else FileName.from_path(PurePath(names.get(path, path))).stem
        )
        self._file = TableFile.open(path, name, make_layout_lookup(layouts, is_single_file=True), cleanup)
        self.tables: list[Table] = list(self._file.tables)
        self.skipped = self._file.skipped

    def get_size(self, table_name: str) -> float:
        return self._file.get_table_size()

    def create_sink(self, destination: str, *, overwrite: bool) -> FileSink:
        return FileSink(self._file, destination, overwrite)


class FileSink(Sink[TableFile]):
    """One file, in the format that its extension names, or standard output."""

    def validate(self) -> None:
        reject_database_url(destination := self.destination)
        origin = 0 if str(self.source.path) == STANDARD_STREAM else self.source.path
        if destination == STANDARD_STREAM:
            if origin != 0 and is_same_file(origin, 1):
                raise VeuError("standard output: leads to the source itself. Send it to another file.")
            return
        path = Path(destination)
        if is_same_file(origin, path):
            raise VeuError(f"{path}: is the source itself, which veu never changes. Choose another name.")
        if is_directory(path):
            raise VeuError(f"{path}: is a directory, but the source is one file. Give a file name.")
        name = FileName.from_path(path)
        if not name.is_supported or name != name.output_name:
            raise VeuError(
                f"{path}: not a format that veu writes. "
                f"End the name in one of {describe_extensions(writable_only=True)}."
            )
        if len(self.source.tables) > 1 and name.extension != ".xlsx":
            raise VeuError(
                f"{path}: holds one table, but the source has {len(self.source.tables)} sheets with data. "
                "End the name in .xlsx."
            )
        validate_destination(path, overwrite=self.overwrite)

    def open_writers(self, tasks: Sequence[TableTask]) -> Writers:
        if self.destination == STANDARD_STREAM:
            yield from self._write_stdout(tasks)
            return
        path = Path(self.destination)
        with (
            write_atomically(path, overwrite=self.overwrite) as temporary_path,
            temporary_path.open("xb") as file,
        ):
            yield from write_file(file, FileName.from_path(path), self.destination, tasks)
            self.source.content.verify_unchanged()

    def _write_stdout(self, tasks: Sequence[TableTask]) -> Writers:
        """Write to a temporary file first, so that a pipe never receives a partial table."""
        label = "standard output"
        try:
            with tempfile.TemporaryFile() as temporary_file:
                yield from write_file(
                    temporary_file, FileName("", self.source.extension).output_name, label, tasks
                )
                self.source.content.verify_unchanged()
                temporary_file.seek(0)
                shutil.copyfileobj(temporary_file, sys.stdout.buffer)
                sys.stdout.buffer.flush()
        except OSError as error:
            raise VeuError(
                f"{label}: cannot be written ({describe_os_error(error)}). Name a file instead."
            ) from None
