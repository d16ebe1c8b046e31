"""Parsing dates in common text formats, and writing other dates in the same format."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from veu.arrays import Bytes, Dates, Indices, Integers, Mask
from veu.text.columns import apply_where, contains_pattern, factorize_values
from veu.text.ragged import RaggedArray, view_windows

type DateShift = Callable[[Dates, Indices], Dates]
"""Maps dates (`datetime64[D]`) and their row indices to new dates."""

_MONTH_NAMES = (
    "january february march april may june july august september october november december",
    "janeiro fevereiro março abril maio junho julho agosto setembro outubro novembro dezembro",
    "janeiro fevereiro marco abril maio junho julho agosto setembro outubro novembro dezembro",
)
_MONTH_LISTS = [[name[:length] for name in names.split()] for length in (3, None) for names in _MONTH_NAMES]

# These match shapes, in which each digit is a 9. `a` and `b` are the day and month in either order.
_TIME = r"(?:[ T_,]+(?:오전 |오후 |às |at )?99?[:h]99(?:[9:.,+ -]|[AaPp][Mm]|Z|UTC|GMT|KST|BRT)*)?"
_SEPARATOR = r"(?: de |[-/. ]{1,2}|, ?)"
_DATE_PATTERNS = [
    re.compile(pattern + _TIME + r"(?: ?\(?[음양]력?\)?)?")  # Korean dates may say lunar or solar.
    for pattern in (
        r"(?P<year>9999)[-/. ]{1,2}(?P<month>99?)[-/. ]{1,2}(?P<day>99?)\.?",
        r"(?P<year>9999|99)년 ?(?P<month>99?)월 ?(?P<day>99?)일생?",
        r"(?P<a>99?)[-/. ](?P<b>99?)[-/. ](?P<year>9999)",
        r"(?P<a>99?)[-/.](?P<b>99?)[-/.](?P<c>99)\.?",
        rf"(?P<day>99?)[º°]?{_SEPARATOR}?(?P<name>[^\W\d]{{3,9}}){_SEPARATOR}?(?P<year>9999|99)",
        rf"(?P<name>[^\W\d]{{3,9}}){_SEPARATOR}(?P<day>99?){_SEPARATOR}(?P<year>9999|99)",
        rf"(?P<year>9999){_SEPARATOR}(?P<name>[^\W\d]{{3,9}}){_SEPARATOR}(?P<day>99?)",
        r"(?P<packed>9{8}|9{6})",
    )
]
_ANY_MONTH = rf"(?i:(?:{'|'.join(dict.fromkeys(_MONTH_LISTS[0] + _MONTH_LISTS[1]))})[a-zç]{{0,6}})"
_ORDINAL = "(?:st|nd|rd|th)(?: of)?"
_DAY = rf"\d\d?(?:º|{_ORDINAL})?"
DATE_SEARCH_PATTERN = "|".join(
    (
        r"\d{4}[-/.] ?\d\d?[-/.] ?\d\d?|\d\d?[-/.]\d\d?[-/.](?:\d{4}|\d\d)|\d{2,4}년 ?\d\d?월 ?\d\d?일",
        rf"{_DAY}{_SEPARATOR}{_ANY_MONTH}{_SEPARATOR}\d{{4}}|{_ANY_MONTH}{_SEPARATOR}{_DAY}{_SEPARATOR}\d{{4}}|\d{{8}}|\d{{6}}",
    )
)
_ORDERS = {"dmy": ("day", "month", "year"), "mdy": ("month", "day", "year"), "ymd": ("year", "month", "day")}
_MAX_DATE_LENGTH = 48
_DAYS_IN_400_YEARS = 146_097
_MAX_TWO_DIGIT_YEAR = 2030
_MIN_DATE, _MAX_DATE = np.datetime64("0001-01-01"), np.datetime64("9999-12-31")


@dataclass(frozen=True)
class _DateFormat:
    """One interpretation of a shape: the byte range of the year, the month and the day."""

    fields: dict[str, tuple[int, int]]
    month_names: list[str] | None = None
    month: int = 0
    packed: bool = False


@dataclass(frozen=True)
class DateConvention:
    """Resolves what a date such as 11/12/2020 leaves ambiguous: field order, and zero padding."""

    order: Literal["dmy", "mdy", "ymd"] = "dmy"
    padded: bool = True

    def parse_dates(self, values: pl.Series) -> pl.Series:
        """Parse `values` into a Date Series, with null for each value that is not a date."""
        result = np.full(len(values), "NaT", "datetime64[D]")
        if values.dtype.is_temporal():
            return values.dt.date()
        for rows, _, dates, _ in self._parse_groups(values):
            result[rows] = dates
        return pl.Series(result)

    def shift_dates(self, values: pl.Series, shift: DateShift) -> pl.Series:
        """Apply `shift` to `values`, preserving the dtype or text format and the time of day.

        A value that is not a date gives null. A shift out of the years 1 to 9999 is reversed.
        """
        if values.dtype.is_temporal():
            return _shift_temporal(values, shift)
        shifted = values.clear(len(values))
        for rows, cells, dates, date_format in self._parse_groups(values):
            new = self._format_dates(cells, _shift_within_range(dates, rows, shift), date_format)
            shifted = new if len(new) == len(values) else shifted.scatter(rows, new)
        return shifted

    def _parse_groups(self, values: pl.Series) -> Iterator[tuple[Indices, Bytes, Dates, _DateFormat]]:
        """Yield the row indices, bytes, parsed dates and format of each group of values with one format."""
        text = RaggedArray.from_utf8(values)
        if (text.lengths == 7).any():  # 1021990 has lost the zero of its day.
            text = RaggedArray.from_utf8(values := values.str.replace("^([0-9]{7})$", "0$1"))
        if text.items.max(initial=0) > ord("Z"):  # Drop ordinal suffixes: `th` may not suit the new day.
            ordinal = contains_pattern(values, f"[0-9]{_ORDINAL}")
            text = RaggedArray.from_utf8(
                apply_where(ordinal, values, lambda subset: subset.str.replace(f"([0-9]){_ORDINAL}", "$1"))
            )
        for shape, rows, cells in _group_by_shape(text):
            for date_format in _infer_formats(shape, self.order):
                dates = _parse_dates(cells, date_format)
                if (is_valid := ~np.isnat(dates)).all():
                    yield rows, cells, dates, date_format
                    break
                if is_valid.any():
                    yield rows[is_valid], cells[is_valid], dates[is_valid], date_format
                rows, cells = rows[~is_valid], cells[~is_valid]

    def _format_dates(self, cells: Bytes, dates: Dates, date_format: _DateFormat) -> pl.Series:
        """Format `dates` like the originals in `cells`, which has one row of bytes per date."""
        components, padded = _split_dates(dates), self._detect_padding(cells, date_format)
        parts: list[NDArray[Any] | bytes] = []
        offset = 0
        for field, (start, end) in sorted(date_format.fields.items(), key=lambda item: item[1]):
            numbers = components[field]
            if field == "year":
                part = _get_numerals(end - start).take(numbers, mode="wrap")
            elif field == "month" and date_format.month_names:
                part = np.array([month.encode() for month in date_format.month_names]).take(numbers - 1)
            else:
                part = np.concatenate([_get_numerals(1), _get_numerals(2)]).take(numbers + 100 * padded)
            parts += [cells[0, offset:start].tobytes(), part]
            offset = end
        if offset < cells.shape[1]:
            parts.append(cells[:, offset:].view(f"S{cells.shape[1] - offset}")[:, 0])
        return RaggedArray.from_parts(*parts).to_series()

    def _detect_padding(self, cells: Bytes, date_format: _DateFormat) -> Mask:
        """Return a mask of the `cells` whose day and month must be written with two digits."""
        fields = [span for field, span in date_format.fields.items() if field != "year"]
        if any(end - start == 1 for start, end in fields):
            return np.zeros(len(cells), bool)
        if self.padded or date_format.packed:
            return np.ones(len(cells), bool)
        return np.asarray(np.any([cells[:, start] == ord("0") for start, _ in fields], axis=0))


def _group_by_shape(text: RaggedArray) -> Iterator[tuple[str, Indices, Bytes]]:
    """Yield each shape that may be a date, with the indices and the bytes of the rows that have it."""
    shape_bytes = np.maximum(text.items, (text.items - ord("0") < 10) * np.uint8(ord("9")))
    length = int(text.lengths.max(initial=0))
    if (
        0 < length <= _MAX_DATE_LENGTH
        and text.lengths.min() == length
        and (shape_bytes[length:] == shape_bytes[:-length]).all()
    ):
        yield shape_bytes[:length].tobytes().decode(), np.arange(len(text)), text.items.reshape(-1, length)
        return
    shapes, shape_indices = factorize_values(RaggedArray(shape_bytes, text.offsets).to_series())
    for shape_index, shape in enumerate(shapes.to_list()):
        if (length := len(shape.encode())) <= _MAX_DATE_LENGTH and _infer_formats(shape, "dmy"):
            rows = np.flatnonzero(shape_indices == shape_index)
            yield (
                shape,
                rows,
                view_windows(text.items, length)[text.offsets[rows]].view(np.uint8).reshape(-1, length),
            )


def _split_dates(dates: Dates) -> dict[str, Integers]:
    """Return the year, month and day of `dates`, by field name.

    Months are so nearly equal that an estimate from their mean length is at most one too low.
    """
    month_starts = _get_month_starts().view(np.int64)
    days = dates.view(np.int64) - month_starts[0]
    months = np.maximum((days - 2) * (400 * 12) // _DAYS_IN_400_YEARS, 0)
    days += month_starts[0]
    months += days >= month_starts.take(months + 1)
    years = months // 12
    return {"year": years, "month": months - years * 12 + 1, "day": days - month_starts.take(months) + 1}


def _shift_within_range(dates: Dates, rows: Indices, shift: DateShift) -> Dates:
    """Return `shift(dates, rows)`, in the opposite direction for each date that would leave the years 1 to 9999.

    Python and most databases reject other years, and the first and last dates are common sentinels.
    """
    shifted = shift(dates, rows)
    underflows = (shifted < _MIN_DATE) & (dates >= _MIN_DATE)
    overflows = (shifted > _MAX_DATE) & (dates <= _MAX_DATE)
    return np.where(underflows | overflows, dates - (shifted - dates), shifted)


def _shift_temporal(values: pl.Series, shift: DateShift) -> pl.Series:
    """Apply `shift` to a Date or Datetime Series, preserving its dtype and the time of day."""
    rows = np.flatnonzero(values.is_not_null().to_numpy())
    dates = values.dt.date().to_numpy()[rows]
    days = np.zeros(len(values), np.int64)
    days[rows] = (_shift_within_range(dates, rows, shift) - dates).astype(np.int64)
    return (
        pl.select(pl.lit(values) + pl.duration(days=pl.lit(pl.Series(days)))).to_series().cast(values.dtype)
    )


@lru_cache(maxsize=4096)
def _infer_formats(shape: str, order: str) -> list[_DateFormat]:
    """Return the possible formats of `shape`, the most likely first, given the preferred field `order`."""
    match = next(filter(None, (pattern.fullmatch(shape) for pattern in _DATE_PATTERNS)), None)
    if not match:
        return []
    spans = {
        name: (len(shape[: match.start(name)].encode()), len(shape[: match.end(name)].encode()))
        for name in match.groupdict()
    }
    orders = [_ORDERS[name] for name in dict.fromkeys([order, *_ORDERS])]
    if "packed" in spans:
        # Eight digits start with the year more often than not, and are seldom a date both ways.
        orders.sort(key=lambda fields: fields[0] != "year" and spans["packed"][1] == 8)
        return [_build_packed_format(fields, year_length=spans["packed"][1] - 4) for fields in orders]
    if "a" in spans:
        candidates = [dict(zip(fields, spans.values(), strict=True)) for fields in orders]
        return [
            _DateFormat(fields) for fields in candidates if "c" in spans or fields["year"] == spans["year"]
        ]
    if "name" not in spans:
        return [_DateFormat(spans)]
    name, spans["month"] = match["name"], spans.pop("name")
    case = str.upper if name.isupper() else str.lower if name.islower() else str.title
    # `mar` and `jun` are in both languages: take them as Portuguese when they are written its way.
    month_lists = _MONTH_LISTS[::-1] if name.islower() else _MONTH_LISTS
    return [
        _DateFormat(spans, [case(month) for month in month_names], month_names.index(name.lower()) + 1)
        for month_names in sorted(month_lists, key=lambda month_names: "marco" in month_names)
        if name.lower() in month_names
    ][:1]


def _build_packed_format(fields: tuple[str, ...], year_length: int) -> _DateFormat:
    """Return the format of a date without separators, such as 19900310."""
    spans, start = {}, 0
    for field in fields:
        spans[field] = (start, start := start + (year_length if field == "year" else 2))
    return _DateFormat(spans, packed=True)


def _parse_dates(cells: Bytes, date_format: _DateFormat) -> Dates:
    """Parse `cells`, one row of bytes per date, with NaT for each invalid date."""

    def parse_field(field: str) -> Integers:
        total = np.zeros(len(cells), np.int32)
        for position in range(*date_format.fields[field]):
            total = total * 10 + (cells[:, position] - ord("0"))
        return total

    year, month, day = parse_field("year"), date_format.month or parse_field("month"), parse_field("day")
    if np.diff(date_format.fields["year"]) == 2:
        year = year + np.where(year + 2000 > _MAX_TWO_DIGIT_YEAR, 1900, 2000)
    first, last = (1850, 2100) if date_format.packed else (1000, 9999)
    months = np.clip(year * 12 + month - 1, 0, 10_000 * 12)
    dates = _get_month_starts().take(months) + (day - 1).astype("timedelta64[D]")
    is_valid = (month >= 1) & (month <= 12) & (day >= 1) & (dates < _get_month_starts().take(months + 1))
    dates[~(is_valid & (year >= first) & (year <= last))] = np.datetime64("NaT", "D")
    return np.asarray(dates)


@lru_cache
def _get_month_starts() -> Dates:
    """Return the first day of each month since the year 0."""
    months = np.arange(10_000 * 12 + 2) - 1970 * 12
    return months.astype("datetime64[M]").astype("datetime64[D]")


@lru_cache
def _get_numerals(width: int) -> NDArray[np.bytes_]:
    """Return a table from each number to its decimal text, zero-padded to `width`."""
    return np.strings.zfill(np.arange(max(100, 10**width)).astype(f"S{max(2, width)}"), width)
