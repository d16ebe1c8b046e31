"""Limits well above normal use, which reject a corrupt or malicious file before it exhausts memory or disk."""

from veu.errors import VeuError

MEGABYTE = 1 << 20

MAX_COLUMNS = 16_384  # As many as Excel has.
MAX_ROW_BYTES = 16 * MEGABYTE
MAX_NESTING_DEPTH = 64

MAX_DECOMPRESSED_BYTES = 100 * 1024 * MEGABYTE
# gzip compresses a table 3 to 30 times, and a decompression bomb about 1,000 times.
MAX_COMPRESSION_RATIO = 250
RATIO_EXEMPT_BYTES = 128 * MEGABYTE

# A workbook is held in memory.
MAX_WORKBOOK_BYTES = 4 * 1024 * MEGABYTE
MAX_WORKBOOK_CELLS = 50_000_000


def validate_column_count(count: int, label: str) -> None:
    """Raise `VeuError`, naming `label`, if `count` exceeds `MAX_COLUMNS`."""
    if count > MAX_COLUMNS:
        raise VeuError(f"{label}: has {count:,} columns, and the limit is {MAX_COLUMNS:,}. Split the table.")
