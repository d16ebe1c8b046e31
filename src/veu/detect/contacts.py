"""Detect home pages, handles and phone extensions, which are personal only in a table about people."""

import re
from collections.abc import Iterator, Sequence

from veu.detect.column import ColumnAssessment
from veu.detect.evidence import SCORE_CHECKSUM, Evidence
from veu.detect.header_words import HeaderRole
from veu.detect.sample import ValueType
from veu.i18n import Message
from veu.kinds import Category
from veu.kinds.generic.phone import PHONE
from veu.kinds.generic.username import USERNAME
from veu.text.normalization import normalize_text

_SITE_TERMS = frozenset(
    "homepage website web site blog url webaddress 홈페이지 홈페이지주소 웹사이트 블로그".split()
)
_EXTENSION_TERMS = frozenset("ext extension ramal 내선".split())
_EXTENSION = re.compile(r"(?i:x|ext\.? ?)?\d{2,6}")
_SITE = re.compile(r"(?i)(?:https?://)?((?:[\w-]+\.)+[a-z]{2,})(/[^\s?]*)?")
_HANDLE = re.compile(r"@?(\w{5,30})")
_MIN_NAME_LENGTH, _MAX_ROW_COUNT, _MIN_OWN_NAME_FRACTION = 4, 100, 0.4
_OWNER_CATEGORIES = (Category.PERSON_NAME, Category.EMAIL)


def find_contact_columns(columns: Sequence[ColumnAssessment]) -> Iterator[tuple[ColumnAssessment, Evidence]]:
    """Yield evidence for the `columns` that hold a person's home page, handle or phone extension."""
    names = [column for column in columns if column.kind.category is Category.PERSON_NAME]
    subject = next(filter(_may_be_subject, columns), None)
    for column in (candidate for candidate in columns if not candidate.kind.is_personal):
        sample, terms = column.sample, {word.text for word in column.header.words}
        if terms & _EXTENSION_TERMS and _is_extension(column, columns):
            yield (
                column,
                Evidence(PHONE, SCORE_CHECKSUM, Message("evidence.header_says", kind=PHONE)),
            )
        elif sample.is_categorical or sample.value_type not in (ValueType.LINK, ValueType.WORDS):
            continue
        elif _contains_own_names(column, names):
            yield column, Evidence(USERNAME, SCORE_CHECKSUM, Message("evidence.own_name"))
        elif terms & _SITE_TERMS and _is_personal_site(column, subject):
            yield column, Evidence(USERNAME, SCORE_CHECKSUM, Message("evidence.personal_site"))


def _may_be_subject(column: ColumnAssessment) -> bool:
    """Return whether `column` may name what each row is about."""
    sample = column.sample
    is_text = sample.value_type is ValueType.WORDS and sample.estimate_fraction(_SITE.fullmatch) < 0.5
    return column.kind.category in _OWNER_CATEGORIES or (
        is_text and not column.kind.is_personal and not sample.is_categorical
    )


def _is_extension(column: ColumnAssessment, columns: Sequence[ColumnAssessment]) -> bool:
    return (
        column.sample.estimate_fraction(_EXTENSION.fullmatch) >= 0.8
        and column.header.is_fully_recognized
        and not any(
            word.roles & {HeaderRole.THING, HeaderRole.ABOUT, HeaderRole.KEY, HeaderRole.DATE}
            for word in column.header.words
            if word.text not in _EXTENSION_TERMS
        )
        and any(other.kind.category in (*_OWNER_CATEGORIES, Category.PHONE) for other in columns)
    )


def _is_personal_site(column: ColumnAssessment, subject: ColumnAssessment | None) -> bool:
    """Return whether `column` has a different site for each row, and the header or `subject` is a person."""
    others = [word for word in column.header.words if word.text not in _SITE_TERMS]
    if any(word.exact_kinds or HeaderRole.THING in word.roles for word in others):
        return False
    hosts = {match[1] for value in column.sample.subsample if (match := _SITE.fullmatch(value))}
    is_owned = HeaderRole.PERSON in column.header.roles or (
        subject is not None and subject.kind.category in _OWNER_CATEGORIES
    )
    return is_owned and len(hosts) >= max(2, 0.6 * len(column.sample.subsample))


def _contains_own_names(column: ColumnAssessment, names: Sequence[ColumnAssessment]) -> bool:
    """Return whether the host names or handles in `column` often contain a word of the row's `names`."""
    cells = column.sample.cells
    aligned = [
        name.sample.cells.head(_MAX_ROW_COUNT) for name in names if len(name.sample.cells) == len(cells)
    ]
    is_link = column.sample.value_type is ValueType.LINK
    if not aligned or (is_link and column.sample.estimate_fraction(re.compile(r"\w+://|www\.").match) < 0.5):
        return False
    row_count = match_count = 0
    for value, *own_names in zip(cells.head(_MAX_ROW_COUNT), *aligned, strict=True):
        row_count += bool(value)
        if value and (match := (_SITE if is_link else _HANDLE).fullmatch(value)):
            text, words = match[1].lower(), normalize_text(" ".join(filter(None, own_names))).split()
            match_count += any(
                len(word) >= _MIN_NAME_LENGTH and word in text and word != text for word in words
            )
    return match_count >= max(3, _MIN_OWN_NAME_FRACTION * row_count)
