"""Read and write JSON and JSON Lines as a table with one column, which holds the text of each document.

Opening a file indexes the document boundaries (`splitting`). Documents are validated as they are read (`table`)
and written between their original whitespace (`writer`). Other output formats get a column for each key (`flat`).
"""

from veu.io.formats.json.table import read
from veu.io.formats.json.writer import write

__all__ = ["read", "write"]
