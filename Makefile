PYTHON ?= python3
BIN := .venv/bin

.PHONY: install run test lint floors bench docs

install: .venv/.all

run: .venv/.core
	$(BIN)/passonce serve

test: .venv/.all
	.ci/programs redis-server chromium jq
	$(BIN)/passonce compile
	$(BIN)/pytest -q -n 2 --dist loadfile

lint: .venv/.all
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

floors:
	.ci/programs redis-server
	PYTHON=$(PYTHON) .ci/floors

bench: .venv/.all
	.ci/programs redis-server wrk
	$(BIN)/python -m benchmarks.speed $(if $(DATA),--data $(DATA))

docs: .venv/.all
	$(BIN)/python -m tests.docs.reference

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.core: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/.all: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable '.[kafka,ray,sklearn,river,bench,dev]'
	$(BIN)/python -m compileall -q kernels service clients
	touch $@ .venv/.core
