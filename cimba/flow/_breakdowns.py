"""Random failures and repairs."""

from itertools import count

from cimba.flow._config import WORK
from cimba.flow._environment import DynamicRealtimeEnvironment
from cimba.flow._mistakes import require_known
from cimba.flow._resource import DynamicResource
from cimba.flow._sampling import Sampler
from cimba.flow._stalls import LAP, check_progress
from cimba.simpy.events import ProcessGenerator


def run_breakdowns(
    env: DynamicRealtimeEnvironment,
    resource: DynamicResource,
    sampler: Sampler,
    work: str | None = None,
) -> ProcessGenerator:
    """A process that fails and repairs `resource`, by its registered BreakdownConfig.

    `work`, "interrupt" or "finish", takes the place of that of the config.
    """
    path = f"{resource.sim_id}.breakdown.{resource.name}"
    time_to_failure = sampler.source(env.registry.get_config(f"{path}.time_to_failure"))
    repair_time = sampler.source(env.registry.get_config(f"{path}.repair"))
    work = env.registry.breakdown_work[path] if work is None else work
    require_known("work", work, WORK)

    def breakdowns() -> ProcessGenerator:
        since = env.now
        for failures in count(1):
            yield env.timeout(time_to_failure())
            if (vacated := resource._break_down(work == "interrupt")) is not None:
                yield vacated
            yield env.timeout(repair_time())
            resource._end_breakdown()
            if failures % LAP == 0:
                since = check_progress(env, since, path, "failures")

    return breakdowns()
