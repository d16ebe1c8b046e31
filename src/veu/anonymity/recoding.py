"""Make a masked table k-anonymous in two passes: partition its people, then generalize each batch by group."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import pairwise

import numpy as np
import polars as pl

from veu.anonymity.column import GeneralizedColumn, QuasiIdentifier
from veu.anonymity.partition import (
    MAX_QUASI_IDENTIFIERS,
    PartitionConstraints,
    WeightedPoints,
    factorize_columns,
    partition_points,
)
from veu.arrays import Hashes, Indices
from veu.auditing.class_counts import hash_column, hash_person_ids
from veu.auditing.fields import FieldExtractor
from veu.auditing.risk import RiskAccumulator, encode_sensitive_values
from veu.auditing.roles import ColumnRoles
from veu.errors import InternalError, VeuError
from veu.io import Table
from veu.masking.masker import build_path_schema, flatten_column
from veu.nested import Field
from veu.nested.field import is_inside
from veu.plan import Anonymity


class TableAnonymizer:
    """Makes one table k-anonymous. Rows are identified by hash, so the second pass may see batches in any order.

    If `typed`, as in a database copy, a group takes a representative value instead of a range or set.
    """

    def __init__(self, table: Table, roles: ColumnRoles, anonymity: Anonymity, *, typed: bool) -> None:
        # The output shows all of a shifted date or a surrogate postal code, so groups must agree on all of it.
        self.roles = replace(
            roles, quasi={name: part if part == "district" else "whole" for name, part in roles.quasi.items()}
        )
        self._input_roles = self.roles
        if set(roles.person) <= roles.quasi.keys():  # Once these are generalized, only rows can be counted.
            self.roles = replace(self.roles, person=())
        self.table, self.anonymity, self.typed = table.name, anonymity, typed
        self._top_level_names = table.schema.names()
        self.columns: dict[str, GeneralizedColumn] = {}
        self._fields = FieldExtractor(roles.rules)
        self.diverse_columns = roles.sensitive if anonymity.l > 1 else ()
        self._risk_accumulator = RiskAccumulator(replace(self.roles, sensitive=self.diverse_columns))
        self._hashes, self._groups = np.zeros(0, np.uint64), np.zeros(0, np.intp)
        self._validate_quasi_identifiers()

    def extract_columns(self, batch: pl.DataFrame, masked: pl.DataFrame) -> pl.DataFrame:
        """Return what `fit_groups` needs of `batch` and its `masked` form: row hashes, person IDs and role columns."""
        roles = self._input_roles
        columns = self._fields.extract_row_values(
            masked, {*roles.quasi, *roles.person, *self.diverse_columns}
        )
        # People with one name in one group count as one person once their other columns are generalized.
        names = [name for name in roles.person if name not in roles.quasi]
        diverse = [_hash_sensitive_values(columns[name]) for name in self.diverse_columns]
        if names and len(names) < len(roles.person):
            diverse.append(np.asarray(hash_person_ids(columns, replace(roles, person=tuple(names)))))
        people = hash_person_ids(columns, roles)
        return pl.DataFrame(
            {"row": _hash_rows(batch), "person": np.zeros(batch.height) if people is None else people}
            | {f"quasi {name}": columns[name] for name in roles.quasi}
            | {f"diverse {index}": hashes for index, hashes in enumerate(diverse)}
        )

    def fit_groups(self, batches: Iterable[pl.DataFrame], hierarchies: Mapping[str, pl.DataFrame]) -> None:
        """Partition the `batches` from `extract_columns` and compute each group's generalized values.

        Raise `VeuError` if k or l cannot be met, or if one of `hierarchies` is incomplete.
        """
        rows = pl.concat(batches, how="vertical_relaxed")
        if rows.is_empty():
            return
        if rows["person"].dtype.is_float():
            rows = rows.with_columns(person=pl.int_range(pl.len()))
        # A person's rows form one unit, as do identical rows. The first row represents the unit.
        rows = rows.with_row_index("unit").with_columns(pl.col("unit").first().over("person"))
        rows = rows.with_columns(pl.col("unit").first().over("row"))
        first_rows, units = np.unique(rows["unit"].to_numpy(), return_inverse=True)
        weights = np.bincount(units, rows["person"].is_first_distinct().to_numpy())

        columns = [
            self._encode_column(rows[f"quasi {name}"].alias(name), hierarchies) for name in self.roles.quasi
        ]
        diverse = [
            column.rank("dense").to_numpy().astype(np.int32) - 1 for column in rows.select("^diverse .*$")
        ]
        codes = [
            *(column.get_unit_codes(units, first_rows) for column in columns),
            *(column[first_rows] for column in diverse),
        ]
        points = WeightedPoints(weights, np.stack(codes))
        min_distinct_counts = [*(self.anonymity.l for _ in self.diverse_columns), self.anonymity.k][
            : len(diverse)
        ]
        constraints = PartitionConstraints(
            [column.scale for column in columns], self.anonymity.k, min_distinct_counts
        )
        self._validate_feasibility(points, constraints)

        nested = {
            column.values.name: column
            for column in columns
            if column.values.name not in self._top_level_names
        }
        null_masks = [column.values.is_null().to_numpy()[first_rows] for column in nested.values()]
        shapes = factorize_columns(np.stack([np.zeros(len(first_rows), bool), *null_masks]))
        groups = _partition_by_shape(points, constraints, shapes)[units]
        self.columns = {
            column.values.name: column.generalize(
                groups, typed=self.typed, fills=column.values.name not in nested
            )
            for column in columns
        }
        self._hashes, indices = np.unique(rows["row"].to_numpy(), return_index=True)
        self._groups = groups[indices]

    def generalize_batch(self, batch: pl.DataFrame, masked: pl.DataFrame) -> pl.DataFrame:
        """Return `masked` with its quasi-identifiers generalized.

        Raise `VeuError` if `batch` has a row that the first pass did not see.
        """
        hashes = _hash_rows(batch)
        indices = self._hashes.searchsorted(hashes)
        if (indices == len(self._hashes)).any() or (self._hashes[indices] != hashes).any():
            raise VeuError(
                f"{self.table}: changed while it was being read. Try again on a copy that is not in use."
            )
        groups, rules = self._groups[indices], self.roles.rules

        def generalize_field(field: Field) -> pl.Series:
            column = self.columns.get(field.name)
            return column.apply(field.values, groups[field.owners[""]]) if column else field.values

        def replace_non_ascii(field: Field) -> pl.Series:
            """Remove non-ASCII text: rewritten JSON keeps a value's escaping, which would reveal its accents."""
            column = self.columns.get(field.name)
            is_generalized = column and column.unchanged_groups is None and field.values.dtype == pl.String
            return field.values.str.replace_all("[^ -~]", "?") if is_generalized else field.values

        for column in masked.get_columns():
            has_paths = any(is_inside(name, column.name) for name in self.columns)
            for transform in (
                [replace_non_ascii, generalize_field]
                if has_paths
                else [generalize_field] * (column.name in self.columns)
            ):
                fields, unflatten = flatten_column(masked[column.name], rules, build_path_schema(rules))
                masked = masked.with_columns(unflatten(map(transform, fields)).alias(column.name))
        self._risk_accumulator.add_batch(masked)
        return masked

    def verify_anonymity(self) -> None:
        """Recount the output with the audit's code, which is independent of the groups.

        Raise `InternalError` if k or l is below the requested value.
        """
        risk_record = self._risk_accumulator.build_table_audit(self.table)
        min_l = min((sensitive.l for sensitive in risk_record.sensitive), default=self.anonymity.l)
        if risk_record.risk and (risk_record.risk.k < self.anonymity.k or min_l < self.anonymity.l):
            raise InternalError(
                f"{self.table}: the output has k = {risk_record.risk.k} and l = {min_l}, "
                "below the requested values, so it was discarded."
            )

    def _encode_column(self, values: pl.Series, hierarchies: Mapping[str, pl.DataFrame]) -> QuasiIdentifier:
        """Encode the quasi-identifier `values`, adding the table and column names to any `VeuError`."""
        hierarchy = hierarchies.get(f"{self.table}.{values.name}", hierarchies.get(values.name))
        try:
            return QuasiIdentifier(
                values, self.roles.quasi[values.name], self.roles.rules[values.name], hierarchy
            )
        except VeuError as error:
            raise VeuError(f'{self.table}, column "{values.name}": {error}') from None

    def _validate_quasi_identifiers(self) -> None:
        """Raise `VeuError` if there are too many quasi-identifiers, or if one has a non-deterministic action."""
        if len(self.roles.quasi) > MAX_QUASI_IDENTIFIERS:
            raise VeuError(
                f"{self.table}: has {len(self.roles.quasi)} quasi-identifiers, over the limit of "
                f"{MAX_QUASI_IDENTIFIERS}. "
                "Drop some in a plan, or name fewer with --quasi."
            )
        for name in self.roles.quasi:
            if not self.roles.rules[name].is_deterministic:
                raise VeuError(
                    f'{self.table}, column "{name}": gets noise, which would make every row unique again. Leave it '
                    "out of --quasi."
                )

    def _validate_feasibility(self, points: WeightedPoints, constraints: PartitionConstraints) -> None:
        """Raise `VeuError` if `points` have too few people for k, or too few distinct values for l."""
        counts = [len(np.unique(codes)) for codes in points.codes[len(constraints.scales) :]]
        person_count = min([int(points.weights.sum()), *counts[len(self.diverse_columns) :]])
        if person_count < constraints.k:
            raise VeuError(
                f"{self.table}: k = {constraints.k} cannot be met, since the table has only {person_count}"
                f" {'person' if person_count == 1 else 'people'}. Lower --k, or drop its quasi-identifiers "
                f"({', '.join(self.roles.quasi)}) in a plan."
            )
        for name, count in zip(self.diverse_columns, counts, strict=False):
            if count < self.anonymity.l:
                raise VeuError(
                    f'{self.table}: l = {self.anonymity.l} cannot be met, since "{name}" has only {count} '
                    "different values. Lower --l."
                )


def _partition_by_shape(
    points: WeightedPoints, constraints: PartitionConstraints, shapes: Indices
) -> Indices:
    """Return group IDs, partitioning documents that lack the same keys (equal `shapes`) separately.

    A shape that cannot satisfy `constraints` is merged into the next smallest.
    """
    for shape, next_smallest in pairwise(np.argsort(np.bincount(shapes), stable=True)):
        if not constraints.is_satisfied_by(points.select_points(shapes == shape)):
            shapes = np.where(shapes == shape, next_smallest, shapes)
    if not all(
        constraints.is_satisfied_by(points.select_points(shapes == shape)) for shape in np.unique(shapes)
    ):
        shapes = np.zeros_like(shapes)
    groups = np.full(len(shapes), -1)
    for shape in np.unique(shapes):
        groups[shapes == shape] = (
            groups.max() + 1 + partition_points(points.select_points(shapes == shape), constraints)
        )
    return groups


def _hash_sensitive_values(values: pl.Series) -> Hashes:
    """Return hashes that are equal where the audit may equate `values`, as with `j45` and `J45`, or `1.0` and `1`."""
    value, index = encode_sensitive_values(values)
    return np.where(index.is_null().to_numpy(), value.to_numpy(), index.hash().to_numpy())


def _hash_rows(batch: pl.DataFrame) -> Hashes:
    """Return a 64-bit hash of each row of `batch`."""
    return sum(
        (hash_column(column, seed) for seed, column in enumerate(batch)), np.zeros(batch.height, np.uint64)
    )
