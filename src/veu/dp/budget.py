"""The privacy budget file, which accumulates the cost of all releases about the same people.

It is a SQLite database, for its locks and its journal: concurrent runs are serialized, and a crash loses no charge.

A total is stated under one definition of adjacent data sets. A query's guarantee is for adding or removing a person.
A noised column or score has none of that kind, since its rows are listed: its guarantee is for changing a person's
values. A change is a removal and an addition, so a budget that holds both kinds converts its queries.
"""

import math
import os
import sqlite3
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path
from typing import Literal, Self

import msgspec

from veu.dp.privacy import Privacy, format_privacy_cost
from veu.errors import VeuError
from veu.files import write_atomically

type Adjacency = Literal["add_or_remove", "change"]

VERSION = 2
_ADJACENCY_LABELS: dict[Adjacency, str] = {
    "add_or_remove": "adding or removing a person",
    "change": "changing a person's values",
}
_MAX_AMOUNT = 10**100
_MAX_EXPONENT = 700  # `math.exp` overflows above 709.
_APPLICATION_ID = int.from_bytes(b"veuB")
_LOCK_TIMEOUT_SECONDS = 60
_SCHEMA = f"""
    PRAGMA application_id = {_APPLICATION_ID};
    PRAGMA user_version = {VERSION};
    CREATE TABLE allowance (epsilon TEXT NOT NULL, delta TEXT NOT NULL);
    CREATE TABLE spending (
        time TEXT NOT NULL, release TEXT NOT NULL, part TEXT NOT NULL, epsilon TEXT NOT NULL, delta TEXT NOT NULL,
        adjacency TEXT
    );
"""


@dataclass(frozen=True)
class BudgetCharge:
    """The privacy cost of one release."""

    release: str
    epsilon: float
    delta: float = 0.0
    part: str = ""
    """The name of a disjoint partition of the people. Empty if the release may cover anybody."""
    time: str = ""
    adjacency: Adjacency = "add_or_remove"
    """The definition under which `epsilon` and `delta` hold."""

    def convert_to_change(self) -> Self:
        """Return the cost of changing a person's values: by group privacy, 2ε and (1 + exp(ε))δ."""
        if self.adjacency == "change":
            return self
        delta = min(1.0, self.delta + _scale_delta(self.delta, self.epsilon))
        return replace(self, epsilon=2 * self.epsilon, delta=delta, adjacency="change")


@dataclass(frozen=True)
class BudgetStatement:
    """A budget's limit, as (epsilon, delta), and the charges recorded against it."""

    limit: tuple[Decimal, Decimal]
    charges: Sequence[BudgetCharge]

    @property
    def adjacency(self) -> Adjacency:
        """The definition that every release satisfies, under which `costs` and the total are stated."""
        has_change = any(charge.adjacency == "change" for charge in self.charges)
        return "change" if has_change else "add_or_remove"

    @property
    def costs(self) -> Sequence[BudgetCharge]:
        """The charges, each converted to `adjacency`."""
        if self.adjacency == "change":
            return [charge.convert_to_change() for charge in self.charges]
        return self.charges

    @property
    def spent(self) -> tuple[Decimal, Decimal]:
        """The total (epsilon, delta): sequential composition within a partition, and the maximum across partitions."""

        def compute_total(parameter: str) -> Decimal:
            parts: dict[str, Decimal] = defaultdict(Decimal)
            for charge in self.costs:
                parts[charge.part] += Decimal(repr(getattr(charge, parameter)))
            return parts.pop("", Decimal()) + max(parts.values(), default=Decimal())

        return compute_total("epsilon"), compute_total("delta")

    @property
    def is_overspent(self) -> bool:
        return any(spent > allowed for spent, allowed in zip(self.spent, self.limit, strict=True))

    def __str__(self) -> str:
        totals = (
            f"{format_privacy_cost(*map(float, self.spent))} spent of "
            f"{format_privacy_cost(*map(float, self.limit))}"
        )
        return f"{totals}, for {_ADJACENCY_LABELS[self.adjacency]}" if self.charges else totals


class _CorruptBudgetError(Exception):
    """The file is a valid SQLite database, but its content is not a budget's."""


class Budget:
    """The budget file at `path`. Charges are recorded against the partition `part`."""

    def __init__(self, path: str | os.PathLike[str], part: str = "") -> None:
        self.path, self.part = Path(path), part

    def create(self, epsilon: float, delta: float = 0.0) -> None:
        """Create the file with a limit of `epsilon` and `delta`. Raise `VeuError` if it exists or they are invalid."""
        Privacy(epsilon, delta)  # Validates epsilon and delta.
        if os.path.lexists(self.path):
            raise VeuError(f"{self.path}: already exists, and a budget is never reset. Choose another name.")
        with (
            write_atomically(self.path) as temporary_path,
            self._translate_errors(),
            closing(sqlite3.connect(temporary_path)) as database,
            database,
        ):
            database.executescript(_SCHEMA)
            database.execute("INSERT INTO allowance VALUES (?, ?)", (repr(epsilon), repr(delta)))

    def read_statement(self) -> BudgetStatement:
        """Return the limit and the charges. Raise `VeuError` if the file is missing, corrupt or locked."""
        with self._open_transaction() as database:
            return _read_statement(database)

    def spend(
        self, release: str, epsilon: float, delta: float = 0.0, adjacency: Adjacency = "add_or_remove"
    ) -> BudgetStatement:
        """Record a release whose `epsilon` and `delta` hold under `adjacency`, and return the new statement.

        Call it before making the release. Raises `VeuError`, and records nothing, if the allowance would be exceeded.
        """
        time = datetime.now(UTC).isoformat(timespec="seconds")
        new_charge = BudgetCharge(release, epsilon, delta, self.part, time, adjacency)
        with self._open_transaction() as database:
            before = _read_statement(database)
            after = BudgetStatement(before.limit, [*before.charges, new_charge])
            if after.is_overspent:
                is_mixed = len({charge.adjacency for charge in after.charges}) > 1
                raise VeuError(
                    f"{self.path}: {before}, so it cannot pay {format_privacy_cost(epsilon, delta)}: the "
                    "total would be "
                    f"{format_privacy_cost(*map(float, after.spent))}"
                    + ", since a query costs twice its ε in a budget with noised columns or scores" * is_mixed
                    + ". Nothing was released or spent."
                )
            if _get_pragma(database, "user_version") == 1:
                database.execute("ALTER TABLE spending ADD COLUMN adjacency TEXT")
                database.execute(f"PRAGMA user_version = {VERSION}")
            row = (time, release, new_charge.part, repr(epsilon), repr(delta), adjacency)
            database.execute("INSERT INTO spending VALUES (?, ?, ?, ?, ?, ?)", row)
        return after

    @contextmanager
    def _open_transaction(self) -> Iterator[sqlite3.Connection]:
        """Yield a connection that holds the write lock, after validating the file's application id and version."""
        if not self.path.is_file():
            raise VeuError(f"{self.path}: no such budget. Make one with `veu dp budget FILE --epsilon E`.")
        with (
            self._translate_errors(),
            closing(sqlite3.connect(self.path, timeout=_LOCK_TIMEOUT_SECONDS)) as database,
            database,
        ):
            database.execute("BEGIN IMMEDIATE")
            if _get_pragma(database, "application_id") != _APPLICATION_ID:
                raise _CorruptBudgetError
            if _get_pragma(database, "user_version") > VERSION:
                raise VeuError(f"{self.path}: this budget was made by a newer veu. Upgrade veu to use it.")
            yield database

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        """Convert SQLite errors and corrupt content to `VeuError`."""
        try:
            yield
        except sqlite3.ProgrammingError:  # A bug in veu, although it is a `DatabaseError`.
            raise
        except sqlite3.OperationalError as error:
            raise VeuError(
                f"{self.path}: the budget cannot be used ({error}). Nothing was released."
            ) from None
        # SQLite's message about a corrupt schema quotes it, and may not be valid UTF-8.
        except sqlite3.DatabaseError, UnicodeDecodeError, _CorruptBudgetError:
            raise VeuError(
                f"{self.path}: not a veu budget, or a damaged one. Nothing was released."
            ) from None


def is_budget_file(path: Path) -> bool:
    """Return whether `path` is a budget file, judged by the application id in its SQLite header."""
    try:
        with path.open("rb") as file:
            return file.read(72)[68:] == _APPLICATION_ID.to_bytes(4)
    except OSError:
        return False


def _get_pragma(database: sqlite3.Connection, name: str) -> int:
    return int(database.execute(f"PRAGMA {name}").fetchone()[0])


def _read_statement(database: sqlite3.Connection) -> BudgetStatement:
    adjacency_column = "NULL" if _get_pragma(database, "user_version") == 1 else "adjacency"
    allowances = database.execute("SELECT epsilon, delta FROM allowance").fetchall()
    rows = database.execute(
        f"SELECT release, epsilon, delta, part, time, {adjacency_column} FROM spending ORDER BY rowid"
    ).fetchall()
    try:
        ((epsilon, delta),) = msgspec.convert(allowances, tuple[tuple[Decimal, Decimal]])
        rows = msgspec.convert(rows, list[tuple[str, Decimal, Decimal, str, str, Adjacency | None]])
    except msgspec.ValidationError:
        raise _CorruptBudgetError from None
    return BudgetStatement(
        (_validate_amount(epsilon), _validate_amount(delta)), [_parse_charge(*row) for row in rows]
    )


def _parse_charge(
    release: str, epsilon: Decimal, delta: Decimal, part: str, time: str, adjacency: Adjacency | None
) -> BudgetCharge:
    """Return a row's cost. `adjacency` is None in a row that version 1 wrote, whose `release` then determines it."""
    charge = BudgetCharge(
        release, float(_validate_amount(epsilon)), float(_validate_amount(delta)), part, time
    )
    if adjacency:
        return replace(charge, adjacency=adjacency)
    if release.startswith(("noise in ", "scores: ")):
        return replace(charge, adjacency="change")
    if " by " in release:
        # Version 1's threshold for undeclared groups was too low by 1, which multiplies delta by up to exp(ε / 2).
        return replace(charge, delta=_scale_delta(charge.delta, charge.epsilon / 2))
    return charge


def _scale_delta(delta: float, exponent: float) -> float:
    """Return `delta * exp(exponent)`, capped at 1."""
    return min(1.0, delta * math.exp(exponent)) if exponent < _MAX_EXPONENT else float(delta > 0)


def _validate_amount(amount: Decimal) -> Decimal:
    """Return `amount` if valid. A negative charge would refund budget, and an infinite limit would never be reached."""
    if not (amount.is_finite() and 0 <= amount < _MAX_AMOUNT):
        raise _CorruptBudgetError
    return amount
