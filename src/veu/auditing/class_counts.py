"""Count the people in each equivalence class, one batch at a time."""

import os
from collections.abc import Iterable, Mapping

import numpy as np
import polars as pl

from veu.arrays import Hashes
from veu.auditing.fields import FieldExtractor
from veu.auditing.parts import extract_part
from veu.auditing.people import normalize_person_values
from veu.auditing.records import ClassSizeBin, RiskMetrics
from veu.auditing.roles import ColumnRoles
from veu.nested import Field
from veu.text.typed import as_text

_BIN_LOWER_BOUNDS = (1, 2, 3, 5, 10, 20, 50, 100)


class EquivalenceClassCounter:
    """Stores 64-bit hashes of each row's equivalence class and person. `add_batch` is thread-safe."""

    def __init__(self, roles: ColumnRoles) -> None:
        self.roles = roles
        self._fields = FieldExtractor(roles.rules)
        self._batches: list[tuple[Hashes, Hashes | None]] = []

    def add_batch(self, batch: pl.DataFrame, fields: Iterable[Field] | None = None) -> None:
        """Count the rows of the masked `batch`. Pass its `fields` if they are already extracted."""
        if self.roles.quasi:
            columns = self._fields.extract_row_values(batch, {*self.roles.quasi, *self.roles.person}, fields)
            classes = sum(hash_quasi_identifiers(columns, self.roles), np.zeros(batch.height, np.uint64))
            self._batches.append((classes, hash_person_ids(columns, self.roles)))

    def compute_risk(self) -> RiskMetrics | None:
        """Return the risk metrics, or None if there is no quasi-identifier or no batch was added."""
        if not self._batches:
            return None
        classes, people = zip(*self._batches, strict=True)
        repeated = concat_if_repeated(people) if self.roles.person else None
        return compute_risk_from_hashes(np.concatenate(classes), repeated)


def hash_quasi_identifiers(columns: Mapping[str, pl.Series], roles: ColumnRoles) -> Iterable[Hashes]:
    """Yield the row hashes of each quasi-identifier. Their sum identifies the equivalence class."""
    for seed, (name, part) in enumerate(roles.quasi.items(), 1):
        yield hash_column(extract_part(columns[name], part, roles.rules[name]), seed)


def hash_person_ids(columns: Mapping[str, pl.Series], roles: ColumnRoles) -> Hashes | None:
    """Return a hash of each row's person, or None if `roles.person` is empty.

    A row with no person identifier gets a random hash, so it counts as a distinct person.
    """
    if not roles.person:
        return None
    values = {name: normalize_person_values(columns[name], roles.rules[name]) for name in roles.person}
    people = sum((hash_column(column, seed) for seed, column in enumerate(values.values())), np.uint64())
    names = [name for name in roles.person if name not in roles.quasi] or roles.person
    is_unknown = np.logical_and.reduce([values[name].is_null().to_numpy() for name in names])
    people = np.asarray(people)
    people[is_unknown] = np.frombuffer(os.urandom(8 * int(is_unknown.sum())), np.uint64)
    return people


def hash_column(values: pl.Series, seed: int = 0) -> Hashes:
    """Hash `values` independently of the dtype inferred for a JSON batch. Null hashes like the empty string."""
    text = values if values.dtype.is_nested() else as_text(values).fill_null("")
    return text.hash(seed).to_numpy()


def concat_if_repeated(batches: Iterable[Hashes]) -> Hashes | None:
    """Concatenate person hashes. Return None if all are distinct, which is common and much faster to count."""
    batches = list(batches)
    people = np.concatenate(batches)
    people.sort()
    return np.concatenate(batches) if (people[1:] == people[:-1]).any() else None


def compute_risk_from_hashes(classes: Hashes, people: Hashes | None) -> RiskMetrics:
    """Compute risk from each row's class and person. A person in several classes counts in the smallest."""
    if people is None:
        classes = np.sort(classes)
        starts = np.flatnonzero(np.append(True, classes[1:] != classes[:-1]))[: len(classes)]
        counts = np.bincount(np.diff(starts, append=len(classes)))
        return compute_risk_from_class_counts(
            {int(size): int(counts[size]) for size in np.flatnonzero(counts)}
        )
    members = pl.DataFrame({"class": classes, "person": people}).unique()
    sizes = members.with_columns(size=pl.len().over("class")).group_by("person").agg(pl.col("size").min())
    return compute_risk_from_person_counts(
        dict(sizes["size"].value_counts().iter_rows()), members["class"].n_unique()
    )


def compute_risk_from_class_counts(class_counts: Mapping[int, int]) -> RiskMetrics:
    """Compute risk from the class count by class size: `{1: 3, 2: 1}` is three unique people and one pair."""
    return compute_risk_from_person_counts(
        {size: size * count for size, count in class_counts.items()}, sum(class_counts.values())
    )


def compute_risk_from_person_counts(person_counts: Mapping[int, int], class_count: int) -> RiskMetrics:
    """Compute risk from `person_counts`, the number of people by the size of their class."""
    total, k = sum(person_counts.values()), min(person_counts, default=0)
    bins = tuple(
        ClassSizeBin(
            low,
            end and end - 1,
            sum(count for size, count in person_counts.items() if low <= size < (end or size + 1)),
        )
        for low, end in zip(_BIN_LOWER_BOUNDS, (*_BIN_LOWER_BOUNDS[1:], None), strict=True)
    )
    return RiskMetrics(
        people=total,
        classes=class_count,
        k=k,
        unique=person_counts.get(1, 0),
        unique_share=person_counts.get(1, 0) / max(total, 1),
        prosecutor=1 / k if k else 0.0,
        marketer=sum(count / size for size, count in sorted(person_counts.items())) / max(total, 1),
        sizes=bins,
    )
