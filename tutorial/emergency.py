"""An emergency department: does one more doctor help most by day, or in the evening?

Time is in hours. Patients arrive by a daily profile, are seen in order of triage, may need a
scanner that breaks down, and leave if they wait too long.
"""

import common

import cimba.random as random
import cimba.sim as sim

ARRIVALS = sim.RateProfile({0: 2.5, 7: 6.0, 11: 8.0, 17: 9.0, 22: 4.5}, period=24)
# By triage level: minor, urgent, critical. The level is the patient's priority.
SHARES = (0.55, 0.35, 0.10)
PATIENCE = (2.0, 4.0, None)
TREATMENT = (0.3, 0.5, 0.9)
NEEDS_SCAN = (0.05, 0.3, 0.6)


class Department(sim.Model):
    day_doctors: sim.Param = 3
    evening_doctors: sim.Param = 4

    wait_for_doctor: sim.Output
    share_leaving: sim.Output
    stay: sim.Output
    doctors_busy: sim.Output
    overtime_per_day: sim.Output
    scanner_up: sim.Output

    doctors: sim.Pool = sim.shifts({0: 2, 8: "day_doctors", 16: "evening_doctors"}, period=24)
    scanner: sim.Resource = sim.breakdowns(
        time_to_failure=lambda: random.weibull(1.5, 60.0), repair=lambda: random.uniform(1.0, 5.0)
    )
    stays: sim.Dataset

    @sim.process
    def arrivals(self):
        while True:
            yield sim.hold(ARRIVALS.gap())
            level = random.categorical(SHARES)
            sim.spawn(self.patient(level), priority=level)

    def patient(self, level):
        arrived = sim.now()
        treatment = random.gamma(3.0, TREATMENT[level] / 3)
        if (yield self.doctors.work(treatment, timeout=PATIENCE[level])) == sim.TIMEOUT:
            return
        if random.bernoulli(NEEDS_SCAN[level]):
            yield self.scanner.work(random.uniform(0.2, 0.4), on_interrupt="restart")
        self.stays.add(sim.now() - arrived)

    @sim.collect
    def measure(self):
        waits = self.doctors.line.waits()
        self.wait_for_doctor = waits.mean()
        self.share_leaving = waits.gave_up / waits.count()
        self.stay = self.stays.mean()
        self.doctors_busy = self.doctors.utilization()
        self.overtime_per_day = self.doctors.overtime() * 24 / self.duration_s
        self.scanner_up = self.scanner.availability()


def main(argv=None):
    options = common.parser(__doc__, replications=20, duration=24 * 365, warmup=48).parse_args(argv)
    rosters = [(3, 4), (4, 4), (3, 5)]
    scenarios = [{"day_doctors": day, "evening_doctors": evening} for day, evening in rosters]
    experiment = common.run(Department(), options, scenarios=scenarios)
    print(experiment)
    return experiment


if __name__ == "__main__":
    main()
