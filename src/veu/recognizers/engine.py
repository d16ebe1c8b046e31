"""Run the recognizers over a column of text."""

from collections.abc import Iterable, Iterator

import numpy as np
import polars as pl

from veu.arrays import Mask
from veu.kinds import Category
from veu.kinds.codes import UUID_PATTERN
from veu.recognizers import Cells, Match, Recognizer, Scope, get_recognizers
from veu.recognizers.base import SCORE_PROBABLE

_SCHEMA = pl.Schema({"index": pl.Int64, "kind": pl.String, "text": pl.String, "score": pl.Float64})


def find_matches(
    text: Cells,
    scope: Scope,
    *,
    min_score: float = SCORE_PROBABLE,
    mask: Mask | bool = True,
    recognizers: Iterable[Recognizer] | None = None,
) -> Iterator[Match]:
    """Yield the non-empty matches in `text` that score at least `min_score`, in the recognizers' order.

    Only recognizers up to `scope` run, and only on the cells that `mask` selects. Matches may overlap.
    Each has an array of scores. `recognizers` defaults to the registered ones.
    """
    if not len(text):
        return
    for recognizer in get_recognizers() if recognizers is None else recognizers:
        if recognizer.scope > scope or recognizer.score < min_score:
            continue
        is_candidate = np.broadcast_to(mask & recognizer.select_candidates(text, min_score), len(text))
        if not (indices := np.flatnonzero(is_candidate)).size:
            continue
        is_subset = len(indices) < len(text)
        for kind, spans, score in recognizer.find_spans(text[indices] if is_subset else text):
            scores = np.broadcast_to(score, len(spans))
            if (is_accepted := scores >= min_score).any():
                accepted = spans if is_accepted.all() else spans[is_accepted]
                yield Match(
                    kind,
                    accepted.map_to_column(text.utf8, indices) if is_subset else accepted,
                    scores[is_accepted],
                )


def list_matches(
    values: pl.Series, category: Category, scope: Scope, *, min_score: float = SCORE_PROBABLE
) -> pl.DataFrame:
    """Return a row for each personal span in `values`: its cell's `index`, and its `kind`, `text` and `score`.

    `category` is the column's. UUIDs are skipped, because a part of one can have the format of a phone number.
    """
    text = Cells(values.str.replace_all(UUID_PATTERN, " "), category)
    frames = [
        pl.DataFrame({"index": spans.rows, "kind": kind.name, "text": spans.text, "score": scores}, _SCHEMA)
        for kind, spans, scores in find_matches(text, scope, min_score=min_score)
    ]
    return pl.concat([_SCHEMA.to_frame(), *frames])
