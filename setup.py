"""Builds every .pyx file under cimba/. The metadata is in pyproject.toml."""

import os
import sys
from pathlib import Path

import numpy
from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

SANITIZE = bool(os.environ.get("CIMBA_SANITIZE"))  # `make sanitize` sets it
SANITIZER_FLAGS = [
    *("-O1", "-g1", "-UNDEBUG", "-fno-wrapv", "-fno-omit-frame-pointer"),
    *("-fsanitize=address,undefined", "-fno-sanitize-recover=undefined"),
    "-DCYTHON_USE_FREELISTS=0",  # a recycled object would hide a use after free
]

# Most of an inline function folds away at each call, which the compiler's estimate misses.
FAST_FLAGS = ["-DCYTHON_INLINE=inline __attribute__((always_inline,unused))", "-fno-math-errno"]
if sys.platform == "linux":
    # With the interpreter, the engine fills the instruction cache, so its common paths are kept
    # dense. GCC otherwise takes an unlikely branch to be taken one time in ten.
    FAST_FLAGS += ["-O2", "--param=builtin-expect-probability=100", "-fno-plt"]
    FAST_FLAGS += ["-falign-jumps=1", "-falign-loops=1", "-falign-labels=1"]
    FAST_FLAGS += ["-fno-tree-vectorize"]

DIRECTIVES = {
    "language_level": 3,
    # CPython specialises calls to built-in functions, but not to Cython's binding ones.
    "binding": False,
    "embedsignature": True,
    "embedsignature.format": "clinic",
    "auto_pickle": False,
    "boundscheck": SANITIZE,
    "wraparound": False,
    "cdivision": True,
}

NUMPY_INCLUDE = Path(numpy.get_include())
NUMPY_HEADERS = {
    "include_dirs": [str(NUMPY_INCLUDE)],
    "define_macros": [("NPY_NO_DEPRECATED_API", "NPY_1_7_API_VERSION")],
}
NUMPY_DISTRIBUTIONS = {
    "library_dirs": [
        str(NUMPY_INCLUDE.parent / "lib"),
        str(Path(numpy.__file__).parent / "random" / "lib"),
    ],
    "libraries": ["npyrandom", "npymath"],
}


class BuildExtensions(build_ext):
    def build_extensions(self) -> None:
        self.parallel = os.cpu_count()
        if self.compiler.compiler_type != "msvc":
            for extension in self.extensions:
                # A fused multiply-add rounds differently from Python's arithmetic.
                extension.extra_compile_args += ["-g0", "-ffp-contract=off", *FAST_FLAGS]
                if SANITIZE:
                    extension.extra_compile_args += SANITIZER_FLAGS
                    extension.extra_link_args += SANITIZER_FLAGS
        super().build_extensions()


def extension_for(source: Path) -> Extension:
    name = ".".join(source.with_suffix("").parts)
    libraries = NUMPY_DISTRIBUTIONS if name == "cimba.random" else {}
    return Extension(name, [source.as_posix()], **NUMPY_HEADERS, **libraries)


setup(
    cmdclass={"build_ext": BuildExtensions},
    ext_modules=cythonize(
        [extension_for(source) for source in sorted(Path("cimba").rglob("*.pyx"))],
        build_dir="build/cython",
        compiler_directives=DIRECTIVES,
    ),
)
