"""Infer which columns are quasi-identifiers, which are sensitive, and which identify a person."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from veu.actions import Action
from veu.actions.generalize import Generalize
from veu.actions.keep import Json
from veu.actions.remove import Drop
from veu.actions.replace import Replace
from veu.auditing.fields import FieldExtractor
from veu.auditing.parts import DISTRICT_PATTERN, get_preserved_part
from veu.auditing.people import infer_person_columns
from veu.auditing.records import PreservedPart
from veu.detect.header_analysis import analyze_header
from veu.errors import VeuError
from veu.io import Table
from veu.kinds import Category
from veu.kinds.sensitive import RACE
from veu.plan.reading import suggest_name
from veu.text.columns import contains_pattern
from veu.text.typed import as_text, is_text

_SAMPLE_ROWS = 2000
_PERSON_CATEGORIES = (Category.AGE, Category.SEX, Category.BIRTH_DATE, Category.SENSITIVE, Category.PERSON_ID)
_QUASI_IDENTIFIER_CATEGORIES = (
    Category.AGE,
    Category.SEX,
    Category.BIRTH_DATE,
    Category.LOCALITY,
    Category.POSTAL_CODE,
    Category.COORDINATE,
    Category.ORGANIZATION,
)
_NUMBER_PATTERN = r"-?\d+(?:[.,]\d+)?"
_BOUND_PATTERN = r"(?:R?[$₩€] ?)?-?\d[\d.,/-]*원?"
_GENERALIZED_PATTERN = (
    rf"\*|\{{.*, .*\}}|{_BOUND_PATTERN}~{_BOUND_PATTERN}|[A-Z]?[A-Z]?\d[0-9A-Z. -]*\*[*. -]+"
)
RANGE_PATTERN = rf"^({_NUMBER_PATTERN})[-~]({_NUMBER_PATTERN})$"


@dataclass(frozen=True)
class ColumnRoles:
    """The roles of one table's columns in the risk metrics."""

    rules: Mapping[str, Action]
    quasi: Mapping[str, PreservedPart]
    """The preserved part of each quasi-identifier, in column order."""
    sensitive: tuple[str, ...] = ()
    person: tuple[str, ...] = ()
    """Rows that are equal in all these columns belong to one person. If empty, each row is a person."""


def infer_roles(
    rules: Mapping[str, Action],
    table: Table,
    *,
    quasi: Sequence[str] | None = None,
    sensitive: Sequence[str] | None = None,
    person: Sequence[str] | None = None,
) -> ColumnRoles:
    """Return the roles of the columns after `rules` are applied. `table` is the original or the copy.

    Each of `quasi`, `sensitive` and `person` is inferred if None. Raise `VeuError` if one names an unknown
    column, or if a column is in both `quasi` and `sensitive`.
    """
    rules = {name: rule for name, rule in rules.items() if not isinstance(rule, Drop)}
    columns = [name for name, rule in rules.items() if not isinstance(rule, Json)]
    for name in (*(quasi or ()), *(sensitive or ()), *(person or ())):
        if name not in columns:
            raise VeuError(f'{table.name}: there is no column "{name}".{suggest_name(name, columns)}')
    if overlap := set(quasi or ()) & set(sensitive or ()):
        raise VeuError(f'"{min(overlap)}" is named as a quasi-identifier and as sensitive. Choose one.')

    retained = {name: rules[name] for name in columns if rules[name].output_type != "erased"}
    sample = FieldExtractor(rules).extract_row_values(table.sample(_SAMPLE_ROWS), retained)
    sample = {name: values for name, values in sample.items() if not values.dtype.is_nested()}
    if person is None:
        person = infer_person_columns(retained, sample)
    if quasi is None:
        excluded = {*(sensitive or ())}
        parts = {
            name: _infer_quasi_identifier_part(name, rules[name], sample[name])
            for name in sample
            if name not in excluded
        }
        quasi_parts = {name: part for name, part in parts.items() if part}
        if not (
            _is_about_people(rules) or any(_has_generalized_labels(sample[name]) for name in quasi_parts)
        ):
            quasi_parts = {}
    else:
        quasi_parts = {
            name: (name in sample and _infer_quasi_identifier_part(name, rules[name], sample[name]))
            or "whole"
            for name in columns
            if name in quasi
        }
    if sensitive is None:
        sensitive = [
            name
            for name in sample
            if rules[name].kinds[0].category == Category.SENSITIVE and name not in quasi_parts
        ]
    return ColumnRoles(rules, quasi_parts, tuple(dict.fromkeys(sensitive)), tuple(dict.fromkeys(person)))


def is_generalized(values: pl.Series) -> bool:
    """Return whether `values` look like the output of `mask --k` or `generalize`: ranges, sets, prefixes or `*`."""
    if not is_text(values.dtype):
        return False
    text = as_text(values).drop_nulls().unique()
    text = text.filter(text != "")
    low, high = (
        end.str.replace(",", ".").cast(pl.Float64, strict=False)
        for end in text.str.extract_groups(RANGE_PATTERN).struct.unnest()
    )
    # Postcodes and phone numbers contain a hyphen too, but their halves are as often descending.
    are_ranges = bool(low.count()) and (low < high).all() and not contains_pattern(text, r"^0\d+-|-0\d").any()
    return bool(
        are_ranges and not contains_pattern(text, r"^\d{5}-\d{3,4}$|^\d{4,5}-\d{4}$").all()
    ) or _has_generalized_labels(text)


def _has_generalized_labels(values: pl.Series) -> bool:
    if not is_text(values.dtype):
        return False
    text = as_text(values)
    return bool(
        (contains_pattern(text, f"^(?:{_GENERALIZED_PATTERN})$") & ~contains_pattern(text, r'^\{\s*"')).any()
    )


def _is_about_people(rules: Mapping[str, Action]) -> bool:
    """Return whether `rules` describe people. A table of organizations has addresses and phone numbers too."""
    categories = {rule.kinds[0].category for rule in rules.values()}
    if Category.ORGANIZATION in categories:
        categories -= {Category.STREET_ADDRESS, Category.PHONE}
    return any(category.is_direct or category in _PERSON_CATEGORIES for category in categories) or any(
        analyze_header(name).is_demographic or analyze_header(name).is_person_key for name in rules
    )


def _infer_quasi_identifier_part(name: str, rule: Action, sample: pl.Series) -> PreservedPart | None:
    """Return the part of the column `name` that is a quasi-identifier after `rule`, or None."""
    kind = rule.kinds[0]
    if rule.output_type == "token" or not rule.is_deterministic:
        return None
    if isinstance(rule, Replace):
        part = get_preserved_part(rule)
        if part == "district":
            return part if contains_pattern(as_text(sample), DISTRICT_PATTERN).any() else None
        if part and part != "year_and_sex" and is_generalized(sample):
            return "whole"
        # A copy that was actually hashed or rekeyed preserves no part.
        text = kind.restore_leading_zeros(as_text(sample).drop_nulls().replace("", None).drop_nulls())
        return (
            part
            if part not in ("prefix", "year_and_sex") or 4 * kind.is_well_formed(text).sum() > len(text)
            else None
        )
    if kind.category in _QUASI_IDENTIFIER_CATEGORIES or kind is RACE:
        return "whole"
    if kind.category in (Category.OTHER, Category.FREE_TEXT) and analyze_header(name).is_demographic:
        return "whole"
    is_coarse = isinstance(rule, Generalize) or is_generalized(sample)
    return "whole" if is_coarse and kind.category == Category.OTHER else None
