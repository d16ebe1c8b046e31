"""Detect identifiers and birth dates that are split over columns, whose parts are inconclusive alone."""

import re
from collections.abc import Sequence
from itertools import pairwise

import polars as pl

from veu.detect.column import ColumnAssessment
from veu.detect.evidence import SCORE_AMBIGUOUS, SCORE_CONTEXT, SCORE_PARTIAL_HEADER
from veu.detect.forms import YEAR_PATTERN
from veu.detect.header_words import HeaderRole
from veu.detect.sample import ValueType
from veu.i18n import Message
from veu.kinds import Category, Kind
from veu.kinds.generic.birth_date import BIRTH_DATE
from veu.kinds.generic.birth_parts import BIRTH_DAY, BIRTH_MONTH
from veu.kinds.generic.phone import PHONE
from veu.kinds.korea.resident_number import RESIDENT_NUMBER
from veu.kinds.non_identifying import AGE
from veu.text.columns import fullmatch_pattern

_MAX_PARTS = 4
_MAX_ROWS = 100
_DATE_PARTS = ((HeaderRole.MONTH, BIRTH_MONTH), (HeaderRole.DAY, BIRTH_DAY))
# Joined by hyphens, these match under any header: kind, part count, first part's pattern, full pattern.
_DISTINCTIVE_SPLITS = (
    (PHONE, 3, re.compile(r"01[016-9]"), r"01[016-9]-\d{3,4}-\d{1,4}"),
    (RESIDENT_NUMBER, 2, re.compile(r"\d{6}"), rf"(?:{RESIDENT_NUMBER.search_pattern})"),
)


def classify_split_values(columns: Sequence[ColumnAssessment]) -> None:
    """Classify, in place, the adjacent `columns` that together form an identifier or a birth date."""
    _classify_birth_parts(columns)
    start = 0
    while start < len(columns):
        run, kind = _match_split_identifier(columns[start : start + _MAX_PARTS])
        if kind:
            _assign_kind(run, kind)
        start += len(run) or 1


def _classify_birth_parts(columns: Sequence[ColumnAssessment]) -> None:
    """Classify a birth day or month, under a header such as `birth_month` or a `month` after a birth year."""
    follows_year = False
    for column in columns:
        header, sample = column.header, column.sample
        is_birth = header.get_best_score(Category.BIRTH_DATE) >= SCORE_PARTIAL_HEADER or any(
            BIRTH_DATE in word.exact_kinds for word in header.words
        )
        is_birth = is_birth and HeaderRole.ABOUT not in header.roles
        part = next(
            (
                kind
                for role, kind in _DATE_PARTS
                if role in header.roles
                and (is_birth or (follows_year and len(header.words) == 1))
                and sample.estimate_fraction(re.compile(kind.pattern or "").fullmatch) >= 0.85
            ),
            None,
        )
        if part:
            column.override_kind(part, Message("evidence.header_says", kind=part))
        else:
            follows_year = column.kind is AGE and sample.estimate_fraction(YEAR_PATTERN.fullmatch) > 0.8


def _match_split_identifier(
    columns: Sequence[ColumnAssessment],
) -> tuple[Sequence[ColumnAssessment], Kind | None]:
    """Return the leading `columns` that together form one identifier, and its kind; or `((), None)`."""
    digit_column_count = next(
        (index for index, column in enumerate(columns) if not _is_digits(column)), len(columns)
    )
    for count in range(digit_column_count, 1, -1):
        run = columns[:count]
        for kind in _find_shared_kinds(run):
            single_rates = (_compute_match_rate([column], "", kind.pattern) for column in run)
            if max(single_rates) < 0.5 and _compute_match_rate(run, "", kind.pattern) >= 0.8:
                return run, kind
        for kind, part_count, first, whole in _DISTINCTIVE_SPLITS:
            if count == part_count and run[0].sample.estimate_fraction(first.fullmatch) >= 0.6:
                is_contradicted = any(column.header.contradicts_kind(kind) for column in run[1:])
                if not is_contradicted and _compute_match_rate(run, "-", whole) >= 0.8:
                    return run, kind
    return (), None


def _is_digits(column: ColumnAssessment) -> bool:
    sample = column.sample
    return sample.value_type in (ValueType.INTEGER, ValueType.FLAG) and sample.subsample[0].isdecimal()


def _find_shared_kinds(run: Sequence[ColumnAssessment]) -> list[Kind]:
    """Return the kinds with evidence in every header of `run`, and more than weak in one: `HP1`, `HP2`, `HP3`."""
    header_scores = [{evidence.kind: evidence.score for evidence in column.header.evidence} for column in run]
    return [
        kind
        for kind in header_scores[0]
        if kind.pattern
        and kind.category.is_direct
        and min(scores.get(kind, 0) for scores in header_scores) >= SCORE_CONTEXT
        and max(scores[kind] for scores in header_scores) >= SCORE_AMBIGUOUS
    ]


def _compute_match_rate(run: Sequence[ColumnAssessment], separator: str, pattern: str | None) -> float:
    """Return the fraction of the complete rows of `run` that match `pattern` when joined by `separator`."""
    cells = [column.sample.cells for column in run]
    if any(len(one) != len(other) for one, other in pairwise(cells)):
        return 0
    parts = [
        values.str.strip_suffix(".0").replace("", None).alias(str(index))
        for index, values in enumerate(cells)
    ]
    whole = pl.select(pl.concat_str(parts, separator=separator)).to_series().drop_nulls().head(_MAX_ROWS)
    return float(fullmatch_pattern(whole, pattern).mean()) if pattern and len(whole) else 0


def _assign_kind(run: Sequence[ColumnAssessment], kind: Kind) -> None:
    """Assign `kind` to `run`. Each part counts as a malformed value, and gets a surrogate of the same shape."""
    reason = Message("evidence.split_value", kind=kind, count=len(run))
    first, *rest = run
    for column in rest:
        column.override_kind(kind, reason)
    if kind is RESIDENT_NUMBER and first.sample.dates:
        first.override_kind(BIRTH_DATE, reason)
    # An area code is kept, as it is in a whole number.
    elif kind is not PHONE or first.sample.estimate_fraction(lambda value: len(value) <= 3) < 0.9:
        first.override_kind(kind, reason)
