"""Flatten a column of any type into its leaf fields, and rebuild it."""

from collections.abc import Callable, Iterator

import numpy as np
import polars as pl
import pyarrow as pa

from veu.arrays import Mask
from veu.errors import VeuError
from veu.nested.field import ITEM, Field, PathSchema, Unflatten, join_path
from veu.nested.json_text import MAX_DEPTH, find_named_paths, flatten_json, looks_like_json
from veu.text.ragged import compute_offsets


def flatten_field(field: Field, outline: PathSchema) -> tuple[list[Field], Unflatten]:
    """Return the leaf fields of `field`, possibly just itself, and a function that rebuilds it from them.

    Raise `VeuError` if it is nested too deeply.
    """
    return _flatten(field, outline, lambda _: None, 0)


def infer_paths(field: Field, outline: PathSchema, is_data: Callable[[pl.Series], Mask]) -> list[Field]:
    """Return the leaf fields of a sample, and add its paths to `outline`. `is_data` flags JSON keys that are data."""

    def visit_text(text: Field) -> None:
        if looks_like_json(text.values):
            outline.json.add(text.name)
            outline.paths |= find_named_paths(text, is_data)

    return _flatten(field, outline, visit_text, 0)[0]


def _flatten(
    field: Field, outline: PathSchema, visit_text: Callable[[Field], None], depth: int
) -> tuple[list[Field], Unflatten]:
    dtype = field.values.dtype
    if depth > MAX_DEPTH:
        raise VeuError(
            f"{field.name[:60]}…: nested more than {MAX_DEPTH} deep. Flatten it, or drop the column."
        )
    if dtype == pl.String:
        visit_text(field)
    if isinstance(dtype, pl.Struct) and dtype.fields:
        children, rebuild = _flatten_struct(field)
    elif dtype.is_nested() and not isinstance(dtype, pl.Struct):
        children, rebuild = _flatten_list(field)
    elif dtype == pl.String and field.name in outline.json:
        children, rebuild = flatten_json(field, outline)
    else:
        return [field], next

    flattened = [_flatten(child, outline, visit_text, depth + 1) for child in children]

    def unflatten(new: Iterator[pl.Series]) -> pl.Series:
        parts = [unflatten_child(new) for _, unflatten_child in flattened]
        unchanged = all(part is child.values for part, child in zip(parts, children, strict=True))
        return field.values if unchanged else rebuild(iter(parts))

    return [leaf for leaves, _ in flattened for leaf in leaves], unflatten


def _flatten_struct(field: Field) -> tuple[list[Field], Unflatten]:
    members = field.values.struct.unnest()

    def rebuild(new: Iterator[pl.Series]) -> pl.Series:
        structs = pl.DataFrame([next(new).alias(name) for name in members.columns]).to_struct()
        return pl.select(pl.when(field.values.is_not_null()).then(structs)).to_series()

    return [field.create_child(join_path(field.name, values.name), values) for values in members], rebuild


def _flatten_list(field: Field) -> tuple[list[Field], Unflatten]:
    dtype = field.values.dtype
    if isinstance(dtype, pl.Map):
        lists = field.values.cast(pl.List(pl.Struct({"key": dtype.key, "value": dtype.value})))
    else:
        lists = field.values.arr.to_list() if isinstance(dtype, pl.Array) else field.values
    lengths = lists.list.len().fill_null(0).to_numpy()
    items = lists.explode(empty_as_null=False, keep_nulls=False)

    def rebuild(new: Iterator[pl.Series]) -> pl.Series:
        values = next(new)
        missing = pa.array(lists.is_null().to_numpy())
        rebuilt = pl.Series(
            pa.LargeListArray.from_arrays(compute_offsets(lengths), values.rechunk().to_arrow(), mask=missing)
        )
        return rebuilt.cast(dtype) if values.dtype == items.dtype else rebuilt

    name, rows = field.name + ITEM, np.repeat(np.arange(len(lists)), lengths)
    return [field.create_child(name, items, rows, **{name: np.arange(len(items))})], rebuild
