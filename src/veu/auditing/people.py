"""Infer the columns that identify a person, so that a person with many rows counts once."""

from collections.abc import Iterable, Mapping

import polars as pl

from veu.actions import Action
from veu.auditing.parts import parse_amounts, parse_date_column
from veu.detect.header_analysis import analyze_header
from veu.kinds import Category, Kind
from veu.kinds.surrogates import is_blank
from veu.text.columns import contains_pattern
from veu.text.normalization import to_canonical_key
from veu.text.typed import as_text, is_text

# Kinds that map one-to-one to people, the most reliable first.
_UNIQUE_ID_KINDS = (
    "cpf kr_rrn kr_foreigner_number ssn cns pis kr_ci rg cnh voter_title passport member_number email".split()
)
_WEAK_ID_KINDS = ("document_number", "username", "phone")
_IMMUTABLE_CATEGORIES = (Category.SEX, Category.BIRTH_DATE, Category.PERSON_NAME)
_DISAMBIGUATING_CATEGORIES = (
    Category.SEX,
    Category.BIRTH_DATE,
    Category.STREET_ADDRESS,
    Category.POSTAL_CODE,
    Category.AGE,
    Category.LOCALITY,
)
_PLACEHOLDER_PATTERN = f"^(?:{'|'.join(f'{digit}{{8,}}' for digit in range(10))})$"
_MIN_REPEATS = 5
_MAX_AGE_DIFFERENCE = 5
"""The usual maximum difference, in years, between one person's ages in two rows."""


def infer_person_columns(rules: Mapping[str, Action], sample: Mapping[str, pl.Series]) -> tuple[str, ...]:
    """Return the most reliable identifier or key column, or else the name and the columns that separate
    namesakes.
    """
    kinds = {
        name: rules[name].kinds[0]
        for name in sample
        if rules[name].output_type in ("original", "surrogate", "token")
    }

    def find_columns(*kind_names: str) -> list[str]:
        return [name for kind_name in kind_names for name, kind in kinds.items() if kind.name == kind_name]

    keys = [name for name in find_columns("other") if analyze_header(name).is_person_key]
    disambiguating = [name for name, kind in kinds.items() if kind.category in _DISAMBIGUATING_CATEGORIES]
    names = find_columns("full_name", "given_name", "family_name")
    ids = [*find_columns(*_UNIQUE_ID_KINDS), *keys, *find_columns(*_WEAK_ID_KINDS)]
    normalized = {
        name: normalize_person_values(sample[name], rules[name]) for name in (*ids, *names, *disambiguating)
    }
    attributes = [normalized[name] for name in normalized if kinds[name].category in _IMMUTABLE_CATEGORIES]
    ids = [name for name in ids if _is_person_identifier(normalized[name], attributes)]
    if ids and not _splits_people(normalized[ids[0]]):
        return (ids[0],)
    if complete_ids := [name for name in ids if not normalized[name].has_nulls()]:
        return (complete_ids[0],)
    # A row may also name a doctor, whose column has fewer distinct values.
    names = sorted(find_columns("full_name"), key=lambda name: -normalized[name].n_unique())[:1]
    if not names and find_columns("given_name") and find_columns("family_name"):
        names = [find_columns("given_name")[0], find_columns("family_name")[0]]
    if not names:
        return tuple(ids[:1])
    rows = pl.DataFrame({name: normalized[name] for name in (*names, *disambiguating)}).drop_nulls(names)
    selected = {
        *names,
        *_select_stable_attributes(rows, names, {name: kinds[name].category for name in disambiguating}),
    }
    return tuple(name for name in kinds if name in selected)


def normalize_person_values(values: pl.Series, rule: Action) -> pl.Series:
    """Return `values` as text that is equal for all formats of one name, number or birth date.

    Blanks and placeholders such as 000.000.000-00 become null.
    """
    if not is_text(values.dtype):
        return values if values.dtype.is_nested() else as_text(values)
    text = as_text(values)
    normalized = to_canonical_key(text.fill_null(""))
    normalized = normalized.set(
        pl.Series(is_blank(text) | contains_pattern(normalized, _PLACEHOLDER_PATTERN)), None
    )
    if rule.kinds[0].category == Category.BIRTH_DATE:
        return parse_date_column(text, rule).cast(pl.String).fill_null(normalized)
    return normalized


def has_only_names(kinds: Iterable[Kind]) -> bool:
    """Return whether names are the only personal data among `kinds`, as in a list of artists or authors.

    Such names are masked, but the titles that contain them are not.
    """
    attribute_categories = (Category.AGE, Category.SEX, Category.SENSITIVE)
    return not any(
        kind.category in attribute_categories or (kind.is_personal and kind.category != Category.PERSON_NAME)
        for kind in kinds
    )


def _splits_people(ids: pl.Series) -> bool:
    """Return whether `ids` has both repeats and nulls, so that one person could count as several."""
    known = ids.drop_nulls()
    return known.n_unique() < len(known) < len(ids)


def _is_person_identifier(ids: pl.Series, attributes: list[pl.Series]) -> bool:
    """Return False if most `ids` are null, or if `attributes` differ among rows with one id, as for a doctor's."""
    is_present = ids.is_not_null()
    if 2 * is_present.sum() < len(ids) or (ids.filter(is_present).n_unique() <= 2 and is_present.sum() > 20):
        return False
    rows = pl.DataFrame({str(index): values for index, values in enumerate([ids, *attributes])}).filter(
        is_present
    )
    repeat_count = rows.height - rows["0"].n_unique()
    if repeat_count < _MIN_REPEATS or not attributes:
        return True
    # A row may also name a doctor, so one attribute that is constant per id is sufficient.
    varying = [rows.select("0", name).drop_nulls() for name in rows.columns[1:] if rows[name].n_unique() > 1]
    return not varying or any(
        pairs.n_unique() - pairs["0"].n_unique() <= repeat_count / 100 for pairs in varying
    )


def _select_stable_attributes(
    rows: pl.DataFrame, names: list[str], attributes: Mapping[str, Category]
) -> list[str]:
    """Return the `attributes` that separate namesakes without splitting a person who has aged or moved."""
    rows = rows.sort(names)
    is_repeat = rows.select(pl.struct(names).is_first_distinct().not_()).to_series()
    current, previous = rows.filter(is_repeat), rows.shift().filter(is_repeat)
    random_rows = rows.sample(current.height, shuffle=True, seed=0)

    def compute_agreement(name: str, others: pl.DataFrame) -> float:
        same = current[name] == others[name]
        if attributes[name] == Category.AGE:
            same = (
                (parse_amounts(current[name]) - parse_amounts(others[name])).abs() <= _MAX_AGE_DIFFERENCE
            ).fill_null(same)
        return float(same.sum() / max(same.count(), 1))

    # Namesakes have the same sex, but agree on other attributes only as often as random rows do.
    if current.height >= _MIN_REPEATS and any(
        1 - compute_agreement(name, previous) < (1 - compute_agreement(name, random_rows)) / 3
        for name, category in attributes.items()
        if category != Category.SEX
    ):
        return [name for name in attributes if current[name].eq_missing(previous[name]).all()]
    return [name for name in attributes if attributes[name] == Category.BIRTH_DATE] or list(attributes)
