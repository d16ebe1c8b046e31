"""Run the mask job, audit its output and name the downloads."""

import shlex
import shutil
import tempfile
import zipfile
from dataclasses import dataclass
from pathlib import Path, PurePath

from veu.database_url import is_url, redact_url
from veu.io import Progress, RenamedLocation, open_source
from veu.io.formats import FileName
from veu.pipeline.mask import MaskJob, MaskResult, open_mask_job
from veu.pipeline.report import build_mask_report
from veu.plan import Anonymity
from veu.planning.binding import get_layouts
from veu.planning.compiled_plan import MaskOptions
from veu.planning.personal_headers import rename_in_plan
from veu.report.records import Report
from veu.web.plan_editor import PlanEditor
from veu.web.sources import InputSource, UploadedSource, escape_leading_dash, get_extension


@dataclass(frozen=True)
class OutputOptions:
    """The user's settings other than the plan."""

    anonymity: Anonymity
    plan_name: str | None
    key_name: str | None
    database: str
    """The URL of an empty database to copy into, or "" for a download."""
    keep_names: bool = False
    """Whether the user has declared that no header or file name is a person's."""


@dataclass(frozen=True)
class Download:
    path: Path
    name: str


@dataclass(frozen=True)
class MaskOutput:
    """A finished copy, with its downloads and the command that reproduces it."""

    directory: Path
    result: MaskResult
    location: str
    """The path or URL to open. It is never displayed."""
    label: str
    downloads: dict[str, Download]
    command: str
    unique_fraction: float | None
    """The highest fraction of unique people in any table. None without quasi-identifiers."""

    @property
    def redacted_cell_count(self) -> int:
        return sum(table.counts.redacted_cells.total() for table in self.result.tables.values())

    def remove(self) -> None:
        shutil.rmtree(self.directory, ignore_errors=True)


def create_output(
    source: InputSource,
    editor: PlanEditor,
    output_options: OutputOptions,
    temporary_directory: Path,
    progress: Progress,
) -> MaskOutput:
    """Mask `source` into a new subdirectory of `temporary_directory`, which is removed on failure."""
    directory = Path(tempfile.mkdtemp(dir=temporary_directory))
    try:
        with source.rewrite_error_paths():
            return _write_output(source, editor, output_options, directory, progress)
    except BaseException:
        shutil.rmtree(directory, ignore_errors=True)
        raise


def audit_output(source: InputSource, copy: MaskOutput, progress: Progress) -> Report:
    """Return the report on `copy`. The key counts as kept, since it is downloadable as long as the copy is."""
    with (
        source.rewrite_error_paths(),
        open_source(source.location, get_layouts(copy.result.compiled.plan)) as opened_source,
    ):
        return build_mask_report(
            MaskJob(opened_source, copy.result.compiled),
            copy.result,
            copy.location,
            key_kept=True,
            progress=progress,
        )


def _write_output(
    source: InputSource,
    editor: PlanEditor,
    output_options: OutputOptions,
    directory: Path,
    progress: Progress,
) -> MaskOutput:
    stem, extension = source.stem, _choose_extension(source)
    output_path, name = (
        directory / f"copy{extension}",
        f"{stem}.safe{extension}" if extension else f"{stem}-safe",
    )
    plan = Download(directory / "plan", f"{stem}.toml")
    key = Download(directory / "key", output_options.key_name or f"{stem}.key")
    saved_plan = editor.plan if output_options.keep_names else rename_in_plan(editor.plan, editor.names.hide)
    saved_plan.save(plan.path)
    editor.key.save(key.path)
    with open_mask_job(
        source.location, saved_plan, editor.key, MaskOptions(anonymity=output_options.anonymity)
    ) as job:
        result = job.mask(
            output_options.database or output_path,
            overwrite=False,
            progress=progress,
        )

    downloads, names = {"plan": plan, "key": key}, {output_path: name}
    if output_path.is_dir():
        names = _get_download_names(output_path, source)
        downloads["copy"] = Download(_write_zip(names, directory / "copy.zip"), f"{name}.zip")
    elif not output_options.database:
        downloads["copy"] = Download(output_path, name)
    label = redact_url(output_options.database) or name
    arguments = [
        "veu",
        "mask",
        escape_leading_dash(source.argument),
        escape_leading_dash(label),
        "--plan",
        plan.name,
    ]
    arguments += [
        "--key-file",
        key.name,
        *["--k", str(output_options.anonymity.k)] * bool(output_options.anonymity),
    ]
    unique_fraction = max((risk.unique_share for risk in result.risks.values()), default=None)
    location = output_options.database or RenamedLocation(output_path, names)
    return MaskOutput(directory, result, location, label, downloads, shlex.join(arguments), unique_fraction)


def _choose_extension(source: InputSource) -> str:
    """Return the output's extension. For a database server it is `.csv`, which gives a directory of CSV files."""
    if is_url(source.location):
        return ".csv"
    if Path(source.location).is_dir():
        return ""
    return ".db" if source.is_sqlite else get_extension(FileName.from_path(Path(source.location)).output_name)


def _get_download_names(directory: Path, source: InputSource) -> dict[Path, str]:
    """Return a name for each file in `directory`: for an upload, its original stem and the new extension."""
    if not isinstance(source, UploadedSource):
        return {path: path.name for path in sorted(directory.iterdir())}
    stems = {
        FileName.from_path(path).stem: FileName.from_path(PurePath(name)).stem
        for path, name in source.names.items()
    }
    names = {path: FileName.from_path(path) for path in sorted(directory.iterdir())}
    return {path: stems[name.stem] + get_extension(name) for path, name in names.items()}


def _write_zip(names: dict[Path, str], target: Path) -> Path:
    with zipfile.ZipFile(target, "x", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for path, name in names.items():
            archive.write(path, name)
    return target
