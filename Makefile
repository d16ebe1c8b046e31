# Each target sets up .venv first. Name another interpreter with: make test PYTHON=/path/to/python3.15
PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
# A missing wheel is an error, never a compilation. PySpark is pure Python and is published as source only.
WHEELS_ONLY := --only-binary :all: --no-binary pyspark
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check
PIN := $(BIN)/uv pip compile pyproject.toml --quiet --upgrade --universal --no-header --no-annotate $(WHEELS_ONLY)

.PHONY: demo test lint reference requirements

demo: .venv/.run
	@mkdir -p build
	@printf '\nBefore: examples/customers.csv\n\n'
	@head -n 4 examples/customers.csv
	@printf '\n$$ veu mask examples/customers.csv build/safe.csv\n\n'
	@$(BIN)/veu mask examples/customers.csv build/safe.csv --overwrite
	@printf '\nAfter: build/safe.csv\n\n'
	@head -n 4 build/safe.csv

test: .venv/.dev
	$(BIN)/pytest --numprocesses 2 --dist loadfile

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

reference: .venv/.run
	$(BIN)/python tools/reference.py > docs/reference.md

# Pins the latest releases that pyproject.toml allows. run.txt is a subset of dev.txt, so the demo runs what is tested.
requirements: .venv/.dev
	$(PIN) --all-extras --group dev --output-file requirements/dev.txt
	$(PIN) --constraints requirements/dev.txt --output-file requirements/run.txt

.venv/.run: pyproject.toml requirements/run.txt .python-version
	$(PYTHON) -m venv .venv
	$(PIP) $(WHEELS_ONLY) -r requirements/run.txt
	$(PIP) --no-deps --editable .
	$(BIN)/python -m compileall -q src
	@touch $@

.venv/.dev: .venv/.run requirements/dev.txt
	$(PIP) $(WHEELS_ONLY) -r requirements/dev.txt
	@touch $@
