"""List the identifiers in a table: identifier columns, and identifiers embedded in other columns."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal

import numpy as np
import polars as pl

from veu.actions import Action
from veu.arrays import Indices
from veu.auditing.fields import FieldExtractor, iterate_text_chunks
from veu.auditing.records import IdentifierFinding, LeakFinding
from veu.kinds import Category, get_kind
from veu.recognizers import Scope
from veu.recognizers.engine import list_matches
from veu.text.typed import is_text

_IDENTIFYING_CATEGORIES = (Category.PERSON_ID, Category.SECRET)


def list_identifiers(
    sample: Mapping[str, pl.Series],
    rules: Mapping[str, Action],
    *,
    embedded_counts: Mapping[tuple[str, str], int] | None = None,
    leak_findings: Sequence[LeakFinding] | None = None,
) -> tuple[IdentifierFinding, ...]:
    """Return a finding for each identifier column, and for each kind embedded in another column.

    Pass `leak_findings` if the table was compared with an original. Otherwise pass `embedded_counts`, the cell
    counts by column and kind.
    """
    leaks = Counter[tuple[str, str]]()
    for finding in leak_findings or ():
        leaks[finding.column, finding.kind] += finding.leaks
    cell_counts = +leaks or embedded_counts or {}
    identifiers = []
    for name, rule in rules.items():
        kind, detected_kinds = rule.kinds[0], [kind for column, kind in cell_counts if column == name]
        state: Literal["unverified", "leaked", "replaced"]
        state = "unverified" if leak_findings is None else "leaked" if detected_kinds else "replaced"
        if (
            name in sample
            and sample[name].count()
            and (kind.category.is_direct or kind.category in _IDENTIFYING_CATEGORIES)
        ):
            identifiers.append(IdentifierFinding(name, kind.name, kind.category.value, state))
            continue
        for other in map(get_kind, detected_kinds):
            identifiers.append(
                IdentifierFinding(
                    name,
                    other.name,
                    other.category.value,
                    state,
                    other is not kind,
                    cell_counts[name, other.name],
                )
            )
    return tuple(identifiers)


def count_embedded_identifiers(batch: pl.DataFrame, rules: Mapping[str, Action]) -> Counter[tuple[str, str]]:
    """Count the cells of non-personal columns that contain an identifier, by column and kind."""
    counts = Counter[tuple[str, str]]()
    for field in FieldExtractor(rules).iterate_fields(batch):
        kind = rules[field.name].kinds[0] if field.name in rules else get_kind("other")
        if is_text(field.values.dtype) and not kind.is_personal:
            for _, values, indices in iterate_text_chunks(field):
                for name, _, cells in find_embedded_identifiers(values, indices, kind.category):
                    counts[field.name, name] += len(np.unique(cells))
    return counts


def find_embedded_identifiers(
    values: pl.Series, indices: Indices, category: Category
) -> Iterator[tuple[str, pl.Series, Indices]]:
    """Yield the name of each recognized kind, with the text and the cell index of each of its spans.

    `values` are the distinct cells of a column of `category`, and `indices` maps each cell to one of them.
    """
    matches = list_matches(values, category, Scope.KEPT).drop("score").unique(maintain_order=True)
    for (kind,), group in matches.group_by("kind", maintain_order=True):
        cells = pl.DataFrame({"index": indices}).with_row_index("cell")
        spans = cells.join(group, on="index", maintain_order="left")
        yield kind, spans["text"], spans["cell"].to_numpy()
