"""SQLite, PostgreSQL, MySQL and MariaDB, read from one snapshot and copied to an empty database or a directory.

Each engine reads its catalog into `TableMetadata` and its rows into `DatabaseBatch` objects. The rest is shared.
"""

from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from veu.database_url import DatabaseUrl, is_url
from veu.errors import MissingExtraError, VeuError
from veu.io.table import Source
from veu.registry import Registry
lazy from veu.io.databases.sqlite.database import SQLite

_SQLITE_MAGIC = b"SQLite format 3\0"
_BUILTIN_ENGINES = {
    "postgres": "veu.io.databases.postgres.database:Postgres",
    "mysql": "veu.io.databases.mysql.database:MySQL",
}
_ENGINES = Registry[Callable[[DatabaseUrl, ExitStack], Source]](
    "veu.engines",
    _BUILTIN_ENGINES.copy,
    lambda name, engine: None if callable(engine) else "must be callable",
)


def is_database(location: str) -> bool:
    """Return whether `location` is a URL or the path of a SQLite file."""
    if is_url(location):
        return True
    try:
        if not Path(location).is_file():
            return False
        with Path(location).open("rb") as file:
            return file.read(len(_SQLITE_MAGIC)) == _SQLITE_MAGIC
    except OSError:
        return False


def open_database(location: str, cleanup: ExitStack) -> Source:
    """Open the database at a URL, or the SQLite file at a path. `cleanup` closes it.

    An engine is imported on first use, so that other runs do not load its driver. Raise `VeuError` if no engine is
    registered for the URL's scheme, or if its driver is not installed.
    """
    if not is_url(location):
        return SQLite(Path(location), cleanup)
    url = DatabaseUrl.parse(location)
    if url.engine not in _ENGINES:
        schemes = ", ".join(f"{name}://" for name in _ENGINES)
        raise VeuError(f"{url}: unknown URL scheme. Use one of {schemes}, or the path of a SQLite file.")
    try:
        open_engine = _ENGINES[url.engine]
    except ImportError:
        raise MissingExtraError.from_extra(url.engine, f"{url}: the driver") from None
    return open_engine(url, cleanup)
