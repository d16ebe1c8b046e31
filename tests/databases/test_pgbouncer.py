"""veu works through a connection pooler, and leaves no session state on its server connections."""

from contextlib import closing
from dataclasses import replace

import pytest

import veu
from veu import VeuError
from veu.database_url import DatabaseUrl
lazy from veu.io.databases.postgres.connection import PostgresConnection
lazy from veu.io.databases.postgres.relay import run_in_transaction

# The function makes pg_dump prepare a statement, and has lines that look like those of pg_restore's header.
SCHEMA = """
CREATE TABLE people (id serial PRIMARY KEY, email text CHECK (email <> ''), note text DEFAULT 'it''s
SET a = 1;');
COMMENT ON TABLE people IS 'a $$ and a " and a --';
CREATE FUNCTION clear_emails() RETURNS void LANGUAGE sql AS $body$
SET transaction_timeout = 0;
SELECT pg_catalog.set_config('search_path', '', false);
UPDATE people -- $$ isn't the end
SET email = NULL $body$;
INSERT INTO people (email) VALUES ('zebulom@uol.com.br');
"""
SESSION_STATE = """
    SELECT pg_backend_pid();
    SELECT name, setting FROM pg_settings;
    SELECT name FROM pg_prepared_statements;
    SELECT mode FROM pg_locks WHERE pid = pg_backend_pid() ORDER BY 1;
"""


@pytest.fixture
def pooled_source(postgres, pgbouncer):
    postgres.execute(f"SET check_function_bodies = off; {SCHEMA}")
    return replace(postgres, server=pgbouncer)


@pytest.fixture
def pooled_copy(postgres, pgbouncer):
    return replace(postgres.create_sibling(), server=pgbouncer)


def test_scan_leaves_no_session_state(pooled_source):
    expected = pooled_source.execute(SESSION_STATE)
    veu.scan(pooled_source.url)
    assert pooled_source.execute("SELECT count(*) FROM people") == ["1"]
    assert pooled_source.execute(SESSION_STATE) == expected


def test_mask_preserves_the_application_s_session_state(postgres, pooled_source, pooled_copy, mask):
    databases = (pooled_source, pooled_copy)
    for database in databases:
        database.execute(
            "SET search_path = app, public; SET lock_timeout = '7s'; PREPARE app_query AS SELECT 1"
        )
    expected = [database.execute(SESSION_STATE) for database in databases]
    mask(pooled_source, destination=pooled_copy)
    assert [database.execute(SESSION_STATE) for database in databases] == expected
    with pytest.raises(RuntimeError, match="not yet defined in this session"):
        pooled_copy.execute("SELECT currval('people_id_seq')")
    assert pooled_copy.execute("SELECT count(*) FROM people WHERE email NOT LIKE 'zebulom%'") == ["1"]
    assert replace(pooled_copy, server=postgres.server).dump_sql(include_rows=False) == postgres.dump_sql(
        include_rows=False
    )


def test_failed_mask_leaves_no_session_state(pooled_source, pooled_copy, mask):
    def interrupt_load(row_count, fraction):
        raise KeyboardInterrupt

    expected = [database.execute(SESSION_STATE)[1:] for database in (pooled_source, pooled_copy)]
    with pytest.raises(KeyboardInterrupt):
        mask(pooled_source, destination=pooled_copy, progress=interrupt_load)
    assert [database.execute(SESSION_STATE)[1:] for database in (pooled_source, pooled_copy)] == expected


def test_failed_pg_dump_leaves_no_session_state(postgres, pooled_source, pooled_copy, mask):
    postgres.execute("REVOKE SELECT ON pg_catalog.pg_description FROM PUBLIC", admin=True)
    expected = pooled_source.execute(SESSION_STATE)
    with pytest.raises(VeuError, match=r"pg_dump failed: .*permission denied for table pg_description"):
        mask(pooled_source, destination=pooled_copy)
    assert pooled_source.execute(SESSION_STATE) == expected


@pytest.mark.parametrize("pgbouncer", ["session"], indirect=True)
def test_mask_works_in_session_mode(pooled_source, pooled_copy, mask):
    assert mask(pooled_source, destination=pooled_copy).execute("SELECT count(*) FROM people") == ["1"]


@pytest.mark.parametrize("pgbouncer", ["statement"], indirect=True)
def test_statement_mode_is_refused(pooled_source):
    with pytest.raises(VeuError, match="pooler allows no transactions"):
        veu.scan(pooled_source.url)
    assert pooled_source.execute("SELECT count(*) FROM people") == ["1"]


def test_unsupported_startup_parameter_is_explained(pooled_source):
    with pytest.raises(VeuError, match="pooler refused a start-up parameter"):
        veu.scan(f"{pooled_source.url}?options=-cgeqo%3Doff")


def test_relay_rejects_a_wrong_password(postgres):
    psql = [
        postgres.server.bin_directory / "psql",
        "-XAtw",
        "--command=SELECT current_database(), NULL IS NULL",
    ]
    with closing(PostgresConnection(DatabaseUrl.parse(postgres.url), read_only=True)) as connection:
        rejected = run_in_transaction(connection, [*psql, "password=wrong"])
        accepted = run_in_transaction(connection, psql)
    assert (rejected.returncode, rejected.stdout) == (2, b"")
    assert accepted.stdout.decode() == f"{postgres.name}|t\n"
