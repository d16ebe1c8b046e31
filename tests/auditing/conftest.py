import runpy
from pathlib import Path

import pytest

import veu

BENCHMARKS = Path(__file__).parents[2] / "benchmarks"


@pytest.fixture(scope="session")
def customers():
    """Return a function that generates a given number of synthetic customers."""
    return runpy.run_path(str(BENCHMARKS / "customers.py"))["generate_customers"]


@pytest.fixture(scope="session")
def original(customers):
    return customers(1500)


@pytest.fixture(scope="session")
def copy(original, key):
    return veu.mask(original, key=key)
