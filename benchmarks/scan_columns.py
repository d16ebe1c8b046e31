"""Recall and precision of the scan on labelled tables, with and without their headers, beside presidio-structured.

    python benchmarks/scan_columns.py TABLES [--errors]

TABLES holds `labels.json`: a list of {"file", "encoding", "delimiter", "labels": {header: category or "skip"}}.
The peer is run if it has its environment:

    python -m venv benchmarks/.peers/presidio
    benchmarks/.peers/presidio/bin/pip install presidio-structured
    benchmarks/.peers/presidio/bin/python -m spacy download en_core_web_lg
"""

import argparse
import csv
import json
import subprocess
import sys
import time
from pathlib import Path

PEER_PYTHON = Path(__file__).parent / ".peers" / "presidio" / "bin" / "python"
DIRECT_CATEGORIES = {"person_name", "street_address", "email", "phone", "national_id", "payment", "network"}
# Presidio's LOCATION is a city as often as a street, so it is counted both ways.
PEER_CATEGORIES = {
    "PERSON": "person_name",
    "EMAIL_ADDRESS": "email",
    "PHONE_NUMBER": "phone",
    **dict.fromkeys(["US_SSN", "US_ITIN", "US_PASSPORT", "US_DRIVER_LICENSE", "UK_NHS"], "national_id"),
    **dict.fromkeys(["CREDIT_CARD", "IBAN_CODE", "US_BANK_NUMBER", "CRYPTO"], "payment"),
    **dict.fromkeys(["IP_ADDRESS", "MAC_ADDRESS"], "network"),
}


def read_tables(directory, hide_headers):
    """Yield the name, text columns and labels of each table in `directory`.

    With `hide_headers`, columns get the names that veu generates for a file without a header.
    """
    for table in json.loads((directory / "labels.json").read_text(encoding="utf-8")):
        with (directory / table["file"]).open(encoding=table["encoding"], newline="") as file:
            headers, *rows = csv.reader(file, delimiter=table["delimiter"])
        columns = {
            f"column_{index + 1}" if hide_headers else header: [
                row[index] if index < len(row) else "" for row in rows
            ]
            for index, header in enumerate(headers)
        }
        labels = [(f"{table['file']}: {header}", table["labels"].get(header, "skip")) for header in headers]
        yield "" if hide_headers else Path(table["file"]).stem, columns, labels


def classify_with_veu(tables):
    """Return veu's category for each column of `tables`, and the CPU seconds used."""
    import polars as pl

    from veu.detect.classification import classify_table

    samples = [
        (name, {header: pl.Series(cells) for header, cells in columns.items()}) for name, columns, _ in tables
    ]
    start = time.process_time()
    categories = [finding.category for name, sample in samples for finding in classify_table(sample, name)]
    return categories, time.process_time() - start


def classify_with_presidio(tables):
    """Return Presidio's entity for each column, and the CPU seconds used. Runs in the peer's environment."""
    import pandas as pd
    import tldextract
    from presidio_structured import PandasAnalysisBuilder

    tldextract.extract = tldextract.TLDExtract(suffix_list_urls=())  # Or it would fetch its list of domains.
    builder, entities = PandasAnalysisBuilder(), []
    start = time.process_time()
    for _, columns, _ in tables:
        entity_by_header = builder.generate_analysis(pd.DataFrame(columns), n=100).entity_mapping
        entities += [entity_by_header.get(header) for header in columns]
    return entities, time.process_time() - start


def print_metrics(title, labels, categories, seconds, *, errors=False):
    """Print the recall and precision of `categories` against `labels`, and with `errors` each mismatch."""
    # Member numbers are labelled `other`, so detecting one is neither a true nor a false positive.
    results = [
        (column, label, predicted)
        for (column, label), predicted in zip(labels, categories, strict=True)
        if label != "skip" and (label, predicted) != ("other", "person_id")
    ]
    expected = sum(label in DIRECT_CATEGORIES for _, label, _ in results)
    flagged = sum(predicted in DIRECT_CATEGORIES for _, _, predicted in results)
    true_positives = sum(
        label in DIRECT_CATEGORIES and predicted in DIRECT_CATEGORIES for _, label, predicted in results
    )
    correct_count = sum(label == predicted for _, label, predicted in results)
    print(
        f"{title:<42} recall {true_positives}/{expected} ({true_positives / max(1, expected):.1%})"
        f"  precision {true_positives}/{flagged} ({true_positives / max(1, flagged):.1%})"
        f"  same category {correct_count / len(results):.1%} of {len(results)}  CPU {seconds:.1f} s"
    )
    for column, label, predicted in results if errors else ():
        if label != predicted:
            print(f"    {column}: {label}, classified as {predicted}")


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("tables", type=Path)
    parser.add_argument("--errors", action="store_true", help="list the columns that veu gets wrong")
    parser.add_argument("--no-peer", action="store_true")
    parser.add_argument("--as-peer", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    tables = list(read_tables(options.tables, hide_headers=False))
    if options.as_peer:
        json.dump(classify_with_presidio(tables), sys.stdout)
        return

    labels = [label for _, _, table_labels in tables for label in table_labels]
    print_metrics("veu", labels, *classify_with_veu(tables), errors=options.errors)
    hidden = list(read_tables(options.tables, hide_headers=True))
    print_metrics("veu, headers hidden", labels, *classify_with_veu(hidden), errors=options.errors)
    if options.no_peer or not PEER_PYTHON.exists():
        print("presidio-structured was not run; see --help.")
        return
    peer = subprocess.run(
        [PEER_PYTHON, __file__, options.tables, "--as-peer"], stdout=subprocess.PIPE, check=True
    )
    entities, seconds = json.loads(peer.stdout)
    for location in ("locality", "street_address"):
        categories = [{**PEER_CATEGORIES, "LOCATION": location}.get(entity, "other") for entity in entities]
        print_metrics(f"presidio, LOCATION as {location}", labels, categories, seconds)


if __name__ == "__main__":
    main()
