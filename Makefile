SHELL := bash
.SHELLFLAGS := -o pipefail -c
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip --quiet --disable-pip-version-check
CYTHON_SOURCES := $(shell find cimba -name '*.pyx' -o -name '*.pxd')
EXTENSIONS := $(subst /,.,$(basename $(filter %.pyx,$(CYTHON_SOURCES))))
export PATH := $(abspath $(BIN)):$(PATH)

.PHONY: build demo test test-models test-others test-peers lint docs bench sanitize clean

# pip compiles the bytecode of what it installs, but not of an editable package.
build: $(VENV)/.built
	@$(BIN)/python -m compileall -q cimba

demo: build
	$(BIN)/python tutorial/tut_1_7.py

# Two halves at once. The first has the tests that run both plain and compiled, and share builds.
BOTH_WAYS := tests/engine tests/language tests/operations tests/manual
test: $(VENV)/.dev build
	$(MAKE) --no-print-directory -j2 -k test-models test-others

# NumPy's idle threads would spin for a tenth of a second in each interpreter that a test starts.
test-models test-others: export OPENBLAS_NUM_THREADS := 1

test-models:
	$(BIN)/python -m pytest -q $(BOTH_WAYS)

test-others:
	$(BIN)/python -m pytest -q -p no:cacheprovider $(addprefix --ignore=,$(BOTH_WAYS) tests/peers)

# These fetch SimPy's own suite, desflow and vidigi with pip.
test-peers: $(VENV)/.dev build
	$(BIN)/python -m pytest -q tests/peers

lint: $(VENV)/.dev build
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/cython-lint $(CYTHON_SOURCES)
	$(BIN)/mypy
	$(BIN)/python -m mypy.stubtest --mypy-config-file pyproject.toml --allowlist .ci/stubtest-allowlist $(EXTENSIONS)
	npx --yes @biomejs/biome@2.6.12 ci --error-on-warnings .

# -E reads every page again, since its plots depend on the code.
docs: $(VENV)/.dev build
	$(BIN)/python -m sphinx -q -E -W -c docs/tools docs build/site
	@echo "Open build/site/index.html"

bench: $(VENV)/.dev build
	$(BIN)/python -m pytest -q bench

# The suite, or TESTS, on a copy of the tree that is built with bounds checks, ASan and UBSan.
# Python itself is not built with them, so it is given the run-time library; that needs gcc.
# A report ends the process, so pytest must leave the real stderr alone. Some tests crash a worker
# on purpose, so ASan must leave that signal alone.
SANITIZED := $(abspath build/sanitize)
UNSANITIZED := tests/peers tests/report/test_report_browser.py  # Chromium hangs under ASan
sanitize: $(VENV)/.dev
	mkdir -p $(SANITIZED)
	git ls-files --cached --others --exclude-standard | xargs cp -pu --parents -t $(SANITIZED)
	cd $(SANITIZED) && CIMBA_SANITIZE=1 python setup.py --quiet build_ext --inplace
	cd $(SANITIZED) && PYTHONPATH=$(SANITIZED) PYTHONMALLOC=malloc \
		LD_PRELOAD="$$($(CC) -print-file-name=libasan.so) $$($(CC) -print-file-name=libstdc++.so)" \
		ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1:handle_segv=0 \
		UBSAN_OPTIONS=print_stacktrace=1 \
		python -m pytest -q --capture=sys $(or $(TESTS),$(UNSANITIZED:%=--ignore=%))

clean:
	rm -rf $(VENV) build *.egg-info
	find cimba -name '*.so' -delete

$(VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	set -f; $(PIP) install $$($(BIN)/python -c "$(PRINT_BUILD_REQUIREMENTS)")
	$(PIP) install --no-build-isolation --editable .
	touch $@ $(VENV)/.built

$(VENV)/.dev: $(VENV)/.installed
	set -f; $(PIP) install $$($(BIN)/python -c "$(PRINT_EXTRAS)")
	touch $@

$(VENV)/.built: $(CYTHON_SOURCES) setup.py | $(VENV)/.installed
	$(BIN)/python setup.py --quiet build_ext --inplace
	touch $@

PRINT_BUILD_REQUIREMENTS := import tomllib; \
	print(*tomllib.load(open('pyproject.toml', 'rb'))['build-system']['requires'], sep='\n')

# Installing ".[dev]" would compile the extensions a second time.
PRINT_EXTRAS := import tomllib; \
	extras = tomllib.load(open('pyproject.toml', 'rb'))['project']['optional-dependencies']; \
	print(*(name for names in extras.values() for name in names if not name.startswith('cimba')))

include .ci/platforms.mk
