PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: demo test parity test-slow lint bench

demo: .venv/.base
	$(BIN)/aht run task=lbf_7x7_nolevels teammates=fcp ego=ppo_ego

test: .venv/.dev
	-$(BIN)/python tests/human/fetch_trials.py
	$(BIN)/pytest --numprocesses 2 --dist worksteal

parity: .venv/.dev
	$(BIN)/pytest -m "parity and not slow" --numprocesses 2 --dist worksteal

test-slow: .venv/.dev
	$(BIN)/pytest -m slow

lint: .venv/.dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

bench: .venv/.dev
	$(BIN)/pytest benchmarks --quiet --benchmark-columns=median,min,max

$(BIN)/python:
	$(PYTHON) -m venv .venv

# The demo needs neither PyTorch nor the development tools, so it does not wait for them.
.venv/.base: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable .
	touch $@

.venv/.dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable ".[torch,web,dev]"
	touch $@ .venv/.base
