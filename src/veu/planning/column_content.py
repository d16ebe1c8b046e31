"""Decide whether a column's sampled values are positively something that may be kept, or are opaque codes."""

import re
from collections import Counter
from collections.abc import Sequence
from enum import StrEnum
from itertools import pairwise
from statistics import median

import polars as pl

from veu.detect.header_words import HeaderRole
from veu.detect.headers import ParsedHeader
from veu.detect.sample import ColumnSample, ValueType
from veu.kinds.codes import UUID_KEY_PATTERN
from veu.recognizers.free_text.lexicon import WordRole, get_word_roles
from veu.text.normalization import normalize_text


class Content(StrEnum):
    """What a column holds. Each value is the key of its evidence message."""

    CATEGORY = "evidence.kept_category"
    QUANTITY = "evidence.kept_quantity"
    TIME = "evidence.kept_time"
    TEXT = "evidence.kept_text"
    CLASSIFICATION = "evidence.kept_classification"
    ROW_KEY = "evidence.row_key"
    REFERENCE = "evidence.kept_reference"
    OPAQUE = "evidence.opaque_code"


_MIN_FRACTION = 0.8
_MIN_CODE_FRACTION, _MIN_QUANTITY_FRACTION = 0.5, 0.1
_MIN_CODE_LENGTH, _MIN_DIGIT_COUNT, _MIN_LONG_DIGIT_COUNT, _MIN_TOKEN_LENGTH = 4, 5, 7, 16
_MAX_VOWEL_FRACTION = 0.3
"""Random letters have 23% vowels, counting `y`, and the words of Latin-script languages about 40%."""

_QUANTITY_HEADER = re.compile(
    r"\b(?:amt|cents?|pay|net|gross|tax|bonus|debt|loan|limit|budget|spen[dt]|sales|profit|points?|steps|views"
    r"|bytes|ms|secs?|seconds|millis\w*|minutes|km|miles|meters|usd|brl|krw|eur|won|xp|ltv|worth|assets|comp)\b"
    r"|salar|remuner|centavo|provent|vencimentos|liquido|bruto|desconto|limite|divida|patrimonio|pontos|montante"
    r"|importe|monto|sueldo|earning|compensation|premium|charges|deposit|mileage|odometer|distanc|volume|elapsed"
    r"|latency|followers|platelet|plaqueta|viral|calori|연봉|월급|수당|소득|보험료|진료비|한도|적립금|마일리지|[액금료]\b"
    r"|comissao|mensalidade|aluguel|faturamento|급여|상여|매출|매입"
    # The last morpheme of a Korean compound determines its meaning.
    r"|(?:부담|공제|수령|합계|소계|수납|미수|[값세]|(?<!발)급|(?<!장)비|(?<!허)가)$"
)
_CLASSIFICATION_HEADER = re.compile(
    r"\b(?:proc|procedures?|procedimentos?|cid|icd|cpt|hcpcs|drg|ndc|atc|dx|cbo|cnae|ncm|cfop|cnes|ibge|inep|naics"
    r"|sic|soc|isco|fips|geoid|tract|mcc|hs|sku|ean|upc|gtin|isbn|issn|asin|doi|plu|swift|bic|routing|flight|voo"
    r"|product|produto|prod|item|part|material|model|modelo|version|versao|course|curso|disciplina|concept|drug"
    r"|colou?r|cor|ticker|isin|cusip|gl|cost cent(?:er|re)|centro custo)\b"
    r"|diag|loinc|snomed|rxnorm|sigtap|tuss|munic|ocup|occupation|medicament|상품|제품|품목|품번|모델|상병|질병|수가|약품"
    r"|과목|업종|직종|[법행]정동"
)
_CLASSIFICATION_VALUE = re.compile(
    r"[A-Z]\d\d(?:\.\w{1,4}|[\dX])?"  # ICD-10
    r"|[A-Z]\d\d[A-Z]{2}\d\d"  # ATC
    r"|0[1-9][01]\d[0-2]\d[01]\d{3}"  # SIGTAP
    r"|97[89](?:-?\d){10}"  # ISBN
    r"|#[0-9A-Fa-f]{6}|v?\d{1,3}(?:\.\d{1,2}){2}(?:[-+][\w.]+)?"  # Colours and versions.
)
_TIME_VALUE = re.compile(
    r"\d{1,3}[:h]\d\d(?::\d\d)?(?:[.,]\d+)?(?: ?[AaPp][Mm])?(?: ?[-~] ?\d\d?[:h]\d\d)?"
    r"|(?:19|20)\d\d(?:[-/.]?(?:0[1-9]|1[0-2])|-?[WQ]\d\d?|[-/.][12]|[-/](?:19|20)\d\d)|\d\d?/(?:\d\d|(?:19|20)\d\d)"
    r"|(?:19|20)\d\d-?[01]\d-?[0-3]\d[T _]?[0-2]\d:?[0-5]\d[\d:.]{0,10}(?:Z|[-+][\d:]+)?|P[\dYMWD]*T?[\d.HMS]*"
)
_DATE = r"(?:19|20)\d\d[-./]?(?:0[1-9]|1[0-2])(?:[-./]?[0-3]\d)?|[0-3]?\d[-./][0-3]?\d[-./](?:19|20)?\d\d"
_DATE_RANGE = re.compile(rf"(?:{_DATE}) ?(?:[-~/_]|\.\.) ?(?:{_DATE})")
_UNIX_TIME = re.compile(r"(?:1\d|2[01])\d{8}(?:\d{3}){0,3}(?:\.\d+)?")
_NUMBER = r"(?:\d{1,3}(?:[., ]\d{3})+|\d+)(?:[.,]\d+)?"
_QUANTITY_VALUE = re.compile(
    rf"[-+<>≤≥~(]? ?(?:[A-Z]{{0,2}}[$€£¥₩] ?|(?:USD|EUR|BRL|KRW|GBP) ?){_NUMBER}\)?"
    rf"|[-+<>≤≥~]?{_NUMBER} ?(?:[%€°℃][CF]?|[a-zµ]{{1,4}}(?:/\w{{1,4}})?|[KMGT]i?B|[가-힣]{{1,2}}|USD|EUR|BRL|KRW)"
    r"|[-+]?\d*[.,]\d+(?:[eE][-+]?\d+)?|[-+]?\d{1,3}(?:,\d{3})+(?:\.\d+)?|[-+]?\d{1,3}(?:\.\d{3})+,\d+"
    r"|\d{1,3}(?:\.\d+)? ?[-/x~:] ?\d{1,3}(?:\.\d+)?|\d{3,4} ?x ?\d{3,4}|\d' ?\d\d?\"?|\d{1,3}(?:[,;|] ?\d{1,3})+"
    r"|\d{1,4}(?:[.,]\d\d?)?(?: ?[xX×*] ?\d{1,4}(?:[.,]\d\d?)?){2}(?: ?[A-Za-z]{1,2})?"  # Dimensions.
)
_INTEGER = re.compile(r"[-+]?[0-9]+")
_CODE = re.compile(r"[\w+=$#{*][\w.:|/+=$#@!%&*~^?{}-]*|[0-9A-Z./-]+(?: [0-9A-Z./-]+)+")
_LEXICAL_WORD = re.compile(r"(?<![A-Za-z])(?:[A-Z]?[a-z]{3,}|[A-Z]{4,})(?:[A-Z][a-z]{2,})*(?![A-Za-z])")
_ALTERNATING_CHARACTERS = re.compile(r"[0-9][A-Za-z]|[a-z][A-Z]{2}")
_SERIAL = re.compile(r"(.*?)([0-9]{1,18})")
_UUID = re.compile(UUID_KEY_PATTERN)


def infer_content(sample: ColumnSample, header: ParsedHeader) -> Content:
    """Return what the non-empty `sample` holds, whatever its cardinality. `header` resolves bare numbers."""
    if sample.value_type is ValueType.FLAG:
        return Content.CATEGORY
    if sample.dtype.is_temporal() or sample.dates or _matches_most(sample, _TIME_VALUE):
        return Content.TIME
    if _matches_most(sample, _DATE_RANGE):
        return Content.TIME
    # The whole numbers among decimals or amounts with a unit are often written bare.
    quantity_fraction = sample.estimate_fraction(_QUANTITY_VALUE.fullmatch)
    integer_fraction = sample.estimate_fraction(_INTEGER.fullmatch)
    if quantity_fraction >= _MIN_QUANTITY_FRACTION and quantity_fraction + integer_fraction >= _MIN_FRACTION:
        return Content.QUANTITY
    header_text = " ".join(term.text for term in header.words)
    is_numeric = integer_fraction >= _MIN_FRACTION
    if is_numeric and (content := _infer_number_content(sample, header, header_text)) != Content.OPAQUE:
        return content
    if not is_numeric and not _are_codes(sample):
        return Content.TEXT
    is_classification = is_classification_header(header) and not is_token(sample)
    if is_classification or _matches_most(sample, _CLASSIFICATION_VALUE):
        return Content.CLASSIFICATION
    return Content.OPAQUE


def is_classification_header(header: ParsedHeader) -> bool:
    """Return whether `header` names a catalogue or a classification, such as products or procedures."""
    return bool(_CLASSIFICATION_HEADER.search(" ".join(term.text for term in header.words)))


def is_token(sample: ColumnSample) -> bool:
    """Return whether the values are too long to be anything but machine-generated secrets or identifiers."""
    return sample.estimate_fraction(lambda value: len(value) >= _MIN_TOKEN_LENGTH + 4) >= _MIN_FRACTION


def is_random_token(sample: ColumnSample) -> bool:
    """Return whether all values are single ASCII tokens, and most alternate digits and cases as no word does."""
    return (
        all(value.isascii() and " " not in value for value in sample.values)
        and sample.estimate_fraction(_ALTERNATING_CHARACTERS.search) >= _MIN_FRACTION
        and _are_codes(sample)
    )


def is_uuid(sample: ColumnSample) -> bool:
    """Return whether the values are UUIDs or MongoDB object ids."""
    return _matches_most(sample, _UUID)


def is_serial(sample: ColumnSample, max_gap: float) -> bool:
    """Return whether the values end in a counter whose median gap between values is at most `max_gap`.

    The counter may restart for each of a few prefixes, as in `INV-2024-0017`.
    """
    counters: dict[str, list[int]] = {}
    for value in sample.counts:
        if match := _SERIAL.fullmatch(value.removesuffix(".0")):
            counters.setdefault(match[1], []).append(int(match[2]))
    gaps = [high - low for numbers in counters.values() for low, high in pairwise(sorted(numbers))]
    return len(gaps) >= max(1, len(sample.counts) / 2) and median(gaps) <= max_gap


def is_ascending(sample: ColumnSample) -> bool:
    """Return whether nearly every distinct value, in row order, is greater than the one before it."""
    keys = [(len(value), value) for value in sample.counts]
    return sum(low < high for low, high in pairwise(keys)) >= 0.95 * (len(keys) - 1)


def _matches_most(sample: ColumnSample, pattern: re.Pattern[str]) -> bool:
    return sample.estimate_fraction(pattern.fullmatch) >= _MIN_FRACTION


def _infer_number_content(sample: ColumnSample, header: ParsedHeader, header_text: str) -> Content:
    """Return whether the integers of `sample` are times, quantities or opaque numbers."""
    numbers = [value for value in sample.values if _INTEGER.fullmatch(value)]
    length, length_count = Counter(map(len, numbers)).most_common(1)[0]
    is_identifier = bool(header.roles & {HeaderRole.KEY, HeaderRole.NUMBER}) or header.get_best_score() > 0
    names_time = HeaderRole.DATE in header.roles or (HeaderRole.EVENT in header.roles and not is_identifier)
    if names_time or (_matches_most(sample, _UNIX_TIME) and HeaderRole.KEY not in header.roles):
        return Content.TIME
    names_quantity = HeaderRole.ABOUT in header.roles or _QUANTITY_HEADER.search(header_text)
    if names_quantity and HeaderRole.KEY not in header.roles and length < _MIN_TOKEN_LENGTH:
        return Content.QUANTITY
    is_round = sum(number.endswith("0") for number in numbers) >= 0.6 * len(numbers)
    if is_round or any(number[0] == "-" for number in numbers) or length < _MIN_CODE_LENGTH:
        return Content.QUANTITY
    is_fixed_length = length_count >= 0.9 * len(numbers)
    leading_digits = {number[0] for number in numbers}
    if is_fixed_length and "0" in leading_digits:
        return Content.OPAQUE
    if is_identifier:
        return Content.OPAQUE if is_fixed_length or length >= _MIN_DIGIT_COUNT else Content.QUANTITY
    if not is_fixed_length:
        return Content.OPAQUE if length >= _MIN_LONG_DIGIT_COUNT + 2 else Content.QUANTITY
    # A quantity that fills the range from one power of ten to the next also exceeds it.
    fills_range = length >= _MIN_DIGIT_COUNT and len(leading_digits) >= 8
    return Content.OPAQUE if fills_range or length >= _MIN_LONG_DIGIT_COUNT else Content.QUANTITY


def _are_codes(sample: ColumnSample) -> bool:
    """Return whether the values are codes, rather than words, slugs, paths or links."""
    if sample.value_type is ValueType.LINK:
        return False
    codes = [value for value in sample.subsample if len(value) >= _MIN_CODE_LENGTH and _CODE.fullmatch(value)]
    if len(codes) < _MIN_CODE_FRACTION * len(sample.subsample):
        return False
    # A constant prefix, as in `customer_8f3k2`, is no evidence of text.
    prefix = re.match(r"(?:[^\W\d_]+[\W_]*)?", codes[0])
    if prefix and len(codes) > 1 and all(code.startswith(prefix[0]) for code in codes):
        codes = [code[prefix.end() :] for code in codes]
    character_count = sum(character.isalnum() for code in codes for character in code)
    if _count_word_characters(codes) >= 0.4 * character_count:
        return False
    if sum(any(map(str.isdecimal, code)) for code in codes) >= _MIN_CODE_FRACTION * len(codes):
        return True
    letters = re.sub("[^a-z]", "", "".join(codes).lower())
    return sum(map(letters.count, "aeiouy")) < _MAX_VOWEL_FRACTION * len(letters)


def _count_word_characters(codes: Sequence[str]) -> int:
    """Return the number of characters of `codes` that are in known words, or in a non-Latin script."""
    text = " ".join(codes)
    words = [
        word.lower()
        for compound in _LEXICAL_WORD.findall(text)
        for word in re.split("(?<=[a-z])(?=[A-Z])", compound)
    ]
    roles = get_word_roles(pl.Series(words, dtype=pl.String)) if words else ()
    known_count = sum(len(word) for word, role in zip(words, roles, strict=True) if role != WordRole.UNKNOWN)
    return known_count + sum(letter.isalpha() and not letter.isascii() for letter in normalize_text(text))
