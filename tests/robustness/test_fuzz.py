"""A corrupt file is read or rejected with a `VeuError`, within time and memory limits."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
import readers
from child_processes import ROUNDS, start_process, wait_for_exit

import veu
from veu.dp.budget import Budget

CASE_COUNT = 10 * ROUNDS


@pytest.mark.parametrize("name", readers.READERS)
def test_reader_handles_corrupt_files(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exit_code = wait_for_exit(start_process(readers.fuzz_reader, name, CASE_COUNT), timeout=120 * ROUNDS)
    assert exit_code == 0, f"the process crashed on {tmp_path / name}"
    assert not Path("faults").read_text(), f"the files are in {tmp_path}"


def test_scan_rejects_workbook_with_cyclic_sector_chain(tmp_path):
    content = bytearray((readers.TESTS / "io/samples/people.xls").read_bytes())
    fat_offset = 512 * (1 + int.from_bytes(content[60:64], "little"))
    content[fat_offset + 4 : fat_offset + 8] = bytes(4)
    (tmp_path / "ring.xls").write_bytes(content)
    with pytest.raises(veu.VeuError, match="damaged"):
        veu.scan(tmp_path / "ring.xls")


@pytest.mark.parametrize(
    "change", ["spending SET epsilon = '-1'", "allowance SET epsilon = 'inf'", "spending SET delta = 'nan'"]
)
def test_budget_with_invalid_amount_rejects_charges(change, tmp_path):
    path = shutil.copy(readers.TESTS / "fixtures/v1/study.budget", tmp_path)
    with closing(sqlite3.connect(path)) as database, database:
        database.execute(f"UPDATE {change}")
    with pytest.raises(veu.VeuError, match="damaged"):
        Budget(path).spend("a count", 0.125)
