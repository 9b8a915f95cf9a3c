"""Builds translated functions into an extension module, and keeps it in the user's cache."""

import hashlib
import importlib.util
import os
import sys
import sysconfig
from collections.abc import Iterable
from functools import cache
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path
from typing import Any

import cimba
from cimba._compile.unit import Unit

_PACKAGE = Path(cimba.__file__).parent
_INSTALL_EXTRA = (
    'compile=True needs the extra "compile": in a clone of cimba, pip install ".[compile]"'
)
_HEADING = """\
# cython: language_level=3, cdivision=True, auto_pickle=False, emit_code_comments=False
# cython: autotestdict=False, optimize.use_switch=True
from cpython.object cimport Py_EQ, Py_GE, Py_GT, Py_LE, Py_LT, Py_NE, PyObject
from cpython.pycapsule cimport PyCapsule_New
from cimba._values cimport *
from cimba._compile._operators cimport *
from cimba._compile._sites cimport *
from cimba._compile._frames cimport *
from cimba._compile._verbs cimport *
steps = {}
""".splitlines()

# The steps that this process has loaded, by digest: a capsule, and the body's first line.
_loaded: dict[str, tuple[Any, int]] = {}


class CompileError(RuntimeError):
    """The model could not be built on this machine."""


def load_steps(units: Iterable[Unit]) -> dict[str, tuple[Any, int]]:
    """Each unit's step, by its digest. Those that are not loaded yet are built as one module."""
    units = list(units)
    missing = {unit.digest: unit for unit in units if unit.digest not in _loaded}
    if missing:
        _loaded.update(_load_module(_module_source(missing)).steps)
    return {unit.digest: _loaded[unit.digest] for unit in units}


def _module_source(units: dict[str, Unit]) -> str:
    lines = _HEADING[:]
    for digest in sorted(units):
        lines.append(f"cdef SlotCache[{len(units[digest].fields) + 1}] caches_{digest}")
        lines.append(f"cdef Value step_{digest}(Activation* frame, Value sent) except 0:")
        first_line = len(lines) + 1
        lines += [line.replace("CACHES", f"caches_{digest}", 1) for line in units[digest].body]
        capsule = f"PyCapsule_New(<void*>step_{digest}, 'cimba step', NULL)"
        lines.append(f"steps['{digest}'] = {capsule}, {first_line}")
    return "\n".join([*lines, ""])


@cache
def _engine_fingerprint() -> str:
    try:
        import Cython
    except ImportError as error:
        raise CompileError(_INSTALL_EXTRA) from error
    interfaces = [*_PACKAGE.glob("*.pxd"), *_PACKAGE.glob("_compile/*.pxd")]
    files = [*sorted(interfaces), Path(__file__).with_name("builder.py")]
    versions = cimba.__version__, Cython.__version__, sys.version, sysconfig.get_platform()
    return repr((versions, EXTENSION_SUFFIXES[0], [file.read_bytes() for file in files]))


def cache_folder() -> Path:
    try:
        import platformdirs
    except ImportError as error:
        raise CompileError(_INSTALL_EXTRA) from error
    return Path(os.environ.get("CIMBA_CACHE_DIR") or platformdirs.user_cache_dir("cimba"))


def _checksum(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def _load_module(source: str) -> Any:
    settings = [
        os.environ.get(name) for name in ("CC", "CFLAGS", "CPPFLAGS", "LDFLAGS", "LDSHARED")
    ]
    name = "cimba_model_" + _checksum(repr((source, settings, _engine_fingerprint())).encode())
    # A file is named for its own checksum, so a damaged one is never loaded.
    entries = cache_folder().glob(f"{name}.*{EXTENSION_SUFFIXES[0]}")
    intact = (path for path in entries if _checksum(path.read_bytes()) == path.name.split(".")[1])
    path = next(intact, None) or _build(name, source)
    specification = importlib.util.spec_from_file_location(name, path)
    assert specification is not None and specification.loader is not None
    module = importlib.util.module_from_spec(specification)
    specification.loader.exec_module(module)
    return module


def _build(name: str, source: str) -> Path:
    import subprocess
    import tempfile

    if importlib.util.find_spec("setuptools") is None:
        raise CompileError(_INSTALL_EXTRA)
    folder = cache_folder()
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        workshop = tempfile.TemporaryDirectory(prefix="building-", dir=folder)
    except OSError as error:
        raise CompileError(f"cannot write to the cache ({error}); set CIMBA_CACHE_DIR") from error
    with workshop as directory:
        Path(directory, f"{name}.pyx").write_text(source, encoding="utf-8")
        script = Path(__file__).with_name("builder.py")
        command = [sys.executable, "-P", str(script), name, str(_PACKAGE.parent)]
        environment = {**os.environ, "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
        run = subprocess.run(
            command,
            cwd=directory,
            env=environment,
            capture_output=True,
            text=True,
            errors="replace",
        )
        if run.returncode:
            raise CompileError(
                "the model could not be built. compile=True needs a C compiler and Python's "
                "headers: `apt install build-essential python3-dev` on Debian or Ubuntu, "
                "`xcode-select --install` on macOS, or Microsoft C++ Build Tools on Windows. "
                f"The build said:\n{(run.stdout + run.stderr)[-3000:]}"
            )
        built = Path(directory, name + EXTENSION_SUFFIXES[0])
        # Renaming is atomic, so other processes see the whole file or none.
        return built.replace(
            folder / f"{name}.{_checksum(built.read_bytes())}{EXTENSION_SUFFIXES[0]}"
        )
