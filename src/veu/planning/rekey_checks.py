"""Make `rekey` respect a database's CHECK constraints, or reject the plan before the load."""

from collections.abc import Iterator, Mapping, Sequence

import msgspec
import polars as pl

from veu.actions import Action
from veu.actions.rekey import Rekey
from veu.actions.replace import Replace
from veu.io import Table
from veu.io.databases.checks import MAX_INTEGER, MIN_INTEGER, CheckConstraint
from veu.io.databases.metadata import TableMetadata
from veu.io.databases.types import Number
from veu.kinds import SurrogateConfig, get_kind
from veu.masking import Masker
from veu.plan import TablePlan
from veu.plan.reading import raise_problems
from veu.planning.foreign_keys import ColumnRef, collect_metadata, group_by_foreign_keys
from veu.text.typed import as_text


def add_rekey_bounds(plans: Mapping[str, TablePlan], tables: Sequence[Table]) -> None:
    """Give each permuted id in `plans` the bounds of its range CHECK, in place, unless its rule has its own.

    Foreign keys get the bounds of the column that they refer to. Call this only if the masked copy is a database:
    an exported file has no constraints from which `unmask` could derive the same bounds.
    """
    metadata = collect_metadata(tables)
    for group in group_by_foreign_keys(metadata):
        parent, column = next(iter(group.columns.items()))
        if not isinstance(column.type, Number):
            continue
        ranges = [check.get_bounds(parent.column) for check in _parse_checks(metadata[parent.table])]
        lowest = max((lowest for lowest, _ in ranges), default=MIN_INTEGER)
        highest = min((highest for _, highest in ranges), default=MAX_INTEGER)
        if lowest > highest or _is_preserved((lowest, highest), None):
            continue
        for table, name in group.columns:
            rule = to_rekey(plans[table].columns.get(name))
            if rule and not rule.bounds:
                plans[table].columns[name] = msgspec.structs.replace(rule, bounds=(lowest, highest))


def validate_rekey_checks(maskers: Mapping[str, Masker], tables: Sequence[Table]) -> None:
    """Raise `VeuError` if a row with a permuted id would fail a CHECK on integers.

    A table is read only for a CHECK that its rules' bounds do not guarantee.
    """
    metadata = collect_metadata(tables)
    problems = [
        problem
        for table in tables
        if table.name in metadata and table.name in maskers
        for check in _parse_checks(metadata[table.name])
        for problem in _find_violations(check, table, metadata[table.name], maskers[table.name])
    ]
    raise_problems("The plan", list(dict.fromkeys(problems)))


def _parse_checks(table: TableMetadata) -> list[CheckConstraint]:
    return [CheckConstraint.parse(sql, table.columns) for sql in table.checks]


def to_rekey(rule: Action | None) -> Rekey | None:
    """Return the `rekey` rule that gives the same surrogates as `rule`, or None if there is none."""
    if isinstance(rule, Replace) and rule.kinds == (get_kind("member_number"),):
        return Rekey(kind=rule.kind)
    return rule if isinstance(rule, Rekey) else None


def _is_preserved(required: tuple[int, int], bounds: tuple[int, int] | None) -> bool:
    """Return whether `rekey` with `bounds` keeps every integer of the range `required` in that range."""
    limits = {MIN_INTEGER, MAX_INTEGER + 1, 0, *((bounds[0], bounds[1] + 1) if bounds else ())}
    # Each of these is the lowest integer of its sign and digit count.
    limits |= {limit for exponent in range(20) for limit in (10**exponent, 1 - 10**exponent)}
    return {required[0], required[1] + 1} <= limits


def _find_violations(
    check: CheckConstraint, table: Table, metadata: TableMetadata, masker: Masker
) -> Iterator[str]:
    """Yield a message if `rekey` makes a row of `table` fail `check`."""
    rekeyed = {name: rule for name in check.columns if (rule := to_rekey(masker.rules[name]))}
    is_predictable = all(
        isinstance(metadata.columns[name].type, Number)
        and (name in rekeyed or masker.rules[name].preserves_values)
        for name in check.columns
    )
    is_guaranteed = check.is_range and all(
        _is_preserved(check.get_bounds(name), rule.bounds) for name, rule in rekeyed.items()
    )
    if (
        rekeyed
        and is_predictable
        and not is_guaranteed
        and _has_violation(check, table, rekeyed, masker.config)
    ):
        yield (
            f"{ColumnRef(table.name, next(iter(rekeyed)))}: permuted ids fail a CHECK constraint on "
            f'{", ".join(check.columns)}. Give "rekey" bounds = [lowest, highest] in which every integer passes '
            'it, give the column "keep", or export to a directory.'
        )


def _has_violation(
    check: CheckConstraint, table: Table, rules: Mapping[str, Rekey], style: SurrogateConfig
) -> bool:
    """Return whether a row passes `check` in the source and fails it after `rules`. False if that is unknown."""

    def evaluate(columns: list[pl.Series]) -> pl.Series:
        integers = {
            f"c{index}": as_text(values).cast(pl.Int128, strict=False) for index, values in enumerate(columns)
        }
        return pl.DataFrame(integers).select(predicate).to_series().cast(pl.Boolean)

    try:
        if (predicate := check.to_expression()) is None:
            return False
        for batch in table.read_frames():
            original = [batch[name] for name in check.columns]
            masked = [
                rules[values.name].permute_values(values, style) if values.name in rules else values
                for values in original
            ]
            if (evaluate(original) & ~evaluate(masked)).any():
                return True
    except (
        pl.exceptions.PolarsError
    ):  # The engine accepts SQL that Polars does not, and checks it during the load.
        return False
    return False
