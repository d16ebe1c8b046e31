"""Give a profile's copy its own key, its own rules, and row keys that match no other profile's copy."""

from collections.abc import Iterator, Sequence

import polars as pl

from veu.actions.keep import Keep
from veu.actions.rekey import Rekey
from veu.auditing.fields import FieldExtractor
from veu.crypto.key import Key
from veu.detect.header_analysis import analyze_header
from veu.io import Table
from veu.io.databases import types
from veu.kinds import Category
from veu.kinds.surrogates import is_blank
from veu.plan import Plan, TablePlan
from veu.planning.foreign_keys import ColumnRef, collect_metadata, group_by_foreign_keys
from veu.planning.joins import get_join_name
from veu.planning.profiling import SAMPLE_ROWS
from veu.text.columns import contains_pattern, fullmatch_pattern
from veu.text.dates import DateConvention
from veu.text.typed import as_text, is_text

_RANDOM_ID = r"(?i)\{?[0-9a-f]{8}(?:-?[0-9a-f]{4}){3}-?[0-9a-f]{12}\}?|[0-9a-f]{24}"
_SERIAL = r"^[^:]*(?:\d[^\d:]*){5}$|^\p{L}+[-_]?\d{3,}$"
_MIN_SERIAL_COUNT, _MAX_SERIAL_STEP = 10, 3
_MAX_CATEGORIES = 50
"""A column with no more values than this may be a code with a meaning, such as `state_id`."""


def derive_profile_key(profile: str, key: Key) -> Key:
    """Return the key of `profile`, derived from the masking key in `key`."""
    return Key(key.require_purpose("masking").derive(f"profile/{profile}"))


def rekey_row_ids(plan: Plan, profile: str, tables: Sequence[Table]) -> Plan:
    """Return `plan` with `rekey` for the kept row keys and their references, unless `profile` has a rule for them."""
    is_single_table = len(tables) == 1
    plans = {
        table.name: table_plan
        for table in tables
        if (table_plan := plan.get_table_plan(table.name, alone=is_single_table)) and table_plan.rows
    }
    tables = [table for table in tables if table.name in plans]
    samples = {
        reference: values
        for table in tables
        for reference, values in _sample_kept_columns(table, plans[table.name])
    }

    keys = {reference for reference, values in samples.items() if is_row_key(reference.column, values)}
    declared = collect_metadata(tables)
    for group in group_by_foreign_keys(declared):
        is_joined = len(group.columns) > 1 or any(
            item.column in declared[item.table].primary_key for item in group.columns
        )
        is_rekeyable = all(
            isinstance(item.type, types.Number | types.Uuid | types.Text) for item in group.columns.values()
        )
        if not is_rekeyable:
            keys -= group.columns.keys()
        elif is_joined and any(
            contains_pattern(samples[reference], r"\d").any()
            for reference in group.columns
            if reference in samples
        ):
            keys |= group.columns.keys() & samples.keys()
    by_name = {table.name: table for table in tables}
    names = {get_join_name(by_name[reference.table], reference.column) for reference in keys}
    keys |= {
        reference
        for reference in samples
        if analyze_header(reference.column).is_key
        and get_join_name(by_name[reference.table], reference.column) in names
    }

    rules: dict[str, dict[str, Rekey]] = {}
    overrides = plan.profiles[profile].tables if profile in plan.profiles else {}
    for table, column in keys:
        name = next(name for name, item in plan.tables.items() if item is plans[table])
        if column not in overrides.get(name, ()):
            rules.setdefault(name, {})[column] = Rekey(kind=plans[table].columns[column].kind)
    return plan.with_rules(rules)


def _sample_kept_columns(table: Table, plan: TablePlan) -> Iterator[tuple[ColumnRef, pl.Series]]:
    """Yield a text sample of each kept, non-personal column of `table` that holds text or numbers."""
    for field in FieldExtractor(plan.columns).iterate_fields(table.sample(SAMPLE_ROWS)):
        rule, dtype = plan.columns.get(field.name), field.values.dtype
        if (
            isinstance(rule, Keep)
            and rule.kinds[0].category == Category.OTHER
            and (is_text(dtype) or dtype.is_numeric())
        ):
            text = as_text(field.values).drop_nulls()
            yield ColumnRef(table.name, field.name), text.filter(~is_blank(text))


def is_row_key(name: str, values: pl.Series) -> bool:
    """Return whether the column `name`, with the non-blank text sample `values`, identifies rows."""
    if (
        not len(values)
        or not contains_pattern(values, r"^\S*\d\S*$").all()
        or fullmatch_pattern(values, r"-?\d+[.,]\d+").any()
    ):
        return False
    header, distinct_count = analyze_header(name.rpartition(".")[2]), values.n_unique()
    if fullmatch_pattern(values, _RANDOM_ID).all() or header.is_person_key:
        return True
    is_unique = distinct_count == len(values) > 1
    if header.is_row_id:
        return is_unique or distinct_count > _MAX_CATEGORIES or header.tokens == ("id",)
    return (is_unique and _is_serial(values)) or (header.is_key and distinct_count > 0.9 * len(values) > 1)


def _is_serial(values: pl.Series) -> bool:
    """Return whether the distinct `values` number rows, from 1 or like `2024001` and `AT-24-0153`.

    Years and dates do not count.
    """
    numbers = values.cast(pl.Int64, strict=False)
    if not numbers.has_nulls() and numbers.is_sorted() and numbers[0] in (0, 1):
        return True
    if not contains_pattern(values, _SERIAL).all() or 2 * DateConvention("dmy").parse_dates(
        values
    ).count() > len(values):
        return False
    steps = values.str.replace_all(r"\D", "").cast(pl.Int64, strict=False).sort().diff()
    return len(values) >= _MIN_SERIAL_COUNT and 2 * (steps <= _MAX_SERIAL_STEP).sum() > len(values)
