"""The calls that become direct C calls, and the arguments with which they do."""

import ast
import math
from dataclasses import dataclass
from typing import Any

from cimba import _processes, _stores, random


@dataclass(frozen=True)
class Intrinsic:
    """`form` is given the arguments' Values, or 0 for those left out."""

    form: str
    least: int = 0
    most: int = 0  # positional arguments
    keywords: tuple[str, ...] = ()  # the names of its last parameters
    keyword_only: int = 0

    def match(self, call: ast.Call) -> list[ast.expr | None] | None:
        """The argument for each parameter; None if the call is not of this plain shape."""
        if not self.least <= len(call.args) <= self.most:
            return None
        count = self.most + self.keyword_only
        arguments: list[ast.expr | None] = [*call.args, *[None] * (count - len(call.args))]
        last = len(call.args) - 1
        for keyword in call.keywords:
            if keyword.arg not in self.keywords:
                return None
            position = count - len(self.keywords) + self.keywords.index(keyword.arg)
            if position <= last:  # it would be evaluated out of turn
                return None
            arguments[position], last = keyword.value, position
        return arguments


_DRAWS = {
    **dict.fromkeys(("rayleigh", "chi_squared", "bernoulli", "geometric", "poisson"), (1, 1)),
    **dict.fromkeys(("lognormal", "weibull", "logistic", "cauchy", "pareto", "f_dist"), (2, 2)),
    **{"uniform": (0, 2), "normal": (0, 2), "exponential": (0, 1), "gamma": (1, 2), "dice": (2, 2)},
    **{"triangular": (3, 3), "pert": (3, 3), "pert_mod": (4, 4), "beta": (2, 4), "student_t": (1, 3)},
}


def _draw(name: str, source: str) -> Intrinsic:
    least, most = _DRAWS[name]
    parameters = ", ".join(["{}"] * most + ["0"] * (4 - most))
    return Intrinsic(f"draw(draw_{name}, {source}, {parameters})", least, most)


_MATH = (math.floor, math.ceil, math.sqrt, math.exp, math.log, math.sin, math.cos)

FUNCTIONS: dict[Any, Intrinsic] = {
    **{getattr(random, name): _draw(name, "NULL, 0") for name in _DRAWS},
    **{
        function: Intrinsic(f"apply(builtin_{function.__name__}, {{}})", 1, 1)
        for function in (abs, float, int, len, *_MATH)
    },
    min: Intrinsic("extreme(Py_LT, {}, {})", 2, 2),
    max: Intrinsic("extreme(Py_GT, {}, {})", 2, 2),
    random.exponential: Intrinsic("verb_exponential({})", 0, 1),
    _processes.now: Intrinsic("verb_now()"),
    _processes.current: Intrinsic("verb_current()"),
    _processes.hold: Intrinsic("verb_hold({})", 1, 1),
    _processes.spawn: Intrinsic("verb_spawn({}, {}, {})", 1, 3, ("priority",)),
    _stores.f2i: Intrinsic("verb_f2i({})", 1, 1),
    _stores.i2f: Intrinsic("verb_i2f({})", 1, 1),
}

# A method's form is first given its site and its owner.
METHODS: dict[str, Intrinsic] = {
    **{name: _draw(name, "{}, {}") for name in _DRAWS},
    **{
        name: Intrinsic(f"method_{name}({{}}, {{}}, {{}}, {{}})", 0, 1, ("timeout",), 1)
        for name in ("get", "acquire", "preempt")
    },
    "put": Intrinsic("method_put({}, {}, {}, {}, {})", 0, 2, ("priority", "timeout"), 1),
    "take": Intrinsic("method_take({}, {}, {})", 0, 0, ("timeout",), 1),
    "release": Intrinsic("method_release({}, {}, {})", 0, 1),
    "add": Intrinsic("method_add({}, {}, {})", 1, 1),
    "held": Intrinsic("method_held({}, {}, {})", 1, 1),
    "available": Intrinsic("method_available({}, {})"),
    "length": Intrinsic("method_length({}, {})"),
}
