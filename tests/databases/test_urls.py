"""The URL forms that psql accepts, and the reasons given for a refused connection."""

import os
import shutil
import socket
import subprocess
from dataclasses import replace
from urllib.parse import quote

import pytest
import servers

import veu
from veu import VeuError
from veu.database_url import redact_url

CREDENTIALS = f"{servers.USER}:{quote(servers.PASSWORD, safe='')}"


@pytest.fixture
def closed_port():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield reserved.getsockname()[1]


@pytest.fixture
def certificate(tmp_path):
    """A self-signed certificate, with its key in the same file."""
    path = tmp_path / "certificate.pem"
    options = ["-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-subj", "/CN=test"]
    subprocess.run(
        ["openssl", "req", *options, "-keyout", path, "-out", path], check=True, capture_output=True
    )
    return path


def get_error_message(url):
    with pytest.raises(VeuError) as caught:
        veu.scan(url)
    message = str(caught.value)
    assert "pa55" not in message
    assert "hunter2" not in message
    return message


@pytest.mark.parametrize(
    "template",
    [
        "postgresql://{credentials}@127.0.0.1:{closed_port},127.0.0.1:{port}/{name}",
        "postgresql://{credentials}@127.0.0.1:{port}?dbname={name}",
        "postgresql://?service={name}",
        "postgres:///{name}?host={socket_directory}&port={port}&user=app",
    ],
)
def test_mask_accepts_libpq_urls(template, postgres, mask, closed_port, tmp_path, monkeypatch):
    postgres.execute("CREATE TABLE t AS SELECT 1 AS a")
    server, copy = postgres.server, postgres.create_sibling()
    service = f"host=127.0.0.1\nport={server.port}\nuser=app\npassword={servers.PASSWORD}\n"
    (tmp_path / "services").write_text(
        "".join(f"[{name}]\ndbname={name}\n{service}" for name in (postgres.name, copy.name))
    )
    values = {
        "credentials": CREDENTIALS,
        "closed_port": closed_port,
        "port": server.port,
        "socket_directory": server.directory,
    }
    source_url, copy_url = (template.format(name=database.name, **values) for database in (postgres, copy))
    with monkeypatch.context() as patch:
        patch.setenv("PGSERVICEFILE", str(tmp_path / "services"))
        # The URL and the service take precedence over these.
        patch.setenv("PGHOST", f"{tmp_path},{tmp_path}")
        patch.setenv("PGPORT", str(closed_port))
        mask(source_url, destination=copy_url)
    assert copy.execute("TABLE t") == ["1"]


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("postgresql://ana:hunter2@a:1,[::1]:2/shop", "postgresql://ana@a:1,[::1]:2/shop"),
        ("postgresql://?password=hunter2&service=prod", "postgresql:///?service=prod"),
        ("postgresql://a:1?password=x@hunter2&dbname=shop", "postgresql://a:1/?dbname=shop"),
        ("postgresql://ana:1?x=hunter2@a/shop", "postgresql://ana@a/shop"),
    ],
)
def test_redacted_url_identifies_the_database(url, expected):
    assert redact_url(url) == expected


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("hunter2=1", "has an option that libpq does not know"),
        ("sslmode=hunter2", "the value of the option sslmode is invalid"),
        ("connect_timeout=hunter2", "the value of the option connect_timeout is invalid"),
        ("port=99999", "the value of the option port is invalid"),
        ("password=hunter2%00", "is not a URL that libpq accepts"),
        ("service=undefined", "the service is not defined"),
        ("target_session_attrs=standby", "no host satisfies target_session_attrs"),
        ("sslmode=require", "require TLS, but the server does not support it"),
    ],
)
def test_postgres_option_error_gives_the_reason(options, expected, postgres):
    assert expected in get_error_message(f"{postgres.url}?{options}")


def test_closed_port_is_reported_as_unreachable(postgres_server, mysql_server, closed_port):
    for server in (postgres_server, mysql_server):
        assert "cannot be reached" in get_error_message(replace(server, port=closed_port).build_url("shop"))


def test_postgres_tls_error_gives_the_reason(postgres_server, certificate):
    with servers.start_postgres("fsync=off") as server:
        data_directory = server.directory / "data"
        for name in ("server.crt", "server.key"):
            path = shutil.copyfile(certificate, data_directory / name)
            os.chown(path, data_directory.stat().st_uid, -1)
            path.chmod(0o600)
        (data_directory / "pg_hba.conf").write_text(
            "local all all trust\nhostssl all all all scram-sha-256\n"
        )
        servers.run_client(
            server.build_client_command("postgres", admin=True),
            "ALTER SYSTEM SET ssl = on; SELECT pg_reload_conf()",
        )
        url = server.build_url(server.create_database())
        servers.run_client(
            server.build_client_command(url.rpartition("/")[2]), "CREATE TABLE t AS SELECT 1 AS a"
        )
        assert list(veu.scan(f"{url}?sslmode=require").plan.tables) == ["t"]
        assert "without TLS" in get_error_message(f"{url}?sslmode=disable")
        assert "TLS failed" in get_error_message(f"{url}?sslmode=verify-full&sslrootcert={certificate}")
        assert "refused the user or the password" in get_error_message(url.replace("pa55", "hunter2"))


def test_mysql_tls_error_gives_the_reason(mysql, certificate):
    assert "TLS failed" in get_error_message(f"{mysql.url}?ssl_ca={certificate}.missing")
    has_tls = mysql.execute("SHOW VARIABLES LIKE 'have_ssl'") != ["have_ssl\tDISABLED"]
    expected = "TLS failed" if has_tls else "the server does not support it"
    assert expected in get_error_message(f"{mysql.url}?ssl_ca={certificate}")
