"""`--report` and `--json`: build the report on a masked copy and save it."""

import hashlib
import os
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

import msgspec

from veu.auditing.records import Audit
from veu.errors import VeuError
from veu.files import describe_os_error, write_atomically
from veu.i18n import Language
from veu.io import Progress
from veu.io.content import STANDARD_STREAM
from veu.pipeline.audit import audit_profiles
from veu.pipeline.audit.tables import pair_tables
from veu.pipeline.mask import MaskJob, MaskResult
from veu.pipeline.outputs import validate_outputs
from veu.pipeline.report_columns import build_column_reports, iterate_private_values
from veu.plan import Plan
from veu.planning.inference import Scan, infer_plan
from veu.planning.profiling import TableProfile, open_and_profile_source, profile_tables
from veu.report.law import find_provisions
from veu.report.names import find_personal_names, replace_names
from veu.report.records import MaskingSummary, PrivacyLoss, Report, TableReport, determine_outcome
lazy from veu.report.page import render_report

_MAX_FILE_NAME_BYTES = 255


def validate_report_path(path: Path, *sources: str | Path | None, overwrite: bool) -> None:
    """Raise `VeuError` unless `path` is a writable HTML file outside `sources`, which include the copy."""
    if path.suffix.lower() not in (".html", ".htm"):
        raise VeuError(f"{path}: a report is a web page. End its name in .html.")
    if len(os.fsencode(path.name)) > _MAX_FILE_NAME_BYTES:
        raise VeuError(f"{path}: the name is too long. Choose a shorter one.")
    if any(source and path.resolve().is_relative_to(Path(source).resolve()) for source in sources):
        raise VeuError(f"{path}: is part of the source or of the copy. Put the report somewhere else.")
    validate_outputs(path, inputs=sources, overwrite=overwrite)
    try:
        tempfile.TemporaryFile(dir=path.parent).close()
    except OSError as error:
        raise VeuError(
            f"{path}: cannot be written ({describe_os_error(error)}). Choose another directory."
        ) from None


def build_mask_report(
    job: MaskJob,
    result: MaskResult,
    destination: str | Path,
    *,
    key_kept: bool,
    progress: Progress = lambda row_count, fraction: None,
) -> Report:
    """Audit the copy at `destination` against the source of `job`, which must be open. Reuse the job's scan."""
    compiled, originals = result.compiled, job.profiles or profile_tables(job.source.tables)
    applied = replace(compiled.plan, tables=dict(compiled.tables), profiles={})
    with open_and_profile_source(destination) as (_, copies):
        scans = infer_plan(copies), job.scan or infer_plan(originals)
        audit = audit_profiles(
            copies,
            originals,
            plan=applied,
            progress=progress,
            inferred_plans=(scans[0].plan, scans[1].plan),
            **_get_role_options(result, copies, originals),
        )
    anonymity = compiled.options.anonymity
    masking = MaskingSummary(
        "kept" if key_kept else "forgotten",
        compiled.options.profile,
        anonymity.k if anonymity.k > 1 else None,
        tuple(PrivacyLoss(loss.column, loss.epsilon, loss.delta, loss.per) for loss in result.losses),
    )
    return _build_report(
        audit,
        copies,
        originals,
        scans,
        result,
        plan=compiled.plan.fingerprint,
        sha256=_compute_sha256(destination),
        masking=masking,
        skipped=len(result.skipped),
    )


def build_audit_report(
    source: str | Path, original: str | Path | None = None, *, plan: Plan | None = None, **options: Any
) -> Report:
    """Audit `source` and add the scan's findings. `options` are those of `audit`."""
    if source == original == STANDARD_STREAM:
        raise VeuError("Standard input can be read only once. Name a file for the copy or for the original.")
    with ExitStack() as stack:
        copy_source, copies = stack.enter_context(open_and_profile_source(source))
        originals = None if original is None else stack.enter_context(open_and_profile_source(original))[1]
        scans = infer_plan(copies), infer_plan(originals or [])
        audit = audit_profiles(
            copies, originals, plan=plan, inferred_plans=(scans[0].plan, scans[1].plan), **options
        )
    return _build_report(
        audit,
        copies,
        originals or [],
        scans,
        None,
        plan=plan and plan.fingerprint,
        sha256=_compute_sha256(source),
        skipped=len(copy_source.skipped),
    )


def save_report(report: Report, path: Path, language: Language = "en", *, overwrite: bool = False) -> None:
    """Render `report` as HTML in `language` and write it atomically to `path`."""
    with write_atomically(path, overwrite=overwrite) as temporary_path:
        # A file's name may contain undecodable bytes.
        temporary_path.write_text(render_report(report, language), encoding="utf-8", errors="replace")


def _build_report(
    audit: Audit,
    copies: Sequence[TableProfile],
    originals: Sequence[TableProfile],
    scans: tuple[Scan, Scan],
    result: MaskResult | None,
    **fields: Any,
) -> Report:
    """Combine `audit` with the `scans` and `result`, redacting names that contain personal data."""
    original_profiles, copy_profiles = (
        {profile.table.name: profile for profile in side} for side in (originals, copies)
    )
    copy_findings, original_findings = (scan.findings for scan in scans)
    tables = []
    for table in audit.tables:
        if table.original:
            profile, findings = original_profiles[table.original], original_findings[table.original]
        else:
            profile, findings = copy_profiles[table.name], copy_findings[table.name]
        columns = build_column_reports(profile, findings, table, result)
        tables.append(TableReport(**msgspec.structs.asdict(table), columns=columns))

    profiles = [*originals, *copies]
    groups = [list(original_profiles), list(copy_profiles), *(list(profile.columns) for profile in profiles)]
    groups += [[column.name for column in table.columns] for table in tables]
    personal = find_personal_names(groups, iterate_private_values(originals or copies))
    report = Report(
        tables=tuple(tables),
        compared=audit.compared,
        leaks=audit.leaks,
        verdict=determine_outcome(audit),
        made=datetime.now(UTC).isoformat(timespec="seconds"),
        veu=version("veu"),
        laws=find_provisions([column for table in tables for column in table.columns]),
        hidden=len(personal),
        **fields,
    )
    return replace_names(report, {name: f"***{number}" for number, name in enumerate(personal, 1)})


def _get_role_options(
    result: MaskResult, copies: Sequence[TableProfile], originals: Sequence[TableProfile]
) -> dict[str, Any]:
    """Return the column roles that a run with --k used, including user-named ones, as audit options."""
    if not result.anonymizers:
        return {}
    pairs = pair_tables(copies, originals).items()
    roles = {
        copy: result.tables[profile.table.name].roles
        for copy, profile in pairs
        if profile.table.name in result.tables
    }
    return {
        role: [
            f"{copy}.{name}" if len(copies) > 1 else name
            for copy in roles
            for name in getattr(roles[copy], role)
        ]
        or None
        for role in ("quasi", "sensitive", "person")
    }


def _compute_sha256(location: str | Path) -> str | None:
    if not Path(location).is_file():
        return None
    with Path(location).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
