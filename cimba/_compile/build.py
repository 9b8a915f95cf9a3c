"""Builds translated functions into extension modules, and keeps them in the user's cache.

The cache has a folder for each engine and toolchain. In it, a module's file is named for its own
checksum, and each function has a note that names a module which holds it.
"""

import hashlib
import importlib.util
import os
import shutil
import sys
import sysconfig
import time
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path
from typing import Any

import cimba
from cimba._compile.unit import TranslatedFunction

_PACKAGE = Path(cimba.__file__).parent
_SUFFIX = EXTENSION_SUFFIXES[0]
_SETTINGS = ("CC", "CFLAGS", "CPPFLAGS", "LDFLAGS", "LDSHARED")
_WORKSHOP_PREFIX = "building-"
_LONGEST_BUILD = 24 * 3600  # seconds; an older workshop is what a killed build left
_INSTALL_COMPILER = (
    "compile=True needs a C compiler and Python's headers: `apt install build-essential "
    "python3-dev` on Debian or Ubuntu, `xcode-select --install` on macOS, or Microsoft C++ Build "
    "Tools on Windows"
)
_INSTALL_EXTRA = (
    'compile=True needs the extra "compile": in a clone of cimba, pip install ".[compile]"'
)
_HEADING = """\
# cython: auto_pickle=False, emit_code_comments=False, autotestdict=False
from cpython.object cimport Py_EQ, Py_GE, Py_GT, Py_LE, Py_LT, Py_NE, PyObject
from cpython.pycapsule cimport PyCapsule_New
from libc.stdint cimport int64_t
from cimba._engine._values cimport *
from cimba._compile._objects cimport *
from cimba._compile._attributes cimport *
from cimba._compile._operators cimport *
from cimba._compile._containers cimport *
from cimba._compile._patterns cimport *
from cimba._compile._sites cimport *
from cimba._compile._frames cimport *
from cimba._compile._calls cimport *
from cimba._compile._entries cimport *
from cimba._compile._typed cimport *
from cimba._compile._verbs cimport *
from cimba._compile._untraced cimport *
line_note = &raised_at
steps = {}
""".splitlines()

# The steps that this process has loaded, by digest: a capsule, and the body's first line.
_loaded: dict[str, tuple[Any, int]] = {}


class CompileError(RuntimeError):
    """The model could not be built on this machine."""


def load_steps(units: Iterable[TranslatedFunction]) -> dict[str, tuple[Any, int]]:
    """Each unit's step, by its digest. Those that no cached module has are built as one."""
    wanted = {unit.digest: unit for unit in units}
    if not wanted.keys() <= _loaded.keys():
        folder = cache_folder()
        for digest in wanted:
            if digest not in _loaded and (path := _cached_module(folder, digest)):
                _load(path)
        if missing := {digest: unit for digest, unit in wanted.items() if digest not in _loaded}:
            _load(_build(folder, missing))
    return {digest: _loaded[digest] for digest in wanted}


def _module_source(units: dict[str, TranslatedFunction]) -> str:
    lines = _HEADING[:]
    for digest in sorted(units):
        lines.append(f"cdef Field[{len(units[digest].fields) + 1}] fields_{digest}")
        for index, field in enumerate(units[digest].fields):
            lines.append(f"name_field(fields_{digest} + {index}, {field!a})")
        lines.append(f"cdef Value step_{digest}(Activation* frame, Value sent) except 0:")
        first_line = len(lines) + 1
        lines += [line.replace("FIELDS", f"fields_{digest}", 1) for line in units[digest].body]
        capsule = f"PyCapsule_New(<void*>step_{digest}, 'cimba step', NULL)"
        lines.append(f"steps['{digest}'] = {capsule}, {first_line}")
    return "\n".join([*lines, ""])


@cache
def _engine_fingerprint() -> str:
    cython = _required("Cython")
    interfaces = [*_PACKAGE.rglob("*.pxd")]
    files = [*sorted(interfaces), _PACKAGE / "_compile/builder.py", Path(__file__)]
    versions = cimba.__version__, cython.__version__, sys.version, sysconfig.get_platform()
    return repr((versions, _SUFFIX, [file.read_bytes() for file in files]))


def _required(name: str) -> Any:
    try:
        return importlib.import_module(name)
    except ImportError as error:
        raise CompileError(_INSTALL_EXTRA) from error


def cache_folder() -> Path:
    root = os.environ.get("CIMBA_CACHE_DIR") or _required("platformdirs").user_cache_dir("cimba")
    toolchain = _engine_fingerprint(), [os.environ.get(name) for name in _SETTINGS]
    return Path(root, _checksum(repr(toolchain).encode())).absolute()


def _checksum(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def _cached_module(folder: Path, digest: str) -> Path | None:
    """The module that has that step, unless it or its note is missing or damaged."""
    with suppress(OSError, ValueError):
        name, checksum = (folder / f"{digest}.txt").read_text(encoding="ascii").split()
        path = folder / f"{name}.{checksum}{_SUFFIX}"
        if _checksum(path.read_bytes()) == checksum:
            return path
    return None


def _load(path: Path) -> None:
    specification = importlib.util.spec_from_file_location(path.name.partition(".")[0], path)
    assert specification is not None and specification.loader is not None
    module = importlib.util.module_from_spec(specification)
    specification.loader.exec_module(module)
    _loaded.update(module.steps)


def _build(folder: Path, units: dict[str, TranslatedFunction]) -> Path:
    import tempfile

    source = _module_source(units)
    name = f"cimba_model_{_checksum(source.encode())}"
    try:
        for each in (folder.parent, folder):  # what they hold is run, so they are private
            each.mkdir(mode=0o700, parents=True, exist_ok=True)
        _clear_abandoned_workshops(folder)
        with tempfile.TemporaryDirectory(prefix=_WORKSHOP_PREFIX, dir=folder) as workshop:
            built = _run_builder(Path(workshop), name, source)
            checksum = _checksum(built.read_bytes())
            # Renaming is atomic, so other processes see a whole file or none.
            path = built.replace(folder / f"{name}.{checksum}{_SUFFIX}")
            for digest in units:
                note = Path(workshop, f"{digest}.txt")
                note.write_text(f"{name} {checksum}", encoding="ascii")
                note.replace(folder / note.name)
    except OSError as error:
        raise CompileError(f"cannot write to the cache ({error}); set CIMBA_CACHE_DIR") from error
    return path


def _clear_abandoned_workshops(folder: Path) -> None:
    for workshop in folder.glob(f"{_WORKSHOP_PREFIX}*"):
        with suppress(OSError):  # another process may be clearing it too
            if workshop.stat().st_mtime < time.time() - _LONGEST_BUILD:
                shutil.rmtree(workshop)


def _run_builder(workshop: Path, name: str, source: str) -> Path:
    import subprocess

    if importlib.util.find_spec("setuptools") is None:
        raise CompileError(_INSTALL_EXTRA)
    (workshop / f"{name}.pyx").write_text(source, encoding="utf-8")
    run = subprocess.run(
        [sys.executable, "-P", _PACKAGE / "_compile/builder.py", name, _PACKAGE.parent],
        cwd=workshop,
        env={**os.environ, "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    )
    if run.returncode:
        raise CompileError(
            f"the model could not be built. {_INSTALL_COMPILER}. The build said:\n"
            f"{run.stdout[-3000:]}"
        )
    return workshop / (name + _SUFFIX)
