"""Convert a caller's table to Polars and back. An unchanged column is returned as the caller passed it."""

import json
import sys
from typing import Any, Protocol

import numpy as np
import polars as pl
import pyarrow as pa

from veu.arrays import Indices
from veu.errors import VeuError
from veu.io.table import make_unique_names
from veu.text.typed import as_text

_CONVERSION_ERRORS = (pa.ArrowException, pl.exceptions.PolarsError, OverflowError, TypeError, ValueError)


class TableAdapter(Protocol):
    """A caller's table, with its columns as the Polars `frame`."""

    frame: pl.DataFrame

    def rebuild_table(self, result: pl.DataFrame) -> Any:
        """Return `result` in the caller's table type. It may empty `result`, so that the rows are not held twice."""

    def reorder_rows(self, indices: Indices) -> TableAdapter: ...


def create_adapter(data: Any) -> TableAdapter:
    """Return the adapter for `data`. Raise `VeuError` unless it is a pandas, Polars or Arrow table."""
    if isinstance(data, pl.DataFrame):
        return _PolarsAdapter(data)
    if isinstance(data, pa.Table | pa.RecordBatch):
        return _ArrowAdapter(data)
    if "pandas" in sys.modules and isinstance(data, sys.modules["pandas"].DataFrame):
        return _PandasAdapter(data)
    advice = " Call .collect() on it first." if isinstance(data, pl.LazyFrame) else ""
    raise VeuError(f"Expected a pandas, Polars or Arrow table, and got a {type(data).__name__}.{advice}")


def _is_unchanged(old: pl.Series, new: pl.Series) -> bool:
    return old.equals(new, check_dtypes=True)


def _copy_to_arrow(values: pl.Series) -> Any:
    """Return `values` as a new Arrow array, since Polars' shared buffers may still contain original values."""
    values = values.cast(pl.String) if values.dtype in (pl.Categorical, pl.Enum) else values
    return values.rechunk().to_arrow(compat_level=pl.CompatLevel.oldest())


def _contains_json_values(column: Any) -> bool:
    return bool(column.dtype == object and set(map(type, column.dropna())) in ({dict}, {list}, {dict, list}))


def _as_json(cell: Any) -> str | None:
    return json.dumps(cell, ensure_ascii=False, default=str) if isinstance(cell, dict | list) else None


class _PolarsAdapter:
    def __init__(self, data: pl.DataFrame) -> None:
        if objects := [name for name, dtype in data.schema.items() if dtype == pl.Object]:
            raise VeuError(
                f'column "{objects[0]}": holds Python objects, which cannot be checked. Cast or drop it.'
            )
        self._data = data
        # Categories are masked as text, since an enumeration's type lists its original values.
        self.frame = data.with_columns(pl.selectors.enum().cast(pl.String))

    def reorder_rows(self, indices: Indices) -> TableAdapter:
        return _PolarsAdapter(self._data[indices])

    def rebuild_table(self, result: pl.DataFrame) -> pl.DataFrame:
        def rebuild_column(new: pl.Series) -> pl.Series:
            old = self._data[new.name]
            if _is_unchanged(self.frame[new.name], new):
                return old
            compact = pl.Series(new.name, _copy_to_arrow(new))
            return (
                compact.cast(pl.Categorical)
                if old.dtype in (pl.Categorical, pl.Enum)
                else compact.cast(new.dtype)
            )

        return pl.DataFrame([rebuild_column(result.drop_in_place(name)) for name in result.columns])


class _ArrowAdapter:
    def __init__(self, data: Any) -> None:
        self._data = data
        self.frame = pl.DataFrame(
            [
                pl.Series(name, column)
                for name, column in zip(make_unique_names(data.column_names), data.columns, strict=True)
            ]
        )

    def reorder_rows(self, indices: Indices) -> TableAdapter:
        return _ArrowAdapter(self._data.take(indices))

    def rebuild_table(self, result: pl.DataFrame) -> Any:
        fields, arrays = [], []
        for old, field, array in zip(self.frame, self._data.schema, self._data.columns, strict=True):
            if old.name in result.columns:
                if not _is_unchanged(old, new := result[old.name]):
                    array = (
                        _copy_to_arrow(new).cast(field.type)
                        if new.dtype == old.dtype
                        else _copy_to_arrow(new)
                    )
                # The metadata is dropped, since pandas and others keep values in it.
                fields.append(pa.field(field.name, array.type, field.nullable or array.null_count > 0))
                arrays.append(array)
        return type(self._data).from_arrays(arrays, schema=pa.schema(fields))


class _PandasAdapter:
    """The index counts as columns, since it often holds e-mail addresses or CPFs. Row numbers do not."""

    def __init__(self, data: Any) -> None:
        self._data, self._pandas = data, sys.modules["pandas"]
        index = data.index
        is_row_number = index.nlevels == 1 and index.name is None and index.dtype.kind in "iu"
        is_row_number = is_row_number and (isinstance(index, self._pandas.RangeIndex) or index.max() < 10**7)
        self._levels = (
            [] if is_row_number else [index.get_level_values(level) for level in range(index.nlevels)]
        )
        self._columns = [data.iloc[:, position] for position in range(data.shape[1])]
        labels = [*data.columns, *("index" if level.name is None else level.name for level in self._levels)]
        names = make_unique_names(
            [" ".join(map(str, label)) if isinstance(label, tuple) else str(label) for label in labels]
        )
        self.frame = pl.DataFrame(
            list(map(self._to_polars, names, self._columns + self._levels, strict=True))
        )

    def reorder_rows(self, indices: Indices) -> TableAdapter:
        """Return an adapter for the rows at `indices`. Row numbers are reset, since they would reveal the order."""
        data = self._data.iloc[indices]
        return _PandasAdapter(data if self._levels else data.reset_index(drop=True))

    def rebuild_table(self, result: pl.DataFrame) -> Any:
        arrays = [
            self._to_pandas(source, old, result[old.name]) if old.name in result.columns else None
            for source, old in zip(self._columns + self._levels, self.frame, strict=True)
        ]
        kept_positions = [position for position in range(len(self._columns)) if arrays[position] is not None]
        levels = [
            self._pandas.Index(array, name=level.name)
            for level, array in zip(self._levels, arrays[len(self._columns) :], strict=True)
            if array is not None
        ]
        copy = self._pandas.DataFrame(
            {position: arrays[position] for position in kept_positions}, index=range(len(self._data))
        )
        copy.columns = self._data.columns[kept_positions]
        if len(levels) > 1:
            copy.index = self._pandas.MultiIndex.from_arrays(levels)
        elif levels or not self._levels:
            copy.index = levels[0] if levels else self._data.index
        return copy

    def _to_polars(self, name: str, column: Any) -> pl.Series:
        if _contains_json_values(column):
            # As JSON, since a struct would give every dictionary the keys of all the others.
            return pl.Series(name, [_as_json(cell) for cell in column], pl.String)
        try:
            array = pa.array(column, from_pandas=True)
            if not isinstance(array.type, pa.BaseExtensionType):
                return pl.Series(
                    name, array.cast(array.type.value_type) if pa.types.is_dictionary(array.type) else array
                )
        except _CONVERSION_ERRORS:
            pass
        # Mixed types, such as CPFs of which some are numbers and some text.
        missing = np.asarray(column.isna())
        return pl.Series(
            name,
            [None if is_missing else str(cell) for cell, is_missing in zip(column, missing, strict=True)],
            pl.String,
        )

    def _to_pandas(self, source: Any, old: pl.Series, new: pl.Series) -> Any:
        source = self._pandas.Series(source.array, dtype=source.dtype)
        if _is_unchanged(old, new):
            return source.copy()
        if source.dtype == object:
            cells = source.to_numpy(copy=True)
            changed_indices = np.flatnonzero(
                as_text(old).ne_missing(as_text(new)) if not old.dtype.is_nested() else old.is_not_null()
            )
            changed = new.gather(changed_indices).to_list()
            if _contains_json_values(source):
                changed = [json.loads(cell) if cell else None for cell in changed]
            cells[changed_indices] = np.fromiter(changed, object, len(changed_indices))
            return self._pandas.Series(cells, dtype=object)
        values = _copy_to_arrow(new).to_pandas()
        if source.dtype == "category":
            return values.astype("category")
        fits_source_dtype = new.dtype == old.dtype and not (
            source.dtype.kind in "iub" and isinstance(source.dtype, np.dtype) and new.has_nulls()
        )
        return (
            _copy_to_arrow(new).to_pandas(types_mapper=self._pandas.ArrowDtype).astype(source.dtype)
            if fits_source_dtype
            else values
        )
