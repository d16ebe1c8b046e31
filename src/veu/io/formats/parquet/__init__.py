"""Parquet, written back with the same types and only the metadata that defines them."""

from veu.io.formats.parquet.table import read
from veu.io.formats.parquet.writer import write

__all__ = ["read", "write"]
