# Needs only Python 3.11 or later. uv is installed into .tools, and everything else into .venv from uv.lock.
PYTHON ?= python3
UV := .tools/bin/uv
RUN := PATH="$(CURDIR)/.venv/bin:$$PATH"

.PHONY: refresh test-quick test test-long test-trino lint build

refresh: .venv/.synced
	$(RUN) whctl refresh

# One star with its history, and the tests that build none and need no server.
QUICK := $(addprefix tests/,kit/test_worked_example.py analysis config values capture test_seams.py build/test_dbt_compat.py \
	matching/test_clusters.py documenting/test_tracing.py readers/test_parquet.py readers/test_function.py)

test-quick: .venv/.synced
	$(RUN) pytest -n auto -m "not long" $(QUICK)

test: .venv/.synced
	$(RUN) pytest -n auto --dist loadfile -m "not long"

test-long: .venv/.synced
	$(RUN) pytest -n auto --dist loadgroup -m long

# Each test has a catalog of its own. The reference warehouse is built beside the small ones, since each mostly waits for Trino.
test-trino: .venv/.synced
	$(RUN) TRINO_CATALOGS="reference histories faults logs kit restoring" scripts/local-trino run pytest -n 2 --dist loadgroup tests/cluster --durations 5

build: .venv/.synced
	$(RUN) dbt build

# The SQL linter compiles the models, and the kit reads their parents' columns to do that.
lint: build
	$(RUN) ruff check .
	$(RUN) ruff format --check .
	$(RUN) mypy
	$(RUN) lint-imports --no-cache
	$(RUN) sqlfluff lint models tests/dbt

.venv/.synced: pyproject.toml uv.lock | $(UV)
	$(UV) sync --locked --all-extras --python "$$(command -v $(PYTHON))"
	touch $@

$(UV):
	$(PYTHON) -m venv .tools
	.tools/bin/pip install --quiet "uv>=0.9,<1"
