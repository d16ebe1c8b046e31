"""Parsed rows with their quoting and line endings, so that they can be written as they were read."""

import io
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import IO, Any, Literal, cast

import numpy as np
import polars as pl
from numpy.typing import NDArray

from veu.io.formats.csv.records import CsvSyntaxError, iterate_records

# Short rows are padded, so thousands of columns over one-cell rows would otherwise exhaust memory.
MAX_CELLS = 20_000_000


@dataclass(frozen=True)
class IrregularFormatting:
    """The formatting of a block that has short rows, blank lines or mixed line endings."""

    prefix: str
    """Blank lines before the first row."""
    widths: pl.Series
    """The cell count of each row."""
    ends: pl.Series
    """Each row's line ending, with the blank lines that follow it."""


@dataclass(frozen=True)
class CsvBlock:
    """The values and formatting of consecutive records."""

    rows: pl.DataFrame
    """An unquoted empty cell, or one missing from a short row, is null. A quoted empty cell is ""."""
    newline: str
    """The line ending of every row, unless `ragged` is set."""
    quoted: NDArray[np.bool_] | None = None
    """A mask of the quoted cells, by row and column. None if quoting is minimal."""
    irregular: IrregularFormatting | None = None


def create_irregular_block(
    lines: pl.DataFrame, quoted: NDArray[np.bool_] | None, widths: pl.Series, ends: pl.Series
) -> CsvBlock:
    """Return a block of `lines` with blank lines moved into its formatting. With one column, they remain as rows."""
    first = lines.to_series(0).fill_null("")
    is_blank = (widths == 1) & (first.str.strip_chars(" ") == "")
    if quoted is not None:
        is_blank &= ~pl.Series(quoted[:, 0])
    if lines.width == 1 or not is_blank.any():
        return CsvBlock(lines, "", quoted, IrregularFormatting("", widths, ends))
    separators = (
        pl.select(row=(~is_blank).cum_sum(), text=pl.when(is_blank).then(first + ends).otherwise(ends))
        .group_by("row", maintain_order=True)
        .agg(pl.col("text").str.join(""))["text"]
    )
    prefix, ends = (separators[0], separators[1:]) if is_blank[0] else ("", separators)
    quoted = None if quoted is None else quoted[~is_blank.to_numpy()]
    return CsvBlock(
        lines.filter(~is_blank), "", quoted, IrregularFormatting(prefix, widths.filter(~is_blank), ends)
    )


def parse_block(text: str, delimiter: str, names: Sequence[str]) -> CsvBlock:
    """Parse `text` with the slow fallback parser. Raise `MalformedError` for a syntax error or extra cells."""
    width = len(names)
    padding = [""] * width
    raw_cells: list[str] = []
    widths: list[int] = []
    ends: list[str] = []
    for cells, end, start in iterate_records(text, delimiter):
        if len(cells) > width:
            raise CsvSyntaxError(
                text[:start],
                f"{len(cells)} cells in a table of {width} column{'s' * (width > 1)}. Put quotes around the "
                f"cell that holds {delimiter!r}, or correct `delimiter` or `title_rows` in the plan.",
            )
        if len(raw_cells) > MAX_CELLS:
            raise CsvSyntaxError(
                text[:start], f"most rows so far lack most of {width:,} cells. Check the header."
            )
        raw_cells += cells
        raw_cells += padding[len(cells) :]
        widths.append(len(cells))
        ends.append(end)

    cell = pl.col("cell")
    in_quotes = cell.str.starts_with('"')
    inner = cell.str.strip_prefix('"').str.strip_suffix('"').str.replace_all('""', '"', literal=True)
    values, quoted = pl.DataFrame({"cell": raw_cells}, {"cell": pl.String}).select(
        value=pl.when(in_quotes).then(inner).when(cell != "").then(cell), quoted=in_quotes
    )
    is_minimal = (quoted == values.str.contains(_get_quoting_pattern(delimiter)).fill_null(False)).all()
    return create_irregular_block(
        pl.DataFrame({name: values.gather_every(width, index) for index, name in enumerate(names)}),
        None if is_minimal else quoted.to_numpy().reshape(-1, width),
        pl.Series(widths, dtype=pl.Int64),
        pl.Series(ends, dtype=pl.String),
    )


def reset_quoting(block: CsvBlock, names: Collection[str], delimiter: str) -> CsvBlock:
    """Return `block` with no record of quotes in the columns `names`.

    The result always has a `quoted` matrix, because its absence depends on those columns and affects the others.
    """
    if not names:
        return block
    quoted = block.quoted
    if quoted is None:
        quoted = block.rows.select(
            pl.all().str.contains(_get_quoting_pattern(delimiter)).fill_null(False)
        ).to_numpy()
    return replace(block, quoted=quoted & np.array([name not in names for name in block.rows.columns]))


def render_block(block: CsvBlock, rows: pl.DataFrame, delimiter: str) -> bytes:
    """Serialize `rows`, the transformed rows of `block` as strings, with the formatting of `block`."""
    if block.irregular is None and rows.width > 1:
        if block.quoted is None:
            return _serialize_rows(_nullify_empty_strings(rows), delimiter, block.newline, "necessary")
        if block.quoted.all():
            return _serialize_rows(rows.fill_null(""), delimiter, block.newline, "always")
    indices = {name: index for index, name in enumerate(block.rows.columns)}
    cells = [
        _format_column(block, indices[column.name], column, delimiter, is_only_column=rows.width == 1)
        for column in rows
    ]
    if block.irregular is None:
        return _serialize_rows(
            pl.select(cell.alias(str(i)) for i, cell in enumerate(cells)), delimiter, block.newline, "never"
        )

    # A short row is not padded, unless the transform filled one of its missing cells.
    widths = block.irregular.widths
    is_required = np.column_stack(
        [((widths > indices[column.name]) | column.is_not_null()).to_numpy() for column in rows]
    )
    is_required[:, 0] = True
    is_present = np.logical_or.accumulate(is_required[:, ::-1], axis=1)[:, ::-1]
    present_cells = [pl.when(pl.Series(is_present[:, i])).then(cell) for i, cell in enumerate(cells)]
    line = pl.concat_str(present_cells, separator=delimiter, ignore_nulls=True)
    if block.rows.width > 1:
        line = line.replace("", '""')
    text: str = pl.select((line + pl.lit(block.irregular.ends)).str.join("")).item()
    return (block.irregular.prefix + text).encode()


def render_csv_lines(block: CsvBlock, delimiter: str) -> pl.Series:
    """Return each serialized row of `block` without its line ending. Short rows are padded."""
    is_only_column = block.rows.width == 1
    cells = [
        _format_column(block, index, column, delimiter, is_only_column=is_only_column)
        for index, column in enumerate(block.rows)
    ]
    return pl.select(pl.concat_str(cells, separator=delimiter)).to_series()


def _format_column(
    block: CsvBlock, index: int, column: pl.Series, delimiter: str, *, is_only_column: bool
) -> pl.Expr:
    """Return `column` serialized, with quotes where column `index` of `block` had them or the value needs them."""
    value = column.fill_null("")
    in_quotes = '"' + pl.lit(value).str.replace_all('"', '""', literal=True) + '"'
    was_quoted = None if block.quoted is None else pl.Series(block.quoted[:, index])
    if was_quoted is not None and was_quoted.all():
        return in_quotes
    original = block.rows.to_series(index)
    quoted = value.str.contains(_get_quoting_pattern(delimiter))
    if was_quoted is not None:
        if quoted.any():  # An unchanged cell with a literal quote stays unquoted.
            quoted &= value.ne_missing(original) | value.str.contains(delimiter, literal=True)
        quoted |= was_quoted
    if is_only_column:  # Readers skip a blank line, so an emptied row is written as "".
        quoted |= (value == "") & (original.is_not_null() | (block.rows.width > 1))
    return pl.when(quoted).then(in_quotes).otherwise(value) if quoted.any() else pl.lit(value)


def _get_quoting_pattern(delimiter: str) -> str:
    """Return a regex that matches the characters that require quoting."""
    return rf'[\x{ord(delimiter):02x}"\r\n]'


def _nullify_empty_strings(rows: pl.DataFrame) -> pl.DataFrame:
    """Replace empty strings in `rows` with nulls, because Polars would quote them."""
    min_lengths = rows.select_seq(pl.all().str.len_bytes().min()).row(0)
    return rows.with_columns(
        column.replace("", None) for column, size in zip(rows, min_lengths, strict=True) if size == 0
    )


def _serialize_rows(
    rows: pl.DataFrame, delimiter: str, newline: str, style: Literal["necessary", "always", "never"]
) -> bytes:
    sink = _ChunkSink()
    rows.write_csv(
        cast(IO[bytes], sink),
        include_header=False,
        separator=delimiter,
        line_terminator=newline,
        quote_style=style,
        batch_size=8192,
    )
    return b"".join(sink.chunks)


class _ChunkSink(io.RawIOBase):
    """Collects written bytes without the copying that `BytesIO` does as it grows."""

    def __init__(self) -> None:
        self.chunks: list[bytes] = []

    def write(self, chunk: Any, /) -> int:
        self.chunks.append(bytes(chunk))
        return len(chunk)
