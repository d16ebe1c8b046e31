"""Infer the format of a column of dates, and whether its years are distributed like birth years."""

import datetime
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import starmap
from operator import itemgetter
from typing import Literal

from veu.text.dates import DATE_SEARCH_PATTERN, DateConvention

type DateOrder = Literal["dmy", "mdy", "ymd"]

_MONTH = r"(?:jan|fe[bv]|mar|a[pb]r|ma[yi]|ju[nl]|aug|ago|se[pt]|o[cu]t|nov|de[cz])[a-zç]*\.?"
_SEPARATOR = r"(?: de |[-/., ]{1,2}|[년월] ?)"
_TIME = r"(?:\.|일생?)?(?:[ T_,]+\D{0,4}(?P<time>\d\d?[:h]\d\d).{0,22})?"
_SEPARATED = re.compile(
    rf"(?i)(\d{{1,4}}|{_MONTH})º?{_SEPARATOR}(\d\d?|{_MONTH}){_SEPARATOR}(\d{{1,4}}){_TIME}"
)
_UNSEPARATED = re.compile(rf"(?i)(\d\d?)({_MONTH})(\d{{4}}|\d\d){_TIME}")
_PACKED: dict[DateOrder, re.Pattern[str]] = {
    "ymd": re.compile(r"(?P<year>19\d\d|20[0-4]\d|\d\d)(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])"),
    "dmy": re.compile(r"(?:0?[1-9]|[12]\d|3[01])(?:0[1-9]|1[0-2])(?P<year>19\d\d|20[0-4]\d)"),
    "mdy": re.compile(r"(?:0?[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])(?P<year>19\d\d|20[0-4]\d)"),
}
_EMBEDDED = re.compile(rf"(?<![\d/.])(?:{DATE_SEARCH_PATTERN})(?!\d|[/.]\d)")
_ORDERS: tuple[DateOrder, ...] = ("dmy", "mdy", "ymd")
_PART_GETTERS = {order: itemgetter(*map(order.index, "dmy")) for order in _ORDERS}


@dataclass(frozen=True)
class DateSummary:
    """The format and years of a column of dates."""

    orders: tuple[DateOrder, ...]
    """The orders that parse the most values."""
    padded: bool
    years: list[int]
    has_time: bool = False
    packed: bool = False
    """Whether the dates are digits without separators, which could also be numbers."""

    @classmethod
    def from_values(cls, values: Sequence[str]) -> DateSummary | None:
        """Return a summary of `values`, or None unless most of them are dates."""
        matched = [
            match
            for value in values
            if (match := _SEPARATED.fullmatch(value) or _UNSEPARATED.fullmatch(value))
        ]
        if len(matched) <= len(values) / 2:
            return cls._from_packed(values)
        parts = [match.group(1, 2, 3) for match in matched]
        years = {
            order: list(filter(None, starmap(_parse_year, map(get_parts, parts))))
            for order, get_parts in _PART_GETTERS.items()
        }
        max_count = max(map(len, years.values()))
        if max_count <= len(values) / 2:
            return None
        orders = tuple(order for order in _ORDERS if len(years[order]) == max_count)
        padded = all(len(part) > 1 for date_parts in parts for part in date_parts)
        timed = len({match["time"] for match in matched}) > 3
        return cls(orders, padded, years[orders[0]], timed)

    @classmethod
    def _from_packed(cls, values: Sequence[str]) -> DateSummary | None:
        years = {
            order: [_expand_year(match["year"]) for value in values if (match := pattern.fullmatch(value))]
            for order, pattern in _PACKED.items()
        }
        max_count = max(map(len, years.values()))
        if not max_count or max_count < 0.8 * len(values):
            return None
        orders = tuple(order for order in years if len(years[order]) == max_count)
        return cls(orders, True, years[orders[0]], packed=True)

    def to_convention(self, default_order: DateOrder) -> DateConvention:
        """Return the date convention, with `default_order` if the values allow it."""
        return DateConvention(default_order if default_order in self.orders else self.orders[0], self.padded)

    @property
    def median_year(self) -> int:
        return sorted(self.years)[len(self.years) // 2]

    @property
    def has_birth_distribution(self) -> bool:
        """Whether the dates have no time of day, span at least 10 years, and have an adult's median age."""
        years, now = sorted(self.years), datetime.date.today().year
        early, late = years[len(years) // 10], years[-1 - len(years) // 10]
        return not self.has_time and late - early >= 10 and now - 110 < self.median_year <= now - 20


def contains_date(value: str) -> bool:
    """Return whether `value` contains a valid date with separators, as `12/03/2012 (11 anos)` does."""
    return any(not text.isdecimal() and DateSummary.from_values([text]) for text in _EMBEDDED.findall(value))


def _parse_year(day: str, month: str, year: str) -> int | None:
    """Return the four-digit year, or None if the parts are not a date."""
    if not (day.isdecimal() and year.isdecimal() and len(day) <= 2 and len(year) in (2, 4)):
        return None
    is_valid = 1 <= int(day) <= 31 and (not month.isdecimal() or (1 <= int(month) <= 12 and len(month) <= 2))
    return _expand_year(year) if is_valid else None


def _expand_year(digits: str) -> int:
    year = int(digits)
    return year if len(digits) == 4 else year + (1900 if year > 30 else 2000)
