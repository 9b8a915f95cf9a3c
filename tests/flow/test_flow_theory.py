"""Waits, downtime and draws against theory, and statistics against the events."""

import math
import tracemalloc
import zlib

import numpy as np
import pytest
from flow_tools import records_of
from harness import TUTORIAL, assert_agrees
from scipy import stats

from cimba import flow


def station(rates, **resource):
    """Exponential service of mean 1, and a class of jobs for each rate, the most urgent first."""
    app = flow.SimulationContext("S", random_seed=1).add_resource("r", **resource)
    app.add_service("s", "exponential", rate=1)
    for rank, rate in enumerate(rates):
        app.add_arrival(f"a{rank}", "exponential", rate=rate, spawn=f"t{rank}")
        priority = rank if "queue" in resource else None
        app.task("s", "r", name=f"t{rank}", priority=priority)(lambda instance: {})
    return app


def assert_means(app, expected):
    experiment = app.experiment(12, 15_000)
    assert experiment.run(1) == 0
    assert_agrees(experiment, expected, confidence=0.999, widest=0.12)


def test_two_servers():
    expected = {
        "tasks.t0.wait_mean": 1 / 3,
        "tasks.t0.wait_p95": math.log(20 / 3),
        "resources.r.utilisation": 0.5,
        "resources.r.queue_mean": 1 / 3,
        "flows.a0.inside_mean": 4 / 3,
    }
    assert_means(station([1], current_cap=2), expected)


def test_priorities_follow_cobhams_formula():
    expected = {"tasks.t0.wait_mean": 0.6 / 0.8, "tasks.t1.wait_mean": 0.6 / (0.8 * 0.4)}
    assert_means(station([0.2, 0.4], queue="priority"), expected)


def test_preemptive_resume():
    expected = {"tasks.t0.time_mean": 1 / 0.8, "tasks.t1.time_mean": 1 / (0.8 * 0.4)}
    assert_means(station([0.2, 0.4], queue="priority", preempt=True), expected)


def test_breakdowns_give_the_downtime_and_queue_of_theory():
    arrive, fail, mend = 0.4, 0.1, 0.4
    app = station([arrive]).add_breakdown(
        "r", {"dist": "exponential", "rate": fail}, {"dist": "exponential", "rate": mend}
    )
    up = mend / (fail + mend)
    expected = {
        "resources.r.availability": up,
        "resources.r.downtime": 15_000 * (1 - up),
        "resources.r.failures": 15_000 * up * fail,
        "flows.a0.inside_mean": arrive * (1 + (1 - up) / (fail + mend)) / (up - arrive),
    }
    assert_means(app, expected)


def impatient(rate, servers, warmup=None, **keys):
    app = flow.SimulationContext("S", random_seed=2, warmup=warmup).add_resource("r", servers)
    app.add_service("s", "exponential", rate=1).add_arrival(
        "a", "exponential", rate=rate, spawn="t"
    )
    app.task("s", "r", name="t", **keys)(lambda instance: {})
    return app


def birth_and_death(rate, leaving, states):
    """The chance of each number inside, where `leaving(n)` is the rate out of n."""
    weights = np.cumprod([1, *(rate / leaving(n) for n in range(1, states))])
    return np.arange(states), weights / weights.sum()


def test_balking_gives_the_queue_with_room_for_four():
    inside, chances = birth_and_death(1.2, lambda n: 1, 5)
    expected = {
        "tasks.t.balked": 14_000 * 1.2 * chances[4],
        "tasks.t.time_mean": inside @ chances / (1.2 * (1 - chances[4])),
        "flows.a.inside_mean": inside @ chances,
        "resources.r.utilisation": 1 - chances[0],
    }
    assert_means(impatient(1.2, 1, warmup=1000, balk="queue.r >= 3"), expected)


def test_exponential_patience_gives_erlang_a():
    app = impatient(2, 2, patience=lambda *_: app.sampler.generator("patience").exponential(2))
    inside, chances = birth_and_death(2, lambda n: min(n, 2) + max(n - 2, 0) / 2, 60)
    waiting = np.maximum(inside - 2, 0) @ chances
    expected = {
        "tasks.t.reneged": 15_000 * waiting / 2,
        "resources.r.queue_mean": waiting,
        "resources.r.busy_mean": np.minimum(inside, 2) @ chances,
    }
    assert_means(app, expected)


def test_constant_patience_gives_barrers_loss():
    load, patience = 0.8, 2
    tail = math.exp((load - 1) * patience)
    lost = (1 - load) * load * tail / (1 - load**2 * tail)
    assert_means(impatient(load, 1, patience=patience), {"tasks.t.reneged": 15_000 * load * lost})


def test_no_patience_gives_erlang_b():
    _, chances = birth_and_death(1.5, lambda n: n, 3)
    assert_means(impatient(1.5, 2, patience=0), {"tasks.t.reneged": 15_000 * 1.5 * chances[2]})


@pytest.mark.parametrize(
    ("keys", "square"),
    [
        ({"values": np.array([0, 1, 2])}, 5 / 3),
        ({"values": [0.5, 9, "2 s"], "weights": [2, 0, 1]}, 1.5),
        ({"edges": (0, 1, 2, 4), "counts": [4, 0, 1]}, 0.8 / 3 + 0.2 * 28 / 3),
    ],
)
def test_measured_times_follow_pollaczek_and_khinchine(keys, square):
    app = flow.SimulationContext("S", random_seed=3).add_resource("r")
    app.add_service("s", "empirical", **keys).add_arrival("a", "exponential", rate=0.5, spawn="t")
    app.task("s", "r", name="t")(lambda instance: {})
    # The mean is 1, so the wait is half the mean square.
    assert_means(app, {"tasks.t.wait_mean": square / 2, "resources.r.utilisation": 0.5})


def test_the_summary_agrees_with_the_events():
    app = flow.SimulationContext.from_yaml(TUTORIAL / "breakdowns.yaml")
    records, summary = records_of(app), app.run()

    def times(status):
        chosen = (each for each in records if each["value"].get("status") == status)
        return {each["key"] if each["task"] else each["sim_ts"]: each["sim_ts"] for each in chosen}

    queued, down, repaired = times("queued"), times("down"), times("repaired")
    waits = [at - queued[key] for key, at in times("started").items()]
    downtime = sum(repaired) - sum(down) + summary.time * (len(down) - len(repaired))
    task, oven = summary.tasks["bake"], summary.resources["oven"]
    assert (task["arrived"], task["finished"]) == (len(queued), len(times(None)))
    assert [task["wait_mean"], task["wait_p95"], task["wait_max"]] == pytest.approx(
        [np.mean(waits), np.quantile(waits, 0.95), max(waits)], abs=0.002
    )
    assert (oven["failures"], oven["downtime"]) == (len(down), pytest.approx(downtime, abs=0.1))


def test_utilisation_follows_a_changing_capacity_and_is_unknown_without_a_limit():
    app = flow.SimulationContext("S").add_resource("r", 1, math.inf)
    app.add_service("s", "constant", value=1).add_arrival("a", "constant", value=2, spawn="t")
    app.task("s", "r", name="t")(lambda instance: {})
    app.add_step(5, "S.resources.r.current_cap", 3).add_step(
        20, "S.resources.r.current_cap", ".inf"
    )
    assert app.run(10).resources["r"]["utilisation"] == pytest.approx(4 / (5 + 3 * 5))
    assert math.isnan(app.run(30).resources["r"]["utilisation"])


def test_utilisation_leaves_out_use_beyond_a_lowered_capacity():
    app = flow.SimulationContext("S").add_resource("r", 4).add_service("s", "constant", value=99)
    app.add_arrival("a", "constant", value=1, spawn="t").add_step(5, "S.resources.r.current_cap", 1)
    app.task("s", "r", name="t")(lambda instance: {})
    row = app.run(50).resources["r"]
    assert row["utilisation"] == pytest.approx((10 + 45) / (20 + 45))
    assert row["busy_mean"] == pytest.approx((10 + 4 * 45) / 50)


def test_a_long_runs_quantile_covers_all_of_it():
    app = flow.SimulationContext("S").add_resource("r").add_service("s", "constant", value=1.01)
    app.add_arrival("a", "constant", value=1, spawn="t").task("s", "r", name="t")(lambda _: {})
    task = app.run(200_000).tasks["t"]  # the waits grow evenly
    assert task["wait_p95"] == pytest.approx(0.95 * task["wait_max"], rel=0.005)
    assert task["wait_mean"] == pytest.approx(0.5 * task["wait_max"], rel=1e-6)


def test_memory_does_not_grow_with_the_run(tmp_path):
    app = station([0.6], queue="priority", preempt=True)
    app.add_breakdown("r", {"dist": "constant", "value": 20}, {"dist": "constant", "value": 1})
    used = []

    def watch(context):
        yield context.env.timeout(90_000)  # by when the sample of waits is full
        tracemalloc.start()
        yield context.env.timeout(20_000)
        used.append(tracemalloc.get_traced_memory()[0])
        tracemalloc.stop()

    app.add_process(watch).run(110_001, events=tmp_path / "events")
    assert used[0] < 60_000  # under 5 bytes a task


@pytest.mark.parametrize(
    ("keys", "law"),
    [
        ({"dist": "exponential", "rate": 4}, stats.expon(scale=0.25)),
        ({"dist": "uniform", "low": 1, "high": "1 min"}, stats.uniform(1, 59)),
        ({"dist": "triangular", "low": 1, "mode": 2, "high": 5}, stats.triang(0.25, 1, 4)),
        ({"dist": "normal", "mean": 9, "std": 2}, stats.norm(9, 2)),
        ({"dist": "lognormal", "mean": 2, "std": 2}, stats.lognorm(math.log(2) ** 0.5, 0, 2**0.5)),
        ({"dist": "gamma", "shape": 2, "scale": 3}, stats.gamma(2, scale=3)),
        ({"dist": "weibull", "shape": 2, "scale": 3}, stats.weibull_min(2, scale=3)),
    ],
)
def test_families(keys, law):
    sampler, config = flow.Sampler(seed=1), flow.DistributionConfig(**keys)
    assert stats.kstest([sampler.sample(config) for _ in range(3000)], law.cdf).pvalue > 0.001


def test_a_stream_is_numpys_whenever_its_parameters_change():
    registry, sampler = flow.DynamicRealtimeEnvironment().registry, flow.Sampler(seed=3)
    config = flow.DistributionConfig(dist="gamma", shape=2, scale=1)
    registry.register_sim_parameter(flow.SimParameter(sim_id="S", service={"s": config}))
    live = registry.get_config("S.service.s")
    plain = np.random.default_rng(np.random.SeedSequence(3, spawn_key=(zlib.crc32(b"service.s"),)))
    for shape, count in (0.1, 300), (3, 0), (1, 256), (7, 1), (2, 600):
        registry.update("S.service.s.shape", shape)
        expected = [plain.gamma(shape) for _ in range(count)]
        assert [sampler.sample(live) for _ in range(count)] == expected
