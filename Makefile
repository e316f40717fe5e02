# Each target needs only Python 3.11 to 3.14, and sets up what else it needs in .venv.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable

.PHONY: demo test lint screenshots constraints

demo: .venv/.installed
	@$(BIN)/vialscope demo
	@echo "To get that command in this shell: source $(BIN)/activate"

test: .venv/.installed-test
	$(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile $(TESTS)

lint: .venv/.installed-test .venv/.installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Needs Chromium.
screenshots: .venv/.installed-test
	$(BIN)/python -m docs.screenshots

# Needs uv. Pins for every platform; PyTorch is left to the user, whose hardware decides its build.
constraints:
	uv pip compile pyproject.toml --quiet --universal --python-version 3.11 --extra test --extra lint \
		--no-header --no-annotate --no-emit-package vialscope --output-file constraints.txt

# The Pythons for which every pin has a wheel. With another, pip would try to compile them.
HAS_WHEELS := (3, 11) <= sys.version_info[:2] <= (3, 14) and sys.implementation.name == "cpython" \
	and "t" not in getattr(sys, "abiflags", "")
REFUSAL := vialscope needs CPython 3.11 to 3.14, and not a free-threaded build. Name one: make PYTHON=python3.12

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(0 if $(HAS_WHEELS) else "$(REFUSAL)")'
	@$(PYTHON) -c 'import ensurepip' 2>/dev/null || { echo "This Python can't make a .venv. On Debian or Ubuntu, install python3-venv." >&2; exit 1; }
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing vialscope into .venv, which takes a few minutes the first time."
	$(INSTALL) .
	@touch $@

.venv/.installed-%: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) '.[$*]'
	@touch $@
