"""Conversion between typed columns and the text that they would have in a CSV file."""

import numpy as np
import polars as pl

from veu.text.columns import SeriesTransform

_MAX_CYCLE_WALK_STEPS = 500


def is_text(dtype: pl.DataType) -> bool:
    return isinstance(dtype, pl.String | pl.Categorical | pl.Enum)


def as_text(values: pl.Series) -> pl.Series:
    """Return `values` as a String Series: binary as hexadecimal, durations as ISO 8601, NaN as null."""
    if values.dtype.is_float():
        # Whole numbers have no `.0`, since a float column of identifiers is an integer column with nulls.
        values = values.fill_nan(None)
        integers = values.cast(pl.Int64, strict=False).cast(pl.String)
        return integers.zip_with(
            (values == values.round()).fill_null(False) & integers.is_not_null(), values.cast(pl.String)
        )
    if values.dtype == pl.Binary:
        return values.bin.encode("hex")
    if values.dtype == pl.Duration:
        return values.dt.to_string("iso")
    return values.cast(pl.String)


def as_type(text: pl.Series, dtype: pl.DataType) -> pl.Series:
    """Convert `text` to `dtype`, with null where that fails.

    Enum becomes Categorical, which accepts any text.
    """
    if isinstance(dtype, pl.Datetime):
        return text.str.to_datetime(time_unit=dtype.time_unit, time_zone=dtype.time_zone, strict=False)
    if dtype == pl.Boolean:
        return text.str.to_lowercase().replace_strict({"true": True, "false": False}, default=None)
    return text.cast(pl.Categorical if dtype == pl.Enum else dtype, strict=False)


def map_as_string(values: pl.Series, transform: SeriesTransform) -> pl.Series:
    """Apply `transform` to `values` as strings, and convert the result back to their dtype.

    A result that the dtype cannot represent is transformed again (cycle walking), which keeps a permutation
    one to one.
    """
    dtype = values.dtype
    if dtype in (pl.Null, pl.Boolean):
        return values
    if dtype == pl.Binary:
        text = pl.Series(
            [None if cell is None else cell.decode(errors="replace") for cell in values], dtype=pl.String
        )
        return transform(text).cast(dtype)
    text = transform(as_text(values))
    if is_text(dtype):
        return as_type(text, dtype)

    def is_unrepresentable(subset: pl.Series) -> np.ndarray[tuple[int], np.dtype[np.bool_]]:
        return (as_type(subset, dtype).is_null() & subset.is_not_null()).to_numpy()

    rows = np.flatnonzero(is_unrepresentable(text))
    for _ in range(_MAX_CYCLE_WALK_STEPS):
        if not rows.size or (retried := transform(text.gather(rows))).equals(text.gather(rows)):
            break
        text, rows = text.scatter(rows, retried), rows[is_unrepresentable(retried)]
    result = as_type(text.scatter(rows, "0") if dtype.is_numeric() else text, dtype)
    return result.zip_with(~values.is_nan().fill_null(False), values) if dtype.is_float() else result
