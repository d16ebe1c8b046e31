"""Validate output paths. Inputs, keys and budgets are protected even with --overwrite."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from veu.crypto.key import Key
from veu.dp.budget import is_budget_file
from veu.errors import VeuError
from veu.files import is_directory, is_same_file, validate_destination


def validate_output_path(output: Path, *inputs: str | Path | None) -> None:
    """Raise `VeuError` if `output` is one of `inputs`, a privacy budget or a key."""
    if any(path and is_same_file(output, Path(path)) for path in inputs):
        raise VeuError(f"{output}: is one of this command's inputs. Choose another name.")
    if output.is_file() and is_budget_file(output):
        raise VeuError(f"{output}: is a budget, and a budget is never overwritten. Choose another name.")
    key = None
    with suppress(VeuError, OSError):
        key = output.is_file() and Key.load(output)
    if key:
        raise VeuError(f"{output}: is a key, and a key is never overwritten. Choose another name.")


def validate_outputs(*outputs: Path | None, inputs: Iterable[str | Path | None], overwrite: bool) -> None:
    """Raise `VeuError` if one of `outputs` is unwritable, repeated, protected or inside an input."""
    paths, inputs = [output for output in outputs if output], list(inputs)
    directories = [Path(path).resolve() for path in inputs if path and is_directory(Path(path))]
    for index, output in enumerate(paths):
        validate_output_path(output, *inputs)
        if is_directory(output) or str(output) == "-":
            raise VeuError(f"{output}: is a directory or a pipe. Name a file.")
        if any(output.resolve().is_relative_to(directory) for directory in directories):
            raise VeuError(f"{output}: is inside the source, which is only read. Choose another directory.")
        if any(output.resolve() == other.resolve() for other in paths[:index]):
            raise VeuError(f"{output}: is named for two outputs. Give each its own name.")
        validate_destination(output, overwrite=overwrite)
