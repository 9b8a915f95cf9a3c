"""Tasks that queue for resources, with priorities, preemption and breakdowns.

A model is a YAML blueprint, a `SimulationContext` built in Python, or `cimba.simpy` processes.

Times are in seconds, or are text such as "2.5 min". Unlike in `cimba.sim`, an *entity* here is a
customer or a job, and the lowest priority number goes first.
"""

try:
    from cimba.flow._context import SimulationContext
except ModuleNotFoundError as error:
    if error.name not in ("orjson", "pydantic", "yaml"):
        raise
    raise ModuleNotFoundError(
        f'cimba.flow needs {error.name}: in a clone of cimba, pip install ".[flow]"',
        name=error.name,
    ) from None

from cimba.flow._breakdowns import run_breakdowns
from cimba.flow._config import (
    BreakdownConfig,
    CapacityConfig,
    ConsoleEgress,
    DistributionConfig,
    SimParameter,
)
from cimba.flow._environment import DynamicRealtimeEnvironment
from cimba.flow._mistakes import BlueprintError
from cimba.flow._resource import DynamicResource
from cimba.flow._sampling import Sampler
from cimba.flow._scalars import time_to_seconds
from cimba.flow._statistics import Summary
from cimba.flow._tasks import Entity
from cimba.simpy.resources.resource import Preempted

__all__ = [
    "BlueprintError",
    "BreakdownConfig",
    "CapacityConfig",
    "ConsoleEgress",
    "DistributionConfig",
    "DynamicRealtimeEnvironment",
    "DynamicResource",
    "Entity",
    "Preempted",
    "Sampler",
    "SimParameter",
    "SimulationContext",
    "Summary",
    "run_breakdowns",
    "time_to_seconds",
]
