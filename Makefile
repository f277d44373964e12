PYTHON ?= python3
BIN := .venv/bin

# The versions that we develop and test with. The package itself accepts a range.
PINS := torch==2.13.0

.PHONY: demo test lint

demo: .venv/installed
	$(BIN)/impasto demo -o runs/demo --overwrite

test: .venv/installed
	$(BIN)/pytest

lint: .venv/installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

.venv/installed: pyproject.toml Makefile
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet $(PINS) --editable ".[dev]"
	touch $@
