"""Find the kept columns whose values are computed from a personal column of the same or a referenced row.

Only the sampled values count: headers are not read.
"""

import datetime
import hashlib
import re
import unicodedata
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby, islice

import polars as pl

from veu.detect.dates import DateOrder
from veu.detect.finding import Finding
from veu.detect.sample import ColumnSample
from veu.i18n import Message
from veu.io.databases.metadata import ForeignKey
from veu.kinds import Category
from veu.kinds.generic.birth_date import BIRTH_DATE
from veu.kinds.generic.opaque import BIRTH_TIMESTAMP, OPAQUE_CODE
from veu.kinds.name_labels import is_name_label
from veu.kinds.non_identifying import OTHER
from veu.kinds.surrogates import BLANKS
from veu.planning.profiling import TableProfile
from veu.text.dates import DateConvention
from veu.text.normalization import normalize_text
from veu.text.typed import as_text, is_text

_TARGET_CATEGORIES = (Category.OTHER, Category.SENSITIVE, Category.LOCALITY, Category.ORGANIZATION)
_COARSE_CATEGORIES = (Category.POSTAL_CODE, Category.COORDINATE, Category.STREET_ADDRESS)
"""Only a hash of such a value counts: a part of it is a region, which its own surrogate preserves too."""
_MAX_ROWS, _MAX_VALUE_LENGTH = 40, 130
_MIN_MATCH_FRACTION = 0.7
_MIN_MATCHED_CHARACTERS = 6
"""The total length of the distinct matching values. Fewer characters may match by chance."""
_MIN_DISTINCT_FRACTION = 0.25
"""With fewer distinct values per distinct source value, a column is a category, such as a domain or a branch."""
_MIN_DIGEST_LENGTH = 8
_MAX_NAME_WORDS = 7
_HASH_ALGORITHMS = ("md5", "sha1", "sha224", "sha256", "sha384", "sha512")
_DATE_ORDERS: tuple[DateOrder, ...] = ("ymd", "dmy", "mdy")
_EPOCH, _SPREADSHEET_EPOCH = datetime.date(1970, 1, 1), datetime.date(1899, 12, 30)
_SOUNDEX_CLASSES = str.maketrans("bfpvcgjkqsxzdtlmnr", "111122222222334556", "hw")
_SOUNDEX_CODE = re.compile(r"\b[a-z][0-6]{3,}\b")
_WORD = re.compile(r"[가-힣]|[^\W\d_가-힣]+")


class _Cell:
    """One sampled value, with the representations that the relations compare."""

    def __init__(self, text: str, date: datetime.date | None = None) -> None:
        self.text, self.date = text, date
        self.normalized = normalize_text(text)
        self.key = re.sub(r"[\W_]", "", self.normalized)

    @cached_property
    def words(self) -> list[str]:
        """The words, decomposed so that a Hangul syllable starts with its initial consonant."""
        return [unicodedata.normalize("NFD", word) for word in _WORD.findall(self.normalized)]

    @cached_property
    def digests(self) -> list[str]:
        texts = {self.text, self.text.lower(), self.text.upper(), self.key}
        return [
            hashlib.new(algorithm, text.encode(), usedforsecurity=False).hexdigest()
            for text in texts
            for algorithm in _HASH_ALGORITHMS
        ]

    @cached_property
    def name_parts(self) -> list[str]:
        """The concatenations of the words from each word to the last, then each single word."""
        return ["".join(self.words[index:]) for index in range(len(self.words))] + self.words


class _SourceColumn:
    """A personal column, or several that hold one name. Cells are built on first use."""

    def __init__(self, finding: Finding, values: pl.Series) -> None:
        self.finding, self.values, self._cells = finding, values, dict[int, _Cell | None]()
        self._dates = finding.dates.parse_dates(values) if finding.kinds[0] is BIRTH_DATE else None

    def get_cell(self, row_index: int) -> _Cell | None:
        """Return the cell at `row_index`, or None if it is blank."""
        if row_index not in self._cells:
            text, date = self.values[row_index], None if self._dates is None else self._dates[row_index]
            self._cells[row_index] = _Cell(text, date) if text and text not in BLANKS else None
        return self._cells[row_index]


@dataclass(frozen=True)
class _Relation:
    """One way to compute a value from a source value."""

    message_key: str
    matches: Callable[[_Cell, _Cell], bool]
    """Takes the value and the source value."""


def classify_derived_columns(profiles: list[TableProfile]) -> list[TableProfile]:
    """Return `profiles` with a masking classification for each kept column that a personal column determines."""
    by_name = {profile.table.name: profile for profile in profiles}
    return [_classify_table(profile, by_name) for profile in profiles]


def _classify_table(profile: TableProfile, profiles: Mapping[str, TableProfile]) -> TableProfile:
    if sources := list(_iterate_sources(profile)):
        profile = _classify_columns(profile, profile.columns, sources)
    for key in profile.table.constraints.foreign_keys if profile.table.constraints else ():
        if (parent := profiles.get(key.table)) and parent.table is not profile.table:
            profile = _classify_by_parent(profile, parent, key)
    return profile


def _classify_by_parent(child: TableProfile, parent: TableProfile, key: ForeignKey) -> TableProfile:
    """Return `child` with the columns classified that derive from the `parent` row that `key` references."""
    if not any(finding.kinds[0].is_personal for finding in parent.findings):
        return child
    child_keys, parent_keys = _read_keys(child, key.columns), _read_keys(parent, key.targets)
    parent_indices = {value: index for index, value in enumerate(parent_keys) if None not in value}
    # One child row per parent row, because neighbouring rows serve as the mismatched pairs.
    indices = {
        parent_indices[value]: index for index, value in enumerate(child_keys) if value in parent_indices
    }
    if len(indices) < 2:
        return child
    sources = [
        _SourceColumn(
            replace(source.finding, name=f"{parent.table.name}.{source.finding.name}"),
            source.values.gather(list(indices)),
        )
        for source in _iterate_sources(parent)
        if len(source.values) == len(parent_keys)
    ]
    # Two tables number their rows alike without one number being derived from the other.
    columns = {
        name: values.gather(list(indices.values()))
        for name, values in child.columns.items()
        if len(values) == len(child_keys)
        and not (values.dtype.is_integer() and ColumnSample(values).is_serial)
    }
    return _classify_columns(child, columns, sources)


def _read_keys(profile: TableProfile, names: Sequence[str]) -> list[tuple[str | None, ...]]:
    """Return the sampled rows of the columns `names` as text, or no rows unless all are scalar columns."""
    if not all(name in profile.columns and _is_scalar(profile.columns[name].dtype) for name in names):
        return []
    return list(zip(*(as_text(profile.columns[name]).to_list() for name in names), strict=False))


def _classify_columns(
    profile: TableProfile, columns: Mapping[str, pl.Series], sources: Sequence[_SourceColumn]
) -> TableProfile:
    """Return `profile` with those of its `columns` classified that derive from the row-aligned `sources`."""
    metadata = profile.table.constraints
    references = {name for key in metadata.foreign_keys for name in key.columns} if metadata else set()
    findings = [
        _classify_column(finding, columns[finding.name], sources)
        if finding.category in _TARGET_CATEGORIES
        and not finding.is_derived
        and finding.name in columns
        and finding.name not in references
        else finding
        for finding in profile.findings
    ]
    return replace(profile, findings=findings)


def _iterate_sources(profile: TableProfile) -> Iterator[_SourceColumn]:
    """Yield each personal column of `profile`, then each name that is split over several columns."""
    name_groups: dict[tuple[str, int], list[_SourceColumn]] = {}
    for finding in profile.findings:
        values = profile.columns[finding.name]
        if finding.kinds[0].is_personal and _is_scalar(values.dtype):
            text = as_text(values).str.strip_chars()
            if finding.has_labels:
                text = text.set(pl.Series(is_name_label(text)), None)
            yield (source := _SourceColumn(finding, text))
            if finding.kinds[0].name in ("given_name", "family_name"):
                name_groups.setdefault((finding.group, len(values)), []).append(source)
    for parts in name_groups.values():
        if len(parts) > 1:
            names = pl.concat_str([pl.lit(part.values) for part in parts], separator=" ", ignore_nulls=True)
            finding = replace(parts[0].finding, name=" + ".join(part.finding.name for part in parts))
            yield _SourceColumn(finding, pl.select(names).to_series())


def _is_scalar(dtype: pl.DataType) -> bool:
    return is_text(dtype) or dtype.is_numeric() or dtype in (pl.Date, pl.Datetime)


def _classify_column(finding: Finding, values: pl.Series, sources: Sequence[_SourceColumn]) -> Finding:
    """Return the finding for `values` if they are derived from one of `sources`, and otherwise `finding`."""
    if not _is_scalar(values.dtype):
        return finding
    # One row for each distinct value, so that a default value or a frequent person does not dominate.
    texts = as_text(values).str.strip_chars()
    rows = ((index, texts[index]) for index in texts.arg_unique().head(2 * _MAX_ROWS))
    cells = {
        index: _Cell(text.removesuffix(".0"))
        for index, text in islice(rows, _MAX_ROWS)
        if text and text not in BLANKS and len(text) <= _MAX_VALUE_LENGTH
    }
    for source in sources:
        if len(source.values) != len(values):
            continue
        pairs = [
            (cell, other) for index, cell in cells.items() if cell.key and (other := source.get_cell(index))
        ]
        for relation in _select_relations(source.finding):
            if not _is_related(relation, pairs):
                continue
            source_count = min(
                _MAX_ROWS, source.values.filter(texts.is_not_null() & (texts != "")).n_unique()
            )
            is_category = len(cells) < _MIN_DISTINCT_FRACTION * source_count
            # `user17` is derived from the row key 17, not the reverse.
            if relation is not _AFFIX or not (is_category or ColumnSample(values).is_serial):
                return _build_finding(finding, source.finding, relation, pairs, values.dtype)
    return finding


def _select_relations(source: Finding) -> tuple[_Relation, ...]:
    if source.kinds[0] is BIRTH_DATE:
        return _DATE_COPY, _UNIX_TIME, _DATE_PART, _HASH
    if source.category == Category.PERSON_NAME:
        return _COPY, _REVERSAL, _HASH, _ABBREVIATION, _PHONETIC_CODE
    if source.category in _COARSE_CATEGORIES or source.category == Category.BIRTH_DATE:
        return (_HASH,)
    return _COPY, _REVERSAL, _HASH, _AFFIX


def _is_related(relation: _Relation, pairs: Sequence[tuple[_Cell, _Cell]]) -> bool:
    """Return whether `relation` holds for most `pairs`, and fails for the same cells in other pairings."""
    matched, remaining_failures = [], (1 - _MIN_MATCH_FRACTION) * len(pairs)
    for cell, source in pairs:
        if relation.matches(cell, source):
            matched.append(cell.key)
        elif (remaining_failures := remaining_failures - 1) < 0:
            return False
    mismatched = [(cell, pairs[index - 1][1]) for index, (cell, _) in enumerate(pairs)]
    chance_count = sum(relation.matches(*pair) for pair in mismatched) if len(pairs) > 1 else 0
    return sum(map(len, matched)) >= _MIN_MATCHED_CHARACTERS and chance_count <= len(matched) / 2


def _build_finding(
    finding: Finding,
    source: Finding,
    relation: _Relation,
    pairs: Sequence[tuple[_Cell, _Cell]],
    dtype: pl.DataType,
) -> Finding:
    reason = Message(relation.message_key, column=source.name)
    derived = replace(finding, confidence=source.confidence, reason=reason, doubtful=False)
    if relation is _DATE_COPY:
        order = max(_DATE_ORDERS, key=lambda order: sum(_has_date(*pair, order) for pair in pairs))
        return replace(derived, kinds=(BIRTH_DATE,), dates=DateConvention(order, finding.dates.padded))
    if dtype.is_temporal():
        return finding
    if relation is _UNIX_TIME:
        return replace(derived, kinds=(BIRTH_TIMESTAMP,))
    if relation is _COPY and (
        source.category not in (Category.PERSON_NAME, Category.EMAIL)
        or all(cell.normalized == other.normalized for cell, other in pairs if cell.key == other.key)
    ):
        return replace(derived, kinds=source.kinds, has_labels=source.has_labels)
    if relation is _HASH:
        return replace(derived, kinds=(OPAQUE_CODE,))
    # Initials and last digits are too short to search for in other columns, as a personal kind's values are.
    return replace(derived, kinds=(OTHER,), is_derived=True)


def _is_hash(cell: _Cell, source: _Cell) -> bool:
    return bool(
        len(cell.key) >= _MIN_DIGEST_LENGTH
        and re.fullmatch("[0-9a-f]+", cell.key)
        and any(digest.startswith(cell.key) for digest in source.digests)
    )


def _is_affix(cell: _Cell, source: _Cell) -> bool:
    """Return whether `cell` is the start or the end of `source`, other than a domain or an area code."""
    key = cell.key.lstrip("x") if cell.key[-1].isdecimal() else cell.key  # XXX-XX-1234
    if "@" in source.text:
        return len(key) >= 3 and "@" not in cell.text and source.key.startswith(key)
    return (len(key) >= 3 and source.key.endswith(key)) or (
        len(key) >= 4 and (source.key.startswith(key) or (len(key) >= 6 and key in source.key))
    )


def _is_abbreviation(cell: _Cell, source: _Cell) -> bool:
    """Return whether the letters of `cell` are prefixes of the words of `source`, as in initials and slugs."""

    def consume_prefixes(letters: str, words: list[str]) -> bool:
        return not letters or any(
            consume_prefixes(letters[length:], words[:index] + words[index + 1 :])
            for index, word in enumerate(words)
            for length in range(min(len(word), len(letters)), 0, -1)
            if letters.startswith(word[:length])
        )

    if _SOUNDEX_CODE.fullmatch(cell.normalized):
        return False
    return bool(cell.words) and consume_prefixes("".join(cell.words), source.words[:_MAX_NAME_WORDS])


def _is_phonetic_code(cell: _Cell, source: _Cell) -> bool:
    """Return whether `cell` has the consonant classes of a part of `source`, as Soundex and Metaphone do."""
    if codes := _SOUNDEX_CODE.findall(cell.normalized):
        return any(_compute_soundex(part).startswith(codes[0].rstrip("0")) for part in source.name_parts)
    if not re.fullmatch("[a-z0]{2,}", cell.key) or cell.key.isdecimal():
        return False
    # Metaphone writes `th` as 0, and truncates its codes.
    classes = _compute_consonant_classes(cell.key.replace("0", "t"))
    return any(
        expected == classes or (len(classes) >= 3 and expected.startswith(classes))
        for part in source.name_parts
        if (expected := _compute_consonant_classes(part))
    )


def _compute_soundex(word: str) -> str:
    """Return the Soundex code of `word`, neither padded nor truncated."""
    classes = [symbol for symbol, _ in groupby(word.translate(_SOUNDEX_CLASSES))]
    return word[0] + "".join(filter(str.isdecimal, classes[word[0] not in "hw" :]))


def _compute_consonant_classes(word: str) -> str:
    return "".join(symbol for symbol, _ in groupby(filter(str.isdecimal, word.translate(_SOUNDEX_CLASSES))))


def _has_date(cell: _Cell, source: _Cell, order: DateOrder) -> bool:
    """Return whether `cell` is the date of `source`, with its fields in `order` or as a spreadsheet serial."""
    if not (date := source.date):
        return False
    if cell.key == str((date - _SPREADSHEET_EPOCH).days):
        return True
    numbers = re.findall("[0-9]+", cell.text)[:3]
    digits = "".join(number.zfill(2) for number in numbers)
    if re.search("[A-Za-z]{3}", cell.text) and str(date.year) in numbers and date.day in map(int, numbers):
        return bool(DateConvention().parse_dates(pl.Series([cell.text]))[0] == date)
    packed = _format_packed_dates(date, order)
    return re.match("[0-9]", cell.text) is not None and any(
        digits.zfill(len(text)) == text for text in packed
    )


def _format_packed_dates(date: datetime.date, order: DateOrder) -> list[str]:
    """Return `date` without separators in `order`, with a year of four digits and of two."""
    fields = {"d": f"{date.day:02}", "m": f"{date.month:02}"}
    years = f"{date.year:04}", f"{date.year % 100:02}"
    return ["".join(fields.get(field, year) for field in order) for year in years]


def _is_unix_time(cell: _Cell, source: _Cell) -> bool:
    if not (source.date and re.fullmatch(r"-?[0-9]{1,13}", cell.text)):
        return False
    days = (source.date - _EPOCH).days
    return any(abs(int(cell.text) / day_length - days) < 1 for day_length in (86_400, 86_400_000))


def _is_date_part(cell: _Cell, source: _Cell) -> bool:
    """Return whether `cell` has the day and month of `source`, alone, inside a code or as a day count."""
    if not (date := source.date) or " " in cell.text:
        return False
    if cell.text == str((date - _EPOCH).days) or cell.key.zfill(4) in (f"{date:%m%d}", f"{date:%d%m}"):
        return True
    return any(text in cell.key for order in _DATE_ORDERS for text in _format_packed_dates(date, order))


_COPY = _Relation("evidence.derived_copy", lambda cell, source: len(cell.key) > 2 and cell.key == source.key)
_REVERSAL = _Relation(
    "evidence.derived_reversal", lambda cell, source: len(cell.key) > 2 and cell.key == source.key[::-1]
)
_HASH = _Relation("evidence.derived_hash", _is_hash)
_AFFIX = _Relation("evidence.derived_part", _is_affix)
_ABBREVIATION = _Relation("evidence.derived_abbreviation", _is_abbreviation)
_PHONETIC_CODE = _Relation("evidence.derived_phonetic", _is_phonetic_code)
_DATE_COPY = _Relation(
    "evidence.derived_copy",
    lambda cell, source: any(_has_date(cell, source, order) for order in _DATE_ORDERS),
)
_UNIX_TIME = _Relation("evidence.derived_copy", _is_unix_time)
_DATE_PART = _Relation("evidence.derived_part", _is_date_part)
