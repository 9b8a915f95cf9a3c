"""A call centre with impatient callers and call-backs. It uses the standard library alone."""

import random
import statistics
import sys

import simpy

LOAD = float(sys.argv[1]) if len(sys.argv) > 1 else 1.0
REPLICATIONS, MINUTES = 10, 720
CALLS_A_MINUTE, PATIENCE = 9 * LOAD, 4.0
HANDLING = {"billing": 4.0, "faults": 7.0, "sales": 5.5}


def caller(env, agents, advisers, results):
    topic = random.choices(list(HANDLING), weights=[5, 3, 2])[0]
    yield env.timeout(random.uniform(0.3, 0.8))  # the menu
    joined = env.now
    with agents.request() as agent:
        outcome = yield agent | env.timeout(random.expovariate(1 / PATIENCE))
        if agent not in outcome:
            results["lost"] += 1
            return
        results["waits"].append(env.now - joined)
        yield env.timeout(random.gammavariate(2, HANDLING[topic] / 2))
        yield env.timeout(random.triangular(0.2, 1.0, 0.4))  # notes
    if topic == "faults" and random.random() < 0.4:
        with advisers.request() as adviser:
            yield adviser
            yield env.timeout(random.uniform(8, 14))


def calls(env, *arguments):
    while True:
        yield env.timeout(random.expovariate(CALLS_A_MINUTE))
        env.process(caller(env, *arguments))


def one_day(seed):
    random.seed(seed)
    env, results = simpy.Environment(), {"waits": [], "lost": 0}
    env.process(calls(env, simpy.Resource(env, 52), simpy.Resource(env, 13), results))
    env.run(until=MINUTES)
    offered = len(results["waits"]) + results["lost"]
    return sum(wait < 1 / 3 for wait in results["waits"]) / offered, results["lost"] / offered


for figures in zip(*map(one_day, range(REPLICATIONS)), strict=True):
    print(statistics.fmean(figures), statistics.stdev(figures))
