"""`veu link evaluate`: measure linkage quality and exposure to frequency analysis."""

import os
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import polars as pl

from veu.arrays import Indices
from veu.errors import VeuError
from veu.files import write_atomically
from veu.i18n import Translator
from veu.linkage.encodings import Encodings, format_handles
from veu.linkage.exposure import Exposure, measure_exposure
from veu.linkage.matching import RecordPairs
from veu.linkage.plot import plot_match_probabilities
from veu.linkage.quality import Quality, measure_quality
from veu.pipeline.link.ids import read_ids
from veu.pipeline.link.match import Links
from veu.pipeline.link.tables import Data, read_text_columns


@dataclass(frozen=True)
class Evaluation:
    """The result of `evaluate`."""

    quality: Quality | None
    """None without known pairs."""
    exposure_a: Exposure
    exposure_b: Exposure
    plot: str = field(repr=False)
    """The text of an SVG file."""

    def save_plot(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        with write_atomically(Path(path), overwrite=overwrite) as temporary_path:
            temporary_path.write_text(self.plot, encoding="utf-8")


def evaluate(links: Links, truth: Data = None, ids_a: Data = None, ids_b: Data = None) -> Evaluation:
    """Return the exposure of both encodings, a plot of match probabilities and, given `truth`, the linkage
    quality.

    `truth` has the columns `id_a` and `id_b`, which `ids_a` and `ids_b` map to handles. Raise `VeuError` if
    `truth` is given without both, or if they do not belong to `links`.
    """
    matching, quality, is_correct = links.matching, None, None
    if truth is not None:
        known = _read_known_pairs(links, truth, ids_a, ids_b)
        record_count = len(links.a)
        pair_count = (
            record_count * (record_count - 1) // 2
            if links.is_within_one_file
            else record_count * len(links.b)
        )
        quality, is_correct = (
            measure_quality(matching, known, pair_count),
            np.isin(matching.best.codes, known.codes),
        )
    exposures = measure_exposure(links.a.filters), measure_exposure(links.b.filters)
    return Evaluation(
        quality, *exposures, plot_match_probabilities(matching.probabilities, is_correct, Translator())
    )


def _read_known_pairs(links: Links, truth: Data, ids_a: Data, ids_b: Data) -> RecordPairs:
    """Return the pairs in `truth` as row indices into the encodings of `links`."""
    if ids_a is None or ids_b is None:
        raise VeuError(
            "Known pairs are ids, and links are handles. Give --ids-a and --ids-b to map ids to handles."
        )
    known = read_text_columns(truth, "id_a", "id_b", advice="Known pairs need the columns id_a and id_b.")
    rows_a, rows_b = (
        _find_row_indices(known["id_a"], read_ids(ids_a), links.a),
        _find_row_indices(known["id_b"], read_ids(ids_b), links.b),
    )
    if links.is_within_one_file:
        return RecordPairs.from_one_file(rows_a, rows_b)
    return RecordPairs.union(RecordPairs(rows_a, rows_b))


def _find_row_indices(requested_ids: pl.Series, ids: pl.DataFrame, encodings: Encodings) -> Indices:
    """Return the row index in `encodings` of each of `requested_ids`, a column named `id_a` or `id_b`.

    Raise `VeuError` if `ids` has a handle that `encodings` lacks, or lacks a requested id.
    """
    side = requested_ids.name[-1]
    rows = ids["handle"].replace_strict(
        format_handles(encodings.handles), np.arange(len(encodings)), default=None
    )
    if rows.has_nulls():
        raise VeuError(
            f"--ids-{side} does not belong to the encodings {side.upper()}. "
            "Each run of `veu link encode` draws new handles: give the two files of one run."
        )
    rows = requested_ids.replace_strict(ids["id"], rows, default=None, return_dtype=pl.Int64)
    if rows.has_nulls():
        raise VeuError(
            f"Known pair {rows.is_null().arg_true()[0] + 1:,} has an {requested_ids.name} "
            f"that is not in file {side.upper()}. "
            "Check that the files are in the right order, and that the ids have the same format."
        )
    return rows.to_numpy()
