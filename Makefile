PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
# A file's tests stay in one process, since they share trained fixtures.
PYTEST = $(BIN)/pytest --numprocesses=auto --maxprocesses=4 --dist=loadfile

.PHONY: demo test test-all lint wheel-check

# runs/demo is this target's own, so it is replaced each time.
demo: $(VENV)/.product
	$(BIN)/tf-fair alternatives adult --drop race --top-share 0.3 --min-impact-ratio 0.8 --out runs/demo --overwrite

test: $(VENV)/.tools
	$(PYTEST) -m "not slow" $(PYTEST_FLAGS)

test-all: $(VENV)/.tools
	$(PYTEST) $(PYTEST_FLAGS)

lint: $(VENV)/.tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# In a new VENV this proves that the wheel and its declared dependencies are enough for the main job.
wheel-check: $(BIN)/pip
	rm -rf $(VENV)/wheel $(VENV)/.product $(VENV)/.tools
	$(BIN)/pip wheel --quiet --no-deps --wheel-dir $(VENV)/wheel .
	$(BIN)/pip uninstall --quiet --yes tf-fair
	$(BIN)/pip install --quiet --constraint constraints.txt $(VENV)/wheel/*.whl
	outside=$$(mktemp -d) && cd "$$outside" \
		&& "$(abspath $(BIN))/tf-fair" tune german --trials 2 --steps 100 --out run \
		&& test -f run/serving/1/saved_model.pb && rm -r "$$outside"

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.product: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --constraint constraints.txt --editable .
	touch $@

$(VENV)/.tools: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[test,lint]'
	touch $@ $(VENV)/.product
