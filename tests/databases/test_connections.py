"""Database URLs, password redaction, and refused or lost connections."""

import subprocess
import sys
from pathlib import Path

import pytest

from veu import VeuError
from veu.database_url import DatabaseUrl
from veu.io import redact_url

EXAMPLE = Path(__file__).parents[2] / "examples/customers.csv"


@pytest.fixture(params=["postgres", "mysql"])
def source(request):
    database = request.getfixturevalue(request.param)
    database.execute(
        "CREATE TABLE a (id int); CREATE TABLE b (id int); INSERT INTO a VALUES (1); INSERT INTO b VALUES (1)"
    )
    return database


@pytest.mark.parametrize(
    ("url", "password"),
    [
        ("postgresql://ana:hunter2@[::1]:5432/shop", "hunter2"),
        ("postgresql+psycopg://ana:hunter2%40%2F@localhost/shop?sslmode=require", "hunter2@/"),
        ("mysql://ana:a@hunter2/#?hunter2@localhost/shop", "a@hunter2/#?hunter2"),
        ("postgres://localhost:5432/shop?user=ana&password=a@hunter2", "a@hunter2"),
    ],
)
def test_url_is_parsed_and_displayed_without_password(url, password):
    parsed = DatabaseUrl.parse(url)
    assert (parsed.user, parsed.password, parsed.database) == ("ana", password, "shop")
    assert "hunter2" not in f"{parsed} {parsed!r} {redact_url(url)}"


@pytest.mark.parametrize(
    "url", ["mssql://ana:hunter2@localhost/shop", "mysql://ana:hunter2@localhost", "mysql://ana:hunter2/shop"]
)
def test_invalid_url_error_omits_password(url, mask):
    for source, destination in [(url, "safe"), (EXAMPLE, url)]:
        with pytest.raises(VeuError) as caught:
            mask(source, destination=destination)
        assert "hunter2" not in str(caught.value)


def test_driver_is_imported_lazily_and_named_if_missing():
    script = f"""if True:
        import sys, veu
        veu.scan({str(EXAMPLE)!r})
        assert not {{"psycopg", "pymysql"}} & set(sys.modules)
        sys.modules["psycopg"] = None
        veu.scan("postgresql://127.0.0.1/shop")
    """
    process = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert 'pip install "psycopg[binary]>=' in process.stderr


def test_connection_error_gives_the_reason(source, mask):
    for url, expected_message in [
        (source.url.replace("pa55", "hunter2"), "refused the user or the password"),
        (source.url + "_misspelt", "database"),
        (source.url + "?hunter2=hunter2", "option"),
    ]:
        with pytest.raises(VeuError, match=expected_message) as caught:
            mask(source, destination=url)
        assert not any(word in str(caught.value) for word in ("pa55", "hunter2"))


def test_overwrite_rejects_nonempty_database(source, mask):
    copy = mask(source)
    with pytest.raises(VeuError, match="is not empty"):
        mask(source, destination=copy, overwrite=True)
    assert copy.execute("SELECT * FROM a") == ["1"]


@pytest.mark.parametrize("side", ["source", "copy"])
def test_lost_connection_leaves_destination_empty(source, mask, side):
    copy = source.create_sibling()
    name = {"source": source, "copy": copy}[side].name

    def terminate_connections(row_count, fraction):
        if source.url.startswith("mysql"):
            query = f"SELECT id FROM information_schema.processlist WHERE db = '{name}' AND user = 'app'"
            source.execute(
                "".join(f"KILL {connection_id};" for connection_id in source.execute(query, admin=True)),
                admin=True,
            )
        else:
            query = f"SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = '{name}'"
            source.execute(f"{query} AND application_name = 'veu'", admin=True)

    with pytest.raises(VeuError, match="the connection was lost"):
        mask(source, destination=copy, progress=terminate_connections)
    assert copy.is_empty()


def test_command_output_omits_password(source):
    copy = source.create_sibling()
    process = subprocess.run(
        [sys.executable, "-m", "veu", "mask", source.url, copy.url], capture_output=True, text=True
    )
    assert process.returncode == 0
    assert "pa55" not in process.stdout + process.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux lets a process rewrite its arguments.")
def test_process_list_omits_password(postgres):
    script = (
        "import atexit, veu.cli; "
        "atexit.register(lambda: print(open('/proc/self/cmdline').read())); veu.cli.main()"
    )
    output = subprocess.run(
        [sys.executable, "-c", script, "scan", postgres.url], capture_output=True, text=True
    ).stdout
    assert f"scan\0{redact_url(postgres.url)}" in output
    assert "pa55" not in output
