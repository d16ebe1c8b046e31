"""Detect personal data in text that should be a label, such as a header, a JSON key or a sheet name."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from veu.arrays import Mask
from veu.detect import headers
from veu.detect.classifiers import Detector
from veu.detect.dates import DateSummary
from veu.detect.embedded_pii import contains_pii
from veu.detect.finding import Finding
from veu.detect.headers import ParsedHeader
from veu.detect.sample import ColumnSample, ValueType, infer_value_type
from veu.detect.words import ValueScores, score_values
from veu.kinds import Category, get_all_kinds
from veu.kinds.generic.name import FULL_NAME
from veu.kinds.generic.street_address import STREET_ADDRESS
from veu.kinds.surrogates import is_blank
from veu.recognizers.word_lists import LexiconLabel, is_given_name, is_login
from veu.text.columns import fullmatch_pattern


def find_personal_labels(values: pl.Series, detector: Detector | None = None) -> Mask:
    """Return a mask of the short `values`, such as JSON keys or sheet names, that are names or identifiers.

    The values are treated as siblings: `max` and `grant` count as names only among other names.
    """
    text = values.cast(pl.String).fill_null("").str.strip_chars()
    value_scores = _score_text(text, detector)
    is_full_name = np.array(
        [item in (LexiconLabel.FULL_NAME, LexiconLabel.LIKELY_NAME) for item in value_scores.lexicon_labels],
        bool,
    )
    fields = is_field_name(value_scores.values)
    is_name = is_full_name & (value_scores.get_probabilities(FULL_NAME) > 0.65) & ~fields
    is_address = (value_scores.get_probabilities(STREET_ADDRESS) > 0.85) & fullmatch_pattern(text, r".*\d.*")
    certain = is_name | is_address | is_identifier(text) | contains_pii(value_scores.values)
    likely = certain | (
        np.array([is_given_name(item) or is_login(item) for item in value_scores.values], bool) & ~fields
    )
    people = [item for item, flagged in zip(value_scores.values, likely, strict=True) if flagged]
    is_sufficient = len(people) > 1 or any(item.istitle() or "." in item for item in people)
    return np.asarray(likely if is_sufficient and len(people) >= len(text) / 2 else certain)


def is_data_row(
    column_names: Sequence[str], findings: Sequence[Finding], detector: Detector | None = None
) -> bool:
    """Return whether `column_names`, the presumed header row, is a data row of the columns in `findings`."""
    text = pl.Series(column_names, dtype=pl.String).str.strip_chars()
    fields, identifiers = is_field_name(column_names), is_identifier(text)
    if fields.mean() > 2 / 3 and not identifiers.any():  # The rest are too few to outweigh these.
        return False
    # A word cannot be one of a column of numbers, though a placeholder can.
    is_word = (
        ~is_blank(text)
        & fullmatch_pattern(text, r"[\p{L}_ ]{3,}\d?")
        & ~fullmatch_pattern(text, r"column_\d+")
    )
    label_count = sum(
        finding.numeric and word for finding, word in zip(findings, is_word & ~fields, strict=False)
    )
    value_scores = _score_text(text, detector)
    matching = np.array(
        [
            _matches_column_kind(value_scores, index, finding)
            for index, finding in enumerate(findings[: len(column_names)])
        ],
        bool,
    )
    matching &= ~fields[: len(matching)]
    # Names can be real headers, as in a shift schedule, but then the values below are of another kind.
    return bool(matching.sum() + 0.5 * identifiers.sum() > fields.sum() / 2 + max(0, label_count - 1))


def apply_subheaders(parsed: list[ParsedHeader], samples: Sequence[ColumnSample]) -> list[ParsedHeader]:
    """Return `parsed`, with a column's first cell as its header where that has stronger evidence.

    Survey tools name a column `Q2` and put the question in the first row.
    """
    first_cells = [sample.cells[0] or "" if len(sample.cells) > 2 else "" for sample in samples]
    is_unique = [sample.counts[first] == 1 for sample, first in zip(samples, first_cells, strict=True)]
    are_words = [
        infer_value_type(first) is ValueType.WORDS
        for sample, first in zip(samples, first_cells, strict=True)
        if sample.value_type in (ValueType.INTEGER, ValueType.DECIMAL, ValueType.DATE) and first
    ]
    if sum(are_words) <= len(are_words) / 2:
        return parsed
    return [
        max(header, ParsedHeader(first.replace(".", " ")), key=ParsedHeader.get_best_score)
        if unique
        else header
        for header, first, unique in zip(parsed, first_cells, is_unique, strict=True)
    ]


def _matches_column_kind(value_scores: ValueScores, index: int, finding: Finding) -> bool:
    header = value_scores.values[index]
    if finding.category is Category.PERSON_NAME:
        return bool(value_scores.get_probabilities(FULL_NAME)[index] > 0.45)
    if finding.category is Category.STREET_ADDRESS:
        return bool(value_scores.get_probabilities(STREET_ADDRESS)[index] > 0.5)
    if finding.category is Category.BIRTH_DATE:
        return DateSummary.from_values([header]) is not None
    cell = pl.Series([header])
    return any(
        kind.pattern and kind.is_personal and kind.is_well_formed(kind.restore_leading_zeros(cell))[0]
        for kind in finding.kinds
    )


def _score_text(text: pl.Series, detector: Detector | None) -> ValueScores:
    return score_values([ColumnSample(text.clear())], [text.to_list()], detector)[0]


def is_field_name(texts: Sequence[str]) -> Mask:
    """Return a mask of the `texts` that consist mostly of known header terms."""
    known = (
        [word.is_known for word in headers.parse_header_terms(text)] if "@" not in text else []
        for text in texts
    )
    return np.array([sum(words) > len(words) / 2 for words in known], bool)


def is_identifier(text: pl.Series) -> Mask:
    """Return a mask of the values of `text` with a direct identifier's distinctive format or strong checksum."""
    matched = np.zeros(len(text), bool)
    if text.str.contains("[0-9@]").any():
        for kind in get_all_kinds().values():
            if kind.category.is_direct and (
                patterns := [item for item in (kind.search_pattern, kind.distinctive_pattern) if item]
            ):
                matched |= fullmatch_pattern(text, "|".join(patterns))
            if kind.category.is_direct and kind.check and kind.random_pass_rate <= 0.01:
                matched |= kind.is_valid(text)
    return matched
