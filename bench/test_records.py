"""What recording costs, and reading it."""

import time
import tracemalloc

import pytest

import cimba.random as random
import cimba.sim as sim

GROUP = "records"
CALLS = 1_000_000
KINDS = ("minor", "major", "resus")


class Recording(sim.Model):
    job: sim.Param
    seconds: sim.Output
    rows: sim.Table
    doing: sim.Status
    stock: sim.Level

    def add_rows(self):
        rows = self.rows
        for number in range(CALLS):
            rows.add(kind="minor", number=number, wait=1.5, late=True)

    def set_status(self):
        doing = self.doing
        for _ in range(CALLS // 2):
            doing.set("busy")
            doing.set("starved")

    def set_level(self):
        stock = self.stock
        for _ in range(CALLS // 2):
            stock.add(1.5)
            stock.add(-1.5)

    @sim.process
    def record(self):
        yield sim.hold(0)
        started = time.perf_counter()
        getattr(self, self.job)()
        self.seconds = time.perf_counter() - started


def nanoseconds(job):
    exp = Recording().experiment(job=job, duration=1, replications=7)
    assert exp.run(1) == 0
    return exp["seconds"].min() / CALLS * 1e9


@pytest.mark.parametrize(
    ("job", "target"), [("add_rows", 150), ("set_status", 40), ("set_level", None)]
)
def test_a_call(record, job, target):
    cost = nanoseconds(job)
    figure = f"{cost:.0f} ns, with its loop" + f", target {target}" * bool(target)
    record(GROUP, job, figure, target and cost < target)


def test_memory(record):
    exp = Recording().experiment(job="add_rows", duration=1)
    tracemalloc.start()
    exp.run()
    each = tracemalloc.get_traced_memory()[0] / (5 * CALLS)
    tracemalloc.stop()
    record(GROUP, "memory that results keep", f"{each:.1f} bytes a number, target 9", each < 9)


class Visits(sim.Model):
    visits: sim.Table

    @sim.process
    def arrive(self):
        while True:
            yield sim.hold(random.exponential(1.0))
            self.visits.add(kind=KINDS[random.dice(0, 2)], stay=random.exponential(2.0))


@pytest.fixture(scope="module")
def ten_million():
    exp = Visits().experiment(duration=100_000, replications=100, time_unit="min", seed=1)
    assert exp.run() == 0
    return exp


@pytest.mark.parametrize(
    ("by", "stat"), [("kind", "mean"), ("kind", 0.95), (["kind", "hour"], (">", 4))], ids=str
)
def test_ten_million_rows_by_group(record, ten_million, by, stat):
    started = time.perf_counter()
    ten_million.summary("visits.stay", by=by, stat=stat)
    seconds = time.perf_counter() - started
    record(GROUP, f"10,000,000 rows, {stat} by {by}", f"{seconds:.2f} s, target 2", seconds < 2)
