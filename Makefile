# Needs only Python 3.11 or later. uv is installed into .tools, and everything else into .venv from uv.lock.
PYTHON ?= python3
UV := .tools/bin/uv
RUN := PATH="$(CURDIR)/.venv/bin:$$PATH"

.PHONY: refresh test test-long test-trino lint build

refresh: .venv/.synced
	$(RUN) whctl refresh

test: .venv/.synced
	$(RUN) pytest -n auto --dist loadfile -m "not long"

test-long: .venv/.synced
	$(RUN) pytest -n auto -m long

# Each test has a catalog of its own.
test-trino: .venv/.synced
	$(RUN) TRINO_CATALOGS="reference histories faults logs kit" scripts/local-trino run pytest tests/cluster --durations 5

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
