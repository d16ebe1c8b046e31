"""Classify columns with personal values of no single kind. They are blanked, since no surrogate fits them."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache

from veu.detect.categories import are_ordinary_phrases
from veu.detect.column import ColumnAssessment
from veu.detect.dates import DateSummary, contains_date
from veu.detect.embedded_pii import contains_pii
from veu.detect.evidence import ACCEPT_THRESHOLD, SCORE_AMBIGUOUS, SCORE_PARTIAL_HEADER
from veu.detect.header_words import HeaderRole
from veu.detect.headers import ParsedHeader
from veu.detect.sample import ColumnSample, ValueType, infer_value_type, sample_evenly
from veu.i18n import Message
from veu.kinds import Category, Kind, get_all_kinds
from veu.kinds.generic.birth_date import BIRTH_DATE
from veu.kinds.generic.phone import PHONE
from veu.kinds.generic.secret import SECRET
from veu.kinds.generic.username import USERNAME
from veu.kinds.non_identifying import FREE_TEXT, OTHER
from veu.recognizers import word_lists
from veu.recognizers.embedded_names import find_embedded_name
from veu.recognizers.word_lists import LexiconLabel
from veu.text.normalization import normalize_text

_MAX_KEYS, _MAX_KEY_LENGTH = 300, 120
_MAX_FORM_KEYS = 60
"""The maximum number of distinct keys if the value column has no header such as `value`."""
_VALUES_PER_KEY = 20
_MAX_HEADER_REPEATS = 4
"""A more frequent word is a category, as `email` is in a column of contact methods."""
_NAME_LABELS = (LexiconLabel.FULL_NAME, LexiconLabel.LIKELY_NAME)
_AMOUNT = re.compile(r"-?\d{1,4}|-?[\d.,]{1,12}[.,]\d{1,2}")
_EVENT_KINDS = (USERNAME, SECRET)
"""Their header terms also name events, such as `login`, and nearly any value has their format."""
_COMMON_FAMILY_NAMES = ("김", "박", "최")
"""A third of Koreans bear one of these, and few ordinary words start with them."""
_MIN_EMBEDDED_NAME_FRACTION = 0.3
"""The fraction of values with a possible name that false positives in ordinary words do not reach."""


def classify_mixed_columns(columns: Sequence[ColumnAssessment]) -> None:
    """Reclassify, in place, the `columns` that mix personal values with other values."""
    for column, kind in list(_find_appended_tables(columns)):
        column.override_kind(FREE_TEXT, Message("evidence.second_table", kind=kind), ACCEPT_THRESHOLD)
    names = [column for column in columns if column.kind.category is Category.PERSON_NAME]
    for index, column in enumerate(columns):
        if (
            column.sample.value_type in (ValueType.EMPTY, ValueType.FLAG)
            or column.header.get_best_score() >= SCORE_PARTIAL_HEADER
        ):
            continue
        if any(_classify_by_keys(column, keys) for keys in _find_key_columns(columns, index)):
            continue
        is_unclassified = column.kind in (OTHER, FREE_TEXT)
        if is_unclassified and (reason := _detect_mixed_pii(column) or _detect_embedded_names(column, names)):
            column.override_kind(FREE_TEXT, reason, max(ACCEPT_THRESHOLD, column.scores.by_kind[FREE_TEXT]))


def _find_appended_tables(columns: Sequence[ColumnAssessment]) -> Iterator[tuple[ColumnAssessment, Kind]]:
    """Yield each column that has a personal header in a later row, with the kind that it names.

    A short staff list appended to a product list does not affect the scores, and would otherwise be kept.
    """
    row_indices = {
        column.sample.cells.index_of(word)
        for column in columns
        for word in _build_common_headers() & column.sample.counts.keys()
        if column.sample.counts[word] <= _MAX_HEADER_REPEATS
    }
    for column in (candidate for candidate in columns if not candidate.kind.is_personal):
        cells = column.sample.cells
        for row in (row for row in row_indices if row and row < len(cells)):
            below = [cell for cell in cells[row + 1 : row + 1 + _VALUES_PER_KEY] if cell]
            named = (kind for kind, _ in _infer_key_kinds(cells[row] or "") if kind not in _EVENT_KINDS)
            if kind := next(
                (
                    candidate
                    for candidate in named
                    if _compute_match_rate(below, candidate, is_exact=False) >= 0.6
                ),
                None,
            ):
                yield column, kind


@cache
def _build_common_headers() -> frozenset[str]:
    kinds = (kind for kind in get_all_kinds().values() if kind.category.is_direct)
    words = {
        *"name nome 이름 e-mail endereço".split(),
        *(word for kind in kinds for word in kind.headers.split()),
    }
    words |= {word.replace("_", " ") for word in words}
    return frozenset(
        convert_case(word) for word in words for convert_case in (str, str.upper, str.title, str.capitalize)
    )


def _find_key_columns(columns: Sequence[ColumnAssessment], index: int) -> Iterator[ColumnAssessment]:
    """Yield the nearby or first columns that may give, row by row, the kind of `columns[index]`."""
    column = columns[index]
    if _has_value_header(column):
        key_indices, max_keys = [index - 1, index + 1, index - 2, index - 3, 0], _MAX_KEYS
    else:
        key_indices, max_keys = (
            [index - 1, 0] if _is_mixed(column.sample) or not column.header.words else [],
            _MAX_FORM_KEYS,
        )
    for key_index in dict.fromkeys(key_indices):
        if 0 <= key_index < len(columns) and key_index != index:
            keys = columns[key_index]
            count = len(keys.sample.counts)
            is_repetitive = count <= max_keys or (
                max_keys == _MAX_KEYS and count <= keys.sample.non_blank_count / 2
            )
            are_words = keys.sample.value_type in (ValueType.WORDS, ValueType.LINK, ValueType.CODE)
            is_address = keys.kind.category is Category.STREET_ADDRESS  # `12 Oak Street` is no key.
            if (
                is_repetitive
                and are_words
                and not is_address
                and _get_parent_path(keys) == _get_parent_path(column)
            ):
                yield keys


def _has_value_header(column: ColumnAssessment) -> bool:
    return HeaderRole.VALUE in column.header.roles or column.name.endswith((".*", "[][]"))


def _is_mixed(sample: ColumnSample) -> bool:
    return max(sample.type_counts.values(), default=0) < 0.9 * sample.type_counts.total()


def _get_parent_path(column: ColumnAssessment) -> str:
    """Return the path of the list or map that contains the values. Array rows match any list of headers."""
    path = column.name.removesuffix("[][]").removesuffix("[]")
    return path[: max(path.rfind("[]"), path.rfind(".*"), 0)]


def _classify_by_keys(column: ColumnAssessment, keys: ColumnAssessment) -> bool:
    """Classify `column` by treating each value of `keys` as its row's header. Return whether that applied."""
    row_counts, rest = _count_kinds_by_key(column, keys)
    # Next to `channel`, an order number matches the phone format in every row, not only under `phone`.
    ambiguous = {
        kind
        for kind in row_counts
        if _compute_match_rate(sample_evenly(rest, 60), kind, is_exact=False) > 0.8
    }
    is_trusted = _has_value_header(column) and not any(kind in _EVENT_KINDS for kind in ambiguous)
    if not row_counts or (ambiguous and not is_trusted):
        return False
    kinds = tuple(kind for kind, _ in row_counts.most_common())
    reason = Message("evidence.sibling_keys", kinds=list(kinds[:3]))
    # Surrogate generation distinguishes kinds only by their patterns.
    is_separable = BIRTH_DATE not in row_counts and sum(not kind.pattern for kind in kinds) <= 1
    is_one_kind = len(kinds) == 1 and (ambiguous or len(rest) <= row_counts.total() / 3)
    if is_one_kind or (is_separable and not rest):
        column.mixture = kinds
        column.override_kind(kinds[0], reason)
    # Among identifiers, such as Pix keys, any other code is replaced as a malformed one.
    elif not column.kind.category.is_direct or ValueType.WORDS in column.sample.type_counts:
        column.override_kind(FREE_TEXT, reason)
    return True


def _count_kinds_by_key(column: ColumnAssessment, keys: ColumnAssessment) -> tuple[Counter[Kind], list[str]]:
    """Return the value count of each personal kind that `keys` names, and the values under the other keys."""
    common = (key for key, _ in keys.sample.counts.most_common(_MAX_KEYS))
    kinds_by_key = {key: kinds for key in common if (kinds := _infer_key_kinds(key))}
    values_by_key: dict[str, list[str]] = defaultdict(list)
    threshold = 0.6
    if kinds_by_key and len(keys.sample.cells) == len(column.sample.cells):
        for key, value in zip(keys.sample.cells.to_list(), column.sample.cells.to_list(), strict=True):
            if value in column.sample.counts:
                values_by_key[key].append(value)
    elif kinds_by_key and _has_value_header(column):
        # The rows are not aligned, so a value may belong to any key or to none.
        values_by_key, threshold = dict.fromkeys([*kinds_by_key, ""], column.sample.values), 0.1
    row_counts: Counter[Kind] = Counter()
    rest: list[str] = []
    for key, values in values_by_key.items():
        subset = sample_evenly(values, _VALUES_PER_KEY)
        for kind, is_exact in kinds_by_key.get(key, ()):
            is_outcome = kind in _EVENT_KINDS and len(set(subset)) <= len(subset) / 4
            if not is_outcome and _compute_match_rate(subset, kind, is_exact=is_exact) >= threshold:
                row_counts[kind] += len(values)
                break
        else:
            rest += values
    return row_counts, rest


@lru_cache(maxsize=4096)
def _infer_key_kinds(key: str) -> list[tuple[Kind, bool]]:
    """Return the personal kinds that `key` may name, best first, each with whether the match is unambiguous."""
    if len(key) > _MAX_KEY_LENGTH or "@" in key:
        return []
    header = ParsedHeader(key.rpartition("/")[2] if "://" in key else key.replace(".", " "))
    threshold = SCORE_AMBIGUOUS if header.is_fully_recognized else SCORE_PARTIAL_HEADER
    ranked = sorted(header.evidence, key=lambda evidence: -evidence.score)
    return [
        (evidence.kind, evidence.score >= SCORE_PARTIAL_HEADER)
        for evidence in ranked
        if evidence.kind.is_personal and evidence.score >= threshold
    ]


def _compute_match_rate(values: Sequence[str], kind: Kind, *, is_exact: bool) -> float:
    """Return the fraction of `values` that could be of `kind`. `is_exact` accepts unlisted words too."""
    return sum(_is_plausible(value, kind, is_exact=is_exact) for value in values) / max(1, len(values))


def _is_plausible(value: str, kind: Kind, *, is_exact: bool) -> bool:
    if kind is BIRTH_DATE:
        return DateSummary.from_values([value]) is not None or contains_date(value)
    if kind.category is Category.PERSON_NAME:
        label = word_lists.classify_value(value)
        return (
            label in _NAME_LABELS
            or label is LexiconLabel.SINGLE_NAME
            or (is_exact and label is LexiconLabel.UNLISTED)
        )
    if kind.category is Category.STREET_ADDRESS:
        return word_lists.classify_value(value) is LexiconLabel.ADDRESS or (
            is_exact and " " in value and infer_value_type(value) is ValueType.WORDS
        )
    if _AMOUNT.fullmatch(value) or (not is_exact and value.isalpha()):
        return False
    if kind is PHONE and value.isdecimal() and len(value) < 10:  # It could as well be a sum of money.
        return bool(re.fullmatch(PHONE.common_pattern or "", value))
    patterns = (
        pattern for part in kind.parts or [kind] for pattern in (part.loose_pattern, part.pattern) if pattern
    )
    return any(re.fullmatch(pattern, value) for pattern in patterns)


def _detect_mixed_pii(column: ColumnAssessment) -> Message | None:
    """Return a reason if `column` has names among numbers and dates, as array rows and forms do, or None."""
    sample = column.sample
    if not _is_mixed(sample) or column.is_locality_or_organization:
        return None
    words = [value for value in sample.values if infer_value_type(value) is ValueType.WORDS]
    min_count = max(2, 0.03 * len(sample.values), 0.1 * len(words))
    if len(words) < min_count:
        return None
    count = sum(
        has_pii or word_lists.classify_value(value) is LexiconLabel.FULL_NAME
        for value, has_pii in zip(words, contains_pii(words), strict=True)
    )
    if count < min_count:
        return None
    return Message(
        "evidence.mixed_count",
        count=int(count),
        total=len(sample.values),
    )


def _detect_embedded_names(
    column: ColumnAssessment, name_columns: Sequence[ColumnAssessment]
) -> Message | None:
    """Return a reason if values contain names, as after a prefix or in a file name, or None.

    A row's own name does not count, because redaction replaces it.
    """
    sample = column.sample
    if sample.value_type not in (ValueType.WORDS, ValueType.LINK) or column.is_locality_or_organization:
        return None
    names_by_value = {
        value: name
        for value in sample.subsample
        if (name := find_embedded_name(value)) and name != normalize_text(value)
    }
    if not has_significant_name_count(set(names_by_value.values()), len(sample.subsample)):
        return None
    if sample.is_path and are_ordinary_phrases(names_by_value.values()):  # `/home/contact` is a page.
        return None
    row_by_value = {value: row for row, value in enumerate(sample.cells.to_list()) if value in names_by_value}
    name_cells = [
        candidate.sample.cells
        for candidate in name_columns
        if len(candidate.sample.cells) == len(sample.cells)
    ]
    own_name_count = 0
    for value, row in row_by_value.items():
        own_names = normalize_text(" ".join(cells[row] or "" for cells in name_cells))
        own_name_count += all(word in own_names for word in names_by_value[value].split())
    if own_name_count >= 0.9 * len(names_by_value):
        return None
    return Message("evidence.embedded_name_count", count=len(names_by_value), total=len(sample.subsample))


def has_significant_name_count(names: set[str], value_count: int) -> bool:
    """Return whether there are more possible `names` among `value_count` values than chance explains."""
    korean = [name for name in names if len(name) == 3 and name >= "가"]
    if sum(name.startswith(_COMMON_FAMILY_NAMES) for name in korean) < 0.1 * len(korean):
        return len(names) >= max(3, 0.8 * value_count)
    return len(names) >= max(3, (_MIN_EMBEDDED_NAME_FRACTION if len(names) >= 5 else 0.6) * value_count)
