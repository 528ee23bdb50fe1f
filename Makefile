# Each target sets up its own environment, from any Python 3.11 or newer.
PYTHON ?= python3
BIN := .venv/bin

# The demo and the tests start many processes, and each would compile the sources anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-flights test-the-rest lint benchmark

demo: .venv/.runs
	$(BIN)/mirrorrig demo

# Flights on the real clock mostly wait, so the other tests run beside them, and give way.
test: .venv/.develops
	$(MAKE) --no-print-directory --jobs 2 --keep-going --output-sync test-flights test-the-rest

test-flights:
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -m realtime

test-the-rest:
	OMP_NUM_THREADS=1 nice $(BIN)/pytest -q --numprocesses auto --maxprocesses 8 --dist worksteal -m "not realtime"

lint: .venv/.develops
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/pyright
	$(BIN)/lint-imports --no-cache

benchmark: .venv/.develops
	$(BIN)/python -m pip install --quiet --editable ".[rotorpy]" crazyflow==0.4.0
	$(BIN)/python benchmarks/everything.py

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.runs: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/.develops: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@ .venv/.runs
