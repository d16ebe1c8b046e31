"""The API for Spark DataFrames. Executors run the same batch functions as a local run.

safe = veu.spark.mask(customers, key=veu.Key.load("veu.key"))
"""

import importlib
from types import ModuleType

from veu.errors import MissingExtraError

try:
    from veu.spark.auditing import audit
    from veu.spark.masking import mask, scan, unmask
except ModuleNotFoundError as error:
    if error.name != "pyspark":
        raise
    raise MissingExtraError.from_extra("spark", "veu.spark") from None

__all__ = ["audit", "mask", "scan", "unmask"]


def __getattr__(name: str) -> ModuleType:
    """Linkage has an extra of its own, so it is imported on first use."""
    if name != "link":
        raise AttributeError(f"module 'veu.spark' has no attribute '{name}'")
    return importlib.import_module("veu.spark.link")
