# The plain tests on other platforms and versions, from Linux on x86-64. Each target keeps its
# Python, its extensions and a copy of the tree in a folder of build/. They need micromamba, and
# the Debian packages that `make platform-tools` installs.

.PHONY: platform-tools test-windows test-aarch64 test-newest test-oldest check-msvc check-workflow

PLATFORM_TOOLS := clang lld wine wine64 gcc-mingw-w64-x86-64-win32 \
	qemu-user libc6-dev-arm64-cross libgcc-12-dev-arm64-cross
PLATFORM_TESTS := $(addprefix tests/,dropin engine experiments flow inputs language log operations) \
	tests/test_platforms.py
PYTEST = -m pytest -q -p no:cacheprovider --timeout=300 -k "not compiled" $(or $(TESTS),$(PLATFORM_TESTS))

# Cython's C is the same for every platform, so all but test-oldest compile that of `make build`.
MODULES := $(basename $(filter %.pyx,$(CYTHON_SOURCES)))
OPTIMIZE ?= -O0
C_FLAGS = $(OPTIMIZE) -w -fwrapv -ffp-contract=off -DNPY_NO_DEPRECATED_API=NPY_1_7_API_VERSION
with_numpy = -I$1/numpy/_core/include -L$1/numpy/_core/lib -L$1/numpy/random/lib -lnpyrandom -lnpymath

CONDA := micromamba create --quiet --yes --root-prefix=$(CURDIR)/build/conda --override-channels \
	--channel=conda-forge
UV := uv --quiet --cache-dir=$(CURDIR)/build/uv
INSTALL := $(UV) pip install --requirements=pyproject.toml --extra=all --extra=test
SOURCES := git ls-files --cached --others --exclude-standard | tar -c --ignore-failed-read -T -

# Makes build/$1/tree afresh, with extensions whose names end in $2.
define lay_out
	@$(MAKE) --silent $(MODULES:%=build/$1/extensions/%$2)
	rm -rf build/$1/tree && mkdir build/$1/tree
	$(SOURCES) | tar -x -C build/$1/tree
	@cd build/$1/extensions && cp --parents $(MODULES:%=%$2) ../tree
endef

platform-tools:
	apt-get install --yes --no-install-recommends $(PLATFORM_TOOLS)

# ---- Windows, under wine

WINDOWS := $(CURDIR)/build/windows
WINDOWS_SITE := $(WINDOWS)/python/Lib/site-packages
WINDOWS_HEADERS := -I$(WINDOWS)/python/include -DMS_WIN64 -D_UCRT
# GNU ld mislinks NumPy's npyrandom.lib. CPython's C library is the UCRT, not mingw's usual one.
MINGW = clang --target=x86_64-w64-mingw32 -shared -fuse-ld=lld -lucrt \
	-L$(wildcard /usr/lib/gcc/x86_64-w64-mingw32/*-win32) -static-libgcc -Wl,-Xlink=-nodefaultlib
# Wine's own UCRT lacks functions that NumPy calls.
WINE := WINEPREFIX=$(WINDOWS)/wine WINEDEBUG=-all WINEPATH='Z:$(WINDOWS)/python/Library/bin' \
	WINEDLLOVERRIDES='ucrtbase=n,b;mscoree,mshtml,winemenubuilder.exe,winedbg.exe=' wine

test-windows: PLATFORM_TESTS += tests/compile/test_report.py
test-windows: $(VENV)/.dev build build/windows/.installed
	$(call lay_out,windows,.pyd)
	cd $(WINDOWS)/tree && PYTHONPATH='Z:$(WINDOWS)/tree' $(WINE) ../python/python.exe $(PYTEST) \
		</dev/null 2>&1 | cat

build/windows/.python: .ci/windows/process_prng.c
	$(CONDA) --prefix=$(WINDOWS)/python --platform=win-64 python=3.12
	rm $(WINDOWS)/python/DLLs/_wmi.pyd  # its queries hang under wine
	$(MINGW) $< -ladvapi32 -o $(WINDOWS)/python/bcryptprimitives.dll
	$(WINE) winecfg -v win10  # told that this is Windows 7, multiprocessing now and then hangs
	touch $@

build/windows/.installed: pyproject.toml build/windows/.python
	$(INSTALL) --target=$(WINDOWS_SITE) --python-version=3.12 --python-platform=windows --no-build
	touch $@

# Unoptimised frames are too large for the tests of endless recursion, in Windows' small stack.
build/windows/extensions/cimba/simpy/%.pyd: OPTIMIZE = -O1

build/windows/extensions/%.pyd: build/cython/%.c .ci/windows/msvc_runtime.c | build/windows/.installed
	mkdir -p $(@D)
	$(MINGW) $(C_FLAGS) $(WINDOWS_HEADERS) $^ $(call with_numpy,$(WINDOWS_SITE)) \
		$(WINDOWS)/python/libs/python312.lib -o $@

# Syntax only, with every GNU extension an error. It is no substitute for a build with MSVC.
check-msvc: $(VENV)/.dev build build/windows/.installed
	@clang --target=x86_64-pc-windows-msvc -fms-compatibility-version=19.30 -fgnuc-version=12 \
		-fsyntax-only -include .ci/windows/as_msvc.h -D_UCRT -Wno-everything \
		$(addprefix -Werror=,gnu vla pointer-arith implicit-function-declaration) \
		$(addprefix -isystem,/usr/x86_64-w64-mingw32/include $(WINDOWS)/python/include) \
		-isystem$(WINDOWS_SITE)/numpy/_core/include $(MODULES:%=build/cython/%.c)

# ---- The newest CPython

NEWEST := $(CURDIR)/build/newest
NEWEST_VERSION := 3.15

test-newest: PLATFORM_TESTS += tests/compile
test-newest: $(VENV)/.dev build build/newest/.installed
	$(call lay_out,newest,.so)
	cd $(NEWEST)/tree && PYTHONPATH=$(NEWEST)/tree ../python/bin/python $(PYTEST)

build/newest/.python:
	$(CONDA) --prefix=$(NEWEST)/python python=$(NEWEST_VERSION)
	touch $@

# A library that has no wheel for it yet is built, which for orjson takes Rust.
build/newest/.installed: pyproject.toml build/newest/.python
	CARGO_PROFILE_RELEASE_OPT_LEVEL=0 CARGO_PROFILE_RELEASE_LTO=off \
		$(INSTALL) --python=$(NEWEST)/python/bin/python
	touch $@

build/newest/extensions/%.so: build/cython/%.c | build/newest/.installed
	mkdir -p $(@D)
	clang -shared -fPIC $(C_FLAGS) -I$(NEWEST)/python/include/python$(NEWEST_VERSION) $< \
		$(call with_numpy,$(NEWEST)/python/lib/python$(NEWEST_VERSION)/site-packages) -o $@

# ---- The oldest versions that pyproject.toml allows

OLDEST := $(CURDIR)/build/oldest
LOWEST := $(UV) pip compile --resolution=lowest-direct --no-deps --no-build --python-version=3.11

# One environment builds and another runs, since the build needs a later NumPy than the run does.
test-oldest: $(VENV)/.dev build/oldest/.installed
	mkdir -p $(OLDEST)/tree
	find $(OLDEST)/tree -mindepth 1 -maxdepth 1 ! -name build -exec rm -r {} +
	$(SOURCES) | tar -x -C $(OLDEST)/tree
	cd $(OLDEST)/tree && CC=clang CFLAGS="$(OPTIMIZE) -w" ../builder/bin/python setup.py --quiet build_ext --inplace
	cd $(OLDEST)/tree && PYTHONPATH=$(OLDEST)/tree ../runner/bin/python $(PYTEST)

build/oldest/.python:
	$(CONDA) --prefix=$(OLDEST)/builder python=3.11
	$(CONDA) --prefix=$(OLDEST)/runner python=3.11
	touch $@

build/oldest/.installed: pyproject.toml build/oldest/.python
	python -c "$(PRINT_BUILD_REQUIREMENTS)" | $(LOWEST) - > $(OLDEST)/builder.txt
	$(LOWEST) pyproject.toml --extra=all > $(OLDEST)/runner.txt
	echo 'pyparsing<3.3' >> $(OLDEST)/runner.txt  # later ones warn of how an old Matplotlib calls them
	$(UV) pip install --python=$(OLDEST)/builder/bin/python --requirements=$(OLDEST)/builder.txt
	$(INSTALL) --python=$(OLDEST)/runner/bin/python --constraints=$(OLDEST)/runner.txt
	touch $@

# ---- Linux on 64-bit Arm, under qemu

AARCH64 := $(CURDIR)/build/aarch64
AARCH64_SITE := $(AARCH64)/python/lib/python3.12/site-packages

test-aarch64: $(VENV)/.dev build build/aarch64/.installed
	$(call lay_out,aarch64,.so)
	cd $(AARCH64)/tree && PYTHONPATH=$(AARCH64)/tree ../python/bin/emulated $(PYTEST)

# The script is sys.executable, so that the interpreters that tests start are emulated too.
build/aarch64/.python:
	$(CONDA) --prefix=$(AARCH64)/python --platform=linux-aarch64 python=3.12
	printf '#!/bin/sh\nexec qemu-aarch64 -L /usr/aarch64-linux-gnu -0 "$$0" "%s" "$$@"\n' \
		$(AARCH64)/python/bin/python3.12 > $(AARCH64)/python/bin/emulated
	chmod +x $(AARCH64)/python/bin/emulated
	touch $@

build/aarch64/.installed: pyproject.toml build/aarch64/.python
	$(INSTALL) --target=$(AARCH64_SITE) --python-version=3.12 --no-build \
		--python-platform=aarch64-manylinux_2_28
	touch $@

build/aarch64/extensions/%.so: build/cython/%.c | build/aarch64/.installed
	mkdir -p $(@D)
	clang --target=aarch64-linux-gnu -shared -fPIC -fuse-ld=lld $(C_FLAGS) \
		-I$(AARCH64)/python/include/python3.12 $< $(call with_numpy,$(AARCH64_SITE)) -o $@

# ---- The workflow

check-workflow: build/actionlint/bin/actionlint
	$< .github/workflows/*.yml

build/actionlint/bin/actionlint:
	$(CONDA) --prefix=$(CURDIR)/build/actionlint actionlint
