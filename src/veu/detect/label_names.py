"""Find people's names in labels: headers, and the names of files, directories, sheets and tables.

A label has no column of similar values to confirm it, so its words must pass both the lexicon and the classifier.
"""

import re
from collections.abc import Iterator, Sequence
from enum import IntEnum
from itertools import groupby, pairwise

import polars as pl

from veu.detect.headers import parse_header_terms
from veu.detect.sample import ColumnSample
from veu.detect.words import score_values
from veu.kinds.generic.name import FULL_NAME
from veu.kinds.latin_words import PARTICLES
from veu.kinds.non_identifying import LOCALITY
from veu.recognizers.free_text.lexicon import WordRole, get_word_roles
from veu.recognizers.word_lists import LexiconLabel, classify_value, load_names
from veu.text.normalization import normalize_text, to_canonical_key


class NameEvidence(IntEnum):
    """How strongly a label, taken alone, indicates a person."""

    LOCALITY = -1
    NONE = 0
    WEAK = 1
    """Counts only among other names: a lone given name, or a name that is also a noun."""
    STRONG = 2


_WORD = re.compile(r"[A-ZÀ-Þ]?[a-zß-ž]+|[A-ZÀ-Þ]+(?![a-zß-ž])|[가-힣]+|\d+")
_KOREAN_NAME = re.compile(
    r"([가-힣]{3}|(?:남궁|황보|제갈|선우|독고)[가-힣]{2})(님|씨|고객님|환자|선생님|과장|대리|부장|팀장)?"
)
_KOREAN_NOUN_SUFFIXES = frozenset(
    "율률성원서수명인지자기량액비일도용주사장부점권금세가형화제표품처국선소실관계"
)
_KOREAN_UNAMBIGUOUS_FAMILY_NAMES = frozenset("김박윤")
_CYRILLIC_FAMILY_NAME = r"[А-ЯЁІЇЄ][а-яёіїє]+(?:[оеё]ва?|[иы]на?|енко|[оеь]вич|[ое]вна|чук)"
_CYRILLIC_NAME = re.compile(
    rf"[А-ЯЁІЇЄ][а-яёіїє]+[ _]{_CYRILLIC_FAMILY_NAME}(?![а-я])|{_CYRILLIC_FAMILY_NAME}[ _][А-ЯЁІЇЄ]"
)
_TITLES = frozenset("dr dra mr mrs sr sra prof profa enf".split())
_NON_NAME_WORDS = frozenset(
    """
    jan feb mar apr jun jul aug sep sept oct nov dec fev abr mai ago set out dez january march april may june july
    august janeiro marco abril maio max min med avg del val gross net
    """.split()
)
"""Names that, in a label, are nearly always a month or a measure."""
_MEASURES = frozenset(("price", "sales"))
"""Family names only after an unambiguous given name."""
_EPONYMS = frozenset(
    ("dow jones", "kaplan meier", "mann whitney", "kruskal wallis", "shapiro wilk", "mercedes benz")
)
_INITIAL = re.compile(r"(?<![^\W_])[A-Z]\. ?([A-ZÀ-Þ][a-zß-ž]+)")
_EPONYM_PREFIXES = frozenset(
    """
    sao santa santo san st saint dom presidente governador senador coronel rua av avenida vila jardim parque porto
    rio fort port lake mount hospital escola colegio ubs emef instituto fundacao escala indice teste
    """.split()
)
_EPONYM_SUFFIXES = frozenset(
    """
    scale index test inventory questionnaire syndrome disease criteria estimate curve statistic coefficient
    county city street avenue road park hospital clinic school university college airport stadium inc ltd ltda llc
    """.split()
)
_GIVEN = (WordRole.GIVEN, WordRole.GIVEN_OR_WORD)
_DEFINITE = (WordRole.GIVEN, WordRole.FAMILY)
_MAX_LABEL_LENGTH = 200
_MIN_STRONG_PROBABILITY, _MIN_WEAK_PROBABILITY, _MIN_KOREAN_PROBABILITY = 0.55, 0.45, 0.85
_MIN_LOCALITY_PROBABILITY = 0.5


def split_label(label: str) -> list[str]:
    """Return the words and numbers of `label`, which may be in snake case or camel case."""
    return _WORD.findall(label[:_MAX_LABEL_LENGTH])


def assess_names(labels: Sequence[str]) -> list[NameEvidence]:
    """Return the evidence of a person's name in each of `labels`."""
    words = [split_label(label) for label in labels]
    vocabulary = list({word for label_words in words for word in label_words})
    keys = to_canonical_key(pl.Series(vocabulary, dtype=pl.String))
    roles = dict(zip(vocabulary, map(WordRole, get_word_roles(keys)), strict=True)) if vocabulary else {}
    given_names = load_names("given", rare=False)
    roles |= {
        word: WordRole.GIVEN_OR_WORD
        for word, role in roles.items()
        if role is WordRole.ORDINARY and word.istitle() and word.lower() in given_names
    }
    candidates = [
        (index, *candidate)
        for index, label_words in enumerate(words)
        for candidate in (
            *_find_latin_candidates(labels[index], label_words, roles),
            *_find_korean_candidates(label_words),
        )
    ]
    evidence = [
        NameEvidence.STRONG if _CYRILLIC_NAME.search(label) else NameEvidence.NONE for label in labels
    ]
    if not any(limit for _, _, limit in candidates):
        return evidence
    # Towns among the siblings explain a town that is named after a person.
    candidates += [
        (index, " ".join(label_words).title(), NameEvidence.NONE)
        for index, label_words in enumerate(words)
        if all(map(str.isalpha, label_words))
        and any(word.istitle() and roles[word] is not WordRole.ORDINARY for word in label_words)
    ]
    texts = [text for _, text, _ in candidates]
    scores = score_values([ColumnSample(pl.Series(dtype=pl.String))], [texts], None)[0]
    for (index, text, limit), name, locality in zip(
        candidates, scores.get_probabilities(FULL_NAME), scores.get_probabilities(LOCALITY), strict=True
    ):
        if locality > _MIN_LOCALITY_PROBABILITY:
            evidence[index] = evidence[index] or NameEvidence.LOCALITY
        elif limit and name > _get_strong_threshold(text):
            evidence[index] = max(evidence[index], limit)
        elif limit and name > _MIN_WEAK_PROBABILITY:
            evidence[index] = max(evidence[index], NameEvidence.WEAK)
    return evidence


def _get_strong_threshold(text: str) -> float:
    """Return the probability that `text` must exceed. The Korean word lists add 0.5 to that of many nouns."""
    is_listed_korean = text >= "가" and classify_value(text) is not LexiconLabel.UNLISTED
    return _MIN_KOREAN_PROBABILITY if is_listed_korean else _MIN_STRONG_PROBABILITY


def is_header_term(text: str) -> bool:
    """Return whether every term of `text` is a known header term."""
    terms = parse_header_terms(text)
    return bool(terms) and all(term.is_known for term in terms)


def _find_latin_candidates(
    label: str, words: list[str], roles: dict[str, WordRole]
) -> Iterator[tuple[str, NameEvidence]]:
    """Yield each run of `words`, those of `label`, that may be a name, and the strongest evidence that it can give."""
    keys = list(map(normalize_text, words))

    def is_name_word(index: int) -> bool:
        word, key = words[index], keys[index]
        if key in PARTICLES or (len(key) == 1 and key.isalpha() and key.isascii()):
            return True
        if not (key.isascii() and key.isalpha()) or key in _NON_NAME_WORDS or key in _TITLES:
            return False
        follows_given_name = index > 0 and roles[words[index - 1]] is WordRole.GIVEN
        if key in _MEASURES:
            return follows_given_name and keys[index - 1] not in _NON_NAME_WORDS
        if roles[word] in (WordRole.ORDINARY, WordRole.PROPER):
            return key in load_names("family", rare=False) and follows_given_name and not is_header_term(word)
        return roles[word] in _DEFINITE or not is_header_term(word)

    for is_run, group in groupby(range(len(words)), is_name_word):
        run_indices = list(group)
        indices = [index for index in run_indices if len(keys[index]) > 1 and keys[index] not in PARTICLES]
        if not (is_run and indices):
            continue
        before, after = keys[: indices[0]], keys[indices[-1] + 1 :]
        if not _EPONYM_PREFIXES.isdisjoint([*before[-2:], keys[indices[0]]]):
            continue
        if not _EPONYM_SUFFIXES.isdisjoint([*after[:1], keys[indices[-1]]]):
            continue
        run = [words[index] for index in indices]
        if " ".join(run).lower() in _EPONYMS:
            continue
        is_capitalized = all(map(str.istitle, run)) or (len(run_indices) > 2 and " " in label)
        strength = _assess_roles(run, [roles[word] for word in run], is_capitalized)
        has_title = (before and before[-1] in _TITLES) or run[0] in _INITIAL.findall(label)
        if has_title and roles[run[0]] in _DEFINITE:
            strength = NameEvidence.STRONG
        if strength is NameEvidence.STRONG or not any(map(str.isalpha, before + after)):
            is_reversed = roles[run[-1]] is WordRole.GIVEN and roles[run[0]] not in _GIVEN
            yield " ".join(run[::-1] if is_reversed else run).title(), strength


def _assess_roles(run: list[str], roles: list[WordRole], is_capitalized: bool) -> NameEvidence:
    """Return the strongest evidence that the words `run`, which have `roles`, can give."""
    for first, second in pairwise(roles):
        if (
            (first is WordRole.GIVEN and (second is not WordRole.UNKNOWN or is_capitalized))
            or (first is WordRole.GIVEN_OR_WORD and second in _DEFINITE)
            or (first is WordRole.FAMILY and second is WordRole.GIVEN)
            or (first in (WordRole.UNKNOWN, WordRole.FAMILY) and second is WordRole.FAMILY and is_capitalized)
        ):
            return NameEvidence.STRONG
    if len(run) == 1:
        is_weak = roles[0] is WordRole.GIVEN or (roles[0] is WordRole.GIVEN_OR_WORD and is_capitalized)
        return NameEvidence.WEAK if is_weak and len(run[0]) > 2 else NameEvidence.NONE
    if roles[0] in _GIVEN and is_capitalized and classify_value(" ".join(run)) is LexiconLabel.FULL_NAME:
        return NameEvidence.STRONG
    return NameEvidence.WEAK if roles[0] in _GIVEN or roles[-1] is WordRole.FAMILY else NameEvidence.NONE


def _find_korean_candidates(words: list[str]) -> Iterator[tuple[str, NameEvidence]]:
    """Yield each of `words` that may be a Korean name, and the strongest evidence that it can give."""
    for word in words:
        if not (match := _KOREAN_NAME.fullmatch(word)) or is_header_term(name := match[1]):
            continue
        if classify_value(name) in (LexiconLabel.FULL_NAME, LexiconLabel.LIKELY_NAME, LexiconLabel.UNLISTED):
            # Many three-syllable nouns, such as 이수율 and 구성원, are also valid names.
            may_be_noun = (
                name[-1] in _KOREAN_NOUN_SUFFIXES and name[0] not in _KOREAN_UNAMBIGUOUS_FAMILY_NAMES
            )
            yield name, NameEvidence.WEAK if may_be_noun and not match[2] else NameEvidence.STRONG
