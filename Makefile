PYTHON ?= python3
BIN := .venv/bin
WORKERS ?= 5
# The minors from 1.30 that conda-forge has.
VERSIONS ?= 1.30 1.31 1.32 1.33 1.34

.PHONY: install demo check test test-versions lint bench generate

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
# Each process that they start would compile the source again where Python keeps no bytecode.
test: lint
	$(BIN)/python -m compileall -q descheduler_operator
	$(BIN)/pytest --numprocesses $(WORKERS) --maxschedchunk 1 $(ARGS)

# The scheduler model and the live cases, on each version's own control plane. A failure does not stop the rest.
test-versions: install
	@failed=; for version in $(VERSIONS); do \
		echo "Kubernetes $$version"; \
		SANDBOX_KUBERNETES_VERSION=$$version $(BIN)/pytest --numprocesses $(WORKERS) --maxschedchunk 1 \
			tests/e2e/test_scheduler_model.py tests/e2e/test_live_cases.py $(ARGS) || failed="$$failed $$version"; \
	done; \
	test -z "$$failed" || { echo "Failed on$$failed"; exit 1; }

# UPSTREAM, CLUSTER_AUTOSCALER and KARPENTER are the paths of their binaries, and KARPENTER_CRDS of a folder.
# ARGS=--help lists the parts, and how to run only some.
bench: install
	$(BIN)/python -m tests.bench $(if $(UPSTREAM),--upstream $(UPSTREAM)) \
		$(if $(CLUSTER_AUTOSCALER),--cluster-autoscaler $(CLUSTER_AUTOSCALER)) \
		$(if $(KARPENTER),--karpenter $(KARPENTER)) $(if $(KARPENTER_CRDS),--karpenter-crds $(KARPENTER_CRDS)) $(ARGS)

generate: install
	$(BIN)/python -m scripts.generate
