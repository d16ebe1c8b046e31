"""The schema as pg_dump writes it, without objects that connect to other servers or need a superuser."""

import os
import re
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from veu.errors import VeuError
from veu.io.databases.errors import format_skip_message
from veu.io.databases.postgres.connection import PostgresConnection
from veu.io.databases.postgres.relay import run_in_transaction

# Where Debian, Red Hat and Homebrew keep the programs of each version.
_PROGRAM_DIRECTORIES = (
    "/usr/lib/postgresql/{}/bin",
    "/usr/pgsql-{}/bin",
    "/opt/homebrew/opt/postgresql@{}/bin",
)
_ENTRY = re.compile(r"^(\d+); (\d+) (\d+) (.*)\n(?:;\s+depends on:(.*)\n)?", re.MULTILINE)
# Comments, quoted text and function bodies are matched first, so that only top-level statements are rewritten.
_SCRIPT_TOKEN = re.compile(
    r"""--[^\n]*|'[^']*'|"[^"]*"|(?P<tag>\$(?:[^\W\d]\w*)?\$).*?(?P=tag)"""
    # `Connection` has set search_path, and transaction_timeout where the server has it.
    r"|^(?P<removed>\\(?:un)?restrict \w+|SET transaction_timeout = 0;"
    r"|SELECT pg_catalog\.set_config\('search_path'[^\n]*)$"
    r"|^(?P<set>SET )",
    re.MULTILINE | re.DOTALL,
)
# Only an extension's owner may comment on it, and it brings its comment with it.
_EXCLUDED_TITLES = ("USER MAPPING ", "COMMENT - EXTENSION ")
_REMOTE_REASON = "it connects to another server"
_EXCLUDED_OBJECTS_QUERY = f"""
    SELECT tableoid, oid, 'Foreign server ' || srvname || ', with its user mappings and tables', '{_REMOTE_REASON}'
    FROM pg_foreign_server
    UNION ALL SELECT tableoid, oid, 'Foreign-data wrapper ' || fdwname, '{_REMOTE_REASON}' FROM pg_foreign_data_wrapper
    UNION ALL SELECT refclassid, refobjid, NULL, NULL FROM pg_depend
    WHERE classid = 'pg_foreign_data_wrapper'::regclass AND deptype = 'e'
    UNION ALL SELECT 0, 0, 'Subscription ' || subname, '{_REMOTE_REASON}' FROM pg_subscription
    WHERE subdbid = (SELECT oid FROM pg_database WHERE datname = current_database())
    UNION ALL SELECT 0, 0, 'Publication ' || pubname, 'it feeds another server' FROM pg_publication
    UNION ALL SELECT tableoid, oid, 'Event trigger ' || evtname, 'only a superuser may create one'
    FROM pg_event_trigger
    UNION ALL SELECT 0, 0, 'Large objects', 'veu cannot tell whose they are'
    WHERE EXISTS (SELECT FROM pg_largeobject_metadata)
"""


@dataclass(frozen=True)
class SchemaScripts:
    """The SQL scripts to run before and after the rows are loaded."""

    pre_data: str
    """Types, functions, tables and views."""
    post_data: str
    """Indexes, constraints and triggers, and the refreshing of materialized views."""
    skipped: list[str]


def describe_excluded_objects(source: PostgresConnection) -> list[str]:
    """Return a message for each object in `source` that is never copied."""
    return [
        format_skip_message(subject, reason)
        for _, _, subject, reason in source.execute(_EXCLUDED_OBJECTS_QUERY)
        if subject
    ]


def find_program_directory(source: PostgresConnection) -> Path:
    """Return the directory of pg_dump and pg_restore, preferably of the server's version.

    Raise `VeuError` if pg_dump is not on the PATH.
    """
    major = source.version // 10_000
    search_path = os.pathsep.join(template.format(major) for template in _PROGRAM_DIRECTORIES)
    on_path = shutil.which("pg_dump")
    if not on_path:
        raise VeuError(
            f"pg_dump is not on the PATH, and veu needs it to copy a schema. Install PostgreSQL {major}'s client "
            f"programs (on Debian: apt-get install postgresql-client-{major})."
        )
    return Path(shutil.which("pg_dump", path=search_path) or on_path).parent


def read_definitions(source: PostgresConnection) -> SchemaScripts:
    """Dump the schema of `source`. Raise `VeuError` if pg_dump or pg_restore fails."""
    directory, url = find_program_directory(source), source.url

    def run_program(program: str, *arguments: str, stdin: bytes = b"") -> bytes:
        command: list[str | Path] = [directory / program, *arguments]
        try:
            if program == "pg_dump":
                process = run_in_transaction(source, command)
            else:
                process = subprocess.run(command, input=stdin, capture_output=True)
        except OSError as error:
            raise VeuError(
                f"{directory / program}: cannot be run ({error.strerror or error}). "
                "Install PostgreSQL's client programs."
            ) from None
        if process.returncode:
            raise VeuError(f"{url}: {program} failed: {_describe_failure(process.stderr)}")
        return process.stdout

    # The archive stays in memory, since a user mapping in it may hold a password.
    archive = run_program(
        "pg_dump",
        *("--format=custom", "--section=pre-data", "--section=post-data"),
        *("--no-subscriptions", "--no-publications", "--no-blobs", "--no-privileges", "--no-security-labels"),
        *("--encoding=UTF8", "--no-password"),
    )
    contents = run_program("pg_restore", "--list", "--verbose", stdin=archive).decode()
    entries, skipped = _filter_entries(
        contents, {(catalog, oid) for catalog, oid, *_ in source.execute(_EXCLUDED_OBJECTS_QUERY) if oid}
    )
    with tempfile.TemporaryDirectory() as temporary_directory:
        list_path = Path(temporary_directory, "entries")
        list_path.write_text("".join(f"{entry};\n" for entry in entries))
        options = (f"--use-list={list_path}", "--no-owner", "--no-privileges", "--no-tablespaces", "--file=-")
        before, after = (
            _make_settings_local(
                run_program("pg_restore", f"--section={section}", *options, stdin=archive).decode()
            )
            for section in ("pre-data", "post-data")
        )
    # The copy's owner may be subject to its policies, and must still be able to refresh its views.
    after = after.replace("SET LOCAL row_security = off;", "SET LOCAL row_security = on;", 1)
    return SchemaScripts(before, after, skipped)


def _make_settings_local(script: str) -> str:
    """Return pg_restore's `script` without psql's commands, and with settings that end with the transaction."""
    return _SCRIPT_TOKEN.sub(
        lambda token: "" if token["removed"] else "SET LOCAL " if token["set"] else token[0], script
    )


def _filter_entries(contents: str, excluded: set[tuple[int, int]]) -> tuple[list[str], list[str]]:
    """Return the archive entries to restore, and a message for each view that depends on an `excluded` object."""
    entries = _ENTRY.findall(contents)
    removed = {
        entry
        for entry, catalog, oid, title, _ in entries
        if (int(catalog), int(oid)) in excluded or title.startswith(_EXCLUDED_TITLES)
    }
    skipped = []
    while dependents := [
        row for row in entries if row[0] not in removed and removed.intersection(row[4].split())
    ]:
        removed.update(row[0] for row in dependents)
        views = (re.match(r"(?:MATERIALIZED )?VIEW (?!DATA )(\S+) (.*) \S+$", row[3]) for row in dependents)
        skipped += [
            format_skip_message(f"View {view[1]}.{view[2]}", "it reads a foreign table")
            for view in views
            if view
        ]
    return [row[0] for row in entries if row[0] not in removed], skipped


def _describe_failure(stderr: bytes) -> str:
    """Return the reason in `stderr`, with advice. A schema-only dump quotes object names, never cells."""
    message = stderr.decode(errors="replace").partition("\n")[0].partition("error: ")[2]
    if "version mismatch" in message:
        return "it is older than the server. Install client programs of the server's version."
    return f"{message}. This user must be able to read every table's definition, as pg_read_all_data may."
