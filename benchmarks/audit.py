"""Time `veu audit`, inject leaks into a masked copy, and compare k, l and t with pycanon's.

python benchmarks/audit.py [--rows 1000000] [--adult adult.csv.gz]

The Adult census table, if given, is also audited as it is and at k = 10. It needs the column names used below.
"""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path

import polars as pl
from customers import write_customers
from measure import VEU, measure_command, measure_median_cost, prepare_peer_python

import veu

PYCANON_SCRIPT = """
import json, sys, pandas as pd
from pycanon import anonymity
path, quasi, sensitive, answers = sys.argv[1], sys.argv[2].split(","), sys.argv[3].split(","), sys.argv[4]
data = pd.read_csv(path, keep_default_na=False)
metrics = [anonymity.k_anonymity(data, quasi)]
for column in sensitive:
    metrics += [anonymity.l_diversity(data, quasi, [column]), anonymity.t_closeness(data, quasi, [column])]
json.dump([float(metric) for metric in metrics], open(answers, "w"))
"""
ADULT_QUASI_IDENTIFIERS = "age,education_num,workclass,marital_status,occupation,race,sex,native_country"


def inject_leaks(source: Path, copy: Path) -> None:
    """Inject each type of leak into `copy`, and print what the audit against `source` finds."""
    original, masked = (pl.read_csv(path, infer_schema=False) for path in (source, copy))
    target_index, donor_index = original.height // 3, original.height // 2

    def replace_cell(column: str, value: str) -> pl.DataFrame:
        return masked.with_columns(masked[column].clone().scatter(target_index, value))

    copies = {
        "nothing": masked,
        "a column left as it was": masked.with_columns(original["phone"]),
        "one real e-mail, in another's row": replace_cell("email", original["email"][donor_index]),
        "a name moved into another column": replace_cell("status", original["name"][donor_index]),
        "a CPF without punctuation, in its own row": replace_cell(
            "cpf", original["cpf"][target_index].replace(".", "")
        ),
        "a CPF with spaces, in another's row": replace_cell(
            "cpf", original["cpf"][donor_index].replace(".", " ")
        ),
    }
    for label, table in copies.items():
        findings = veu.audit(table.sample(fraction=1, shuffle=True, seed=0), original).tables[0].survivals
        leaks = {finding.column: finding.leaks for finding in findings if finding.leaks}
        print(
            f"  {label:45} leaks {leaks}, coincidences {sum(finding.coincidences for finding in findings):,}",
            flush=True,
        )


def compare_with_pycanon(title: str, path: Path, quasi: str, sensitive: str, directory: Path) -> None:
    """Print the k, l, t and cost of veu and of pycanon for the table at `path`."""
    command = [VEU, "audit", path, "--quasi", quasi, "--sensitive", sensitive, "--person", "", "--json"]
    table = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)["tables"][0]
    veu_metrics = [table["risk"]["k"], *(column[name] for column in table["sensitive"] for name in "lt")]
    python, results_path = prepare_peer_python("anonymity", "anjana==1.2.3"), directory / "answers.json"
    costs = (
        measure_command(*command),
        measure_command(python, "-c", PYCANON_SCRIPT, path, quasi, sensitive, results_path),
    )
    pycanon_metrics = json.loads(results_path.read_text())
    agree = all(abs(one - other) < 1e-9 for one, other in zip(veu_metrics, pycanon_metrics, strict=True))
    print(f"\n{title}: k, then l and t for {sensitive}. They {'agree' if agree else 'DIFFER'}.")
    for name, figures, cost in zip(("veu", "pycanon"), (veu_metrics, pycanon_metrics), costs, strict=True):
        print(
            f"  {name:9}{cost.seconds:7.1f} s{cost.megabytes:6.0f} MB ",
            *(f"{figure:.6g}" for figure in figures),
            flush=True,
        )


def main(row_count: int, adult: Path | None, directory: Path) -> None:
    source, copy, generalized = (
        directory / name for name in ("customers.csv", "copy.csv", "generalized.csv")
    )
    write_customers(source, row_count)
    measure_command(VEU, "mask", source, copy)
    for title, options in (("alone", []), ("against the original", ["--original", source])):
        cost = measure_median_cost(3, VEU, "audit", copy, *options)
        print(f"{row_count:,} rows, {title:22}{cost.seconds:6.1f} s{cost.megabytes:6.0f} MB", flush=True)
    print("\nInjected into a shuffled copy:")
    inject_leaks(source, copy)

    measure_command(VEU, "mask", source, generalized, "--k", 500)
    compare_with_pycanon("The customers at k = 500", generalized, "birth_date,city", "status", directory)
    if adult:
        compare_with_pycanon(
            "Adult as it is", adult, "race,sex", "income,hours_per_week,occupation", directory
        )
        measure_command(
            VEU, "mask", adult, generalized, "--k", 10, "--quasi", ADULT_QUASI_IDENTIFIERS, "--overwrite"
        )
        compare_with_pycanon(
            "Adult at k = 10",
            generalized,
            ADULT_QUASI_IDENTIFIERS,
            "income,hours_per_week,relationship",
            directory,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--adult", type=Path)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        main(arguments.rows, arguments.adult, Path(name))
