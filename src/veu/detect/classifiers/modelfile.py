"""The detector file format: an uncompressed NumPy archive of arrays, with a format version."""

import io
from pathlib import Path
from typing import Any
from zipfile import ZIP_STORED

import numpy as np
from numpy.lib.npyio import NpzFile
from numpy.typing import NDArray

from veu.detect.classifiers.arrays import ClassifierModel, is_valid_array
from veu.detect.classifiers.forest import ForestModel
from veu.detect.classifiers.network import MlpModel
from veu.detect.classifiers.ngrams import NgramModel
from veu.errors import VeuError
from veu.files import read_bytes, write_atomically

FORMAT_VERSION = 1
MAX_DETECTOR_FILE_BYTES = 500_000_000
_MODELS: dict[str, type[ClassifierModel]] = {
    "ngram": NgramModel,
    "digram-forest": ForestModel,
    "digram-mlp": MlpModel,
}


def write_detector(path: Path, classes: tuple[str, ...], model: ClassifierModel, *, overwrite: bool) -> None:
    """Write `classes` and `model` to `path` atomically. Raise `VeuError` if the file would be too large to read."""
    method = next(name for name, model_type in _MODELS.items() if isinstance(model, model_type))
    with write_atomically(path, overwrite=overwrite) as temporary_path:
        with temporary_path.open("wb") as file:
            np.savez(
                file, veu_detector=np.int32(FORMAT_VERSION), method=method, classes=classes, **vars(model)
            )
        if temporary_path.stat().st_size > MAX_DETECTOR_FILE_BYTES:
            raise VeuError(
                f"{path}: the detector would take over {MAX_DETECTOR_FILE_BYTES:,} bytes. "
                "Train on fewer examples, or with another method."
            )


def read_detector(path: Path) -> tuple[tuple[str, ...], ClassifierModel]:
    """Return the classes and model stored at `path`. Raise `VeuError` if the file is corrupt, too large or too new."""
    content = read_bytes(path, "detector", limit=MAX_DETECTOR_FILE_BYTES)
    try:
        arrays = _read_arrays(content)
        _validate_version(arrays.pop("veu_detector"), path)
        classes = _parse_classes(arrays.pop("classes"))
        model = _MODELS[str(arrays.pop("method"))](**arrays)
        if model.is_valid(len(classes)):
            return classes, model
    except VeuError:
        raise
    except Exception:  # zipfile and NumPy raise many error types for corrupt bytes, and some quote them.
        pass
    raise VeuError(
        f"{path}: damaged, or not a detector. Copy it again, or make one with `veu detector train`."
    )


def _read_arrays(content: bytes) -> dict[str, NDArray[Any]]:
    with NpzFile(io.BytesIO(content), allow_pickle=False) as archive:
        if archive.zip is None or any(item.compress_type != ZIP_STORED for item in archive.zip.infolist()):
            raise ValueError("a compressed array could exceed the file size limit")
        return dict(archive)


def _validate_version(version: NDArray[Any], path: Path) -> None:
    if not is_valid_array(version, np.int32) or version < 1:
        raise ValueError("not a format version")
    if version > FORMAT_VERSION:
        raise VeuError(
            f"{path}: written by a newer veu (format {version}, not {FORMAT_VERSION}). Upgrade veu."
        )


def _parse_classes(names: NDArray[Any]) -> tuple[str, ...]:
    if names.dtype.kind != "U" or names.ndim != 1 or not 2 <= len(set(names)) == len(names):
        raise ValueError("not a list of distinct names")
    return tuple(names.tolist())
