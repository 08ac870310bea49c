PYTHON ?= python3
BIN := .venv/bin
WORKERS ?= 3

.PHONY: install demo check test lint bench generate

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable '.[sandbox,dev]'
	touch $@

# KEEP=1 keeps the sandbox running and prints its kubeconfig.
demo: install
	$(BIN)/descheduler-operator demo $(if $(KEEP),--keep)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

check: lint
	$(BIN)/pytest --numprocesses 2 tests/unit $(ARGS)

# Each worker has a control plane of its own. The tests mostly wait, so there can be more workers than cores.
test: lint
	$(BIN)/pytest --numprocesses $(WORKERS) --dist worksteal $(ARGS)

# UPSTREAM is the path of upstream's binary. ARGS=--help lists the other measurements.
bench: install
	$(BIN)/python -m tests.bench $(if $(UPSTREAM),--upstream $(UPSTREAM)) $(ARGS)

generate: install
	$(BIN)/python -m scripts.generate
