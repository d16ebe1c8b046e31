"""The state of linking two uploaded files."""

import secrets
import shlex
from dataclasses import dataclass, field
from functools import partial

import polars as pl

from veu.errors import VeuError
from veu.io import Progress
from veu.pipeline.link.pairing import LinkColumns, pair_columns, read_records
from veu.pipeline.link.run import Run, run
from veu.planning.profiling import open_and_profile_source
from veu.web.sources import UploadedSource, escape_leading_dash
from veu.web.tasks import Task


@dataclass
class LinkParty:
    """One of the two files, with its selected table and id column."""

    upload: UploadedSource
    tables: dict[str, LinkColumns]
    table: str
    id: str | None

    @staticmethod
    def from_upload(upload: UploadedSource) -> LinkParty:
        """Profile `upload` and select its first table. Raise `VeuError` if it has none."""
        with upload.rewrite_error_paths(), open_and_profile_source(upload.location) as (_, profiles):
            tables = {profile.table.name: LinkColumns.from_profile(profile) for profile in profiles}
        if not tables:
            raise VeuError(f"{upload.label}: has no tables, so there is nothing to link.")
        first = next(iter(tables))
        return LinkParty(upload, tables, first, tables[first].id)

    @property
    def side(self) -> LinkColumns:
        return self.tables[self.table]


@dataclass(frozen=True)
class LinkResult:
    run: Run
    pairs: pl.DataFrame


@dataclass
class LinkWorkflow:
    """The two parties, the fields to compare and the current run."""

    parties: dict[str, LinkParty] = field(default_factory=dict)
    """By letter: `a` and `b`."""
    fields: dict[str, list[str]] = field(default_factory=dict)
    """The columns of B for each compared column of A."""
    many_to_one: bool = False
    run: Task[LinkResult] | None = None
    id: str = ""
    """Changes with the files, so that a form rendered for earlier files is rejected."""

    def set_party(self, letter: str, party: LinkParty) -> None:
        """Replace the party `letter`, deleting its previous upload, and propose fields once both are set."""
        self.stop()
        if (previous := self.parties.get(letter)) and previous.upload is not party.upload:
            previous.upload.remove()
        self.parties[letter], self.id = party, secrets.token_hex(4)
        if len(self.parties) == 2:
            self.fields = pair_columns(self.parties["a"].side, self.parties["b"].side)

    def start(self) -> None:
        self.stop()
        self.run = Task(
            partial(_link_parties, self.parties["a"], self.parties["b"], self.fields, self.many_to_one)
        )

    def stop(self) -> None:
        if self.run:
            self.run.cancel()
        self.run = None

    def read_originals(self, letter: str, ids: list[str]) -> dict[str, list[str]]:
        """Return the compared values of the records `ids` of the party `letter`, by id."""
        party = self.parties[letter]
        columns = self.fields if letter == "b" else {name: [name] for name in self.fields}
        with party.upload.rewrite_error_paths():
            return read_records(
                party.upload.location, ids, id=party.id or "", columns=columns, table=party.table
            )

    @property
    def command(self) -> str:
        """The equivalent `veu link run` command."""
        a, b = self.parties["a"], self.parties["b"]
        arguments = [
            "veu",
            "link",
            "run",
            escape_leading_dash(a.upload.label),
            escape_leading_dash(b.upload.label),
            "pairs.csv",
        ]
        arguments += [
            "--id",
            a.id or "",
            *["--id-b", b.id or ""] * (a.id != b.id),
            "--fields",
            ",".join(self.fields),
        ]
        for name, parts in self.fields.items():
            arguments += ["--map", f"{name}={'+'.join(parts)}"] * (parts != [name])
        if len(a.tables) + len(b.tables) > 2:
            arguments += ["--table", a.table, "--table-b", b.table]
        return shlex.join(arguments + ["--many-to-one"] * self.many_to_one)


def _link_parties(
    a: LinkParty, b: LinkParty, fields: dict[str, list[str]], many_to_one: bool, progress: Progress
) -> LinkResult:
    with a.upload.rewrite_error_paths(), b.upload.rewrite_error_paths():
        result = run(
            a.upload.location,
            b.upload.location,
            id=a.id or "",
            id_b=b.id,
            fields=list(fields),
            columns_b=fields,
            table=a.table,
            table_b=b.table,
            many_to_one=many_to_one,
        )
    return LinkResult(result, result.scored_pairs)
