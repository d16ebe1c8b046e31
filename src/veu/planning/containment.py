"""Decide whether one column's values are contained in another's, and whether chance could explain that."""

import math
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import pairwise

import polars as pl

from veu.io import Table
from veu.kinds.surrogates import is_blank
from veu.text.typed import as_text

_MAX_PROBES = 200
_MIN_UNIQUE_FRACTION = 0.9
_MIN_INTEGER_CONTAINMENT, _MIN_TEXT_CONTAINMENT, _MIN_SAME_SHAPE_CONTAINMENT = 0.9, 0.75, 0.5
_MAX_DENSITY_PROBABILITY, _MAX_RANGE_PROBABILITY = 1e-4, 1e-3
_MIN_MATCHES, _MIN_WORD_COVERAGE, _SUFFICIENT_WORD_MATCHES = 3, 0.05, 30
_MIN_RANGE_CONTAINMENT = 0.98
_MIN_SERIAL_START = 10_000
_NEIGHBOUR_OFFSETS = (-2, -1, 1, 2)
_INTEGER = "^[0-9]{1,18}$"
_DISTINCTIVE = re.compile(r"(?=.*[\d @._]).{6,}")
_CODE = re.compile(r"(?=.*\d).{3,}|[가-힣]{3,}")
_DATE = re.compile(r"(?:19|20)\d\d(?:(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])?)?")
_ROUND_START = re.compile(r"[1-9]0*[01]")


@dataclass(eq=False)
class ValueSet:
    """The normalized values of a column's sample, without blanks and zeros."""

    counts: dict[str, int]
    shapes: dict[str, int]
    """The number of distinct values of each shape, such as `a-9` for `mrn-0042`."""
    is_complete: bool
    """Whether the sample is the whole column."""
    found: frozenset[str] = frozenset()
    """What `search_table` found in the whole column."""

    def __contains__(self, value: str) -> bool:
        return value in self.counts or value in self.found

    @cached_property
    def is_unique(self) -> bool:
        return len(self.counts) >= _MIN_UNIQUE_FRACTION * sum(self.counts.values())

    @cached_property
    def integers(self) -> list[int]:
        """The distinct values in ascending order if nearly all are integers, else an empty list."""
        integers = sorted(int(value) for value in self.counts if re.match(_INTEGER, value))
        return integers if len(integers) >= _MIN_INTEGER_CONTAINMENT * len(self.counts) else []

    @cached_property
    def probes(self) -> list[str]:
        """At most `_MAX_PROBES` evenly spaced values, to look up in other columns."""
        return list(self.counts)[:: math.ceil(len(self.counts) / _MAX_PROBES) or 1]

    @cached_property
    def step(self) -> int:
        """The round unit of `integers`, such as 50 for prices."""
        return math.gcd(1000, *self.integers) if len(self.integers) > 1 else 1

    @cached_property
    def neighbours(self) -> list[str]:
        """The integers next to the probes. A column that holds these too holds the probes by chance."""
        integers = [int(value) for value in self.probes if self.integers and re.match(_INTEGER, value)]
        return [str(integer + offset * self.step) for integer in integers for offset in _NEIGHBOUR_OFFSETS]

    @cached_property
    def is_serial(self) -> bool:
        """Whether the values are unique integers with a constant step, or a sample of such."""
        steps = {second - first for first, second in pairwise(self.integers)}
        return self.is_unique and bool(self.integers) and (len(steps) <= 1 or not self.is_complete)

    def measure_shape_overlap(self, other: ValueSet) -> float:
        """Return the fraction of the distinct values whose shape occurs in `other`."""
        return sum(count for shape, count in self.shapes.items() if shape in other.shapes) / len(self.counts)

    def measure_containment(self, parent: ValueSet) -> float:
        """Return the fraction of the probes that are in `parent`."""
        return sum(value in parent for value in self.probes) / len(self.probes)


def collect_value_sets(columns: Mapping[str, pl.Series], *, is_complete: bool) -> dict[str, ValueSet]:
    """Return the `ValueSet` of each of a table's sampled `columns`."""
    value_sets = {name: ValueSet({}, {}, is_complete) for name in columns}
    if not columns:
        return value_sets
    text = pl.concat(as_text(values) for values in columns.values())
    names = pl.concat(pl.repeat(name, len(values), eager=True) for name, values in columns.items())
    shape = pl.col("value").str.replace_all(r"\p{L}+", "a").str.replace_all("[0-9]+", "9")
    distinct = (
        pl.DataFrame({"name": names, "value": _normalize_values(text)})
        .filter(pl.col("value") != "")
        .group_by("name", "value", maintain_order=True)
        .len()
    )
    for name, values, counts in distinct.group_by("name").agg("value", "len").iter_rows():
        value_sets[name].counts = dict(zip(values, counts, strict=True))
    for name, value_shape, count in distinct.group_by("name", shape).len().iter_rows():
        value_sets[name].shapes[value_shape] = count
    return value_sets


def _normalize_values(text: pl.Series) -> pl.Series:
    """Return `text` without the differences that surrogates ignore or preserve. Blanks and 0 become empty."""
    text = text.str.strip_chars()
    text = text.set(pl.Series(is_blank(text)), "").str.to_lowercase().str.replace(r"^([0-9]+)\.0$", "$1")
    is_punctuated_number = text.str.contains(r"^(?:[-./ ()]*[0-9]){9,}$") & ~text.str.contains(
        r"^-?\d*\.\d+$"
    )
    text = text.str.replace_all(r"[-./ ()]", "").zip_with(is_punctuated_number, text)
    return text.str.replace("^0+([0-9]*)$", "$1")


def may_contain(parent: ValueSet, child: ValueSet) -> bool:
    """Return whether the sample `parent` resembles `child` enough to justify reading its whole column."""
    if not (parent.integers and child.integers):
        return child.measure_shape_overlap(parent) > _MIN_SAME_SHAPE_CONTAINMENT
    lowest, highest = parent.integers[0], parent.integers[-1]
    return lowest // 2 <= child.integers[len(child.integers) // 2] <= 2 * highest


def search_table(table: Table, parents: Mapping[str, ValueSet], children: Sequence[ValueSet]) -> None:
    """Read the columns `parents` of `table` in one pass, and record which probes of `children` they hold."""
    probes = pl.Series([sorted({value for child in children for value in child.probes + child.neighbours})])
    for name, values in table.search_values(list(parents), partial(_select_probes, probes)).items():
        parents[name].found |= frozenset(values)


def _select_probes(probes: pl.Series, values: pl.Series) -> pl.Series:
    """Return the normalized `values` that are among `probes`, and the lowest and highest integer."""
    text = _normalize_values(as_text(values))
    integers = text.cast(pl.Int64, strict=False)
    is_extreme = (integers == integers.min()) | (integers == integers.max()) if integers.count() else False
    return text.filter(text.is_in(probes) | is_extreme).unique()


def is_text_contained(child: ValueSet, parent: ValueSet, *, headers_agree: bool) -> bool:
    """Return whether most of `child` is in `parent`, and the matches are more than a few common words."""
    matches = [value for value in child.probes if value in parent]
    has_same_shape = child.measure_shape_overlap(parent) >= _MIN_UNIQUE_FRACTION
    containment = len(matches) / len(child.probes)
    if (
        containment <= _MIN_SAME_SHAPE_CONTAINMENT
        or (containment < _MIN_TEXT_CONTAINMENT and not has_same_shape)
        or 2 * sum(child.counts[value] for value in matches)
        <= sum(map(child.counts.__getitem__, child.probes))
    ):
        return False
    if headers_agree or 2 * sum(bool(_DISTINCTIVE.match(value)) for value in matches) > len(matches):
        return True
    if sum(bool(_CODE.fullmatch(value)) for value in matches) >= min(_MIN_MATCHES, len(parent.counts)):
        return parent.is_unique or any(map(str.isdigit, "".join(matches)))
    # A long list of logins holds most short words, so more of them must match.
    required = max(_MIN_MATCHES, min(_MIN_WORD_COVERAGE * len(parent.counts), _SUFFICIENT_WORD_MATCHES))
    return (
        parent.is_unique
        and containment >= _MIN_TEXT_CONTAINMENT
        and len(matches) >= min(required, max(2, len(parent.counts) - 1))
    )


def is_integer_contained(
    child: ValueSet, parent: ValueSet, *, headers_agree: bool, row_keys: Collection[ValueSet]
) -> bool:
    """Return whether the integers of `child` are in `parent`, and that is no coincidence.

    `row_keys` are those of the two that may only number their own table's rows, as unrelated serial keys do.
    """
    containment, probe_count = child.measure_containment(parent), len(child.probes)
    if containment <= _MIN_SAME_SHAPE_CONTAINMENT:
        return False
    if headers_agree and containment >= _MIN_INTEGER_CONTAINMENT:
        return True
    known = [
        *parent.integers[:1],
        *parent.integers[-1:],
        *(int(value) for value in parent.found if re.match(_INTEGER, value)),
    ]
    lowest, highest = min(known), max(known)
    has_ordinary_start = lowest < _MIN_SERIAL_START or _ROUND_START.fullmatch(str(lowest))
    serial_keys = [key for key in row_keys if key.is_serial and has_ordinary_start]
    if child in serial_keys and child.is_complete:
        return False
    # In a sampled parent, the count understates the density, so half a neighbour is assumed to match.
    neighbour_matches = sum(value in parent for value in child.neighbours) + 0.5 * (not parent.is_complete)
    density = max(
        neighbour_matches / max(1, len(child.neighbours)), len(parent.integers) / (highest - lowest + 1)
    )
    if len(parent.integers) == 1:
        density = 1 / highest
    if _bound_tail_probability(containment, density, probe_count) < _MAX_DENSITY_PROBABILITY:
        return True
    # Consecutive ids contain any number in their range. Only a range that fits at both ends is evidence.
    if containment < _MIN_INTEGER_CONTAINMENT or probe_count < _MIN_MATCHES or lowest == 1 or serial_keys:
        return False
    inside = [integer for integer in child.integers if lowest <= integer <= highest]
    if len(inside) < _MIN_RANGE_CONTAINMENT * len(child.integers):
        return False
    first, last = inside[0], inside[-1]
    probability = (first - lowest + 1) / first * (highest - last + 1) / highest
    return probability < _MAX_RANGE_PROBABILITY and not all(map(_DATE.fullmatch, child.probes))


def _bound_tail_probability(fraction: float, rate: float, trial_count: int) -> float:
    """Return the Chernoff bound on `fraction` or more of `trial_count` trials succeeding, each at `rate`."""
    if fraction <= rate:
        return 1
    terms = ((fraction, rate), (1 - fraction, 1 - rate))
    return math.exp(-trial_count * sum(actual * math.log(actual / mean) for actual, mean in terms if actual))
