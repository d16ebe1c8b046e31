"""Detect category labels, survey answers and product models under a personal header."""

import re
from collections.abc import Iterable

import polars as pl

from veu.detect.sample import ColumnSample, ValueType
from veu.kinds import Category, Kind
from veu.recognizers import word_lists
from veu.recognizers.word_lists import LexiconLabel
from veu.text.normalization import normalize_text
lazy from veu.recognizers.free_text.lexicon import WordRole, get_word_roles

_NUMERIC_CATEGORIES = (Category.PHONE, Category.NATIONAL_ID, Category.PAYMENT, Category.POSTAL_CODE)
_TEXT_CATEGORIES = (Category.PERSON_NAME, Category.STREET_ADDRESS, Category.EMAIL, Category.NETWORK)
_WORD = re.compile(r"[^\W\d_]+")
_IDENTIFIER_PART = re.compile(r"@|\*|\d(?:\D?\d){3}|(?i:\b(?:ext|ramal|x)\W*\d)|내선")
_MODEL_NAME = re.compile(r"(?=.*[^\W\d_]{3})(?=.*\d)\S+(?: \S+)+")
_PROPER_NAME = re.compile(r"\w [A-ZÀ-Þ]")
_DIGIT_WORDS = frozenset(
    "zero one two three four five six seven eight nine dois tres quatro cinco seis sete oito nove".split()
)
_KOREAN_LABEL = re.compile(
    "(?:외|친|시|양|계)?(?:조?[부모]|부모|조부모|할머니|할아버지|어머니|아버지|삼촌)|엄마|아빠|[고이숙백][모부]|형|누나|언니|오빠"
    "|동생|형제|자매|자녀|아들|딸|남편|아내|배우자|며느리|사위|손[자녀]|본인|가족|친척|친구|지인|동료|기타|자택|직장|회사|집|학교"
    "|전화|문자|우편|방문|(?:비|일부)?공개|미?(?:동의|인증|등록|확인|사용)|수신|거부|보통|예|네|아니[오요]|도로명|지번|매우|전혀"
    "|자주|가끔|항상|[초중고대]졸|.*(?:[렇니않는한있없]다|[있없않]음|모름|만족|졸업|이상|이하|미만|학교|대학원)"
)
_MIN_ORDINARY_FRACTION = 0.5


def has_only_labels(sample: ColumnSample, kind: Kind, *, is_exact_header: bool) -> bool:
    """Return whether every value of `sample` is a label that cannot be a value of `kind`, even a malformed one.

    With `is_exact_header`, ordinary words count as labels only if they repeat.
    """
    if (
        kind.category not in _NUMERIC_CATEGORIES + _TEXT_CATEGORIES
        or sample.value_type not in (ValueType.WORDS, ValueType.CODE)
        or any(_IDENTIFIER_PART.search(value) or not _WORD.search(value) for value in sample.counts)
    ):
        return False
    is_repetitive = 2 * len(sample.counts) <= sample.non_blank_count
    if kind.category in _NUMERIC_CATEGORIES:
        if any(map(_has_digit_words, sample.counts)):
            return False
        are_models = sample.estimate_fraction(_MODEL_NAME.fullmatch) >= 0.6
        are_codes = sample.is_closed_set and all(len(value) <= 2 for value in sample.counts)
        return (
            (are_models and len(sample.counts) > 1)
            or are_codes
            or (is_repetitive and are_ordinary_phrases(sample.counts))
        )
    # Logins such as `shadow` and house names such as `Mill House` are ordinary words too.
    if is_exact_header and (
        kind.category is Category.NETWORK
        or (kind.category is Category.STREET_ADDRESS and sample.estimate_fraction(_PROPER_NAME.search) >= 0.5)
    ):
        return False
    if not is_repetitive and (is_exact_header or kind.category is not Category.PERSON_NAME):
        return False
    if kind.category is not Category.PERSON_NAME and any(re.search(r"\d", value) for value in sample.counts):
        return False
    return len(sample.counts) > 1 and are_ordinary_phrases(sample.counts)


def are_ordinary_phrases(values: Iterable[str]) -> bool:
    """Return whether most of `values` have a dictionary word, and none may be a name or an address."""
    phrases = []
    for value in values:
        if word_lists.classify_value(value) in (LexiconLabel.FULL_NAME, LexiconLabel.ADDRESS):
            return False
        phrases.append(_WORD.findall(normalize_text(value)))
    words = list({word for phrase in phrases for word in phrase})
    if not words:
        return False
    roles = dict(zip(words, get_word_roles(pl.Series(words)).tolist(), strict=True))
    roles |= {word: WordRole.ORDINARY for word in words if _KOREAN_LABEL.fullmatch(word)}
    roles |= {word: WordRole.PROPER for word in words if len(word) == 1 and word.isascii()}
    if not {WordRole.GIVEN, WordRole.FAMILY, WordRole.UNKNOWN}.isdisjoint(roles.values()):
        return False
    ordinary_count = sum(any(roles[word] == WordRole.ORDINARY for word in phrase) for phrase in phrases)
    return ordinary_count >= _MIN_ORDINARY_FRACTION * len(phrases)


def _has_digit_words(value: str) -> bool:
    """Return whether `value` may be a number that is written in words."""
    return sum(word in _DIGIT_WORDS for word in _WORD.findall(normalize_text(value))) >= 3
