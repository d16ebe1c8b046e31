"""Read a directory of training examples: one class per `NAME.txt` or `NAME.txt.gz`, one value per line."""

import unicodedata
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from pathlib import Path

import numpy as np
import polars as pl

from veu.detect.classifiers.arrays import IndexArray
from veu.errors import VeuError
from veu.files import describe_os_error
lazy from veu.io.content import open_content
lazy from veu.io.formats.csv.encoding import decode_to_utf8, find_encoding

MIN_EXAMPLES = 20
MAX_EXAMPLE_FILE_BYTES = 200_000_000


def read_examples(directory: Path) -> dict[str, pl.Series]:
    """Return each class's examples in `directory`, sorted by class name.

    Raise `VeuError` if a file is unreadable, there are fewer than two classes, or one has fewer than
    `MIN_EXAMPLES`.
    """
    files = _find_class_files(directory)
    if len(files) < 2:
        raise VeuError(
            f"{directory}: training needs at least two classes, and this directory has {len(files)}. "
            "Put each class in a NAME.txt file of its own, one value per line."
        )
    examples = {name: read_values(files[name]) for name in sorted(files)}
    for name, values in examples.items():
        if len(values) < MIN_EXAMPLES:
            raise VeuError(
                f"{files[name]}: too few examples ({len(values)} distinct). "
                f"Give at least {MIN_EXAMPLES}, one per line; hundreds work better."
            )
    return examples


def read_values(path: Path) -> pl.Series:
    """Return the distinct non-blank lines of the text file at `path`."""
    lines = pl.Series(_read_text(path).splitlines(), dtype=pl.String).str.strip_chars()
    return lines.filter(lines != "").unique(maintain_order=True)


def flatten_examples(examples: Mapping[str, pl.Series]) -> tuple[pl.Series, IndexArray]:
    """Return all values of `examples` in one series, and the class index of each."""
    sizes = [len(values) for values in examples.values()]
    return pl.concat(examples.values(), rechunk=True), np.repeat(np.arange(len(sizes)), sizes)


def _find_class_files(directory: Path) -> dict[str, Path]:
    """Return the file of each class in `directory`. Raise `VeuError` if a class has two."""
    try:
        paths = sorted(directory.iterdir())
    except OSError as error:
        raise VeuError(
            f"{directory}: cannot read the directory ({describe_os_error(error)}). Check the path."
        ) from None
    files: dict[str, Path] = {}
    for path in paths:
        if path.name.startswith(".") or not path.name.lower().endswith((".txt", ".txt.gz")):
            continue
        name = unicodedata.normalize("NFC", path.name[: path.name.lower().rindex(".txt")])
        if name in files:
            raise VeuError(f"{path}: {files[name].name} already holds the class {name}. Keep one of them.")
        files[name] = path
    return files


def _read_text(path: Path) -> str:
    """Return the decoded content of `path`. Raise `VeuError` if it is too large or is not text."""
    with ExitStack() as cleanup:
        content = open_content(path, cleanup)
        if content.size > MAX_EXAMPLE_FILE_BYTES:
            raise VeuError(
                f"{path}: holds over {MAX_EXAMPLE_FILE_BYTES:,} bytes of text. Train on a sample of it."
            )
        # The reader's own error message refers to plans, which training does not use.
        with suppress(VeuError):
            text = b"".join(decode_to_utf8(content, find_encoding(content, None))).decode()
            if "\0" not in text:
                return text
    raise VeuError(f"{path}: not text in UTF-8, UTF-16, CP1252 or CP949. Save it as UTF-8.")
