"""Validate, write and read a data owner's record ids."""

from pathlib import Path

import polars as pl

from veu.errors import VeuError
from veu.pipeline.link.tables import Data, read_text_columns

# A spreadsheet would evaluate these as formulas, unless an apostrophe comes first. Signed numbers are harmless.
_FORMULA = r"'*(?:[=@\t\r]|[+-].*[^0-9])"


def validate_ids(ids: pl.Series, label: str) -> pl.Series:
    """Return `ids`. Raise `VeuError`, prefixed with `label`, if one is blank or duplicated."""
    advice = "Choose a column with a different value in every row, or add one."
    if (is_blank := ids.fill_null("").str.strip_chars() == "").any():
        raise VeuError(f'{label}: record {is_blank.arg_true()[0] + 1:,} has no "{ids.name}". {advice}')
    if ids.n_unique() < len(ids):
        second = (~ids.is_first_distinct()).arg_true()[0]
        first = (ids == ids[second]).arg_true()[0]
        raise VeuError(
            f'{label}: records {first + 1:,} and {second + 1:,} have the same "{ids.name}". {advice}'
        )
    return ids


def write_ids(rows: pl.DataFrame, path: Path) -> None:
    """Write `rows` to a new CSV file with mode 0600, escaping spreadsheet formulas."""
    path.touch(0o600, exist_ok=False)
    with path.open("wb") as file:
        rows.select(pl.all().str.replace(f"(?s)^({_FORMULA})", "'$1")).write_csv(file)


def read_ids(data: Data) -> pl.DataFrame:
    """Return the columns `handle` and `id` of `data`, unescaped. Raise `VeuError` if either has duplicates."""
    rows = read_text_columns(
        data, "handle", "id", advice="Give the file that `veu link encode` wrote for --ids."
    )
    if isinstance(data, str | Path):
        rows = rows.with_columns(pl.col("id").str.replace(f"(?s)^'({_FORMULA})", "$1"))
    if any(column.n_unique() < len(column) for column in rows):
        raise VeuError("The ids repeat a handle or an id. Give them as `veu link encode` wrote them.")
    return rows
