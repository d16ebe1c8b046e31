"""Replace the source database's name with the copy's in SQL definitions."""

import re
from collections.abc import Collection
from dataclasses import dataclass

from veu.io.databases.metadata import unquote_identifier
from veu.io.databases.mysql.catalog import quote_identifier

# The server executes the contents of /*! */ and /*M! */, so they are not comments.
_COMMENT = r"(?:--(?=\s)|#)[^\n]*|/\*(?!M?!).*?\*/"
_IDENTIFIER = r"`(?:[^`]|``)*`|[\w$]+"
_DYNAMIC_SQL_KEYWORDS = {"PREPARE", "EXECUTE"}


@dataclass(frozen=True)
class Renamer:
    """Rewrites qualified names, so that no view in the copy reads the source and no trigger writes to it."""

    source: str
    copy: str
    objects: Collection[str]

    def __call__(self, sql: str, sql_mode: str = "", *, in_literals: bool = False) -> str:
        """Return `sql`, written under `sql_mode`, with each qualified name of one of `objects` in the copy.

        Comments are unchanged, and so are string literals unless `in_literals` says that they hold SQL.
        """

        def rename_token(token: re.Match[str]) -> str:
            if token["literal"] and in_literals:
                return self._rename_in_literal(token[0], sql_mode)
            if token["name"] and self._is_source_object(token["qualifier"], token["name"]):
                return quote_identifier(self.copy) + sql[token.end("qualifier") : token.end()]
            return token[0]

        return _compile_tokenizer(sql_mode).sub(rename_token, sql)

    def _is_source_object(self, qualifier: str, name: str) -> bool:
        return unquote_identifier(qualifier) == self.source and unquote_identifier(name) in self.objects

    def _rename_in_literal(self, literal: str, sql_mode: str) -> str:
        """A literal may be any fragment of a statement. A name inside a URL or an e-mail address is unchanged."""
        copy = quote_identifier(self.copy).replace(literal[0], literal[0] * 2)
        if "NO_BACKSLASH_ESCAPES" not in sql_mode:
            copy = copy.replace("\\", "\\\\")
        return re.sub(
            rf"(?:(?<![\w$.`@/\\-])|(?<=\\[nrt]))({_IDENTIFIER})\s*\.\s*({_IDENTIFIER})",
            lambda match: f"{copy}.{match[2]}" if self._is_source_object(match[1], match[2]) else match[0],
            literal,
        )


def has_dynamic_sql(sql: str, sql_mode: str, *, including_calls: bool = False) -> bool:
    """Return whether `sql` executes a string or, with `including_calls`, calls a procedure."""
    keywords = _DYNAMIC_SQL_KEYWORDS | {"CALL"} if including_calls else _DYNAMIC_SQL_KEYWORDS
    return any(token[0].upper() in keywords for token in _compile_tokenizer(sql_mode).finditer(sql))


def _compile_tokenizer(sql_mode: str) -> re.Pattern[str]:
    """Return a pattern for comments, string literals, variables and dotted names under `sql_mode`."""
    identifier, quotes = _IDENTIFIER, "'\""
    if "ANSI_QUOTES" in sql_mode:
        identifier, quotes = rf'{_IDENTIFIER}|"(?:[^"]|"")*"', "'"
    escape = "" if "NO_BACKSLASH_ESCAPES" in sql_mode else r"\\.|"
    literal = "|".join(f"{quote}(?:{escape}{quote}{quote}|[^{quote}])*+{quote}" for quote in quotes)
    dotted_name = (
        rf"(?P<qualifier>{identifier})(?:\s*\.\s*(?P<name>{identifier})(?:\s*\.\s*(?:{identifier}))*)?"
    )
    return re.compile(rf"{_COMMENT}|(?P<literal>{literal})|@[\w$.]+|{dotted_name}", re.DOTALL)
