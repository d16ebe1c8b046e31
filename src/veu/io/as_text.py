"""Convert columns of any type to text, for the formats that lack that type."""

import msgspec
import polars as pl


def convert_columns_to_text(rows: pl.DataFrame) -> pl.DataFrame:
    """Return `rows` with every column as text: binary in hexadecimal, durations in ISO 8601, nested values in JSON."""
    return rows.with_columns(
        _format_column(column).alias(column.name) for column in rows if column.dtype != pl.String
    )


def _format_column(column: pl.Series) -> pl.Series:
    if column.dtype == pl.Binary:
        return column.bin.encode("hex")
    if column.dtype == pl.Duration:
        return column.dt.to_string("iso")
    if column.dtype.is_nested():
        return pl.Series(
            [None if cell is None else msgspec.json.encode(cell).decode() for cell in column.to_list()],
            dtype=pl.String,
        )
    return column.cast(pl.String)
