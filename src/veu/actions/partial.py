"""Partial masking with asterisks, as in public registers."""

from functools import partial
from typing import Annotated

import numpy as np
import polars as pl

from veu.actions.action import Action, ActionContext, describe_option
from veu.arrays import Integers
from veu.kinds import Category, Kind
from veu.kinds.surrogates import assign_kinds, expand_union_kinds, map_non_blank, strip_float_suffix
from veu.text.columns import HANGUL_PATTERN, apply_between, apply_where, contains_pattern
from veu.text.normalization import normalize_nfc
from veu.text.spans import find_words
from veu.text.symbols import ASTERISK_SYMBOL, map_symbols
from veu.text.typed import as_text


class Partial(Action, frozen=True, kw_only=True):
    """Most letters and digits replaced by `*`, by the kind's convention or by `first` and `last`. Gives text."""

    first: (
        Annotated[int, describe_option("How many letters and digits to show at the start", ge=0, le=10**6)]
        | None
    ) = None
    last: Annotated[int, describe_option("How many to show at the end", ge=0, le=10**6)] | None = None

    examples = (
        ({"kind": "cpf"}, "123.456.789-09"),
        ({"kind": "full_name"}, "홍길동"),
        ({"last": 4}, "4111 1111 1111 1111"),
    )
    supports_foreign_keys = True

    def apply(self, values: pl.Series, context: ActionContext) -> pl.Series:
        return map_non_blank(
            as_text(values), lambda non_blank: self._mask_values(normalize_nfc(strip_float_suffix(non_blank)))
        )

    def _mask_values(self, values: pl.Series) -> pl.Series:
        if self.first is not None or self.last is not None:
            return _reveal_ends(values, self.first or 0, self.last or 0)
        kinds = expand_union_kinds(self.kinds)
        values, kind_indices = assign_kinds(values, kinds)
        values = apply_where(kind_indices < 0, values, _reveal_slices)
        for kind_index, kind in enumerate(kinds):
            values = apply_where(kind_indices == kind_index, values, partial(_mask_by_convention, kind))
        return values


def _mask_by_convention(kind: Kind, values: pl.Series) -> pl.Series:
    """Return `values` masked as is conventional for `kind`; by default all but at most the last four characters."""
    if kind.visible_slice:
        return _reveal_slices(values, kind.visible_slice)
    if kind.category == Category.EMAIL:
        return apply_between(values, "", "@.*", lambda local_parts: _reveal_slices(local_parts, slice(1)))
    if kind.category == Category.PERSON_NAME:
        return apply_where(
            contains_pattern(values, HANGUL_PATTERN),
            values,
            lambda subset: _reveal_ends(subset, 1, 1),
            _reveal_initials,
        )
    if kind.category in (Category.SECRET, Category.BIRTH_DATE):
        return _reveal_slices(values)
    return map_symbols(
        values, lambda block: _mask_block(block, slice(len(block) - min(4, len(block) // 2), None))
    )


def _reveal_initials(values: pl.Series) -> pl.Series:
    """Return `values` with all but the first letter of each word masked."""
    spans = find_words(values.str.replace_all("[0-9]", "*"))
    return spans.replace(_reveal_slices(spans.text, slice(1)))


def _reveal_slices(values: pl.Series, *visible: slice) -> pl.Series:
    """Return `values` with the letters and digits outside the `visible` slices masked."""
    return map_symbols(values, lambda block: _mask_block(block, *visible))


def _reveal_ends(values: pl.Series, first: int, last: int) -> pl.Series:
    """Return `values` with only their `first` and `last` letters and digits visible.

    The end is masked too if nothing would otherwise be hidden, as in 이*.
    """

    def mask_block(block: Integers) -> Integers:
        suffix_length = last if first + last < len(block) else 0
        return _mask_block(block, slice(first), slice(len(block) - suffix_length, None))

    return map_symbols(values, mask_block)


def _mask_block(block: Integers, *visible: slice) -> Integers:
    """Return `block` with `STAR` at each position outside `visible`, or everywhere if that would hide nothing."""
    is_hidden = np.ones(len(block), bool)
    for part in visible:
        is_hidden[part] = False
    return np.where((is_hidden | ~is_hidden.any())[:, None], ASTERISK_SYMBOL, block)
