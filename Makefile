PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# More extras for the environment, as in `make test EXTRAS=neural,dask,zh`.
EXTRAS ?=
comma := ,
INSTALL := $(BIN)/python -m pip install --quiet -c constraints.txt

.PHONY: demo test lint bench docs

demo: $(VENV)/.installed
	$(BIN)/qa-bench experiment

test: $(addprefix $(VENV)/.installed-,test $(subst $(comma), ,$(EXTRAS)))
	$(BIN)/python -m pytest

lint: $(VENV)/.installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.installed-bench
	$(BIN)/python -m benchmarks

docs: $(VENV)/.installed
	$(BIN)/python docs/generate.py

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) -e .
	touch $@

# As .installed-test-dask, several extras at once.
$(VENV)/.installed-%: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) -e ".[$(subst -,$(comma),$*)]"
	touch $@ $(VENV)/.installed $(addprefix $(VENV)/.installed-,$(subst -, ,$*))
