"""Classify single values with word lists, which have lower recall but higher precision than the classifier."""

import re
from enum import Enum, auto
from functools import cache

from veu.kinds.generic.name import SUFFIXES, TITLES
from veu.kinds.generic.street_address import STREET_WORDS
from veu.kinds.latin_words import PARTICLES
from veu.kinds.vocabulary import load_word_lists
from veu.text.normalization import normalize_text


class LexiconLabel(Enum):
    """The class that the word lists assign to a value."""

    FULL_NAME = auto()
    """A listed given name, then a listed family name."""
    LIKELY_NAME = auto()
    """Has the format of a full name, and contains a listed name."""
    SINGLE_NAME = auto()
    """A single word that is a listed name."""
    UNLISTED = auto()
    """Has the format of a name, but none of its words is listed."""
    ADDRESS = auto()
    LOCALITY = auto()
    ORGANIZATION = auto()
    NONE = auto()


_MAX_VALUE_LENGTH = 120
_NAME_AFFIXES = frozenset(PARTICLES + TITLES + SUFFIXES)
_WORD = re.compile(r"[a-z][a-z'’*]*")
# Some generators end each word in digits.
_NAME_PATTERN = re.compile(r"(?:[^\W\d_][^\W\d_]*+(?:\d{2,3}\b)?+[-'’*., ]*+){1,9}")
_LIST_SEPARATOR = re.compile(r"\s*[;|/&(]|, (?=\S+ \S+)|(?<=[가-힣]{3})(?:,| 외)")
_ORGANIZATION_WORDS = frozenset(
    """
    ltda eireli epp cia inc llc ltd corp co plc gmbh llp company group holdings sons associates partners services
    comercio industria servicos transportes distribuidora construtora associacao fundacao instituto cooperativa
    banco bank hospital clinica clinic escola colegio creche emef emei school university universidade faculdade
    college academy center centre prefeitura secretaria municipal estadual unidade ubs posto farmacia mercado
    supermercado restaurante igreja church hotel airport memorial regional orchestra band
    elementary library museum station stadium theatre theater foundation institute industries systems technologies
    solutions enterprises motors pharmacy bakery insurance construction consulting logistics realty terminal
    estacao biblioteca museu teatro estadio padaria drogaria laboratorio filhos
    """.split()
)
_COMPANY_PATTERN = re.compile(r" (?:s\.a\.?|s/a|me)$|^\w+(?:, \w+)? (?:and|&) \w+$")
_LOCALITY_WORDS = frozenset(
    "sao santa santo san vila jardim parque cidade nova novo porto lake fort port mount saint county city".split()
)
_STOP_WORDS = frozenset("the of in on for with to at is my your para com em sem por que um uma".split())
_STREET_TYPES = "|".join(STREET_WORDS)
_LEADING_STREET_TYPES = (
    "rua|r|avenida|av|alameda|travessa|tv|trav|praca|rodovia|rod|estrada|largo|beco|viela|ladeira|calle"
)
_ADDRESS = re.compile(
    rf"(?:{_LEADING_STREET_TYPES})[. ]+\w|(?:{_STREET_TYPES})\b[. ]+[a-z].*[, ] ?\d"
    rf"|\d+[a-z]?,? .*\b(?:{_STREET_TYPES})\b(?<!km)"
    r"|p\.? ?o\.? box \d|\w+(?: \w+)? (?:street|avenue|boulevard|crescent)$"
)
_KOREAN_ADDRESS = re.compile(
    r"[가-힣\d](?:로|길) ?\d+(?![\d%명개원년월일시])|[가-힣]\d?[동리가] 산? ?\d+(?:-\d|번지|$)|\d동 ?\d+호"
    r"|^\w+[도시] (?:\w+[시군구읍면] )+\w+(?:로|길|거리|\d가)\b"
)
_HANGUL = re.compile("[가-힣]")
_KOREAN_ORGANIZATION = re.compile(
    r".*(?:\(주\)|주식회사|\(유\)|법인)|.+(?:학교|병원|의원|센터|협회|재단|회관|복지관|도서관|공사|공단|은행|시장|[시군구]청)$"
)
_KOREAN_LOCALITY = re.compile(r"(?:[가-힣]+\d*[도시군구읍면동리] ?)+")
_KOREAN_TITLES = re.compile(r" ?(?:고객님|님|씨)$| (?:대표|사장|부장|차장|과장|대리|팀장|사원|교수)\w*$")
_LOGIN = re.compile(r"([a-z]{1,20})(?:[._]([a-z]{1,20}))?(\d{0,4})")
_MONTHS = frozenset("april may june august marco abril maio".split())
_REDACTION_CHARACTERS = "*o○◯●x"


def classify_value(value: str) -> LexiconLabel:
    """Return the class of `value`. Beyond `_MAX_VALUE_LENGTH` characters, only addresses are recognized."""
    text = normalize_text(value[:_MAX_VALUE_LENGTH])
    is_korean = not text.isascii() and _HANGUL.search(text)
    if _KOREAN_ADDRESS.search(text) if is_korean else _ADDRESS.match(text):
        return LexiconLabel.ADDRESS
    if len(value) > _MAX_VALUE_LENGTH:
        return LexiconLabel.NONE
    return _classify_korean(text) if is_korean else _classify_latin(text)


def extract_name_words(value: str) -> list[str]:
    """Return the normalized words of the Latin-script name `value`, without titles, particles and initials."""
    return [
        word for word in _WORD.findall(normalize_text(value)) if len(word) > 1 and word not in _NAME_AFFIXES
    ]


def is_given_name(value: str) -> bool:
    """Return whether the whole of `value` is a common given name."""
    text = normalize_text(value)
    return (text in load_names("given", rare=False) and text not in _MONTHS) or is_korean_given_name(text)


def is_login(value: str) -> bool:
    """Return whether `value` is a username derived from a name: `maria.silva`, `emma84`, `brianbowen`, `qlawson`."""
    if not (value.islower() or value.isupper()) or not (match := _LOGIN.fullmatch(value.lower())):
        return False
    first, second, digits = match.groups()
    given, family = load_names("given", rare=False), load_names("family")
    if second:
        return first in given or (second in family and (len(first) == 1 or first in load_names("given")))
    if first in load_names("given") or first in family:
        return len(digits) > 1
    splits = ((first[:index], first[index:]) for index in range(1, len(first) - 3))
    return any(
        (tail in family and (len(head) == 1 or head in given)) or (tail in given and head in family)
        for head, tail in splits
    )


def _classify_latin(text: str) -> LexiconLabel:
    """Return the class of the normalized `text`, which has no Hangul and is not an address."""
    words = _WORD.findall(text)
    if not _ORGANIZATION_WORDS.isdisjoint(words) or _COMPANY_PATTERN.search(text):
        return LexiconLabel.ORGANIZATION
    if len(words) > 1 and (words[0] in _LOCALITY_WORDS or words[-1] in ("county", "city")):
        return LexiconLabel.LOCALITY
    text = _LIST_SEPARATOR.split(text, 1)[0]
    words = extract_name_words(text)
    if not words or not _NAME_PATTERN.fullmatch(text) or not _STOP_WORDS.isdisjoint(words):
        return LexiconLabel.NONE
    given, family = load_names("given"), load_names("family")
    if len(words) == 1:
        return LexiconLabel.SINGLE_NAME if words[0] in given or words[0] in family else LexiconLabel.UNLISTED
    if " " not in text and "," not in text:
        return LexiconLabel.UNLISTED  # Joined by a hyphen or a dot, like company names and usernames.
    if "," in text:
        words = extract_name_words(" ".join(reversed(text.split(","))))
    if words[0] in given and not family.isdisjoint(words[1:]):
        return LexiconLabel.FULL_NAME
    return LexiconLabel.LIKELY_NAME if words[0] in given or words[-1] in family else LexiconLabel.UNLISTED


def _classify_korean(text: str) -> LexiconLabel:
    """Return the class of the normalized `text`, which has Hangul and is not an address."""
    if _KOREAN_ORGANIZATION.match(text):
        return LexiconLabel.ORGANIZATION
    if text in load_korean_words("provinces", "short_provinces", "districts"):
        return LexiconLabel.LOCALITY
    name = _KOREAN_TITLES.sub("", _LIST_SEPARATOR.split(text, 1)[0]).replace(" ", "")
    given = name[2:] if name[:2] in load_korean_words("long_family") and len(name) > 3 else name[1:]
    if name[:1] in load_korean_words("family") or len(given) < len(name) - 1:
        if len(given) in (1, 2) and any(syllable in _REDACTION_CHARACTERS for syllable in given):
            return LexiconLabel.FULL_NAME
        if is_korean_given_name(given):
            # 홍길동 is a person, but 신사동 is a locality.
            return LexiconLabel.LIKELY_NAME if given[-1] in "동리구" else LexiconLabel.FULL_NAME
    if len(text) > 2 and _KOREAN_LOCALITY.fullmatch(text):
        return LexiconLabel.LOCALITY
    if is_korean_given_name(name) or name in load_korean_words("family", "long_family"):
        return LexiconLabel.SINGLE_NAME
    return (
        LexiconLabel.UNLISTED
        if name[:1] in load_korean_words("family") and len(given) in (1, 2)
        else LexiconLabel.NONE
    )


def is_korean_given_name(text: str) -> bool:
    """Return whether `text` is a listed first syllable followed by a listed last syllable of a given name."""
    first_syllables, last_syllables = (
        load_korean_words("male_first", "female_first"),
        load_korean_words("male_last", "female_last"),
    )
    return len(text) == 2 and text[0] in first_syllables and text[1] in last_syllables


@cache
def load_names(
    part: str, locales: tuple[str, ...] = ("pt_BR", "en_US"), *, rare: bool = True
) -> frozenset[str]:
    """Return the normalized names of `locales` for `part` ("given" or "family"), with the rare ones if `rare`."""
    list_names = ["female", "male"] if part == "given" else ["family"]
    list_names += [f"rare_{name}" for name in list_names if rare]
    return frozenset(
        normalize_text(
            " ".join(" ".join(load_word_lists(locale)[name]) for locale in locales for name in list_names)
        ).split()
    )


@cache
def load_korean_words(*list_names: str) -> frozenset[str]:
    """Return the union of the Korean word lists in `list_names`."""
    return frozenset(word for name in list_names for word in load_word_lists("ko_KR")[name])
