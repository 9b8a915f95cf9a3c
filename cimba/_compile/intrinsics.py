"""The calls that become direct C calls, and the arguments with which they do."""

import ast
import enum
import inspect
import math
from dataclasses import dataclass
from typing import Any

from cimba import random
from cimba._compile.scope import LexicalScope
from cimba._engine import _events, _logging, _processes, _stores
from cimba._model.structs import Struct


class Result(enum.Enum):
    VALUE = enum.auto()
    DOUBLE = enum.auto()
    TRUTH = enum.auto()
    NUMBER = enum.auto()  # it is an operator of `_operators.pxd`, and has no form


@dataclass(frozen=True)
class Intrinsic:
    """`form` is given the arguments' Values, or 0 for those left out."""

    form: str
    least: int = 0
    most: int = 0  # positional arguments
    gives: Result = Result.VALUE
    keywords: tuple[str, ...] = ()  # the names of its last parameters
    keyword_only: int = 0
    # If it takes C doubles instead: each one's default, and its Role in `_verbs.pxd`.
    reals: tuple[tuple[str, str], ...] | None = None
    takes_callee: bool = False  # before the arguments
    is_pure: bool = False  # `effects.py` explains these two
    is_borrowed: bool = False
    if_discarded: str = ""  # a cheaper form, for when nothing uses the result

    def match(self, call: ast.Call) -> list[ast.expr | None] | None:
        """The argument for each parameter; None if the call is not of this plain shape."""
        is_spread = any(isinstance(each, ast.Starred) for each in call.args)
        if is_spread or not self.least <= len(call.args) <= self.most:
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


# The parameters that are in the units of their draw.
_LENGTHS = ("min", "mode", "max", "mean", "mu", "sigma", "scale", "m", "s")


def _parameters(distribution: Any) -> list[inspect.Parameter]:
    return list(inspect.signature(distribution).parameters.values())


def _main_draw(name: str, form: str = "", gives: Result = Result.DOUBLE) -> Intrinsic:
    parameters = _parameters(getattr(random, name))
    least = sum(each.default is each.empty for each in parameters)
    method = name if name in ("chi_squared", "f_dist") else f"draw_{name}"
    form = form or f"main_stream.{method}({_holes(len(parameters))})"
    lengths = () if name == "lognormal" else _LENGTHS
    reals = tuple(
        (repr(each.default), "draw_length" if each.name in lengths else "plain_number")
        for each in parameters
    )
    return Intrinsic(form, least, len(parameters), gives, reals=reals, is_pure=True)


def _stream_draw(name: str) -> Intrinsic:
    count = len(_parameters(getattr(random, name)))
    return Intrinsic(f"method_draw(draw_{name}, {{}}, {_holes(count, 4)}, {{}})", count, count)


def _holes(count: int, width: int = 0) -> str:
    return ", ".join(["{}"] * count + ["0"] * (width - count))


def _verb(function: Any, least: int, most: int, **options: Any) -> dict[Any, Intrinsic]:
    return {
        function: Intrinsic(f"verb_{function.__name__}({_holes(most)})", least, most, **options)
    }


def _method(name: str, least: int, most: int, *keywords: str) -> dict[str, Intrinsic]:
    timeouts = keywords.count("timeout")
    form = f"method_{name}({_holes(most + timeouts + 2)})"
    return {name: Intrinsic(form, least, most, keywords=keywords, keyword_only=timeouts)}


_REAL_DRAWS = (
    *("uniform", "triangular", "exponential", "normal", "lognormal", "gamma", "weibull", "beta"),
    *("pert", "pert_mod", "logistic", "cauchy", "student_t", "pareto", "rayleigh", "chi_squared"),
    "f_dist",
)
LOG_CALLS = (_logging.log_user, _logging.log_user_i64, _logging.log_user_f64)
EXTREMES = {min: "Py_LT", max: "Py_GT"}
# Those of one number, which `apply` has.
NUMBER_FUNCTIONS = (
    *(abs, float, int, math.floor, math.ceil),
    *(math.sqrt, math.exp, math.log, math.sin, math.cos, math.radians),
)

FUNCTIONS: dict[Any, Intrinsic] = {
    **{getattr(random, name): _main_draw(name) for name in _REAL_DRAWS},
    random.bernoulli: _main_draw("bernoulli", "main_stream.draw_bernoulli({})", Result.TRUTH),
    **{
        getattr(random, name): _main_draw(name, f"from_int(main_stream.{name}({{}}))", Result.VALUE)
        for name in ("geometric", "poisson")
    },
    **dict.fromkeys(NUMBER_FUNCTIONS, Intrinsic("", 1, 1, Result.NUMBER, is_pure=True)),
    str: Intrinsic("text_of({})", 1, 1),
    isinstance: Intrinsic("is_instance({}, {})", 2, 2, Result.TRUTH),
    len: Intrinsic("length_of({})", 1, 1, is_pure=True),
    **dict.fromkeys(EXTREMES, Intrinsic("", 2, 2, Result.NUMBER, is_pure=True)),
    **_verb(random.dice, 2, 2, is_pure=True),
    **_verb(random.stream, 1, 1, is_pure=True),
    **_verb(_processes.now, 0, 0, gives=Result.DOUBLE, is_pure=True),
    **_verb(_processes.current, 0, 0, is_pure=True),
    **_verb(_stores.f2i, 1, 1, is_pure=True),
    **_verb(_stores.i2f, 1, 1, is_pure=True),
    **_verb(_processes.hold, 1, 1, reals=(("", "hold_delay"),)),
    **_verb(_processes.suspend, 0, 0),
    **_verb(_processes.spawn, 1, 3, keywords=("priority",), is_borrowed=True),
    **_verb(_processes.despawn, 1, 1),
    **_verb(_processes.resume, 1, 2),
    **_verb(_processes.set_priority, 2, 2),
    **_verb(_processes.interrupt, 1, 3),
    **_verb(_events.timer_add, 2, 3, if_discarded="verb_timer_add_unseen({}, {}, {})"),
    **_verb(_events.timers_clear, 1, 1),
}

_STRUCT_VIEW = Intrinsic("view_struct({}, {})", 1, 1, takes_callee=True, is_borrowed=True)

# A method's form is given its site, its arguments, and then its owner.
METHODS: dict[str, Intrinsic] = {
    **{
        name: _stream_draw(name)
        for name in (*_REAL_DRAWS, "bernoulli", "geometric", "poisson", "dice")
    },
    **_method("put", 0, 2, "priority", "timeout"),
    **_method("get", 0, 1, "timeout"),
    **_method("take", 0, 0, "timeout"),
    **_method("acquire", 0, 1, "timeout"),
    **_method("preempt", 0, 1, "timeout"),
    **_method("wait_for", 1, 1, "timeout"),
    **_method("release", 0, 1),
    **_method("work", 1, 1),
    **_method("add", 1, 1),
    **_method("set", 1, 1),
    **_method("held", 1, 1),
    **_method("schedule", 1, 3),
    **_method("cancel", 1, 1),
    **_method("position", 1, 1),
    **_method("signal", 0, 0),
    **_method("available", 0, 0),
    **_method("in_use", 0, 0),
    **_method("level", 0, 0),
    **_method("length", 0, 0),
}


def intrinsic_for(call: ast.Call, scope: LexicalScope) -> Intrinsic | None:
    """For a call of a function, if it has one that suits the arguments."""
    target = scope.fixed_value(call.func)
    if isinstance(target, type) and issubclass(target, Struct):
        intrinsic: Intrinsic | None = _STRUCT_VIEW
    else:
        intrinsic = FUNCTIONS.get(target) if callable(target) else None
    return intrinsic if intrinsic and intrinsic.match(call) is not None else None
