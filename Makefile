PYTHON ?= python3
PYTEST_ARGS ?=
WORKERS ?= 1 3

BIN := .venv/bin
INSTALLED := .venv/.installed
# Uses the uv on PATH if it knows dependency groups, else one installed into .tools.
OWN_UV := $(shell uv pip install --help 2>/dev/null | grep -q -e --group || echo .tools/uv/bin/uv)
UV := $(or $(OWN_UV),uv)
export PATH := $(CURDIR)/.tools/uv/bin:$(PATH)

.PHONY: demo test test-system test-interop test-browser test-install test-image chaos bench lint install constraints

demo: install
	$(BIN)/caseboard eval

test: install
	$(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile $(PYTEST_ARGS)

test-system: install
	$(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile -m system $(PYTEST_ARGS)

test-interop test-browser test-install test-image: test-%: install
	$(BIN)/pytest -m $* $(PYTEST_ARGS)

chaos: install
	for workers in $(WORKERS); do \
		$(BIN)/python -m benchmarks.chaos --workers $$workers && \
		$(BIN)/python -m benchmarks.heavy_use --workers $$workers || exit 1; \
	done

bench: install
	$(BIN)/python -m benchmarks

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install: $(INSTALLED)

# Pins what pyproject.toml has gained. UPGRADE=1 moves every pin to the newest release.
constraints: | $(OWN_UV)
	$(UV) pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate \
		$(if $(UPGRADE),--upgrade) --group dev pyproject.toml --output-file constraints.txt

$(INSTALLED): pyproject.toml constraints.txt | $(BIN)/python $(OWN_UV)
	$(UV) pip install --quiet --python $(BIN)/python --compile-bytecode --constraints constraints.txt \
		--group dev --editable .
	@touch $@

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo "Caseboard needs Python 3.11 or later. Name one: make PYTHON=python3.12" >&2; exit 1; }
	$(PYTHON) -m venv --clear --without-pip .venv

# Debian packages pip and venv's copy of it apart from Python, so either may be missing.
.tools/uv/bin/uv: | $(BIN)/python
	@echo "Installing uv into .tools"
	@{ $(PYTHON) -m venv .tools/uv >/dev/null 2>&1 && .tools/uv/bin/python -m pip install --quiet uv; } || \
		$(PYTHON) -m pip install --quiet --upgrade --target .tools/uv uv || \
		{ echo "Could not install uv. Install it, or pip (Debian: apt install python3-venv)." >&2; exit 1; }
