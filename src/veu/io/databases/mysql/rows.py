"""Select MySQL's rows as tab-separated lines, and write them as INSERT statements."""

import numpy as np
import polars as pl

from veu.io.databases.batch import RowSelection
from veu.io.databases.geometry import Geometry
from veu.io.databases.metadata import ColumnMetadata, TableMetadata
from veu.io.databases.types import Binary, Number, Temporal

# Well under the smallest max_allowed_packet that a server has by default.
_STATEMENT_BYTES = 512 << 10
_ESCAPES = {"\\": "\\\\", "'": "\\'", "\0": "\\0"}
_LINE_ESCAPES = {"\\\\": "\\\\\\\\", "\\t": "\\\\t", "\\n": "\\\\n", "\\r": "\\\\r"}
"""Written as MySQL string literals."""


def build_select(table: TableMetadata, selection: RowSelection) -> str:
    """Return the query for `selection`. The server builds each line, since the driver decodes cells in Python."""
    cells = ", '\\t', ".join(
        f"IF({selected.sql} IS NULL, '\\\\N', {_as_text(selected)})" for selected in table.columns.values()
    )
    line = f"CAST(CONCAT({cells}, '\\n') AS BINARY)"
    if selection.distinct:
        (column,) = table.columns.values()
        return (
            f"SELECT DISTINCT {line} FROM {table.sql} WHERE {column.sql} IS NOT NULL{selection.limit_clause}"
        )
    if selection.shuffled:
        return f"SELECT {line} FROM {table.sql} ORDER BY RAND()"
    condition = f" WHERE RAND(1) < {selection.fraction}" if selection.fraction else ""
    # With no index to read instead, rows come in the table's own order.
    return f"SELECT {line} FROM {table.sql} USE INDEX (){condition}{selection.limit_clause}"


def _as_text(column: ColumnMetadata) -> str:
    """Return the SQL expression for the escaped text of `column`."""
    if isinstance(column.type, Binary | Geometry):
        return f"HEX({column.sql})"
    # A FLOAT is formatted to six digits unless cast to DOUBLE, and a BIT as bytes unless cast to a number.
    conversion = {"float": " * 1e0", "bit": " + 0"}.get(column.type.name, "")
    text = f"CAST({column.sql}{conversion} AS CHAR)"
    for character, escape in () if isinstance(column.type, Number | Temporal) else _LINE_ESCAPES.items():
        text = f"REPLACE({text}, '{character}', '{escape}')"
    return text


def build_inserts(table: TableMetadata, target: str, text: pl.DataFrame) -> list[bytes]:
    """Return INSERT statements for `text`. LOAD DATA LOCAL is often disabled, and turns errors into warnings."""
    literals = [_to_literal(column, pl.nth(index)) for index, column in enumerate(table.columns.values())]
    rows = text.select(pl.concat_str(literals, separator=",")).to_series()
    start = f"INSERT INTO {target} ({table.columns_sql}) VALUES ("
    sizes = rows.str.len_bytes().to_numpy().astype(np.int64).cumsum()
    ends = [*(np.flatnonzero(np.diff(sizes // _STATEMENT_BYTES)) + 1).tolist(), len(rows)]
    return [
        f"{start}{rows[first:end].str.join('),(').item()})".encode()
        for first, end in zip([0, *ends], ends, strict=False)
    ]


def _to_literal(column: ColumnMetadata, text: pl.Expr) -> pl.Expr:
    if isinstance(column.type, Binary | Geometry):
        text = "x'" + text + "'"
    elif column.type.name != "bit":
        text = (
            "'"
            + (text if isinstance(column.type, Number | Temporal) else text.str.replace_many(_ESCAPES))
            + "'"
        )
    return text.fill_null("NULL")
