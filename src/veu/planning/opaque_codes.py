"""In a table about people, keep a column only on evidence, and permute the codes that single out a row or a person."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property

import polars as pl

from veu.detect.finding import Finding
from veu.detect.header_words import HeaderRole
from veu.detect.headers import ParsedHeader
from veu.detect.sample import ColumnSample
from veu.i18n import Message
from veu.kinds import Category
from veu.kinds.generic.opaque import OPAQUE_CODE
from veu.planning.column_content import (
    Content,
    infer_content,
    is_ascending,
    is_classification_header,
    is_random_token,
    is_serial,
    is_token,
    is_uuid,
)
from veu.planning.joins import get_join_name
from veu.planning.profiling import SAMPLE_ROWS, TableProfile
from veu.recognizers import Cells
from veu.recognizers.embedded_codes import EmbeddedCodeRecognizer
from veu.text.typed import is_text

_PERSON_CATEGORIES = {
    Category.NATIONAL_ID,
    Category.PERSON_ID,
    Category.BIRTH_DATE,
    Category.AGE,
    Category.SEX,
}
_CONTACT_CATEGORIES = {
    Category.PERSON_NAME,
    Category.EMAIL,
    Category.PHONE,
    Category.PAYMENT,
    Category.NETWORK,
}
"""A table of organizations has these too."""
_EXTERNAL_TERMS = frozenset(
    """
    external ext externo legacy remote provider oauth sso openid social google facebook apple kakao naver stripe
    token secret reset confirmation activation verification invite unsubscribe api auth 외부
    """.split()
)
_MIN_UNIQUE_FRACTION = 0.9
_MIN_VALUE_COUNT = 3
_MIN_EMBEDDED_FRACTION = 0.3
_WORD_CATEGORIES = (Category.PERSON_NAME, Category.STREET_ADDRESS)
_LABEL_CATEGORIES = (Category.OTHER, Category.ORGANIZATION, Category.SENSITIVE)
_MAX_SERIAL_GAP, _MAX_KEY_GAP = 3, 100
_MAX_SERIAL_LENGTH = 9
_MAX_OWNER_COLUMNS = 4
_CONFIDENCE = 0.8


def classify_opaque_codes(profiles: list[TableProfile]) -> list[TableProfile]:
    """Return `profiles` with each unclassified column of a table about people explained, or made an opaque code."""
    tables = {profile.table.name: _Table(profile) for profile in profiles}
    person_tables = _find_linked_tables(tables)
    return [
        replace(
            table.profile,
            findings=[
                _flag_embedded_codes(
                    _classify_column(finding, table, tables, person_tables), table, tables, person_tables
                )
                for finding in table.findings
            ],
        )
        if name in person_tables
        else table.profile
        for name, table in tables.items()
    ]


class _Table:
    """A table's profile, with the keys and the samples that the classification reads."""

    def __init__(self, profile: TableProfile) -> None:
        self.profile, self.findings, self.metadata = profile, profile.findings, profile.table.constraints
        self.entity = get_join_name(profile.table, "id")
        self._samples: dict[str, ColumnSample] = {}
        foreign_keys = self.metadata.foreign_keys if self.metadata else ()
        self.parents = {name: key.table for key in foreign_keys for name in key.columns}
        """The table that each declared foreign key column refers to."""

    def get_sample(self, column: str) -> ColumnSample:
        if column not in self._samples:
            self._samples[column] = ColumnSample(self.profile.columns[column])
        return self._samples[column]

    @cached_property
    def key_column(self) -> str | None:
        """The declared single-column primary key, or else the first unique column that is first or named `id`."""
        if self.metadata and self.metadata.primary_key:
            first, *others = self.metadata.primary_key
            return first if not others and first in self.profile.columns else None
        candidates = (
            finding.name
            for index, finding in enumerate(self.findings)
            if index == 0 or (finding.header.is_row_id and finding.header.entity in ("", self.entity))
        )
        return next((name for name in candidates if _is_near_unique(self.get_sample(name))), None)

    @cached_property
    def is_about_organizations(self) -> bool:
        """Whether each row is an organization, named before any contact details."""
        if any(finding.category in _PERSON_CATEGORIES for finding in self.findings):
            return False
        for finding in self.findings:
            if finding.category in _CONTACT_CATEGORIES:
                return False
            if finding.category == Category.ORGANIZATION and _is_near_unique(self.get_sample(finding.name)):
                return True
        return False

    @cached_property
    def has_personal_column(self) -> bool:
        return any(finding.category in _PERSON_CATEGORIES | _CONTACT_CATEGORIES for finding in self.findings)

    def iterate_references(self, tables: Mapping[str, _Table]) -> Iterator[tuple[str, str]]:
        """Yield each column that refers to one of `tables`, by a constraint or by its name, with that table."""
        yield from ((name, parent) for name, parent in self.parents.items() if parent in tables)
        entities = {table.entity: name for name, table in tables.items() if table is not self}
        for finding in self.findings:
            if finding.name not in self.parents and finding.header.entity in entities:
                yield finding.name, entities[finding.header.entity]


def _find_linked_tables(tables: Mapping[str, _Table]) -> set[str]:
    """Return the tables that have a personal column, and transitively those that refer to or extend one."""
    linked = {
        name
        for name, table in tables.items()
        if table.has_personal_column or any(finding.header.is_person_key for finding in table.findings)
    }
    dependents: dict[str, set[str]] = {name: set() for name in tables}
    for name, table in tables.items():
        for column, parent in table.iterate_references(tables):
            if not tables[parent].is_about_organizations:
                dependents[parent].add(name)
            if table.metadata and column in table.metadata.unique and len(table.metadata.unique) == 1:
                dependents[name].add(parent)
    pending = list(linked)
    while pending:
        added = dependents[pending.pop()] - linked
        linked |= added
        pending += added
    return linked


def _classify_column(
    finding: Finding, table: _Table, tables: Mapping[str, _Table], person_tables: set[str]
) -> Finding:
    """Return `finding` as an opaque code, or with the evidence for keeping it, if no other step explained it."""
    dtype = table.profile.columns[finding.name].dtype
    is_supported = is_text(dtype) or dtype.is_numeric() or dtype.is_temporal()
    if finding.category in _WORD_CATEGORIES and is_random_token(table.get_sample(finding.name)):
        # A name's surrogate would preserve the token's digits and any part that resembles a title.
        return replace(
            finding,
            kinds=(OPAQUE_CODE,),
            confidence=_CONFIDENCE,
            reason=Message("evidence.opaque_token"),
            group="",
            has_labels=False,
            doubtful=False,
        )
    if finding.category != Category.OTHER or finding.is_derived or not is_supported:
        return finding
    if finding.name in table.parents or not (sample := table.get_sample(finding.name)).counts:
        return finding
    header = ParsedHeader(finding.name, table.profile.table.name)
    content = infer_content(sample, header)
    if content in (Content.OPAQUE, Content.QUANTITY):
        content = _infer_key_role(finding, header, table, tables, person_tables) or content
    if content == Content.OPAQUE:
        if table.is_about_organizations and not is_token(sample):
            return finding
        if reason := _explain_uniqueness(sample, finding.name, table) or _explain_token(sample):
            return replace(finding, kinds=(OPAQUE_CODE,), confidence=_CONFIDENCE, reason=reason)
        content = Content.CATEGORY
    elif content == Content.TEXT and sample.is_categorical:
        content = Content.CATEGORY
    is_unexplained = finding.reason == Message("evidence.nothing_personal")
    return replace(finding, reason=Message(content.value)) if is_unexplained else finding


def _flag_embedded_codes(
    finding: Finding, table: _Table, tables: Mapping[str, _Table], person_tables: set[str]
) -> Finding:
    """Return `finding` with `has_embedded_codes` set if its words accompany codes that single out a row or person."""
    if (
        finding.category not in _LABEL_CATEGORIES
        or finding.is_derived
        or table.is_about_organizations
        or not is_text(table.profile.columns[finding.name].dtype)
        or is_classification_header(ParsedHeader(finding.name, table.profile.table.name))
    ):
        return finding
    sample = table.get_sample(finding.name)
    codes = _extract_embedded_codes(sample.cells)
    if (
        len(codes.counts) < _MIN_VALUE_COUNT
        or codes.non_blank_count < _MIN_EMBEDDED_FRACTION * sample.non_blank_count
        or not _explain_uniqueness(codes, finding.name, table)
        or any(_contains_kept_keys(codes, other, name in person_tables) for name, other in tables.items())
    ):
        return finding
    return replace(finding, has_embedded_codes=True, reason=Message("evidence.embedded_codes"))


def _extract_embedded_codes(cells: pl.Series) -> ColumnSample:
    """Return the sample of one code from each of `cells` that has a word or a URL too, aligned with `cells`."""
    with_words = cells.set(~cells.str.contains(r"\p{L}.*\s|\s.*\p{L}|[가-힣]|://").fill_null(False), "")
    codes: dict[int, str] = {}
    for match in EmbeddedCodeRecognizer().find_spans(Cells(with_words, Category.OTHER)):
        codes |= zip(match.spans.rows.tolist(), match.spans.text, strict=True)
    return ColumnSample(pl.Series([codes.get(row) for row in range(len(cells))], dtype=pl.String))


def _contains_kept_keys(codes: ColumnSample, parent: _Table, is_person_table: bool) -> bool:
    """Return whether most of `codes` are values of the key of `parent`, and that key is kept."""
    if not (key := parent.key_column):
        return False
    keys = parent.get_sample(key)
    return _is_mostly_contained(codes, keys) and _is_kept_key(keys, parent, is_person_table)


def _infer_key_role(
    finding: Finding,
    header: ParsedHeader,
    table: _Table,
    tables: Mapping[str, _Table],
    person_tables: set[str],
) -> Content | None:
    """Return whether the column is a plain row key or a reference to one, or None if it is neither."""
    sample = table.get_sample(finding.name)
    if not _EXTERNAL_TERMS.isdisjoint(finding.header.tokens):
        return None
    names_id = finding.header.is_row_id or not {"uuid", "guid"}.isdisjoint(finding.header.tokens)
    if finding.name == table.key_column:
        if _is_plain_key(sample, names_id):
            return Content.ROW_KEY
    elif any(
        _refers_to_kept_key(finding, sample, other, name in person_tables) for name, other in tables.items()
    ):
        return Content.REFERENCE
    if is_uuid(sample):
        # A file may refer to tables that are not part of the source.
        return Content.REFERENCE if names_id or not (table.metadata or table.has_personal_column) else None
    names_thing = HeaderRole.THING in header.roles and bool(
        header.roles & {HeaderRole.KEY, HeaderRole.NUMBER}
    )
    if names_id or names_thing:
        is_short_integer = all(
            value.isdecimal() and len(value) < _MAX_SERIAL_LENGTH for value in sample.values
        )
        starts_low = len(set(map(len, sample.values))) > 1
        if is_serial(sample, _MAX_KEY_GAP) or (is_short_integer and (names_thing or starts_low)):
            return Content.REFERENCE
    return None


def _is_plain_key(sample: ColumnSample, names_id: bool) -> bool:
    """Return whether the key column `sample` is a counter or a UUID. `names_id` is whether its header says id."""
    if is_uuid(sample) or is_serial(sample, _MAX_KEY_GAP if names_id else _MAX_SERIAL_GAP):
        return True
    if names_id and all(value.isdecimal() and len(value) < _MAX_SERIAL_LENGTH for value in sample.values):
        return is_ascending(sample) or len(set(map(len, sample.values))) > 1
    # A sample of a large table omits most values of the counter.
    is_partial = len(sample.cells) >= SAMPLE_ROWS // 2
    return is_partial and (names_id or is_ascending(sample)) and is_serial(sample, _MAX_KEY_GAP * SAMPLE_ROWS)


def _refers_to_kept_key(
    finding: Finding, sample: ColumnSample, parent: _Table, is_person_table: bool
) -> bool:
    """Return whether the column of `finding` holds values of the key of `parent`, and that key is kept."""
    if not (key := parent.key_column) or (keys := parent.get_sample(key)) is sample:
        return False
    is_named = finding.header.is_key and finding.header.entity == parent.entity
    is_distinctive = finding.header.is_key or not sample.values[0].isdecimal()
    is_reference = is_named or (is_distinctive and _is_mostly_contained(sample, keys))
    return is_reference and _is_kept_key(keys, parent, is_person_table)


def _is_mostly_contained(sample: ColumnSample, keys: ColumnSample) -> bool:
    return sum(map(keys.counts.__contains__, sample.values)) > len(sample.values) / 2


def _is_kept_key(keys: ColumnSample, parent: _Table, is_person_table: bool) -> bool:
    return not is_person_table or parent.is_about_organizations or _is_plain_key(keys, names_id=True)


def _is_near_unique(sample: ColumnSample) -> bool:
    """Return whether nearly every row has its own value, apart from one default value such as 0."""
    default_count = max(sample.counts.values(), default=1) - 1
    if default_count and len(sample.counts) < 2 * _MIN_VALUE_COUNT:
        return False
    return len(sample.counts) >= max(1, _MIN_UNIQUE_FRACTION * (sample.non_blank_count - default_count))


def _explain_uniqueness(sample: ColumnSample, column: str, table: _Table) -> Message | None:
    """Return the evidence that `sample`, from `column`, singles out a row or a person, or None if it is shared."""
    if len(sample.counts) < _MIN_VALUE_COUNT and not is_token(sample) and sample.values[0].isdecimal():
        return None
    if _is_near_unique(sample):
        return Message(Content.OPAQUE.value)
    owners = [
        finding.name
        for finding in table.findings
        if finding.name != column
        and (
            finding.category.is_direct
            or finding.category == Category.PERSON_ID
            or finding.header.is_person_key
            or finding.name in table.parents
        )
    ]
    for owner in owners[:_MAX_OWNER_COLUMNS] if len(sample.counts) >= _MIN_VALUE_COUNT else ():
        if len(owner_cells := table.get_sample(owner).cells) != len(sample.cells):
            continue
        pairs = pl.DataFrame({"value": sample.cells, "owner": owner_cells}).drop_nulls().unique()
        pairs = pairs.filter(pl.col("value").is_in(list(sample.counts)), pl.col("owner") != "")
        if pairs["value"].n_unique() >= max(_MIN_VALUE_COUNT, _MIN_UNIQUE_FRACTION * pairs.height):
            return Message("evidence.opaque_code_per_person", column=owner)
    return None


def _explain_token(sample: ColumnSample) -> Message | None:
    """Return the evidence that the values of `sample` are tokens, although rows share them, or None."""
    return Message("evidence.opaque_token") if is_token(sample) and not sample.is_categorical else None
