"""Give an indexed surrogate the punctuation and letter case of the text that it replaces."""

import numpy as np
import polars as pl

from veu.masking.value_index.forms import NAME_FORMS, Form
from veu.text.columns import apply_where, contains_pattern, scatter_values
from veu.text.normalization import copy_letter_case, detect_letter_case, strip_accents
from veu.text.spans import find_spans

_WORD, _SYMBOL = r"[\p{L}\p{M}\p{N}'’]+", r"[\p{L}\p{N}]"


def format_surrogates(hits: pl.DataFrame) -> pl.Series:
    """Return the `surrogate` of each of `hits` in the style of its `text`, given its `form` and `is_exact`."""
    text, surrogates = hits["text"], hits["surrogate"]
    has_words = np.isin(hits["form"].to_numpy(), (*NAME_FORMS, Form.ADDRESS))
    is_reformatted = ~has_words & ~hits["is_exact"].to_numpy()
    for mask, format_subset in ((has_words, _format_words), (is_reformatted, _format_code)):
        if mask.any():
            surrogates = scatter_values(
                surrogates, mask, format_subset(text.filter(mask), surrogates.filter(mask))
            )
    return copy_letter_case(text, surrogates)


def _format_words(text: pl.Series, surrogates: pl.Series) -> pl.Series:
    """Return the words of `surrogates` with the separators of `text`. A slug or file name stays ASCII."""
    surrogates = apply_where(
        detect_letter_case(surrogates) > 0, surrogates, lambda subset: subset.str.to_titlecase()
    )
    surrogates = apply_where(contains_pattern(text, "^[!-~]+$"), surrogates, strip_accents)
    separators = text.str.extract(r"[\W_]", 0).fill_null("")
    joined = pl.select(pl.lit(surrogates).str.extract_all(r"\w+").list.join(separators)).to_series()
    return _substitute_tokens(text, surrogates.zip_with(text.str.contains(r"\s"), joined), surrogates, _WORD)


def _format_code(text: pl.Series, surrogates: pl.Series) -> pl.Series:
    """Return the symbols of `surrogates` with the punctuation of `text`. A bare number stays one."""
    default = surrogates.zip_with(text.str.contains(r"\W"), surrogates.str.replace_all(r"\W", ""))
    return _substitute_tokens(text, default, surrogates, _SYMBOL)


def _substitute_tokens(text: pl.Series, default: pl.Series, surrogates: pl.Series, pattern: str) -> pl.Series:
    """Return `text` with its matches of `pattern` replaced by those of `surrogates`.

    Rows in which the two have different numbers of matches get `default`.
    """
    old, new = find_spans(text, pattern), find_spans(surrogates, pattern)
    is_aligned = old.counts == new.counts
    if not is_aligned.any():
        return default
    old, new = old[is_aligned[old.rows]], new[is_aligned[new.rows]]
    return old.replace(copy_letter_case(old.text, new.text)).zip_with(pl.Series(is_aligned), default)
