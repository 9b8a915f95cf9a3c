"""What to write in place of a library call that is slow when it is made for each event."""

from cimba._compile.culprits import Callee

_WEIGHTED = "write items[cimba.random.categorical(shares)], or make an AliasSampler for a long list"
_EVEN = "write items[cimba.random.dice(0, len(items) - 1)]"
_SCIPY = "draw from cimba.random, or make cimba.inputs.from_scipy(...) once and draw from that"
_PRINTING = "take it out of long runs, or use sim.log_user(), which costs little while it is off"
_SEARCHING = (
    "keep the answer up to date as items come and go, so that nothing goes through them all"
)
_INEXACTLY = "it computes with exact fractions, so NumPy or a sum of squares is faster"
_TITLES = {
    "numpy": "NumPy",
    "scipy": "SciPy",
    "pandas": "pandas",
    "enum": "An Enum's or a Flag's own code",
    "contextlib": "A @contextmanager",
    "builtins": "Python's own work on these values",
}
_BY_PACKAGE = {
    "pandas": "record rows in a sim.Table, and look values up in a dict made before the run",
    "numpy": "on a few numbers, lists and the math module are faster than NumPy; on many, make "
    "fewer and larger calls",
    "logging": _PRINTING,
    "copy": "construct the new object directly, or copy only the fields that change",
    "enum": "use ints or booleans for flags, and a dict to find a member by its value",
    "namedtuple": "a plain tuple is quicker to make",
    "contextlib": "try and finally take a fraction of the time",
    "datetime": "compute with the clock's numbers, and make a date only where it is needed",
}
_BY_NAME = {
    ("builtins", "print"): _PRINTING,
    **{("dataclasses", x): "write one yourself, which compiles" for x in ("__eq__", "__hash__")},
    ("dataclasses", "replace"): _BY_PACKAGE["copy"],
    **{("statistics", x): _INEXACTLY for x in ("stdev", "pstdev", "variance", "pvariance")},
    ("statistics", "mean"): "statistics.fmean() is many times as fast",
    **{("builtins", x): _SEARCHING for x in ("sorted", "sort", "sum", "min", "max", "count")},
    **{("builtins", x): "a dict or a set finds an item at once" for x in ("index", "remove")},
}


def advice_on(callee: Callee) -> str:
    """It gives no remedy where none is known."""
    if callee.name in ("<format>", "format"):
        return "Formatting text takes as long compiled; skip it while nothing reads the text"
    return "; ".join(filter(None, (f"{_title(callee)} takes as long compiled", _remedy(callee))))


def _title(callee: Callee) -> str:
    if callee.package == "dataclasses" and callee.name.startswith("__"):
        return f"The {callee.name} that dataclass writes"
    package = "numpy.random" if callee.module.startswith("numpy.random") else callee.package
    if package in ("pandas", "scipy", "enum", "contextlib") or callee.name.startswith(("_", "<")):
        return _TITLES.get(callee.package, f"What {package} does here")
    is_plain = package in ("builtins", "collections", "namedtuple")
    return f"{callee.name}()" + f" of {package}" * (not is_plain)


def _remedy(callee: Callee) -> str:
    if callee.package == "random" or callee.module.startswith("numpy.random"):
        if callee.name in ("choice", "choices"):
            has_weights = callee.positional > (1 if callee.package == "random" else 3)
            has_weights |= not {"p", "weights", "cum_weights", None}.isdisjoint(callee.keywords)
            return "" if "replace" in callee.keywords else _WEIGHTED if has_weights else _EVEN
        is_draw = callee.name not in ("shuffle", "sample", "permutation", "default_rng", "seed")
        return "draw from cimba.random, which takes a fraction of the time" * is_draw
    if callee.module.startswith("scipy.stats"):  # to make a distribution is as a rule for one draw
        return _SCIPY * (callee.name in ("rvs", "<distribution>"))
    return _BY_NAME.get((callee.package, callee.name)) or _BY_PACKAGE.get(callee.package, "")
