"""Encode one quasi-identifier as codes on a scale, and compute each group's generalized value."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from veu.actions import Action
from veu.anonymity.scale_selection import IncompleteHierarchyError, select_scale
from veu.anonymity.scales import SUPPRESSED
from veu.arrays import Indices, Mask
from veu.auditing.parts import extract_part, normalize_case
from veu.auditing.records import PreservedPart
from veu.errors import VeuError
from veu.text.typed import as_text


@dataclass(frozen=True)
class GeneralizedColumn:
    """The generalized values of one quasi-identifier, and their information loss."""

    column: str
    loss: float
    """The mean fraction of the column's range, or of its values, that a generalized cell covers."""
    suppressed_count: int
    """The number of fully suppressed cells."""
    labels: pl.Series
    """The generalized value of each group."""
    unchanged_groups: Mask | None
    """A mask of the groups whose cells are left unchanged."""

    def apply(self, values: pl.Series, groups: Indices) -> pl.Series:
        """Return the generalized `values`, given each one's group in `groups`."""
        labels = self.labels.gather(groups)
        return (
            labels
            if self.unchanged_groups is None
            else values.zip_with(pl.Series(self.unchanged_groups[groups]), labels)
        )


class QuasiIdentifier:
    """One quasi-identifier's values, encoded as `codes` on a `scale`."""

    def __init__(
        self, values: pl.Series, part: PreservedPart, rule: Action, hierarchy: pl.DataFrame | None
    ) -> None:
        """Encode the `part` of `values`. Raise `VeuError` if `hierarchy` lacks any of them."""
        text = as_text(extract_part(values, part, rule)).fill_null("")
        self.values, self.part = values, part
        representations = text.alias("text").value_counts().sort("count", "text", descending=True)["text"]
        canonical = (
            representations.to_frame()
            .select(pl.first().first().over(normalize_case(representations)))
            .to_series()
        )
        try:
            self.scale = scale = select_scale(canonical.unique().sort(), values.dtype, rule, hierarchy)
        except IncompleteHierarchyError as error:
            row = text.is_in(error.values.implode()).arg_true()[0] + 1
            advice = "Add a row for each value, with the value first and then its groups."
            if not rule.preserves_values:
                advice = f'It is generalized after "{rule.name}" has changed it, so set its action to "keep".'
            raise VeuError(
                f"its hierarchy lacks {len(error.values)} of its values, such as that of row {row:,}. {advice}"
            ) from None
        codes = canonical.replace_strict(scale.values, np.arange(len(scale.values), dtype=np.int32))
        self.codes = text.replace_strict(representations, codes).to_numpy()

    def get_unit_codes(self, units: Indices, first_rows: Indices) -> Indices:
        """Return one code per unit of inseparable rows: its first on-scale code, else its code at `first_rows`."""
        codes, off_scale_mask = self.codes[first_rows], self.scale.off_scale_mask
        if off_scale_mask.any():
            rows = np.flatnonzero(~off_scale_mask[self.codes])
            on_scale_units, indices = np.unique(units[rows], return_index=True)
            codes[on_scale_units] = self.codes[rows[indices]]
        return np.asarray(codes)

    def generalize(self, groups: Indices, *, typed: bool, fills: bool) -> GeneralizedColumn:
        """Return the column generalized by `groups`.

        If `typed`, a group takes a representative value instead of a range or set. Unless `fills`, a key that a
        document lacks cannot be added, so the rest of its group become null too.
        """
        codes, sizes, representative, *extremes = self._summarize_groups(groups)
        is_mixed = codes.list.len() > 1
        labels = self.values.gather(representative)
        if is_mixed.any() and not typed:
            labels = as_text(labels).scatter(
                is_mixed.arg_true(), self.scale.format_labels(codes.filter(is_mixed))
            )
        loss = self.scale.compute_loss(
            *(statistic.to_numpy().astype(np.intp) for statistic in (*extremes, codes.list.len()))
        )
        if not fills:
            has_missing_key = np.bincount(groups, self.values.is_null().to_numpy()) > 0
            labels = labels.clear(len(labels)).zip_with(pl.Series(has_missing_key), labels)
            loss = np.where(has_missing_key & is_mixed.to_numpy(), 1, loss)
        return GeneralizedColumn(
            self.values.name,
            loss=float(np.average(loss, weights=sizes.to_numpy())),
            suppressed_count=int(
                sizes.filter(is_mixed & (as_text(labels).fill_null(SUPPRESSED) == SUPPRESSED)).sum()
            ),
            labels=labels,
            # Only the district of such an address is original, so a group within one district keeps its streets.
            unchanged_groups=~is_mixed.to_numpy() if self.part == "district" else None,
        )

    def _summarize_groups(self, groups: Indices) -> list[pl.Series]:
        """Return each group's codes, size, median or modal row, and lowest and highest on-scale code."""
        cells = pl.DataFrame({"group": groups, "code": self.codes}).with_row_index("row")
        cells = cells.group_by("group", "code").agg(pl.len(), pl.col("row").min()).sort("group", "code")
        cells = cells.with_columns(off_scale=self.scale.off_scale_mask[cells["code"].to_numpy()])
        code, count, is_off_scale = pl.col("code"), pl.col("len"), pl.col("off_scale")
        representative = count.arg_max()
        if self.scale.is_ordered:
            on_scale_count = count * ~is_off_scale
            median = (on_scale_count.cum_sum() * 2 >= on_scale_count.sum()).arg_max()
            representative = (
                pl.when(2 * on_scale_count.sum() >= count.sum())
                .then(median)
                .otherwise((count * is_off_scale).arg_max())
            )
        summary = cells.group_by("group", maintain_order=True).agg(
            code,
            count.sum(),
            pl.col("row").get(representative),
            low=code.filter(~is_off_scale).min().fill_null(0),
            high=code.filter(~is_off_scale).max().fill_null(0),
        )
        return summary.drop("group").get_columns()
