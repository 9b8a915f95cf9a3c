"""Surgical wards. It draws with SciPy's `rvs`, and writes to a DataFrame cell by cell."""

import sys

import numpy as np
import pandas as pd
import simpy
from scipy import stats

LOAD = float(sys.argv[1]) if len(sys.argv) > 1 else 1.0
DAYS = 180
STAYS = {"hip": stats.lognorm(0.6, scale=4.2), "knee": stats.gamma(4, scale=0.9)}


class Hospital:
    def __init__(self, env):
        self.env = env
        self.theatres = simpy.Resource(env, 2)
        self.beds = simpy.Resource(env, 34)
        self.results = pd.DataFrame({"bed_wait": [0.0], "stay": [0.0]})
        self.census = []

    def referrals(self):
        number = 0
        while True:
            yield self.env.timeout(stats.expon.rvs(scale=1 / (7 * LOAD)))
            self.env.process(self.patient(number, np.random.choice(list(STAYS), p=[0.55, 0.45])))
            number += 1

    def patient(self, number, procedure):
        referred = self.env.now
        with self.beds.request() as bed:
            yield bed
            self.results.loc[number, "bed_wait"] = self.env.now - referred
            with self.theatres.request() as theatre:
                yield theatre
                yield self.env.timeout(stats.triang.rvs(0.3, loc=0.05, scale=0.1))
            stay = STAYS[procedure].rvs()
            yield self.env.timeout(stay)
            self.results.loc[number, "stay"] = stay

    def midnight_census(self):
        while True:
            yield self.env.timeout(1)
            self.census.append((self.beds.count, len(self.beds.queue)))


for run in range(2):
    np.random.seed(run)
    hospital = Hospital(simpy.Environment())
    hospital.env.process(hospital.referrals())
    hospital.env.process(hospital.midnight_census())
    hospital.env.run(until=DAYS)
    print(hospital.results.mean().to_dict(), np.mean(hospital.census, axis=0))
