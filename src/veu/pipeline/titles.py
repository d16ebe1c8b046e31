"""Redact title rows and notes, where a value often has no context but the label in the cell before it."""

import re
from collections.abc import Callable
from functools import partial

import polars as pl

from veu.detect.header_words import HeaderRole
from veu.detect.headers import parse_header_terms
from veu.detect.label_names import is_header_term, split_label
from veu.detect.personal_labels import find_identifying_labels
from veu.kinds import Category, Kind, SurrogateConfig
from veu.kinds.generic.name import FULL_NAME
from veu.kinds.generic.shaped import DOCUMENT
from veu.kinds.generic.username import USERNAME
from veu.kinds.surrogates import generate_surrogates
from veu.recognizers.free_text.lexicon import WordRole, get_word_roles
from veu.text.normalization import to_canonical_key

_LABELLED_VALUE = re.compile(r"([^\W\d][^:|;]{0,39}?)\s*[:：]\s*([^:|;]*[^:|;\s])(?=\s*[|;]|\s*$|\s+\S+\s*:)")
_AUTHOR_LOGIN = re.compile(
    r"\b(?i:[a-z]+ed by|[a-z]+(?:ad|id|ss)[oa] por):? ([a-z][a-z0-9._]{2,}[a-z0-9])\b(?![@ ]?\w)"
)
_CODE = re.compile(r"[A-Za-z]{0,5}[-. /]?\d[\w.*/ -]{2,}")
_DATE_OR_AMOUNT = re.compile(
    r"\d{4}[-/.]\d\d?(?:[-/.]\d\d?\b.*)?|\d\d?[-/.](?:\d\d?[-/.]\d\d(?:\d\d)?|\d{4})\b.*|(?:19|20)\d\d(?:\W+\d\d(?:\d\d)?)?"
    r"|(?:19|20)\d\d(?:0\d|1[0-2])(?:[0-3]\d)?|\d+\.\d\d?"
)
_NAME = re.compile(r"[^\W\d_]+(?:[-'’., ]+[^\W\d_]+){0,7}\.?")
_PERSON_ROLES = {HeaderRole.PERSON, HeaderRole.ENROLLED}
_MAX_LABEL_LENGTH = 40
_MIN_LABELLED_DIGITS, _MIN_CODE_DIGITS = 4, 6


def redact_titles(
    cells: pl.Series, redact_text: Callable[[pl.Series], pl.Series], config: SurrogateConfig
) -> pl.Series:
    """Return `cells`, which are in reading order, without labelled names and codes, and passed through `redact_text`.

    `redact_text` searches prose, so it misses a name that it does not know and a number with no checksum.
    """
    originals, redacted = cells.fill_null("").to_list(), redact_text(cells).to_list()
    unchanged = {text for text, new in zip(originals, redacted, strict=True) if text == new}
    identifying = find_identifying_labels([[text] for text in unchanged if len(text) <= _MAX_LABEL_LENGTH])

    def generate_surrogate(value: str, kind: Kind) -> str:
        return str(generate_surrogates(pl.Series([value]), [kind], config)[0])

    def redact_pair(match: re.Match[str], original: str) -> str:
        kind = _infer_value_kind(match[1], match[2])
        if not kind or not _has_surviving_word(match[2], original):
            return match[0]
        return match[0].removesuffix(match[2]) + generate_surrogate(match[2], kind)

    for index, (label, text) in enumerate(zip(["", *originals], originals, strict=False)):
        if not (new := redacted[index]):
            continue
        if (match := _AUTHOR_LOGIN.search(new)) and match[1] in text and not _is_ordinary(match[1]):
            new = redacted[index] = new.replace(match[1], generate_surrogate(match[1], USERNAME))
        if (kind := _infer_value_kind(label, text.strip())) and _has_surviving_word(new, text):
            redacted[index] = generate_surrogate(text, kind)
        elif (paired := _LABELLED_VALUE.sub(partial(redact_pair, original=text), new)) != new:
            redacted[index] = paired
        elif text in identifying:
            redacted[index] = generate_surrogate(text, FULL_NAME if _NAME.fullmatch(text) else DOCUMENT)
    return pl.Series(cells.name, redacted, pl.String)


def _has_surviving_word(redacted: str, original: str) -> bool:
    """Return whether `redacted` is in `original`, or shares a word of four or more letters with it."""
    words = {word for word in split_label(redacted) if len(word) > 3 and word.isalpha()}
    return redacted in original or not words.isdisjoint(split_label(original))


def _infer_value_kind(label: str, value: str) -> Kind | None:
    """Return the kind of surrogate that `value` needs because it follows `label`, or None."""
    if len(label) > _MAX_LABEL_LENGTH or not re.search(r"[^\W\d_]", label) or re.search(r"\d\d|@", label):
        return None
    terms = parse_header_terms(label)
    roles = {role for term in terms for role in term.roles}
    kinds = [
        kind for term in terms for kind in (*term.exact_kinds, *term.ambiguous_kinds) if kind.is_personal
    ]
    if HeaderRole.ABOUT in roles:
        return None
    if _CODE.fullmatch(value) and not _DATE_OR_AMOUNT.fullmatch(value):
        is_personal = bool(kinds or roles & _PERSON_ROLES)
        minimum = _MIN_LABELLED_DIGITS if is_personal else _MIN_CODE_DIGITS
        return DOCUMENT if sum(map(str.isdigit, value)) >= minimum else None
    names_person = roles & _PERSON_ROLES or (
        HeaderRole.THING not in roles
        and (roles == {HeaderRole.NAME} or any(kind.category is Category.PERSON_NAME for kind in kinds))
    )
    return FULL_NAME if names_person and _may_be_name(value) else None


def _may_be_name(value: str) -> bool:
    """Return whether `value` has the format of a name, and is not ordinary words, as `All` and the next label are."""
    return bool(_NAME.fullmatch(value)) and not _is_ordinary(value)


def _is_ordinary(text: str) -> bool:
    """Return whether `text` has only header terms, or only words that are not names."""
    keys = to_canonical_key(pl.Series(re.findall(r"[^\W\d_]+", text)))
    return is_header_term(text) or bool((get_word_roles(keys) == WordRole.ORDINARY).all())
