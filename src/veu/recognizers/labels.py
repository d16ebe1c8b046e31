"""Labels that give the kind of the value after them, such as `RG` in a form or a sentence."""

import re
from functools import cache

import numpy as np
import polars as pl

from veu.kinds import Category, Kind, SurrogateConfig, get_all_kinds
from veu.kinds.surrogates import generate_surrogates
from veu.text.columns import contains_pattern, scatter_values
from veu.text.normalization import strip_accents, to_canonical_key

_MAX_LABEL_LENGTH = 32


@cache
def get_kinds_by_label() -> dict[str, Kind]:
    """Return the personal kinds, indexed by the canonical keys of their header words."""
    pairs = [
        (word, kind) for kind in get_all_kinds().values() if kind.is_personal for word in kind.headers.split()
    ]
    return dict(
        zip(
            to_canonical_key(pl.Series([word for word, _ in pairs])), (kind for _, kind in pairs), strict=True
        )
    )


def replace_labelled_cells(cells: pl.Series, redacted: pl.Series, config: SurrogateConfig) -> pl.Series:
    """Return `redacted` with a surrogate for each of `cells` that directly follows a label cell.

    `cells` holds the original text in reading order, and `redacted` the same cells after redaction.
    """
    cells = cells.fill_null("")
    label_kinds = [find_label_kind(text) for text in strip_accents(cells).str.to_lowercase()]
    has_digit = contains_pattern(cells, "[0-9]")
    for kind in dict.fromkeys(filter(None, label_kinds)):
        is_labelled = np.array([False] + [label_kind is kind for label_kind in label_kinds[:-1]])
        is_labelled &= np.array([label_kind is None for label_kind in label_kinds])
        is_labelled &= has_digit | (kind.category in (Category.SECRET, Category.NETWORK))
        if is_labelled.any():
            redacted = scatter_values(
                redacted, is_labelled, generate_surrogates(cells.filter(is_labelled), [kind], config)
            )
    return redacted


def find_label_kind(label: str) -> Kind | None:
    """Return the kind that `label` names, or None if it is not a label."""
    if len(label) > _MAX_LABEL_LENGTH or re.search("[0-9]{2}|@", label):
        return None
    words = re.findall(r"[^\W\d_]+", label)
    return next(filter(None, map(get_kinds_by_label().get, ["".join(words), *words])), None)
