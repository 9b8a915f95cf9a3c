"""Any function of a seed and parameters, as the subject of an experiment."""

import inspect
import math
import operator
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from cimba._experiment.copies import own_copies
from cimba._experiment.design import Cross, Design, Scenarios, Seeding, is_sweep, levels_of, plain
from cimba._experiment.experiment import Experiment
from cimba._experiment.job import Captures
from cimba._experiment.objects import are_atoms, package_of
from cimba._experiment.outside import Outside
from cimba._experiment.results import Layout
from cimba._series import Floats

Function = Callable[..., Mapping[str, Any]]


def experiment(
    function: Function,
    /,
    *,
    replications: int = 1,
    seed: int | None = None,
    seeding: Seeding = "independent",
    scenarios: Scenarios | None = None,
    **params: Any,
) -> Experiment:
    """Plan trials of `function(seed=..., **params)`, which returns a mapping of outputs.

    Parameters are swept as a model's are. Each output is a number, or a sequence of numbers,
    which becomes a dataset. Seeds have 32 bits, which is all that `numpy.random.seed` takes.
    """
    if not callable(function):
        raise TypeError(f"experiment() takes a function, not {function!r}")
    subject = FunctionSubject(function)
    parameters = inspect.signature(function).parameters
    defaults = {n: p.default for n, p in parameters.items() if p.default is not p.empty}
    arguments = params, scenarios, replications, seed, seeding, defaults
    return Experiment(subject, Design(subject.levels_for, *arguments, short_seeds=True))


class FunctionSubject:
    """It declares no results: they are whatever its trials return."""

    time: float | None = None
    layout = Layout()
    per_trial_inputs: Sequence[str] = ()

    def __init__(self, function: Function):
        self._function = function
        self._taken = {"seed"}
        self.roots = [function]
        self.packages = frozenset([package_of(getattr(function, "__module__", None))])

    def _cimba_essence(self) -> list[Any]:
        return [self._function]

    def levels_for(self, keywords: Mapping[str, Any]) -> Cross:
        try:
            self._signature.bind(seed=0, **keywords)
        except TypeError as error:
            call = ", ".join(f"{name}=..." for name in ("seed", *keywords))
            name = getattr(self._function, "__name__", "the function")
            raise TypeError(f"{name}({call}) cannot be called: {error}") from None
        self._taken.update(keywords)
        levels = {name: levels_of(name, value) for name, value in keywords.items()}
        return Cross(levels, dict(levels))

    @cached_property
    def _signature(self) -> inspect.Signature:
        return inspect.signature(self._function)

    def trial_function(self, compile: bool, outside: Outside) -> "FunctionSubject":
        if compile:
            raise TypeError("compile=True is for a sim.Model, and this experiment runs a function")
        return self

    def __call__(
        self, params: Mapping[str, Any], seed: int, index: int
    ) -> tuple[dict[str, Any], Captures]:
        if not are_atoms(params.values()):
            params = dict(zip(params, own_copies(params.values(), seed), strict=True))
        outputs = self._function(seed=seed, **params)
        if not isinstance(outputs, Mapping):
            raise TypeError(
                f"the function must return a mapping, such as {{'wait': 1.5}}, not {outputs!r:.80}"
            )
        row: dict[str, Any] = {}
        captures: Captures = {}
        for name, value in outputs.items():
            if not isinstance(name, str) or not name or name in self._taken:
                raise TypeError(
                    f"{name!r} cannot name an output: use a string that no parameter has"
                )
            if type(value) is float or type(value) is int:
                row[name] = value
            elif is_sweep(value):
                captures[name, None] = _samples(name, value)
            else:
                row[name] = _number(name, value)
        return row, captures


def _samples(name: str, values: Any) -> Floats:
    values = values if hasattr(values, "dtype") else list(values)
    if type(values) is list:
        is_numeric = {float, int}.issuperset(map(type, values))
    else:  # a masked array has no number in some places
        is_numeric = values.ndim == 1 and not hasattr(values, "mask")
        is_numeric = (
            is_numeric and isinstance(values.dtype, np.dtype) and values.dtype.kind in "biuf"
        )
    return np.array(values if is_numeric else [_number(name, each) for each in values], float)


def _number(name: str, value: Any) -> int | float:
    if value is None or value is np.ma.masked:
        return math.nan
    value = plain(value)
    if not is_sweep(value):
        if hasattr(value, "__index__"):
            return int(operator.index(value))
        if hasattr(value, "__float__"):
            return float(value)
    raise TypeError(f"the output {name} must be a number or a list of them, but has {value!r:.80}")
