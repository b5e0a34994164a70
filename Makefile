# Each command makes a virtual environment of its own, and touches no other.
PYTHON ?= python3
PIP = bin/python -m pip install --quiet --disable-pip-version-check

.PHONY: demo test lint

# DATA: a folder with the IDX files of MNIST or Fashion-MNIST
demo: .venv-demo/ready
	.venv-demo/bin/python examples/demo.py $(if $(DATA),"$(DATA)")

# MNIST: a folder with its IDX files. PACKAGES: more to install, such as torch. ARGS: for pytest.
test: .venv-test/ready
	$(if $(PACKAGES),.venv-test/$(PIP) $(PACKAGES))
	MNIST="$(MNIST)" .venv-test/bin/python -m pytest --quiet --numprocesses=2 $(ARGS)

lint: .venv-lint/ready
	.venv-lint/bin/ruff check
	.venv-lint/bin/ruff format --check
	.venv-lint/bin/mypy
	.venv-lint/bin/lint-imports --no-cache --no-logo

.venv-%/ready: pyproject.toml
	$(PYTHON) -m venv .venv-$*
	.venv-$*/$(PIP) --editable ".[$*]"
	touch $@
