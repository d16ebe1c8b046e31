"""Evidence from the format of values: checksums that pass more often than chance, and distinctive patterns."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress, pairwise

import numpy as np
import polars as pl

from veu.arrays import Mask
from veu.detect.evidence import MIN_PERSONAL_FRACTION, SCORE_AMBIGUOUS, SCORE_CHECKSUM, Evidence
from veu.detect.sample import ColumnSample, ValueType
from veu.i18n import Message
from veu.kinds import Category, Kind, get_all_kinds
from veu.kinds.generic.username import USERNAME
from veu.text.columns import apply_where, contains_pattern, fullmatch_pattern
from veu.text.ragged import compute_offsets

_LIST_SEPARATOR = re.compile(r"\s*(?:[;|\n,/]| (?:e|ou|or|and) )\s*")
_LIST_ITEM = re.compile(r"\S+@\S+|(?:\D{0,3}\d){8,}")
_MAY_BE_LIST = r"[@\d][^;|\n,/\]]*[;|\n,/\]]|\d (?:e|ou|or|and) "
_MAY_BE_CODE = r"[0-9][^0-9]{0,3}[0-9]|[@:=]|^[a-z]+[.0-9][^ ]*$|^(?:Bearer|Basic) |^eyJ"
_ENCLOSING_CHARACTERS = "[]{}<>\"' "
_SHAPE = bytes.maketrans(b"0123456789", b"9" * 10)
_MAX_CODE_LENGTH = 48
_MAX_LOST_ZEROS = 2
_MIN_COMMON_FRACTION = 0.96
_LOG_ODDS_PER_POINT = 3.0
"""Dozens of checksums run on hundreds of columns, so acceptance requires odds of e^9 to one."""


@dataclass(frozen=True)
class KindMatches:
    """Masks of the values of one column that match `kind`, by type of test."""

    kind: Kind
    checked: Mask
    """The values whose format allows the checksum to be computed."""
    passed: Mask
    distinctive: Mask
    common: Mask


class ColumnMatches:
    """The pattern and checksum matches of one column's values."""

    def __init__(self, sample: ColumnSample, items: list[str], matches: list[KindMatches]) -> None:
        self._sample, self.items, self._matches = sample, items, matches

    def iter_evidence(self) -> Iterator[Evidence]:
        """Yield the strongest evidence for each kind."""
        all_values = np.ones(len(self.items), bool)
        for matches in self._matches:
            if evidence := _select_best(
                self._score_checksum(matches, all_values),
                self._score_distinctive(matches, all_values),
                self._score_common(matches),
            ):
                yield evidence

    def find_strong_evidence(self, selected: Mask) -> list[Evidence]:
        """Return the checksum and distinctive-pattern evidence from the values in the mask `selected`."""
        candidates = (
            _select_best(self._score_checksum(matches, selected), self._score_distinctive(matches, selected))
            for matches in self._matches
        )
        return [evidence for evidence in candidates if evidence]

    def get_match_mask(self, kind: Kind) -> Mask:
        """Return a mask of the values that pass the checksum of `kind` or match one of its patterns."""
        masks = (
            matches.passed | matches.distinctive | matches.common
            for matches in self._matches
            if matches.kind is kind
        )
        return next(masks, np.zeros(len(self.items), bool))

    @cached_property
    def _shapes(self) -> list[bytes]:
        return [item.encode().translate(_SHAPE) for item in self.items]

    def _score_checksum(self, matches: KindMatches, selected: Mask) -> Evidence | None:
        kind, checked, passed = (
            matches.kind,
            int((matches.checked & selected).sum()),
            int((matches.passed & selected).sum()),
        )
        if (
            not passed
            or passed < MIN_PERSONAL_FRACTION * selected.sum()
            or passed < min(0.5, 5 * kind.random_pass_rate) * checked
        ):
            return None
        # A higher pass rate breaks the tie between kinds whose checks overlap.
        score = (
            min(
                SCORE_CHECKSUM,
                _compute_log_odds(passed, checked, kind.random_pass_rate) / _LOG_ODDS_PER_POINT,
            )
            + passed / len(selected) / 2
        )
        reason = Message("evidence.checksum_count", count=passed, total=len(selected), kind=kind)
        return Evidence(kind, score, reason)

    def _score_distinctive(self, matches: KindMatches, selected: Mask) -> Evidence | None:
        distinctive = matches.distinctive & selected
        if not distinctive.any() or self._sample.is_serial:
            return None
        # If most values of a shape do not match, the others match by chance: 9 starts some ZIP+4s.
        total, hits = Counter(self._shapes), Counter(compress(self._shapes, distinctive.tolist()))
        count = sum(hit_count for shape, hit_count in hits.items() if hit_count >= total[shape] / 2)
        if count < MIN_PERSONAL_FRACTION * selected.sum() or (
            count == 1 and len(self._sample.counts) > 4 and selected.all()
        ):
            return None
        # Some organizations use a social network as their site. Redaction covers a few profiles among links.
        if (
            self._sample.value_type is ValueType.LINK
            and matches.kind is USERNAME
            and count < selected.sum() / 2
        ):
            return None
        reason = Message("evidence.pattern_count", count=count, total=len(selected), kind=matches.kind)
        return Evidence(matches.kind, SCORE_CHECKSUM - 1 + count / len(selected), reason)

    def _score_common(self, matches: KindMatches) -> Evidence | None:
        sample = self._sample
        if (
            (matches.common | matches.distinctive).mean() < _MIN_COMMON_FRACTION
            or sample.is_serial
            or sample.dates
        ):
            return None
        # `page.view` and `report.pdf` have the format of usernames.
        is_no_login = sample.is_categorical or sample.value_type is ValueType.LINK
        if (
            len(sample.counts) < 2
            or sample.is_round
            or (is_no_login and matches.kind.category is Category.NETWORK)
        ):
            return None
        return Evidence(matches.kind, SCORE_AMBIGUOUS, Message("evidence.values_possible", kind=matches.kind))


def match_codes(samples: Sequence[ColumnSample]) -> list[ColumnMatches]:
    """Return the matches for each of `samples`, tested in one batch because the cost per call dominates."""
    skipped = (ValueType.FLAG, ValueType.DATE, ValueType.BLOB)
    cells = [[] if item.value_type in skipped else item.values for item in samples]
    offsets = compute_offsets(np.array([len(item) for item in cells], np.int64))
    values = pl.Series([cell for item in cells for cell in item], dtype=pl.String)
    values = apply_where(
        contains_pattern(values, _MAY_BE_LIST),
        values,
        lambda lists: pl.Series(map(_extract_first_item, lists)),
    )
    all_items = values.to_list()
    items = [all_items[start:end] for start, end in pairwise(offsets)]
    is_short = (values.str.len_bytes().to_numpy() <= _MAX_CODE_LENGTH) | ~contains_pattern(values, "[^;] .* ")
    indices = np.flatnonzero(is_short & contains_pattern(values, _MAY_BE_CODE))
    values, column_indices = values.gather(indices), offsets.searchsorted(indices, side="right") - 1

    by_column: list[list[KindMatches]] = [[] for _ in samples]
    for kind in get_all_kinds().values() if indices.size else ():
        checked, passed = _run_checksum(kind, values)
        distinctive, common = (
            _match_pattern(values, _build_distinctive_pattern(kind)),
            _match_pattern(values, kind.common_pattern),
        )
        if not (columns := np.flatnonzero(np.bincount(column_indices[passed | distinctive | common]))).size:
            continue
        tests = np.zeros((4, offsets[-1]), bool)
        for test, results in zip(tests, (checked, passed, distinctive, common), strict=True):
            test[indices] = results
        for column in columns:
            by_column[column].append(KindMatches(kind, *tests[:, offsets[column] : offsets[column + 1]]))
    return [ColumnMatches(*item) for item in zip(samples, items, by_column, strict=True)]


def _build_distinctive_pattern(kind: Kind) -> str | None:
    """Return a regex for the distinctive formats of `kind`, which also accepts asterisks for digits."""
    patterns = [pattern for pattern in (kind.search_pattern, kind.distinctive_pattern) if pattern]
    return "|".join(patterns).replace(r"\d", "[0-9*]").replace(r"\w", "[0-9A-Za-z_]") or None


def _match_pattern(values: pl.Series, pattern: str | None) -> Mask:
    return fullmatch_pattern(values, pattern) if pattern else np.zeros(len(values), bool)


def _run_checksum(kind: Kind, values: pl.Series) -> tuple[Mask, Mask]:
    """Return masks of the `values` that are well formed after zero padding, and of those that pass the checksum."""
    passed = np.zeros(len(values), bool)
    if not (check := kind.check or kind.partial_check):
        return passed, passed
    long_enough = ~passed
    if kind.zero_padding_lengths:
        long_enough = values.str.len_bytes().to_numpy() >= kind.zero_padding_lengths[1] - _MAX_LOST_ZEROS
        # A short value that starts with a zero has lost none: it is a code of another length.
        long_enough &= (values.str.len_bytes() >= kind.zero_padding_lengths[1]).to_numpy() | ~(
            values.str.starts_with("0").to_numpy()
        )
        values = values.str.zfill(kind.zero_padding_lengths[1])
    checked = kind.is_well_formed(values) & long_enough
    if checked.any():
        passed[checked] = check(values.filter(checked))
    return checked, passed


def _select_best(*candidates: Evidence | None) -> Evidence | None:
    return max(filter(None, candidates), key=lambda evidence: evidence.score, default=None)


def _extract_first_item(value: str) -> str:
    """Return the first identifier if `value` is a list of identifiers, and otherwise the whole value."""
    if not 12 <= len(value) <= 300:
        return value
    first, *rest = _LIST_SEPARATOR.split(value, 2)
    first = first.strip(_ENCLOSING_CHARACTERS)
    is_list = (
        rest and _LIST_ITEM.fullmatch(first) and _LIST_ITEM.fullmatch(rest[0].strip(_ENCLOSING_CHARACTERS))
    )
    return first if is_list and not re.search(r"\.\d{5}", first) else value.strip(_ENCLOSING_CHARACTERS)


def _compute_log_odds(passed: int, checked: int, random_pass_rate: float) -> float:
    """Return the log likelihood ratio of the observed pass rate to `random_pass_rate`."""
    rate, failed = passed / checked, checked - passed
    return passed * math.log(rate / random_pass_rate) + (
        failed and failed * math.log((1 - rate) / (1 - random_pass_rate))
    )
