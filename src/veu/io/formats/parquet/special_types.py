"""Parquet types that PyArrow does not round-trip: INT96, BSON, GEOMETRY and GEOGRAPHY.

PyArrow reads and writes their columns as plain bytes, and the types are restored in the copy's footer.
INT96 is encoded exactly like a 12-byte FIXED_LEN_BYTE_ARRAY, so it is read and written as one.
"""

import base64
import io
import json
import re
from collections.abc import Buffer, Callable, Iterable, Iterator, Mapping, Sequence
from typing import IO

import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from veu.io.content import Content
from veu.io.formats.parquet import footer, int96
from veu.io.formats.parquet.arrow import LeafPath, iterate_leaves, map_leaves, to_arrow
from veu.io.formats.parquet.footer import Struct

_BINARY_LOGICAL_TYPES = ("BSON", "GEOMETRY", "GEOGRAPHY")
_BINARY_TYPES = (pa.binary(), pa.large_binary(), pa.binary_view())

# Field ids and enum values of parquet.thrift.
_FILE_SCHEMA, _FILE_ROW_GROUPS, _ROW_GROUP_COLUMNS, _CHUNK_METADATA = 2, 4, 1, 3
_PHYSICAL_TYPE, _TYPE_LENGTH, _CHILD_COUNT, _CONVERTED_TYPE, _LOGICAL_TYPE = 1, 2, 5, 6, 10
_CHUNK_STATISTICS = 12
_TYPE_FIELDS = (_PHYSICAL_TYPE, _TYPE_LENGTH, _CONVERTED_TYPE, _LOGICAL_TYPE)
_INT96 = footer.create_i32(3)
_RAW_INT96_ELEMENT = Struct(
    {_PHYSICAL_TYPE: footer.create_i32(7), _TYPE_LENGTH: footer.create_i32(int96.RAW_TYPE.byte_width)}
)

# These tell Spark whether old dates are Julian or Gregorian, and hold no cell value.
_CALENDAR_KEY = re.compile(rb"org\.apache\.spark\.(?:version|timeZone|legacyINT96|legacyDateTime)")


class SpecialTypes:
    """The columns of one source file that have such a type, at any depth."""

    def __init__(self, file: pq.ParquetFile, names: Sequence[str], content: Content) -> None:
        """Inspect `file`, opened on `content`, whose top-level columns have the unique `names`."""
        source_metadata = file.metadata.metadata or {}
        self.file_metadata = {
            key: value for key, value in source_metadata.items() if _CALENDAR_KEY.fullmatch(key)
        }
        """The key-value metadata without which the copy's values would be misread."""
        self.reader_metadata = file.metadata
        """The footer to read the file with, in which INT96 is `int96.RAW_TYPE`."""
        self.leaves: dict[LeafPath, Struct] = {}
        """The source's `SchemaElement` for each such column."""
        self._int96_paths: set[LeafPath] = set()

        columns = {
            index: column
            for index, column in enumerate(file.schema)
            if column.physical_type == "INT96" or column.logical_type.type in _BINARY_LOGICAL_TYPES
        }
        if not columns:
            return
        size = footer.get_footer_size(content.read(content.size - footer.TRAILER_BYTES, footer.TRAILER_BYTES))
        metadata = footer.decode_footer(content.read(content.size - size, size))
        elements = _get_leaf_elements(metadata)
        paths = [path for path, _ in _iterate_schema_leaves(file.schema_arrow, names)]
        raw_elements = {}
        for index, column in columns.items():
            self.leaves[paths[index]] = Struct(elements[index])
            if column.physical_type == "INT96":
                self._int96_paths.add(paths[index])
                raw_elements[index] = _RAW_INT96_ELEMENT
            elif key := _find_crs_key(column.logical_type.to_json(), source_metadata):
                self.file_metadata[key] = source_metadata[key]
        _set_column_types(metadata, raw_elements)
        self.reader_metadata = pq.read_metadata(
            pa.BufferReader(footer.MAGIC + footer.encode_footer(metadata))
        )

    def __bool__(self) -> bool:
        """Return whether a copy needs `SpecialTypesWriter`."""
        return bool(self.leaves or self.file_metadata)

    def find_overwritten_paths(self, original: pl.Series, transformed: pl.Series) -> list[LeafPath]:
        """Return the BSON and spatial leaves in which `transformed` has bytes that `original` does not have."""
        paths = [
            path for path in self.leaves if path[0] == transformed.name and path not in self._int96_paths
        ]
        if not paths or transformed.equals(original):
            return []
        old, new = _collect_leaves(original), _collect_leaves(transformed)
        return [
            path
            for path in paths
            if path in new
            and new[path].type == old[path].type
            and pc.is_in(new[path].drop_null(), old[path]).false_count
        ]

    def decode_timestamps(self, array: pa.Array, name: str) -> pa.Array:
        """Return `array`, the column `name`, with its raw INT96 values as timestamps."""
        return self._convert_int96(array, name, int96.RAW_TYPE, int96.decode_int96)

    def encode_timestamps(self, array: pa.Array, name: str) -> pa.Array:
        """Return `array`, the column `name`, with the timestamps that were INT96 as raw INT96 values."""
        return self._convert_int96(array, name, int96.TIMESTAMP_TYPE, int96.encode_int96)

    def decode_field(self, field: pa.Field, name: str) -> pa.Field:
        """Return `field`, of the column `name`, with the type that `decode_timestamps` gives it."""
        return field.with_type(self.decode_timestamps(pa.nulls(0, field.type), name).type)

    def _convert_int96(
        self, array: pa.Array, name: str, leaf_type: pa.DataType, convert: Callable[[pa.Array], pa.Array]
    ) -> pa.Array:
        def convert_leaf(leaf: pa.Array, path: LeafPath) -> pa.Array:
            return convert(leaf) if path in self._int96_paths and leaf.type == leaf_type else leaf

        has_int96 = any(path[0] == name for path in self._int96_paths)
        return map_leaves(array, (name,), convert_leaf) if has_int96 else array


class SpecialTypesWriter(pq.ParquetWriter):  # type: ignore[misc]
    """Writes a copy, and restores the source's type on each column that the transform did not retype."""

    def __init__(self, file: IO[bytes], schema: pa.Schema, names: Sequence[str], types: SpecialTypes) -> None:
        """Write to `file` the columns of `schema`, which have the unique `names` in the source of `types`."""
        self.overwritten_paths: set[LeafPath] = set()
        """Leaves that stay plain binary, because a rule's output is neither BSON nor a geometry."""
        self._elements = {
            index: (path, element)
            for index, (path, leaf_type) in enumerate(_iterate_schema_leaves(schema, names))
            if (element := types.leaves.get(path))
            and leaf_type in ([int96.RAW_TYPE] if element[_PHYSICAL_TYPE] == _INT96 else _BINARY_TYPES)
        }
        self._file = file
        self._sink = _RedirectableSink(file)
        super().__init__(self._sink, schema, store_schema=False)
        # Polars takes the stored Arrow schema over Parquet's, so that must show timestamps too.
        stored_schema = pa.schema(map(types.decode_field, schema, names, strict=True)).serialize()
        self.add_key_value_metadata({**types.file_metadata, b"ARROW:schema": base64.b64encode(stored_schema)})

    def close(self) -> None:
        """Write the footer. It is edited in memory, because `file` may be gzip and so cannot seek."""
        if not self.is_open:
            return
        self._sink.target = buffer = io.BytesIO()
        super().close()
        tail = buffer.getvalue()
        footer_offset = len(tail) - footer.get_footer_size(tail)
        metadata = footer.decode_footer(tail[footer_offset:])
        templates = {
            index: element
            for index, (path, element) in self._elements.items()
            if path not in self.overwritten_paths
        }
        _set_column_types(metadata, templates)
        self._file.write(tail[:footer_offset] + footer.encode_footer(metadata))


class _RedirectableSink(io.RawIOBase):
    def __init__(self, target: IO[bytes]) -> None:
        self.target = target

    def writable(self) -> bool:
        return True

    def write(self, data: Buffer, /) -> int:
        return self.target.write(data)


def _collect_leaves(column: pl.Series) -> dict[LeafPath, pa.Array]:
    leaves: dict[LeafPath, pa.Array] = {}
    map_leaves(to_arrow(column), (column.name,), lambda leaf, path: leaves.setdefault(path, leaf))
    return leaves


def _iterate_schema_leaves(
    fields: Iterable[pa.Field], names: Sequence[str]
) -> Iterator[tuple[LeafPath, pa.DataType]]:
    for field, name in zip(fields, names, strict=True):
        yield from iterate_leaves(field.type, (name,))


def _get_leaf_elements(metadata: Struct) -> list[Struct]:
    no_children = footer.create_i32(0)
    _, *elements = metadata.get_structs(_FILE_SCHEMA)
    return [element for element in elements if element.get(_CHILD_COUNT, no_children) == no_children]


def _set_column_types(metadata: Struct, templates: Mapping[int, Struct]) -> None:
    """In the footer `metadata`, give each column index in `templates` the type of that `SchemaElement`."""
    elements = _get_leaf_elements(metadata)
    for index, template in templates.items():
        for field_id in _TYPE_FIELDS:
            elements[index].pop(field_id, None)
            if field_id in template:
                elements[index][field_id] = template[field_id]
    for row_group in metadata.get_structs(_FILE_ROW_GROUPS):
        for index, chunk in enumerate(row_group.get_structs(_ROW_GROUP_COLUMNS)):
            if index in templates:
                chunk_metadata = chunk.get_struct(_CHUNK_METADATA)
                chunk_metadata[_PHYSICAL_TYPE] = templates[index][_PHYSICAL_TYPE]
                chunk_metadata.pop(_CHUNK_STATISTICS, None)  # They follow the old type's sort order.


def _find_crs_key(logical_type_json: str, source_metadata: Mapping[bytes, bytes]) -> bytes | None:
    """Return the key in `source_metadata` that the logical type refers to as `projjson:<key>`, if any."""
    crs = json.loads(logical_type_json).get("crs")
    if isinstance(crs, str) and crs.startswith("projjson:"):
        key = crs.removeprefix("projjson:").encode()
        return key if key in source_metadata else None
    return None
