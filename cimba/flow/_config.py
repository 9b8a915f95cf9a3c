"""The parts of a model, each checked on its own. All three ways of writing one make these."""

import math
import re
from collections.abc import Callable, Mapping
from functools import lru_cache
from itertools import pairwise
from typing import Annotated, Any, ClassVar, Self, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
    ValidationError,
    model_validator,
)

from cimba.flow._expressions import Expression
from cimba.flow._mistakes import (
    BlueprintError,
    KeyPath,
    Locator,
    Mistake,
    describe,
    require_known,
    unsupported,
)
from cimba.flow._scalars import (
    UnevenList,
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
    "empirical": (),  # it has lists, which a scenario cannot change
}
_LISTS = ("values", "weights", "edges", "counts")
LEVELS = ("none", "minimal", "basic", "typical", "all")
QUEUES = ("fifo", "lifo", "priority")
WORK = ("interrupt", "finish")
_MOST_MISTAKES = 10
# Wrong ones too, such as "1 h 30 min", so that they are refused as times.
_WRITTEN_TIME = re.compile(r"(?!.*\b(?:if|and|or)\b)[-+]?[0-9.](?:[\w.,:\s]|(?<=[0-9][eE])[-+])*")
_parsed = lru_cache(4096)(Expression)  # aliases can repeat one many times


def _one_of(kind: str, *options: str, elsewhere: tuple[str, ...] = ()) -> PlainValidator:
    def choose(value: Any) -> str:
        if value in elsewhere:
            raise unsupported(f"{kind} {value!r}")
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


def _as_balk(value: Any) -> Expression:
    expression = _as_expression(value)
    if re.fullmatch(r"[-+.0-9]+", expression.text):  # it would hold for all, or for none
        raise Mistake(f"expected a condition such as queue.NAME >= 5, not the number {value}")
    return expression


def _as_patience(value: Any) -> float | Expression:
    if isinstance(value, Expression):
        return value
    if isinstance(value, Mapping):
        raise Mistake("expected a time or an expression, not a mapping or a distribution")
    if isinstance(value, str) and not _WRITTEN_TIME.fullmatch(value.strip()):
        return _as_expression(value)
    seconds = math.inf if str(value).lower() in ("inf", ".inf") else time_to_seconds(value)
    if seconds < 0:
        raise Mistake(f"must be 0 or more, not {value}")
    return seconds


def _as_list(value: Any) -> Any:
    if isinstance(value, UnevenList):
        raise Mistake("the commas are ambiguous: write 0.5 for 0,5, and a space after each comma")
    return value


def _as_fields(value: Any) -> dict[str, Any]:
    if not isinstance(value, Mapping):
        raise Mistake("expected a mapping, such as {} or {name: value}")
    return dict(as_data(value))


def _or_function(read: Callable[[Any], Any]) -> PlainValidator:
    return PlainValidator(lambda value: value if callable(value) else read(value))


NameSetting = Annotated[str, PlainValidator(as_name)]
Capacity = Annotated[float, PlainValidator(as_capacity)]
Positive = Annotated[float, _at_least_zero(as_finite, or_zero=False)]
NotNegative = Annotated[float, _at_least_zero(as_finite, or_zero=True)]
TimeSetting = Annotated[float, _at_least_zero(time_to_seconds, or_zero=True)]
PositiveTime = Annotated[float, _at_least_zero(time_to_seconds, or_zero=False)]
Times = Annotated[list[TimeSetting], BeforeValidator(_as_list)]
Weights = Annotated[list[NotNegative], BeforeValidator(_as_list)]
ConditionSetting = Annotated[Expression, PlainValidator(_as_expression)]


class Config(BaseModel):
    """A null value stands for the default, and an unknown key is refused."""

    model_config = ConfigDict(frozen=True, defer_build=True, hide_input_in_errors=True)
    unsupported_keys: ClassVar[str] = ""  # those that only desflow has, with spaces between

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, given: Any) -> Any:
        if not isinstance(given, Mapping):
            return given
        for key in given:
            if key in cls.unsupported_keys.split():
                raise unsupported(f"key {key!r}", key)
            require_known("key", key, cls.model_fields, key)
        return {key: value for key, value in given.items() if value is not None}

    def changed(self, changes: Mapping[str, Any]) -> Self:
        """Return a copy with the values of `{key: value}`, which is checked as a new one is."""
        return self.model_validate({**dict(self), **changes})


class DistributionConfig(Config):
    """A distribution of times. `dist` names the family, and other keywords are its parameters.

    - "constant" takes a `value`, and "exponential" a `rate` per second.
    - "uniform" takes `low` and `high`, and "triangular" a `mode` as well.
    - "normal" and "lognormal" take the `mean` and `std` of the times. A negative draw counts as 0.
    - "gamma" and "weibull" take `shape` and `scale`.
    - "empirical" takes `values`, with or without `weights`; or the `edges` and `counts` of a
      histogram.

    A parameter that is missing, out of range or from another family raises ValueError.
    """

    dist: Annotated[str, _one_of("distribution", *PARAMETERS, elsewhere=("truncated_normal",))]
    value: TimeSetting | None = None
    rate: Positive | None = None
    low: TimeSetting | None = None
    mode: TimeSetting | None = None
    high: TimeSetting | None = None
    mean: TimeSetting | None = None
    std: TimeSetting | None = None
    shape: Positive | None = None
    scale: PositiveTime | None = None
    values: Times | None = None
    weights: Weights | None = None
    edges: Times | None = None
    counts: Weights | None = None

    @model_validator(mode="after")
    def _check_parameters(self) -> Self:
        wanted = PARAMETERS[self.dist] or _LISTS
        given = {name: value for name, value in self if isinstance(value, float | list)}
        for name in given:
            if name not in wanted:
                raise Mistake(f"{self.dist} takes {' and '.join(wanted)}, not {name}", name)
        if self.dist == "empirical":
            _check_lists(given)
        else:
            self._check_numbers(given)
        return self

    def _check_numbers(self, given: dict[str, Any]) -> None:
        for name in PARAMETERS[self.dist]:
            if name not in given and name != "std":
                raise Mistake(f"{self.dist} needs {name}")
        if "low" in given and not given["low"] < given["high"]:
            raise Mistake("low must be less than high", "low")
        if "mode" in given and not given["low"] <= given["mode"] <= given["high"]:
            raise Mistake("mode must lie between low and high", "mode")
        if self.dist == "lognormal" and (given["mean"] < 1e-50 or max(given.values()) > 1e50):
            raise Mistake("a lognormal needs a mean above 0, and mean and std below 1e50", "mean")


def _check_lists(given: dict[str, Any]) -> None:
    if given.keys() not in ({"values"}, {"values", "weights"}, {"edges", "counts"}):
        raise Mistake("empirical needs either values, with or without weights, or edges and counts")
    if "values" in given:
        key, size, each = "weights", len(given["values"]), "value"
        if size == 0:
            raise Mistake("there must be at least one value", "values")
    else:
        key, size, each = "counts", len(given["edges"]) - 1, "bin between two edges"
        if size < 1 or any(low >= high for low, high in pairwise(given["edges"])):
            raise Mistake("there must be two edges or more, each above the one before", "edges")
    if key in given and len(given[key]) != size:
        raise Mistake(f"expected {size} {key}, one for each {each}, not {len(given[key])}", key)
    if key in given and not 0 < sum(given[key]) < math.inf:
        raise Mistake(f"the {key} must have a finite sum that is more than 0", key)


class ArrivalConfig(DistributionConfig):
    """The gaps between entities, and how each one starts."""

    unsupported_keys = "replay"

    spawn: NameSetting | None = None
    attributes: Annotated[dict[str, Any], PlainValidator(_as_fields)] = {}


class BreakdownConfig(Config):
    """How a resource fails, for `run_breakdowns`.

    `time_to_failure` and `repair` are each a DistributionConfig. With `work="interrupt"` a failure
    interrupts the holders, and with "finish" the repair waits for them.
    """

    time_to_failure: DistributionConfig
    repair: DistributionConfig
    work: Annotated[str, _one_of("option", *WORK)] = "interrupt"


class CapacityConfig(Config):
    """The units that a resource has, `current_cap`, and the most that it may be given, `max_cap`.

    The defaults are 1 and `current_cap`. Raises ValueError if `current_cap` is the greater.
    """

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
    unsupported_keys = "queue_limit type"

    queue: Annotated[str, _one_of("queue", *QUEUES)] = "fifo"
    preempt: bool = False
    breakdown: BreakdownConfig | None = None

    @model_validator(mode="after")
    def _check_queue(self) -> Self:
        if self.preempt and self.queue != "priority":
            raise Mistake("preempt needs queue: priority", "preempt")
        return self


class Branch(Config):
    condition: ConditionSetting
    task: NameSetting


class Route(Config):
    """Where an entity goes next. A bare task name is a route with only a default."""

    weights: dict[NameSetting, NotNegative] | None = None
    when: list[Branch] = []
    default: NameSetting | None = None

    @model_validator(mode="after")
    def _check_kind(self) -> Self:
        if self.weights is None:
            return self
        if self.when or self.default is not None:
            raise Mistake("weights cannot be mixed with when or default", "weights")
        if not 0 < sum(self.weights.values()) < math.inf:
            raise Mistake("the weights must have a finite sum that is more than 0", "weights")
        return self

    def targets(self) -> dict[KeyPath, str]:
        """The tasks that it names, by their paths."""
        targets: dict[KeyPath, str] = {("weights", name): name for name in self.weights or ()}
        targets |= {("when", i, "task"): branch.task for i, branch in enumerate(self.when)}
        return targets if self.default is None else targets | {("default",): self.default}


def _as_route(value: Any) -> Any:
    if isinstance(value, list):
        raise Mistake("expected one task's name, or a mapping with weights or when")
    return {"default": value} if isinstance(value, str) else value


def _one_resource(value: Any) -> str:
    if isinstance(value, list):
        raise unsupported("list of resources")
    return as_name(value)


class TaskConfig(Config):
    unsupported_keys = (
        "id_field item_field get put set wait signal fail fail_reason on_fail keep interrupt "
        "spawn subscribe on"
    )

    payload: Annotated[Any, _or_function(_as_fields)]
    service: NameSetting | None = None
    resource: Annotated[str, PlainValidator(_one_resource)] | None = None
    priority: Annotated[Any, _or_function(_as_expression)] = None
    patience: Annotated[Any, _or_function(_as_patience)] = None
    balk: Annotated[Expression, PlainValidator(_as_balk)] | None = None
    preempt: bool = True
    on_interrupt: Annotated[str, _one_of("option", "resume", "restart", "abandon")] = "resume"
    on_interrupt_next: NameSetting | None = None
    attributes: list[NameSetting] = []
    next: Annotated[Route, BeforeValidator(_as_route)] | None = None

    @model_validator(mode="after")
    def _check_combination(self) -> Self:
        for key in "priority", "patience", "balk":
            if getattr(self, key) is not None and self.resource is None:
                raise Mistake(f"{key} needs a resource", key)
        if self.resource is not None and self.service is None:
            raise Mistake("a task with a resource needs a service", "resource")
        if self.on_interrupt_next is not None and self.on_interrupt != "abandon":
            raise Mistake("on_interrupt_next needs on_interrupt: abandon", "on_interrupt_next")
        return self


class InterruptConfig(Config):
    task: NameSetting
    cause: Annotated[Any, PlainValidator(as_data)] = None
    where: ConditionSetting | None = None


class Step(Config):
    """A scenario's change of a parameter, or interruption of a task."""

    unsupported_keys = "record"

    at: TimeSetting
    path: NameSetting | None = None
    value: Any = None
    interrupt: InterruptConfig | None = None

    @model_validator(mode="after")
    def _check_kind(self) -> Self:
        given = self.path is not None, self.value is not None, self.interrupt is not None
        if given not in ((True, True, False), (False, False, True)):
            raise Mistake("a step has either a path and a value, or an interrupt")
        return self


class SimulationConfig(Config):
    unsupported_keys = (
        "timezone logical_start_time go_live_at initial_time lag_interval strict environment"
    )

    sim_id: NameSetting
    random_seed: Annotated[int, PlainValidator(as_whole)] | None = None
    factor: NotNegative = 0.0
    warmup: TimeSetting = 0.0


class RunConfig(Config):
    unsupported_keys = "before stop drain on_unhandled_failure"

    until: PositiveTime | None = None


class StatsConfig(Config):
    """Which readings a run publishes, and how often."""

    level: Annotated[str, _one_of("level", *LEVELS)]
    interval: PositiveTime = 10.0


def _as_stats(value: Any) -> Any:
    return {"level": value} if isinstance(value, str) else value


class ConsoleEgress(Config):
    """Prints each record of a run, once it is given to `add_egress`.

    With `format="log"` it prints on stderr, and with "json" it prints JSON Lines on stdout.
    """

    format: Annotated[str, _one_of("format", "log", "json")] = "log"


_CONNECTORS = ("Kafka", "Parquet", "Jsonl", "Iceberg", "Postgres", "Redis")


class EgressConfig(Config):
    """Where a run's records go."""

    unsupported_keys = "when batch_size flush_interval"

    type: Annotated[str, _one_of("egress", "Console", elsewhere=_CONNECTORS)]
    config: ConsoleEgress = Field(default_factory=ConsoleEgress)

    @model_validator(mode="before")
    @classmethod
    def _skip_foreign_config(cls, given: Any) -> Any:
        # Its keys would be refused too, as if they were misspelt.
        if isinstance(given, Mapping) and given.get("type") in _CONNECTORS:
            return {"type": given["type"]}
        return given


class SimParameter(Config):
    """The parameters of a low-level model, for `env.registry.register_sim_parameter`.

    `sim_id` is the model's name. The rest are dicts by name: `arrival` and `service` of
    DistributionConfig, `resources` of CapacityConfig, and `breakdowns` of BreakdownConfig.
    """

    sim_id: NameSetting
    arrival: dict[NameSetting, DistributionConfig] = {}
    service: dict[NameSetting, DistributionConfig] = {}
    resources: dict[NameSetting, CapacityConfig] = {}
    breakdowns: dict[NameSetting, BreakdownConfig] = {}


def _or_empty(value: Any) -> Any:
    return {} if value is None else value


class Blueprint(Config):
    """A whole model. Its dicts are in the order of the file."""

    unsupported_keys = "containers stores variables signals telemetry processes ingress batching"

    simulation: SimulationConfig
    resources: dict[NameSetting, Annotated[ResourceConfig, BeforeValidator(_or_empty)]] = {}
    services: dict[NameSetting, DistributionConfig] = {}
    arrivals: dict[NameSetting, ArrivalConfig] = {}
    tasks: dict[NameSetting, TaskConfig] = {}
    scenario: list[Step] = []
    egress: list[EgressConfig] = []
    stats: Annotated[StatsConfig, BeforeValidator(_as_stats)] | None = None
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


def refusal(mistakes: list[Mistake], locate: Locator, base: KeyPath = ()) -> BlueprintError:
    lines = [f"{describe(locate, base + each.path)}: {each}" for each in mistakes[:_MOST_MISTAKES]]
    if len(mistakes) > _MOST_MISTAKES:
        lines.append(f"and {len(mistakes) - _MOST_MISTAKES:,} more")
    return BlueprintError("\n".join(lines))


def validated(
    kind: type[ConfigType], given: Any, locate: Locator, base: KeyPath = ()
) -> ConfigType:
    """`given`, which is at the path `base` of its model, as a `kind`."""
    try:
        return kind.model_validate(given)
    except ValidationError as error:
        raise refusal(mistakes_in(error), locate, base) from None
