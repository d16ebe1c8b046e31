"""Request validation, error reporting and cleanup of the web server."""

import html
import io
import re
import signal
import socket
import stat
import subprocess
import sys
import time
import zipfile
from pathlib import Path
from urllib.parse import urlsplit

import httpx
import polars as pl
import pytest

import veu

sys.path.insert(0, str(Path(__file__).parents[1] / "databases"))
import servers

ROOT = Path(__file__).parents[2]
PATIENTS = (ROOT / "src/veu/web/examples/patients.en.csv").read_bytes()


def submit_upload(client, path, *files):
    """Upload `files`, each a name and its content, then submit the form at `path`."""
    for name, content in files:
        if (response := client.put("uploads/batch", params={"name": name}, content=content)).is_error:
            return response
    return client.post(path, data={"upload": "batch"})


def open_upload(client, content=PATIENTS, name="patients.csv"):
    return str(submit_upload(client, "open/files", (name, content)).raise_for_status().url)


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    return result


def wait_for_page(client, url):
    return html.unescape(wait_until(lambda: "data-poll" not in (text := client.get(url).text) and text))


@pytest.mark.parametrize("path", ["/", "/link", "/static/page.js", "/wrong-token/", "/é/"])
def test_server_rejects_request_without_token(client, server, path):
    url = server.url.rsplit("/", 2)[0] + path
    assert {client.request(method, url).status_code for method in ("GET", "POST", "PUT")} == {403}


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "http://other.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Host": "other.example"},
        {"Host": "other.example", "Origin": "http://other.example"},
        {"Sec-Fetch-Site": "same-site"},
    ],
)
def test_server_rejects_foreign_origin_or_host(client, server, headers):
    before = server.list_files()
    assert client.get("", headers=headers).status_code == 403
    assert client.put("uploads/batch?name=a.csv", content=PATIENTS, headers=headers).status_code == 403
    assert server.list_files() == before


def test_response_forbids_caching_framing_and_external_resources(client, server):
    response = client.get(server.url.rstrip("/"), headers={"Origin": server.url.rsplit("/", 2)[0]})
    assert response.raise_for_status().headers["cache-control"] == "no-store"
    policy = response.headers["content-security-policy"]
    assert "frame-ancestors 'none'" in policy
    assert set(re.findall(r" ('\w+'|\S*[:*]\S*|'unsafe\S+)", policy)) == {"'none'", "'self'"}


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_server_listens_only_on_loopback(server):
    lines = (line.split() for line in Path("/proc/net/tcp").read_text().splitlines())
    port = f":{urlsplit(server.url).port:04X}"
    assert [fields[1] for fields in lines if fields[1].endswith(port) and fields[3] == "0A"] == [
        f"0100007F{port}"
    ]


@pytest.mark.parametrize("name", ["../../up.csv", "C:\\folder\\up.csv", "-x\n.csv", "a" * 999 + ".csv"])
def test_upload_name_is_never_used_as_path(client, server, name):
    url = open_upload(client, name=name)
    (stored,) = server.list_files()
    assert stored.name == "00000.csv"
    assert stat.S_IMODE(stored.parent.parent.stat().st_mode) == 0o700
    client.post(f"{url}/run")
    assert re.search(r"<code>veu mask (?!-)(?!\.\.)", wait_for_page(client, url))
    assert not re.search(
        r"[/\\\n]|%2F|%5C|%0A", client.get(f"{url}/download/copy").headers["content-disposition"]
    )


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ([("empty.csv", b"")], "empty.csv: is empty."),
        ([("scan.pdf", b"%PDF-1.7")], "scan.pdf: not a format that veu reads."),
        ([("wide.csv", b"a," * 20_000 + b"\n")], "wide.csv: has 20,00"),
        ([("a.pdf", b"%PDF"), ("b.pdf", b"%PDF")], "a.pdf, b.pdf: holds no CSV"),
        ([("a.csv", PATIENTS), ("a.csv", PATIENTS)], "a.csv: two files have this name."),
    ],
)
def test_invalid_upload_reports_original_name_and_keeps_open_source(client, server, files, message):
    url = open_upload(client)
    response = submit_upload(client, "open/files", *files)
    assert (response.status_code, response.text[: len(message)]) == (400, message)
    assert len(server.list_files()) == 1
    assert "patients.csv" in client.get(url).text


def test_upload_is_rejected_early_when_larger_than_free_space(server):
    url = urlsplit(server.url)
    with socket.create_connection((url.hostname, url.port)) as connection:
        request = f"PUT {url.path}uploads/x?name=huge.csv HTTP/1.1\r\nHost: {url.netloc}\r\n"
        connection.sendall(f"{request}Content-Length: {2**55}\r\nConnection: close\r\n\r\n".encode())
        with connection.makefile("rb") as response:
            assert b"huge.csv: needs 34,359,738,368 MB" in response.read()


def test_parse_error_omits_cell_and_leaves_no_output(client, server):
    header, _, rows = PATIENTS.partition(b"\n")
    url = open_upload(client, header + b"\n" + rows * 40 + b'1,"Zelda Marker' + b",x" * 9 + b"\n" + rows * 40)
    client.post(f"{url}/run")
    page = wait_for_page(client, url)
    assert "patients.csv, line 8" in page
    assert "Zelda" not in page
    assert str(server.temporary_directory) not in page
    assert len(server.list_files()) == 1


NURSES = ["Maria Aparecida Souza", "Carlos Eduardo Santos", "Ana Paula Lima", "Paulo Roberto Alves"]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ([("rota.csv", f"day,{','.join(NURSES)}\n1,M,T,N,M\n".encode())], "a header, or the name of"),
        (
            [(f"{name}.csv", b"day,shift\n1,M\n") for name in NURSES],
            "file or directory, has a person",
        ),
    ],
)
def test_personal_headers_or_file_names_block_run_until_accepted(client, tmp_path, files, message):
    url = str(submit_upload(client, "open/files", *files).url)
    client.post(f"{url}/run")
    assert message in wait_for_page(client, url)
    assert client.get(f"{url}/download/copy").status_code == 400
    client.post(f"{url}/run", data={"keep_names": "on"})
    assert "Your copy is ready" in wait_for_page(client, url)

    for name, content in files:
        (tmp_path / name).write_bytes(content)
    veu.scan(tmp_path, keep_names=True).plan.save(plan := tmp_path / "veu.toml")
    submit_upload(client, f"{url}/plan", (plan.name, plan.read_bytes())).raise_for_status()
    client.post(f"{url}/run")
    assert "Your copy is ready" in wait_for_page(client, url)


def test_workbook_warnings_use_original_file_name(client, server):
    pl.read_csv(PATIENTS).head(5).write_excel(book := io.BytesIO())
    url = open_upload(client, book.getvalue(), "clinic.xlsx")
    pages = [wait_for_page(client, url), client.post(f"{url}/run") and wait_for_page(client, url)]
    assert all("clinic.xlsx: left out" in page for page in pages)
    pages.append(client.get(f"{url}/download/report").raise_for_status().text)
    assert not any(str(server.temporary_directory) in page or "00000.xlsx" in page for page in pages)


def test_cancelled_run_leaves_no_files(client, server):
    header, _, rows = PATIENTS.partition(b"\n")
    url = open_upload(client, header + b"\n" + rows * 500)
    assert "Cancel" in client.post(f"{url}/run").text
    wait_until(lambda: len(server.list_files()) > 1)
    assert 'id="columns"' in client.post(f"{url}/stop").text
    wait_until(lambda: len(server.list_files()) == 1)
    assert client.get(f"{url}/download/copy").status_code == 400


def test_server_rejects_edit_for_previous_source(client):
    earlier, _ = open_upload(client), open_upload(client)
    assert "out of date" in client.post(f"{earlier}/rule/0/1", data={"action": "blank"}).text


def test_direct_identifier_stays_masked_without_confirmation(client):
    url = open_upload(client)
    assert "<dialog" in client.post(f"{url}/rule/0/1", data={"action": "copy", "kind": "other"}).text
    client.post(f"{url}/run")
    wait_for_page(client, url)
    copy = pl.read_csv(client.get(f"{url}/download/copy").content)
    assert (copy["name"] != pl.read_csv(PATIENTS)["name"]).all()


def test_server_rejects_plan_that_reads_local_file(client):
    url = open_upload(client)
    client.post(f"{url}/run")
    wait_for_page(client, url)
    plan = client.get(f"{url}/download/plan").text
    rule = f'name = {{ action = "generate", kind = "full_name", model = "{ROOT}/examples/recipients.model" }}'
    for text in (re.sub("(?m)^name = .*", rule, plan), f"{plan}[profiles.partner.tables.patients]\n{rule}"):
        response = submit_upload(client, f"{url}/plan", ("plan.toml", text.encode()))
        assert 'plan.toml: table "patients", column "name": "generate" reads a file' in response.text
    assert client.post(f"{url}/rule/0/1", data={"action": "generate", "model": "x"}).status_code == 400


def test_server_rejects_path_as_database_url(client, tmp_path):
    (local_path := tmp_path / "own.csv").write_bytes(PATIENTS)
    assert "not a database's URL" in client.post("open/database", data={"url": str(local_path)}).text
    response = client.post(f"{open_upload(client)}/run", data={"database": str(tmp_path / "copy.csv")})
    assert "not a database's URL" in response.text


def test_database_is_copied_without_displaying_password(client, postgres_server):
    source, target = postgres_server.create_database(), postgres_server.create_database()
    rows = "CREATE TABLE people (id int PRIMARY KEY, email text); INSERT INTO people VALUES (1, 'ana@mail.example')"
    servers.run_client(postgres_server.build_client_command(source), rows)
    failed_response = client.post("open/database", data={"url": postgres_server.build_url("missing")})
    assert failed_response.status_code == 400

    url = str(client.post("open/database", data={"url": postgres_server.build_url(source)}).url)
    pages = [failed_response.text, wait_for_page(client, url)]
    client.post(f"{url}/run")
    pages.append(wait_for_page(client, url))
    with zipfile.ZipFile(io.BytesIO(client.get(f"{url}/download/copy").content)) as archive:
        (email,) = pl.read_csv(archive.read("people.csv"))["email"]
    client.post(f"{url}/run", data={"database": postgres_server.build_url(target)})
    pages += [wait_for_page(client, url), client.get(f"{url}/download/plan").text]
    assert (
        servers.run_client(postgres_server.build_client_command(target), "SELECT email FROM people").strip()
        == email
        != "ana@mail.example"
    )
    assert f"Written to postgresql://{servers.USER}@127.0.0.1" in pages[3]
    assert not any(servers.PASSWORD[:4] in page for page in pages)


@pytest.fixture
def postgres_server():
    try:
        with servers.start_postgres("fsync=off") as server:
            yield server
    except servers.NotInstalledError as reason:
        pytest.skip(str(reason))


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGHUP])
def test_browser_url_is_single_use_and_exit_deletes_uploads(start_server, tmp_path, signal_number):
    (temporary_directory := tmp_path / "temporary").mkdir()
    (browser := tmp_path / "browser").write_text(
        f'#!/bin/sh\necho "$1" > "{tmp_path}/part"; mv "{tmp_path}/part" "{tmp_path}/opened"\n'
    )
    browser.chmod(0o700)
    with (
        start_server(temporary_directory, BROWSER=str(browser)) as server,
        httpx.Client(base_url=server.url, trust_env=False) as client,
    ):
        wait_until((tmp_path / "opened").exists)
        ticket = (tmp_path / "opened").read_text().strip()
        assert server.url not in ticket
        assert client.get(ticket, follow_redirects=True).url == server.url
        assert client.get(ticket).status_code == 403
        client.put("uploads/batch?name=patients.csv", content=PATIENTS)
        assert server.list_files()
        server.process.send_signal(signal_number)
        assert server.process.wait() == 0
        assert "Traceback" not in server.process.stderr.read()
    assert not list(temporary_directory.iterdir())


def test_ui_reports_port_in_use(server):
    port = str(urlsplit(server.url).port)
    result = subprocess.run(
        [sys.executable, "-m", "veu", "ui", "--port", port], capture_output=True, text=True
    )
    assert (result.returncode, result.stdout) == (2, "")
    assert f"Port {port}: cannot listen there" in result.stderr
