"""Select a column's generalization scale from its kind and its values."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from veu.actions import Action
from veu.actions.replace import Replace
from veu.anonymity.scales import SUPPRESSED, HierarchyScale, RangeScale, Scale, SetScale
from veu.auditing.parts import (
    HALF_YEAR_DAYS,
    infer_date_order,
    normalize_case,
    parse_date_column,
    strip_age_unit,
)
from veu.kinds import Category
from veu.kinds.surrogates import is_blank
from veu.text.columns import contains_pattern
from veu.text.normalization import strip_accents, to_canonical_key
from veu.text.numbers import DecimalSeparator, parse_numbers
from veu.text.symbols import ASTERISK_SYMBOL, map_symbols
from veu.text.typed import is_text

_NOMINAL_CATEGORIES = (Category.SEX, Category.LOCALITY, Category.SENSITIVE, Category.ORGANIZATION)
_PRESERVED_PREFIX_LENGTH, _MAX_PREFIX_LENGTH = 3, 9
"""How many characters of a postal code its surrogate preserves, and the longest prefix worth keeping."""


class IncompleteHierarchyError(Exception):
    """A hierarchy lacks some of a column's values."""

    def __init__(self, values: pl.Series) -> None:
        self.values = values
        """The values that the hierarchy lacks."""


def select_scale(
    values: pl.Series, dtype: pl.DataType, rule: Action, hierarchy: pl.DataFrame | None
) -> Scale:
    """Return the scale for `values`, a column's sorted distinct values as text, with "" for null.

    Raise `IncompleteHierarchyError` if `hierarchy` is given and lacks any of them.
    """
    category = rule.kinds[0].category
    if hierarchy is not None:
        return _build_custom_scale(values, hierarchy)
    if category == Category.STREET_ADDRESS and isinstance(rule, Replace):
        province = values.str.extract(r"^\s*(\S+)\s+\S")
        return _build_hierarchy_scale(values, [province + f" {SUPPRESSED}"], [province])
    if category == Category.POSTAL_CODE:
        return _build_prefix_scale(values, rule)
    ranges = (
        None
        if category in _NOMINAL_CATEGORIES or dtype == pl.Boolean
        else _build_range_scale(values, dtype, rule)
    )
    return ranges or SetScale(values)


def _build_range_scale(values: pl.Series, dtype: pl.DataType, rule: Action) -> RangeScale | None:
    """Return a range scale if most `values` are numbers or dates and they vary, else None."""
    lower_labels = upper_labels = strip_age_unit(values).str.strip_chars()
    numbers = parse_numbers(lower_labels, _detect_decimal_mark(lower_labels) if is_text(dtype) else ".")
    is_birth_date, parts = rule.kinds[0].category == Category.BIRTH_DATE, infer_date_order(values, rule)
    if is_birth_date or parts or 2 * numbers.count() < len(values):
        dates = parse_date_column(values, rule, parts)
        if dates.count() >= numbers.count() / 2:
            numbers, lower_labels = dates.cast(pl.Int32).cast(pl.Float64), dates.cast(pl.String)
            # The original date of birth is later than its surrogate, and the range must contain it.
            days = HALF_YEAR_DAYS if is_birth_date and isinstance(rule, Replace) else 0
            upper_labels = dates.dt.offset_by(f"{days}d").cast(pl.String)
    if 2 * numbers.count() <= (~is_blank(values)).sum() or numbers.min() == numbers.max():
        return None
    lower_labels, upper_labels = (
        series.set(numbers.is_null(), None) for series in (lower_labels, upper_labels)
    )
    positions = numbers.fill_null(numbers.median()).to_numpy()
    order = np.argsort(positions, stable=True)
    return RangeScale(
        values.gather(order), positions[order], lower_labels.gather(order), upper_labels.gather(order)
    )


def _detect_decimal_mark(values: pl.Series) -> DecimalSeparator:
    """Return the decimal mark of `values`.

    The point in 1.234 is a thousands separator if other values have a decimal comma, or if all points are that
    ambiguous.
    """
    has_comma = contains_pattern(values, r",(?:\d\d?|\d{4,})\s*$|\.\d{3}[.,]").any()
    has_point = contains_pattern(values, r"\.(?:\d\d?|\d{4,})\s*$|^\D*(?:0|\d{4,})\.|,\d{3}").any()
    return "," if has_comma or not has_point else "."


def _build_prefix_scale(values: pl.Series, rule: Action) -> HierarchyScale:
    """Return a hierarchy of the postal codes `values` by successively shorter prefixes."""
    padded = rule.kinds[0].restore_leading_zeros(values)
    max_length = _PRESERVED_PREFIX_LENGTH if isinstance(rule, Replace) else _MAX_PREFIX_LENGTH
    lengths = range(max_length, 0, -1)

    def mask_suffix(length: int) -> pl.Series:
        return map_symbols(
            padded, lambda block: np.where(np.indices(block.shape)[0] < length, block, ASTERISK_SYMBOL)
        )

    return _build_hierarchy_scale(
        values,
        [mask_suffix(length) for length in lengths],
        [to_canonical_key(padded).str.head(length) for length in lengths],
    )


def _build_custom_scale(values: pl.Series, hierarchy: pl.DataFrame) -> HierarchyScale:
    """Return the scale of a user's `hierarchy`: a column of values, then successively more general levels.

    A value listed under two groups, such as two towns with one name, gets only the levels on which its rows
    agree.
    """

    def normalize_labels(text: pl.Series) -> pl.Series:
        return strip_accents(normalize_case(text)).str.replace_all(r"\s+", " ").replace("", None)

    def resolve_labels(value: pl.Series, groups: pl.Series) -> pl.Series:
        lines = pl.DataFrame(
            {"value": value, "group": normalize_labels(groups), "label": groups.str.strip_chars()}
        )
        is_unambiguous = (pl.col("group").n_unique().over("value") == 1) & pl.col("group").is_not_null()
        return lines.select(pl.when(is_unambiguous).then(pl.col("label").first().over("group"))).to_series()

    listed = normalize_labels(hierarchy.to_series())
    groups = {str(index): resolve_labels(listed, series) for index, series in enumerate(hierarchy[:, 1:])}
    known = pl.DataFrame({"value": listed, "listed": True} | groups).unique("value")
    rows = normalize_labels(values).to_frame("value").join(known, "value", "left", maintain_order="left")
    if (missing := rows["listed"].is_null().to_numpy() & ~is_blank(values)).any():
        raise IncompleteHierarchyError(values.filter(missing))
    levels = rows.drop("value", "listed").get_columns()
    return _build_hierarchy_scale(values, levels, levels)


def _build_hierarchy_scale(
    values: pl.Series, levels: Sequence[pl.Series], branches: Sequence[pl.Series]
) -> HierarchyScale:
    """Return a scale with the labels `levels` and the branch keys `branches`, both most specific first."""
    paths = pl.DataFrame({str(index): series for index, series in enumerate([*branches[::-1], values])})
    order = paths.select(pl.arg_sort_by(paths.columns)).to_series()
    branch_ids = [paths[order, :depth].to_struct().rle_id() for depth in range(len(levels), 0, -1)]
    return HierarchyScale(
        values.gather(order), [series.gather(order) for series in levels], np.array(branch_ids, np.intp)
    )
