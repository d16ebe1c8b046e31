"""Pair the tables of a copy with those of its original, and measure the joins between them."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import PurePosixPath

import polars as pl

from veu.auditing.columns import TableDigest
from veu.auditing.records import JoinSize
from veu.auditing.utility import compute_join_size
from veu.detect.header_analysis import analyze_header
from veu.errors import VeuError
from veu.io.formats import FileName
from veu.kinds.generic.email import EMAIL_SURROGATE_PATTERN
from veu.planning.foreign_keys import collect_metadata
from veu.planning.joins import get_join_name
from veu.planning.profiling import TableProfile
from veu.text.columns import contains_pattern
from veu.text.typed import as_text

_MIN_KEY_LENGTH, _MIN_DISTINCT_COUNT, _PROBE_COUNT = 4, 5, 200
_MIN_CONTAINMENT, _MIN_COVERAGE = 0.95, 0.3


def pair_tables(copies: Sequence[TableProfile], originals: Sequence[TableProfile]) -> dict[str, TableProfile]:
    """Return each copy's original by the copy's name: the table of that name, or with the most common columns."""
    pairs = {}
    for copy in copies:

        def compute_similarity(original: TableProfile, copy: TableProfile = copy) -> tuple[bool, bool, float]:
            new, old = set(copy.columns), set(original.columns)
            names = copy.table.name, original.table.name
            shared = len(new & old) / max(len(new | old), 1)
            return names[0] == names[1], _get_stem(names[0]) == _get_stem(names[1]), shared

        best = max(originals, key=compute_similarity, default=None)
        if best and (max(compute_similarity(best)) >= 0.5 or len(copies) == len(originals) == 1):
            _validate_argument_order(copy, best)
            pairs[copy.table.name] = best
    return pairs


def _validate_argument_order(copy: TableProfile, original: TableProfile) -> None:
    """Raise `VeuError` if `copy` and `original` appear to be swapped, which would pass the unmasked data."""
    for name in copy.columns.keys() & original.columns.keys():
        new, old = (table.columns[name].drop_nulls() for table in (copy, original))
        if not new.dtype == old.dtype == pl.String:
            continue
        if (
            contains_pattern(old, EMAIL_SURROGATE_PATTERN).any()
            and contains_pattern(new, "@").any()
            and not contains_pattern(new, "(?i)@example").any()
        ):
            raise VeuError(
                f'{original.table.name}: "{name}" contains surrogates, and {copy.table.name} has none there. '
                "Are they swapped? The copy comes first, and its source after --original."
            )


def _get_stem(table: str) -> str:
    path = PurePosixPath(table.lower())
    return path.name.split(".")[0] if FileName.from_path(path).is_supported else path.name


def measure_joins(
    child: TableProfile,
    originals: Sequence[TableProfile],
    before: Mapping[str, TableDigest],
    after: Mapping[str, TableDigest],
) -> Iterator[JoinSize]:
    """Yield the size of each join from `child`. `before` and `after` are keyed by the original's table names."""
    name = child.table.name
    for column, table, target in dict.fromkeys(
        [*_find_references(child, originals, before), *find_contained_columns(child, originals, before)]
    ):
        sizes = [
            compute_join_size(side[name].columns[column], side[table].columns[target])
            if table in side and column in side[name].columns and target in side[table].columns
            else 0
            for side in (before, after)
        ]
        if sizes[0]:
            child_counts = [
                side[name].columns[column].non_blank_count if column in side[name].columns else 0
                for side in (before, after)
            ]
            is_broken = sizes[1] * child_counts[0] < sizes[0] * child_counts[1]
            yield JoinSize(column, table, target, sizes[0], sizes[1], is_broken)


def _find_references(
    child: TableProfile, originals: Sequence[TableProfile], digests: Mapping[str, TableDigest]
) -> Iterator[tuple[str, str, str]]:
    """Yield the column, parent table and target of each single-column key. In files, infer it by name."""
    if metadata := collect_metadata([child.table]).get(child.table.name):
        yield from (
            (key.columns[0], key.table, key.targets[0])
            for key in metadata.foreign_keys
            if len(key.targets) == 1
        )
        return
    by_join_name = {get_join_name(child.table, name): name for name in child.columns}
    for parent in (table for table in originals if table is not child):
        for index, (target, column) in enumerate(digests[parent.table.name].columns.items()):
            is_identifier = (not index and analyze_header(target).is_key) or column.rule.is_reversible
            if (
                is_identifier
                and len(column.counts[0]) == column.cells.height
                and (name := by_join_name.get(get_join_name(parent.table, target)))
            ):
                yield name, parent.table.name, target


def find_contained_columns(
    child: TableProfile, originals: Sequence[TableProfile], digests: Mapping[str, TableDigest]
) -> Iterator[tuple[str, str, str]]:
    """Yield the column, parent table and target where a column of `child` has the values of a unique identifier.

    Short identifiers are skipped, since they contain any column of small counts.
    """
    for parent in (table for table in originals if table is not child):
        for target, key in digests[parent.table.name].columns.items():
            category, key_count = key.rule.kinds[0].category, len(key.counts[0])
            if not (category.is_direct or category == "person_id") or key_count < key.non_blank_count:
                continue
            if target not in parent.columns or (
                (as_text(parent.columns[target]).str.len_bytes() < _MIN_KEY_LENGTH).any()
                and not contains_pattern(as_text(parent.columns[target]).drop_nulls(), r"\D").any()
            ):
                continue
            for name, column in digests[child.table.name].columns.items():
                codes = column.counts[0]
                if (
                    len(codes) >= max(_MIN_DISTINCT_COUNT, _MIN_COVERAGE * key_count)
                    and key.count_codes(codes[:_PROBE_COUNT]).mean() >= _MIN_CONTAINMENT
                ):
                    yield name, parent.table.name, target
