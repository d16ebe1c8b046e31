"""Deterministic, authenticated encryption with AES-SIV (RFC 5297)."""

from collections.abc import Callable, Iterable
from typing import Self

import msgspec
import polars as pl
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESSIV

from veu.actions.action import Action, ActionContext
from veu.errors import VeuError
from veu.text.columns import apply_where, map_unique
from veu.text.typed import as_text

_TAG_HEX_LENGTH = 32


class Encrypt(Action, frozen=True, kw_only=True):
    """Ciphertext in hexadecimal, which `veu unmask` turns back into the exact text. Gives text."""

    examples = (({}, "Ana"),)
    output_type = "token"
    is_authenticated = True
    sql_types = ("text", "binary")
    supports_unique = True
    supports_foreign_keys = True

    @property
    def is_reversible(self) -> bool:
        return True

    def to_canonical(self) -> Self:
        return msgspec.structs.replace(self, kind="other")

    def compute_required_width(self, batches: Iterable[pl.Series]) -> int:
        byte_counts = (max(as_text(values).str.len_bytes().drop_nulls(), default=0) for values in batches)
        return _TAG_HEX_LENGTH + 2 * int(max(byte_counts, default=0))

    def apply(self, values: pl.Series, context: ActionContext) -> pl.Series:
        cipher = _create_cipher(context)
        return _map_non_empty(values, lambda text: cipher.encrypt(text.encode(), None).hex())

    def undo(self, values: pl.Series, context: ActionContext) -> pl.Series:
        cipher = _create_cipher(context)
        try:
            return _map_non_empty(values, lambda text: cipher.decrypt(bytes.fromhex(text), None).decode())
        except InvalidTag, ValueError:
            raise VeuError("cannot be decrypted. Use the key that masked it, on an unedited copy.") from None


def _create_cipher(context: ActionContext) -> AESSIV:
    return AESSIV(context.config.key.derive("encrypt", 64))


def _map_non_empty(values: pl.Series, convert: Callable[[str], str]) -> pl.Series:
    """Return `values` as text, with `convert` applied once to each distinct non-empty value."""
    text = as_text(values)
    is_non_empty = (text != "").fill_null(False).to_numpy()
    return apply_where(
        is_non_empty,
        text,
        lambda subset: map_unique(
            subset, lambda distinct_values: pl.Series(list(map(convert, distinct_values.to_list())))
        ),
    )
