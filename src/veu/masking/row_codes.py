"""Find and replace a row's own identifiers, addresses and date of birth in its kept cells, in any format."""

from dataclasses import replace

import numpy as np
import polars as pl

from veu.arrays import Indices, Mask
from veu.kinds import Category
from veu.kinds.surrogates import generate_surrogates
from veu.masking.row_identifiers import RowIdentifierGroup
from veu.nested.field import take_or_null
from veu.recognizers.cells import Cells, Replacements, is_digit, is_letter
from veu.text.columns import contains_pattern, fullmatch_pattern
from veu.text.dates import DATE_SEARCH_PATTERN, DateConvention
from veu.text.normalization import canonicalize_code_points, copy_letter_case, to_canonical_key
from veu.text.ragged import RaggedArray
from veu.text.spans import Spans, find_canonical_matches, find_spans

_MIN_CODE_LENGTH, _MIN_UNAMBIGUOUS_LENGTH = 5, 8
_TEXTUAL_CATEGORIES = (Category.STREET_ADDRESS, Category.EMAIL, Category.SECRET, Category.NETWORK)


def has_code_characters(cells: Cells, group: RowIdentifierGroup) -> Mask:
    """Return a mask of the `cells` whose character classes allow any value of `group.category`."""
    if group.category == Category.BIRTH_DATE:
        return np.asarray(cells.has_letter & cells.has_digit)
    is_candidate = (
        cells.has_digit | cells.is_name_context if group.category in _TEXTUAL_CATEGORIES else cells.has_digit
    )
    return (
        is_candidate & cells.has_letter
        if group.category in (Category.STREET_ADDRESS, Category.EMAIL)
        else is_candidate
    )


def may_contain_code(cells: Cells, group: RowIdentifierGroup, identifier_indices: Indices) -> Mask:
    """Return a mask of the `cells` that contain the search key at their `identifier_indices` in `group`."""
    min_length = 1 if group.category == Category.BIRTH_DATE else _MIN_CODE_LENGTH
    return cells.contains_keys(
        group.search_keys,
        group.search_key_lengths * (group.search_key_lengths >= min_length),
        identifier_indices,
    )


def replace_row_codes(cells: Cells, group: RowIdentifierGroup, identifier_indices: Indices) -> Replacements:
    """Return a replacement for each occurrence in `cells` of the value at their `identifier_indices` in `group`."""
    if group.category == Category.BIRTH_DATE:
        return _replace_birth_dates(cells, group, identifier_indices)

    key_spans = find_canonical_matches(cells.values, take_or_null(group.search_keys, identifier_indices))
    is_phone, originals = (
        group.category == Category.PHONE,
        take_or_null(group.canonical_keys, identifier_indices),
    )
    # The search key omits a number's leading zeros and a phone's area code, which the cell may or may not have.
    full_spans = find_canonical_matches(cells.values, originals)
    replacements = []
    for spans, allow_prefix in ((full_spans, False), (key_spans, is_phone)):
        is_short = spans.text.str.len_chars().to_numpy() < _MIN_UNAMBIGUOUS_LENGTH
        is_inside = (is_digit(spans.get_byte_before()) & (not allow_prefix)) | is_digit(
            spans.get_byte_after()
        )
        is_inside |= is_short & (is_letter(spans.get_byte_before()) | is_letter(spans.get_byte_after()))
        is_coincidence = is_short & ~(
            cells.has_letter[spans.rows] & fullmatch_pattern(spans.text, r"[^\W_]+")
        )
        # The digits of an amount or a time match across `:` or `,` more often than a code contains them.
        is_coincidence |= contains_pattern(spans.text, "[0-9][:,][0-9]") & (
            group.category not in _TEXTUAL_CATEGORIES
        )
        spans = spans[~is_inside & ~is_coincidence]
        if len(spans):
            replacements.append(
                (spans, _copy_format(spans, group.generate_surrogates(identifier_indices[spans.rows]), group))
            )
    return replacements


def _copy_format(spans: Spans, surrogates: pl.Series, group: RowIdentifierGroup) -> pl.Series:
    """Return `surrogates` in the letter case of `spans` and, for reversible kinds, in their punctuation too."""
    if not all(kind.reversible for kind in group.kinds):
        return copy_letter_case(spans.text, surrogates.str.strip_chars(" .,()"))
    text, symbols = (
        RaggedArray.from_characters(spans.text),
        RaggedArray.from_characters(to_canonical_key(surrogates)),
    )
    is_symbol = canonicalize_code_points(text.items) != 0
    original_symbols = text.filter_items(is_symbol)
    from_end = original_symbols.lengths[original_symbols.row_indices] - original_symbols.positions
    items = text.items.astype(np.uint32)
    items[is_symbol] = symbols.items.take(
        symbols.offsets[original_symbols.row_indices + 1] - from_end, mode="clip"
    )
    return copy_letter_case(spans.text, RaggedArray(items, text.offsets).to_series())


def _replace_birth_dates(
    cells: Cells, group: RowIdentifierGroup, identifier_indices: Indices
) -> Replacements:
    """Return a replacement for each date in `cells` that equals the row's date of birth in any field order."""
    spans = find_spans(cells.values, DATE_SEARCH_PATTERN)
    spans = spans[~is_digit(spans.get_byte_before()) & ~is_digit(spans.get_byte_after())]
    birth_dates = group.config.dates.parse_dates(
        take_or_null(group.text, identifier_indices[spans.rows]).fill_null("")
    )
    replacements = []
    for order in dict.fromkeys((group.config.dates.order, "dmy", "mdy", "ymd")):
        config = replace(group.config, dates=DateConvention(order))
        matching_spans = spans[
            (config.dates.parse_dates(spans.text) == birth_dates).fill_null(False).to_numpy()
        ]
        replacements.append((matching_spans, generate_surrogates(matching_spans.text, group.kinds, config)))
    return replacements
