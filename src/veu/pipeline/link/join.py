"""`veu link release` and `veu link join`: build the joined table from the linked pairs."""

import secrets

import numpy as np
import polars as pl

from veu.crypto.key import Key
from veu.errors import VeuError
from veu.io.memory.table import MemoryTable
from veu.io.table import make_unique_names
from veu.pipeline.frames import mask
from veu.pipeline.link.ids import read_ids, validate_ids
from veu.pipeline.link.tables import Data, open_link_input, read_text_columns
from veu.plan import Plan
from veu.planning.audiences import rekey_row_ids
from veu.planning.binding import prepare_table_plan
from veu.text.typed import as_text

_SAME_RUN_HINT = (
    "Each run of `veu link encode` draws new handles, so all the files must come from the same runs."
)


def release(
    data: Data, pairs: Data, *, id: str, ids: Data, plan: Plan | None = None, table: str | None = None
) -> pl.DataFrame:
    """Return the records of `data` that are in `pairs`, masked with an ephemeral key, with `handle` replacing
    `id`.

    `ids` is the handle-to-id table from `encode`, and `plan` defaults to a scan's. Raise `VeuError` if no pair has
    a handle in `ids`, or if `data` lacks a linked id.
    """
    linked, handles = _read_pairs(pairs), read_ids(ids)
    handles = handles.filter(pl.col("handle").is_in(pl.concat(linked.get_columns()).implode()))
    if linked.height and handles.is_empty():
        raise VeuError(f"None of the pairs has a handle from these ids. {_SAME_RUN_HINT}")
    with open_link_input(data, table, expected_column=id) as source:
        id = source.resolve_column(id, "Name the column of record ids with --id.")
        rows = source.read_all_rows()
    source_ids = validate_ids(as_text(rows[id]), source.label)
    if missing_count := (~handles["id"].is_in(source_ids.implode())).sum():
        raise VeuError(
            f"{source.label}: lacks {missing_count:,} of the linked ids. Give the source and --id that were encoded."
        )
    if not plan:
        # Any other row key would re-identify the person to anyone with access to the owner's system.
        plan = rekey_row_ids(prepare_table_plan(MemoryTable(rows), None), "", [MemoryTable(rows)])
    masked = mask(rows, plan, Key.generate()).drop(id, strict=False)
    masked.columns = make_unique_names(["handle", *masked.columns])[1:]
    handle = source_ids.replace_strict(handles["id"], handles["handle"], default=None, return_dtype=pl.String)
    return pl.DataFrame([handle.alias("handle"), *masked]).drop_nulls("handle").sort("handle")


def join(pairs: Data, a: Data, b: Data) -> pl.DataFrame:
    """Return a row for each of `pairs`: a random `id`, then the columns of the releases as `a_...` and `b_...`.

    Rows with the same record of `b` are one person and have the same id. Raise `VeuError` if a release lacks a
    handle in `pairs`.
    """
    rows = _read_pairs(pairs)
    for side, data in (("a", a), ("b", b)):
        with open_link_input(data, expected_column="handle") as source:
            handle = source.resolve_column("handle", "Give what `veu link release` wrote.")
            released = source.read_all_rows().rename({handle: "handle"})
        handles = validate_ids(as_text(released["handle"]), source.label)
        if missing_count := (~rows[f"handle_{side}"].is_in(handles.implode())).sum():
            raise VeuError(
                f"{source.label}: lacks {missing_count:,} of the pairs' handle_{side}. "
                f"Give A before B. {_SAME_RUN_HINT}"
            )
        released = released.with_columns(handles).rename(f"{side}_{{}}".format)
        rows = rows.join(released, left_on=f"handle_{side}", right_on=f"{side}_handle")
    person_indices = rows["handle_b"].rank("dense").to_numpy().astype(np.int64) - 1
    new_ids = np.random.default_rng(secrets.randbits(256)).permutation(person_indices.max(initial=-1) + 1) + 1
    return pl.DataFrame([pl.Series("id", new_ids[person_indices]), *rows.drop("handle_a", "handle_b")]).sort(
        "id"
    )


def _read_pairs(pairs: Data) -> pl.DataFrame:
    return read_text_columns(
        pairs, "handle_a", "handle_b", advice="Give the pairs that `veu link match` wrote."
    )
