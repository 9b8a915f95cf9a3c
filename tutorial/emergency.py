"""An emergency department: does one more doctor help most by day, or in the evening?

Time is in hours. Patients arrive by a daily profile, are seen in order of triage, may need a
scanner that breaks down, and leave if they wait too long.
"""

import common

import cimba.random as random
import cimba.sim as sim

ARRIVALS = sim.RateProfile({0: 2.5, 7: 6.0, 11: 8.0, 17: 9.0, 22: 4.5}, period=24)
# By triage level, which is the patient's priority.
TRIAGE = ("minor", "urgent", "critical")
SHARES = (0.55, 0.35, 0.10)
PATIENCE = (2.0, 4.0, None)
TREATMENT = (0.3, 0.5, 0.9)
NEEDS_SCAN = (0.05, 0.3, 0.6)


class Department(sim.Model):
    day_doctors: sim.Param = 3
    evening_doctors: sim.Param = 4

    doctors: sim.Pool = sim.shifts({0: 2, 8: "day_doctors", 16: "evening_doctors"}, period=24)
    scanner: sim.Resource = sim.breakdowns(
        time_to_failure=lambda: random.weibull(1.5, 60.0), repair=lambda: random.uniform(1.0, 5.0)
    )
    visits: sim.Table

    @sim.process
    def arrivals(self):
        while True:
            yield sim.hold(ARRIVALS.gap())
            level = random.categorical(SHARES)
            sim.spawn(self.patient(level), priority=level)

    def patient(self, level):
        visit = self.visits.add(triage=TRIAGE[level])
        treatment = random.gamma(3.0, TREATMENT[level] / 3)
        signal = yield self.doctors.work(treatment, timeout=PATIENCE[level])
        visit.left_unseen = signal == sim.TIMEOUT
        if signal == sim.SUCCESS and random.bernoulli(NEEDS_SCAN[level]):
            yield self.scanner.work(random.uniform(0.2, 0.4), on_interrupt="restart")
        visit.stay = sim.now() - visit.time


def main(argv=None):
    options = common.parser(__doc__, replications=20, duration=24 * 365, warmup=48).parse_args(argv)
    rosters = {"today": {}, "by day": {"day_doctors": 4}, "evening": {"evening_doctors": 5}}
    design = {"scenarios": rosters, "seeding": "common", "cooldown": 24, "time_unit": "h"}
    experiment = common.run(Department(), options, **design)
    figures = {"breaches": (">", 4), "p95": 0.95}
    print(experiment.entities())
    print(experiment.summary("visits.stay", by="triage", stat=figures))
    by_hour = experiment.summary("visits.stay", by="hour", stat=figures)
    print(by_hour[by_hour["scenario"] == "today"])
    print(experiment.compare("visits.stay", "today", stat=figures))
    return experiment


if __name__ == "__main__":
    main()
