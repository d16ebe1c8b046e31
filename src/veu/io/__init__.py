"""Sources, which read tables as batches, and sinks, which write them."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

from veu.database_url import is_url, redact_url
from veu.files import is_directory
from veu.io.content import STANDARD_STREAM
from veu.io.databases import is_database, open_database
from veu.io.directory import DirectorySource, walk_directory
from veu.io.file import FileSource
from veu.io.renamed import RenamedLocation
from veu.io.sink import TableTransform
from veu.io.table import Layout, Progress, Source, Table

__all__ = [
    "Layout",
    "Progress",
    "RenamedLocation",
    "Source",
    "Table",
    "TableTransform",
    "list_file_names",
    "open_source",
    "redact_url",
]


@contextmanager
def open_source(location: str | Path, layouts: Mapping[str, Layout] | None = None) -> Iterator[Source]:
    """Open a file, a directory, a database, or standard input as `-`. Raise `VeuError` if it cannot be read.

    `layouts` overrides the detected layouts, by table name.
    """
    names = location.names if isinstance(location, RenamedLocation) else {}
    with ExitStack() as cleanup:
        if str(location) != STANDARD_STREAM and is_database(str(location)):
            yield open_database(str(location), cleanup)
        elif str(location) != STANDARD_STREAM and is_directory(Path(location)):
            yield DirectorySource(Path(location), layouts or {}, cleanup, names)
        else:
            yield FileSource(Path(location), layouts or {}, cleanup, names)


def list_file_names(location: str | Path) -> list[str]:
    """Return the sorted relative paths in the directory `location`, with skipped ones, or the name of that file."""
    names, root = location.names if isinstance(location, RenamedLocation) else {}, Path(location)
    if str(location) == STANDARD_STREAM or is_url(str(location)):
        return []
    if not is_directory(root):
        return [names.get(root, root.name)]
    return [names.get(path, path.relative_to(root).as_posix()) for path in walk_directory(root)]
