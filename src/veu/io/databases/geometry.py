"""Points, lines and polygons, decoded as the list of their coordinates."""

import re
import struct
from collections.abc import Generator
from dataclasses import dataclass, field

import polars as pl

from veu.errors import VeuError
from veu.io.databases.types import ColumnType, Number

COORDINATE_TYPE = Number("coordinate", dtype=pl.Float64())
"""The type of the items in that list."""

_NUMBER = re.compile(r"-?\d+(?:\.\d+)?(?:e[-+]?\d+)?")
_POINT, _LINES, _RINGS = 1, (2, 8), (3, 17)
_HAS_Z, _HAS_M, _HAS_SRID = 1 << 31, 1 << 30, 1 << 29


@dataclass(frozen=True)
class Geometry(ColumnType):
    """A built-in PostgreSQL geometric type, such as `(1.5,2)`. A null coordinate is encoded as 0."""

    dtype: pl.DataType = field(default_factory=lambda: pl.List(pl.Float64))

    def decode_values(self, text: pl.Series) -> pl.Series:
        return pl.Series(
            [None if cell is None else self._parse_coordinates(cell) for cell in text], dtype=self.dtype
        )

    def encode_values(self, new: pl.Series, old: pl.Series) -> pl.Series:
        cells = [
            None
            if coordinates is None
            else self._replace_coordinates(cell, [coordinate or 0.0 for coordinate in coordinates])
            for coordinates, cell in zip(new.cast(self.dtype).to_list(), old, strict=True)
        ]
        return pl.Series(cells, dtype=pl.String)

    def _parse_coordinates(self, cell: str) -> list[float]:
        return [float(coordinate) for coordinate in _NUMBER.findall(cell)]

    def _replace_coordinates(self, cell: str, coordinates: list[float]) -> str:
        remaining = iter(coordinates)
        return _NUMBER.sub(lambda _: repr(next(remaining)), cell)


@dataclass(frozen=True)
class WellKnownBinary(Geometry):
    """A PostGIS or MySQL geometry, in hexadecimal."""

    start: int = 0
    """The geometry's byte offset. MySQL stores the SRID before it."""

    def _parse_coordinates(self, cell: str) -> list[float]:
        data = bytes.fromhex(cell)
        try:
            return [
                struct.unpack_from(struct_format, data, offset)[0]
                for struct_format, offset in _locate_coordinates(data, self.start)
            ]
        except struct.error, IndexError:
            raise VeuError("holds a shape that veu cannot read. Leave out this table's rows.") from None

    def _replace_coordinates(self, cell: str, coordinates: list[float]) -> str:
        data = bytearray.fromhex(cell)
        for (struct_format, offset), coordinate in zip(
            _locate_coordinates(bytes(data), self.start), coordinates, strict=True
        ):
            struct.pack_into(struct_format, data, offset, coordinate)
        return data.hex()


def _locate_coordinates(data: bytes, offset: int) -> Generator[tuple[str, int], None, int]:
    """Yield the `struct` format and offset of each coordinate of the geometry at `offset`. Return its end offset."""
    byte_order = "<" if data[offset] else ">"
    (code,) = struct.unpack_from(byte_order + "I", data, offset + 1)
    offset += 9 if code & _HAS_SRID else 5
    geometry_type, axis_count = code & 0xFF, 2 + bool(code & _HAS_Z) + bool(code & _HAS_M)

    def read_count() -> int:
        nonlocal offset
        offset += 4
        return int(struct.unpack_from(byte_order + "I", data, offset - 4)[0])

    if geometry_type != _POINT and geometry_type not in _LINES + _RINGS:
        for _ in range(read_count()):
            offset = yield from _locate_coordinates(data, offset)
        return offset
    for _ in range(read_count() if geometry_type in _RINGS else 1):
        for _ in range(axis_count * (1 if geometry_type == _POINT else read_count())):
            yield byte_order + "d", offset
            offset += 8
    return offset
