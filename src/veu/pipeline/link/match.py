"""`veu link match`: link two sets of encodings, without the key or any plaintext value."""

import os
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from veu.files import write_atomically
from veu.linkage.encodings import Encodings, format_handles
from veu.linkage.matching import Matching, find_duplicates, match_filters
from veu.linkage.similarities import SIMILARITIES

_CONFIDENT_PROBABILITY = 0.95


@dataclass(frozen=True)
class Links:
    """The result of `match`. Its length is the number of linked pairs."""

    a: Encodings
    b: Encodings
    matching: Matching = field(repr=False)

    def __len__(self) -> int:
        return len(self.matching.links)

    @property
    def pairs(self) -> pl.DataFrame:
        """`handle_a` and `handle_b`, in handle order, which is independent of the scores."""
        links = self.matching.links
        handles = self.a.handles[links.rows_a], self.b.handles[links.rows_b]
        return pl.DataFrame({"handle_a": format_handles(handles[0]), "handle_b": format_handles(handles[1])})

    @property
    def similarities(self) -> pl.DataFrame:
        """Dice, Jaccard, overlap, Hamming and entropy for each row of `pairs`. They are exact, so keep them private."""
        links = self.matching.links
        filters = self.a.filters[links.rows_a], self.b.filters[links.rows_b]
        return pl.DataFrame({name: measure(*filters) for name, measure in SIMILARITIES.items()})

    @property
    def is_within_one_file(self) -> bool:
        return self.a.has_same_records(self.b)

    @property
    def confident_count(self) -> int:
        """The number of links with a match probability of 95% or more."""
        return int((self.matching.probabilities >= _CONFIDENT_PROBABILITY).sum())

    @property
    def expected_wrong(self) -> float:
        """The expected number of false positives."""
        return float((1 - self.matching.probabilities[self.matching.is_link]).sum())

    @property
    def expected_missed(self) -> float:
        """The expected number of false negatives among the candidates. Very dissimilar true pairs are not counted."""
        return max(self.matching.expected_match_count - (len(self) - self.expected_wrong), 0)

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write `pairs` to the CSV file `path`."""
        with (
            write_atomically(Path(path), overwrite=overwrite) as temporary_path,
            temporary_path.open("wb") as file,
        ):
            self.pairs.write_csv(file)


def match(a: Encodings, b: Encodings, *, many_to_one: bool = False) -> Links:
    """Link `a` and `b` one to one or, with `many_to_one`, several records of `a` to one of `b`.

    If both hold the same records, find duplicates. Raise `VeuError` if their schemas or keys differ.
    """
    a.validate_compatibility(b)
    if a.has_same_records(b):
        return Links(a, b, find_duplicates(a.filters))
    return Links(a, b, match_filters(a.filters, b.filters, many=many_to_one))
