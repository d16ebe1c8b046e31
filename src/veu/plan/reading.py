"""Convert a parsed plan file to typed rules, reporting all of its problems at once."""

import difflib
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Annotated, Any

import msgspec

from veu.actions import Action, get_actions
from veu.errors import VeuError
from veu.io.table import Layout
from veu.kinds import Locale
from veu.plan.join import Join
from veu.plan.profile import Anonymity, Profile

VERSION = 2
EMPTY_OPTION = "proposed_when_empty"
"""The option that any rule may have: the action that the scan proposed while the column had no values."""
_MAX_PROBLEMS = 20
_MAX_PROBLEM_LENGTH = 1500


class PlanDocument(msgspec.Struct):
    """The top-level keys of a plan file."""

    version: Annotated[int, msgspec.Meta(ge=1)]
    tables: dict[str, Any]
    locale: Locale = "en_US"
    ascii_only: bool = False
    key_fingerprint: Annotated[str, msgspec.Meta(pattern="^[0-9a-f]{32}$")] | None = None
    profiles: dict[str, dict[str, Any]] = {}
    joins: tuple[Join, ...] | None = None


class _ProfileDocument(Anonymity, frozen=True):
    tables: dict[str, dict[str, Any]] = msgspec.field(default_factory=dict)


class _TableDocument(msgspec.Struct):
    columns: dict[str, Any] = {}
    layout: dict[str, Any] = {}
    rows: bool = True


def read_plan(
    document: Mapping[str, Any], name: str
) -> tuple[
    PlanDocument, dict[str, tuple[dict[str, Action], Layout, bool, dict[str, str]]], dict[str, Profile]
]:
    """Return the top-level keys, the tables and the profiles of `document`.

    A table is its rules, its layout, `rows`, and its values of `EMPTY_OPTION`.
    Raise `VeuError`, naming `name`, for an unsupported version or any invalid entry.
    """
    problems: list[str] = []

    @contextmanager
    def collect_error(location: str) -> Iterator[None]:
        try:
            yield
        except VeuError as error:
            problems.append(f"{location}: {error}")

    if isinstance(version := document.get("version"), int) and version > VERSION:
        raise VeuError(
            f"{name}: a plan of version {version}, and this veu reads up to version {VERSION}. Upgrade veu."
        )
    with collect_error("at the top"):
        head = _convert_struct(document, PlanDocument)
    raise_problems(name, problems)

    def read_rules(location: str, columns: Mapping[str, Any]) -> dict[str, Action]:
        rules = {}
        for column, rule in columns.items():
            with collect_error(f'{location}, column "{column}"'):
                rules[column] = read_rule(rule)
        return rules

    tables, profiles = {}, {}
    for table_name, fields in head.tables.items():
        with collect_error(location := f'table "{table_name}"'):
            table = _convert_struct(fields, _TableDocument)
            columns, proposed_actions = _split_empty_option(table.columns)
            tables[table_name] = (
                read_rules(location, columns),
                _convert_struct(table.layout, Layout),
                table.rows,
                proposed_actions,
            )
    raise_problems(name, problems)
    for join in head.joins or ():
        with collect_error("joins"):
            for table_name, column in ((join.table, join.column), (join.parent_table, join.parent_column)):
                _require_name(table_name, tables, "table")
                if tables[table_name][2]:  # A table without rows needs no rules.
                    _require_name(column, tables[table_name][0], "column")
    for audience, fields in head.profiles.items():
        with collect_error(location := f'profile "{audience}"'):
            changes = _convert_struct(fields, _ProfileDocument).tables
            for table_name, columns in changes.items():
                _require_name(table_name, tables, "table")
                for column in columns:
                    _require_name(column, tables[table_name][0], "column")
            profiles[audience] = Profile(
                msgspec.convert(fields, Anonymity),
                {table_name: read_rules(location, changes[table_name]) for table_name in changes},
            )
    raise_problems(name, problems)
    return head, tables, profiles


def _split_empty_option(columns: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, str]]:
    """Return the rules `columns` without `EMPTY_OPTION`, and its values. Raise `VeuError` unless each is an action."""
    rules = {name: dict(rule) if isinstance(rule, dict) else rule for name, rule in columns.items()}
    actions = {
        name: str(rule.pop(EMPTY_OPTION))
        for name, rule in rules.items()
        if isinstance(rule, dict) and EMPTY_OPTION in rule
    }
    if invalid := [name for name, action in actions.items() if action not in get_actions()]:
        raise VeuError(f'column "{invalid[0]}": {EMPTY_OPTION} must name an action. Correct it or remove it.')
    return rules, actions


def _require_name(name: str, known: Collection[str], description: str) -> None:
    if name not in known:
        raise VeuError(f'the plan has no {description} "{name}".{suggest_name(name, known)}')


def raise_problems(subject: str, problems: Sequence[str]) -> None:
    """Raise `VeuError` listing the first `_MAX_PROBLEMS` of `problems` with `subject`, if there are any."""
    if problems:
        lines = [f"  {problem[:_MAX_PROBLEM_LENGTH]}" for problem in problems[:_MAX_PROBLEMS]]
        more = [f"  and {len(problems) - _MAX_PROBLEMS} more"] * (len(problems) > _MAX_PROBLEMS)
        raise VeuError("\n".join([f"{subject} cannot be used, and nothing was written:", *lines, *more]))


def suggest_name(word: str, choices: Collection[str]) -> str:
    """Return a "Did you mean" sentence with the closest of `choices` to `word`, or "" if none is close."""
    by_casefold = {choice.casefold(): choice for choice in choices}
    matches = difflib.get_close_matches(word.casefold(), by_casefold, n=1)
    return f' Did you mean "{by_casefold[matches[0]]}"?' if matches else ""


def read_rule(fields: Any) -> Action:
    """Return the action for `fields`, an action name or a TOML table. Raise `VeuError` if it is invalid."""
    fields = {"action": fields} if isinstance(fields, str) else fields
    if not isinstance(fields, dict):
        raise VeuError('a rule looks like { action = "replace", kind = "cpf" }.')
    if "action" not in fields:
        matches = difflib.get_close_matches("action", fields, n=1)
        raise VeuError(
            f'unknown key "{matches[0]}". Did you mean "action"?' if matches else 'it needs an "action".'
        )
    if (name := str(fields["action"])) not in get_actions():
        advice = suggest_name(name, get_actions()) or f" The actions are {', '.join(sorted(get_actions()))}."
        raise VeuError(f'there is no action "{name}".{advice}')
    rule = _convert_struct(
        {key: value for key, value in fields.items() if key != "action"}, get_actions()[name]
    )
    if not rule.kinds:
        raise VeuError('"kind" is an empty list. Name at least one kind.')
    return rule


def _convert_struct[Struct: msgspec.Struct](fields: Any, struct_type: type[Struct]) -> Struct:
    """Return `fields` as a `struct_type`. Raise `VeuError` for an unknown key or an invalid value."""
    known = struct_type.__struct_fields__
    for key in fields if isinstance(fields, Mapping) else ():
        if key not in known:
            advice = suggest_name(key, known) or f" The keys here are {', '.join(known)}."
            raise VeuError(f'unknown key "{key}".{advice}')
    try:
        return msgspec.convert(fields, struct_type)
    except msgspec.ValidationError as error:
        raise VeuError(
            str(error).replace(" - at `$.", " for `").replace("Object missing", "Missing") + "."
        ) from None
