"""Summarize a column's sample as a few hundred distinct values and their value type."""

import re
import string
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from enum import Enum, auto
from functools import cached_property, lru_cache
from itertools import pairwise

import polars as pl

from veu.detect.dates import DateSummary
from veu.kinds.codes import UUID_PATTERN
from veu.kinds.surrogates import BLANKS
from veu.text.columns import strip_whitespace
from veu.text.normalization import normalize_text

MAX_DISTINCT_VALUES = 200
"""A kind that makes up 10% of a column is expected 20 times in this many values."""
_SUBSAMPLE_SIZE = 30
_MAX_VALUE_LENGTH = 2000
_GOLDEN_RATIO_CONJUGATE = 0.618034
_QUANTITY = re.compile(r"-?\d{1,3}|-?[\d.,]{1,9}[.,]\d{1,2}")
_COUNTER = re.compile(r"0|-?[1-9]\d{0,2}")
_PATH = re.compile(r"(?:https?:/)?/(?:\S*[^/\s]\S*)?")
_FILE_TYPES = (
    "png|jpe?g|gif|svg|bmp|tiff?|pdf|docx?|xlsx?|pptx?|od[tsp]|txt|csv|json|html|css|js|mp[34]|wav|zip"
    "|hwpx?|heic|webp|xml|rtf|eml|msg|dcm|mov|m4a|rar"
)
_FLAGS = set("0 1 2 9 -1 y n s t f x o yes no sim nao true false on off 예 아니오 아니요 유 무 있음".split())


class ValueType(Enum):
    EMPTY = auto()
    FLAG = auto()
    DATE = auto()
    INTEGER = auto()
    DECIMAL = auto()
    KEY = auto()
    BLOB = auto()
    LINK = auto()
    """A web address or a file's name."""
    WORDS = auto()
    CODE = auto()


_TYPE_PATTERN = re.compile(
    "|".join(
        f"(?P<{value_type.name}>{pattern})"
        for value_type, pattern in {
            ValueType.INTEGER: r"[-+]?\d+",
            ValueType.DECIMAL: r"[-+]?(?:R?\$ ?)?(?:\d*|\d{1,3}(?:[.,]\d{3})+)[.,]\d+(?:[eE][-+]?\d+)?%?",
            ValueType.KEY: rf"{UUID_PATTERN}|[0-9a-fA-F]{{24,64}}",
            ValueType.BLOB: r"(?:0x|\\x)[0-9a-fA-F]{16,}|data:\w+/.*|[\w+/\r\n-]{129,}=*",
            ValueType.LINK: rf"(?:\w+://|www\.)\S+|[^\s@]+\.(?:{_FILE_TYPES})",
            ValueType.WORDS: r"[^@]*?(?:[^\W\d_]{3}|[가-힣\u0900-\u0e7f\u3041-\u9fff])[^@]*|.* .* .*",
        }.items()
    ),
    re.DOTALL,
)


def sample_evenly(values: Sequence[str], count: int) -> list[str]:
    """Return at most `count` of `values`, about evenly spaced, with jitter so that periodic data is covered."""
    return (
        list(values)
        if len(values) <= count
        else [values[index] for index in _compute_sample_indices(len(values), count)]
    )


@lru_cache(maxsize=256)
def _compute_sample_indices(total: int, count: int) -> list[int]:
    edges = pairwise(step * total // count for step in range(count + 1))
    return [
        start + int(step * _GOLDEN_RATIO_CONJUGATE % 1 * (end - start))
        for step, (start, end) in enumerate(edges)
    ]


class ColumnSample:
    """The distinct non-blank values of one column's `cells`, with their counts."""

    def __init__(self, cells: pl.Series) -> None:
        self.dtype = cells.dtype
        self.cells = text = strip_whitespace(_cast_to_string(cells))
        """The text of every row, for the rules that compare columns."""
        self.counts: Counter[str] = _remove_blanks(Counter(text.drop_nulls().to_list()))
        self.non_blank_count = self.counts.total()
        self.values = [
            _normalize_value(value) for value in sample_evenly(list(self.counts), MAX_DISTINCT_VALUES)
        ]
        self.subsample = sample_evenly(self.values, _SUBSAMPLE_SIZE)
        """A subsample that is large enough to determine the majority type."""

    def estimate_fraction(self, predicate: Callable[[str], object]) -> float:
        """Return the fraction of the subsample of distinct values that satisfies `predicate`."""
        return sum(1 for value in self.subsample if predicate(value)) / max(1, len(self.subsample))

    @cached_property
    def dates(self) -> DateSummary | None:
        return (
            DateSummary.from_values(self.values)
            if DateSummary.from_values(self.subsample[:: len(self.subsample) // 8 + 1])
            else None
        )

    @cached_property
    def value_type(self) -> ValueType:
        if self.dtype == pl.Binary:
            return ValueType.BLOB
        if self.values in ([], ["0"]):
            return ValueType.EMPTY
        if self.dtype == pl.Boolean or (0 < len(self.values) <= 5 and self.estimate_fraction(_is_flag) == 1):
            return ValueType.FLAG

        if self.dates and not self.dates.packed:
            return ValueType.DATE
        return self.type_counts.most_common(1)[0][0]

    @cached_property
    def type_counts(self) -> Counter[ValueType]:
        """The number of subsampled values of each type."""
        return Counter(map(infer_value_type, self.subsample))

    @property
    def is_categorical(self) -> bool:
        """Whether a few distinct values repeat many times."""
        return self.non_blank_count >= 12 and len(self.counts) <= min(self.non_blank_count / 4, 60)

    @property
    def is_closed_set(self) -> bool:
        """Whether the values are categorical, and another row is unlikely to add a category."""
        return (
            self.is_categorical
            and sum(count == 1 for count in self.counts.values()) <= 1 + self.non_blank_count / 30
        )

    @property
    def is_round(self) -> bool:
        """Whether the values are short numbers that end in zero, as prices in won do."""
        return (
            len(self.counts) >= 5
            and self.estimate_fraction(lambda value: len(value) <= 7 and value[-1:] == "0") >= 0.9
        )

    @property
    def is_quantity(self) -> bool:
        """Whether the values are counts or sums of money."""
        return len(self.counts) >= 3 and self.estimate_fraction(_QUANTITY.fullmatch) >= 0.9

    @property
    def is_counter(self) -> bool:
        """Whether the values are integers below 1,000 that repeat, as counters and settings do."""
        return 0 < 2 * len(self.counts) <= self.non_blank_count and all(map(_COUNTER.fullmatch, self.values))

    @property
    def is_path(self) -> bool:
        """Whether all values are absolute paths or URLs."""
        return bool(self.values) and all(map(_PATH.fullmatch, self.values))

    @cached_property
    def is_serial(self) -> bool:
        """Whether the values are nearly consecutive numbers, such as row keys (`17`, `user_17`) or timestamps."""
        prefix = self.values[0].rstrip(string.digits) if self.values else ""
        prefix = prefix if prefix.strip("-_").isalpha() else ""
        suffixes = (value.removeprefix(prefix) for value in self.values)
        numbers = [int(suffix) for suffix in suffixes if suffix.isdecimal() and len(suffix) < 20]
        if len(numbers) < max(2, 0.9 * len(self.values)):
            return False
        low, high = min(numbers), max(numbers)
        return high - low < max(3 * len(self.counts), 0 if prefix else high / 1000)


def infer_value_type(value: str) -> ValueType:
    match = _TYPE_PATTERN.fullmatch(value)
    return ValueType[match.lastgroup or ""] if match else ValueType.CODE


def _remove_blanks(counts: Counter[str]) -> Counter[str]:
    for value in BLANKS.intersection(counts):
        del counts[value]
    return counts


def _is_flag(value: str) -> bool:
    return normalize_text(value) in _FLAGS


def _normalize_value(value: str) -> str:
    if value.endswith(".0") and value[:-2].isdecimal():
        return value[:-2]
    return unicodedata.normalize("NFC", value[:_MAX_VALUE_LENGTH])


def _cast_to_string(cells: pl.Series) -> pl.Series:
    if cells.dtype == pl.Binary:
        return pl.Series(
            [cell[:_MAX_VALUE_LENGTH].decode(errors="replace") if cell else None for cell in cells],
            dtype=pl.String,
        )
    if cells.dtype.is_float():
        # Polars writes 1e16 and above with an exponent, which would hide a card number.
        integers = cells.cast(pl.Int64, strict=False)
        return (integers if (integers == cells.fill_nan(None)).all() else cells).cast(pl.String)
    try:
        return cells.cast(pl.String)
    except pl.exceptions.PolarsError:
        return pl.Series([None if cell is None else str(cell) for cell in cells.to_list()], dtype=pl.String)
