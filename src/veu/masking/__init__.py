"""Apply a plan's actions to batches and redact their kept cells. This package does no I/O."""

from veu.masking.masker import Masker

__all__ = ["Masker"]
