PYTHON ?= python3
BIN := .venv/bin

# Headwater starts many interpreters, and each would compile the whole package again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: help demo test lint bench compat fuzz simulate chaos soak

help:
	@echo "make demo     install into .venv, and play the example through the scheduler"
	@echo "make test     run the tests        (ARGS='tests/rules -k clock' chooses some)"
	@echo "make lint     check style, types and the layers' imports"
	@echo "make bench    run the benchmarks   (ARGS=line chooses one)"
	@echo "make compat   compare with real Airflow on its example DAGs, and try the providers"
	@echo "make fuzz     feed the parsers damaged input, guided by coverage"
	@echo "make simulate 20,000 seeds of faults, on a virtual clock  (ARGS='--replay 7' shows one)"
	@echo "make chaos    10,000 events under 200 faults, on real processes  (ARGS='--on sqlite')"
	@echo "make soak     100,000 tasks, with memory, descriptors and the WAL watched"

demo: .venv/.installed
	@$(BIN)/python examples/shop/demo.py

test: .venv/.installed-dev
	$(BIN)/python -m pytest -n auto --dist worksteal $(ARGS)

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/.installed-dev
	@$(BIN)/python -m bench $(ARGS)

compat: .venv/.installed-dev
	$(BIN)/python -m tools.compat $(ARGS)

fuzz: .venv/.installed-dev
	$(BIN)/python -m pip install --quiet atheris
	$(BIN)/python -m tools.fuzz $(ARGS)

simulate: .venv/.installed
	@$(BIN)/python -m tools.seeded_faults --seeds 20000 $(ARGS)

chaos: .venv/.installed-dev
	@$(BIN)/python -m tools.chaos $(ARGS)

soak: .venv/.installed-dev
	@$(BIN)/python -m tools.soak $(ARGS)

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Headwater needs Python 3.11 or newer. Name one: make PYTHON=python3.12 $(MAKECMDGOALS)")'
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/python -m pip install --quiet --editable .
	@touch $@

.venv/.installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	@touch $@ .venv/.installed
