"""Keep headers, file names and table names that identify people out of scans, plans and copies."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec
import polars as pl

from veu.actions.remove import Drop
from veu.errors import VeuError
from veu.i18n import Message
from veu.io import Source, Table, list_file_names
from veu.io.directory import DirectorySource
from veu.kinds import Category
from veu.plan import Plan, TablePlan
from veu.planning.inference import Scan
from veu.planning.positions import (
    POSITION,
    PersonalNames,
    find_personal_names,
    iterate_headers,
    list_positions,
)
from veu.planning.profiling import TableProfile
from veu.text.normalization import to_canonical_key
from veu.text.typed import as_text
lazy from veu.io.formats.excel.table import SheetTable

_MAX_LISTED_POSITIONS = 10


def find_source_names(
    tables: Sequence[Table],
    location: str | Path | None = None,
    *,
    profiles: Sequence[TableProfile] = (),
    plan: Plan | None = None,
) -> PersonalNames:
    """Return the personal names among `tables` and the files at `location`.

    They include the names that hold an identifier sampled in `profiles`, and those that `plan` gives by position.
    They exclude the names that `plan` spells out, which its author has accepted.
    """
    file_names = [] if location is None else list_file_names(location)
    positions = dict(find_personal_names(tables, file_names, _collect_identifiers(profiles)).positions)
    if not plan:
        return PersonalNames(positions)
    keys = _list_keys(plan)
    headers = {name for table in tables for name, _ in iterate_headers(table.schema)}
    accepted = {
        position
        for name, position in positions.items()
        if name in keys or (name in headers and any(name in path for path in keys))
    }
    unaccepted = {name: position for name, position in positions.items() if position not in accepted}
    return PersonalNames(
        unaccepted | {name: position for position, name in _find_names(plan, tables).items()}
    )


def _list_keys(plan: Plan) -> set[str]:
    """Return the table names, column names and paths of `plan`."""
    return {key for name, table in plan.tables.items() for key in (name, *table.columns)}


def _find_names(plan: Plan, tables: Sequence[Table]) -> dict[str, str]:
    """Return the name in `tables` for each position in `plan`.

    A name that `plan` also spells out has moved, as the columns after a dropped one do, so it is omitted.
    """
    keys = _list_keys(plan)
    used = {position for key in keys for position in POSITION.findall(key)}
    positions = list_positions(tables) if used else {}
    return {position: name for name, position in positions.items() if position in used and name not in keys}


def _collect_identifiers(profiles: Sequence[TableProfile]) -> set[str]:
    """Return the canonical keys of the values sampled from the direct identifiers in `profiles`."""
    columns = [
        as_text(profile.columns[finding.name]).drop_nulls()
        for profile in profiles
        for finding in profile.findings
        if finding.category is Category.PERSON_ID or (finding.category.is_direct and not finding.doubtful)
    ]
    return set(to_canonical_key(pl.concat(columns).unique())) if columns else set()


def validate_names(
    names: PersonalNames,
    tables: Sequence[Table],
    plans: Mapping[str, TablePlan] | None = None,
    source: Source | None = None,
) -> None:
    """Raise `VeuError`, giving positions, if a copy of `tables` would have one of `names`.

    A copy has the headers that `plans` do not drop, and the names of a directory's files and a database's tables.
    It has neither the name of a single file, nor those of sheets, which `find_personal_sheets` lists.
    """
    if not names.positions:
        return
    copied = [
        header
        for table in tables
        for column, dtype in table.schema.items()
        for header, _ in iterate_headers({column: dtype})
        if not (plans and isinstance(plans[table.name].columns.get(column), Drop))
    ]
    copied += [table.name for table in tables if table.constraints is not None]
    copied += source.names if isinstance(source, DirectorySource) else []
    if positions := list(dict.fromkeys(names.positions[name] for name in copied if name in names.positions)):
        more = len(positions) - _MAX_LISTED_POSITIONS
        listing = ", ".join(positions[:_MAX_LISTED_POSITIONS]) + f" and {more:,} more" * (more > 0)
        raise VeuError(
            f"{listing}: a header, or the name of a table, file or directory, has a person's name or number, and "
            "the copy would keep it. Positions count from 1, with files in sorted order. Rename it, or put the "
            "people in a column. If it is no person's, pass --keep-names, or in Python the plan of "
            "scan(data, keep_names=True)."
        )


def find_personal_sheets(names: PersonalNames, tables: Sequence[Table]) -> dict[str, str]:
    """Return a replacement for each sheet name of `tables` that is one of `names`, or is in a file that is."""
    return {
        table.formatting.sheet.name: f"Sheet {number}"
        for number, table in enumerate(tables, 1)
        if table.name in names.positions and isinstance(table, SheetTable)
    }


def hide_scan(scan: Scan, names: PersonalNames) -> Scan:
    """Return `scan` with positions in place of `names`."""
    findings = {
        names.hide(table): [
            replace(finding, name=names.hide(finding.name), reason=_map_text(finding.reason, names.hide))
            for finding in findings
        ]
        for table, findings in scan.findings.items()
    }
    skipped = list(map(names.hide, scan.skipped))
    return replace(scan, findings=findings, plan=rename_in_plan(scan.plan, names.hide), skipped=skipped)


def resolve_positions(plan: Plan, tables: Sequence[Table]) -> Plan:
    """Return `plan` with the names in `tables` in place of its positions. One that `tables` lack stays."""
    if not (names := _find_names(plan, tables)):
        return plan
    return rename_in_plan(plan, lambda text: POSITION.sub(lambda match: names.get(match[0], match[0]), text))


def rename_in_plan(plan: Plan, rename: Callable[[str], str]) -> Plan:
    """Return `plan` with `rename` applied to its table names, column names, options and comments."""
    tables = {
        rename(name): replace(
            table,
            columns=_map_text(table.columns, rename),
            notes=_map_text(table.notes, rename),
            proposed_when_empty=_map_text(table.proposed_when_empty, rename),
        )
        for name, table in plan.tables.items()
    }
    profiles = {
        audience: replace(
            profile, anonymity=_map_text(profile.anonymity, rename), tables=_map_text(profile.tables, rename)
        )
        for audience, profile in plan.profiles.items()
    }
    joins = plan.joins and tuple(join.map_names(rename) for join in plan.joins)
    return replace(plan, tables=tables, profiles=profiles, joins=joins)


def _map_text(value: Any, rename: Callable[[str], str]) -> Any:
    """Return `value` with `rename` applied to each string in it, except the names of kinds."""
    match value:
        case str():
            return rename(value)
        case list() | tuple():
            return type(value)(_map_text(item, rename) for item in value)
        case Mapping():
            return {_map_text(key, rename): _map_text(item, rename) for key, item in value.items()}
        case Message():
            return Message(value.key, **{key: _map_text(item, rename) for key, item in value.values.items()})
        case msgspec.Struct():
            fields = {name: item for name, item in msgspec.structs.asdict(value).items() if name != "kind"}
            changes = {name: new for name, item in fields.items() if (new := _map_text(item, rename)) != item}
            return msgspec.structs.replace(value, **changes) if changes else value
    return value
