"""CHECK constraints on integers, parsed from the SQL of any of the three engines."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Self

import polars as pl

from veu.io.databases.metadata import find_referenced_names

MIN_INTEGER, MAX_INTEGER = -(2**63), 2**64 - 1

_TOKEN = re.compile(
    r"""
    --[^\n]* | /\*.*?\*/ | ::(?:smallint|integer|bigint|numeric)\b
    | (?P<token>'(?:[^']|'')*' | "(?:[^"]|"")*" | `(?:[^`]|``)*` | ARRAY\[ | \[[^\]]*\] | [\w$.]+ | [<>=!]+ | \S)
    """,
    re.DOTALL | re.VERBOSE,
)
_SYNONYMS = {"mod": "%", "==": "=", "!=": "<>"}
# Each token is preceded and followed by a space.
_REWRITES = (
    (r" = any \( array\[ (.*?) \] \) ", r" in ( \1 ) "),
    (r" <> all \( array\[ (.*?) \] \) ", r" not in ( \1 ) "),
    (r"([<>=(,]| between| and| or|^) - (\d+)(?= )", r"\1 -\2"),
    (r"([<>=(,]| and| or|^) \( (-?\d+|@\d+) \)(?= )", r"\1 \2"),
)
_RANGE_REWRITES = (
    (r" (@\d+) between (\S+) and (\S+)(?= )", r" \1 >= \2 and \1 <= \3"),
    (r" [()](?= )", ""),
)
_NULL_ALTERNATIVE = re.compile(r" @0 is null or | or @0 is null ")
_COMPARISON = re.compile(r"(@\d+) ([<>])(=?) (-?\d+)|(-?\d+) ([<>])(=?) (@\d+)")
# These mean the same in Polars and in every engine. Division and functions do not.
_PORTABLE_TOKEN = re.compile(r"@\d+|-?\d+|[<>]=?|<>|[-+*%=(),]|and|or|not|between|in|is|null")


@dataclass(frozen=True)
class CheckConstraint:
    """A CHECK constraint's expression, in a form that is the same for every engine."""

    columns: tuple[str, ...]
    """The columns that it reads."""
    normalized: str
    """Its tokens in lower case, separated by spaces, with `@n` for the column at index n."""

    @classmethod
    def parse(cls, sql: str, column_names: Collection[str]) -> Self:
        """Return the check for `sql`, an expression on a table that has these columns."""
        columns = tuple(find_referenced_names(sql, column_names))

        def normalize_token(token: str) -> str:
            if names := find_referenced_names(token, columns):
                return f"@{columns.index(names[0])}"
            if token.startswith("'"):  # PostgreSQL quotes negative and 64-bit integers.
                return token[1:-1] if re.fullmatch(r"'-?\d+'", token) else "?"
            return _SYNONYMS.get(token.lower(), token.lower())

        text = f" {' '.join(normalize_token(token) for token in _TOKEN.findall(sql) if token)} "
        for pattern, replacement in _REWRITES:
            text = re.sub(pattern, replacement, text)
        return cls(columns, text)

    def get_bounds(self, column: str) -> tuple[int, int]:
        """Return the lowest and highest integer that comparisons with constants allow in `column` in every row."""
        lowest, highest = MIN_INTEGER, MAX_INTEGER
        for term in self._split_conjunction():
            if (bound := self._parse_comparison(term)) and bound[0] == column:
                lowest, highest = max(lowest, bound[1]), min(highest, bound[2])
        return lowest, highest

    @property
    def is_range(self) -> bool:
        """Whether every row passes whose columns are within `get_bounds`."""
        return all(map(self._parse_comparison, self._split_conjunction()))

    def to_expression(self) -> pl.Expr | None:
        """Return the predicate over columns named `c0`, `c1`, ..., or None if Polars cannot evaluate it exactly."""
        if not all(map(_PORTABLE_TOKEN.fullmatch, self.normalized.split())):
            return None
        return pl.sql_expr(self.normalized.replace("@", "c"))

    def _split_conjunction(self) -> list[str]:
        """Return the terms that must all hold. An expression that is not a conjunction gives one empty term."""
        text = self.normalized
        for pattern, replacement in _RANGE_REWRITES:
            text = re.sub(pattern, replacement, text)
        # With more columns, `a IS NULL OR ...` makes the bounds of the others conditional.
        if len(self.columns) == 1:
            text = _NULL_ALTERNATIVE.sub(" ", text)
        is_conjunction = not re.search(r" (?:or|xor|case|between|\|) |(?<! is) not ", text)
        return text.strip().split(" and ") if is_conjunction else [""]

    def _parse_comparison(self, term: str) -> tuple[str, int, int] | None:
        """Return the column, the lowest and the highest integer, if `term` compares a column with a constant."""
        if not (match := _COMPARISON.fullmatch(term)):
            return None
        column, constant = self.columns[int((match[1] or match[8])[1:])], int(match[4] or match[5])
        margin = 0 if match[3] or match[7] else 1
        if match[2] == ">" or match[6] == "<":
            return column, constant + margin, MAX_INTEGER
        return column, MIN_INTEGER, constant - margin
