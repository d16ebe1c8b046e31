"""Convert JSON documents to a table with a column for each top-level key."""

import io
import json
import threading
from collections.abc import Iterator
from functools import partial
from typing import IO

import msgspec
import polars as pl

from veu.io import limits
from veu.io.table import Batch, LazyBatch, Table, make_unique_names

_VALUE_COLUMN = "value"
"""The column for a document that is not an object, such as a number."""
_BATCH_CELLS = 1_000_000

# A column gets the first type that all its values fit. Longer numbers would lose digits.
_TYPES: dict[str, pl.DataType] = {
    r"^(?:true|false)$": pl.Boolean(),
    r"^-?\d{1,18}$": pl.Int64(),
    r"^-?\d{1,15}(?:\.\d{1,17})?(?:[eE][-+]?\d\d?)?$": pl.Float64(),
}
_OBJECT_DECODER = msgspec.json.Decoder(dict[str, msgspec.Raw])


class FlatTable(Table):
    """Any document may add a key, so all are spooled to `file` before the first batch is read."""

    def __init__(self, name: str, file: IO[bytes], typed: bool) -> None:
        self.name = name
        self._file, self._lock = file, threading.Lock()
        self._candidates = list(_TYPES) if typed else []
        self._patterns_by_key: dict[str, list[str]] = {}
        """For each key, the patterns of `_TYPES` that all its values match."""
        self._batches: list[tuple[int, int, int]] = []

    def add(self, batch: tuple[int, pl.DataFrame]) -> None:
        """Spool `batch`, a result of `extract_members`, and narrow the candidate types of its keys."""
        row_count, members = batch
        key_matches = members.group_by("key", maintain_order=True).agg(
            pl.col("json").str.contains(pattern).all().alias(str(index))
            for index, pattern in enumerate(self._candidates)
        )
        for key, *matches in key_matches.iter_rows():
            previous_patterns = self._patterns_by_key.get(key, self._candidates)
            self._patterns_by_key[key] = [
                pattern
                for pattern, match in zip(self._candidates, matches, strict=True)
                if match and pattern in previous_patterns
            ]
        limits.validate_column_count(len(self._patterns_by_key), self.name)
        data = members.write_ipc(None, compression="lz4").getvalue()
        self._batches.append((self._file.tell(), len(data), row_count))
        self._file.write(data)

    def read_batches(self) -> Iterator[LazyBatch]:
        self._patterns_by_key = self._patterns_by_key or {_VALUE_COLUMN: []}
        types = [
            _TYPES[patterns[0]] if patterns else pl.String() for patterns in self._patterns_by_key.values()
        ]
        self.schema = pl.Schema(zip(make_unique_names(list(self._patterns_by_key)), types, strict=True))
        step = max(1, _BATCH_CELLS // len(self._patterns_by_key))
        for number, (offset, size, row_count) in enumerate(self._batches, 1):
            for start in range(0, row_count or 1, step):
                rows = range(start, min(start + step, row_count))
                yield LazyBatch(partial(self._load_batch, offset, size, rows), number / len(self._batches))

    def _load_batch(self, offset: int, size: int, rows: range) -> Batch:
        with self._lock:
            self._file.seek(offset)
            members = pl.read_ipc(io.BytesIO(self._file.read(size)))
        members = members.filter(pl.col("row").is_between(rows.start, rows.stop, "left"))
        by_key = members.with_columns(text=_decode_strings(members["json"])).partition_by("key", as_dict=True)
        columns = []
        for key, (name, dtype) in zip(self._patterns_by_key, self.schema.items(), strict=True):
            text = pl.Series(name, dtype=pl.String).extend_constant(None, len(rows))
            if (key_members := by_key.get((key,))) is not None:
                text = text.scatter(key_members["row"] - rows.start, key_members["text"])
            columns.append(text == "true" if dtype == pl.Boolean else text.cast(dtype))
        return Batch(pl.DataFrame(columns))


def extract_members(documents: pl.Series) -> tuple[int, pl.DataFrame]:
    """Return the number of `documents`, and a row for each of their members with its value as JSON."""
    objects = [_decode_members(document) for document in documents]
    lengths = pl.Series([len(members) for members in objects], dtype=pl.Int64)
    values = pl.Series([bytes(value) for members in objects for value in members.values()], dtype=pl.Binary)
    return len(objects), pl.DataFrame(
        {
            "row": pl.select(
                pl.int_range(len(objects)).repeat_by(lengths).explode().drop_nulls()
            ).to_series(),
            "key": pl.Series([key for members in objects for key in members], dtype=pl.String),
            "json": values.cast(pl.String).replace("null", None),
        }
    )


def _decode_members(document: str) -> dict[str, msgspec.Raw]:
    """Return the top-level members of `document` as raw JSON."""
    if not document.startswith("{"):
        return {_VALUE_COLUMN: msgspec.Raw(document)}
    try:
        return _OBJECT_DECODER.decode(document)
    except msgspec.DecodeError:  # It has a NaN, or half of a surrogate pair.
        members = json.loads(document, parse_constant=lambda _: None).items()
        return {
            _replace_unpaired_surrogates(key): msgspec.Raw(
                _replace_unpaired_surrogates(json.dumps(value, ensure_ascii=False))
            )
            for key, value in members
        }


def _decode_strings(values: pl.Series) -> pl.Series:
    """Decode the JSON strings in `values`, and leave other JSON text unchanged."""
    is_string = values.str.starts_with('"')
    escaped = (is_string & values.str.contains("\\", literal=True)).arg_true()
    text = values.str.strip_chars('"').zip_with(is_string.fill_null(False), values)
    return text.scatter(
        escaped,
        pl.Series(
            [_replace_unpaired_surrogates(json.loads(value)) for value in values.gather(escaped)],
            dtype=pl.String,
        ),
    )


def _replace_unpaired_surrogates(text: str) -> str:
    """Replace each unpaired UTF-16 surrogate in `text` with a question mark."""
    return text.encode(errors="replace").decode()
