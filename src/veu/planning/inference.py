"""`veu scan`: classify each column and infer a plan."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from veu.actions import Action
from veu.actions.keep import Json, Keep, Scrub
from veu.actions.rekey import Rekey
from veu.actions.remove import Blank
from veu.actions.replace import Replace
from veu.detect.classification import score_locale
from veu.detect.finding import Finding
from veu.kinds import Category
from veu.nested.field import is_inside
from veu.plan import Plan, TablePlan
from veu.planning.bare_values import set_bare_value_options
from veu.planning.declared import adapt_plan_to_database, apply_declared_types, unify_foreign_key_findings
from veu.planning.derived_columns import classify_derived_columns
from veu.planning.joined_rules import separate_joined_name_parts
from veu.planning.joins import find_person_tables, infer_joins, unify_joined_findings
from veu.planning.labelled_names import flag_name_labels
from veu.planning.opaque_codes import classify_opaque_codes
from veu.planning.profiling import TableProfile, find_empty_columns


@dataclass(frozen=True)
class Scan:
    """The findings for a source and the plan inferred from them."""

    findings: dict[str, list[Finding]]
    """By table, in the order of its columns."""
    plan: Plan
    """What `veu mask` does when given no plan."""
    skipped: Sequence[str] = ()
    """One message for each object of the source that is skipped."""

    def to_dict(self) -> dict[str, Any]:
        """Return the data that `veu scan --json` prints."""
        return {
            "tables": [{"name": table, "columns": self._describe_columns(table)} for table in self.findings]
        }

    def __repr__(self) -> str:
        lines = []
        for table in self.findings:
            rows = [
                [column[key] for key in ("name", "kind", "action", "evidence")]
                for column in self._describe_columns(table)
            ]
            widths = [max(len(row[index]) for row in rows) for index in range(4)] if rows else []
            lines += [
                table,
                *("  " + "  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in rows),
            ]
        return "\n".join(lines)

    def _describe_columns(self, table: str) -> list[dict[str, Any]]:
        return [
            {
                "name": finding.name,
                "kind": "+".join(kind.name for kind in finding.kinds),
                "category": finding.category.value,
                "confidence": round(float(finding.confidence), 2),
                "evidence": finding.evidence,
                "action": self.plan.tables[table].columns[finding.name].name,
                "doubtful": bool(finding.doubtful),
            }
            for finding in self.findings[table]
        ]


def infer_plan(profiles: list[TableProfile], skipped: Sequence[str] = ()) -> Scan:
    """Reconcile the findings of `profiles` across tables and infer a plan from them."""
    profiles = [apply_declared_types(profile) for profile in profiles]
    profiles = classify_opaque_codes(classify_derived_columns(flag_name_labels(profiles)))
    profiles = unify_foreign_key_findings(profiles)
    joins = tuple(infer_joins(profiles))
    profiles = unify_joined_findings(profiles, joins)
    person_tables = find_person_tables(profiles)
    plan = Plan(
        {
            profile.table.name: _infer_table_plan(profile, profile.table.name in person_tables)
            for profile in profiles
        },
        locale="pt_BR"
        if sum(score_locale(profile.columns, profile.findings) for profile in profiles) > 0
        else "en_US",
        ascii_only=any(profile.table.layout.encoding == "cp949" for profile in profiles),
        joins=joins if joins or len(profiles) > 1 else None,
    )
    set_bare_value_options(plan, profiles)
    adapt_plan_to_database(plan, profiles)
    separate_joined_name_parts(plan)
    for table in plan.tables.values():
        table.columns = {name: rule.with_recommended_options() for name, rule in table.columns.items()}
    for profile in profiles:
        table = plan.tables[profile.table.name]
        empty_columns = find_empty_columns(profile)
        table.proposed_when_empty = {
            name: rule.name for name, rule in table.columns.items() if name in empty_columns
        }
    return Scan({profile.table.name: profile.findings for profile in profiles}, plan, skipped)


def _infer_table_plan(profile: TableProfile, is_person_table: bool) -> TablePlan:
    rules: dict[str, Action] = {}
    for finding in profile.findings:
        rules |= {name: Json() for name in sorted(profile.json) if is_inside(finding.name, name)}
        rule = _select_default_action(finding, is_person_table)
        if isinstance(rule, Blank) and not is_person_table and _are_url_paths(profile.columns[finding.name]):
            rule = Scrub(
                kind=rule.kind
            )  # An application needs its routes, and only the names in them are personal.
        rules[finding.name] = rule
    rules |= {name: Json() for name in sorted(profile.json)}
    notes = {finding.name: "CHECK: " * finding.doubtful + finding.evidence for finding in profile.findings}
    return TablePlan(rules, profile.table.layout, notes)


def _are_url_paths(values: pl.Series) -> bool:
    """Return whether `values` is text in which every non-empty cell is an absolute path of slugs."""
    return values.dtype == pl.String and values.str.contains(r"^(?:/[a-z0-9-]*)*$").all()


def _select_default_action(finding: Finding, is_person_table: bool) -> Action:
    """Return the default rule for the column of `finding`."""
    names = tuple(kind.name for kind in finding.kinds)
    kind = names[0] if len(names) == 1 else names
    if finding.category == Category.BIRTH_DATE:
        return Replace(kind=kind, dates=finding.dates.order, padded=finding.dates.padded)
    if finding.kinds[0].is_personal:
        return Replace(kind=kind, group=finding.group, keep_labels=finding.has_labels)
    if finding.is_derived:
        return Rekey(kind=kind)
    if finding.category in (Category.FREE_TEXT, Category.BINARY) and (
        is_person_table or finding.holds_personal_data
    ):
        return Blank(kind=kind)
    # Outliers, such as a name among statuses, need more than the redaction that `keep` applies.
    if finding.holds_personal_data:
        return Scrub(kind=kind)
    return Keep(kind=kind, embedded_codes=finding.has_embedded_codes)
