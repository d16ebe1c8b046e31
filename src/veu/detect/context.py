"""Evidence that a column gets from the other columns of its table."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise, permutations

from veu.detect.column import ColumnAssessment
from veu.detect.contacts import find_contact_columns
from veu.detect.evidence import (
    ACCEPT_THRESHOLD,
    SCORE_AMBIGUOUS,
    SCORE_CHECKSUM,
    SCORE_CONTEXT,
    SCORE_PARTIAL_HEADER,
    Evidence,
)
from veu.detect.mixed_columns import classify_mixed_columns
from veu.detect.parts import classify_split_values
from veu.detect.sample import ValueType
from veu.i18n import Message
from veu.kinds import Category
from veu.kinds.generic.birth_date import BIRTH_DATE
from veu.kinds.generic.coordinate import COORDINATE
from veu.kinds.generic.name import FAMILY_NAME, FULL_NAME, GIVEN_NAME
from veu.kinds.non_identifying import LOCALITY, OTHER

_RuleResults = Iterator[tuple[ColumnAssessment, Evidence]]

_PERSON_CATEGORIES = {
    Category.PERSON_NAME,
    Category.NATIONAL_ID,
    Category.EMAIL,
    Category.SEX,
    Category.BIRTH_DATE,
}
_MAX_DISTANCE = {Category.STREET_ADDRESS: 2, Category.POSTAL_CODE: 4}
"""The maximum distance in columns between the parts of an address. Other categories have no limit."""
# South, north, west and east. Most number pairs are valid coordinates, but few lie in these regions.
_REGION_BOUNDS = {
    "Brazil": (-34, 6, -74, -34),
    "Korea": (33, 39, 124, 132),
    "North America": (17, 72, -170, -60),
}


def apply_context_rules(columns: Sequence[ColumnAssessment]) -> None:
    """Apply the context rules to `columns` in place. Each rule sees the results of the earlier ones."""
    classify_split_values(columns)
    for rule in (
        _find_name_pairs,
        _find_script_names,
        find_contact_columns,
        _find_coordinate_pairs,
        _find_birth_dates,
        _find_related_neighbours,
        _find_duplicate_columns,
        _find_numbered_series,
    ):
        for column, evidence in list(rule(columns)):
            column.add_evidence([evidence])
    classify_mixed_columns(columns)


def _find_name_pairs(columns: Sequence[ColumnAssessment]) -> _RuleResults:
    """Yield evidence for adjacent given and family names, which in isolation resemble brands and towns."""
    for pair in pairwise(columns):
        for first, second in permutations(pair):
            for part, counterpart in permutations((GIVEN_NAME, FAMILY_NAME)):
                first_score, second_score = (
                    first.scores.by_kind.get(part, 0),
                    second.scores.by_kind.get(counterpart, 0),
                )
                locality_score = second.scores.by_kind.get(LOCALITY, 0)
                if (
                    first_score >= SCORE_AMBIGUOUS
                    and second_score >= max(SCORE_CONTEXT, locality_score)
                    and first_score + second_score >= ACCEPT_THRESHOLD + SCORE_CONTEXT
                ):
                    yield (
                        second,
                        Evidence(
                            counterpart, SCORE_AMBIGUOUS, Message("evidence.beside_counterpart", kind=part)
                        ),
                    )


def _find_script_names(columns: Sequence[ColumnAssessment]) -> _RuleResults:
    """Yield evidence for unique non-Latin values with the shape of a name, in a table about people."""
    kinds = (column.kind for column in columns)
    if related := next((kind for kind in kinds if kind.category in _PERSON_CATEGORIES), None):
        for column in columns:
            scores, sample = column.value_scores.script_scores, column.sample
            if column.kind is OTHER and scores.any() and len(sample.counts) >= 0.9 * sample.non_blank_count:
                yield (
                    column,
                    Evidence(FULL_NAME, SCORE_CONTEXT, Message("evidence.beside_kind", kind=related)),
                )


def _find_coordinate_pairs(columns: Sequence[ColumnAssessment]) -> _RuleResults:
    for pair in pairwise(columns):
        first, second = map(_compute_degree_range, pair)
        if first and second and (_is_in_region(first, second) or _is_in_region(second, first)):
            for column in pair:
                yield column, Evidence(COORDINATE, SCORE_PARTIAL_HEADER, Message("evidence.coordinate_pair"))


def _compute_degree_range(column: ColumnAssessment) -> tuple[float, float] | None:
    """Return the 10th and 90th percentiles of the values, or None if they are too imprecise for coordinates."""
    if column.sample.value_type is not ValueType.DECIMAL:
        return None
    parts = [value.replace(",", ".").partition(".") for value in column.sample.subsample]
    precise = sorted(
        float(f"{whole}.{decimals}")
        for whole, _, decimals in parts
        if whole.removeprefix("-").isdecimal() and decimals.isdecimal() and len(decimals) >= 3
    )
    if len(precise) < 0.6 * len(parts):
        return None
    return precise[len(precise) // 10], precise[-1 - len(precise) // 10]


def _is_in_region(latitudes: tuple[float, float], longitudes: tuple[float, float]) -> bool:
    return any(
        south <= latitudes[0] and latitudes[1] <= north and west <= longitudes[0] and longitudes[1] <= east
        for south, north, west, east in _REGION_BOUNDS.values()
    )


def _find_birth_dates(columns: Sequence[ColumnAssessment]) -> _RuleResults:
    """Yield birth date evidence for the earliest dates of a table about people that has no birth date."""
    categories = {column.kind.category for column in columns}
    if Category.BIRTH_DATE in categories or not categories & _PERSON_CATEGORIES:
        return
    years = {
        column: dates.median_year
        for column in columns
        if (dates := column.sample.dates) and dates.has_birth_distribution and not column.kind.is_personal
    }
    if years:
        yield (
            min(years, key=years.__getitem__),
            Evidence(BIRTH_DATE, ACCEPT_THRESHOLD, Message("evidence.age_distribution")),
        )


def _find_related_neighbours(columns: Sequence[ColumnAssessment]) -> _RuleResults:
    """Yield evidence from nearby kinds: five digits near a city, or a `number` column near a street."""
    kinds = [column.kind for column in columns]
    for index, column in enumerate(columns):
        for kind, score in column.scores.by_kind.items():
            if kind.context_categories and score >= SCORE_AMBIGUOUS and not kinds[index].is_personal:
                distance = _MAX_DISTANCE.get(kind.category, len(kinds))
                neighbours = kinds[max(0, index - distance) : index] + kinds[index + 1 : index + 1 + distance]
                if related := next(
                    (neighbour for neighbour in neighbours if neighbour.category in kind.context_categories),
                    None,
                ):
                    yield column, Evidence(kind, SCORE_CONTEXT, Message("evidence.beside_kind", kind=related))


def _find_duplicate_columns(columns: Sequence[ColumnAssessment]) -> _RuleResults:
    """Yield evidence for columns that duplicate a personal column's values, regardless of their header."""
    kinds = {column: column.kind for column in columns}
    sources = [column for column, kind in kinds.items() if kind.is_personal and len(column.sample.counts) > 1]
    source_by_value = {value: column for column in sources for value in column.sample.counts}
    for column, kind in kinds.items():
        if (
            kind.is_personal
            or len(column.sample.counts) < 2
            or column.sample.estimate_fraction(_is_short_number) > 0.5
        ):
            continue
        shared = Counter(
            source_by_value[value] for value in column.sample.counts.keys() & source_by_value.keys()
        )
        for source, count in shared.most_common(1):
            if count >= 0.8 * len(column.sample.counts) and count >= 0.2 * len(source.sample.counts):
                yield column, Evidence(kinds[source], SCORE_CHECKSUM, Message("evidence.duplicate_column"))


def _find_numbered_series(columns: Sequence[ColumnAssessment]) -> _RuleResults:
    """Yield the kind of a numbered series (`witness1` to `witness5`) for members too sparse to classify."""
    series = defaultdict(list)
    for column in columns:
        if (stem := column.name.rstrip("0123456789")) != column.name:
            series[stem].append(column)
    for members in series.values():
        max_count = max(member.sample.non_blank_count for member in members)
        sparse = [
            member
            for member in members
            if member.kind is OTHER and 4 * member.sample.non_blank_count < max_count
        ]
        kinds = [member.kind for member in members if member not in sparse]
        if len(kinds) > 1 and len(set(kinds)) == 1 and kinds[0].is_personal:
            for column in sparse:
                yield column, Evidence(kinds[0], SCORE_PARTIAL_HEADER, Message("evidence.numbered_column"))


def _is_short_number(value: str) -> bool:
    """Return whether `value` is a number so short that two columns may share it by chance."""
    return len(value) <= 5 and value.isdecimal()
