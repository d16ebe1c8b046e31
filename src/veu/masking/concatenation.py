"""Concatenate short fields that share a rule, so that one call masks them all.

The overhead of a call equals the cost of about a thousand values, and wide tables need many calls.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from functools import cached_property

import numpy as np
import polars as pl

from veu.actions import Action
from veu.actions.keep import Keep, Scrub
from veu.actions.replace import Replace
from veu.arrays import Indices
from veu.nested import Field
from veu.text.ragged import compute_offsets

_MAX_CONCATENATED_VALUES = 40_000


class ConcatenatedFields:
    """The fields `members`, masked as one field."""

    def __init__(self, members: list[Field]) -> None:
        self.members = members
        self._starts = compute_offsets(np.array([len(member.values) for member in members]))

    @cached_property
    def field(self) -> Field:
        """The concatenated field, named after the first member.

        Its `owners` are not sorted, so it cannot be the `other` argument of `Field.align_indices`.
        """
        first, *others = self.members
        if not others:
            return first
        owners = {
            path: np.concatenate([member.owners[path] for member in self.members]) for path in first.owners
        }
        return Field(first.name, pl.concat([member.values for member in self.members], rechunk=True), owners)

    def split_values(self, masked: pl.Series) -> Iterator[tuple[Field, pl.Series]]:
        """Yield each member with its slice of `masked`, the masked values of the concatenated field."""
        for member, start in zip(self.members, self._starts.tolist(), strict=False):
            yield (
                member,
                member.values if masked is self.field.values else masked.slice(start, len(member.values)),
            )

    def count_by_member(self, indices: Indices) -> Counter[str]:
        """Return how many of the sorted `indices` of the concatenated field belong to each member, by name."""
        counts = np.diff(indices.searchsorted(self._starts)).tolist()
        return Counter({member.name: count for member, count in zip(self.members, counts, strict=True)})


def concatenate_fields(fields: list[Field], rules: Mapping[str, Action]) -> dict[Field, ConcatenatedFields]:
    """Return the concatenation that contains each String field whose rule is `Keep`, `Scrub` or `Replace`."""
    groups = defaultdict(list)
    for field in fields:
        if (
            isinstance(rule := rules.get(field.name), Keep | Scrub | Replace)
            and field.values.dtype == pl.String
        ):
            groups[rule, *field.owners].append(field)
    concatenations = []
    for members in groups.values():
        max_member_count = max(
            1, _MAX_CONCATENATED_VALUES // max(1, *(len(member.values) for member in members))
        )
        concatenations += [
            ConcatenatedFields(members[start : start + max_member_count])
            for start in range(0, len(members), max_member_count)
        ]
    return {member: concatenation for concatenation in concatenations for member in concatenation.members}
