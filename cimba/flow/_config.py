"""The parts of a model, each checked on its own. All three ways of writing one make these."""

import math
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Annotated, Any, Self, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    PlainValidator,
    ValidationError,
    model_validator,
)

from cimba.flow._expressions import Expression
from cimba.flow._mistakes import BlueprintError, Locator, Mistake, Path, describe, require_known
from cimba.flow._scalars import (
    as_capacity,
    as_data,
    as_finite,
    as_name,
    as_whole,
    time_to_seconds,
)

PARAMETERS = {
    "constant": ("value",),
    "exponential": ("rate",),
    "uniform": ("low", "high"),
    "triangular": ("low", "mode", "high"),
    "normal": ("mean", "std"),
    "lognormal": ("mean", "std"),
    "gamma": ("shape", "scale"),
    "weibull": ("shape", "scale"),
}
QUEUES = ("fifo", "lifo", "priority")
WORK = ("interrupt", "finish")
_MOST_MISTAKES = 10
_parsed = lru_cache(4096)(Expression)  # aliases can repeat one many times


def _one_of(kind: str, *options: str) -> PlainValidator:
    def choose(value: Any) -> str:
        require_known(kind, value, options)
        return str(value)

    return PlainValidator(choose)


def _at_least_zero(read: Callable[[Any], float], *, or_zero: bool) -> PlainValidator:
    def check(value: Any) -> float:
        number = read(value)
        if number < 0 or (number == 0 and not or_zero):
            raise Mistake(f"must be {'0 or more' if or_zero else 'more than 0'}, not {value}")
        return number

    return PlainValidator(check)


def _as_expression(value: Any) -> Expression:
    if isinstance(value, Expression):
        return value
    return _parsed(value if isinstance(value, str) else repr(as_finite(value)))


def _as_fields(value: Any) -> dict[str, Any]:
    if not isinstance(value, Mapping):
        raise Mistake("expected a mapping, such as {} or {name: value}")
    return dict(as_data(value))


def _or_function(read: Callable[[Any], Any]) -> PlainValidator:
    return PlainValidator(lambda value: value if callable(value) else read(value))


Name = Annotated[str, PlainValidator(as_name)]
Capacity = Annotated[float, PlainValidator(as_capacity)]
Positive = Annotated[float, _at_least_zero(as_finite, or_zero=False)]
NotNegative = Annotated[float, _at_least_zero(as_finite, or_zero=True)]
Time = Annotated[float, _at_least_zero(time_to_seconds, or_zero=True)]
PositiveTime = Annotated[float, _at_least_zero(time_to_seconds, or_zero=False)]
Condition = Annotated[Expression, PlainValidator(_as_expression)]


class Config(BaseModel):
    """A null value stands for the default, and an unknown key is refused."""

    model_config = ConfigDict(frozen=True, defer_build=True, hide_input_in_errors=True)

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, given: Any) -> Any:
        if not isinstance(given, Mapping):
            return given
        for key in given:
            require_known("key", key, cls.model_fields, key)
        return {key: value for key, value in given.items() if value is not None}

    def changed(self, changes: Mapping[str, Any]) -> Self:
        """A checked copy."""
        return self.model_validate({**dict(self), **changes})


class DistributionConfig(Config):
    """A family of times, and its parameters."""

    dist: Annotated[str, _one_of("distribution", *PARAMETERS)]
    value: Time | None = None
    rate: Positive | None = None
    low: Time | None = None
    mode: Time | None = None
    high: Time | None = None
    mean: Time | None = None
    std: Time | None = None
    shape: Positive | None = None
    scale: PositiveTime | None = None

    @model_validator(mode="after")
    def _check_parameters(self) -> Self:
        wanted = PARAMETERS[self.dist]
        given = {name: value for name, value in self if isinstance(value, float)}
        for name in given:
            if name not in wanted:
                raise Mistake(f"{self.dist} takes {' and '.join(wanted)}, not {name}", name)
        for name in wanted:
            if name not in given and name != "std":
                raise Mistake(f"{self.dist} needs {name}")
        if "low" in given and not given["low"] < given["high"]:
            raise Mistake("low must be less than high", "low")
        if "mode" in given and not given["low"] <= given["mode"] <= given["high"]:
            raise Mistake("mode must lie between low and high", "mode")
        if self.dist == "lognormal" and (given["mean"] < 1e-50 or max(given.values()) > 1e50):
            raise Mistake("a lognormal needs a mean above 0, and mean and std below 1e50", "mean")
        return self


class ArrivalConfig(DistributionConfig):
    """The gaps between entities, and how each one starts."""

    spawn: Name | None = None
    attributes: Annotated[dict[str, Any], PlainValidator(_as_fields)] = {}


class BreakdownConfig(Config):
    """How long a resource works, how long a repair takes, and what becomes of the work in hand."""

    time_to_failure: DistributionConfig
    repair: DistributionConfig
    work: Annotated[str, _one_of("option", *WORK)] = "interrupt"


class CapacityConfig(Config):
    """The units that a resource has, and the most that it may be given."""

    current_cap: Capacity = 1
    max_cap: Capacity | None = None

    @model_validator(mode="after")
    def _check_limit(self) -> Self:
        if self.max_cap is None:
            object.__setattr__(self, "max_cap", self.current_cap)
        elif self.current_cap > self.max_cap:
            cause = f"current_cap ({self.current_cap}) is more than max_cap ({self.max_cap})"
            raise Mistake(cause, "current_cap")
        return self


class ResourceConfig(CapacityConfig):
    queue: Annotated[str, _one_of("queue", *QUEUES)] = "fifo"
    preempt: bool = False
    breakdown: BreakdownConfig | None = None

    @model_validator(mode="after")
    def _check_queue(self) -> Self:
        if self.preempt and self.queue != "priority":
            raise Mistake("preempt needs queue: priority", "preempt")
        return self


class Branch(Config):
    condition: Condition
    task: Name


class Route(Config):
    """Where an entity goes next. A bare task name is a route with only a default."""

    weights: dict[Name, NotNegative] | None = None
    when: list[Branch] = []
    default: Name | None = None

    @model_validator(mode="after")
    def _check_kind(self) -> Self:
        if self.weights is None:
            return self
        if self.when or self.default is not None:
            raise Mistake("weights cannot be mixed with when or default", "weights")
        if not 0 < sum(self.weights.values()) < math.inf:
            raise Mistake("the weights must have a finite sum that is more than 0", "weights")
        return self

    def targets(self) -> dict[Path, str]:
        """The tasks that it names, by their paths."""
        targets: dict[Path, str] = {("weights", name): name for name in self.weights or ()}
        targets |= {("when", i, "task"): branch.task for i, branch in enumerate(self.when)}
        return targets if self.default is None else targets | {("default",): self.default}


def _as_route(value: Any) -> Any:
    if isinstance(value, list):
        raise Mistake("expected one task's name, or a mapping with weights or when")
    return {"default": value} if isinstance(value, str) else value


class TaskConfig(Config):
    payload: Annotated[Any, _or_function(_as_fields)]
    service: Name | None = None
    resource: Name | None = None
    priority: Annotated[Any, _or_function(_as_expression)] = None
    preempt: bool = True
    on_interrupt: Annotated[str, _one_of("option", "resume", "restart", "abandon")] = "resume"
    on_interrupt_next: Name | None = None
    attributes: list[Name] = []
    next: Annotated[Route, BeforeValidator(_as_route)] | None = None

    @model_validator(mode="after")
    def _check_combination(self) -> Self:
        if self.priority is not None and self.resource is None:
            raise Mistake("a priority needs a resource", "priority")
        if self.resource is not None and self.service is None:
            raise Mistake("a task with a resource needs a service", "resource")
        if self.on_interrupt_next is not None and self.on_interrupt != "abandon":
            raise Mistake("on_interrupt_next needs on_interrupt: abandon", "on_interrupt_next")
        return self


class InterruptConfig(Config):
    task: Name
    cause: Annotated[Any, PlainValidator(as_data)] = None
    where: Condition | None = None


class Step(Config):
    """A scenario's change of a parameter, or interruption of a task."""

    at: Time
    path: Name | None = None
    value: Any = None
    interrupt: InterruptConfig | None = None

    @model_validator(mode="after")
    def _check_kind(self) -> Self:
        given = self.path is not None, self.value is not None, self.interrupt is not None
        if given not in ((True, True, False), (False, False, True)):
            raise Mistake("a step has either a path and a value, or an interrupt")
        return self


class SimulationConfig(Config):
    sim_id: Name
    random_seed: Annotated[int, PlainValidator(as_whole)] | None = None
    factor: NotNegative = 0.0


class RunConfig(Config):
    until: PositiveTime | None = None


class SimParameter(Config):
    """The parameters of a low-level model, for `env.registry`."""

    sim_id: Name
    arrival: dict[Name, DistributionConfig] = {}
    service: dict[Name, DistributionConfig] = {}
    resources: dict[Name, CapacityConfig] = {}
    breakdowns: dict[Name, BreakdownConfig] = {}


def _or_empty(value: Any) -> Any:
    return {} if value is None else value


class Blueprint(Config):
    """A whole model. Its dicts are in the order of the file."""

    simulation: SimulationConfig
    resources: dict[Name, Annotated[ResourceConfig, BeforeValidator(_or_empty)]] = {}
    services: dict[Name, DistributionConfig] = {}
    arrivals: dict[Name, ArrivalConfig] = {}
    tasks: dict[Name, TaskConfig] = {}
    scenario: list[Step] = []
    run: RunConfig = RunConfig()

    def parameters(self) -> SimParameter:
        return SimParameter(
            sim_id=self.simulation.sim_id,
            arrival=dict(self.arrivals),
            service=self.services,
            resources=dict(self.resources),
            breakdowns={n: r.breakdown for n, r in self.resources.items() if r.breakdown},
        )


ConfigType = TypeVar("ConfigType", bound=Config)


def mistakes_in(error: ValidationError) -> list[Mistake]:
    expected = {
        "missing": "this key is required",
        "model_type": "expected a mapping of keys to values",
        "dict_type": "expected a mapping of names to values",
        "list_type": "expected a list",
        "bool_type": "expected true or false",
        "bool_parsing": "expected true or false",
    }
    mistakes = []
    for each in error.errors():
        cause = each.get("ctx", {}).get("error") or expected.get(each["type"], each["msg"])
        path = (key for key in each["loc"] if key != "[key]")
        mistakes.append(Mistake(str(cause), *path, *getattr(cause, "path", ())))
    return mistakes


def refusal(mistakes: list[Mistake], locate: Locator, base: Path = ()) -> BlueprintError:
    lines = [f"{describe(locate, base + each.path)}: {each}" for each in mistakes[:_MOST_MISTAKES]]
    if len(mistakes) > _MOST_MISTAKES:
        lines.append(f"and {len(mistakes) - _MOST_MISTAKES:,} more")
    return BlueprintError("\n".join(lines))


def validated(kind: type[ConfigType], given: Any, locate: Locator, base: Path = ()) -> ConfigType:
    """`given`, which is at the path `base` of its model, as a `kind`."""
    try:
        return kind.model_validate(given)
    except ValidationError as error:
        raise refusal(mistakes_in(error), locate, base) from None
