"""Reduce batches of an original to value hashes, and batches of a copy to candidate matches of those hashes."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np
import polars as pl
from numpy.typing import NDArray

from veu.actions import Action
from veu.actions.keep import Keep
from veu.actions.replace import Replace
from veu.arrays import Hashes, Indices, Integers
from veu.auditing.columns import (
    ColumnDigest,
    NumericScale,
    TableDigest,
    compute_value_codes,
    convert_to_numbers,
    sample_set_members,
)
from veu.auditing.fields import FieldExtractor, iterate_text_chunks
from veu.auditing.identifiers import find_embedded_identifiers
from veu.auditing.original_hashes import (
    MAX_STORED_LENGTH,
    HashPrefilter,
    OriginalValueHashes,
    build_hash_frame,
    canonicalize_values,
    encode_word_breaks,
)
from veu.auditing.people import has_only_names
from veu.kinds import SurrogateConfig
from veu.kinds.surrogates import strip_float_suffix
from veu.nested import Field
from veu.text.columns import concat_strings, contains_hangul, factorize_values
from veu.text.substring_hashes import SubstringHasher
from veu.text.typed import as_text, is_text

_MAX_EXAMPLES_PER_CHUNK = 3000

type ValueSource = tuple[str, str]
"""A column name, and the kind of the identifiers embedded in it (empty for the column's own values)."""


@dataclass
class BatchSummary:
    """Hashes from consecutive rows. Each frame has a `row` column, relative to the first of those rows."""

    row_count: int = 0
    cells: dict[str, list[pl.DataFrame]] = field(default_factory=lambda: defaultdict(list))
    value_hashes: dict[ValueSource, list[pl.DataFrame]] = field(default_factory=lambda: defaultdict(list))
    examples: dict[ValueSource, list[pl.Series]] = field(default_factory=lambda: defaultdict(list))
    hits: dict[str, list[pl.DataFrame]] = field(default_factory=lambda: defaultdict(list))
    """`key`, `length`, `digits`, `breaks` and `whole` of each candidate match, and its cell's `code` and `shape`."""
    mentions: dict[str, list[pl.DataFrame]] = field(default_factory=lambda: defaultdict(list))
    """The frames of `MentionFinder.find_in_batch`."""

    def extend(self, other: BatchSummary) -> None:
        """Append `other`, the summary of the rows that follow these."""

        def offset_rows(frames: list[pl.DataFrame]) -> list[pl.DataFrame]:
            return [frame.with_columns(pl.col("row") + self.row_count) for frame in frames]

        for name, frames in other.cells.items():
            self.cells[name] += offset_rows(frames)
        for name, frames in other.hits.items():
            self.hits[name] += offset_rows(frames)
        for name, frames in other.mentions.items():
            self.mentions[name] += offset_rows(frames)
        for source, frames in other.value_hashes.items():
            self.value_hashes[source] += offset_rows(frames)
            self.examples[source] += other.examples[source]
        self.row_count += other.row_count


@dataclass(frozen=True)
class BatchSummarizer:
    """Converts batches to `BatchSummary` objects. It is stateless, so threads can share it."""

    rules: Mapping[str, Action]
    scales: Mapping[str, NumericScale]
    config: SurrogateConfig
    generalized_columns: frozenset[str] = frozenset()

    def summarize_original(self, batch: pl.DataFrame) -> BatchSummary:
        """Return the cell codes of `batch`, and the hashes of its personal values and embedded identifiers."""
        summary, fields = BatchSummary(batch.height), list(FieldExtractor(self.rules).iterate_fields(batch))
        for current in [*fields, *self._join_split_names(fields)]:
            rule = self.get_rule(current.name)
            for rows, values, indices in iterate_text_chunks(current):
                if current in fields:
                    summary.cells[current.name].append(
                        self._encode_cells(current.name, values)[indices].with_columns(row=rows)
                    )
                if rule.kinds[0].is_personal:
                    self._record_values(summary, (current.name, ""), values, indices, rows)
                elif is_text(current.values.dtype):
                    for kind, texts, cell_indices in find_embedded_identifiers(
                        values, indices, rule.kinds[0].category
                    ):
                        self._record_values(
                            summary, (current.name, kind), *factorize_values(texts), rows[cell_indices]
                        )
        return summary

    def summarize_copy(self, batch: pl.DataFrame, prefilter: HashPrefilter) -> BatchSummary:
        """Return the cell codes of the masked `batch`, and the cells and substrings that pass `prefilter`."""
        summary, fields = BatchSummary(batch.height), list(FieldExtractor(self.rules).iterate_fields(batch))
        for current in [*fields, *self._join_split_names(fields)]:
            rule = self.get_rule(current.name)
            for rows, values, indices in iterate_text_chunks(current):
                hasher = SubstringHasher(
                    canonicalize_values(values, rule)
                    if rule.kinds[0].is_personal
                    else strip_float_suffix(values)
                )
                cells = self._encode_cells(current.name, values).with_columns(shape=_compute_shapes(hasher))
                hits = _find_hits(
                    hasher, prefilter, search_substrings=current in fields and is_text(current.values.dtype)
                )
                hits = hits.hstack(cells.select("code", "shape")[hits["cell"]])
                cell_rows = pl.DataFrame({"cell": indices, "row": rows})
                hits = (
                    hits.join(cell_rows, on="cell")
                    if len(values) < len(rows)
                    else _add_row_indices(hits, rows)
                )
                summary.hits[current.name].append(hits.drop("cell"))
                cells = cells[indices].with_columns(row=rows)
                if current.name in self.generalized_columns:
                    cells = cells.with_columns(member=sample_set_members(values, indices))
                if current in fields:
                    summary.cells[current.name].append(cells)
        return summary

    def build_digest(self, table: str, summary: BatchSummary) -> TableDigest:
        """Move the cells of `summary` into a `TableDigest` named `table`."""
        columns = {
            name: ColumnDigest(
                name, self.get_rule(name), pl.concat(frames, rechunk=True), name in self.generalized_columns
            )
            for name, frames in summary.cells.items()
        }
        summary.cells.clear()
        return TableDigest(table, summary.row_count, columns)

    def build_value_hashes(self, table: str, summary: BatchSummary) -> list[OriginalValueHashes]:
        """Move the value hashes of `summary` into one `OriginalValueHashes` per `ValueSource`."""
        return [
            OriginalValueHashes(
                table,
                source[0],
                self._get_source_rule(source),
                pl.concat(summary.value_hashes.pop(source), rechunk=True),
                pl.concat(summary.examples[source]),
                self.config,
                has_only_names(rule.kinds[0] for rule in self.rules.values()),
            )
            for source in list(summary.value_hashes)
        ]

    def get_rule(self, name: str) -> Action:
        """Return the rule for `name`. The default is `Replace` for a split name and `Keep` otherwise."""
        return self.rules.get(name) or (Replace(kind="full_name") if name in self.split_names else Keep())

    @property
    def split_names(self) -> dict[str, tuple[str, str]]:
        """The given-name and family-name columns of each split name, by a label such as `first + last`."""
        parts: dict[tuple[str, str, str], str] = {}
        for name, rule in self.rules.items():
            parts.setdefault((rule.kinds[0].name, getattr(rule, "group", ""), name.rpartition(".")[0]), name)
        return {
            f"{given} + {family}": (given, family)
            for (kind, *group), given in parts.items()
            if kind == "given_name" and (family := parts.get(("family_name", group[0], group[1])))
        }

    def _join_split_names(self, fields: list[Field]) -> Iterator[Field]:
        """Yield a full-name field for each split name. Hangul names put the family name first."""
        by_name = {current.name: current for current in fields}
        for name, parts in self.split_names.items():
            given, family = (by_name.get(part) for part in parts)
            if given and family:
                family_indices = given.align_indices(family)[0]
                first = as_text(given.values).fill_null("")
                last = as_text(family.values).extend_constant("", 1).fill_null("").gather(family_indices)
                full_names = concat_strings(last, first).zip_with(
                    pl.Series(contains_hangul(last)), concat_strings(first, " ", last)
                )
                yield Field(name, full_names, given.owners)

    def _encode_cells(self, name: str, values: pl.Series) -> pl.DataFrame:
        """Return each value's `code`, and its `number` if the column `name` has a scale."""
        cells = pl.DataFrame({"code": compute_value_codes(values)})
        if scale := self.scales.get(name):
            numbers = convert_to_numbers(
                values, scale, self.get_rule(name), ranges=name in self.generalized_columns
            )
            return cells.with_columns(number=numbers)
        return cells

    def _record_values(
        self, summary: BatchSummary, source: ValueSource, values: pl.Series, indices: Indices, rows: Integers
    ) -> None:
        """Add the hashes and a sample of `values` to `summary`. `indices` maps each of `rows` to its value."""
        hashes = build_hash_frame(values, self._get_source_rule(source), self.config)
        summary.value_hashes[source].append(hashes[indices].with_columns(row=rows))
        summary.examples[source].append(values.gather_every(len(values) // _MAX_EXAMPLES_PER_CHUNK + 1))

    def _get_source_rule(self, source: ValueSource) -> Action:
        return Replace(kind=source[1]) if source[1] else self.get_rule(source[0])


def _compute_shapes(hasher: SubstringHasher) -> NDArray[np.uint32]:
    """Pack each cell's digit count, symbol count and punctuation checksum into one byte each."""
    digits, size = (
        counts.clip(max=MAX_STORED_LENGTH)
        for counts in (hasher.count_digits(*hasher.cell_bounds), hasher.text.lengths)
    )
    return np.asarray(digits << 16 | size << 8 | hasher.punctuation_checksums).astype(np.uint32)


def _find_hits(hasher: SubstringHasher, prefilter: HashPrefilter, *, search_substrings: bool) -> pl.DataFrame:
    """Return the cells that pass `prefilter` and, with `search_substrings`, the runs of words that do."""

    def filter_ranges(
        cells: Indices, starts: Indices, ends: Indices
    ) -> tuple[Indices, Indices, Indices, Hashes]:
        keys = hasher.hash_ranges(starts, ends)
        selected = np.flatnonzero(prefilter.may_contain_keys(keys))
        return cells.take(selected), starts.take(selected), ends.take(selected), keys.take(selected)

    candidates = [filter_ranges(np.arange(len(hasher.text)), *hasher.cell_bounds)]
    candidates += [
        filter_ranges(*run)
        for run in (hasher.find_word_runs(prefilter.may_contain_suffixes) if search_substrings else ())
    ]
    cells, starts, ends, keys = map(np.concatenate, zip(*candidates, strict=True))
    return pl.DataFrame(
        {
            "cell": cells,
            "key": keys,
            "length": (ends - starts).clip(max=MAX_STORED_LENGTH).astype(np.uint8),
            "digits": hasher.count_digits(starts, ends).clip(max=MAX_STORED_LENGTH).astype(np.uint8),
            "breaks": encode_word_breaks(hasher, starts, ends),
            "whole": np.arange(len(keys)) < len(candidates[0][0]),
        }
    )


def _add_row_indices(hits: pl.DataFrame, rows: Integers) -> pl.DataFrame:
    return hits.with_columns(row=rows[hits["cell"].to_numpy()])
