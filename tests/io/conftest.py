from pathlib import Path

import polars as pl
import pytest

from veu.io import TableTransform, open_source
from veu.pipeline.loop import copy_source


def _identity(value):
    return value


class Workspace:
    """Saves, reads and copies files in a temporary directory."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.progress: list[tuple[int, float]] = []

    def save(self, content: str | bytes, name: str = "in.csv") -> Path:
        path = self.directory / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def read(self, path, layout=None):
        """Return the resolved layout and all rows of the file `path`."""
        with open_source(path, layout and {"any name": layout}) as source:
            (table,) = source.tables
            return table.layout, pl.concat(table.read_frames())

    def copy(
        self,
        path,
        to="out.csv",
        *,
        transform=_identity,
        transform_text=_identity,
        layout=None,
        overwrite=True,
    ):
        destination = to if to == "-" else self.directory / to
        with open_source(path, layout and {"any name": layout}) as source:
            transforms = {table.name: TableTransform(transform, transform_text) for table in source.tables}
            copy_source(
                source,
                source.create_sink(str(destination), overwrite=overwrite),
                transforms,
                progress=lambda *p: self.progress.append(p),
            )
        return destination

    def list_files(self) -> list[str]:
        return sorted(
            p.relative_to(self.directory).as_posix() for p in self.directory.rglob("*") if p.is_file()
        )


@pytest.fixture
def workspace(tmp_path):
    return Workspace(tmp_path)


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr("veu.io.formats.csv.table.CHUNK_BYTES", 64)
    monkeypatch.setattr("veu.io.formats.parquet.table.BATCH_ROWS", 4)
