"""Measure the n-gram detector on single values, and print Markdown.

    python -m benchmarks.detector_values DATA

DATA holds corpus/ and tables/. Times are processor times.
"""

import argparse
import json
import time
from collections.abc import Callable
from pathlib import Path

import polars as pl

from tools.train_detector import LOCALES, group_by_class, read_corpus
from veu.detect.classifiers import Detector, load
from veu.detect.classifiers.characters import normalize_values
from veu.detect.classifiers.detector import SHIPPED_DETECTOR_PATH
from veu.detect.classifiers.ngrams import MAX_TEXT_LENGTH
from veu.detect.classifiers.training import fit_detector

PAPER_CLASSES = ("person_name", "street_address", "free_text")
TABLE_LABELS = (*PAPER_CLASSES, "locality", "organization")
SAME_SOURCE_AS_CORPUS = ("pt_BR/cnes_ubs.csv", "ko_KR/libraries.csv")
VALUES_PER_COLUMN = 200

ACCURACY = (pl.col("prediction") == pl.col("label")).mean()


def read_tables(directory: Path, corpus: pl.DataFrame) -> pl.DataFrame:
    """Return the distinct values of each labelled column in `directory`, excluding those in `corpus`."""
    columns = []
    for table in json.loads((directory / "labels.json").read_bytes()):
        if table["file"] in SAME_SOURCE_AS_CORPUS:
            continue
        text = (directory / table["file"]).read_bytes().decode(table["encoding"])
        cells = pl.read_csv(text.encode(), separator=table["delimiter"], infer_schema=False)
        for name in cells.columns:
            distinct = (
                cells[name].str.strip_chars().replace("", None).drop_nulls().unique(maintain_order=True)
            )
            columns.append(
                distinct.head(VALUES_PER_COLUMN)
                .to_frame("value")
                .with_columns(
                    language=pl.lit(table["locale"][:2]),
                    column=pl.lit(f"{table['file']}: {name}"),
                    label=pl.lit(table["labels"].get(name, "skip")),
                )
            )
    values = pl.concat(columns).filter(pl.col("label").is_in([*TABLE_LABELS, "other"]))
    return values.filter(
        ~normalize_values(values["value"], MAX_TEXT_LENGTH).is_in(corpus["folded"].implode())
    )


def extract_given_names(values: pl.DataFrame) -> pl.DataFrame:
    """Return the first word of each person's name in `values`; in Korean, all but the first syllable."""
    name = pl.col("value")
    given = pl.when(language="ko").then(name.str.slice(1)).otherwise(name.str.split(" ").list.first())
    return values.filter(label="person_name").with_columns(value=given)


def add_predictions(
    detector: Detector, values: pl.DataFrame, among: tuple[str, ...] | None = None
) -> pl.DataFrame:
    """Return `values` with a `prediction` column, keeping only the rows labelled with a class in `among`."""
    if among:
        values = values.filter(pl.col("label").is_in(among))
    return values.with_columns(prediction=detector.classify(values["value"], among))


def print_scores(title: str, rows: dict[str, pl.DataFrame], score: pl.Expr = ACCURACY) -> None:
    print(f"\n| {title} | Portuguese | Korean | English |\n|---|--:|--:|--:|")
    for name, predictions in rows.items():
        parts = [predictions.filter(language=language) for language in LOCALES]
        cells = [f"{part.select(score).item():.2%} of {len(part):,}" if len(part) else "–" for part in parts]
        print(f"| {name} | {' | '.join(cells)} |")


def measure_language_models(corpus: pl.DataFrame, tables: pl.DataFrame) -> None:
    """Print the accuracy of a three-class model trained for each language."""
    on_corpus, on_tables, on_given = [], [], []
    for language in LOCALES:
        values = corpus.filter(pl.col("label").is_in(PAPER_CLASSES), language=language)
        detector = fit_detector(group_by_class(values.filter(pl.col("tenth") >= 2)))
        test = values.filter(pl.col("tenth") < 2)
        on_corpus.append(add_predictions(detector, test, PAPER_CLASSES))
        on_tables.append(add_predictions(detector, tables.filter(language=language), PAPER_CLASSES))
        on_given.append(add_predictions(detector, extract_given_names(test), PAPER_CLASSES))
    rows = {
        "One language's model, corpus": pl.concat(on_corpus),
        "One language's model, tables": pl.concat(on_tables),
        "One language's model, given names alone": pl.concat(on_given),
    }
    print_scores("Three classes", rows)


def measure_shipped_detector(held_out: pl.DataFrame, tables: pl.DataFrame) -> None:
    """Print the shipped detector's accuracy and false positive rate."""
    rows = {
        "Shipped, corpus": add_predictions(load(), held_out, PAPER_CLASSES),
        "Shipped, tables": add_predictions(load(), tables, PAPER_CLASSES),
        "Shipped, given names alone": add_predictions(load(), extract_given_names(held_out), PAPER_CLASSES),
    }
    print_scores("Three classes", rows)

    on_tables = add_predictions(load(), tables)
    labelled = on_tables.filter(pl.col("label") != "other")
    for title, predictions in {"Corpus": add_predictions(load(), held_out), "Tables": labelled}.items():
        classes = {
            label: predictions.filter(label=label)
            for label in load().classes
            if label in predictions["label"]
        }
        print_scores(f"{title}, all classes", {**classes, "All": predictions})

    non_identifying = {
        label: on_tables.filter(label=label) for label in ("locality", "organization", "other")
    }
    print_scores(
        "Tables: called a name or address",
        non_identifying,
        pl.col("prediction").is_in(PAPER_CLASSES[:2]).mean(),
    )


def measure_robustness(held_out: pl.DataFrame) -> None:
    """Print the shipped detector's accuracy on values whose case or length was changed."""
    value = pl.col("value")
    prose, names = held_out.filter(label="free_text"), held_out.filter(label="person_name")
    rows = {
        "Upper case": held_out.with_columns(value.str.to_uppercase()),
        "Lower case": held_out.with_columns(value.str.to_lowercase()),
        "Prose cut to three words": prose.with_columns(value.str.split(" ").list.head(3).list.join(" ")),
        "Three names in one value": names.with_columns(value + " " + value.shift(1) + " " + value.shift(2)),
    }
    print_scores(
        "Three classes",
        {name: add_predictions(load(), part.drop_nulls(), PAPER_CLASSES) for name, part in rows.items()},
    )


def measure_speed(corpus: pl.DataFrame) -> None:
    """Print the shipped detector's throughput, load time and file size."""
    mixed = corpus["value"].sample(200_000, seed=0, shuffle=True)
    prose = corpus.filter(label="free_text", language="pt")["value"]
    print("\n| Cost | Measured |\n|---|--:|")
    for name, values in {
        "Values/s, the whole corpus's mix": mixed,
        "Values/s, long prose alone": prose,
    }.items():
        print(f"| {name} | {round(len(values) / _measure_seconds(load().classify, values), -3):,.0f} |")
    print(f"| Loading | {1000 * _measure_seconds(load, SHIPPED_DETECTOR_PATH):.0f} ms |")
    print(f"| File | {SHIPPED_DETECTOR_PATH.stat().st_size / 1e6:.1f} MB |")


def _measure_seconds(function: Callable[..., object], argument: object) -> float:
    """Return the median CPU time of five calls of `function(argument)`."""
    times = []
    for _ in range(5):
        started = time.process_time()
        function(argument)
        times.append(time.process_time() - started)
    return sorted(times)[2]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--shipped-only", action="store_true", help="train no three-class models")
    arguments = parser.parse_args()

    corpus = read_corpus(arguments.data / "corpus")
    tables = read_tables(arguments.data / "tables", corpus)
    if not arguments.shipped_only:
        measure_language_models(corpus, tables)
    measure_shipped_detector(corpus.filter("held_out"), tables)
    measure_robustness(corpus.filter("held_out"))
    measure_speed(corpus)


if __name__ == "__main__":
    main()
