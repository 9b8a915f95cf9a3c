"""What to write in place of a library call that is slow when it is made for each event."""

from cimba._compile.culprits import Callee

_CHOICE = "write items[cimba.random.categorical(shares)], or make one AliasSampler for a long list"
_DRAW = "draw from cimba.random, which takes a fraction of the time"
_SCIPY = "draw from cimba.random, or make cimba.inputs.from_scipy(...) once and draw from that"
_PANDAS = "record rows in a sim.Table, and look values up in a dict that you make before the run"
_PRINTING = "take it out of long runs, or use sim.log_user(), which costs little while it is off"
_COPYING = "construct the new object directly, or copy only the fields that change"
_ARRAYS = (
    "on a few numbers, lists and the math module are faster than NumPy; on many, make fewer "
    "and larger calls"
)
_SEARCHING = (
    "keep the answer up to date as items come and go, so that nothing goes through them all"
)


def advice_on(callee: Callee) -> str:
    return f"{_title(callee)} takes as long compiled; {_remedy(callee)}"


def _title(callee: Callee) -> str:
    if callee.package in ("builtins", "collections"):
        return f"{callee.name}()"
    if callee.package in ("pandas", "scipy") or callee.name.startswith(("_", "<")):
        return {"numpy": "NumPy", "scipy": "SciPy"}.get(callee.package, callee.package)
    package = "numpy.random" if callee.module.startswith("numpy.random") else callee.package
    return f"{callee.name}() of {package}"


def _remedy(callee: Callee) -> str:
    is_draw = callee.package == "random" or callee.module.startswith("numpy.random")
    if is_draw and callee.name in ("choice", "choices"):
        return _CHOICE
    if is_draw and callee.name not in ("shuffle", "sample", "permutation"):
        return _DRAW
    match callee.package, callee.name:
        case "scipy", "rvs":
            return _SCIPY
        case "scipy", "__call__" if callee.module.startswith("scipy.stats"):
            return _SCIPY  # it makes a distribution, as a rule for one draw
        case "pandas", _:
            return _PANDAS
        case ("logging", _) | ("builtins", "print"):
            return _PRINTING
        case "copy", "deepcopy":
            return _COPYING
        case "numpy", _ if not is_draw:
            return _ARRAYS
        case "builtins", "sorted" | "sort" | "sum" | "min" | "max" | "index" | "remove" | "count":
            return _SEARCHING
    return "call it less often, or keep its result"
