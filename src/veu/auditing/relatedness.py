"""Check that a copy was made from the given original, since an unrelated one would give a meaningless pass."""

from collections.abc import Iterator, Sequence

from veu.auditing.matches import TableComparison
from veu.errors import VeuError

_MIN_DISTINCT_COUNT, _MIN_DIFFERING_COLUMNS = 3, 2


def validate_relatedness(comparisons: Sequence[TableComparison]) -> None:
    """Raise `VeuError` if the tables share no column, or if none of their kept columns has the same values."""
    pairs = [
        item for item in comparisons if item.copy.row_count and (not item.original or item.original.row_count)
    ]
    agreements = [agrees for comparison in pairs for agrees in _compare_kept_columns(comparison)]
    if pairs and not any(map(_shares_column, pairs)):
        problem = "they have no column in common"
    elif len(agreements) >= _MIN_DIFFERING_COLUMNS and not any(agreements):
        problem = f"none of the {len(agreements)} columns that masking keeps has the same values"
    else:
        return
    raise VeuError(
        f"The original appears unrelated to the copy: {problem}. Give the source that the copy was made from "
        "as --original and, if a plan made it, that plan as --plan."
    )


def _shares_column(comparison: TableComparison) -> bool:
    """Return whether the copy has a column with the name or the values of one of the original."""
    originals = comparison.original.columns if comparison.original else {}
    return any(
        name in originals or any(map(column.has_same_values, originals.values()))
        for name, column in comparison.copy.columns.items()
    )


def _compare_kept_columns(comparison: TableComparison) -> Iterator[bool]:
    """Yield whether each kept column agrees with its original. Unrelated tables share counters and labels."""
    for name, new in comparison.copy.columns.items():
        old = comparison.original and comparison.original.columns.get(name)
        if not old or not old.rule.preserves_values or new.is_generalized or not new.non_blank_count:
            continue
        distinct_count = len(old.counts[0])
        is_counter = "number" in old.cells.columns and (old.cells["number"].diff() == 1).all()
        if distinct_count < _MIN_DISTINCT_COUNT or is_counter:
            continue
        if 2 * distinct_count > old.non_blank_count:
            yield 2 * new.count_common_cells(old) >= min(new.non_blank_count, old.non_blank_count)
        elif len(new.codes) == len(old.codes):
            yield new.has_same_values(old) or bool((new.codes == old.codes).mean() > 0.9)
