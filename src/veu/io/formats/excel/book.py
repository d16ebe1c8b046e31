"""The in-memory model of a workbook. Content that it does not represent cannot reach the output."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import polars as pl

from veu.errors import VeuError

MAX_ROWS = 1_048_576
MAX_CELL_LENGTH = 32_767

# Cell types, as named in `.xlsx`. `DATE` is an ISO date that is not yet converted to a serial number.
NUMBER, TEXT, BOOLEAN, ERROR, DATE = "n", "inlineStr", "b", "e", "d"
CELL_TYPE = pl.Enum([NUMBER, TEXT, BOOLEAN, ERROR, DATE])

CELL_SCHEMA = pl.Schema(
    {"row": pl.Int32(), "column": pl.Int32(), "style": pl.Int32(), "type": CELL_TYPE, "stored": pl.String()}
)
"""Rows and columns are zero-based. `stored` is the raw value in the file, or null for a cell with only a style."""

type CellRecord = tuple[int, int, int, str, str | None]
"""One row of `CELLS`."""

FORMULAS = "formulas (their last values are kept)"

Visibility = Literal["visible", "hidden", "veryHidden"]


@dataclass(frozen=True)
class CellStyle:
    number_format: int | str = 0
    """A format code, or the number of a built-in one, which follows the reader's locale."""
    font: str = ""
    """Like the fields below, serialized XML that contains only numbers, colours and allowlisted keywords."""
    fill: str = ""
    border: str = ""
    alignment: str = ""


class CellRange(NamedTuple):
    top: int
    left: int
    bottom: int
    right: int


class ColumnWidth(NamedTuple):
    characters: float
    hidden: bool = False


@dataclass
class Sheet:
    name: str
    cells: pl.DataFrame
    visibility: Visibility = "visible"
    widths: dict[int, ColumnWidth] = field(default_factory=dict)
    merged: list[CellRange] = field(default_factory=list)
    frozen: tuple[int, int] = (0, 0)
    """The numbers of frozen rows and columns."""


@dataclass
class Workbook:
    sheets: list[Sheet]
    styles: list[CellStyle]
    from_1904: bool = False
    omitted_features: set[str] = field(default_factory=set)
    """Descriptions of the features that the file has and the output omits."""


def create_cell_frame(records: list[CellRecord]) -> pl.DataFrame:
    return pl.DataFrame(records, CELL_SCHEMA, orient="row")


def to_column_letters(column: int) -> str:
    """Return the letters of the zero-based `column`, such as `AA` for 26."""
    return (to_column_letters(column // 26 - 1) if column >= 26 else "") + chr(ord("A") + column % 26)


def to_column_index(letters: str) -> int:
    """Return the zero-based index of the column `letters`."""
    return (to_column_index(letters[:-1]) + 1) * 26 + ord(letters[-1]) - ord("A") if letters else -1


def create_damaged_error(label: str) -> VeuError:
    return VeuError(f"{label}: is damaged, or not a workbook. Open it in Excel and save it again as .xlsx.")


def create_encrypted_error(label: str) -> VeuError:
    return VeuError(f"{label}: is protected by a password. Save a copy without one, and give that.")


def create_limit_error(label: str, limit: str) -> VeuError:
    return VeuError(f"{label}: is past the limit of {limit} for a workbook. Export its sheets as CSV.")
