"""From a data file to a report, as in docs/study.md. Run it from this folder."""

import pandas as pd

from cimba import inputs, random, sim

data = pd.read_csv("visits.csv", parse_dates=["arrived"])
ARRIVALS = sim.RateProfile.from_timestamps(data.arrived, period="day", step="1h", unit="min")
TRIAGE = inputs.Empirical(data.triage)
by_triage = data.groupby("triage")
DOCTOR = {kind: inputs.fit(rows.doctor_minutes, counts=False) for kind, rows in by_triage}
WARD = {kind: inputs.Empirical(60 * rows.ward_hours) for kind, rows in by_triage}
print(*(f"{kind}: {fit.verdict}" for kind, fit in DOCTOR.items()), sep="\n")


class Hospital(sim.Model):
    night: sim.Param = 2
    day: sim.Param = 3
    beds: sim.Param = 28
    doctors: sim.Pool = sim.shifts({"08:00": "day", "22:00": "night"})
    ward: sim.Pool = sim.capacity("beds")
    visits: sim.Table

    @sim.process
    def arrivals(self):
        draws = random.stream("patients")
        while True:
            yield sim.hold(ARRIVALS.gap(stream=draws))
            kind = TRIAGE.sample(draws)
            sim.spawn(self.patient(kind, DOCTOR[kind].sample(draws), WARD[kind].sample(draws)))

    def patient(self, kind, with_doctor, on_ward):
        visit = self.visits.add(triage=kind)
        yield self.doctors.work(with_doctor, priority=["minor", "urgent", "critical"].index(kind))
        if on_ward:
            yield self.ward.acquire()
        visit.stay = sim.now() - visit.time
        yield sim.hold(on_ward)  # the bed is given back when the process ends


WEEK = 7 * 24 * 60
pilot = Hospital().experiment(time_unit="min", duration=4 * WEEK, replications=20, seed=1)
pilot.run()
pilot.plot_series("ward", every=6 * 60).figure.savefig("ward.png")

options = {"today": {}, "night doctor": {"night": 3}, "day doctor": {"day": 4}}
options["four beds"] = {"beds": 32}
window = {"time_unit": "min", "warmup": WEEK, "duration": 8 * WEEK, "cooldown": WEEK}
exp = Hospital().experiment(scenarios=options, seeding="common", replications=20, seed=1, **window)
exp.run()
breaches = {"breaches": (">", 4 * 60)}
print(exp.compare("visits.stay", baseline="today", stat=breaches))

print(exp.summary("visits.stay", by="triage", stat=breaches))
exp.plot("visits.stay", x="hour", stat=breaches).figure.savefig("breaches.png")
exp.report("study.html")
