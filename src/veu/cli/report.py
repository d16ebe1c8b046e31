"""Report output shared by `veu mask` and `veu audit`."""

import json
from pathlib import Path

from veu.cli.terminal import print_message
from veu.i18n import Language
from veu.pipeline.report import save_report
from veu.report.records import Report


def emit_report(
    report: Report, path: Path | None, language: Language, *, as_json: bool, overwrite: bool
) -> None:
    """Save `report` to `path` and print it as JSON, as requested."""
    if path:
        save_report(report, path, language, overwrite=overwrite)
        print_message(f"Wrote the report to {path}.")
    if as_json:
        print(json.dumps(report.to_dict(), indent=2))
