PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# More extras for the environment, as in `make test EXTRAS=neural,dask,zh`.
EXTRAS ?=
# Only these tests, as pytest names them.
TESTS ?=
comma := ,
UV := $(BIN)/uv pip install --quiet --python $(BIN)/python -c constraints.txt \
	$(addprefix --find-links ,$(PIP_FIND_LINKS))
# We use only Pyserini's jar and its bridge to Java. What it asks for, PyTorch above all, is gigabytes.
INSTALL := echo pyserini | $(UV) --excludes /dev/stdin

.PHONY: demo test lint bench docs

demo: $(VENV)/.installed
	@$(BIN)/qa-bench experiment

test: $(addprefix $(VENV)/.installed-,test $(subst $(comma), ,$(EXTRAS)))
	$(BIN)/python -m pytest -n auto --dist loadfile $(TESTS)

lint: $(VENV)/.installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.installed-bench
	$(BIN)/python -m benchmarks

docs: $(VENV)/.installed
	$(BIN)/python docs/generate.py

$(BIN)/uv:
	@echo "Installing into $(VENV). Activate it with: source $(BIN)/activate"
	@$(PYTHON) -m venv $(VENV)
	@$(BIN)/python -m pip install --quiet --disable-pip-version-check "uv>=0.10"

$(VENV)/.pyserini: constraints.txt | $(BIN)/uv
	@$(UV) --no-deps pyserini
	@touch $@

$(VENV)/.installed: pyproject.toml $(VENV)/.pyserini
	@$(INSTALL) -e .
	@touch $@

# As .installed-test-dask, several extras at once.
$(VENV)/.installed-%: pyproject.toml $(VENV)/.pyserini
	$(INSTALL) -e ".[$(subst -,$(comma),$*)]"
	touch $@ $(VENV)/.installed $(addprefix $(VENV)/.installed-,$(subst -, ,$*))
