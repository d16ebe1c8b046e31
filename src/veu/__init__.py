"""veu makes a safe, still useful copy of data about people.

safe = veu.mask(customers)  # A pandas, Polars or Arrow table in, the same type out.
"""

import importlib
from types import ModuleType

from veu.errors import InternalError, VeuError
lazy from veu.crypto.key import Key
lazy from veu.pipeline.audit import audit
lazy from veu.pipeline.frames import mask, scan, unmask
lazy from veu.plan import Plan
lazy from veu.planning.inference import Scan

__all__ = ["InternalError", "Key", "Plan", "Scan", "VeuError", "audit", "mask", "scan", "unmask"]


def __getattr__(name: str) -> ModuleType:
    """Import `veu.link` or `veu.spark`, which need extras, on first use."""
    if name not in ("link", "spark"):
        raise AttributeError(f"module 'veu' has no attribute '{name}'")
    return importlib.import_module(f"veu.{name}")
