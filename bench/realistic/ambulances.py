"""An ambulance service. It finds the nearest vehicle with small arrays, and prints a trace."""

import sys

import numpy as np
import simpy

LOAD = float(sys.argv[1]) if len(sys.argv) > 1 else 1.0
MINUTES, SPEED = 90 * 1440, 0.8
rng = np.random.default_rng(1)
STATIONS = rng.uniform(0, 20, (12, 2))


def incident(env, number, control, is_free, responses):
    place, called = rng.uniform(0, 20, 2), env.now
    category = int(rng.choice(4, p=[0.1, 0.5, 0.3, 0.1]))
    print(f"{env.now:9.1f} call {number} is category {category + 1}")
    with control.request(priority=category) as dispatch:
        yield dispatch
        distances = np.where(is_free, np.linalg.norm(STATIONS - place, axis=1), np.inf)
        vehicle = distances.argmin()
        is_free[vehicle] = False
        yield env.timeout(distances[vehicle] / SPEED)
        responses[category].append(env.now - called)
        yield env.timeout(rng.gamma(4, 6))
        if rng.random() < 0.6:
            yield env.timeout(np.hypot(*(place - 10)) / SPEED + rng.lognormal(3, 0.4))
        yield env.timeout(distances[vehicle] / SPEED)
        is_free[vehicle] = True
    print(f"{env.now:9.1f} vehicle {vehicle} is clear")


def calls(env, *arguments):
    for number in range(10**7):
        yield env.timeout(rng.exponential(7 / LOAD))
        env.process(incident(env, number, *arguments))


env, responses = simpy.Environment(), [[], [], [], []]
control = simpy.PriorityResource(env, len(STATIONS))
env.process(calls(env, control, np.ones(len(STATIONS), bool), responses))
env.run(until=MINUTES)
print([np.percentile(each, 90) for each in responses if each])
