"""Timedeltas, dates and timetables, against the same models in numbers and against the calendar."""

import pickle
from datetime import UTC, date, datetime, time, timedelta

import numpy as np
import pandas as pd
import pytest
from harness import Notes, failure, run

import cimba
from cimba import random, sim
from cimba._engine._clock_times import clock_time
from cimba._experiment.digests import digest

START = datetime(2027, 3, 24, 6, 20)  # a Wednesday
MINUTE, HOUR, DAY = timedelta(minutes=1), timedelta(hours=1), timedelta(days=1)
DATED = {"start_time": START, "time_unit": "min"}
NOTES = Notes()
each, plain_only = pytest.mark.parametrize, pytest.mark.plain_only
KINDS = {
    "python": lambda minutes: timedelta(minutes=minutes),
    "pandas": lambda minutes: pd.Timedelta(minutes=minutes),
    "numpy": lambda minutes: np.timedelta64(minutes * 60 * 10**9, "ns"),
}


def notes_of(model, **arguments):
    NOTES.clear()
    run(model, **arguments)
    return list(NOTES)


def calling(function):
    class Caller(sim.Model):
        pool: sim.Pool = 2
        tank: sim.Queue
        count: sim.Counter

        @sim.event
        def ring(self, data):
            pass

        @sim.process
        def call(self):
            yield sim.hold(0)
            NOTES.append(function(self))

    return Caller


class Spans(sim.Model):
    three: sim.Param = 3
    seven: sim.Param = 7
    desk: sim.Resource
    empty: sim.Store
    samples: sim.Dataset
    lathe: sim.Resource = sim.breakdowns(time_to_failure="seven", repair=lambda self: self.three)

    @sim.event
    def ring(self, data):
        NOTES.append(sim.now())

    @sim.process
    def waits(self):
        a, b = self.three, self.seven
        yield sim.hold(a)
        NOTES.append(((yield self.empty.get(timeout=b)), sim.now()))
        NOTES.append(((yield self.desk.work(a)), sim.now()))
        NOTES.append(((yield self.desk.work(lambda: b)), sim.now()))
        sim.timer_add(sim.current(), a)
        self.ring.schedule(b)
        NOTES.append(((yield sim.suspend()), sim.now()))
        NOTES.append(((yield self.lathe.work(20)), sim.now()))
        self.samples.add(b)
        NOTES.append(self.samples.mean())

    @sim.process
    def draws(self):
        yield sim.hold(1)
        a, b, own = self.three, self.seven, random.stream("own")
        NOTES.append([random.exponential(a), random.uniform(a, b), random.triangular(a, 4, b)])
        NOTES.append([random.normal(b, a), random.gamma(2, a), random.weibull(2, a)])
        NOTES.append([random.beta(2, 3, a, b), random.pert(a, a, b), random.pert_mod(a, a, b, 2)])
        NOTES.append([random.logistic(a, b), random.cauchy(a, b), random.student_t(3, a, b)])
        NOTES.append([random.pareto(2, a), random.rayleigh(a), random.erlang(2, a)])
        NOTES.append([random.hypoexponential([a, b]), random.hyperexponential([a, b], [0.5, 0.5])])
        NOTES.append([own.exponential(a), own.gamma(2, a), own.beta(2, 3, a, b), own.pareto(2, a)])
        NOTES.append([own.pert_mod(a, a, b, 2), own.student_t(3, a, b), own.uniform(a, b)])


@each("kind", KINDS)
def test_timedeltas_act_as_their_numbers(kind):
    span = KINDS[kind]
    dated = notes_of(Spans, three=span(3), seven=span(7), duration=span(99), time_unit="minutes")
    assert dated == notes_of(Spans, duration=99)
    assert dated[-1] == 7


@each("convert", [lambda x: x, pd.Timestamp, lambda x: np.datetime64(x, "ns")])
def test_dates_are_times(convert):
    class Alarm(sim.Model):
        when: sim.Param

        def __init__(self):
            super().__init__()
            self.day = sim.date().day

        @sim.event
        def ring(self, data):
            NOTES.append((sim.now(), sim.date(), sim.date(0.5), self.day))

        @sim.process
        def plan(self):
            self.ring.schedule_at(self.when)
            self.ring.schedule(1).reschedule(date(2027, 3, 25))
            sim.hold(timedelta(days=2))

    notes = notes_of(
        Alarm, when=convert(START + 90 * MINUTE), start_time=convert(START), time_unit="h"
    )
    half = START + 30 * MINUTE
    assert notes == [
        (1.5, START + 90 * MINUTE, half, 24),
        (53 / 3, datetime(2027, 3, 25), half, 24),
    ]


NANOS = np.timedelta64(5, "ns")


@plain_only
@each(
    ("call", "window", "words"),
    [
        (lambda m: sim.hold(MINUTE), {}, "time_unit="),
        (lambda m: sim.hold(NANOS), {}, "time_unit="),
        (lambda m: sim.hold(np.array(NANOS)), {}, "time_unit="),
        (lambda m: random.exponential(NANOS), {}, "time_unit="),
        (lambda m: random.hypoexponential(np.array([NANOS])), {}, "time_unit="),
        (lambda m: sim.date(), {"time_unit": "h"}, "start_time="),
        (lambda m: m.ring.schedule_at(START), {"time_unit": "h"}, "start_time="),
        (lambda m: sim.hold(START), DATED, "must be a length of time"),
        (lambda m: sim.hold(-MINUTE), DATED, "zero or more"),
        (lambda m: sim.hold(pd.NaT), DATED, "is missing"),
        (lambda m: sim.hold(np.timedelta64(1, "M")), DATED, "fixed length"),
        (lambda m: m.ring.schedule_at(HOUR), DATED, "must be a date"),
        (lambda m: m.ring.schedule_at(START - HOUR), DATED, "or later"),
        (lambda m: m.ring.schedule_at(START.replace(tzinfo=UTC)), DATED, "time zone"),
        (lambda m: m.pool.acquire(NANOS), DATED, "not the length of time"),
        (lambda m: m.pool.set_capacity(NANOS), DATED, "not the length of time"),
        (lambda m: m.tank.put(NANOS), DATED, "not the length of time"),
        (lambda m: m.count.add(MINUTE), DATED, "not the length of time"),
        (lambda m: random.lognormal(NANOS, 1), DATED, "not the length of time"),
        (lambda m: random.gamma(MINUTE, 1), DATED, "not the length of time"),
        (lambda m: sim.RateProfile({"9:00": 1}).gap(), {}, "time_unit="),
    ],
)
def test_misuse_in_a_trial(call, window, words):
    assert words in failure(calling(call), **window)


@plain_only
@each(
    ("window", "words"),
    [
        ({"start_time": START}, "time_unit="),
        ({"warmup": NANOS}, "time_unit="),
        ({"time_unit": "m"}, "time_unit must be"),
        ({"time_unit": 60}, "time_unit must be"),
        (DATED | {"start_time": pd.Timestamp(START, tz="UTC")}, "time zone"),
        (DATED | {"start_time": HOUR}, "must be a date"),
        (DATED | {"warmup": START}, "length of time"),
        (DATED | {"cooldown": -HOUR}, "at least 0"),
    ],
)
def test_bad_windows(window, words):
    with pytest.raises((TypeError, ValueError), match=words):
        Spans().experiment(duration=1, **window)


def watched(declaration, minutes):
    class Watched(sim.Model):
        closed: sim.Const = (date(2027, 3, 26), "2027-03-29", np.datetime64("2027-03-30"))
        staff: sim.Pool = declaration

        @sim.process
        def watch(self):
            while True:
                NOTES.append(self.staff.capacity())
                yield sim.hold(timedelta(minutes=minutes))

    return Watched


HOLIDAYS = [date(2027, 3, 26), date(2027, 3, 29), date(2027, 3, 30)]
WEEKLY = {"mon–fri 9:00": 3, "Weekdays 5:30pm": 1, "Sat, Sun 10am": 2, "Sat & Sun noon": 0}  # noqa: RUF001


def weekly(moment):
    hour, day = moment.hour + moment.minute / 60, moment.weekday()
    if day < 5:
        return 3 if 9 <= hour < 17.5 else int(day > 0 or hour >= 9)
    return 2 if 10 <= hour < 12 else int(day == 5 and hour < 10)


def but_on_holidays(rule):
    return lambda moment: (rule if moment.date() in HOLIDAYS else weekly)(moment)


def sunday(moment):
    return 2 * (10 <= moment.hour < 12)


TABLES = [
    ({"08:00": 2, time(20): 1}, {}, lambda x: 2 if 8 <= x.hour < 20 else 1),
    ({"12am": 1, "12pm": 2, "Fri-Mon 23:00": 4}, {}, lambda x: (
        4 if x.hour == 23 and x.weekday() in (4, 5, 6, 0) else 1 + (x.hour >= 12)
    )),
    (WEEKLY, {}, weekly),
    (WEEKLY, {"holidays": HOLIDAYS}, but_on_holidays(sunday)),
    (WEEKLY, {"holidays": HOLIDAYS, "on_holidays": 5}, but_on_holidays(lambda x: 5)),
    (WEEKLY, {"holidays": HOLIDAYS, "on_holidays": {"6:00": 4, "7:00": 1}},
     but_on_holidays(lambda x: 4 if x.hour == 6 else 1)),
    ({0: 1, "2027-03-26 08:00": 2, date(2027, 4, 1): 3}, {},
     lambda x: 1 + (x >= datetime(2027, 3, 26, 8)) + (x.month > 3)),
    ({date(2027, 4, 5): 1, date(2027, 4, 6): 2}, {"period": 3 * DAY},
     lambda x: 2 if (x.date() - date(2027, 4, 5)).days % 3 else 1),
    ({HOUR: 1, 3 * HOUR: 2}, {"period": 5 * HOUR},
     lambda x: 1 if 1 <= (x - START) / HOUR % 5 < 3 else 2),
]  # fmt: skip


@plain_only
@each("unit", ["s", "h"])
@each(("table", "options", "oracle"), TABLES)
def test_shifts_follow_the_calendar(table, options, oracle, unit):
    model = watched(sim.shifts(table, **options), 37.01)
    seen = notes_of(model, start_time=START, time_unit=unit, duration=15 * DAY)
    assert seen == [oracle(START + i * 37.01 * MINUTE) for i in range(584)]


@plain_only
def test_holidays_by_name_and_a_week_with_no_date():
    seen = notes_of(watched(sim.shifts(WEEKLY, holidays="closed"), 37.01), duration=9000, **DATED)
    assert seen == [but_on_holidays(sunday)(START + i * 37.01 * MINUTE) for i in range(244)]
    seen = notes_of(watched(sim.shifts(WEEKLY), 37.01), duration=9000, time_unit="min")
    assert seen == [weekly(datetime(2027, 3, 22) + i * 37.01 * MINUTE) for i in range(244)]


def arrivals(profile, scale=1.0, **window):
    class Arrivals(sim.Model):
        @sim.process
        def arrive(self):
            while True:
                yield sim.hold(profile.gap(scale))
                NOTES.append(sim.now())

    return np.array(notes_of(Arrivals, **window))


@plain_only
@each("scale", [0.02, 1])
@each(("table", "options", "oracle"), TABLES)
def test_a_profile_is_its_table_written_out(table, options, oracle, scale):
    profile = pickle.loads(pickle.dumps(sim.RateProfile(table, **options)))
    moments = [START + i * 10 * MINUTE for i in range(15 * 144)]
    rates = list(map(oracle, moments))
    written = sim.RateProfile([(i / 6, rate) for i, rate in enumerate(rates)])
    window = {"start_time": START, "time_unit": "h"}
    expected = arrivals(written, scale, duration=360)
    assert arrivals(profile, scale, duration=360, **window) == pytest.approx(expected)
    look = calling(lambda _: ([profile.value_at(x) for x in moments], profile.peak()))
    assert notes_of(look, **window) == [(rates, max(rates))]


@plain_only
def test_a_holidays_midnights_bring_no_fresh_crew():
    profile = sim.RateProfile({"6:00": 1, "18:00": 2}, holidays=HOLIDAYS[:1], on_holidays=2)

    def changes(_):
        later = zip(range(5), profile.changes(date(2027, 3, 25)), strict=False)
        return [f"{sim.date(time):%d %H} {value:g}" for _, (time, value) in later]

    assert notes_of(calling(changes), **DATED) == [
        ["25 06 1", "25 18 2", "27 06 1", "27 18 2", "28 06 1"]
    ]


@plain_only
@each(("unit", "hours"), [("h", 1), ("min", 1 / 60)])
def test_a_fitted_profile_takes_the_experiments_unit_and_weekday(unit, hours):
    thursdays = [datetime(2026, 1, 1, 9) + 7 * week * DAY for week in range(4)]
    times = [day + i * MINUTE for day in thursdays for i in range(60)]
    profile = sim.RateProfile.from_timestamps(times, period="week", step="1h", unit="h")
    for start, first in [(START, 26 + 2 / 3), (0, 81), (date(2025, 1, 2), 9)]:
        seen = arrivals(profile, start_time=start, time_unit=unit, duration=70 * DAY) * hours
        assert ((seen - first) % 168 < 1).all()
        assert 500 < len(seen) < 700
    look = calling(lambda _: (profile.value_at(datetime(2027, 3, 25, 9)), profile.period))
    assert notes_of(look, start_time=START, time_unit=unit) == [
        pytest.approx((60 * hours, 168 / hours))
    ]
    assert profile.value_at(81) == 60


@plain_only
def test_every_day_and_hour_as_strftime_writes_them():
    for moment in (START + i * 5 * HOUR for i in range(168)):
        expected = (moment.weekday(),), moment.hour * 3600 + moment.minute * 60
        for form in ("%a %H:%M", "%A %I:%M %p", "%As at %I:%M%p", "%a., %H:%M:%S", "%a-%A: %H:%M"):
            assert clock_time(moment.strftime(form)) == expected


@plain_only
@each(
    ("table", "options", "words"),
    [
        *[({key: 1}, {}, "cannot read") for key in ("9", "0900", "25:00", "13pm", "9:60", "9.30")],
        *[({key: 1}, {}, "cannot read") for key in ("T 9:00", "Mon-Fry 9:00", "9:00 UTC", "")],
        ({"Sun": 1}, {}, "Sun 00:00"),
        ({"Mon-Fri 9:00-17:00": 1}, {}, "an entry each"),
        ({"8:00": 1, "Sun 8am": 0}, {}, "two values for Sun 08:00"),
        ({"8:00": 1, 600: 0}, {}, "cannot mix"),
        ({"8:00": 1}, {"period": 24}, "leave out period"),
        ({time(8, tzinfo=UTC): 1}, {}, "time zone"),
        ({"2027-03-01T08:00+01:00": 1}, {}, "time zone"),
        ({"8:00": 1}, {"holidays": HOLIDAYS}, "on_holidays=0"),
        (WEEKLY, {"on_holidays": 0}, "holidays="),
        (WEEKLY, {"holidays": [START]}, "whole day"),
        (WEEKLY, {"holidays": ["26/03/2027"]}, "must be a date"),
        (WEEKLY, {"holidays": HOLIDAYS, "on_holidays": "Sat,Sun"}, "one day"),
    ],
)
def test_bad_timetables(table, options, words):
    for make in (sim.shifts, sim.RateProfile):
        with pytest.raises((TypeError, ValueError), match=words):
            make(table, **options)


class Clinic(sim.Model):
    doctor: sim.Resource = sim.breakdowns(
        sim.shifts({"9:00": 1, "17:00": 0}), time_to_failure=3 * HOUR, repair=15 * MINUTE
    )
    visits: sim.Table

    @sim.process
    def visit(self):
        arrived = sim.date()
        self.doctor.work(timedelta(minutes=30))
        self.visits.add(stay=sim.date() - arrived)


def test_a_yield_free_visit_waits_for_the_morning_and_a_repair():
    exp = run(Clinic, duration=DAY, **DATED)
    assert list(exp.table("visits")["stay"]) == [160 + 30 + 15]


@plain_only
def test_uses_are_not_times():
    with pytest.raises(TypeError, match="not the length of time"):
        sim.breakdowns(time_to_failure=HOUR, repair=HOUR, clock="uses")
    drawn = sim.breakdowns(1, time_to_failure=lambda: HOUR, repair=HOUR, clock="uses")
    assert "not the length of time" in failure(watched(drawn, 1), duration=5, **DATED)


@plain_only
def test_a_parameter_may_be_named_time_unit():
    class Old(sim.Model):
        time_unit: sim.Param = 1

    assert list(run(Old, time_unit=[2, 3])["time_unit"]) == [2, 3]
    with pytest.raises(TypeError, match="rename"):
        Old().experiment(duration=1, **DATED)


class Opening(sim.Model):
    staff: sim.Pool = sim.shifts(WEEKLY, holidays=HOLIDAYS)
    total: sim.Output

    @sim.collect
    def close(self):
        self.total = 100 * sim.date().day + self.staff.capacity()


@plain_only
def test_studies_keep_their_dates(tmp_path):
    exp = Opening().experiment(duration=2 * DAY + 4 * HOUR, replications=9, **DATED)
    exp.save(tmp_path / "study")
    loaded = cimba.load(tmp_path / "study")
    assert (loaded._layout.start_date, loaded._layout.time_unit) == (START, 60)
    assert loaded.run(2) == 0
    assert list(loaded["total"]) == [2602] * 9
    windows = [DATED, DATED, DATED | {"time_unit": "h"}, DATED | {"start_time": START + DAY}]
    assert len({digest(Opening().experiment(duration=1, **x)._subject) for x in windows}) == 3
