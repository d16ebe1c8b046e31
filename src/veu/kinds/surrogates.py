"""Surrogate generation for a column, including blank, padded, malformed and multi-valued cells."""

from collections.abc import Sequence
from functools import cache

import numpy as np
import polars as pl

from veu.arrays import Indices, Integers, Mask
from veu.kinds.codes import make_scrambling_generator
from veu.kinds.kind import Kind, SeriesPredicate, SurrogateConfig
from veu.text.columns import (
    SeriesTransform,
    apply_between,
    apply_where,
    contains_pattern,
    fullmatch_pattern,
    map_unique,
    may_need_stripping,
    scatter_values,
    strip_whitespace,
    to_bool_array,
)
from veu.text.ragged import RaggedArray
from veu.text.spans import find_spans

_PLACEHOLDERS = (
    "n/a, n.a., n/d, n/i, #n/a, #n/d, #nulo#, #nulo, #ne#, #ne, <na>, (null), \\n, nulo, unknown, not available, "
    "not applicable, not informed, not provided, undefined, missing, não informado, nao informado, "
    "não informada, nao informada, não consta, nao consta, não possui, nao possui, não tem, nao tem, "
    "não se aplica, nao se aplica, não divulgável, nao divulgavel, não declarado, nao declarado, "
    "sem informação, sem informacao, ignorado, ignorada, desconhecido, desconhecida, s/n, "
    "없음, 해당없음, 해당 없음, 정보없음, 정보 없음, 미상, 미입력, 미기재, 미정, 비공개"
)
# Null, Na and Nan are also names, so these count only as written here.
_EXACT_PLACEHOLDERS = ["", *"NULL null NA NaN nan NaT None none NONE - -- ? .".split()]
_CASES = (str.lower, str.upper, str.title, str.capitalize)
BLANKS = frozenset(
    [case(text) for text in _PLACEHOLDERS.split(", ") for case in _CASES] + _EXACT_PLACEHOLDERS
)
_BLANK_LIST = pl.Series([sorted(BLANKS)])

_LIST_ITEM_PATTERNS = (r"[^;|\n]+", r"[^,]+", r"[^/]+", r"[^\s<>]+")
_MIN_ITEM_LENGTH = 5
_MAX_CYCLE_WALK_STEPS = 100

scramble_malformed = make_scrambling_generator("malformed")


def is_blank(values: pl.Series) -> Mask:
    """Return a mask of the stripped `values` that are null, empty, or a placeholder such as `N/A`."""
    return to_bool_array(values.is_in(_BLANK_LIST), null=True)


def is_normalized(values: pl.Series) -> bool:
    """Return true only if no cell is blank, has surrounding whitespace or ends in `.0`.

    For most columns, the first and last bytes of each cell are enough to decide.
    """
    text = RaggedArray.from_utf8(values)
    if not text.lengths.all() or may_need_stripping(text).any():
        return False
    if ((text.get_from_end(2) == ord(".")) & (text.get_from_end(1) == ord("0"))).any():
        return False
    candidates = _build_blank_table().take(_compute_signatures(text))
    return not (candidates.any() and is_blank(values.filter(candidates)).any())


def _compute_signatures(text: RaggedArray) -> Integers:
    """Return a 16-bit signature of each value, from its length and its first and last bytes."""
    return np.asarray(
        (text.get_from_start(0) * np.uint16(256) + text.get_from_end(1))
        ^ text.lengths.astype(np.uint16) * 1031
    )


@cache
def _build_blank_table() -> Mask:
    """Return a table of the signatures that some placeholder has."""
    return np.bincount(_compute_signatures(RaggedArray.from_utf8(_BLANK_LIST[0])), minlength=1 << 16) > 0


def map_non_blank(values: pl.Series, transform: SeriesTransform) -> pl.Series:
    """Apply `transform` to the stripped text of `values`, preserving blank cells and surrounding whitespace."""
    stripped = strip_whitespace(values)
    non_blank = ~is_blank(stripped)
    if stripped is not values:
        has_whitespace = to_bool_array(stripped != values)
        values = apply_where(
            non_blank & has_whitespace,
            values,
            lambda subset: apply_between(subset, r"\s*", r"\s*", transform),
        )
        non_blank &= ~has_whitespace
    return apply_where(non_blank, values, transform)


def generate_surrogates(values: pl.Series, kinds: Sequence[Kind], config: SurrogateConfig) -> pl.Series:
    """Return a surrogate for each of `values`, as the first of `kinds` that it matches.

    A value that matches none gets a malformed surrogate of the same shape. Blank cells are preserved.
    """
    kinds = expand_union_kinds(kinds)
    if len(values) and is_normalized(values):
        return map_unique(values, lambda subset: _replace_normalized(subset, kinds, config))
    return map_non_blank(
        values,
        lambda non_blank: map_unique(non_blank, lambda subset: _replace_stripped(subset, kinds, config)),
    )


def expand_union_kinds(kinds: Sequence[Kind]) -> list[Kind]:
    """Return `kinds` with each union kind replaced by its `parts`."""
    return [part for kind in kinds for part in kind.parts or [kind]]


def strip_float_suffix(values: pl.Series) -> pl.Series:
    """Return `values` without the `.0` that conversion through floating point adds to integers."""
    return apply_where(_has_float_suffix(values), values, lambda subset: subset.str.strip_suffix(".0"))


def assign_kinds(values: pl.Series, kinds: Sequence[Kind]) -> tuple[pl.Series, Indices]:
    """Return `values` with leading zeros restored, and the index in `kinds` of each value's kind.

    That is the first kind for which the value is valid, else the first whose pattern it matches, else -1.
    """
    if len(kinds) == 1:
        values = kinds[0].restore_leading_zeros(values)
        return values, kinds[0].is_well_formed(values) - 1
    kind_indices = np.full(len(values), -1)
    for test, pad in ((Kind.is_valid, False), (Kind.is_valid, True), (Kind.is_well_formed, False)):
        for kind_index, kind in enumerate(kinds):
            if pad and not kind.zero_padding_lengths:
                continue
            # A kind without a pattern matches any text, so it is tried only in the last pass.
            if (unassigned := kind_indices < 0).any() and (kind.pattern or test is Kind.is_well_formed):
                subset = (
                    kind.restore_leading_zeros(values.filter(unassigned))
                    if pad
                    else values.filter(unassigned)
                )
                passed = test(kind, subset)
                unassigned[unassigned] = passed
                kind_indices[unassigned] = kind_index
                values = scatter_values(values, unassigned, subset.filter(passed)) if pad else values
    return values, kind_indices


def _replace_stripped(values: pl.Series, kinds: Sequence[Kind], config: SurrogateConfig) -> pl.Series:
    return apply_where(
        _has_float_suffix(values),
        values,
        lambda subset: _replace_normalized(strip_float_suffix(subset), kinds, config) + ".0",
        lambda subset: _replace_normalized(subset, kinds, config),
    )


def _replace_normalized(values: pl.Series, kinds: Sequence[Kind], config: SurrogateConfig) -> pl.Series:
    """Return surrogates for `values` that are not blank, and have no surrounding whitespace or `.0`."""
    values, kind_indices = assign_kinds(values, kinds)
    new = values
    for kind_index, kind in enumerate(kinds):
        if (selected := kind_indices == kind_index).any():
            new = scatter_values(
                new,
                selected,
                _replace_as_kind(kind, values if selected.all() else values.filter(selected), kinds, config),
            )
    malformed = (kind_indices < 0) | new.is_null().to_numpy() if new.has_nulls() else kind_indices < 0
    if malformed.any():
        new = scatter_values(new, malformed, _replace_malformed(values.filter(malformed), kinds, config))
    return new


def _replace_as_kind(
    kind: Kind, values: pl.Series, kinds: Sequence[Kind], config: SurrogateConfig
) -> pl.Series:
    """Return surrogates of `kind` that are not assigned to another of `kinds`, if `kind` is reversible."""

    def step(subset: pl.Series) -> pl.Series:
        assert kind.replace
        return kind.replace(subset, config)

    if config.reverse and not kind.reversible:
        return values
    if len(kinds) == 1 or not kind.reversible:
        return step(values)
    # A phone number's surrogate must not parse as a CPF, or it could collide with a CPF's and be
    # irreversible.
    return _cycle_walk(values, step, lambda subset: assign_kinds(subset, kinds)[1] == kinds.index(kind))


def _replace_malformed(values: pl.Series, kinds: Sequence[Kind], config: SurrogateConfig) -> pl.Series:
    """Replace a list that has a well-formed item, item by item.

    Scramble any other value, keeping its shape.
    """
    patterned = [kind for kind in kinds if kind.pattern]

    def is_malformed(subset: pl.Series) -> Mask:
        return (assign_kinds(subset, patterned)[1] < 0) & (_find_list_levels(subset, patterned) < 0)

    new, levels = values, _find_list_levels(values, patterned)
    for level in np.unique(levels):
        subset = values.filter(levels == level)
        if level < 0:
            subset = _cycle_walk(subset, lambda retried: scramble_malformed(retried, config), is_malformed)
        else:
            items = find_spans(subset, _LIST_ITEM_PATTERNS[level])
            subset = items.replace(generate_surrogates(items.text, kinds, config))
        new = scatter_values(new, levels == level, subset)
    return new


def _find_list_levels(values: pl.Series, kinds: Sequence[Kind]) -> Indices:
    """Return the index of the first list item pattern that gives each value a well-formed item, or -1."""
    levels = np.full(len(values), -1)
    if kinds and contains_pattern(values, r"[;|,/\s<]").any():
        for level, pattern in reversed(list(enumerate(_LIST_ITEM_PATTERNS))):
            items = find_spans(values, pattern)
            text = items.text.str.strip_chars()
            is_part = items.ends - items.starts < items.cells.lengths[items.rows]
            is_well_formed = (assign_kinds(text, kinds)[1] >= 0) & (
                text.str.len_bytes().to_numpy() >= _MIN_ITEM_LENGTH
            )
            levels[items.rows[is_well_formed & is_part]] = level
    return levels


def _cycle_walk(values: pl.Series, step: SeriesTransform, is_done: SeriesPredicate) -> pl.Series:
    """Apply `step` to `values`, and repeat it on each row until `is_done` accepts it or the step limit is reached."""
    new = step(values)
    rows = np.flatnonzero(~is_done(new))
    for _ in range(_MAX_CYCLE_WALK_STEPS):
        if not rows.size:
            break
        retried = step(new.gather(rows))
        new, rows = new.scatter(rows, retried), rows[~is_done(retried)]
    return new


def _has_float_suffix(values: pl.Series) -> Mask:
    candidates = to_bool_array(values.str.ends_with(".0"))
    return fullmatch_pattern(values, r"\d+\.0") if candidates.any() else candidates
