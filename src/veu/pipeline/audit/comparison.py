"""`veu audit --original`: read the original for its personal values, then search the copy for them."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import polars as pl
from msgspec.structs import replace

from veu.actions.keep import Json
from veu.auditing.batch_summary import BatchSummarizer, BatchSummary
from veu.auditing.columns import NumericScale, TableDigest, infer_scale
from veu.auditing.identifiers import list_identifiers
from veu.auditing.leaks import find_leaks
from veu.auditing.matches import TableComparison
from veu.auditing.mentions import MentionFinder, confirm_mentions
from veu.auditing.original_hashes import HashPrefilter, OriginalValueHashes
from veu.auditing.pairing import RowPairing, pair_rows
from veu.auditing.records import Audit, LeakFinding, TableAudit, UnverifiedItem
from veu.auditing.relatedness import validate_relatedness
from veu.auditing.risk import RiskAccumulator
from veu.auditing.roles import is_generalized
from veu.auditing.survivors import check_surviving_columns, find_surviving_rows
from veu.auditing.utility import measure_utility
from veu.crypto.key import Key
from veu.detect.header_analysis import analyze_header
from veu.kinds import Category
from veu.pipeline.audit.labels import find_name_positions, find_title_leaks
from veu.pipeline.audit.reader import Rules, TableReader
from veu.pipeline.audit.tables import find_contained_columns, measure_joins, pair_tables
from veu.plan import Plan
from veu.planning.joins import get_join_name
from veu.planning.profiling import TableProfile

_PERSON_CATEGORIES = {Category.PERSON_NAME, Category.EMAIL, Category.NATIONAL_ID, Category.PERSON_ID}
_TRIAL_KEY = Key(b"for trial stand-ins in an audit.")


class SourceComparison:
    """Compares `copies` with the original `tables`, which have `rules`."""

    def __init__(
        self,
        tables: Sequence[TableProfile],
        copies: Sequence[TableProfile],
        rules: Mapping[str, Rules],
        plan: Plan,
        partition_count: int = 1,
        *,
        has_plan: bool = False,
    ) -> None:
        self._tables, self._copies, self._rules = tables, copies, rules
        self._config, self._partition_count = plan.create_surrogate_config(_TRIAL_KEY), partition_count
        self._sources = pair_tables(copies, tables)
        self._scales = {table.table.name: _infer_scales(table, rules[table.table.name]) for table in tables}
        self._plan = plan
        # A plan that spells out a personal header or table name accepts it.
        self._name_positions = {} if has_plan or partition_count > 1 else find_name_positions(copies, tables)
        self._mentions: dict[str, list[LeakFinding]] = {}
        self._digests: dict[str, TableDigest] = {}
        self._value_hashes: list[OriginalValueHashes] = []

    def get_copy_rules(self, copy: str, inferred: Rules) -> Rules:
        """Return the original's rule for each column of the table `copy`, or else its `inferred` rule."""
        original_rules = self._rules[source.table.name] if (source := self._sources.get(copy)) else {}
        return {
            column: rule
            if Json in (type(rule), type(original_rules.get(column)))
            else original_rules.get(column, rule)
            for column, rule in inferred.items()
        }

    def compare(
        self,
        rules: Mapping[str, Rules],
        accumulators: Mapping[str, RiskAccumulator],
        table_reader: TableReader,
    ) -> Audit:
        for table in (profile.table for profile in self._tables):
            summarizer, summary = (
                BatchSummarizer(self._rules[table.name], self._scales[table.name], self._config),
                BatchSummary(),
            )
            table_reader.read_table(table, summarizer.summarize_original, summary.extend)
            self._digests[table.name] = summarizer.build_digest(table.name, summary)
            self._value_hashes += summarizer.build_value_hashes(table.name, summary)
        prefilter = HashPrefilter(self._value_hashes)
        searched = [
            self._search_table(
                copy, rules[copy.table.name], accumulators[copy.table.name], prefilter, table_reader
            )
            for copy in self._copies
        ]
        copies = {audit.original: comparison.copy for audit, comparison in searched}
        audits = [
            self._add_utility(audit, copies | {audit.original: comparison.copy})
            for audit, comparison in searched
        ]
        person_tables = self._find_person_tables(audits)
        tables = tuple(
            self._add_survivors(copy, audit, comparison, rules[audit.name], audit.original in person_tables)
            for copy, audit, (_, comparison) in zip(self._copies, audits, searched, strict=True)
        )
        leak_count = sum(finding.leaks for table in tables for finding in table.survivals)
        if (
            not leak_count
            and self._partition_count == 1
            and any(table.row_count for table in self._digests.values())
        ):
            validate_relatedness([comparison for _, comparison in searched])
        return Audit(tables, True, leak_count)

    def _find_person_tables(self, audits: Sequence[TableAudit]) -> set[str]:
        """Return the original tables that identify people and not organizations, and those that refer to one."""
        names = set()
        for name, rules in self._rules.items():
            categories = {rule.kinds[0].category for rule in rules.values()}
            if categories & _PERSON_CATEGORIES and Category.ORGANIZATION not in categories:
                names.add(name)
        references = {
            audit.original: {join.table for join in audit.utility.joins} for audit in audits if audit.utility
        }
        for table in self._tables:  # A database need not declare that `user_id` refers to `users`.
            entities = {
                get_join_name(table.table, name) for name in table.columns if analyze_header(name).is_key
            }
            references.setdefault(table.table.name, set()).update(
                parent.table.name for parent in self._tables if get_join_name(parent.table, "id") in entities
            )
        while children := {name for name, parents in references.items() if parents & names} - names:
            names |= children
        return names

    def _add_survivors(
        self,
        copy: TableProfile,
        audit: TableAudit,
        comparison: TableComparison,
        rules: Rules,
        is_about_people: bool,
    ) -> TableAudit:
        """Return `audit` with the survivals that the scan does not predict, and with what is unverified."""
        results: list[LeakFinding | UnverifiedItem] = []
        declared: frozenset[str] = frozenset()
        if source := self._sources.get(audit.name):
            planned = self._plan.get_table_plan(audit.original, alone=len(self._tables) == 1)
            declared = planned.declared_other if planned else declared
            results += self._find_key_leaks(source, comparison)
            results += check_surviving_columns(comparison, source.columns, is_about_people=is_about_people)
        findings = [
            finding
            for finding in audit.survivals
            if not (finding.column == finding.original_column in declared)
        ]
        settled = {finding.column for finding in findings if finding.leaks} | declared
        unverified = [UnverifiedItem(name, "declared") for name in copy.columns if name in declared]
        for result in (*self._mentions[audit.name], *results):
            if result.column in settled:
                continue
            settled.add(result.column)
            if isinstance(result, LeakFinding):
                findings.append(result)
            else:
                unverified.append(result)
        if audit.rows and not (comparison.pairing.original_rows >= 0).any():
            unverified.append(UnverifiedItem("", "unpaired"))
        identifiers = list_identifiers(copy.columns, rules, leak_findings=findings)
        if source:
            findings += find_title_leaks(copy.table, source.table, MentionFinder(rules, self._value_hashes))
        findings += [
            LeakFinding(position, audit.original, position, "other", 1, 0)
            for name in (audit.name, *copy.table.schema)
            if (position := self._name_positions.get(name))
        ]
        return replace(
            audit, identifiers=identifiers, survivals=tuple(findings), unverified=tuple(unverified)
        )

    def _find_key_leaks(self, source: TableProfile, comparison: TableComparison) -> Iterator[LeakFinding]:
        """Yield a finding for each surviving column of `source` that has the identifiers of another table."""
        for name, table, target in find_contained_columns(source, self._tables, self._digests):
            key, column = self._digests[table].columns[target], comparison.copy.columns.get(name)
            if column and not column.is_personal and len(rows := find_surviving_rows(comparison, column)):
                yield LeakFinding.from_rows(name, table, target, key.rule.kinds[0].name, rows)

    def _search_table(
        self,
        copy: TableProfile,
        rules: Rules,
        accumulator: RiskAccumulator,
        prefilter: HashPrefilter,
        table_reader: TableReader,
    ) -> tuple[TableAudit, TableComparison]:
        name = copy.table.name
        source = self._sources[name].table.name if name in self._sources else ""
        generalized = frozenset(column for column, values in copy.columns.items() if is_generalized(values))
        summarizer, summary = (
            BatchSummarizer(rules, self._scales.get(source, {}), self._config, generalized),
            BatchSummary(),
        )

        def process_batch(batch: pl.DataFrame) -> BatchSummary:
            accumulator.add_batch(batch)
            batch_summary = summarizer.summarize_copy(batch, prefilter)
            for column, frame in MentionFinder(rules, self._value_hashes).find_in_batch(batch):
                batch_summary.mentions[column].append(frame)
            return batch_summary

        table_reader.read_table(copy.table, process_batch, summary.extend)
        digest, original = summarizer.build_digest(name, summary), self._digests.get(source)
        hits = {column: pl.concat(frames) for column, frames in summary.hits.items()}
        pairing = pair_rows(digest, original) if original else RowPairing(np.full(digest.row_count, -1))
        comparison = TableComparison(digest, hits, original, pairing, self._partition_count)
        mentions = {column: pl.concat(frames) for column, frames in summary.mentions.items()}
        batches = self._sources[name].table.read_frames() if source else ()
        self._mentions[name] = list(
            confirm_mentions(mentions, comparison, batches, self._rules.get(source, {}))
        )
        findings = tuple(find_leaks(comparison, self._value_hashes))
        return replace(accumulator.build_table_audit(name), original=source, survivals=findings), comparison

    def _add_utility(self, audit: TableAudit, copies: Mapping[str, TableDigest]) -> TableAudit:
        if not audit.original:
            return audit
        joins = tuple(measure_joins(self._sources[audit.name], self._tables, self._digests, copies))
        return replace(
            audit, utility=measure_utility(copies[audit.original], self._digests[audit.original], joins)
        )


def _infer_scales(table: TableProfile, rules: Rules) -> dict[str, NumericScale]:
    columns = table.columns.items()
    return {
        name: infer_scale(values, rules[name]) for name, values in columns if not values.dtype.is_nested()
    }
