"""Sample tables and classify their columns."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import batched
from pathlib import Path

import msgspec
import polars as pl

from veu.arrays import Mask
from veu.detect.classification import classify_tables, find_personal_labels, is_data_row
from veu.detect.classifiers import Detector
from veu.detect.finding import Finding
from veu.detect.personal_labels import find_identifying_labels
from veu.errors import VeuError
from veu.io import Source, Table, open_source
from veu.kinds import Category
from veu.kinds.surrogates import is_blank
from veu.nested import Field, PathSchema, infer_paths
from veu.planning.positions import hide_names_in_errors
from veu.text.columns import strip_whitespace, to_bool_array

SAMPLE_ROWS = 2000
_TABLES_PER_BATCH = 40
_MIN_SAMPLE_VALUES, _TARGET_SAMPLE_VALUES = 5, 100


@dataclass(frozen=True)
class TableProfile:
    """A table with its sampled values and the finding for each column."""

    table: Table
    columns: dict[str, pl.Series]
    """The sampled values of each column, or of each path inside it."""
    json: set[str]
    """The columns and paths that hold JSON text."""
    findings: list[Finding]


def profile_table(table: Table, detector: Detector | None = None) -> TableProfile:
    """Sample `table` and classify its columns."""
    return profile_tables([table], detector)[0]


def profile_tables(tables: Sequence[Table], detector: Detector | None = None) -> list[TableProfile]:
    """Return the profile of each of `tables`, classifying several tables per call to the detector."""
    profiles: list[TableProfile] = []
    for group in batched(tables, _TABLES_PER_BATCH, strict=False):
        samples = [_sample_table(table, detector) for table in group]
        findings = classify_tables([(sample.table.name, sample.columns) for sample in samples], detector)
        profiles += [replace(sample, findings=findings[index]) for index, sample in enumerate(samples)]
    return profiles


def _sample_table(table: Table, detector: Detector | None) -> TableProfile:
    """Return the profile of `table` without findings."""
    sample, path_schema = table.sample(SAMPLE_ROWS), PathSchema()
    rare = _sample_sparse_columns(table, sample)
    columns: dict[str, pl.Series] = {}
    for column in sample:
        root_field = Field.from_column(rare.get(column.name, column))
        try:
            fields = infer_paths(root_field, path_schema, lambda keys: _find_personal_keys(keys, detector))
        except VeuError as error:
            raise VeuError(f'{table.name}, column "{column.name}": {error}') from None
        columns |= {field.name: field.values for field in fields}
    return TableProfile(table, columns, path_schema.json, [])


def _find_personal_keys(keys: pl.Series, detector: Detector | None) -> Mask:
    """Return a mask of the sibling JSON `keys` that are data, so that they are masked and no plan names them."""
    identifying = list(find_identifying_labels([keys.drop_nulls().to_list()]))
    return find_personal_labels(keys, detector) | to_bool_array(
        keys.is_in(pl.Series(identifying, dtype=pl.String).implode())
    )


def _sample_sparse_columns(table: Table, sample: pl.DataFrame) -> dict[str, pl.Series]:
    """Search all of `table` for values of the columns that are nearly empty in `sample`."""
    if sample.height < SAMPLE_ROWS // 2:
        return {}
    names = [column.name for column in sample if _is_nearly_empty(column)]
    matches = table.sample_matching_values(names, _drop_blanks, _TARGET_SAMPLE_VALUES) if names else {}
    return {name: values for name, values in matches.items() if len(values)}


def find_empty_columns(profile: TableProfile) -> set[str]:
    """Return the columns and paths of `profile` that have no value but blanks."""
    return {
        name
        for name, values in profile.columns.items()
        if not len(_drop_blanks(values.drop_nulls().head(1))) and not len(_drop_blanks(values))
    }


def _is_nearly_empty(column: pl.Series) -> bool:
    is_varied = column.dtype == pl.String and column.n_unique() > _TARGET_SAMPLE_VALUES
    return not is_varied and len(_drop_blanks(column)) < _MIN_SAMPLE_VALUES


def _drop_blanks(column: pl.Series) -> pl.Series:
    column = column.drop_nulls()
    if column.dtype == pl.List:
        return column.filter(column.list.len() > 0)
    return column.filter(~is_blank(strip_whitespace(column))) if column.dtype == pl.String else column


def _has_data_in_header(profile: TableProfile, detector: Detector | None) -> bool:
    """Return whether the presumed header of `profile` is a data row, as it is with a name above a column of names."""
    above_names = [finding.name for finding in profile.findings if finding.category is Category.PERSON_NAME]
    return is_data_row(profile.table.schema.names(), profile.findings, detector) or bool(
        find_identifying_labels([[name] for name in above_names if not re.search(r"[\d_:@]", name)])
    )


@contextmanager
def open_and_profile_source(
    location: str | Path, detector: Detector | None = None
) -> Iterator[tuple[Source, list[TableProfile]]]:
    """Yield an open source and its profiles. Reopen tables whose header is a data row as headerless."""
    tables: list[Table] = []
    with hide_names_in_errors(tables, location), open_source(location) as source:
        tables += source.tables
        profiles = profile_tables(source.tables, detector)
        headerless = {
            profile.table.name
            for profile in profiles
            if profile.table.layout.header and _has_data_in_header(profile, detector)
        }
        if not headerless:
            yield source, profiles
            return
        layouts = {
            table.name: msgspec.structs.replace(table.layout, header=False, title_rows=None)
            if table.name in headerless
            else table.layout
            for table in source.tables
        }
    with hide_names_in_errors(tables, location), open_source(location, layouts) as source:
        tables[:] = source.tables
        yield source, profile_tables(source.tables, detector)
