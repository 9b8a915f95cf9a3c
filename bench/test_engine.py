"""Generator models beside their SimPy twins."""

import models
import pytest
import simpy_twins

WORKLOADS = {
    "M/M/1 through a Store": ("mm1", (1_000_000,), 25),
    "a process per customer, reneging": ("reneging", (200_000,), 6),
    "preemptive repair": ("repair", (100_000,), 6),
    "a pool under contention": ("contention", (200_000,), 6),
    "conditions": ("conditions", (300_000,), 6),
    "1,000 processes that hold": ("holding", (1_000_000, 1_000), 6),
    "100,000 processes that hold": ("holding", (1_000_000, 100_000), 6),
}


@pytest.mark.parametrize("name", WORKLOADS)
def test_beside_simpy(race, name):
    model, arguments, target = WORKLOADS[name]
    results = {}
    race(
        "cimba.sim against SimPy",
        name,
        lambda: results.update(ours=getattr(models, model)(*arguments)),
        lambda: results.update(peer=getattr(simpy_twins, model)(*arguments)),
        target=target,
        mean_target=12,
        jobs=arguments[0],
    )
    assert results["ours"] == pytest.approx(results["peer"], rel=0.1)
