PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip --quiet --disable-pip-version-check
CYTHON_SOURCES := $(shell find cimba -name '*.pyx' -o -name '*.pxd')
EXTENSIONS := $(subst /,.,$(basename $(filter %.pyx,$(CYTHON_SOURCES))))
export PATH := $(abspath $(BIN)):$(PATH)

.PHONY: build demo test lint bench clean

build: $(VENV)/.built

demo: build
	$(BIN)/python tutorial/tut_1_7.py

test: $(VENV)/.dev build
	$(BIN)/python -m pytest -q

lint: $(VENV)/.dev build
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/cython-lint $(CYTHON_SOURCES)
	$(BIN)/mypy
	$(BIN)/python -m mypy.stubtest --mypy-config-file pyproject.toml --allowlist .ci/stubtest-allowlist $(EXTENSIONS)

bench: $(VENV)/.dev build
	$(BIN)/python -m pytest -q bench

clean:
	rm -rf $(VENV) build *.egg-info
	find cimba -name '*.so' -delete

$(VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(PIP) install "setuptools>=77" "Cython>=3.1" "numpy>=2.0"
	$(PIP) install --no-build-isolation --editable .
	touch $@ $(VENV)/.built

$(VENV)/.dev: $(VENV)/.installed
	set -f; $(PIP) install $$($(BIN)/python -c "$(PRINT_EXTRAS)")
	touch $@

$(VENV)/.built: $(CYTHON_SOURCES) setup.py | $(VENV)/.installed
	$(BIN)/python setup.py --quiet build_ext --inplace
	touch $@

# Installing ".[dev]" would compile the extensions a second time.
PRINT_EXTRAS := import tomllib; \
	extras = tomllib.load(open('pyproject.toml', 'rb'))['project']['optional-dependencies']; \
	print(*(name for names in extras.values() for name in names if not name.startswith('cimba')))
