"""The recognizer interface, and its implementation for a regular expression."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass
from enum import IntEnum
from typing import NamedTuple

import polars as pl

from veu.arrays import Floats, Mask
from veu.kinds import Kind, get_kind
from veu.recognizers.cells import Cells
from veu.text.spans import Spans, find_spans

SCORE_CERTAIN = 1.0
"""One such match in a sample makes the scan treat the column as personal."""
SCORE_PROBABLE = 0.5
"""The minimum score that masking replaces and the audit counts."""
SCORE_POSSIBLE = 0.25
"""Evidence for the scan only, and only if many cells match."""


class Scope(IntEnum):
    """The depth of a search. A search runs the recognizers of its own scope and of every lower one."""

    KEPT = 0
    """Every kept cell, and the audit."""
    PROSE = 1
    """Columns with the `scrub` action, titles and sheet names."""
    SCAN = 2
    """The scan's sample."""


class Match(NamedTuple):
    """Spans of one kind, with a score from 0 to 1 for all of them or an array with a score for each.

    The kind `other` marks spans that are not personal, which protects them from matches that start inside them.
    """

    kind: Kind
    spans: Spans
    score: float | Floats = SCORE_CERTAIN


class Recognizer(ABC):
    """Finds personal values in a column of text, and never replaces them."""

    scope: Scope = Scope.KEPT
    score: float = SCORE_CERTAIN
    """The highest score of its matches."""

    @abstractmethod
    def find_spans(self, text: Cells) -> Iterable[Match]:
        """Return the matches in `text.values`, a String Series without nulls.

        The matches in a cell must not depend on the other cells. Several threads may call this at once.
        """

    def select_candidates(self, text: Cells, min_score: float) -> Mask | bool:
        """Return a mask of the cells in which a match could reach `min_score`, or True for all. An optimization."""
        return True


@dataclass
class PatternRecognizer(Recognizer):
    """Recognizes `kind` (a Kind or its name) by `pattern`, a Polars regular expression that cannot match "".

    `before` and `after` are patterns for required context, which is not part of the span.
    """

    kind: Kind | str
    pattern: str
    _: KW_ONLY
    before: str = ""
    after: str = ""
    score: float = SCORE_CERTAIN
    scope: Scope = Scope.KEPT

    def select_candidates(self, text: Cells, min_score: float) -> Mask:
        """Return a mask of the cells that contain `pattern` in its context."""
        return text.contains_pattern(f"(?:{self.before})(?:{self.pattern})(?:{self.after})")

    def find_spans(self, text: Cells) -> Iterable[Match]:
        """Yield the spans of `pattern` in `text`."""
        kind = get_kind(self.kind) if isinstance(self.kind, str) else self.kind
        yield Match(kind, find_between(text.values, self.before, self.pattern, self.after), self.score)


def find_between(values: pl.Series, before: str, pattern: str, after: str = "") -> Spans:
    """Return the spans of `pattern` in `values` that directly follow `before` and precede `after`."""
    spans = find_spans(values, f"(?:{before})(?:{pattern})(?:{after})")
    groups = spans.text.str.extract_groups(f"^(?P<_head>{before})(?:{pattern})(?P<_tail>{after})$").struct
    head, tail = (groups[name].str.len_bytes().fill_null(0).to_numpy() for name in ("_head", "_tail"))
    return Spans(spans.cells, spans.rows, spans.starts + head, spans.ends - tail)
