"""`veu detector`: train and run a value classifier."""

import sys
from pathlib import Path
from typing import Literal

import click
lazy import polars as pl

from veu.cli.options import FILE, detector_option, overwrite_option
from veu.cli.terminal import print_message
from veu.errors import VeuError
lazy from veu.detect import classifiers
lazy from veu.detect.classifiers import load
lazy from veu.files import validate_destination
lazy from veu.pipeline.outputs import validate_output_path

_READ_BATCH_BYTES = 1 << 20


@click.group("detector")
def group() -> None:
    """Train or try the classifier of names and addresses."""


@group.command()
@click.argument("directory", type=FILE)
@click.argument("file", type=FILE)
@click.option(
    "--method",
    type=click.Choice(["ngram", "digram-forest", "digram-mlp"]),
    default="ngram",
    help="The training method.",
)
@click.option("--features", type=int, metavar="N", help="The number of digrams for a digram method.")
@overwrite_option
def train(
    directory: Path,
    file: Path,
    method: Literal["ngram", "digram-forest", "digram-mlp"],
    features: int | None,
    overwrite: bool,
) -> None:
    """Learn classes from examples, for `veu scan --detector`.

    DIRECTORY has a text file for each class, with one value per line. The detector is saved as FILE.
    """
    validate_output_path(file)
    validate_destination(file, overwrite=overwrite)
    detector = classifiers.train(directory, method, features)
    detector.save(file, overwrite=overwrite)
    print_message(f"Wrote {file}, which knows {', '.join(detector.classes)}.")


@group.command()
@click.option("--among", metavar="A,B,C", help="Choose only among these classes.")
@detector_option
def classify(among: str | None, detector: Path | None) -> None:
    """Read values from standard input, one per line, and print the class of each."""
    model = load(detector)
    choices = [name.strip() for name in among.split(",")] if among else None
    while lines := sys.stdin.buffer.readlines(_READ_BATCH_BYTES):
        try:
            values = pl.Series([line.decode("utf-8-sig").strip() for line in lines], dtype=pl.String)
        except UnicodeDecodeError:
            raise VeuError("standard input: is not UTF-8 text. Convert it, for example with iconv.") from None
        sys.stdout.write("\n".join(model.classify(values, choices)) + "\n")
