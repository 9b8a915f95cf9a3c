"""A script that builds NAME.pyx in the current folder: `builder.py NAME INCLUDE_FOLDER`."""

import gc
import os
import sys

from Cython.Build import cythonize
from setuptools import Extension, setup  # type: ignore[import-untyped]
from setuptools.command.build_ext import build_ext  # type: ignore[import-untyped]

# As in setup.py. In a module's heading, they would not reach the inline functions of .pxd files.
_DIRECTIVES = {"language_level": 3, "cdivision": True, "boundscheck": False, "wraparound": False}
# Each operation must round as Python's does.
_EXACT = ["-fno-fast-math", "-ffp-contract=off"]
# The C compiler would work these out for a constant, and more exactly than Python's C library.
_EXACT += [f"-fno-builtin-{name}" for name in ("exp", "log", "sin", "cos")]
# Most of an inline function folds away at each call, which the compiler's estimate misses.
_FAST = ["-O2", "-DCYTHON_INLINE=inline __attribute__((always_inline))", "-fno-math-errno"]
if sys.platform == "linux":  # GCC otherwise takes an unlikely branch to be taken one time in ten
    _FAST += ["--param=builtin-expect-probability=100", "-fno-plt"]


class _ExactBuild(build_ext):  # type: ignore[misc]
    def build_extension(self, extension: Extension) -> None:
        if self.compiler.compiler_type == "msvc":
            extension.extra_compile_args = ["/fp:strict"]
        else:
            level = [] if "-O" in os.environ.get("CFLAGS", "") else _FAST
            extension.extra_compile_args = [*_EXACT, *level, "-g0", "-w"]
            extension.extra_link_args = _EXACT
        super().build_extension(extension)


if __name__ == "__main__":
    gc.disable()  # Cython makes little garbage, and looking for it is a fifth of its time
    name, include_folder = sys.argv[1:]
    options = {"include_path": [include_folder], "compiler_directives": _DIRECTIVES}
    modules = cythonize(f"{name}.pyx", quiet=True, **options)  # type: ignore[no-untyped-call]
    setup(
        script_args=["--quiet", "build_ext", "--inplace"],
        py_modules=[],
        cmdclass={"build_ext": _ExactBuild},
        ext_modules=modules,
    )
