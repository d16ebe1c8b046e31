"""Convert between the stored values of cells and the text that a transform receives."""

from collections.abc import Sequence
from datetime import datetime

import polars as pl

from veu.io.formats.excel.book import BOOLEAN, CELL_SCHEMA, CELL_TYPE, DATE, ERROR, NUMBER, TEXT, CellStyle
from veu.io.formats.excel.number_formats import count_padded_digits, is_date_format, is_time_format

_MILLISECONDS_PER_DAY = 86_400_000
_MAX_SERIAL = 2_958_465  # The last day of 9999.
# Excel treats 1900 as a leap year, so serial numbers below this one are off by one day.
_MARCH_1900 = 61
# Excel keeps 15 digits, so a longer whole number stays text.
_NUMBER_PATTERN = r"^-?(?:0|[1-9][0-9]{0,14})(?:\.[0-9]+)?(?:[eE][-+]?[0-9]{1,2})?$"
_ERROR_PATTERN = r"^#(?:N/A|NULL!|DIV/0!|VALUE!|REF!|NAME\?|NUM!|SPILL!|CALC!|GETTING_DATA)$"

_type, _stored, _text = pl.col("type"), pl.col("stored"), pl.col("text")
_is_temporal = pl.col("shows_date") | pl.col("shows_time")


class CellCodec:
    """Converts the cells of one workbook, whose styles say which numbers are dates and which are codes."""

    def __init__(self, styles: Sequence[CellStyle], from_1904: bool) -> None:
        codes = [style.number_format for style in styles]
        properties = {
            code: (is_date_format(code), is_time_format(code), count_padded_digits(code))
            for code in set(codes)
        }
        self._formats = pl.DataFrame(
            [properties[code] for code in codes], ["shows_date", "shows_time", "digits"], orient="row"
        )
        self._from_1904 = from_1904
        self._epoch = datetime(1904, 1, 1) if from_1904 else datetime(1899, 12, 30)

    def decode_cells(self, cells: pl.DataFrame) -> pl.DataFrame:
        """Return `cells` with a `text` column. A cell whose value is invalid for its type becomes a text cell."""
        has_valid_style = pl.col("style").is_between(0, self._formats.height - 1)
        cells = cells.with_columns(style=pl.when(has_valid_style).then("style").otherwise(0))
        if len(date_indices := (cells["type"] == DATE).arg_true()):
            cells = _update_rows(
                cells, date_indices, self.encode_cells(cells[date_indices].with_columns(text=_stored))
            )

        number = _stored.str.strip_chars().cast(pl.Float64, strict=False)
        is_true = _stored.is_in(["1", "true"])
        is_valid = (
            ((_type == NUMBER) & number.is_finite())
            | ((_type == BOOLEAN) & (is_true | _stored.is_in(["0", "false"])))
            | ((_type == ERROR) & _stored.str.contains(_ERROR_PATTERN))
        )
        cells = cells.with_columns(type=pl.when(is_valid).then(_type).otherwise(pl.lit(TEXT, CELL_TYPE)))
        boolean_text = pl.when(is_true).then(pl.lit("TRUE")).otherwise(pl.lit("FALSE"))
        cells = cells.with_columns(text=pl.when(_type == BOOLEAN).then(boolean_text).otherwise(_stored))
        number_indices = (cells["type"] == NUMBER).arg_true()
        number_text = self._format_numbers(
            self._join_formats(cells[number_indices]).with_columns(number=number)
        )
        return _update_rows(cells, number_indices, number_text.to_frame("text"))

    def encode_cells(self, cells: pl.DataFrame) -> pl.DataFrame:
        """Return `cells` with each `text` as its stored value, keeping the cell's type if the text is valid for it."""
        result = cells.with_columns(type=pl.lit(TEXT, CELL_TYPE), stored=_text).select(CELL_SCHEMA.names())
        typed_indices = (cells["type"] != TEXT).arg_true()
        if typed_indices.is_empty():
            return result
        is_padded = _text.str.contains("^[0-9]{1,15}$") & (_text.str.len_bytes() == pl.col("digits"))
        stored = (
            pl.when(_type == BOOLEAN)
            .then(_text.str.to_lowercase().replace_strict({"true": "1", "false": "0"}, default=None))
            .when(_type.is_in([NUMBER, DATE]) & _is_temporal)
            .then(self._parse_serial())
            .when((_type == NUMBER) & is_padded)
            .then(_text.cast(pl.Int64, strict=False).cast(pl.String))
            .when((_type == NUMBER) & _text.str.contains(_NUMBER_PATTERN))
            .then(_text)
        )
        kept_type = pl.when(_type == DATE).then(pl.lit(NUMBER, CELL_TYPE)).otherwise(_type)
        updates = self._join_formats(cells[typed_indices]).with_columns(stored=stored)
        return _update_rows(
            result,
            typed_indices,
            updates.select(
                type=pl.when(_stored.is_null()).then(pl.lit(TEXT, CELL_TYPE)).otherwise(kept_type),
                stored=_stored.fill_null(_text),
            ),
        )

    def _join_formats(self, cells: pl.DataFrame) -> pl.DataFrame:
        return cells.hstack(self._formats[cells["style"]])

    def _format_numbers(self, cells: pl.DataFrame) -> pl.Series:
        """Return the text of the numeric `cells`: a number, a zero-padded code, or an ISO date or time."""
        number = pl.col("number")
        unpadded = (
            pl.when(_stored.str.contains("^[1-9][0-9]*$"))
            .then(_stored)
            .when(number == number.round())
            .then(number.cast(pl.Int64, strict=False).cast(pl.String))
            .fill_null(number.cast(pl.String))
        )
        is_code = (number >= 0) & (number == number.round())
        text = cells.select(pl.when(is_code).then(unpadded.str.zfill(pl.col("digits"))).otherwise(unpadded))
        temporal_indices = (
            cells.select(_is_temporal & number.is_between(0, _MAX_SERIAL)).to_series().arg_true()
        )
        return text.to_series().scatter(
            temporal_indices, cells[temporal_indices].select(self._format_serial(number)).to_series()
        )

    def _format_serial(self, serial: pl.Expr) -> pl.Expr:
        """Format the date `serial` as an ISO date, time or both, according to the number format."""
        days = serial if self._from_1904 else serial + (serial < _MARCH_1900 - 1)
        milliseconds = (days * _MILLISECONDS_PER_DAY).round().cast(pl.Int64)
        timestamp = pl.lit(self._epoch) + pl.duration(milliseconds=milliseconds)
        text = timestamp.dt.to_string("%Y-%m-%d %H:%M:%S%.f")
        return (
            pl.when((serial < 1) & ~pl.col("shows_date"))
            .then(text.str.slice(11))
            .when(~pl.col("shows_time") & (milliseconds % _MILLISECONDS_PER_DAY == 0))
            .then(text.str.head(10))
            .otherwise(text)
        )

    def _parse_serial(self) -> pl.Expr:
        """Return the serial number of `text`, or null if it is not ISO or precedes the workbook's epoch."""
        text = _text.str.replace("T", " ", literal=True)
        is_time = text.str.contains(r"^\d\d:")
        timestamp_text = (
            pl.when(is_time)
            .then(f"{self._epoch:%Y-%m-%d} " + text)
            .when(text.str.len_bytes() == 10)
            .then(text + " 00:00:00")
            .otherwise(text)
        )
        timestamp = timestamp_text.str.to_datetime("%Y-%m-%d %H:%M:%S%.f", time_unit="us", strict=False)
        days = (timestamp - self._epoch).dt.total_microseconds() / (_MILLISECONDS_PER_DAY * 1000)
        serial = days if self._from_1904 else days - ((days < _MARCH_1900) & ~is_time)
        is_in_range = is_time | serial.is_between(0 if self._from_1904 else 1, _MAX_SERIAL + 1, "left")
        return pl.when(is_in_range).then(serial.cast(pl.String).str.strip_suffix(".0"))


def _update_rows(cells: pl.DataFrame, indices: pl.Series, updates: pl.DataFrame) -> pl.DataFrame:
    """Return `cells` with the columns of `updates` written at `indices`."""
    return cells.with_columns(cells[column.name].clone().scatter(indices, column) for column in updates)
