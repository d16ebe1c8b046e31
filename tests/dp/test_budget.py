import math
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from decimal import Decimal
from pathlib import Path

import pytest

from veu import VeuError
from veu.dp.budget import Budget

CHARGE_LOOP_SCRIPT = """
import sys
from veu import VeuError
from veu.dp.budget import Budget
try:
    while True:
        Budget(sys.argv[1]).spend("count", 0.01)
        print(flush=True)
except VeuError:
    pass
"""


@pytest.fixture
def budget(tmp_path):
    budget = Budget(tmp_path / "budget")
    budget.create(1.0, 1e-6)
    return budget


def start_charge_loop(budget):
    return subprocess.Popen([sys.executable, "-c", CHARGE_LOOP_SCRIPT, budget.path], stdout=subprocess.PIPE)


def test_charges_sum_exactly_and_stop_at_limit(budget):
    for _ in range(10):
        budget.spend("count", 0.1)
    with pytest.raises(VeuError, match=r"ε = 1 spent of ε = 1, δ = 1e-06, for adding .* cannot pay"):
        budget.spend("count", 1e-6)
    assert len(budget.read_statement().charges) == 10


def test_charge_is_rejected_when_delta_exceeds_limit(budget):
    with pytest.raises(VeuError, match="cannot pay"):
        budget.spend("sum", 0.1, 2e-6)


def test_total_takes_maximum_across_partitions(budget):
    budget.spend("all", 0.2)
    for part, epsilon in (("north", 0.3), ("south", 0.5), ("north", 0.4)):
        Budget(budget.path, part).spend("count", epsilon)
    assert budget.read_statement().spent[0] == Decimal("0.9")
    with pytest.raises(VeuError, match="cannot pay"):
        Budget(budget.path, "south").spend("count", 0.4)


def test_concurrent_processes_never_exceed_limit(budget):
    processes = [start_charge_loop(budget) for _ in range(3)]
    assert (
        sum(len(process.communicate()[0]) for process in processes)
        == len(budget.read_statement().charges)
        == 100
    )


@pytest.mark.parametrize("releases", [1, 7, 20])
def test_killed_process_loses_no_charge(budget, releases):
    with start_charge_loop(budget) as process:
        release_count = len(process.stdout.read(releases))
        process.kill()
        release_count += len(process.stdout.read())
    assert len(budget.read_statement().charges) in (release_count, release_count + 1)


def test_budget_is_never_reset_or_created_implicitly(budget, tmp_path):
    with pytest.raises(VeuError, match="never reset"):
        budget.create(100)
    with pytest.raises(VeuError, match="no such budget"):
        Budget(tmp_path / "typo").spend("count", 1)


@pytest.mark.parametrize("byte_count", [0, 50, 5000])
def test_corrupt_budget_is_rejected(budget, byte_count):
    budget.spend("count", 1)
    budget.path.write_bytes(budget.path.read_bytes()[:byte_count])
    with pytest.raises(VeuError, match="damaged"):
        budget.spend("count", 1)


@pytest.fixture
def version_1_path(tmp_path):
    return Path(shutil.copy(Path(__file__).parents[1] / "fixtures/v1/study.budget", tmp_path))


def test_version_1_budget_opens(version_1_path):
    """It holds a count (0.25), a mean of one part (0.5) and noise in another part (0.3)."""
    content = version_1_path.read_bytes()
    before = Budget(version_1_path).read_statement()
    assert [(cost.release, cost.part, cost.epsilon) for cost in before.costs] == [
        ("count by uf", "", 0.5),
        ("mean pay", "north", 1),
        ("noise in pay", "south", 0.3),
    ]
    with pytest.raises(VeuError, match="cannot pay"):
        Budget(version_1_path).spend("count", 0.26)
    assert version_1_path.read_bytes() == content

    Budget(version_1_path).spend("count", 0.25)
    after = Budget(version_1_path).read_statement()
    assert after.charges[:3] == before.charges
    assert str(after) == "ε = 2 spent of ε = 2, δ = 1e-06, for changing a person's values"


def test_version_1_delta_of_undeclared_groups_is_corrected(version_1_path):
    with closing(sqlite3.connect(version_1_path)) as database, database:
        database.execute("DELETE FROM spending")
        database.execute("INSERT INTO spending VALUES ('', 'count by uf', '', '10.0', '5e-05')")
    # That query had threshold 2 and scale 0.2, so a group of one was released if its noise was at least 1.
    true_delta = math.exp(-5) / (1 + math.exp(-5))
    assert true_delta <= Budget(version_1_path).read_statement().spent[1] < 1.2 * true_delta


@pytest.mark.parametrize("order", [1, -1])
def test_queries_are_converted_when_the_budget_also_holds_noise(budget, order):
    for arguments in [("count", 0.25, 1e-7), ("noise in pay", 0.25, 1e-7, "change")][::order]:
        budget.spend(*arguments)
    epsilon, delta = budget.read_statement().spent
    assert epsilon == Decimal("0.75")
    assert float(delta) == pytest.approx((2 + math.exp(0.25)) * 1e-7, abs=1e-15)
    with pytest.raises(VeuError, match=r"total would be ε = 1\.15.*twice"):
        budget.spend("count", 0.2)


@pytest.mark.parametrize("error_type", [TypeError, ValueError, sqlite3.ProgrammingError])
def test_internal_error_is_not_reported_as_corrupt_file(budget, monkeypatch, error_type):
    def raise_error(database):
        raise error_type

    monkeypatch.setattr("veu.dp.budget._read_statement", raise_error)
    with pytest.raises(error_type):
        budget.read_statement()
