# Each command makes a virtual environment of its own, and touches no other.
PYTHON ?= python3
# Compiling every file ahead costs time and space, so let Python cache just those that we import.
unexport PYTHONDONTWRITEBYTECODE
PIP = bin/python -m pip install --quiet --disable-pip-version-check --no-compile
# Another Python gets another environment, such as .venv-test-3.14.
VERSION = $(shell "$(PYTHON)" -c 'import sys; print(*sys.version_info[:2], sep=".")')
TEST := .venv-test$(if $(filter-out python3,$(PYTHON)),-$(VERSION))
IS_FULL = $(filter-out 0,$(FULL))

.PHONY: demo test lint

# DATA: a folder with the IDX files of MNIST or Fashion-MNIST
demo: .venv-demo/ready
	.venv-demo/bin/python examples/demo.py $(if $(DATA),"$(DATA)")

# FULL=1: also the slow tests, and those that need heavy packages.
# MNIST: a folder with its IDX files. ARGS: for pytest.
# PACKAGES: more to install, such as torch, or versions for the other packages to suit.
test: $(TEST)/$(if $(IS_FULL),full,ready)
	$(if $(PACKAGES),$(TEST)/$(PIP) --editable ".[test]" $(PACKAGES))
	MNIST="$(MNIST)" $(TEST)/bin/python -m pytest --quiet --numprocesses=2 $(if $(IS_FULL),,--quick) $(ARGS)

lint: .venv-lint/ready
	.venv-lint/bin/ruff check
	.venv-lint/bin/ruff format --check
	.venv-lint/bin/mypy
	.venv-lint/bin/lint-imports --no-cache --no-logo

$(TEST)/full: $(TEST)/ready
	$(TEST)/$(PIP) --editable ".[full-test]"
	touch $@

.venv-%/ready: pyproject.toml
	"$(PYTHON)" -m venv .venv-$*
	.venv-$*/$(PIP) --editable ".[$(firstword $(subst -, ,$*))]" $(PACKAGES)
	touch $@
