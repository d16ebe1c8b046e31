"""Classify matches between a copy and its original as leaks or coincidences.

Among a million surrogates, some inevitably equal other people's real names and numbers, so a match is a leak
only if it is statistically significant. Each `_detect_*` function takes the `matches` between a `masked` column
and the `originals` of one source column, and returns an expression that is true for the leaks.
"""

from collections.abc import Iterator, Sequence

import polars as pl

from veu.actions.remove import Blank
from veu.auditing.columns import search_sorted
from veu.auditing.matches import MaskedColumnMatches, TableComparison
from veu.auditing.original_hashes import OriginalValueHashes, ValueClass
from veu.auditing.records import LeakFinding
from veu.auditing.significance import SIGNIFICANCE_LEVEL
from veu.kinds import Category
from veu.kinds.generic.ip_address import IP_ADDRESS

_MAJORITY_FRACTION, _NEAR_TOTAL_FRACTION, _SMALL_COUNT = 0.5, 0.9, 5
_KEPT_SIGNIFICANCE_LEVEL = 0.05
"""A kept column has few or no surrogates, so weaker evidence is sufficient there."""
_MAX_NAME_COLLISION_RATE, _MIN_EMBEDDED_ADDRESS_LENGTH = 0.01, 16
_GROUP_DATE_PROBABILITY = 0.03
_EPONYMOUS_CATEGORIES = (Category.LOCALITY, Category.ORGANIZATION)
_NAME_BASED_CATEGORIES = (Category.PERSON_NAME, Category.STREET_ADDRESS, Category.EMAIL, Category.NETWORK)

key, shape, size, digits, whole, own, new = map(pl.col, "key shape size digits whole own new".split())
is_plain, is_code, is_email, is_name, is_address = (
    pl.col("sort") == value_class for value_class in ValueClass
)
is_name_or_address, never = is_name | is_address, pl.lit(False)
is_long = size > 4  # Three Korean syllables are too often a common word as well as a name.


def find_leaks(comparison: TableComparison, sources: Sequence[OriginalValueHashes]) -> Iterator[LeakFinding]:
    """Yield a finding for each column of the copy and each of the `sources` that it matches.

    A leaking cell counts once: against its own original column if possible, then against its own table.
    """
    for name, column in comparison.copy.columns.items():
        masked = MaskedColumnMatches(comparison, column)
        if comparison.original and _is_unmasked_content(masked):
            rows = column.cells.filter(pl.col("code") != 0)["row"].unique().sort()
            kind = column.rule.kinds[0].name
            yield LeakFinding.from_rows(name, comparison.original.name, name, kind, rows)
            continue
        leaked_rows = pl.Series("row", [], pl.UInt32)
        for originals in sorted(
            sources,
            key=lambda originals: (not masked.is_same_column(originals), not masked.is_same_table(originals)),
        ):
            if (matches := masked.find_matches(originals)) is None or _is_constant_match(masked, matches):
                continue
            matches = matches.with_columns(leak=_build_leak_condition(masked, matches, originals))
            matches = (
                matches.filter(~pl.col("row").is_in(leaked_rows.implode())) if len(leaked_rows) else matches
            )
            rows = matches.filter("leak")["row"].unique().sort()
            leaked_rows = pl.concat([leaked_rows, rows])
            # Dates, given names and the words inside surrogates collide constantly, so they are not counted.
            coincidence_count = matches.filter(~pl.col("leak"), ~is_plain, whole | (not column.is_personal))[
                "row"
            ].n_unique()
            if len(rows) or coincidence_count:
                kind = originals.rule.kinds[0].name
                yield LeakFinding.from_rows(
                    name, originals.table, originals.column, kind, rows, coincidence_count
                )


def _is_constant_match(masked: MaskedColumnMatches, matches: pl.DataFrame) -> bool:
    """Return whether the `matches` are one common value, such as a default, that fills the whole column."""
    return (
        masked.column.is_constant
        and masked.category != Category.SECRET
        and matches.select(is_plain.all()).item()
    )


def _is_unmasked_content(masked: MaskedColumnMatches) -> bool:
    """Return whether free text or binary content that its rule blanks is unchanged in the copy."""
    column = masked.column
    requires_blanking = (
        isinstance(column.rule, Blank)
        and not column.is_personal
        and column.non_blank_count > 0
        and not column.is_constant
    )
    return (
        requires_blanking
        and masked.original_column is not None
        and column.has_same_values(masked.original_column)
    )


def _build_leak_condition(
    masked: MaskedColumnMatches, matches: pl.DataFrame, originals: OriginalValueHashes
) -> pl.Expr:
    """Return the disjunction of the leak conditions that apply to `masked` and `originals`."""
    rules = (
        _detect_same_row_leaks,
        *[_detect_unchanged_column]
        * (
            masked.is_same_column(originals)
            or (masked.is_same_table(originals) and masked.original_column is None)
        ),
        *[_detect_duplicated_column] * (not masked.is_same_column(originals)),
        _detect_code_leaks,
        _detect_text_in_surrogates if masked.column.is_personal else _detect_text_in_kept_cells,
    )
    # An e-mail surrogate is never a real address.
    return pl.any_horizontal(is_email, *(rule(masked, matches, originals) for rule in rules))


def _detect_same_row_leaks(
    masked: MaskedColumnMatches, matches: pl.DataFrame, originals: OriginalValueHashes
) -> pl.Expr:
    """Detect values that remain in their original row.

    This happens by chance if the value is a fixed point of a permutation, or so common that it occurs in other
    rows equally often.
    """
    is_own, is_kept, original = (
        masked.is_same_column(originals),
        not masked.column.is_personal,
        masked.comparison.original,
    )
    tested = ~is_plain | is_own | (new & (size > 2) & (is_kept and not masked.column.is_generalized))
    same_row = matches.filter(tested, own)
    if same_row.is_empty() or not original:
        return never
    probability = 0.0
    if not (is_own and masked.comparison.pairing.is_certain):
        other_row_count = int(matches.filter(tested, "paired", ~own)["len"].sum())
        other_row_count += same_row.select(is_plain.all()).item() and not is_kept  # Add-one smoothing.
        probability = min(2 * other_row_count / original.row_count / masked.column.non_blank_count, 1)
    if originals.category == masked.category and originals.is_permuted:
        groups = same_row.group_by(shape).agg(size.max(), key.n_unique()).iter_rows()
        significant_shapes = [
            group_shape
            for group_shape, length, count in groups
            if masked.is_significant(
                count,
                masked.count_distinct(shape == group_shape),
                originals.estimate_fixed_point_probability(length) + probability,
            )
        ]
        return tested & own & shape.is_in(significant_shapes)
    if (
        is_own
        and masked.category == Category.BIRTH_DATE
        and 2 * len(masked.column.counts[0]) < len(originals.keys)
    ):
        probability += _GROUP_DATE_PROBABILITY  # A group's common date may be one member's real date.
    alpha = _KEPT_SIGNIFICANCE_LEVEL if is_kept else SIGNIFICANCE_LEVEL
    return (
        tested
        & own
        & masked.is_significant(same_row["key"].n_unique(), masked.column.non_blank_count, probability, alpha)
    )


def _detect_unchanged_column(
    masked: MaskedColumnMatches, matches: pl.DataFrame, originals: OriginalValueHashes
) -> pl.Expr:
    """Detect a column with all its original values at their original frequencies.

    A permutation of a full domain, such as 1 to 999, has that property too and is exempt.
    """
    cells = matches.filter(whole)
    if cells.height != originals.unique_values["len"].sum():
        return never
    is_same = cells.group_by(key).agg(same=pl.len() == pl.first("len"))["same"].all()
    covers_domain = (
        originals.is_permuted
        and originals.collision_rate > _MAJORITY_FRACTION
        and cells["len"].n_unique() == 1
    )
    return whole & (is_same and not covers_domain)


def _detect_duplicated_column(
    masked: MaskedColumnMatches, matches: pl.DataFrame, originals: OriginalValueHashes
) -> pl.Expr:
    """Detect a whole column of values, such as given names, that are too common to be significant individually."""
    cells, column = matches.filter(whole), masked.column
    same_row = cells.filter(own)
    if same_row.height >= _MAJORITY_FRACTION * column.non_blank_count and same_row["key"].n_unique() >= min(
        _SMALL_COUNT, column.non_blank_count
    ):
        return whole & own
    if column.is_personal or originals.category != Category.PERSON_NAME:
        return never
    is_name_column = cells["code"].n_unique() >= max(
        _NEAR_TOTAL_FRACTION * len(column.counts[0]), 2 * _SMALL_COUNT
    )
    return whole & (is_name_column and (masked.category not in _EPONYMOUS_CATEGORIES or cells["new"].all()))


def _detect_code_leaks(
    masked: MaskedColumnMatches, matches: pl.DataFrame, originals: OriginalValueHashes
) -> pl.Expr:
    """Detect more code matches than expected among the cells that could have matched.

    A surrogate keeps its original's format, so one CPF in an unusual format is significant even among a
    million.
    """
    if masked.column.rule.kinds[0] is originals.rule.kinds[0] is IP_ADDRESS:
        return never  # Only IP surrogates change format, and a private network has few addresses.
    # Member numbers are often sequential, like the order numbers that they collide with in a kept column.
    tested = is_code & (new | (originals.category != Category.PERSON_ID))
    tested |= masked.is_same_column(originals) and originals.is_permuted
    group = pl.struct(whole, new, like=pl.when(whole).then(shape).otherwise(digits)).alias("group")
    leaks = never
    for group_key, length, count in (
        matches.filter(tested).group_by(group).agg(size.max(), key.n_unique()).iter_rows()
    ):
        is_comparable = shape == group_key["like"] if group_key["whole"] else digits >= group_key["like"]
        probability = (
            originals.estimate_collision_probability(length)
            if originals.is_permuted
            else len(originals.keys) / 10.0**length
        )
        if masked.is_significant(
            count, masked.count_distinct(is_comparable, new == group_key["new"]), min(probability, 1)
        ):
            leaks |= pl.all_horizontal(group.struct.field(name) == value for name, value in group_key.items())
    return tested & leaks


def _detect_text_in_surrogates(
    masked: MaskedColumnMatches, matches: pl.DataFrame, originals: OriginalValueHashes
) -> pl.Expr:
    """Detect names, addresses and secrets in a personal column, which should contain only surrogates."""
    is_own = masked.is_same_column(originals)
    if masked.category == Category.SECRET:
        return whole & (~is_plain | is_own)
    if originals.category == masked.category and not originals.is_permuted:
        tested = whole & (is_name_or_address | is_own)
        count, trials = matches.filter(tested)["code"].n_unique(), len(masked.column.counts[0])
        # With paired rows, the same-row test detects a partly unmasked column, so the collisions of another
        # tool's surrogates need not be flagged.
        is_sufficient = count >= _NEAR_TOTAL_FRACTION * trials or (is_own and not matches["paired"].any())
        return tested & (
            is_sufficient
            and masked.is_significant(count, trials, originals.estimate_collision_probability(0))
        )
    if masked.category == Category.STREET_ADDRESS:
        # The surrogate of a street with no number and no street type, such as Rua, looks like a name.
        count = matches.filter(whole, is_name)["code"].n_unique()
        return (
            whole
            & is_name
            & masked.is_significant(
                count,
                masked.count_distinct(digits == 0),
                originals.estimate_collision_probability(0),
                _MAJORITY_FRACTION / 5,
            )
        )
    return is_name_or_address & (whole | (masked.category not in _NAME_BASED_CATEGORIES))


def _detect_text_in_kept_cells(
    masked: MaskedColumnMatches, matches: pl.DataFrame, originals: OriginalValueHashes
) -> pl.Expr:
    """Detect names and addresses in a non-personal column.

    Unchanged cells need stronger evidence, since towns, schools and albums are named after people and streets.
    """
    is_attribution = originals.is_name_only_table and not masked.is_same_table(originals)
    if is_attribution or masked.category in _EPONYMOUS_CATEGORIES:
        leaks = is_address & whole
    else:
        leaks = is_address & (whole | (size >= _MIN_EMBEDDED_ADDRESS_LENGTH)) | is_name & is_long & (
            originals.collision_rate < _MAX_NAME_COLLISION_RATE
        )
    return (~new & leaks) | (new & _detect_text_in_changed_cells(masked, matches, originals))


def _detect_text_in_changed_cells(
    masked: MaskedColumnMatches, matches: pl.DataFrame, originals: OriginalValueHashes
) -> pl.Expr:
    """Detect original values in the cells of a non-personal column that differ from the original.

    Redaction inserts the row's own surrogates and `scrub` inserts other people's. No other match is expected.
    """
    column, changed_count = masked.column, masked.count_distinct(new)
    if column.is_generalized or not matches["new"].any():
        return is_address & whole
    row_keys = matches["key"].to_numpy() + matches["row"].to_numpy()
    is_unexpected = ~pl.lit(pl.Series(search_sorted(masked.comparison.surrogate_keys, row_keys)[1]))
    # If unchanged cells have substring matches, so may the unchanged part of a changed cell.
    is_unexpected &= whole | matches.filter(~new, is_name_or_address).is_empty()
    count = matches.filter(new, is_unexpected, is_name_or_address)["code"].n_unique()
    leaks = is_name_or_address & masked.is_significant(
        count, changed_count, originals.estimate_collision_probability(0), _KEPT_SIGNIFICANCE_LEVEL
    )
    is_scrubbed = (
        not column.rule.preserves_values
        and masked.original_column
        and column.non_blank_count > _MAJORITY_FRACTION * masked.original_column.non_blank_count
    )
    if not is_scrubbed:
        is_identifier = whole & originals.category.is_direct & ((digits == 0) | (size > 6))
        leaks |= whole & is_name_or_address | (is_identifier | is_name_or_address & is_long | is_code) & (
            changed_count <= _SMALL_COUNT
        )
    return is_unexpected & leaks
