# Each target sets up what it needs; Python 3.11 or later and make are enough.
PYTHON ?= python3
DATA ?= ../shared/data
BIN := .venv/bin

.PHONY: demo test e2e lint bench

demo: .venv/.product
	$(BIN)/scrimp demo

test: .venv/.dev
	$(BIN)/pytest

# Real agents, models and package builds. It downloads them, and needs Linux and Node.js.
e2e: .venv/.dev
	$(BIN)/pytest -m e2e

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.product: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	touch $@

.venv/.dev: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --disable-pip-version-check --editable ".[dev]"
	touch $@ .venv/.product
