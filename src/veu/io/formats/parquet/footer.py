"""Decode and encode a Parquet footer, for the schema details that PyArrow neither exposes nor writes.

The footer is a struct in Thrift's compact protocol. Only its framing is decoded: a scalar stays as its
encoded bytes, so fields that this module does not know are written back unchanged.
"""

import io
from enum import IntEnum
from typing import NamedTuple

MAGIC = b"PAR1"
TRAILER_BYTES = 8
"""The length of the footer, then `MAGIC`."""

_MAX_SHORT_LIST_SIZE = 14
_MAX_FIELD_ID_DELTA = 15


class WireType(IntEnum):
    TRUE = 1
    FALSE = 2
    I8 = 3
    I16 = 4
    I32 = 5
    I64 = 6
    DOUBLE = 7
    BINARY = 8
    LIST = 9
    STRUCT = 12


class Value(NamedTuple):
    wire_type: WireType
    payload: bytes | list[Value] | Struct
    element_type: WireType | None = None
    """For a list."""


class Struct(dict[int, Value]):
    """The fields of a Thrift struct, by field id."""

    def get_struct(self, field_id: int) -> Struct:
        """Return the struct in the field `field_id`. Raise `ValueError` if it holds none."""
        if field_id in self and isinstance(payload := self[field_id].payload, Struct):
            return payload
        raise ValueError(f"Thrift field {field_id} is not a struct.")

    def get_structs(self, field_id: int) -> list[Struct]:
        """Return the list of structs in the field `field_id`. Raise `ValueError` if it holds none."""
        if field_id in self and isinstance(payload := self[field_id].payload, list):
            return [element.payload for element in payload if isinstance(element.payload, Struct)]
        raise ValueError(f"Thrift field {field_id} is not a list.")


def create_i32(number: int) -> Value:
    """Return the Thrift value of `number`, which is not negative."""
    return Value(WireType.I32, _encode_varint(2 * number))


def get_footer_size(tail: bytes) -> int:
    """Return the size of the footer with its trailer, from the last bytes of a file."""
    return int.from_bytes(tail[-TRAILER_BYTES : -len(MAGIC)], "little") + TRAILER_BYTES


def decode_footer(data: bytes) -> Struct:
    """Return the `FileMetaData` struct at the start of `data`. Raise `ValueError` if it is malformed."""
    return _read_struct(io.BytesIO(data))


def encode_footer(footer: Struct) -> bytes:
    """Return the bytes that end a file whose `FileMetaData` is `footer`."""
    data = _encode_value(Value(WireType.STRUCT, footer))
    return data + len(data).to_bytes(4, "little") + MAGIC


def _read_struct(stream: io.BytesIO) -> Struct:
    fields, field_id = Struct(), 0
    while header := _read_byte(stream):
        delta, wire_type = header >> 4, WireType(header & 0x0F)
        field_id = field_id + delta if delta else _read_varint(stream) // 2
        is_boolean = wire_type in (WireType.TRUE, WireType.FALSE)  # The header holds its value.
        fields[field_id] = Value(wire_type, b"") if is_boolean else _read_value(stream, wire_type)
    return fields


def _read_value(stream: io.BytesIO, wire_type: WireType) -> Value:
    match wire_type:
        case WireType.STRUCT:
            return Value(wire_type, _read_struct(stream))
        case WireType.LIST:
            header = _read_byte(stream)
            size = header >> 4 if header >> 4 <= _MAX_SHORT_LIST_SIZE else _read_varint(stream)
            # Some writers give an empty list no element type.
            element_type = WireType(header & 0x0F or WireType.STRUCT)
            return Value(wire_type, [_read_value(stream, element_type) for _ in range(size)], element_type)
        case WireType.BINARY:
            size = _read_varint(stream)
            return Value(wire_type, _encode_varint(size) + stream.read(size))
        case WireType.I16 | WireType.I32 | WireType.I64:
            return Value(wire_type, _encode_varint(_read_varint(stream)))
    return Value(wire_type, stream.read(8 if wire_type == WireType.DOUBLE else 1))


def _read_byte(stream: io.BytesIO) -> int:
    (byte,) = stream.read(1)  # Raises ValueError at the end of the stream.
    return byte


def _read_varint(stream: io.BytesIO) -> int:
    number = shift = 0
    while (byte := _read_byte(stream)) & 0x80:
        number |= (byte & 0x7F) << shift
        shift += 7
    return number | byte << shift


def _encode_value(value: Value) -> bytes:
    payload = value.payload
    if isinstance(payload, bytes):
        return payload
    if isinstance(payload, list):
        header = bytes([min(len(payload), _MAX_SHORT_LIST_SIZE + 1) << 4 | (value.element_type or 0)])
        size = _encode_varint(len(payload)) if len(payload) > _MAX_SHORT_LIST_SIZE else b""
        return header + size + b"".join(map(_encode_value, payload))
    data, previous_id = bytearray(), 0
    for field_id, field in sorted(payload.items()):
        if 0 < field_id - previous_id <= _MAX_FIELD_ID_DELTA:
            data.append((field_id - previous_id) << 4 | field.wire_type)
        else:
            data += bytes([field.wire_type]) + _encode_varint(2 * field_id)
        data += _encode_value(field)
        previous_id = field_id
    return bytes(data) + b"\0"


def _encode_varint(number: int) -> bytes:
    data = bytearray()
    while number >= 0x80:
        data.append(number & 0x7F | 0x80)
        number >>= 7
    data.append(number)
    return bytes(data)
