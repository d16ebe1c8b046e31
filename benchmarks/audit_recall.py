"""Measure how many leaky copies `veu audit` flags, and how many clean copies it passes.

python benchmarks/audit_recall.py CASES old/bin/veu new/bin/veu [--copies DIRECTORY]

The first command masks each case of the groups `leaks` and `precision`, and the second audits the copy. CASES is a
directory with `cases.toml` and `check.py`, whose expectations decide whether a copy leaks.
"""

import argparse
import runpy
import shlex
import sqlite3
import subprocess
import tempfile
from collections import Counter
from pathlib import Path


def measure_cases(
    case_directory: Path, mask_command: str, audit_command: str, copies: Path
) -> Counter[tuple[bool, int]]:
    """Return the number of copies by whether they leak and the audit's exit status. Reuse those in `copies`."""
    check, counts = runpy.run_path(str(case_directory / "check.py")), Counter[tuple[bool, int]]()
    for case in check["load_cases"](case_directory):
        if case["group"] not in ("leaks", "precision"):
            continue
        directory = copies / Path(case["source"]).name.split(".")[0]
        directory.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory() as work_directory:
            source = check["prepare_source"](case, case_directory, Path(work_directory))
            copy = directory / f"masked{case.get('output_suffix', source.suffix)}"
            if not copy.exists():
                check["run_mask"](mask_command, case, source, directory)
            if not copy.exists():
                continue
            try:
                is_leaky = any(
                    text.startswith("LEAK") for text in check["find_failures"](case, source, copy, "")
                )
            except sqlite3.OperationalError:
                print(f"{case['source']}: skipped, since the copy lacks an expected column")
                continue
            options = ["--plan", str(directory / "plan.toml")] * ("rules" in case)
            arguments = [*shlex.split(audit_command), "audit", str(copy), "--original", str(source), *options]
            status = subprocess.run(arguments, capture_output=True, check=False).returncode
        counts[is_leaky, status] += 1
        if status != is_leaky:
            print(
                f"{case['source']}: {'leaky' if is_leaky else 'clean'} copy, exit status {status}", flush=True
            )
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", type=Path)
    parser.add_argument("mask_command", help="the path of the veu executable that makes the copies")
    parser.add_argument("audit_command", help="the veu command that audits them")
    parser.add_argument("--copies", type=Path, help="a directory in which to keep the copies for later runs")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        copies = options.copies or Path(directory)
        counts = measure_cases(options.cases.resolve(), options.mask_command, options.audit_command, copies)
    leaky_count = sum(count for (is_leaky, _), count in counts.items() if is_leaky)
    print(f"Flagged {counts[True, 1]} of {leaky_count} leaky copies.")
    print(f"Passed {counts[False, 0]} of {counts.total() - leaky_count} clean copies.")


if __name__ == "__main__":
    main()
