"""An urgent care centre. It has a NumPy generator for each activity, and a pandas summary."""

import sys

import numpy as np
import pandas as pd
import simpy

LOAD = float(sys.argv[1]) if len(sys.argv) > 1 else 1.0
REPLICATIONS, WARM_UP, RUN_LENGTH = 5, 1440, 20 * 1440
ACUITY_SHARES = [0.08, 0.32, 0.60]
HOURLY_ARRIVALS = pd.DataFrame({"rate": [4] * 7 + [9] * 4 + [12] * 7 + [8] * 6})


class Lognormal:
    def __init__(self, mean, sd, seed):
        self.sigma = np.sqrt(np.log(1 + sd**2 / mean**2))
        self.mu = np.log(mean) - self.sigma**2 / 2
        self.rng = np.random.default_rng(seed)

    def sample(self):
        return self.rng.lognormal(self.mu, self.sigma)


class Centre:
    def __init__(self, replication):
        seeds = np.random.SeedSequence(replication).spawn(5)
        self.env = simpy.Environment()
        self.arrival_rng, self.routing_rng = map(np.random.default_rng, seeds[:2])
        self.triage_time = Lognormal(6, 2, seeds[2])
        self.consultation_time = Lognormal(22, 12, seeds[3])
        self.xray_time = Lognormal(14, 4, seeds[4])
        self.nurses = simpy.Resource(self.env, 2)
        self.doctors = simpy.PriorityResource(self.env, 4)
        self.xray = simpy.Resource(self.env, 1)
        self.patients, self.audits = [], []

    def arrivals(self):
        peak = HOURLY_ARRIVALS["rate"].max()
        while True:
            yield self.env.timeout(self.arrival_rng.exponential(60 / peak / LOAD))
            hour = int(self.env.now // 60) % 24
            if self.arrival_rng.uniform() < HOURLY_ARRIVALS.loc[hour, "rate"] / peak:
                self.env.process(self.patient())

    def patient(self):
        acuity = self.routing_rng.choice([1, 2, 3], p=ACUITY_SHARES)
        row = {"arrived": self.env.now, "acuity": acuity}
        with self.nurses.request() as nurse:
            yield nurse
            row["triage_wait"] = self.env.now - row["arrived"]
            yield self.env.timeout(self.triage_time.sample())
        triaged = self.env.now
        with self.doctors.request(priority=acuity) as doctor:
            yield doctor
            row["doctor_wait"] = self.env.now - triaged
            yield self.env.timeout(self.consultation_time.sample())
        if self.routing_rng.uniform() < 0.25:
            with self.xray.request() as room:
                yield room
                yield self.env.timeout(self.xray_time.sample())
        row["stay"] = self.env.now - row["arrived"]
        self.patients.append(row)

    def audit(self):
        while True:
            self.audits.append({"waiting": len(self.doctors.queue), "busy": self.doctors.count})
            yield self.env.timeout(60)

    def run(self):
        self.env.process(self.arrivals())
        self.env.process(self.audit())
        self.env.run(until=WARM_UP + RUN_LENGTH)
        patients = pd.DataFrame(self.patients).query("arrived > @WARM_UP")
        means = patients[["triage_wait", "doctor_wait", "stay"]].mean()
        return pd.concat([means, pd.DataFrame(self.audits).mean()])


print(pd.DataFrame([Centre(number).run() for number in range(REPLICATIONS)]).describe())
