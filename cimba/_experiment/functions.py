"""Any function of a seed and parameters, as the subject of an experiment."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

from cimba._experiment.copies import own_copies
from cimba._experiment.design import Cross, Design, Scenarios, Seeding, levels_of
from cimba._experiment.experiment import Experiment
from cimba._experiment.job import Captures, Outcome
from cimba._experiment.layout import Layout
from cimba._experiment.objects import are_atoms, package_of
from cimba._experiment.outputs import is_mapping, read_outputs
from cimba._experiment.outside import Outside

UsersFunction = Callable[..., Mapping[str, Any]]


def experiment(
    function: UsersFunction,
    /,
    *,
    replications: int = 1,
    seed: int | None = None,
    seeding: Seeding = "independent",
    scenarios: Scenarios | None = None,
    **params: Any,
) -> Experiment:
    """Plan trials of `function(seed=..., **params)`, and return the Experiment to `run()`.

    The function returns a mapping, a pandas Series, a named tuple or a dataclass. Each number in it
    is an output, and each sequence of numbers becomes a dataset. Parameters are swept as a model's
    are, and the other arguments are as in `Model.experiment`. Seeds have 32 bits, which is all that
    `numpy.random.seed` takes. Raises TypeError if the function cannot be called with those
    keywords.

    ```python
    def sales(seed, stock):
        return {"sold": min(stock, random.poisson(20))}


    exp = cimba.experiment(sales, stock=[15, 25], replications=50, seeding="common", seed=1)
    exp.run()
    assert exp.compare("sold")["significant"][0]
    ```
    """
    if not callable(function):
        raise TypeError(f"experiment() takes a function, not {function!r}")
    subject = FunctionSubject(function)
    parameters = inspect.signature(function).parameters
    defaults = {n: p.default for n, p in parameters.items() if p.default is not p.empty}
    arguments = params, scenarios, replications, seed, seeding, "scenario" in parameters, defaults
    return Experiment(subject, Design(subject.levels_for, *arguments, short_seeds=True))


class FunctionSubject:
    """It declares no results: they are whatever its trials return."""

    layout = Layout()
    per_trial_inputs: Sequence[str] = ()

    def __init__(self, function: UsersFunction):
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

    def __call__(self, params: Mapping[str, Any], seed: int, index: int) -> Outcome:
        if not are_atoms(params.values()):
            params = dict(zip(params, own_copies(params.values(), seed), strict=True))
        outputs = self._function(seed=seed, **params)
        if type(outputs) is not dict and not is_mapping(outputs):
            raise TypeError(
                f"the function must return a mapping, such as {{'wait': 1.5}}, not {outputs!r:.80}"
            )
        numbers, samples, tables, counts = read_outputs(outputs, self._taken)
        captures: Captures = {(name, None): each for name, each in samples.items()}
        if tables:
            captures["tables"] = {(name, None): each for name, each in tables.items()}
        if counts:
            captures["counts"] = tuple(counts)
        return Outcome(numbers, captures)
