"""A database as a source, whatever its engine."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any

from veu.database_url import DatabaseUrl, is_url
from veu.errors import VeuError
from veu.io.databases import export
from veu.io.databases.batch import DatabaseReader
from veu.io.databases.metadata import TableMetadata
from veu.io.databases.table import DatabaseTable
from veu.io.sink import Sink
from veu.io.table import Table


class Database(ABC):
    """An open snapshot. Its sink is an empty database of the same engine, or a directory of files."""

    def __init__(
        self, tables: Iterable[TableMetadata], reader: DatabaseReader[Any], skipped: list[str]
    ) -> None:
        self._tables = {
            metadata.name: DatabaseTable(metadata, reader) for metadata in tables if metadata.columns
        }
        self.tables: list[Table] = list(self._tables.values())
        self.metadata = {name: table.metadata for name, table in self._tables.items()}
        self.skipped = skipped

    def get_size(self, table_name: str) -> float:
        return self._tables[table_name].row_count

    def create_sink(self, destination: str, *, overwrite: bool) -> Sink[Any]:
        if export.is_export(destination):
            return export.ExportSink(self.tables, destination, overwrite)
        return self._create_database_sink(destination, overwrite)

    @abstractmethod
    def _create_database_sink(self, destination: str, overwrite: bool) -> Sink[Any]:
        """Return the sink for a database of this engine."""


def parse_destination_url(source: DatabaseUrl, destination: str) -> DatabaseUrl:
    """Return `destination` as a URL. Raise `VeuError` unless it has the engine of `source`."""
    url = DatabaseUrl.parse(destination) if is_url(destination) else None
    if not url or url.engine != source.engine:
        scheme = source.label.partition(":")[0]
        raise VeuError(
            f"{url or destination}: a database is copied to its own engine. Give a {scheme}:// URL, or a "
            "directory name that ends in /."
        )
    return url
