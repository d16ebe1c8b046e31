"""Decide which labels identify a person: headers, and the names of files, directories, sheets and tables."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from urllib.parse import unquote

import polars as pl

from veu.detect.data_headers import is_identifier
from veu.detect.header_words import HeaderRole
from veu.detect.headers import parse_header_terms
from veu.detect.label_names import NameEvidence, assess_names, is_header_term, split_label
from veu.kinds import Category
from veu.kinds.generic.card import CARD
from veu.text.columns import fullmatch_pattern
from veu.text.normalization import to_canonical_key

_EMAIL = re.compile(r"[\w.+-]@[\w-]+\.[^\W\d]{2}")
_NUMBER = re.compile(r"(?<!\d)[(+]?\d(?:(?:\) ?|[-. ])?\d){4,}")
_DATE = r"(?:19|20)\d\d[-. ]?(?:0[1-9]|1[0-2])(?:[-. ]?[0-3]\d)?|[0-3]\d[-. ]?[0-3]\d[-. ]?(?:19|20)\d\d"
_TIME = r"[-. ]?[0-2]\d[-. ]?[0-5]\d(?:[-. ]?[0-5]\d(?:\.?\d{3})?)?"
_NOT_IDENTIFIER = re.compile(
    rf"(?:{_DATE})(?:{_TIME}|[-. ](?:{_DATE}|\d{{1,4}}))?"
    r"|(?:19|20)\d\d(?:[-. ]?(?:19|20)\d\d|[-. ]\d\d?)"  # A range of years.
    r"|\d\d(?:0[1-9]|1[0-2])[0-3]\d"  # YYMMDD.
    r"|1[4-9]\d{8}(?:\d{3})?"  # Unix time.
    r"|0+\d{1,3}|\d{1,3}000+"  # The index of a shard, or a round count.
    r"|\d{1,3}(?:\.\d{1,3}){3}|\d{1,4}[-. ]\d{1,4}"  # A version, a range or a decimal.
)
_MIN_WEAK_NAME_COUNT = 2
_LOCALITIES_PER_NAME = 4
_MAX_NAME_WORDS = 6
_MIN_VALUE_LENGTH = 5


def find_identifying_labels(
    groups: Sequence[Sequence[str]], personal_values: Collection[str] = frozenset()
) -> set[str]:
    """Return the labels in `groups` that contain a person's name or number.

    Each group holds siblings, such as one table's headers: an ambiguous label counts only among other names.
    `personal_values` are the canonical keys of values that are known to identify people.
    """
    labels = list({label for group in groups for label in group if not is_header_term(label) or "@" in label})
    labels += {label for group in groups for label in group if _NUMBER.search(label)}.difference(labels)
    texts = [unicodedata.normalize("NFKC", unquote(label)) for label in labels]
    evidence = dict(zip(labels, assess_names(texts), strict=True))
    identifying = {labels[index] for index in _find_identifiers(texts)}
    identifying |= {labels[index] for index in _find_values(texts, personal_values)}
    for group in map(set, groups):
        counts = Counter(evidence.get(label, NameEvidence.NONE) for label in group)
        strong_count, weak_count = counts[NameEvidence.STRONG], counts[NameEvidence.WEAK]
        if counts[NameEvidence.LOCALITY] >= max(3, _LOCALITIES_PER_NAME * strong_count, len(group) / 3):
            continue  # Towns are often named after people.
        if strong_count or weak_count >= max(_MIN_WEAK_NAME_COUNT, len(group) / 2):
            identifying |= {label for label in group if evidence.get(label, 0) >= NameEvidence.WEAK}
    return identifying


def _find_identifiers(texts: Sequence[str]) -> Iterator[int]:
    """Yield the index of each of `texts` that has an e-mail address, a valid identifier or a labelled number."""
    yield from (index for index, text in enumerate(texts) if _EMAIL.search(text))
    numbers = [
        (index, match)
        for index, text in enumerate(texts)
        for match in _NUMBER.finditer(text)
        if not _NOT_IDENTIFIER.fullmatch(match[0])
    ]
    # A date or a counter may be joined to the identifier by a space or a hyphen.
    parts = [
        (index, part)
        for index, match in numbers
        for part in {match[0], *match[0].split(), *match[0].split("-")}
        if not _NOT_IDENTIFIER.fullmatch(part)
    ]
    if not parts:
        return
    values = pl.Series([part for _, part in parts])
    is_valid = is_identifier(values) | (fullmatch_pattern(values, r"[3-6]\d{14,15}") & CARD.is_valid(values))
    yield from (index for (index, _), is_match in zip(parts, is_valid, strict=True) if is_match)
    yield from (index for index, match in numbers if _is_number_label(texts[index][: match.start()]))


def _is_number_label(prefix: str) -> bool:
    """Return whether `prefix` ends in a term that makes the next number a person's, such as `mrn` or `patient`."""
    if re.search(r"s[\W_]*$", prefix) and not re.search(r"(?i:cns|pis|sus)[\W_]*$", prefix):
        return False  # In `patients_48213`, the number is the export's.
    terms = parse_header_terms(re.sub(r"(?<=[\W_])[A-Z]$", "", prefix))
    while terms and not terms[-1].exact_kinds and terms[-1].roles & {HeaderRole.KEY, HeaderRole.NUMBER}:
        terms.pop()
    return bool(terms) and (
        HeaderRole.ENROLLED in terms[-1].roles
        or any(
            kind.category in (Category.NATIONAL_ID, Category.PERSON_ID, Category.PAYMENT, Category.PHONE)
            for kind in terms[-1].exact_kinds
        )
        or any(kind.category is Category.PAYMENT for kind in terms[-1].ambiguous_kinds)
    )


def _find_values(texts: Sequence[str], personal_values: Collection[str]) -> Iterator[int]:
    """Yield the index of each of `texts` in which some consecutive words are one of `personal_values`."""
    if not personal_values:
        return
    phrases = [(index, phrase) for index, text in enumerate(texts) for phrase in _list_phrases(text)]
    keys = to_canonical_key(pl.Series([phrase for _, phrase in phrases], dtype=pl.String))
    for (index, phrase), key in zip(phrases, keys, strict=True):
        if (
            key in personal_values
            and len(key.encode()) >= _MIN_VALUE_LENGTH
            and not _NOT_IDENTIFIER.fullmatch(phrase)
            and not is_header_term(phrase)
        ):
            yield index


def _list_phrases(text: str) -> set[str]:
    """Return `text` and its runs of consecutive words, except single Latin words, which match by chance."""
    words = split_label(text)
    phrases = {
        " ".join(words[start:end])
        for start in range(len(words))
        for end in range(start + 1, min(len(words), start + _MAX_NAME_WORDS) + 1)
    }
    return {phrase for phrase in {text, *phrases} if not re.fullmatch("[A-Za-zÀ-ž]+", phrase)}
