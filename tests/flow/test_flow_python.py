"""The builder's and the low level's own behaviour."""

import concurrent.futures
import math
import multiprocessing
import pickle
import zlib
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from flow_tools import records_of, story
from harness import SCALE, TUTORIAL

from cimba import flow, simpy


def shop(**settings):
    app = flow.SimulationContext("S", **settings).add_resource("r", queue="priority")
    app.add_service("s", "constant", value=2)
    return app.add_arrival("a", "constant", value=3, spawn="job", attributes={"seen": []})


def test_a_function_is_called_once_with_what_it_declares():
    app, calls = shop().add_step(4, interrupt={"task": "job"}), []

    @app.task("s", "r", on_interrupt="restart", priority=lambda i, attributes: len(attributes))
    def job(instance, context, entity):
        entity.attributes["seen"].append(instance)
        calls.append((context.env.now, entity.key, entity.attributes["seen"]))

    app.run(10)
    assert calls == [(3, "a-1", [0]), (6, "a-2", [1]), (9, "a-3", [2])]


def test_a_function_that_raises_ends_its_own_flow_and_is_logged_once(caplog):
    app = shop()
    app.task("s", "r", name="job")(lambda instance: {"share": 1 // (instance % 2)})
    records = records_of(app, 10)
    assert story(records)[2:6] == [
        "3 a-1 failed",
        "6 a-2 queued",
        "6 a-2 started",
        "8 a-2 finished",
    ]
    assert records[2]["value"]["reason"].startswith("ZeroDivisionError: ")
    summary = app.env.stats.summary()
    assert (summary.tasks["job"]["failed"], summary.flows["a"]["left"]) == (2, 3)
    assert [each.exc_info[0] for each in caplog.records] == [ZeroDivisionError]


def waiting_function(instance):
    yield


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        (lambda app: app.add_resource("r"), "resources.r: is already defined"),
        (lambda app: app.add_resource("q", queu="lifo"), "did you mean 'queue'"),
        (lambda app: app.add_resource(3), "expected a name"),
        (lambda app: app.add_service("t", "constant", value=True), "expected a number"),
        (lambda app: app.add_service("t", "constant", value=math.nan), "expected a number"),
        (lambda app: app.add_breakdown("q", {}, {}), "unknown resource"),
        (lambda app: app.add_breakdown("r", {}, {}), "time_to_failure.dist: this key is required"),
        (lambda app: app.task(name="job", keep=["r"])(lambda _: {}), "not supported here"),
        (lambda app: flow.SimulationContext("S", timezone="UTC"), "not supported here"),
        (lambda app: app.add_egress(flow.ConsoleEgress(), when="labels"), "not supported here"),
        (lambda app: app.with_stats("most"), "unknown level"),
        (lambda app: app.task(payload={}), "not payload"),
        (lambda app: app.task()(lambda: {}), "must take the instance number"),
        (lambda app: app.task()(waiting_function), "cannot wait"),
        (lambda app: app.task("nap", name="job")(lambda _: {}) and app.run(1), "unknown service"),
        (lambda app: app.task(name="job")(lambda _: {}) and app.run(), "needs an end"),
        (lambda app: app.task(name="job")(lambda _: {}) and app.run(-1), "more than 0"),
    ],
)
def test_a_mistake_names_the_users_line(mistake, cause):
    with pytest.raises(flow.BlueprintError, match=cause) as caught:
        mistake(shop())
    assert str(caught.value).startswith(f"{__file__}:{mistake.__code__.co_firstlineno}: ")


@pytest.mark.parametrize("priority", [None, "1", math.nan])
def test_a_priority_function_must_give_a_number(priority):
    app = shop()
    app.task("s", "r", name="job", priority=lambda *_: priority)(lambda _: {})
    with pytest.raises(ValueError, match=r"test_flow_python.py:\d+: tasks.job.priority: .* number"):
        app.run(10)


def test_processes_and_tasks_share_a_run():
    def inspector(context):
        yield context.env.timeout(4)
        assert context.interrupt("job", where="t < 4") == 0
        assert context.interrupt("job", cause="visit") == 1
        with context.get_resource("r").request(-1) as turn:
            yield turn
            yield context.env.timeout(0.5)

    app = shop().add_process(inspector)
    app.task("s", "r", name="job")(lambda _: {})
    assert story(records_of(app, 6))[2:] == [
        "4 a-1 interrupted",
        "4.5 a-1 resumed",
        "5.5 a-1 finished",
    ]


def test_each_run_starts_afresh_whatever_a_sink_does():
    app = flow.SimulationContext.from_yaml(TUTORIAL / "interruptions.yaml")
    first = records_of(app, "125 min")
    app.run("125 min", events=lambda record: record["value"].clear())
    assert records_of(app, "125 min") == first != records_of(app, "125 min", seed=0)


def test_a_drawn_seed_repeats_the_run():
    app = flow.SimulationContext("S").add_arrival("a", "exponential", rate=1, spawn="job")
    app.task(name="job")(lambda _: {})
    first, seed = records_of(app, 20), app.sampler.seed
    assert records_of(app, 20) != first == records_of(app, 20, seed=seed)


def test_replications_are_single_runs_of_the_model_as_it_was_planned():
    app = flow.SimulationContext.from_yaml(TUTORIAL / "interruptions.yaml")
    experiment = app.experiment(3)
    app.add_step("1 h", "PrintShop.arrival.express.rate", 0.1)
    spawning = multiprocessing.get_context("spawn")
    with concurrent.futures.ProcessPoolExecutor(1, spawning) as executor:
        assert experiment.run(executor=executor) == 0
    app = flow.SimulationContext.from_yaml(TUTORIAL / "interruptions.yaml")
    waits = [app.run(seed=seed).tasks["print_order"]["wait_mean"] for seed in experiment["seed"]]
    assert list(experiment["tasks.print_order.wait_mean"]) == waits


def last_come_first_served():
    app = flow.SimulationContext("S", random_seed=1).add_resource("r", queue="priority")
    app.add_service("s", "exponential", rate=1).add_arrival("a", "exponential", rate=1, spawn="job")
    app.task("s", "r", name="job", priority=lambda *_: -app.env.now)(lambda _: {})
    return app


def longest_wait(app, seed):
    return app.run(300, seed=seed).tasks["job"]["wait_max"]


@pytest.mark.parametrize("has_run", [False, True])
def test_a_function_that_refers_to_the_context_sees_its_own_replication(has_run):
    app = last_come_first_served()
    if has_run:
        app.run(9)
    experiment = app.experiment(2, 300)
    app.add_process(lambda context: context.get_resource("r").fail())
    expected = [longest_wait(last_come_first_served(), seed) for seed in experiment["seed"]]
    for each in experiment, pickle.loads(pickle.dumps(experiment)):
        assert each.run(1) == 0
        assert list(each["tasks.job.wait_max"]) == expected


def test_overlapping_runs_each_see_their_own():
    app, times = shop(), []

    @app.task()
    def job(instance):
        if app.sampler.seed == 1:
            app.run(2)
            with concurrent.futures.ThreadPoolExecutor() as threads:
                threads.submit(app.run, 2).result()
            times.append(app.env.now)

    app.run(7, seed=1)
    assert (times, app.env.now) == ([3, 6], 7)


def test_streams_whose_names_have_one_checksum_differ():
    sampler = flow.Sampler(seed=1)
    assert zlib.crc32(b"plumless") == zlib.crc32(b"buckeroo")
    assert sampler.generator("plumless").random() != sampler.generator("buckeroo").random()


def test_only_the_first_start_ends_a_wait():
    env = flow.DynamicRealtimeEnvironment()
    env.stats.task_queued("t", 0)
    for at in 2, 10:
        env.run(at)
        env.stats.task_started("t", 0)
    with pytest.raises(ValueError, match="not under way"):
        env.stats.task_finished("misspelt", 0)
    assert {name: row["wait_max"] for name, row in env.stats.summary().tasks.items()} == {"t": 2}


def test_a_resource_that_was_not_initialised_raises():
    blank = flow.DynamicResource.__new__(flow.DynamicResource)
    for method in blank.fail, blank._grant_all:
        with pytest.raises(AttributeError):
            method()


def test_unsigned_priorities_are_evicted_in_order():
    desk = resource(2, queue="priority", preempt=True)
    first, _, third = (desk.request(np.uint8(priority)) for priority in (0, 9, 5))
    assert desk.users == (first, third)


def test_a_factor_paces_the_run(monkeypatch):
    slept = []
    monkeypatch.setattr(simpy.rt, "sleep", slept.append)
    monkeypatch.setattr(simpy.rt, "monotonic", lambda: sum(slept))
    app = shop(factor=0.5)
    app.task(name="job")(lambda _: {})
    app.run(8)
    assert slept == [1.5, 1.5, 1]


def test_payloads_that_json_can_and_cannot_hold(tmp_path):
    app, file = shop(), tmp_path / "events"
    app.task(name="job")(
        lambda instance: {"n": np.int64(1), "text": 'a"\n'} if not instance else app
    )
    app.run(4, events=file)
    assert file.read_text().endswith('"value":{"n":1,"text":"a\\"\\n"}}\n')
    with pytest.raises(ValueError, match="a-2 in the task 'job' cannot be written"):
        app.run(7, events=file)


def test_timestamps():
    start = datetime(2030, 12, 31, 23, 59, 58, 750_000, UTC)
    env, records = flow.DynamicRealtimeEnvironment(logical_start_time=start), []
    env.sinks.append(records.append)
    times = [0.0004, 0.25, 1.2506, 3601.25, 86_400 * 60 + 0.001, 1e13]
    for at in times:
        env.run(at)
        env.publish_event("k", None)
    later = [start + timedelta(seconds=round(at, 3)) for at in times[:-1]]
    expected = [each.isoformat(timespec="milliseconds") for each in later]
    assert [record["timestamp"] for record in records] == [*expected, None]


def resource(capacity=1, **keys):
    env = flow.DynamicRealtimeEnvironment()
    capacities = {"r": flow.CapacityConfig(current_cap=capacity, max_cap=9)}
    env.registry.register_sim_parameter(flow.SimParameter(sim_id="S", resources=capacities))
    return flow.DynamicResource(env, "S", "r", **keys)


@pytest.mark.parametrize("seed", range(20 * SCALE))
def test_a_resource_behaves_as_simpys_preemptive_one(seed):
    def trace(env, desk):
        random, log = np.random.default_rng(seed), []

        def user(number, start, priority, preempt, patience, work):
            yield env.timeout(start)
            with desk.request(priority, preempt > 0) as turn:
                try:
                    if turn in (yield turn | env.timeout(patience)):
                        log.append((env.now, number, desk.count, len(desk.queue)))
                        yield env.timeout(work)
                except simpy.Interrupt as interrupt:
                    log.append((env.now, number, interrupt.cause.usage_since))

        for number in range(80):
            env.process(user(number, *random.integers([40, 4, 3, 25, 5]).tolist()))
        env.run()
        return log

    ours, env = resource(2, queue="priority", preempt=True), simpy.Environment()
    assert trace(ours.env, ours) == trace(env, simpy.PreemptiveResource(env, 2))


def test_failing_and_repairing_by_hand():
    desk, causes = resource(2), []
    env = desk.env

    def user():
        yield desk.request() & desk.request()
        try:
            yield env.timeout(9)
        except simpy.Interrupt as interrupt:
            causes.append(interrupt.cause)

    env.process(user())
    env.run(1)
    assert (desk.fail(), desk.fail(), desk.capacity, desk.is_down) == (1, 0, 0, True)
    desk.release(desk.users[0])
    late = desk.request()
    env.run(4)
    assert (causes, desk.queue) == (["breakdown"], (late,))
    desk.repair()
    assert desk.is_down
    desk.repair()
    assert (late.usage_since, desk.capacity, desk.waiting) == (4, 2, 0)
    assert env.stats.summary().resources["r"]["downtime"] == 3


def test_cancelled_requests_leave_the_order_of_the_others():
    desk = resource(0, queue="lifo")
    requests = [desk.request() for _ in range(200)]
    for index, request in enumerate(requests):
        if index % 10:
            request.cancel()
    desk.env.registry.update("S.resources.r.current_cap", 9)
    desk.env.run()
    assert desk.users + desk.queue == tuple(requests[::10][::-1])


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        (lambda r: r.request(math.nan), "must be a number"),
        (lambda r: r.request("1"), "must be a number"),
        (lambda r: resource().request(1), "a priority needs queue"),
        (lambda r: shop().add_process(3), "takes a generator function"),
        (lambda r: last_come_first_served().run(1, events=[]), "such as records.append"),
        (lambda r: last_come_first_served().run(1, seed=1.5), r"py:\d+: seed: expected a whole"),
        (lambda r: r.release(None), "not a request of"),
        (lambda r: r.release(resource().request()), "not a request of"),
        (lambda r: resource(preempt=True), "needs queue"),
        (lambda r: resource(queue="random"), "unknown queue"),
        (lambda r: flow.DynamicResource(r.env, "S", "r"), "already has"),
        (lambda r: flow.DynamicResource(r.env, "S", "q"), "unknown path"),
        (lambda r: flow.DynamicResource(simpy.Environment(), "S", "r"), "expected a Dynamic"),
        (lambda r: flow.DynamicResource.__new__(flow.DynamicResource).request(), "__init__"),
        (lambda r: flow.run_breakdowns(r.env, r, flow.Sampler()), "unknown path"),
        (lambda r: flow.Sampler().sample(r.env.registry.get_config("S.resources.r")), "expected a"),
        (lambda r: flow.DynamicRealtimeEnvironment(factor=-1), "0 or more"),
        (lambda r: r.env.registry.update("S.resources.r.current_cap", 10), "more than max_cap"),
        (lambda r: r.env.registry.update("S.resources.r.max_cap", None), "needs a value"),
        (lambda r: r.env.stats.task_finished("t", 0), "not under way"),
        (lambda r: [r.env.stats.task_queued("t", 0) for _ in "12"], "already under way"),
        (lambda r: r.env.stats.task_reneged("t", 0), "not under way"),
        (lambda r: r.env.stats.task_queued("t", 0) or r.env.stats.task_balked("t", 0), "queued"),
        (lambda r: shop().add_egress("Console"), "takes a flow.ConsoleEgress"),
        (lambda r: r.env.stats.flow_finished("a"), "more entities"),
    ],
)
def test_low_level_mistakes(mistake, cause):
    desk = resource(queue="priority")
    with pytest.raises((ValueError, TypeError), match=cause):
        mistake(desk)
    assert (desk.capacity, desk.count, desk.waiting) == (1, 0, 0)
