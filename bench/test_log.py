"""What the event log costs: to keep, to read, and in the other front ends."""

import gc
import pickle
import subprocess
import sys
import time
from pathlib import Path

import pytest
from models import MM1, Measured, Reneging, Repair

import cimba.random as random
import cimba.sim as sim
import cimba.simpy as simpy
from cimba._log import spells

GROUP = "event log"
JOBS = 300_000


class Part:
    pass


class Parts(Measured):
    """The items are objects, which the log has to tell apart."""

    jobs: sim.Param
    inbox: sim.Store
    outbox: sim.Store = 3

    @sim.process
    def arrivals(self):
        for _ in range(self.jobs):
            yield sim.hold(random.exponential(1 / 0.8))
            yield self.inbox.put(Part())

    @sim.process
    def mill(self):
        while True:
            part = yield self.inbox.take()
            yield sim.hold(random.exponential(1.0))
            yield self.outbox.put(part)

    @sim.process
    def pack(self):
        while True:
            yield self.outbox.take()
            yield sim.hold(random.exponential(0.5))


class Customers(Measured):
    jobs: sim.Param
    teller: sim.Resource

    @sim.process
    def arrivals(self):
        for _ in range(self.jobs):
            yield sim.hold(random.exponential(1 / 0.9))
            sim.spawn(self.customer())

    def customer(self):
        yield self.teller.acquire()
        yield sim.hold(random.exponential(1.0))
        self.teller.release()


class Crew(Customers):
    teller: sim.Pool = sim.units(["Ada", "Bo"])


WORKLOADS = {
    "M/M/1 through a store": (MM1, {"jobs": JOBS, "duration": None}),
    "M/M/1, a process each": (Customers, {"jobs": JOBS, "duration": None}),
    "reneging at a pool": (Reneging, {"jobs": JOBS, "duration": None}),
    "named units": (Crew, {"jobs": JOBS, "duration": None}),
    "objects through two stores": (Parts, {"jobs": JOBS, "duration": None}),
    "preemption": (Repair, {"duration": JOBS}),
}


def planned(name, event_log):
    model, options = WORKLOADS[name]
    return model().experiment(seed=1, event_log=event_log, **options)


def least_seconds(*functions, rounds=5):
    """Of processor time, taking turns."""
    times = [[] for _ in functions]
    for _ in range(rounds):
        for function, own in zip(functions, times, strict=True):
            gc.collect()
            started = time.process_time()
            function()
            own.append(time.process_time() - started)
    return list(map(min, times))


@pytest.mark.parametrize("name", WORKLOADS)
def test_time(record, name):
    plain, logged = planned(name, False), planned(name, True)
    off, on, reading = least_seconds(plain.run, logged.run, logged.log)
    assert logged.failures == 0
    rows = len(logged.log().rows)
    figure = f"{on / off:.2f}x the plain run, target 2; read at {reading / rows * 1e9:.0f} ns a row"
    record(GROUP, name, figure, on / off <= 2)


MEASURE = """
import re, sys
sys.path.insert(0, sys.argv[1])
from test_log import planned
experiment = planned(sys.argv[2], sys.argv[3] == "True")
experiment.run()
print(int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) * 1024)
"""


def peak_bytes(name, event_log):
    """Resident ones: histories reserve far more than they touch."""
    command = [sys.executable, "-c", MEASURE, Path(__file__).parent, name, str(event_log)]
    return int(subprocess.run(command, check=True, capture_output=True).stdout)


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
@pytest.mark.parametrize("name", WORKLOADS)
def test_memory(record, name):
    rise = peak_bytes(name, True) - peak_bytes(name, False)
    plain, logged = planned(name, False), planned(name, True)
    assert plain.run() == logged.run() == 0
    size = len(pickle.dumps(logged)) - len(pickle.dumps(plain))
    figure = f"{size / len(logged.log().rows):.1f} bytes a row; "
    figure += f"the peak rises by {rise / size:.2f}x that, target 1.5"
    record(GROUP, name, figure, rise / size <= 1.5)


def test_spells(record):
    experiment = planned("reneging at a pool", True)
    experiment.run()
    log = experiment.log()
    (seconds,) = least_seconds(lambda: (spells.waits(log), spells.holds(log)), rounds=3)
    record(GROUP, "waits and holds", f"{seconds / len(log.rows) * 1e9:.0f} ns a row")


def bank(customers=20_000):
    def customer():
        with teller.request() as request:
            yield request
            yield env.timeout(random.exponential(1.0))

    def arrivals():
        for _ in range(customers):
            yield env.timeout(random.exponential(1 / 0.9))
            env.process(customer())

    env = simpy.Environment()
    teller = simpy.Resource(env)
    env.process(arrivals())
    env.run()


def test_simpy(record):
    def recorded():
        with simpy.recording():
            bank()

    (before,), (on, after) = least_seconds(bank), least_seconds(recorded, bank)
    record(
        GROUP,
        "recording a SimPy program",
        f"{on / 20_000 * 1e6:.1f} us a customer, {on / before:.0f}x",
    )
    record(
        GROUP,
        "the same, after the recording",
        f"{after / before:.2f}x, target 1.1",
        after / before < 1.1,
    )
