"""Recognize anyone's identifiers by their format, label or check digits."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from veu.arrays import Mask
from veu.kinds import Category, get_all_kinds, get_kind
from veu.kinds.codes import UUID_PATTERN
from veu.kinds.generic.email import EMAIL
from veu.kinds.generic.secret import SECRET, TOKEN_PATTERN
from veu.kinds.non_identifying import OTHER
from veu.recognizers.base import (
    SCORE_CERTAIN,
    SCORE_POSSIBLE,
    Match,
    PatternRecognizer,
    Recognizer,
    Scope,
    find_between,
)
from veu.recognizers.cells import Cells, is_digit, is_letter, is_standalone_number
from veu.recognizers.labels import get_kinds_by_label
from veu.text.columns import contains_pattern, fullmatch_pattern, to_bool_array
from veu.text.normalization import to_canonical_key
from veu.text.spans import find_runs, find_spans

# A match of any kind's `search_pattern` contains one of these. The union of those patterns is twenty times slower.
_PREFILTER = (
    r"@|\.com/|(?:\d[-–.:/() ]{0,3}){7}|\d-\*|\d\.\d+\.\d+\.\d|/[0-9A-Za-z]{4}-\d"
    r"|:[0-9A-Fa-f]{0,4}:[0-9A-Fa-f]{1,4}:|(?:-[0-9A-Fa-f]{2}){5}|%40|=|Bearer |eyJ"
)
# (kind name, prefix pattern, value pattern)
_URL_RULES = (
    (
        "secret",
        r"(?i:(?:token|api_?key|secret|password|passwd|senha|session(?:_?id)?|signature)=)",
        r"[^\s&;\"']{6,}",
    ),
    ("secret", "Bearer ", "[0-9A-Za-z._~+/=-]{12,}"),
    ("secret", "(?-u:\\b)", r"eyJ[0-9A-Za-z_-]{8,}\.[0-9A-Za-z_-]{8,}\.[0-9A-Za-z_-]*"),
    ("phone", r"wa\.me/|tel:", r"\+?\d{8,15}"),
    ("coordinate", "[=@]", r"-?\d\d?\.\d{4,},-?\d{1,3}\.\d{4,}"),
)
_NUMBER = r"[(+]?\d(?:[-./() ]{0,2}\d){6,18}(?:-?[xX]\b)?"
_LABELLED_NUMBER = (
    rf"[A-Za-zÀ-ÿ가-힣]{{2,12}}(?:[.:=# ]{{1,3}}(?:n[º°o.]{{1,2}}|number|is|é))?[.:=#_ ]{{0,3}}{_NUMBER}"
)
_UNFORMATTED_LENGTHS = range(11, 20)
_UNFORMATTED_PROSE_RULES = (
    ("phone", r"(?:55)?[1-9]{2}9[6-9]\d{7}"),
    ("kr_rrn", r"\d\d(?:0[1-9]|1[0-2])[0-3]\d[1-8]\d{6}"),
)
_MAX_RANDOM_PASS_RATE = 0.01
_ENCODED_EMAIL = r"[0-9A-Za-z_](?:[0-9A-Za-z_.+-]|%2[Bb])*%40[0-9A-Za-z-]+(?:\.[0-9A-Za-z-]+)+"
_SECRET_KEY = (
    r"(?i:(?:^|[ ,;{\"'])[0-9a-z_]*(?:passw(?:or)?d|pwd|senha|secret|token|api_?key|sessionid)[\"']?)"
)

CREDENTIALS = (
    # Unicode's \w is many times slower to compile.
    PatternRecognizer(
        SECRET,
        TOKEN_PATTERN.replace(r"[\w", "[0-9A-Za-z_").replace(r"\w", "[0-9A-Za-z_]"),
        before="^|[ :\"']",
        scope=Scope.SCAN,
    ),
    PatternRecognizer(SECRET, "[^ ]{4,}", before=f"{_SECRET_KEY}=", scope=Scope.SCAN),
    PatternRecognizer(SECRET, "[^ ]*[0-9][^ ]{2,}", before=f"{_SECRET_KEY}: ?", scope=Scope.SCAN),
)
"""API tokens, and values assigned to a key such as `password`."""


class IdentifierRecognizer(Recognizer):
    """Recognizes identifiers by their format, their label, their check digits or their position in a URL."""

    def select_candidates(self, text: Cells, min_score: float) -> Mask:
        """Return a mask of the cells that have a feature of some identifier, and are not just a number or UUID."""
        excluded_pattern = rf"{UUID_PATTERN}|[0-9a-f]{{24,}}|-?\d+[.,]\d+|\d{{1,10}}" + r"|\d+" * (
            text.category == Category.OTHER
        )
        is_candidate = text.contains_pattern(_PREFILTER)
        return (
            is_candidate & ~text.contains_pattern(f"^(?:{excluded_pattern})$")
            if is_candidate.any()
            else is_candidate
        )

    def find_spans(self, text: Cells) -> Iterable[Match]:
        """Yield the identifiers in `text`, and its UUIDs, a part of which can have the format of a phone number."""
        values = text.values
        yield from (
            _find_in_urls(values) + _find_labelled(values) + _find_by_format(values) + _find_by_checksum(text)
        )
        yield Match(OTHER, find_spans(values, UUID_PATTERN))
        if contains_pattern(values, "%40").any():
            yield Match(EMAIL, find_spans(values, _ENCODED_EMAIL))


def _find_in_urls(values: pl.Series) -> list[Match]:
    """Return the secrets, phone numbers and coordinates in URLs and HTTP headers."""
    return [
        Match(get_kind(kind), find_between(values, before, value))
        for kind, before, value in _URL_RULES
        if contains_pattern(values, f"(?:{before})(?:{value})").any()
    ]


def _find_by_format(values: pl.Series) -> list[Match]:
    """Return the matches of each kind's search pattern. One that fails validation scores `SCORE_POSSIBLE`."""
    results = []
    for kind in get_all_kinds().values():
        if kind.search_pattern and contains_pattern(values, kind.search_pattern).any():
            spans = find_spans(values, kind.search_pattern)
            spans = spans[is_standalone_number(spans) | (kind is EMAIL)]
            # Dots with a dash, as in a CPF, are sufficient: a mistyped or partly redacted one is still personal.
            is_valid = kind.is_valid(spans.text) | contains_pattern(spans.text, r"\..*-|\*")
            results.append(Match(kind, spans, np.where(is_valid, SCORE_CERTAIN, SCORE_POSSIBLE)))
    return results


def _find_labelled(values: pl.Series) -> list[Match]:
    """Return the numbers that follow a header word of their kind, as in `CPF 12345678909` or `tel: 98765432`."""
    phrases = find_spans(values, _LABELLED_NUMBER)
    labels = to_canonical_key(
        phrases.text.str.extract(r"^[A-Za-zÀ-ÿ가-힣]+", 0).str.replace("[는은이가]$", "")
    )
    numbers = phrases.narrow_to_suffixes(phrases.text.str.extract(rf"{_NUMBER}$", 0))
    results = []
    for label in sorted(set(labels) & get_kinds_by_label().keys()):
        kind, spans = get_kinds_by_label()[label], numbers[to_bool_array(labels == label)]
        if kind.reversible and kind.category != Category.NETWORK:
            is_date = fullmatch_pattern(spans.text, r"\d{4}-\d\d-\d\d.*|\d\d/\d\d/.*")
            results.append(Match(kind, spans[kind.is_well_formed(spans.text) & ~is_date]))
    return results


def _find_by_checksum(cells: Cells) -> list[Match]:
    """Return the valid unformatted identifiers in text or file names, such as the CPF in a company name."""
    spans = find_runs(cells.utf8, is_digit(cells.utf8.items))
    spans = spans[np.isin(spans.ends - spans.starts, _UNFORMATTED_LENGTHS)]
    has_context = cells.contains_pattern(r"\s|\.[A-Za-z]{3,4}$") & cells.has_letter | (
        cells.category != Category.OTHER
    )
    is_delimited = (
        ~is_letter(spans.get_byte_before()) & ~is_letter(spans.get_byte_after()) & is_standalone_number(spans)
    )
    spans = spans[has_context[spans.rows] & is_delimited]
    if not len(spans):
        return []
    lengths = spans.ends - spans.starts
    prose_matches = [
        Match(get_kind(kind), spans[fullmatch_pattern(spans.text, pattern)])
        for kind, pattern in _UNFORMATTED_PROSE_RULES
    ]
    return prose_matches * (cells.category == Category.FREE_TEXT) + [
        Match(
            kind,
            spans[
                kind.is_valid(spans.text)
                & (np.isin(lengths, (15, 16)) | (kind.random_pass_rate <= _MAX_RANDOM_PASS_RATE))
            ],
        )
        for kind in get_all_kinds().values()
        if kind.check
        and kind.search_pattern
        and (kind.random_pass_rate <= _MAX_RANDOM_PASS_RATE or kind.category == Category.PAYMENT)
    ]
