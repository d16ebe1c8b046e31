"""Keyed hashing, which preserves joins and reveals nothing else."""

from typing import Annotated

import numpy as np
import polars as pl

from veu.actions.action import Action, ActionContext, SqlColumn, describe_option
from veu.kinds import Category
from veu.kinds.surrogates import assign_kinds, expand_union_kinds, map_non_blank, strip_float_suffix
from veu.text.normalization import to_canonical_key
from veu.text.ragged import RaggedArray
from veu.text.typed import as_text

_EXACT_MATCH_CATEGORIES = (Category.SECRET, Category.COORDINATE, Category.NETWORK, Category.BIRTH_DATE)
_UUID_HEX_LENGTH = 32


class Hash(Action, frozen=True, kw_only=True):
    """A keyed hash in hexadecimal. With a personal kind, every format of a value has the same one. Gives text."""

    length: Annotated[int, describe_option("Hexadecimal digits; fewer than 32 may collide", ge=8, le=32)] = 32

    examples = (({"kind": "cpf"}, "123.456.789-09"), ({"length": 12}, "order 1047"))
    output_type = "token"
    sql_types = ("text", "binary", "uuid")
    supports_unique = True
    supports_foreign_keys = True

    @property
    def output_length(self) -> int:
        return self.length

    def supports_sql_column(self, column: SqlColumn) -> bool:
        return super().supports_sql_column(column) and (
            column.type != "uuid" or self.length == _UUID_HEX_LENGTH
        )

    def apply(self, values: pl.Series, context: ActionContext) -> pl.Series:
        def compute_hashes(non_blank: pl.Series) -> pl.Series:
            digests = context.config.hash_values("hash", self._canonicalize(non_blank))
            digits = np.frombuffer(digests.tobytes().hex().encode(), np.uint8)
            return RaggedArray(digits, np.arange(len(non_blank) + 1) * 32).to_series().str.head(self.length)

        return map_non_blank(as_text(values).str.strip_chars(), compute_hashes)

    def _canonicalize(self, values: pl.Series) -> pl.Series:
        """Return `values` in a form that is the same for every representation of one value of a personal kind."""
        kinds = expand_union_kinds(self.kinds)
        if not kinds[0].is_personal or kinds[0].category in _EXACT_MATCH_CATEGORIES:
            return values
        values = assign_kinds(strip_float_suffix(values), kinds)[0]
        return values.str.to_lowercase().zip_with(
            values.str.contains("@", literal=True), to_canonical_key(values)
        )
