"""Evidence scoring. Each `Evidence` adds to a kind's score, and a kind is accepted at `ACCEPT_THRESHOLD`.

Scores are approximate log odds, so they are additive: an ambiguous header (2) and values of the expected format
(1.5) reach the threshold together, but not separately.
"""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from veu.i18n import Message
from veu.kinds import Kind

ACCEPT_THRESHOLD = 3.0
CONFIDENT_THRESHOLD = 4.0

SCORE_CHECKSUM = 6.0
"""A checksum that passes, or a format that is unique to the kind."""
SCORE_EXACT_HEADER = 5.0
"""A header that names the kind and nothing else."""
SCORE_PARTIAL_HEADER = 3.5
"""A header that names the kind among unknown words."""
SCORE_AMBIGUOUS = 2.0
"""A header term or a format that is not unique to the kind."""
SCORE_FORMAT_MATCH = 1.5
"""Values that have the format that the header implies. It is subtracted if almost none has."""
SCORE_CONTEXT = 1.0
"""Weak evidence, such as that from the table's other columns."""
SCORE_HEADER_CONFLICT = -2.5
"""A header that names something else. `SCORE_CHECKSUM` outweighs it."""

MIN_PERSONAL_FRACTION = 0.06
"""A likely lower bound on the sampled fraction of personal values, if 10% of the column is personal."""


@dataclass(frozen=True)
class Evidence:
    """One observation for or against `kind`."""

    kind: Kind
    score: float
    reason: Message | None = None
    """A short explanation that quotes no value."""


class EvidenceScores:
    """The evidence about one column, and its total score for each kind."""

    def __init__(self, additions: Iterable[Evidence] = ()) -> None:
        self.by_kind: dict[Kind, float] = defaultdict(float)
        self._evidence: list[Evidence] = []
        self.add(additions)

    def add(self, additions: Iterable[Evidence]) -> None:
        for evidence in list(additions):
            self.by_kind[evidence.kind] += evidence.score
            self._evidence.append(evidence)

    def get_accepted_kinds(self) -> list[Kind]:
        """Return the accepted kinds, best first. Personal kinds take precedence, because a miss is a leak."""
        accepted = [kind for kind, score in self.by_kind.items() if score >= ACCEPT_THRESHOLD]
        return sorted(
            accepted,
            key=lambda kind: (not kind.is_personal, -self.by_kind[kind], not kind.category.is_direct),
        )

    def describe_evidence(self, kind: Kind) -> Message:
        """Return the distinct reasons of the evidence about `kind` as one message."""
        return Message.join_parts(
            dict.fromkeys(
                evidence.reason for evidence in self._evidence if evidence.kind is kind and evidence.reason
            )
        )


def compute_confidence(score: float) -> float:
    """Map `score` to a number from 0 to 1 that ranks classifications. It is not a calibrated probability."""
    return round(min(0.99, 1 / (1 + math.exp(ACCEPT_THRESHOLD - 0.5 - score))), 2)
