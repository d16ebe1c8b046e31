"""Broadcast a plan, with the files that its rules reference, to executors."""

import hashlib
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from pyspark import Broadcast, SparkContext, SparkFiles

from veu.files import read_bytes, write_atomically
from veu.plan import Plan

_MAX_MODEL_BYTES = 1 << 30


class BroadcastPlan:
    def __init__(self, plan: Plan, context: SparkContext) -> None:
        self._files: dict[str, Broadcast[bytes]] = {}

        def broadcast_file(path: str) -> str:
            content = read_bytes(Path(path), "model", limit=_MAX_MODEL_BYTES)
            if (name := f"veu-{hashlib.sha256(content).hexdigest()}") not in self._files:
                self._files[name] = context.broadcast(content)
            return name

        self._plan = _map_paths(plan, broadcast_file)

    def load_plan(self) -> Plan:
        """Write the files to Spark's temporary application directory, and return the plan with their paths."""
        directory = Path(SparkFiles.getRootDirectory())
        for name, content in self._files.items():
            if not (directory / name).exists():
                with write_atomically(directory / name, overwrite=True, private=True) as temporary_path:
                    temporary_path.write_bytes(content.value)
        return _map_paths(self._plan, lambda name: str(directory / name))


def _map_paths(plan: Plan, map_path: Callable[[str], str]) -> Plan:
    tables = {
        name: replace(
            table, columns={column: rule.with_paths(map_path) for column, rule in table.columns.items()}
        )
        for name, table in plan.tables.items()
    }
    return replace(plan, tables=tables)
