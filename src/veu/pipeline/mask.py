"""`veu mask` and `veu unmask`, from a source to a destination. The command line and the web UI share this."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import polars as pl

from veu.actions.keep import Copy, Keep
from veu.auditing.records import Audit, RiskMetrics
from veu.crypto.key import Key
from veu.errors import VeuError
from veu.io import Progress, Source, TableTransform
from veu.io.databases.errors import format_skip_message
from veu.pipeline.dp.noise import NoiseCost, charge_budget, complete_noise_layouts, compute_noise_costs
from veu.pipeline.loop import copy_source
from veu.pipeline.outputs import validate_output_path
from veu.pipeline.transform import TableResult, create_measured_transform, create_transform, fit_anonymizers
from veu.plan import Join, Plan
from veu.planning.binding import BoundPlan, bind_plan, get_layouts, open_with_layouts, resolve_table_names
from veu.planning.compiled_plan import CompiledPlan, MaskOptions, compile_plan
from veu.planning.constraints import validate_constraints
from veu.planning.inference import Scan, infer_plan
from veu.planning.joined_rules import describe_lost_joins
from veu.planning.joins import infer_joins
from veu.planning.personal_headers import find_personal_sheets, find_source_names, validate_names
from veu.planning.positions import PersonalNames
from veu.planning.profiling import TableProfile, open_and_profile_source, profile_tables
from veu.planning.rekey_checks import validate_rekey_checks
lazy from veu.anonymity.recoding import TableAnonymizer
lazy from veu.dp.budget import Budget, BudgetStatement


@dataclass(frozen=True)
class MaskResult:
    """What one run wrote. It stays valid after the source is closed."""

    compiled: CompiledPlan
    """As it was applied."""
    row_count: int
    skipped: Sequence[str]
    """One message for each object that is omitted from the copy."""
    tables: Mapping[str, TableResult] = field(default_factory=dict)
    """For the tables whose rows were masked."""
    losses: Sequence[NoiseCost] = ()
    """What each `noise` rule cost in privacy."""
    statement: BudgetStatement | None = None
    """The budget after it was charged."""
    lost_joins: Sequence[str] = ()
    """One message for each inferred join that the copy lacks."""

    @property
    def anonymizers(self) -> dict[str, TableAnonymizer]:
        """For the tables that were made k-anonymous."""
        return {name: table.anonymizer for name, table in self.tables.items() if table.anonymizer}

    @property
    def risks(self) -> dict[str, RiskMetrics]:
        """For the tables that have quasi-identifiers."""
        return {name: table.risk for name, table in self.tables.items() if table.risk}


@dataclass(frozen=True)
class MaskJob:
    """An open source with a plan that was compiled against it."""

    source: Source
    compiled: CompiledPlan
    profiles: list[TableProfile] | None = None
    scan: Scan | None = None
    """The scan of `profiles`. Both are None if a plan was given."""
    names: PersonalNames = field(default_factory=PersonalNames)
    """The personal names of the source, which no message may show."""
    messages: Sequence[str] = ()
    """One for each rule of the plan that was reclassified."""

    def validate_schema(self, destination: str | Path) -> CompiledPlan:
        """Return the plan for `destination`. Raise `VeuError` if it is a database whose constraints the plan breaks."""
        if not self.source.create_sink(str(destination), overwrite=False).is_database:
            return self.compiled
        compiled = self.compiled.apply_range_checks(tables := self.source.tables)
        validate_constraints(compiled.tables, tables)
        validate_rekey_checks(compiled.maskers, tables)
        return compiled

    def has_undeclared_identifiers(self) -> bool:
        """Return whether a given plan keeps a column of direct identifiers, with a rule that names another kind."""
        if self.scan:
            return False
        tables = [table for table in self.source.tables if table.name in self.compiled.maskers]
        return any(
            finding.category.is_direct
            and (rule := self.compiled.tables[name].columns.get(finding.name))
            and rule.preserves_values
            and not isinstance(rule, Copy)
            and finding.category not in [kind.category for kind in rule.kinds]
            for name, findings in infer_plan(profile_tables(tables)).findings.items()
            for finding in findings
        )

    def has_unplanned_leaks(self, audit: Audit) -> bool:
        """Return whether `audit` found a leak outside the columns that the plan keeps under a personal kind."""
        planned_count = sum(
            finding.leaks
            for table in audit.tables
            if (table_plan := self.compiled.tables.get(table.original))
            for finding in table.survivals
            if (rule := table_plan.columns.get(finding.column))
            and isinstance(rule, Keep)
            and rule.kinds[0].is_personal
        )
        return audit.leaks > planned_count

    def preview(self, row_count: int) -> Iterator[tuple[str, pl.DataFrame]]:
        """Yield the name and the first `row_count` masked rows of each table."""
        compiled = self.compiled.with_value_index(self.source.tables)
        recodings = fit_anonymizers(compiled, self.source.tables)
        for table in self.source.tables:
            if table.name in compiled.maskers:
                transform = create_transform(compiled, table, recodings.get(table.name))
                yield table.name, transform.transform_batch(table.head(row_count))

    def mask(
        self,
        destination: str | Path,
        *,
        overwrite: bool,
        progress: Progress,
        budget: Budget | None = None,
        input_paths: Iterable[Path | None] = (),
    ) -> MaskResult:
        """Validate `destination`, charge `budget` for any noise, and write the masked copy.

        Raise `VeuError` if `destination` is one of `input_paths`, a key or a budget.
        """
        validate_output_path(Path(destination), *input_paths)
        compiled, tables = self.validate_schema(destination), self.source.tables
        sink = self.source.create_sink(str(destination), overwrite=overwrite)
        sink.validate()
        losses = compute_noise_costs(self.source, compiled.tables)
        indexed = compiled.with_value_index(tables)
        recodings = fit_anonymizers(
            indexed, tables, typed=sink.is_database, advance=lambda rows: progress(rows, 0)
        )
        measured = {
            table.name: create_measured_transform(indexed, table, recodings.get(table.name))
            for table in tables
            if table.name in compiled.maskers
        }
        statement = charge_budget(losses, budget) if budget and losses else None
        sheet_names = find_personal_sheets(self.names, tables)
        transforms = {
            name: replace(transform, sheet_names=sheet_names) for name, (transform, _) in measured.items()
        }
        generalized = {(name, column) for name, recoding in recodings.items() for column in recoding.columns}
        messages = describe_lost_joins(compiled.tables, self._get_joins(), generalized)
        lost_joins = list(map(self.names.hide, messages))
        row_count = copy_source(self.source, sink, transforms, progress)
        results = {name: get_result() for name, (_, get_result) in measured.items()}
        return MaskResult(
            compiled, row_count, self._list_skipped() + sink.skipped, results, losses, statement, lost_joins
        )

    def unmask(self, destination: str | Path, *, overwrite: bool, progress: Progress) -> MaskResult:
        """Write a copy of the masked source in which the reversible rules are undone."""
        compiled = self.compiled.apply_range_checks(self.source.tables)
        sink = self.source.create_sink(str(destination), overwrite=overwrite)
        transforms = {name: TableTransform(masker.unmask) for name, masker in compiled.maskers.items()}
        row_count = copy_source(self.source, sink, transforms, progress)
        return MaskResult(compiled, row_count, self._list_skipped() + sink.skipped)

    def _get_joins(self) -> Sequence[Join]:
        """Return the joins that the plan lists. Infer them for a plan of several tables that has no such list."""
        tables = [table for table in self.source.tables if table.name in self.compiled.maskers]
        if self.compiled.plan.joins is None and len(tables) > 1:
            with suppress(VeuError):  # A plan may copy a document that is too complex to scan.
                return infer_joins(profile_tables(tables))
        return self.compiled.plan.joins or ()

    def _list_skipped(self) -> list[str]:
        emptied = [name for name, table in self.compiled.tables.items() if not table.rows]
        return self.source.skipped + [
            format_skip_message(f"The rows of {name}", "the plan says so") for name in emptied
        ]


@contextmanager
def open_mask_job(
    location: str | Path,
    plan: Plan | None,
    key: Key | None,
    options: MaskOptions | None = None,
    *,
    masked: bool = False,
    keep_names: bool = False,
) -> Iterator[MaskJob]:
    """Open a source for masking, or for unmasking if it is `masked`.

    Without a `plan`, infer one. Without a `key`, generate one, or raise `VeuError` if `plan` pins a key.
    Also raise it if the copy would have a header or name that identifies a person, unless `keep_names`.
    """
    with ExitStack() as stack:
        if plan:
            plan.verify_key(key)
            named_plan = resolve_table_names(location, plan)
            layouts = get_layouts(named_plan) | (
                {} if masked else complete_noise_layouts(location, named_plan)
            )
            source, profiles, scan = stack.enter_context(open_with_layouts(location, layouts)), None, None
            bound = bind_plan(plan, source.tables, location, masked=masked)
        else:
            source, profiles = stack.enter_context(open_and_profile_source(location))
            scan = infer_plan(profiles)
            bound = BoundPlan(scan.plan, find_source_names(source.tables, location, profiles=profiles))
        compiled = compile_plan(bound.plan, source.tables, key or Key.generate(), options, masked=masked)
        names = PersonalNames() if keep_names else bound.names
        if not masked:
            validate_names(names, source.tables, compiled.tables, source)
        yield MaskJob(source, compiled, profiles, scan, names, bound.messages)
