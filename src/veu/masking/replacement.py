"""Generate the surrogates that replace recognized spans."""

import numpy as np
import polars as pl

from veu.kinds import Category, SurrogateConfig
from veu.kinds.generic.email import EMAIL
from veu.kinds.non_identifying import OTHER
from veu.kinds.surrogates import generate_surrogates
from veu.recognizers import Match
from veu.recognizers.cells import Replacements
from veu.text.columns import contains_pattern
from veu.text.spans import Spans, find_spans

_MULTI_WORD_CATEGORIES = (Category.PERSON_NAME, Category.STREET_ADDRESS)
_TOKEN = r"[\p{L}']+|\d+"


def generate_replacements(match: Match, config: SurrogateConfig) -> Replacements:
    """Return the spans of `match`, each with the surrogate that a column of its kind would give it."""
    kind, spans, _ = match
    if kind is OTHER:
        return [(spans, spans.text)]
    if kind is EMAIL and not contains_pattern(spans.text, "@").any():
        # Percent-encoded, with a domain that the pattern of a decoded address may reject.
        decoded = spans.text.str.replace_many(["%40", "%2B", "%2b"], ["@", "+", "+"])
        return [(spans, generate_surrogates(decoded, [kind], config).str.replace("@", "%40", literal=True))]
    surrogates = generate_surrogates(spans.text, [kind], config)
    if kind.category in _MULTI_WORD_CATEGORIES and not kind.reversible:
        return _split_into_tokens(spans, surrogates)
    return [(spans, surrogates)]


def _split_into_tokens(spans: Spans, surrogates: pl.Series) -> Replacements:
    """Return one change per token, so that a row identifier overrides only the tokens that it overlaps."""
    old_tokens, new_tokens = find_spans(spans.text, _TOKEN), find_spans(surrogates, _TOKEN)
    is_aligned = old_tokens.counts == new_tokens.counts
    old_tokens, new_tokens = old_tokens[is_aligned[old_tokens.rows]], new_tokens[is_aligned[new_tokens.rows]]
    parents = old_tokens.rows
    offsets = np.asarray(spans.starts - old_tokens.cells.offsets[:-1])[parents]
    tokens = Spans(spans.cells, spans.rows[parents], old_tokens.starts + offsets, old_tokens.ends + offsets)
    return [(tokens, new_tokens.text), (spans[~is_aligned], surrogates.filter(~is_aligned))]
