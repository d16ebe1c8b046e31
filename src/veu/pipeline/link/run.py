"""`veu link run`: infer a schema, encode and match, for one party that holds both tables."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from veu.crypto.key import Key
from veu.files import is_same_file, write_atomically
from veu.linkage.schema import Schema
from veu.pipeline.link import schema as schema_command
from veu.pipeline.link.encode import Columns, encode
from veu.pipeline.link.evaluate import Evaluation, evaluate
from veu.pipeline.link.ids import write_ids
from veu.pipeline.link.match import Links, match
from veu.pipeline.link.tables import Data


@dataclass(frozen=True)
class Run:
    """The result of `run`."""

    schema: Schema
    links: Links
    ids_a: pl.DataFrame = field(repr=False)
    ids_b: pl.DataFrame = field(repr=False)

    @property
    def pairs(self) -> pl.DataFrame:
        """`id_a` and `id_b`, as text."""
        return self._id_pairs.sort(pl.all())

    @property
    def scored_pairs(self) -> pl.DataFrame:
        """The pairs in ascending order of match probability, `chance`. It is exact, so keep it private."""
        matching = self.links.matching
        return self._id_pairs.with_columns(chance=matching.probabilities[matching.is_link]).sort(
            "chance", "id_a", "id_b"
        )

    @property
    def _id_pairs(self) -> pl.DataFrame:
        return self.links.pairs.select(
            pl.col(f"handle_{side}").replace_strict(ids["handle"], ids["id"]).alias(f"id_{side}")
            for side, ids in (("a", self.ids_a), ("b", self.ids_b))
        )

    def evaluate(self, truth: Data = None) -> Evaluation:
        """Return the evaluation of `links`, with quality measures if the known pairs `truth` are given."""
        return evaluate(self.links, truth, self.ids_a, self.ids_b)

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write `pairs` to the CSV file `path`, with mode 0600."""
        with write_atomically(Path(path), overwrite=overwrite) as temporary_path:
            write_ids(self.pairs, temporary_path)


def run(
    a: Data,
    b: Data,
    *,
    id: str,
    id_b: str | None = None,
    fields: Sequence[str] = (),
    schema: Schema | None = None,
    columns_b: Columns | None = None,
    table: str | None = None,
    table_b: str | None = None,
    many_to_one: bool = False,
) -> Run:
    """Link the tables `a` and `b` with an ephemeral key. If they are the same table, find its duplicates.

    `id_b` and `table_b` default to `id` and `table`. `schema` defaults to one inferred from `fields` of `a`, and
    `columns_b` maps its fields to columns of `b`.
    """
    table_b = table_b or table
    schema = schema or schema_command.schema(a, fields=fields, table=table)
    key = Key.generate("linkage")
    encoded_a = encode(a, schema, key, id=id, table=table)
    if _is_same_source(a, b) and table == table_b and not columns_b:
        encoded_b = encoded_a
    else:
        encoded_b = encode(b, schema, key, id=id_b or id, columns=columns_b, table=table_b)
    return Run(
        schema,
        match(encoded_a.encodings, encoded_b.encodings, many_to_one=many_to_one),
        encoded_a.ids,
        encoded_b.ids,
    )


def _is_same_source(a: Data, b: Data) -> bool:
    if isinstance(a, str | os.PathLike) and isinstance(b, str | os.PathLike):
        return os.fspath(a) == os.fspath(b) or is_same_file(Path(a), Path(b))
    return a is b
