"""A run's parameters, which are found and changed by path."""

import logging
from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Any

from pydantic import ValidationError

from cimba.flow._config import PARAMETERS, Config, DistributionConfig, SimParameter, mistakes_in
from cimba.flow._families import bias_of, mean_of
from cimba.flow._mistakes import Mistake, require_known

_HALVES = ("time_to_failure", "repair")
_SHORT_TIME = 0.01  # in seconds; milliseconds are too coarse for a distribution with a lower mean


class LiveConfig:
    """A distribution or a capacity as it is now. It has the attributes of its `config`."""

    __slots__ = ("config", "stream", "watchers")

    def __init__(self, config: Config, stream: str) -> None:
        self.config: Any = config
        self.stream = stream
        self.watchers: list[Callable[[], object]] = []

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "config"), name)

    def __repr__(self) -> str:
        return f"<{self.stream}: {self.config!r}>"


def _log_warning(path: str, message: str) -> None:
    logging.getLogger("cimba.flow").warning("%s: warning: %s", path, message)


class Registry:
    """The parameters of a run, which are found and changed by path. It is `env.registry`.

    It holds `SIM.arrival.NAME`, `SIM.service.NAME`, `SIM.resources.NAME`, and for a breakdown
    `SIM.breakdown.NAME.time_to_failure` and `.repair`. A parameter's path adds its name.
    """

    def __init__(self) -> None:
        self._configs: dict[str, LiveConfig] = {}
        self._parameters: dict[str, tuple[LiveConfig, str]] = {}
        self.breakdown_work: dict[str, str] = {}  # by `SIM.breakdown.NAME`
        self.warn: Callable[[str, str], object] = _log_warning  # takes a path and a message
        self.warned: set[str] = set()  # the paths that need no further warning
        self.has_short_times = False  # now or earlier

    def register_sim_parameter(self, parameters: SimParameter) -> None:
        """Add the distributions, capacities and breakdowns of a `SimParameter`, under its name."""
        configs: dict[str, Config] = {}
        for kind in "arrival", "service", "resources":
            configs |= {f"{kind}.{name}": each for name, each in getattr(parameters, kind).items()}
        for name, breakdown in parameters.breakdowns.items():
            require_known("resource", name, parameters.resources)
            configs[f"breakdown.{name}.time_to_failure"] = breakdown.time_to_failure
            configs[f"breakdown.{name}.repair"] = breakdown.repair
            self.breakdown_work[f"{parameters.sim_id}.breakdown.{name}"] = breakdown.work
        for stream, config in configs.items():
            path = f"{parameters.sim_id}.{stream}"
            if cause := _standstill(stream, configs):
                raise Mistake(f"{path}: {cause}", path)
            if path in self._configs:
                raise ValueError(f"{path} is already registered; change it with update()")
            live = self._configs[path] = LiveConfig(config, stream)
            self._note(path, config)
            is_distribution = isinstance(config, DistributionConfig)
            for name in PARAMETERS[live.dist] if is_distribution else ("current_cap", "max_cap"):
                self._parameters[f"{path}.{name}"] = live, name

    def paths(self) -> list[str]:
        """Return the paths that `update` can change."""
        return list(self._parameters)

    def get_config(self, path: str) -> LiveConfig:
        """Return the distribution or capacity at `path`, as an object that follows later updates.

        Raises ValueError for an unknown path.
        """
        require_known("path", path, self._configs)
        return self._configs[path]

    def update(self, path: str, value: Any) -> None:
        """Set the parameter at `path` to `value`. Raises ValueError if either is wrong."""
        self.update_all({path: value})

    def update_all(self, changes: Mapping[str, Any]) -> None:
        """Make all the changes of `{path: value}`, or none if that raises ValueError.

        They are checked together, so that you can move both `low` and `high`.
        """
        grouped: dict[LiveConfig, dict[str, Any]] = defaultdict(dict)
        paths = {}
        for path, value in changes.items():
            require_known("path", path, self._parameters, path)
            if value is None:
                raise Mistake(f"{path} needs a value", path)
            live, name = self._parameters[path]
            grouped[live][name] = value
            paths[live, name] = path
        configs = {}
        for live, values in grouped.items():
            try:
                configs[live] = live.config.changed(values)
            except ValidationError as error:
                mistake = mistakes_in(error)[0]
                path = paths[live, next((n for n in values if n in mistake.path), [*values][-1])]
                raise Mistake(f"cannot set {path}: {mistake}", path) from None
        named = {live: path for (live, _), path in paths.items()}
        for live, path in named.items():
            if cause := _standstill(live.stream, self._with_partner(path, configs)):
                raise Mistake(f"cannot set {path}: {cause}", path)
        for live, config in configs.items():
            live.config = config
            self._note(named[live], config)
            for watcher in live.watchers:
                watcher()

    def _with_partner(self, path: str, changed: Mapping[LiveConfig, Any]) -> dict[str, Any]:
        """By stream, what the config of a parameter would be, and the other half of a breakdown."""
        live, stem = self._parameters[path][0], path.rsplit(".", 2)[0]
        halves = (self._configs.get(f"{stem}.{half}", live) for half in _HALVES)
        return {each.stream: changed.get(each, each.config) for each in (live, *halves)}

    def _note(self, path: str, config: Config) -> None:
        if isinstance(config, DistributionConfig):
            self.has_short_times |= 0 < mean_of(config) < _SHORT_TIME
            if path not in self.warned and (bias := bias_of(config)):
                self.warned.add(path)
                self.warn(path, bias)


def _standstill(stream: str, configs: Mapping[str, Any]) -> str | None:
    """Why the clock would stop, if the process that draws from `stream` would never wait."""
    if stream.startswith("arrival.") and mean_of(configs[stream]) == 0:
        return "every gap would be 0, so entities would arrive without end and no time would pass"
    if stream.startswith("breakdown."):
        stem = stream.rpartition(".")[0]
        if all(mean_of(configs[f"{stem}.{half}"]) == 0 for half in _HALVES):
            return "time_to_failure and repair would both always be 0, so no time would pass"
    return None
