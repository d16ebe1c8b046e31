"""Adjusting surrogates to a column's maximum width or uniqueness constraint.

Permuted identifiers already preserve length and uniqueness. This is for the other kinds.
"""

import numpy as np
import polars as pl

from veu.crypto.digest import encode_base32
from veu.kinds.kind import Category, SurrogateConfig
from veu.kinds.surrogates import scramble_malformed
from veu.text.columns import concat_strings, contains_pattern, get_byte_lengths, scatter_values, to_bool_array
from veu.text.normalization import copy_letter_case
from veu.text.ragged import RaggedArray

MIN_UNIQUE_EMAIL_WIDTH = 16
_SUFFIX_LENGTH, MIN_WIDTH_WITH_SUFFIX = 10, 14
_LONG_DOMAIN, _SHORT_DOMAIN = "@example.com", "@x.test"


def fit_surrogates(
    old: pl.Series,
    new: pl.Series,
    category: Category,
    config: SurrogateConfig,
    *,
    width: int | None,
    unique: bool,
) -> pl.Series:
    """Return the surrogates `new`, limited to `width` characters and, if `unique`, distinct wherever `old` is."""
    if not unique and (width is None or get_byte_lengths(new).max(initial=0) <= width):
        return new
    if not (replaced := to_bool_array(old != new)).any():
        return new
    old, subset = old.filter(replaced), new.filter(replaced)
    if category == Category.EMAIL:
        subset = _shorten_emails(old, subset, config, width) if width else subset
        return scatter_values(new, replaced, _copy_capitalization(old, subset) if unique else subset)
    if unique and category in (Category.PERSON_NAME, Category.STREET_ADDRESS, Category.SECRET):
        return scatter_values(
            new, replaced, _append_suffix(old, subset, config, width, " " * (category != Category.SECRET))
        )
    return scatter_values(new, replaced, _truncate_values(subset, width))


def _truncate_values(values: pl.Series, width: int | None) -> pl.Series:
    if width is None:
        return values
    too_long = values.str.len_chars() > width
    return values.str.head(width).str.strip_chars_end(" ,-").zip_with(too_long, values)


def _append_suffix(
    old: pl.Series, new: pl.Series, config: SurrogateConfig, width: int | None, separator: str
) -> pl.Series:
    """Append a suffix keyed on the exact text of `old`, since a unique column may hold both João and Joao."""
    hashes = config.hash_values("suffix", old)[:, 0]
    if width is None or width >= MIN_WIDTH_WITH_SUFFIX:
        return concat_strings(
            _truncate_values(new, width and width - _SUFFIX_LENGTH - len(separator)),
            separator,
            encode_base32(hashes, _SUFFIX_LENGTH),
        )
    # If `width` is too small for both, uniqueness takes priority over realism.
    return scramble_malformed(old, config).zip_with(
        old.str.len_chars() <= width, encode_base32(hashes, min(width, 12))
    )


def _shorten_emails(old: pl.Series, new: pl.Series, config: SurrogateConfig, width: int) -> pl.Series:
    """Replace each address longer than `width` by a hash and a domain, without the name."""
    domain = _LONG_DOMAIN if width >= len(_LONG_DOMAIN) + 12 else _SHORT_DOMAIN
    hashes = config.hash_values("narrow_email", old.str.to_lowercase())[:, 0]
    short = (encode_base32(hashes, max(1, min(12, width - len(domain)))) + domain).str.head(width)
    return copy_letter_case(new, short).zip_with(new.str.len_chars() > width, new)


def _copy_capitalization(old: pl.Series, new: pl.Series) -> pl.Series:
    """Copy the letter case of `old` to `new`, so that Ana@x.com and ana@x.com stay distinct."""
    mixed = contains_pattern(old, "[A-Z]") & contains_pattern(old, "[a-z]")
    if not mixed.any():
        return new
    template, text = (
        RaggedArray.from_utf8(old.filter(mixed)),
        RaggedArray.from_utf8(new.filter(mixed).str.to_lowercase()),
    )
    is_letter = text.items - ord("a") < 26
    letters = text.filter_items(is_letter)
    template = template.filter_items((template.items | 0x20) - ord("a") < 26)
    is_capital = template.items < ord("a")
    rows = template.row_indices[is_capital]
    capitals = np.zeros(len(letters.items), np.uint8)
    capitals[letters.offsets[rows] + template.positions[is_capital] % letters.lengths[rows]] = 0x20
    items = text.items.copy()
    items[is_letter] -= capitals
    return scatter_values(new, mixed, RaggedArray(items, text.offsets).to_series())
