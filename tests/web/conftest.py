"""Fixtures that run a real `veu ui` process and a real browser."""

import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx
import pytest
from playwright.sync_api import expect, sync_playwright

TIMEOUT_SECONDS = 120
"""The first linkage compiles its kernels."""


@dataclass
class Server:
    process: subprocess.Popen
    url: str
    temporary_directory: Path
    """The process's TMPDIR."""

    def list_files(self):
        return [path for path in self.temporary_directory.rglob("*") if path.is_file()]


@contextmanager
def _start_server(temporary_directory, *arguments, **environment):
    with subprocess.Popen(
        [sys.executable, "-m", "veu", "ui", *arguments],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        env=os.environ | environment | {"TMPDIR": str(temporary_directory)},
    ) as process:
        try:
            yield Server(process, process.stdout.readline().strip(), temporary_directory)
        finally:
            process.terminate()


@pytest.fixture
def start_server():
    return _start_server


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with _start_server(tmp_path_factory.mktemp("server"), "--no-browser") as server:
        yield server


@pytest.fixture
def client(server):
    with httpx.Client(base_url=server.url, follow_redirects=True, trust_env=False, timeout=60) as client:
        yield client


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium is not on PATH")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu"])


@pytest.fixture
def page(browser, server, request):
    """A page in the test's `locale` parameter. The test fails on a script error or a request to another origin."""
    locale = getattr(request.node, "callspec", None) and request.node.callspec.params.get("locale")
    page = browser.new_page(
        locale=locale or "en-US", viewport={"width": 1280, "height": 720}, reduced_motion="reduce"
    )
    page.set_default_timeout(TIMEOUT_SECONDS * 1000)
    errors = []
    page.on("pageerror", errors.append)
    page.on("console", lambda message: "Content Security" in message.text and errors.append(message.text))
    page.on("response", lambda response: response.status < 500 or errors.append(response.text()))
    page.on(
        "request",
        lambda page_request: page_request.url.startswith(server.url) or errors.append(page_request.url),
    )
    page.goto(server.url)
    yield page
    page.close()
    assert not errors
