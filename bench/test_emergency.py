"""The emergency department of the tutorial, beside the SimPy program that does the same."""

import bisect
import importlib
import random
from pathlib import Path
from statistics import fmean

import pytest
import simpy
from simpy_twins import Level, environment

HOURS = 24 * 365 * 2
RATE_STARTS, RATES = (0, 7, 11, 17, 22), (2.5, 6.0, 8.0, 9.0, 4.5)
ROSTER = (2, 3, 4)  # for eight hours each


def twin(settings):
    env = environment()
    doctors = simpy.PriorityResource(env, max(ROSTER))
    scanner = simpy.PreemptiveResource(env)
    busy, down, waits, stays = Level(env), Level(env), [], []

    def away(hours):  # a doctor leaves on finishing with the patient at hand
        with doctors.request(priority=-10):
            yield env.timeout(hours)

    def roster():
        while True:
            env.process(away(16))
            env.process(away(8))
            yield env.timeout(24)

    def failures():
        while True:
            yield env.timeout(random.weibullvariate(60.0, 1.5))
            with scanner.request(priority=-10) as request:
                yield request
                down.add(1)
                yield env.timeout(random.uniform(1.0, 5.0))
                down.add(-1)

    def arrivals():
        while True:
            yield env.timeout(random.expovariate(max(RATES)))
            if random.random() * max(RATES) < RATES[bisect.bisect(RATE_STARTS, env.now % 24) - 1]:
                env.process(patient(random.choices(range(3), settings.SHARES)[0]))

    def patient(level):
        arrived, patience = env.now, settings.PATIENCE[level]
        with doctors.request(priority=-level) as request:
            yield request if patience is None else request | env.timeout(patience)
            waits.append(env.now - arrived)
            if not request.triggered:
                stays.append(env.now - arrived)
                return
            busy.add(1)
            yield env.timeout(random.gammavariate(3.0, settings.TREATMENT[level] / 3))
            busy.add(-1)
        scan = random.uniform(0.2, 0.4) if random.random() < settings.NEEDS_SCAN[level] else None
        while scan:
            with scanner.request(priority=-level, preempt=False) as request:
                yield request
                try:
                    yield env.timeout(scan)
                    scan = None
                except simpy.Interrupt:
                    pass
        stays.append(env.now - arrived)

    for process in (roster, failures, arrivals):
        env.process(process())
    env.run(HOURS)
    return fmean(waits), fmean(stays), 1 - down.mean()


def test_emergency_department(race, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "tutorial")
    emergency = importlib.import_module("emergency")
    experiment = emergency.Department().experiment(duration=HOURS, seed=1)
    peer = []
    race(
        "Operations against SimPy",
        "emergency department",
        experiment.run,
        lambda: peer.append(twin(emergency)),
        target=10,
        jobs=HOURS * 143.5 / 24,
    )
    doctors, scanner = experiment.entities()
    ours = doctors["wait"], experiment.summary("visits.stay")["stay"][0], scanner["availability"]
    assert ours == pytest.approx(peer[0], rel=0.1)
