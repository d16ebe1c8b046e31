"""Read Excel and OpenDocument workbooks, and write a new `.xlsx` with only allowlisted content.

Each reader (`xlsx`, `xls`, `ods`) returns a `book.Workbook`. `values` converts its cells to and from text, `table`
locates the table on each sheet, `editing` applies the transform, and `writer` writes the file.
"""

from veu.io.formats.excel.table import read
from veu.io.formats.excel.writer import write

__all__ = ["read", "write"]
