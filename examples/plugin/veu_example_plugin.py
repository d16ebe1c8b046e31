"""An example veu plugin. Its pyproject.toml registers the four components."""

from collections.abc import Sequence
from typing import Annotated

import polars as pl

from veu import plugin

LOCKER = plugin.Kind(
    name="locker",
    label="locker code",
    category=plugin.Category.PERSON_ID,
    examples=("LK-123456",),
    headers="locker armario 사물함",
    pattern=r"LK-\d{6}",
    replace=plugin.make_scrambling_generator("locker"),
    reversible=True,
)
LOCKER_RECOGNIZER = plugin.PatternRecognizer(LOCKER, r"\bLK-\d{6}\b")


class Truncate(plugin.Action, frozen=True, kw_only=True):
    """Only the first characters of each value."""

    length: Annotated[int, plugin.describe_option("The number of characters to keep", ge=1)] = 3

    def apply(self, values: pl.Series, context: plugin.ActionContext) -> pl.Series:
        return values.cast(pl.String).str.head(self.length)


class FeatherFormat:
    """Arrow IPC files, read and written in memory."""

    def read(self, source: plugin.Input) -> Sequence[plugin.Table]:
        """Return the file's only table. Raise `VeuError` if the file is corrupt."""
        try:
            rows = pl.read_ipc(source.content.read(0, source.content.size))
        except pl.exceptions.PolarsError, OSError:
            raise plugin.VeuError(f"{source.content.label}: is not a Feather file.") from None
        return [plugin.MemoryTable(rows, source.name)]

    def write(self, tasks: Sequence[plugin.TableTask], output: plugin.Output) -> plugin.Writers:
        """Yield a writer that collects the masked batches, then write them to `output`."""
        batches: list[pl.DataFrame] = []
        yield plugin.TableWriter(tasks[0], batches.append)
        pl.concat(batches, how="vertical_relaxed").write_ipc(output.file)


FEATHER = FeatherFormat()
