"""Read CSV and TSV, and write them with their original formatting.

A file is split into chunks of complete records (`records`). Each chunk is parsed into a `CsvBlock` of values and
formatting: by Polars if the chunk is provably regular (`regular`), and otherwise by the fallback parser (`block`).
"""

from veu.io.formats.csv.table import read
from veu.io.formats.csv.writer import write

__all__ = ["read", "write"]
