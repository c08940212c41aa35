PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint docs

demo: .venv/has-core
	@mkdir -p build
	$(BIN)/rulepress learn Blackjack-v1 --steps 300000 -o build/q.csv
	$(BIN)/rulepress extract build/q.csv --env Blackjack-v1 -o build/q.rules

test: .venv/has-dev
	$(BIN)/pytest -q --numprocesses auto --maxprocesses 4 --dist loadfile

lint: .venv/has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/has-dev
	$(BIN)/python tests/api_reference.py

.PRECIOUS: .venv/has-%
.venv/has-%: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.$(if $(filter dev,$*),[dev])'
	@touch $@
