"""Makes `import simpy` give this package."""

import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

PACKAGE = "cimba.simpy"
SHIM = str(Path(__file__).with_name("shim"))


def install() -> None:
    """From now on, `import simpy` and its submodules give `cimba.simpy`.

    Raises RuntimeError if SimPy itself has been imported, since the two would then be mixed.
    """
    present = sys.modules.get("simpy")
    if present is not None and present is not sys.modules[PACKAGE]:
        raise RuntimeError(
            f"SimPy is already imported ({present!r}). Call cimba.simpy.install() before anything "
            "imports simpy, or run the program with `python -m cimba.simpy`."
        )
    for name, module in list(sys.modules.items()):
        if name == PACKAGE or name.startswith(f"{PACKAGE}."):
            sys.modules[name.removeprefix("cimba.")] = module
            _rename_classes(vars(module).values(), name)
    # Workers that multiprocessing spawns inherit the path, but not the modules.
    if SHIM not in sys.path:
        sys.path.insert(0, SHIM)


def _rename_classes(members: Iterable[object], module: str) -> None:
    # A class's module shows in reprs, tracebacks and pickles.
    for member in members:
        if isinstance(member, type) and member.__module__ == module:
            with suppress(TypeError):  # an immutable class cannot be renamed
                member.__module__ = module.removeprefix("cimba.")
