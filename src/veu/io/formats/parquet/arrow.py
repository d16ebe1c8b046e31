"""Convert columns between Arrow and Polars."""

from collections.abc import Callable, Iterator
from typing import cast

import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

type LeafPath = tuple[str, ...]
"""A column's name, then the struct field names that lead to a value that is not nested."""

_LIST_FACTORIES = {
    factory(pa.null()).id: factory for factory in (pa.list_, pa.large_list, pa.list_view, pa.large_list_view)
}


def to_polars(column: pa.Array, name: str) -> pl.Series:
    return cast(pl.Series, pl.from_arrow(column.cast(_to_storage_type(column.type)))).alias(name)


def to_arrow(column: pl.Series, arrow_type: pa.DataType | None = None) -> pa.Array:
    """Convert `column` to `arrow_type`, or to the default type, with no unused dictionary values."""
    array = column.to_arrow(compat_level=pl.CompatLevel.oldest())
    # The dictionary of a Polars categorical also lists the values that the transform removed.
    array = array.cast(_to_storage_type(array.type))
    return array if arrow_type is None else array.cast(_to_storage_type(arrow_type)).cast(arrow_type)


def drop_unused_values(column: pa.Array) -> pa.Array:
    """Remove the dictionary values that no row of `column` uses, since the transform has not seen them."""
    if not pa.types.is_dictionary(column.type):
        return column.cast(_to_storage_type(column.type)).cast(column.type)
    used_indices = pc.unique(column.indices).drop_null().sort()
    indices = pc.index_in(column.indices, used_indices).cast(column.type.index_type)
    return pa.DictionaryArray.from_arrays(
        indices, column.dictionary.take(used_indices), ordered=column.type.ordered
    )


def strip_field_metadata(arrow_type: pa.DataType) -> pa.DataType:
    """Return `arrow_type` without field metadata."""
    return _map_leaf_types(arrow_type, lambda leaf: leaf)


def replace_view_types(arrow_type: pa.DataType) -> pa.DataType:
    """Return `arrow_type` with view types replaced, because Arrow cannot take rows from them."""
    replacements = [(pa.string_view(), pa.large_string()), (pa.binary_view(), pa.large_binary())]
    return _map_leaf_types(
        arrow_type, lambda leaf: next((new for old, new in replacements if leaf == old), leaf)
    )


def relax_type(arrow_type: pa.DataType) -> pa.DataType:
    """Return `arrow_type` with nullable fields and 32-bit dictionary indices, to fit any transformed values."""

    def enlarge_indices(leaf: pa.DataType) -> pa.DataType:
        return (
            pa.dictionary(pa.int32(), leaf.value_type, leaf.ordered) if pa.types.is_dictionary(leaf) else leaf
        )

    return _map_leaf_types(arrow_type, enlarge_indices, nullable=True)


def get_nesting_depth(arrow_type: pa.DataType) -> int:
    """Return the nesting depth of `arrow_type`, which is 0 for a scalar type."""
    return max(
        (1 + get_nesting_depth(arrow_type.field(i).type) for i in range(arrow_type.num_fields)), default=0
    )


def iterate_leaves(arrow_type: pa.DataType, path: LeafPath) -> Iterator[tuple[LeafPath, pa.DataType]]:
    """Yield the path and storage type of each Parquet column of `arrow_type` at `path`, in the file's order."""
    arrow_type = _to_storage_type(arrow_type)
    if not arrow_type.num_fields:
        yield path, arrow_type
    for field in map(arrow_type.field, range(arrow_type.num_fields)):
        yield from iterate_leaves(field.type, (*path, field.name) if pa.types.is_struct(arrow_type) else path)


def map_leaves(
    array: pa.Array, path: LeafPath, convert: Callable[[pa.Array, LeafPath], pa.Array]
) -> pa.Array:
    """Return `array`, which is at `path`, with each leaf array replaced by `convert(leaf, leaf_path)`."""
    old_type = array.type
    if not old_type.num_fields:
        return convert(array, path)
    if pa.types.is_struct(old_type):
        children = [
            map_leaves(array.field(index), (*path, field.name), convert)
            for index, field in enumerate(old_type)
        ]
        fields = [field.with_type(child.type) for field, child in zip(old_type, children, strict=True)]
        mask = array.is_null() if array.null_count else None
        return pa.StructArray.from_arrays(children, fields=fields, mask=mask)
    values = map_leaves(array.values, path, convert)
    value_field = old_type.field(0).with_type(values.type)
    if pa.types.is_map(old_type):
        new_type = pa.map_(*values.type, old_type.keys_sorted)
    elif pa.types.is_fixed_size_list(old_type):
        new_type = pa.list_(value_field, old_type.list_size)
    else:
        new_type = _LIST_FACTORIES[old_type.id](value_field)
    buffers = array.buffers()[: old_type.num_buffers]
    return pa.Array.from_buffers(new_type, len(array), buffers, array.null_count, array.offset, [values])


def _to_storage_type(arrow_type: pa.DataType) -> pa.DataType:
    """Return `arrow_type` with dictionaries and extension types replaced by their value types."""

    def unwrap_leaf(leaf: pa.DataType) -> pa.DataType:
        if isinstance(leaf, pa.BaseExtensionType):
            return _to_storage_type(leaf.storage_type)
        if pa.types.is_decimal(leaf):
            return pa.decimal128(leaf.precision, leaf.scale) if leaf.precision <= 38 else pa.large_string()
        return leaf.value_type if pa.types.is_dictionary(leaf) else leaf

    return _map_leaf_types(arrow_type, unwrap_leaf)


def _map_leaf_types(
    arrow_type: pa.DataType, convert: Callable[[pa.DataType], pa.DataType], *, nullable: bool = False
) -> pa.DataType:
    """Return `arrow_type` with `convert` applied to each leaf type, and without field metadata."""

    def rebuild_field(old: pa.Field, nullable: bool = nullable) -> pa.Field:
        return pa.field(
            old.name, _map_leaf_types(old.type, convert, nullable=nullable), nullable or old.nullable
        )

    if pa.types.is_struct(arrow_type):
        return pa.struct(map(rebuild_field, arrow_type))
    if pa.types.is_map(arrow_type):
        key = rebuild_field(arrow_type.key_field, nullable=False)
        return pa.map_(key, rebuild_field(arrow_type.item_field), arrow_type.keys_sorted)
    if pa.types.is_fixed_size_list(arrow_type):
        return pa.list_(rebuild_field(arrow_type.value_field), arrow_type.list_size)
    if pa.types.is_large_list(arrow_type):
        return pa.large_list(rebuild_field(arrow_type.value_field))
    if pa.types.is_list(arrow_type):
        return pa.list_(rebuild_field(arrow_type.value_field))
    return convert(arrow_type)
