"""Infer the joins that a source does not declare, from its columns' values and names."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import PurePosixPath

from veu.detect.finding import Finding
from veu.detect.header_analysis import analyze_header
from veu.i18n import Message
from veu.io import Table
from veu.io.databases import types
from veu.kinds import Category
from veu.kinds.generic.opaque import OPAQUE_CODE
from veu.plan import Join
from veu.planning.containment import (
    ValueSet,
    collect_value_sets,
    is_integer_contained,
    is_text_contained,
    may_contain,
    search_table,
)
from veu.planning.foreign_keys import ColumnRef, collect_metadata, group_joined_columns
from veu.planning.profiling import SAMPLE_ROWS, TableProfile
from veu.text.typed import is_text

NAME_PART_KINDS = ("given_name", "family_name")
_PERSON_CATEGORIES = (Category.PERSON_ID, Category.BIRTH_DATE, Category.AGE, Category.SEX)
_NON_KEY_CATEGORIES = (Category.BIRTH_DATE, Category.COORDINATE, Category.AGE, Category.SEX, Category.BINARY)
_MIN_SAME_SHAPE_FRACTION = 0.9
_MIN_GLOBAL_ID = 10**8
"""Below this, a key that is named after another table is assumed to number that table's rows."""


@dataclass(eq=False)
class _Candidate:
    """A column that may be either end of a join."""

    profile: TableProfile
    finding: Finding
    values: ValueSet
    is_identifier: bool
    """Whether the column is personal, or joins one that is."""

    @cached_property
    def reference(self) -> ColumnRef:
        return ColumnRef(self.profile.table.name, self.finding.name)

    @cached_property
    def join_name(self) -> str:
        return get_join_name(self.profile.table, self.finding.name)

    @cached_property
    def table_entity(self) -> str:
        return _get_entity_name(self.profile.table)

    @cached_property
    def is_name_part(self) -> bool:
        return self.finding.kinds[0].name in NAME_PART_KINDS

    @property
    def may_be_row_key(self) -> bool:
        is_first = self.finding is self.profile.findings[0]
        return not self.is_identifier and (self.finding.header.is_key or is_first)

    @cached_property
    def has_foreign_key(self) -> bool:
        metadata = self.profile.table.constraints
        return bool(metadata and any(self.finding.name in key.columns for key in metadata.foreign_keys))


def infer_joins(profiles: Sequence[TableProfile]) -> list[Join]:
    """Return the undeclared joins of `profiles` that have an identifier at either end, at most one per child.

    Read the whole of a column whose sample resembles another's, so the tables must still be open.
    """
    if not any(finding.kinds[0].is_personal for profile in profiles for finding in profile.findings):
        return []
    candidates = [candidate for profile in profiles for candidate in _list_candidates(profile)]
    entities = {candidate.table_entity for candidate in candidates}
    parents: dict[_Candidate, _Candidate] = {}
    pending = {candidate for candidate in candidates if candidate.is_identifier}
    while pending:  # A column that joins an identifier is one too, and may be joined in turn.
        pending_in_order = [candidate for candidate in candidates if candidate in pending]
        pairs = [
            (child, parent)
            for child in candidates
            if child not in parents and not child.has_foreign_key
            for parent in (candidates if child in pending else pending_in_order)
            if parents.get(parent) is not child and _is_eligible(child, parent)
        ]
        _search_sampled_parents(pairs)
        matches = [pair for pair in pairs if _is_join(*pair, entities)]
        for child, parent in sorted(matches, key=lambda pair: _rank_pair(*pair), reverse=True):
            if child not in parents and parents.get(parent) is not child:
                parents[child] = parent
        pending = {column for pair in parents.items() for column in pair if not column.is_identifier}
        for candidate in pending:
            candidate.is_identifier = True
    return [Join(*child.reference, *parents[child].reference) for child in candidates if child in parents]


def _list_candidates(profile: TableProfile) -> Iterator[_Candidate]:
    """Yield the columns of `profile` whose kind and type a key can have."""
    declared = profile.table.constraints.columns if profile.table.constraints else {}
    findings = [
        finding
        for finding in profile.findings
        if finding.category not in _NON_KEY_CATEGORIES
        and (is_text(dtype := profile.columns[finding.name].dtype) or dtype.is_numeric())
        and not (finding.name in declared and isinstance(declared[finding.name].type, types.Enumeration))
    ]
    value_sets = collect_value_sets(
        {finding.name: profile.columns[finding.name] for finding in findings},
        is_complete=all(len(values) < SAMPLE_ROWS // 2 for values in profile.columns.values()),
    )
    for finding in findings:
        yield _Candidate(profile, finding, value_sets[finding.name], finding.kinds[0].is_personal)


def _is_eligible(child: _Candidate, parent: _Candidate) -> bool:
    """Return whether the kinds and the sampled values of `child` and `parent` allow a join."""
    if child is parent or (child.is_name_part and parent.is_name_part and _has_split_name(parent)):
        return False
    if _has_same_person_id_name(child, parent):
        return True
    if not (child.values.counts and parent.values.counts):
        return False
    if child.values.integers and not (child.is_identifier or child.finding.category == Category.OTHER):
        return False
    if not parent.is_identifier and not (
        parent.finding.category == Category.OTHER
        and parent.values.is_unique
        and parent.values.measure_shape_overlap(child.values) >= _MIN_SAME_SHAPE_FRACTION
    ):
        return False
    if child.profile is parent.profile:
        if child.finding.kinds == parent.finding.kinds and child.finding.kinds[0].is_personal:
            return False  # Two phone numbers of one person already agree, and are no join.
        if child.is_name_part or parent.is_name_part:
            return False
    elif not parent.values.is_complete:
        return may_contain(parent.values, child.values)
    return not parent.values.counts.keys().isdisjoint(child.values.probes)


def _has_split_name(candidate: _Candidate) -> bool:
    """Return whether the table of `candidate` has several name parts, which are replaced as one name."""
    return sum(finding.kinds[0].name in NAME_PART_KINDS for finding in candidate.profile.findings) > 1


def _has_same_person_id_name(child: _Candidate, parent: _Candidate) -> bool:
    """Return whether a kept column has the join name of another table's person id."""
    return (
        child.join_name == parent.join_name
        and child.profile is not parent.profile
        and parent.finding.kinds[0] is not OPAQUE_CODE  # Its header, such as `code`, names no entity.
        and (child.finding.category, parent.finding.category) == (Category.OTHER, Category.PERSON_ID)
    )


def _search_sampled_parents(pairs: Sequence[tuple[_Candidate, _Candidate]]) -> None:
    """Look the children of `pairs` up in the whole of each parent that was only sampled, one pass per table."""
    by_table: dict[Table, list[tuple[_Candidate, _Candidate]]] = defaultdict(list)
    for child, parent in pairs:
        if (
            not parent.values.is_complete
            and child.values.counts
            and parent.finding.name in parent.profile.table.schema
        ):
            by_table[parent.profile.table].append((child, parent))
    for table, table_pairs in by_table.items():
        columns = {parent.finding.name: parent.values for _, parent in table_pairs}
        search_table(table, columns, list({child.values for child, _ in table_pairs}))


def _is_join(child: _Candidate, parent: _Candidate, entities: set[str]) -> bool:
    """Return whether `child` refers to `parent`. `entities` are the singular names of the source's tables."""
    values, parent_values, header = child.values, parent.values, child.finding.header
    if _has_same_person_id_name(child, parent) and (
        not values.counts
        or not parent_values.counts
        or values.measure_containment(parent_values) > 0
        or (
            header.entity
            and header.entity == parent.finding.header.entity
            and values.measure_shape_overlap(parent_values) > 0
        )
    ):
        return True
    if not (values.counts and parent_values.counts):
        return False
    headers_agree = _do_headers_agree(child, parent)
    if values.integers and parent_values.integers:
        names_other_table = header.entity in entities - {parent.table_entity, parent.join_name}
        if names_other_table and header.is_key and values.integers[0] < _MIN_GLOBAL_ID:
            return False
        is_person_reference = header.is_person_key and parent.finding.category == Category.PERSON_ID
        return is_integer_contained(
            values,
            parent_values,
            headers_agree=headers_agree or (is_person_reference and child.profile is not parent.profile),
            row_keys=[column.values for column in (child, parent) if column.may_be_row_key],
        )
    if parent.is_name_part and not headers_agree:  # Colours, months and towns are names too.
        is_covered = 2 * len(values.counts) >= len(parent_values.counts)
        if not (is_covered and parent_values.is_unique):
            return False
    return is_text_contained(values, parent_values, headers_agree=headers_agree)


def _do_headers_agree(child: _Candidate, parent: _Candidate) -> bool:
    """Return whether the name of `child` refers to `parent` or to its table."""
    return child.profile is not parent.profile and (
        child.join_name == parent.join_name
        or (
            child.finding.header.entity == parent.table_entity
            and parent.is_identifier
            and parent.values.is_unique
        )
    )


def _rank_pair(child: _Candidate, parent: _Candidate) -> tuple[float, bool, bool, bool, int]:
    """Return a sort key that is highest for the most probable parent of `child`."""
    return (
        round(child.values.measure_containment(parent.values), 1) if child.values.counts else 0,
        _do_headers_agree(child, parent),
        parent.values.is_unique,
        parent.finding.kinds[0].is_personal,
        -len(parent.values.counts),
    )


def unify_joined_findings(profiles: list[TableProfile], joins: Sequence[Join]) -> list[TableProfile]:
    """Return `profiles` with one finding for each group of columns that `joins` and foreign keys connect."""
    findings = {
        ColumnRef(profile.table.name, finding.name): finding
        for profile in profiles
        for finding in profile.findings
    }

    def rank_finding(reference: ColumnRef) -> tuple[bool, bool, bool, int]:
        finding = findings[reference]
        return (
            finding.kinds[0].is_personal,
            finding.kinds[0] is not OPAQUE_CODE,
            not finding.doubtful,
            len(finding.kinds),
        )

    for group in group_joined_columns(joins, collect_metadata(profile.table for profile in profiles)):
        references = [reference for reference in group if reference in findings]
        leader = max(references, key=rank_finding)
        reason = Message("evidence.join", column=leader.column, table=leader.table)
        for reference in references:
            finding = findings[reference]
            findings[reference] = replace(
                findings[leader],
                name=reference.column,
                reason=finding.reason if finding.kinds == findings[leader].kinds else reason,
            )
    return [
        replace(
            profile,
            findings=[findings[ColumnRef(profile.table.name, finding.name)] for finding in profile.findings],
        )
        for profile in profiles
    ]


def find_person_tables(profiles: list[TableProfile]) -> set[str]:
    """Return the names of the tables that have a personal column, or that refer to a table that has one."""
    people = [
        profile
        for profile in profiles
        if any(
            finding.category.is_direct or finding.category in _PERSON_CATEGORIES
            for finding in profile.findings
        )
    ]
    keys = {key for profile in people for key in _get_key_names(profile)}
    names = {profile.table.name for profile in people}
    metadata = collect_metadata(profile.table for profile in profiles)

    def has_person_reference(profile: TableProfile) -> bool:
        """Return whether `profile` refers to a person table, by a foreign key or an undeclared column's name."""
        table = metadata.get(profile.table.name)
        references = table.foreign_keys if table else ()
        declared = {name for reference in references for name in reference.columns}
        return any(reference.table in names for reference in references) or any(
            get_join_name(profile.table, name) in keys for name in profile.columns if name not in declared
        )

    return names | {profile.table.name for profile in profiles if has_person_reference(profile)}


def _get_key_names(profile: TableProfile) -> set[str]:
    """Return the join names by which other tables may refer to the rows of `profile`."""
    first = [
        get_join_name(profile.table, finding.name)
        for finding in profile.findings[:1]
        if finding.header.is_key
    ]
    return {_get_entity_name(profile.table), *first}


def get_join_name(table: Table, column: str) -> str:
    """Return the entity that `column` refers to: `customer` for `customer_id`, or for `id` in `customers.csv`."""
    return analyze_header(column).entity or _get_entity_name(table)


def _get_entity_name(table: Table) -> str:
    """Return the singular name of `table`, without a file's extension or a database's schema."""
    stem = PurePosixPath(table.name).name.split(".")[-1 if collect_metadata([table]) else 0]
    return "_".join(analyze_header(stem).tokens).removesuffix("s")
