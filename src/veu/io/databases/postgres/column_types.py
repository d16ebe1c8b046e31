"""Map PostgreSQL's type OIDs to column types."""

from collections import defaultdict
from typing import NamedTuple

import polars as pl

from veu.io.databases import types
from veu.io.databases.compound import ArrayType, CompositeType, Hstore
from veu.io.databases.geometry import Geometry, WellKnownBinary
from veu.io.databases.postgres.connection import PostgresConnection

_VARLENA_HEADER_BYTES = 4
_ORIGINS = {"point": "(0,0)", "circle": "<(0,0),0>", "line": "{0,1,0}"}
_SIMPLE_TYPES = {
    column_type.name: column_type
    for column_type in [
        types.Number("int2", dtype=pl.Int16()),
        types.Number("int4", dtype=pl.Int32()),
        types.Number("int8", dtype=pl.Int64()),
        types.Number("float4", dtype=pl.Float64()),
        types.Number("float8", dtype=pl.Float64()),
        types.Boolean("bool"),
        types.Temporal("date", dtype=pl.Date()),
        types.Temporal("timestamp", dtype=pl.Datetime("us")),
        types.Temporal("timestamptz", dtype=pl.Datetime("us", "UTC")),
        types.Binary("bytea", "\\x"),
        types.Json("json"),
        types.Json("jsonb"),
        Hstore("hstore"),
        types.Uuid("uuid"),
        types.NetworkAddress("inet", "0.0.0.0"),
        types.NetworkAddress("macaddr", "00:00:00:00:00:00"),
        types.SearchVector("tsvector"),
        *(
            Geometry(name, _ORIGINS.get(name, "(0,0),(0,0)"))
            for name in [*_ORIGINS, "lseg", "box", "path", "polygon"]
        ),
        *(WellKnownBinary(name, "POINT(0 0)") for name in ("geometry", "geography")),
        types.NetworkAddress("cidr", "0.0.0.0/0", keeps_prefix=False),
        types.ColumnType("macaddr8", "00:00:00:00:00:00:00:00"),
    ]
}
_EMPTY_BY_CATEGORY = {"D": "00:00", "N": "0", "T": "0", "R": "empty"}


class _TypeEntry(NamedTuple):
    """A row of `pg_type`."""

    name: str
    type_class: str
    category: str
    base: int
    modifier: int
    item: int
    relation: int
    required: bool
    checked: bool
    labels: list[str]


class ColumnTypes:
    """The types that a database defines."""

    def __init__(self, connection: PostgresConnection) -> None:
        rows = connection.execute("""
            SELECT t.oid, typname, typtype, typcategory, typbasetype, typtypmod, typelem, typrelid, typnotnull,
                t.oid IN (SELECT contypid FROM pg_constraint WHERE contype = 'c'),
                ARRAY(SELECT enumlabel::text FROM pg_enum WHERE enumtypid = t.oid ORDER BY enumsortorder)
            FROM pg_type t
        """)
        self._entries = {oid: _TypeEntry(*entry) for oid, *entry in rows}
        self._fields: dict[int, list[tuple[str, int, int]]] = defaultdict(list)
        for relation, name, oid, modifier in connection.execute("""
            SELECT attrelid, attname, atttypid, atttypmod FROM pg_attribute
            WHERE attnum > 0 AND NOT attisdropped ORDER BY attnum
        """):
            self._fields[relation].append((name, oid, modifier))
        ((encoding,),) = connection.execute("SHOW server_encoding")
        self._ascii_only = encoding not in ("UTF8", "SQL_ASCII", "LATIN1", "LATIN9", "WIN1252")

    def resolve_type(self, oid: int, modifier: int) -> types.ColumnType:
        """Return the column type for `oid` and its type `modifier`. A domain has its base type."""
        entry, size = self._entries[oid], modifier - _VARLENA_HEADER_BYTES
        if entry.base:
            return self.resolve_type(entry.base, entry.modifier)
        if entry.type_class == "e":
            return types.Enumeration(entry.name, "".join(entry.labels[:1]), labels=tuple(entry.labels))
        if entry.category == "A" and entry.name.startswith("_"):
            item = self.resolve_type(entry.item, modifier)
            return ArrayType(f"{item.name}[]", "{}", pl.List(item.dtype), item=item)
        if fields := tuple((name, self.resolve_type(*rest)) for name, *rest in self._fields[entry.relation]):
            dtype = pl.Struct({name: column_type.dtype for name, column_type in fields})
            return CompositeType(entry.name, f"({',' * (len(fields) - 1)})", dtype, fields)
        if entry.name == "numeric":
            return types.Number.from_precision(
                entry.name, *((size >> 16, size & 0xFFFF) if size > 0 else (0, 0))
            )
        if entry.category == "S":
            width, padded = size if size > 0 else None, entry.name == "bpchar"
            return types.Text(entry.name, width=width, padded=padded, ascii_only=self._ascii_only)
        return _SIMPLE_TYPES.get(entry.name) or types.ColumnType(
            entry.name, _EMPTY_BY_CATEGORY.get(entry.category, "")
        )

    def get_domain_constraints(self, oid: int) -> tuple[bool, bool]:
        """Return whether the domain `oid`, or a base domain, is NOT NULL, and whether it has a CHECK."""
        entry = self._entries[oid]
        required, checked = self.get_domain_constraints(entry.base) if entry.base else (False, False)
        return required or entry.required, checked or entry.checked
