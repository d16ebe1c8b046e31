"""Evidence from text values, combining the classifier's predictions with the word lists."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import compress

import numpy as np
import polars as pl

from veu.arrays import Floats, Mask
from veu.detect.classifiers import Detector, load
from veu.detect.evidence import (
    ACCEPT_THRESHOLD,
    MIN_PERSONAL_FRACTION,
    SCORE_CHECKSUM,
    SCORE_CONTEXT,
    SCORE_FORMAT_MATCH,
    Evidence,
)
from veu.detect.sample import ColumnSample, ValueType, sample_evenly
from veu.detect.scripts import PROBABILITY_CERTAIN, PROBABILITY_LIKELY, score_script_name
from veu.i18n import Message
from veu.kinds import Kind, get_all_kinds
from veu.kinds.generic.name import FAMILY_NAME, FULL_NAME, GIVEN_NAME
from veu.kinds.generic.street_address import STREET_ADDRESS
from veu.kinds.generic.username import USERNAME
from veu.kinds.non_identifying import FREE_TEXT, LOCALITY, ORGANIZATION
from veu.recognizers import word_lists
from veu.recognizers.word_lists import LexiconLabel
from veu.text.normalization import normalize_text
from veu.text.ragged import compute_offsets

_MAX_VALUES = 150
_BASELINE_PROBABILITY = 0.15
"""The mean probability that any text column may get for any kind by chance."""
_HIGH_PROBABILITY = 0.8
_MIN_FIRM_FRACTION = 0.35
_ARITHMETIC = frozenset("<>=≤≥%±")
_LABELLED_NUMBER = re.compile(r"(?:[^\d\s,]+ ){0,2}#?(?:\d{6,}|\d{3,6}(?: \d{3,6}){2,})(?: [^\d\s,]+){0,2}")
"""A few words and one number that is too long for a house number, as in `Pedido 700001`."""
_NUMBERED_LABEL = re.compile(r"([A-Za-zÀ-ÿ]+)\.? #?\d+")
_DWELLING_TERMS = frozenset(
    "ap apt apto apartamento apartment casa bloco torre lote quadra unidade unit flat suite house lot box".split()
)
_FOREIGN_ADDRESS = re.compile(
    r"(?i)^[\w .-]{0,40}(?:stra(?:ß|ss)e|str\.|weg|platz|gasse|allee|straat|laan|gatan) \d"
    r"|^\d+,? (?:rue|chemin|avenue|boulevard|impasse|allée) "
    r"|^(?:via|viale|piazza|vicolo|corso|strada|calzada|carrera|paseo|ul\.|ул\.|пер\.|пр\.) .{3,40} \d|丁目\d"
)
_CLASSES = {
    "person_name": FULL_NAME,
    "street_address": STREET_ADDRESS,
    "free_text": FREE_TEXT,
    "locality": LOCALITY,
    "organization": ORGANIZATION,
}
# For each lexicon label: the probability that the value is a name, and its weight against the classifier.
_NAME_PRIORS = {
    LexiconLabel.FULL_NAME: (1.0, 0.5),
    LexiconLabel.LIKELY_NAME: (0.7, 0.3),
    LexiconLabel.SINGLE_NAME: (0.9, 0.4),
    LexiconLabel.UNLISTED: (0.0, 0.3),
}
_DEFAULT_NAME_PRIOR = (0.0, 0.8)


class ValueScores:
    """The probability of each kind for each of a column's `values`."""

    def __init__(self, sample: ColumnSample, values: list[str], predictions: dict[Kind, Floats]) -> None:
        self._sample, self.values, self._predictions = sample, values, predictions
        self.lexicon_labels = [
            LexiconLabel.ADDRESS if _FOREIGN_ADDRESS.search(value) else word_lists.classify_value(value)
            for value in values
        ]
        scores = np.array([score_script_name(value) for value in values], float)
        self._is_other_script = ~np.isnan(scores)
        self.script_scores: Floats = np.nan_to_num(scores)
        """The probability that each value is a name in a script other than Latin and Hangul."""
        for index in np.flatnonzero(self.script_scores >= PROBABILITY_CERTAIN):
            self.lexicon_labels[index] = LexiconLabel.FULL_NAME
        self._probabilities: dict[Kind, Floats] = {}

    def get_probabilities(self, kind: Kind) -> Floats:
        """Return each value's probability of `kind`, a weighted mean of the classifier and the word lists."""
        if kind not in self._probabilities:
            self._probabilities[kind] = self._compute_probabilities(kind)
        return self._probabilities[kind]

    def _compute_probabilities(self, kind: Kind) -> Floats:
        predictions = self._predictions.get(kind, np.zeros(len(self.values)))
        if kind is FULL_NAME:
            prior, weight = (
                np.array([_NAME_PRIORS.get(item, _DEFAULT_NAME_PRIOR) for item in self.lexicon_labels])
                .reshape(-1, 2)
                .T
            )
            # The shape of a name counts only for a whole column, since a header may have it too.
            likely = self.script_scores * (self.script_scores >= PROBABILITY_LIKELY)
            return np.where(self._is_other_script, likely, weight * prior + (1 - weight) * predictions)
        predictions = predictions * (1 - self.script_scores)
        labels_by_kind = {
            STREET_ADDRESS: LexiconLabel.ADDRESS,
            LOCALITY: LexiconLabel.LOCALITY,
            ORGANIZATION: LexiconLabel.ORGANIZATION,
        }
        if kind not in labels_by_kind:
            return predictions
        if kind is STREET_ADDRESS:
            predictions = predictions * np.array(list(map(_may_be_address, self.values)), bool)
            predictions = predictions * (not _are_numbered_labels(self.values))
        return np.where(self._has_label(labels_by_kind[kind]), 0.6 + 0.4 * predictions, 0.8 * predictions)

    def iter_evidence(self) -> Iterator[Evidence]:
        if not self.values:
            return
        for kind in dict.fromkeys([*_CLASSES.values(), *self._predictions]):
            evidence = self._score_free_text() if kind is FREE_TEXT else self._score_kind(kind)
            if evidence and evidence.score > 0:
                yield evidence

    @cached_property
    def are_firms(self) -> bool:
        """Whether many values are organizations, and the others single words, such as a founder's family name."""
        is_firm = self._has_label(LexiconLabel.ORGANIZATION)
        phrase_count = sum(" " in value or not value.istitle() for value in compress(self.values, ~is_firm))
        count = len(self.values)
        return bool(
            count and is_firm.mean() >= _MIN_FIRM_FRACTION and phrase_count < MIN_PERSONAL_FRACTION * count
        )

    @cached_property
    def name_kind(self) -> Kind:
        """Whether the values are whole names, given or family names alone, or names run together as logins."""
        if self._is_other_script.mean() >= 0.3:
            return FULL_NAME
        if self._sample.estimate_fraction(word_lists.is_login) >= 0.5:
            return USERNAME
        parts = Counter(map(_infer_name_kind, self.values[:60]))
        given, family = parts[GIVEN_NAME], parts[FAMILY_NAME]
        if parts[FULL_NAME] >= 0.3 * parts.total():
            return FULL_NAME
        if (
            parts[None] > 0.85 * parts.total()
            and self._sample.estimate_fraction(str.islower) > 0.9
            and not self._sample.is_categorical
        ):
            return USERNAME
        return GIVEN_NAME if given > family + parts[None] / 3 else FAMILY_NAME

    def _score_kind(self, kind: Kind) -> Evidence:
        probabilities, count = self.get_probabilities(kind), len(self.values)
        if kind is FULL_NAME:
            probabilities = np.maximum(probabilities, self.script_scores)
        score = float(
            SCORE_CHECKSUM * (probabilities.mean() - _BASELINE_PROBABILITY) / (1 - _BASELINE_PROBABILITY)
        )
        match_count = int((probabilities > 0.5).sum())
        reason = Message("evidence.classified_count", count=match_count, total=count, kind=kind)
        if kind is FULL_NAME:
            reason = Message("evidence.classified_name_count", count=match_count, total=count)
            if (
                self._sample.is_categorical
                and not self._has_label(LexiconLabel.FULL_NAME).any()
                and not self._has_common_names()
                and (self.script_scores >= PROBABILITY_LIKELY).mean() < 0.6
            ):
                score = min(score, SCORE_FORMAT_MATCH)  # Colours, months and brands are also names.
            if self.are_firms:
                score = min(score, 0)
        certain_count = int(
            (probabilities > _HIGH_PROBABILITY)[
                self._has_label(LexiconLabel.FULL_NAME, LexiconLabel.LIKELY_NAME, LexiconLabel.ADDRESS)
            ].sum()
        )
        # Localities are named after people, so a few names among them are not evidence.
        if (
            kind.is_personal
            and certain_count >= max(3, MIN_PERSONAL_FRACTION * count)
            and self.get_probabilities(LOCALITY).mean() < 0.3
        ):
            score = max(score, ACCEPT_THRESHOLD)
        return Evidence(kind, float(score), reason)

    def _score_free_text(self) -> Evidence | None:
        """Return free-text evidence from the values' lengths, or None if they are categorical.

        Titles and product names are shorter than free text.
        """
        if self._sample.is_categorical:
            return None
        lengths = np.array(
            [
                value.count(" ") + 1 if value.isascii() else _estimate_word_count(value)
                for value in self.values
            ]
        )
        sentences = np.where(
            lengths >= 14,
            _HIGH_PROBABILITY,
            _HIGH_PROBABILITY * (lengths >= 4) * self.get_probabilities(FREE_TEXT),
        )
        score = float(
            SCORE_CHECKSUM * (sentences.mean() - _BASELINE_PROBABILITY) / (1 - _BASELINE_PROBABILITY)
        )
        if lengths.mean() >= 7:
            score = max(score, SCORE_CONTEXT)
        return Evidence(FREE_TEXT, float(score), Message("evidence.values_prose"))

    def _has_common_names(self) -> bool:
        common = word_lists.load_names("given", rare=False)
        return (
            len(self.values) >= 3
            and self._sample.estimate_fraction(lambda value: normalize_text(value) in common) >= 0.6
        )

    def _has_label(self, *labels: LexiconLabel) -> Mask:
        return np.array([label in labels for label in self.lexicon_labels], bool)


def score_text_samples(samples: Sequence[ColumnSample], detector: Detector | None) -> list[ValueScores]:
    """Return the scores of each of `samples`, from one call to the classifier."""
    value_types = (ValueType.WORDS, ValueType.CODE, ValueType.INTEGER) if detector else (ValueType.WORDS,)
    values = [
        sample_evenly(item.values, _MAX_VALUES) if item.value_type in value_types else [] for item in samples
    ]
    return score_values(samples, values, detector)


def score_values(
    samples: Sequence[ColumnSample], values: list[list[str]], detector: Detector | None
) -> list[ValueScores]:
    """Return the scores of each list in `values`, which holds the texts to classify for each of `samples`."""
    offsets = compute_offsets(np.array([len(item) for item in values], np.int64))
    predictions = _predict_kinds(
        pl.Series([value for item in values for value in item], dtype=pl.String), detector
    )
    return [
        ValueScores(
            sample,
            sample_values,
            {kind: probabilities[start:end] for kind, probabilities in predictions.items()},
        )
        for sample, sample_values, start, end in zip(samples, values, offsets[:-1], offsets[1:], strict=True)
    ]


def _predict_kinds(values: pl.Series, detector: Detector | None) -> dict[Kind, Floats]:
    """Return the probabilities of `values` by kind. A custom detector's class maps to the kind of its name."""
    if values.is_empty():
        return {}
    shipped = load()
    detector = detector or shipped
    probabilities = detector.probabilities(values)
    if set(detector.classes) <= {"person_name", "street_address", "free_text"}:
        # With no "other" class it would label cities as addresses, so scale by the shipped detector.
        class_indices = [shipped.classes.index(name) for name in detector.classes]
        probabilities = probabilities * shipped.probabilities(values)[:, class_indices].sum(
            axis=1, keepdims=True
        )
    kinds = {**get_all_kinds(), **_CLASSES}
    return {
        kinds[name]: probabilities[:, index] for index, name in enumerate(detector.classes) if name in kinds
    }


def _may_be_address(value: str) -> bool:
    """Return False for a range such as `< 5 anos`, a path, a labelled number, or a category such as `2_moderate`."""
    if _LABELLED_NUMBER.fullmatch(value):
        return False
    return _ARITHMETIC.isdisjoint(value) and value[:1] != "/" and ("_" not in value or " " in value)


def _are_numbered_labels(values: list[str]) -> bool:
    """Return whether `values` are one constant word and a number, as `Locker 12` is, and the word is no dwelling."""
    words = {
        normalize_text(match[1]) if (match := _NUMBERED_LABEL.fullmatch(value)) else "" for value in values
    }
    return len(values) > 2 and len(words) == 1 and words.isdisjoint({"", *_DWELLING_TERMS})


def _estimate_word_count(value: str) -> float:
    """Return the word count of `value`, weighted by 1.4 for Korean, whose words include their particles."""
    return (value.count(" ") + 1) * (1.4 if max(value) >= "가" else 1)


def _infer_name_kind(value: str) -> Kind | None:
    if max(value) >= "가":
        if len(value) == 1 or value in word_lists.load_korean_words("long_family"):
            return FAMILY_NAME
        return GIVEN_NAME if len(value) == 2 else FULL_NAME
    words = word_lists.extract_name_words(value)
    given, family = ([word in word_lists.load_names(part) for word in words] for part in ("given", "family"))
    common_family = [word in word_lists.load_names("family", rare=False) for word in words]
    if len(words) > 1:
        if all(given) and not any(common_family):
            return GIVEN_NAME
        return FAMILY_NAME if all(family) and not given[0] else FULL_NAME
    if words and words[0] in word_lists.load_names("given", rare=False):
        return GIVEN_NAME
    return FAMILY_NAME if any(family) else GIVEN_NAME if any(given) else None
