# Each target needs only Python 3.11 or later, and sets up what else it needs in .venv.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable

.PHONY: demo test lint constraints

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

# Needs uv. Pins for every platform; PyTorch is left to the user, whose hardware decides its build.
constraints:
	uv pip compile pyproject.toml --quiet --universal --python-version 3.11 --extra test --extra lint \
		--no-header --no-annotate --no-emit-package vialscope --output-file constraints.txt

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "vialscope needs Python 3.11 or later: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing vialscope into .venv, which takes a few minutes the first time."
	$(INSTALL) .
	@touch $@

.venv/.installed-%: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) '.[$*]'
	@touch $@
