PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint docs picture bench clean

demo: .venv/sandbox
	@$(BIN)/throttlectl sandbox -- sh scripts/demo.sh

test: .venv/dev
	$(BIN)/pytest -n auto

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

docs: .venv/dev
	$(BIN)/python -m scripts.reference

picture: .venv/sandbox
	$(BIN)/python -m scripts.picture

# ONLY=kill runs benchmarks/bench_kill.py alone.
bench: .venv/bench .bench/awscli .bench/c7n
	$(BIN)/python -m benchmarks $(ONLY)

clean:
	rm -rf .venv .bench dist

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/sandbox .venv/dev .venv/bench: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[sandbox,$(@F)]'
	@touch $@

.bench/awscli:
	micromamba create --quiet --yes --prefix $(CURDIR)/$@ --channel conda-forge 'awscli>=2'

.bench/c7n:
	$(PYTHON) -m venv $@
	$@/bin/python -m pip install --quiet c7n || { rm -rf $@; exit 1; }
