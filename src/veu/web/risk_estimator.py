"""Estimate the displayed table's risk in the background while the user edits the plan."""

from dataclasses import dataclass
from functools import partial

from veu.crypto.key import Key
from veu.plan import Anonymity, TablePlan
from veu.web.plan_editor import PlanEditor
from veu.web.risk_estimate import RiskEstimate, estimate_risk
from veu.web.sources import InputSource
from veu.web.tasks import Task


@dataclass(frozen=True)
class RiskStatus:
    """A table's most recent estimate or error."""

    estimate: RiskEstimate | None = None
    error_message: str = ""
    is_stale: bool = False
    """Whether a newer estimate is pending. If so, it has read `row_count` rows."""
    row_count: int = 0


@dataclass(frozen=True)
class _EstimateInputs:
    """Everything that an estimate depends on."""

    table: str
    plan: TablePlan
    key: Key
    anonymity: Anonymity


class RiskEstimator:
    """Runs one estimate at a time, since each reads the whole table."""

    def __init__(self, source: InputSource) -> None:
        self._origin = source
        self._last_inputs: _EstimateInputs | None = None
        self._running: tuple[_EstimateInputs, Task[RiskEstimate]] | None = None
        self._finished: dict[str, tuple[_EstimateInputs, Task[RiskEstimate]]] = {}

    def poll_status(self, editor: PlanEditor, table: str, anonymity: Anonymity) -> RiskStatus:
        """Return the status of `table`.

        An estimate starts only on the second consecutive call with the same inputs, which debounces rapid edits.
        """
        inputs = _EstimateInputs(table, editor.plan.tables[table], editor.key, anonymity)
        is_repeated, self._last_inputs = inputs == self._last_inputs, inputs
        if self._running:
            running_inputs, task = self._running
            if running_inputs != inputs:
                task.cancel()
            if not task.is_running:
                self._running = None
                if task.result or task.error_message:
                    self._finished[running_inputs.table] = running_inputs, task
        finished_inputs, finished_task = self._finished.get(table, (None, None))
        if finished_inputs != inputs and is_repeated and not self._running:
            location, typed = self._origin.location, self._origin.is_sqlite
            self._running = (
                inputs,
                Task(partial(estimate_risk, location, editor.plan, editor.key, table, anonymity, typed)),
            )
        return RiskStatus(
            finished_task.result if finished_task else None,
            self._origin.rewrite_paths(finished_task.error_message or "") if finished_task else "",
            finished_inputs != inputs,
            self._running[1].row_count if self._running else 0,
        )

    def cancel(self) -> None:
        if self._running:
            self._running[1].cancel()
