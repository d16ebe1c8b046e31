"""`veu link match --scores`: the similarities of the linked pairs, with noise."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from veu.dp.budget import Budget
from veu.dp.privacy import Privacy, format_privacy_cost
from veu.dp.sampler import load_opendp
from veu.dp.scores import add_score_noise, select_pairs_within_cap
from veu.errors import VeuError
from veu.files import write_atomically
from veu.linkage.similarities import SIMILARITIES
from veu.pipeline.link.match import Links


@dataclass(frozen=True)
class ScoreRelease:
    """The options of a noisy score release. Raises `VeuError` if one of `measures` is unknown or repeated."""

    privacy: Privacy
    measures: Sequence[str]
    pairs_each: int = 1

    def __post_init__(self) -> None:
        load_opendp()
        if not set(self.measures) <= set(SIMILARITIES) or len(set(self.measures)) < len(self.measures):
            raise VeuError(f"Name each measure once, from: {', '.join(SIMILARITIES)}.")

    def write_scores(self, links: Links, path: Path, budget: Budget | None, *, overwrite: bool) -> list[str]:
        """Charge `budget`, write the pairs and their noisy scores to the CSV file `path`, and return messages to
        print.
        """
        pairs = links.matching.links
        indices_b = pairs.rows_b + (0 if links.is_within_one_file else len(links.a.handles))
        is_scored = select_pairs_within_cap(pairs.rows_a, indices_b, self.pairs_each)
        epsilon, delta = self.privacy.epsilon, self.privacy.delta_used
        release = f"scores: {', '.join(self.measures)}"
        statement = budget.spend(release, epsilon, delta, "change") if budget else None

        exact = links.similarities.select(self.measures).filter(is_scored).to_numpy()
        noisy = pl.DataFrame(
            add_score_noise(exact, self.privacy, self.pairs_each), list(self.measures), orient="row"
        )
        with write_atomically(path, overwrite=overwrite) as temporary_path, temporary_path.open("wb") as file:
            links.pairs.filter(is_scored).hstack(noisy).write_csv(file, float_precision=4)
        return [
            f"Wrote noisy scores for {is_scored.sum():,} of {len(is_scored):,} pairs to {path}: "
            f"{format_privacy_cost(epsilon, delta)} for "
            f"each record, which is in at most {self.pairs_each} of them.",
            "This ε is conditional: it covers the scores, not which pairs are listed or what the matcher saw.",
            *([f"Budget: {statement}."] if statement else []),
        ]
