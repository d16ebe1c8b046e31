"""`veu dp query`: compute a differentially private statistic."""

from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from veu.dp.budget import Budget, BudgetStatement
from veu.dp.privacy import format_privacy_cost
from veu.dp.query import ALPHA, Query, QueryEvaluator
from veu.dp.sampler import load_opendp
from veu.io import Layout
from veu.io.parallel import map_in_parallel
from veu.pipeline.dp.reading import open_query_input
from veu.planning.noise import get_decimal_mark
from veu.text.numbers import DecimalSeparator


@dataclass(frozen=True)
class QueryResult:
    """The noisy result of `query`, and the budget's statement after the charge."""

    table: pl.DataFrame
    query: Query
    budget: BudgetStatement | None

    @property
    def notes(self) -> list[str]:
        """The messages that state the privacy guarantee and its limits."""
        query = self.query
        contribution_limit = (
            f"{query.rows_each} of their rows"
            + f" in each of {query.groups_each} of their groups" * bool(query.by)
        )
        notes = [
            f"Privacy for adding or removing a person: {format_privacy_cost(query.privacy.epsilon, query.delta_used)}. "
            "Repeated releases add up.",
            f"A person counts with at most {contribution_limit}, chosen at random"
            + ", and values are clamped to the bounds" * bool(query.bounds)
            + f". Each interval holds the exact answer for those rows {1 - ALPHA:.0%} of the time.",
            "Malformed rows, and rows that lack the person or the number, are left out without a warning.",
        ]
        notes += ["Groups with few people are left out."] * query.has_undeclared_groups
        return notes + [f"Budget: {self.budget}."] * bool(self.budget)


def answer_query(
    location: str | Path,
    query: Query,
    table: str | None,
    decimal: DecimalSeparator | None,
    budget: Budget | None,
    layout: Layout,
) -> QueryResult:
    """Answer `query` on `table`, read by the declared `layout`, and charge it to `budget`.

    Raises `VeuError`, with nothing spent, if the source cannot be opened or `budget` is insufficient.
    """
    load_opendp()
    with open_query_input(location, table, query.columns, layout) as query_input:
        query = replace(query, decimal=decimal or get_decimal_mark(query_input.layout))
        evaluator, prepared_batches = QueryEvaluator(query), list[tuple[pl.DataFrame, pl.DataFrame]]()
        map_in_parallel(query_input.batches, evaluator.prepare_batch, prepared_batches.append)
    release = " ".join(filter(None, [query.statistic, query.column, *(f"by {name}" for name in query.by)]))
    statement = budget.spend(release, query.privacy.epsilon, query.delta_used) if budget else None
    return QueryResult(evaluator.compute_result(prepared_batches), query, statement)
