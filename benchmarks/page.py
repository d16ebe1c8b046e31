"""Time `veu ui` in a real browser: a 500 MB CSV file, a table of 300 columns, and a database of 200 tables.

python benchmarks/page.py [--megabytes 500]

Needs Playwright, and `chromium` on PATH. The server's memory is read from /proc, so it runs on Linux.
"""

import argparse
import shutil
import sqlite3
import statistics
import subprocess
import tempfile
import time
from contextlib import closing, contextmanager
from pathlib import Path

import polars as pl
from customers import generate_customers, write_customers
from measure import VEU
from playwright.sync_api import sync_playwright

ROWS_PER_MEGABYTE = 6_100
ACTIONS = ["partial", "hash", "blank", "encrypt", "replace"] * 3

# Wait for the risk computation to restart, then time an action change until the new preview is rendered.
CHANGE_ACTION_SCRIPT = """async (select, action) => {
    await new Promise((done) => setTimeout(done, 600));
    const start = performance.now();
    const examples = select.form.querySelector(".examples");
    const changed = new Promise((done) =>
        new MutationObserver(done).observe(examples, {subtree: true, childList: true, characterData: true}));
    select.value = action;
    select.dispatchEvent(new Event("change", {bubbles: true}));
    await changed;
    await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
    return performance.now() - start;
}"""


@contextmanager
def start_server(browser):
    """Start a server, and yield a page on it and a function that returns its peak memory in MB."""
    with subprocess.Popen(
        [VEU, "ui", "--no-browser"], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as server:
        try:
            page = browser.new_page(viewport={"width": 1280, "height": 720})
            page.set_default_timeout(600_000)
            page.goto(server.stdout.readline().decode().strip())
            status = Path(f"/proc/{server.pid}/status")
            yield page, lambda: int(status.read_text().partition("VmHWM:")[2].split()[0]) / 1024
            page.close()
        finally:
            server.terminate()


def measure_page(browser, label: str, source: Path, *, download_copy: bool) -> None:
    with start_server(browser) as (page, read_peak_memory):
        with page.expect_response("**/uploads/**"):
            page.set_input_files("input[type=file]", source)
        upload_end = time.perf_counter()
        page.wait_for_selector("#columns li")
        print(f"{label}: columns {time.perf_counter() - upload_end:.2f} s after the upload's end")

        select = page.get_by_label("Action for name").first
        times = [select.evaluate(CHANGE_ACTION_SCRIPT, action) for action in ACTIONS]
        print(f"  a changed action: median {statistics.median(times):.0f} ms, slowest {max(times):.0f} ms")
        start = time.perf_counter()
        page.wait_for_selector("#risk[aria-busy=false]")
        print(
            f"  the risk over all rows: {time.perf_counter() - start:.1f} s more; "
            f"peak so far {read_peak_memory():.0f} MB"
        )
        if download_copy:
            start = time.perf_counter()
            page.click("#run")
            with page.expect_download() as download:
                page.get_by_role("link", name="Download the copy").click()
            size = download.value.path().stat().st_size
            print(
                f"  the copy, {size / 1e6:.0f} MB: made and downloaded in {time.perf_counter() - start:.1f} s"
            )
        print(f"  the server's peak memory: {read_peak_memory():.0f} MB")


def main(megabytes: int) -> None:
    with tempfile.TemporaryDirectory() as directory, sync_playwright() as playwright:
        large, wide, many = (Path(directory, name) for name in ("large.csv", "wide.csv", "many.db"))
        write_customers(large, megabytes * ROWS_PER_MEGABYTE)
        parts = (
            generate_customers(2000, 1 + 2000 * part).rename(f"{{}}_{part}".format) for part in range(30)
        )
        pl.DataFrame([column for part in parts for column in part]).write_csv(wide)
        with closing(sqlite3.connect(many)) as database, database:
            rows = generate_customers(200).cast(pl.String)
            for number in range(200):
                database.execute(f"CREATE TABLE branch_{number} ({' TEXT, '.join(rows.columns)} TEXT)")
                database.executemany(
                    f"INSERT INTO branch_{number} VALUES ({', '.join('?' * rows.width)})", rows.rows()
                )

        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-gpu"])
        measure_page(browser, f"A CSV file of {large.stat().st_size / 1e6:.0f} MB", large, download_copy=True)
        measure_page(browser, "300 columns", wide, download_copy=False)
        measure_page(browser, "200 tables", many, download_copy=False)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=500)
    main(parser.parse_args().megabytes)
