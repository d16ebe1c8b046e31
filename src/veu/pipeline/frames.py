"""`scan`, `mask` and `unmask` for in-memory pandas, Polars and Arrow tables."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from veu.crypto.key import Key
from veu.detect.classifiers import Detector
from veu.io.as_text import convert_columns_to_text
from veu.io.memory.adapters import create_adapter
from veu.io.memory.table import MemoryTable
from veu.io.sink import TableTask, TableTransform, TableWriter
from veu.pipeline.loop import copy_table
from veu.pipeline.transform import create_transform, fit_anonymizers
from veu.pipeline.unmasking import create_unmasker
from veu.plan import Anonymity, Plan
from veu.planning.binding import prepare_table_plan, scan_source, scan_table
from veu.planning.compiled_plan import MaskOptions, compile_plan
from veu.planning.inference import Scan
from veu.planning.positions import hide_names_in_errors
lazy from veu.io.shuffling import compute_row_ranks


def scan(data: Any, *, detector: Detector | None = None, keep_names: bool = False) -> Scan:
    """Classify each column of a table, file or directory. The result's `plan` can be edited and saved.

    A header or name that identifies a person is given by position, unless `keep_names` declares that none does.
    """
    if isinstance(data, str | os.PathLike):
        return scan_source(os.fspath(data), detector, keep_names=keep_names)
    return scan_table(MemoryTable(create_adapter(data).frame), detector, keep_names=keep_names)


def mask[Data](
    data: Data,
    plan: Plan | None = None,
    key: Key | None = None,
    *,
    profile: str | None = None,
    k: int = 1,
    l: int = 1,  # noqa: E741
    quasi: Sequence[str] | None = None,
    sensitive: Sequence[str] | None = None,
    person: Sequence[str] | None = None,
    hierarchies: Mapping[str, Any] | None = None,
) -> Data:
    """Return a pseudonymised copy of `data`, of the same type. Without a `key`, use an ephemeral one.

    The options are those of `veu mask`. A hierarchy is a table of values, each followed by increasingly general groups.
    """
    adapter = create_adapter(data)
    table = MemoryTable(adapter.frame)
    anonymity = Anonymity.from_settings(k=k, l=l, quasi=quasi, sensitive=sensitive, person=person)
    hierarchy_frames = {
        name: convert_columns_to_text(create_adapter(hierarchy).frame)
        for name, hierarchy in (hierarchies or {}).items()
    }
    plan = prepare_table_plan(table, plan)
    plan.verify_key(key)
    with hide_names_in_errors([table]):
        compiled = compile_plan(
            plan, [table], key or Key.generate(), MaskOptions(profile, anonymity, hierarchy_frames)
        ).with_value_index([table])
    transform = create_transform(compiled, table, fit_anonymizers(compiled, [table]).get(table.name))
    if transform.shuffle_key:
        # The adapter also moves the caller's own columns, which it returns if unchanged.
        adapter = adapter.reorder_rows(
            compute_row_ranks(transform.shuffle_key, 0, table.rows.height).argsort()
        )
    result: Data = adapter.rebuild_table(_transform_rows(adapter.frame, transform))
    return result


def unmask[Data](data: Data, plan: Plan, key: Key) -> Data:
    """Undo `encrypt`, `rekey` and permuted identifiers. Raise `VeuError` if `plan` pins another key.

    A warning names the columns that stay masked, and says if the key could not be verified.
    """
    adapter = create_adapter(data)
    table = MemoryTable(adapter.frame)
    masker = create_unmasker(table, plan, key)
    result: Data = adapter.rebuild_table(_transform_rows(table.rows, TableTransform(masker.unmask)))
    return result


def _transform_rows(rows: pl.DataFrame, transform: TableTransform) -> pl.DataFrame:
    batches: list[pl.DataFrame] = []
    copy_table(TableWriter(TableTask(MemoryTable(rows), transform), batches.append))
    return pl.concat(batches, how="vertical_relaxed")
