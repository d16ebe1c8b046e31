"""Convert between Spark's types and the plain types that Arrow and Polars both support."""

from collections.abc import Callable
from typing import cast

import polars as pl
import pyarrow as pa
from pyspark.sql import Column
from pyspark.sql import functions as sql
from pyspark.sql import types as t
from pyspark.sql.pandas.types import from_arrow_type, to_arrow_type

from veu.io.formats.parquet.arrow import relax_type, to_arrow
from veu.io.table import make_unique_names

_GEOMETRY_STRUCT = t.StructType().add("srid", t.IntegerType()).add("wkb", t.BinaryType())


def to_plain_type(spark_type: t.DataType) -> t.DataType:
    """Return the Arrow-compatible type that represents `spark_type`."""
    match spark_type:
        case t.StructType():
            names = (
                spark_type.names
                if len(set(spark_type.names)) == len(spark_type)
                else make_unique_names(spark_type.names)
            )
            return t.StructType(
                [
                    t.StructField(name, to_plain_type(field.dataType))
                    for name, field in zip(names, spark_type, strict=True)
                ]
            )
        case t.ArrayType():
            return t.ArrayType(to_plain_type(spark_type.elementType))
        case t.MapType():
            return t.MapType(to_plain_type(spark_type.keyType), to_plain_type(spark_type.valueType))
        case t.StringType() | t.CharType() | t.VarcharType() | t.VariantType() | t.CalendarIntervalType():
            return t.StringType()
        case t.YearMonthIntervalType():
            return t.IntegerType()
        case t.SpatialType():
            return _GEOMETRY_STRUCT
    return spark_type


def to_plain_arrow_type(spark_type: t.DataType) -> pa.DataType:
    """Return the Arrow type. Timestamps are in UTC, so the session's time zone changes no surrogate."""
    return relax_type(to_arrow_type(to_plain_type(spark_type), timezone="UTC"))


def to_plain(column: Column, spark_type: t.DataType) -> Column:
    """Cast `column` from `spark_type` to its plain type."""

    def encode_leaf(leaf: Column, leaf_type: t.DataType) -> Column:
        if isinstance(leaf_type, t.VariantType):
            return sql.to_json(leaf)
        geometry = sql.struct(sql.st_srid(leaf), sql.st_asbinary(leaf))
        return sql.when(leaf.isNotNull(), geometry)

    return _convert_opaque_values(column, spark_type, encode_leaf).cast(to_plain_type(spark_type))


def from_plain(column: Column, spark_type: t.DataType) -> Column:
    """Cast `column` from its plain type back to `spark_type`."""

    def decode_leaf(leaf: Column, leaf_type: t.DataType) -> Column:
        if isinstance(leaf_type, t.VariantType):
            return sql.coalesce(sql.try_parse_json(leaf), leaf.cast(leaf_type))
        assert isinstance(leaf_type, t.GeometryType | t.GeographyType)
        read = sql.st_geomfromwkb if isinstance(leaf_type, t.GeometryType) else sql.st_geogfromwkb
        srid = leaf["srid"] if leaf_type.srid == leaf_type.MIXED_SRID else leaf_type.srid
        return sql.st_setsrid(read(leaf["wkb"]), srid)

    return _convert_opaque_values(column, spark_type, decode_leaf, is_plain=True).cast(spark_type)


def derive_output_type(spark_type: t.DataType, before: pl.DataType, after: pl.DataType) -> t.DataType:
    """Return the Spark type of a column whose Polars type changed from `before` to `after`."""
    if before == after:
        return spark_type
    if (
        isinstance(spark_type, t.StructType)
        and isinstance(before, pl.Struct)
        and isinstance(after, pl.Struct)
    ):
        members = zip(spark_type, before.to_schema().values(), after.to_schema().values(), strict=True)
        return t.StructType(
            [
                t.StructField(field.name, derive_output_type(field.dataType, *types))  # type: ignore[arg-type]
                for field, *types in members
            ]
        )
    if isinstance(spark_type, t.ArrayType) and isinstance(before, pl.List) and isinstance(after, pl.List):
        return t.ArrayType(
            derive_output_type(spark_type.elementType, *cast(list[pl.DataType], [before.inner, after.inner]))
        )
    return from_arrow_type(to_arrow(pl.Series(dtype=after)).type, prefer_timestamp_ntz=True)


def to_nullable_type(spark_type: t.DataType) -> t.DataType:
    """Return `spark_type` with nulls allowed at every depth."""
    return t.ArrayType(spark_type).toNullable().elementType


def _convert_opaque_values(
    column: Column,
    spark_type: t.DataType,
    convert: Callable[[Column, t.DataType], Column],
    is_plain: bool = False,
) -> Column:
    """Apply `convert` to each variant and geometry at any depth: no cast exposes them to masking."""

    def convert_child(part: Column, part_type: t.DataType) -> Column:
        return _convert_opaque_values(part, part_type, convert, is_plain)

    if not _contains_opaque_type(spark_type):
        return column
    match spark_type:
        case t.StructType():
            types = [
                to_plain_type(field.dataType) if is_plain else to_nullable_type(field.dataType)
                for field in spark_type
            ]
            positional = column.cast(
                t.StructType(
                    [t.StructField(f"_{index}", member_type) for index, member_type in enumerate(types)]
                )
            )
            members = [
                convert_child(positional[f"_{index}"], field.dataType)
                for index, field in enumerate(spark_type)
            ]
            return sql.when(column.isNotNull(), sql.struct(*members))
        case t.ArrayType():
            return sql.transform(column, lambda item: convert_child(item, spark_type.elementType))
        case t.MapType():
            return sql.transform_values(column, lambda _, value: convert_child(value, spark_type.valueType))
    return convert(column, spark_type)


def _contains_opaque_type(spark_type: t.DataType) -> bool:
    match spark_type:
        case t.StructType():
            return any(_contains_opaque_type(field.dataType) for field in spark_type)
        case t.ArrayType():
            return _contains_opaque_type(spark_type.elementType)
        case t.MapType():
            return _contains_opaque_type(spark_type.valueType)
    return isinstance(spark_type, t.VariantType | t.SpatialType)
