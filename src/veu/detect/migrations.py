"""Recognize a schema migration tool's history table, which an application compares with its own files."""

import re
from collections.abc import Iterable

_TABLE_NAME = re.compile(
    r"(?i)migration|(?:database|liquibase)changelog|schema_?(?:history|version)|sequelizemeta"
)
_COLUMN_NAMES = frozenset(
    """
    id name app author filename dateexecuted orderexecuted exectype md5sum description comments tag liquibase
    contexts labels deployment_id version type script checksum installed_rank installed_by installed_on
    execution_time success applied applied_at applied_on batch migration migration_name migration_time migrationid
    productversion timestamp executed_at run_on inserted_at started_at finished_at rolled_back_at logs
    applied_steps_count dirty
    """.split()
)


def is_migration_history(table: str, column_names: Iterable[str]) -> bool:
    """Return whether both the name `table` and all of `column_names` are those of a migration history."""
    return bool(_TABLE_NAME.search(table)) and all(name.lower() in _COLUMN_NAMES for name in column_names)
