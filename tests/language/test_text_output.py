"""Text reports and log lines."""

import inspect
import math

import numpy as np
import pytest
from harness import failure, run

import cimba
import cimba.sim as sim

RULE = "-" * 80


class Recorded(sim.Model):
    """Every level is 0 for one time unit, 1 for two, and 0 for five."""

    samples: sim.Dataset
    queue: sim.Queue
    short: sim.Queue = 3
    pool: sim.Pool = 39
    store: sim.Store = 1
    desk: sim.Resource
    lines: sim.PQueues = sim.count(2)

    @sim.process
    def change(self):
        yield sim.hold(1)
        yield self.queue.put(1)
        yield self.short.put(1)
        yield self.pool.acquire(1)
        yield self.store.put(0)
        yield self.desk.acquire()
        self.lines[1].put(0)
        yield sim.hold(2)
        for each in (self.queue, self.short, self.store, self.lines[1]):
            yield each.get()


def reporting(report, samples=()):
    model = Recorded()
    model.collect(lambda env: [env.samples.add(sample) for sample in samples])
    model.collect(lambda env: report(env))
    return model


@pytest.fixture
def printed(capsys):
    def printed(report, samples=(), duration=8):
        run(reporting(report, samples), duration=duration)
        return capsys.readouterr().out.splitlines()

    return printed


@pytest.fixture(autouse=True)
def all_flags_on_afterwards():
    yield
    cimba.logger_flags_on(0xFFFFFFFF)


def test_listings(printed):
    assert printed(lambda env: env.samples.print(), [1, 0.25, 1234567]) == [
        "1",
        "0.25",
        "1.23457e+06",
    ]
    rows = printed(lambda env: env.queue.history().print())
    assert rows == ["0\t0\t1", "1\t1\t2", "3\t0\t5", "8\t0\t0"]


def test_five_numbers(printed):
    assert printed(lambda env: env.samples.fivenum(), [4, 1, 2, 3000]) == [
        "Min    1.000  First_Q    1.750  Median    3.000  Third_Q    753.0  Max    3000."
    ]


def test_a_histograms_layout(printed):
    samples = [-1] + [0] * 200 + [1] * 102 + [2] * 5
    assert printed(lambda env: env.samples.histogram(2, 0, 2), samples) == [
        RULE,
        "( -Infinity,      0.000)   |-",
        "[     0.000,      1.000)   |" + "#" * 50,
        "[     1.000,      2.000)   |" + "#" * 25 + "=",
        "[     2.000,  Infinity )   |#-",
        RULE,
    ]


@pytest.mark.parametrize(
    ("samples", "edges", "bars"),
    [
        ([2, 4], [2, 3, 4], [0, 50, 0, 50]),
        ([7, 7], [7, 7.5, 8], [0, 50, 0, 0]),
        ([-math.inf, 2, 4, math.inf], [2, 3, 4], [25, 25, 0, 50]),
        ([-1.5e308, 1.5e308], [-1.5e308, 0, 1.5e308], [0, 50, 0, 50]),
    ],
)
def test_automatic_bins(printed, samples, edges, bars):
    rows = printed(lambda env: env.samples.histogram(bins=2), samples)[1:-1]
    assert [float(row[1:].partition(",")[0]) for row in rows[1:]] == edges
    assert [row.count("#") for row in rows] == bars


def test_correlograms(printed):
    heading = " " * 11 + "-1.0" + " " * 30 + "0.0" + " " * 30 + "1.0"
    first = "   1  -0.750 " + ("=" + "#" * 24).rjust(33) + "|"
    assert printed(lambda env: env.samples.correlogram(2), [1, -1, 1, -1]) == [
        heading,
        RULE,
        first,
        "   2   0.500 " + " " * 33 + "|" + "#" * 16 + "=",
        RULE,
    ]
    # (1/2 - 9/16) / (1 - 9/16) = -1/7
    assert printed(lambda env: env.samples.pacf_correlogram(lags=2), [1, -1, 1, -1])[2:4] == [
        first,
        "   2  -0.143 " + "=####".rjust(33) + "|",
    ]


@pytest.mark.parametrize(
    ("pick", "title", "bins", "top"),
    [
        (lambda env: env.queue, "Buffer levels for queue", 20, 1),
        (lambda env: env.short, "Buffer levels for short", 4, 4),
        (lambda env: env.pool, "Pool resource utilization for pool:", 20, 40),
        (lambda env: env.store, "Queue lengths for store:", 2, 2),
        (lambda env: env.desk, "Resource utilization for desk:", 2, 2),
        (lambda env: env.lines[1], "Queue lengths for lines_1:", 2, 2),
    ],
)
def test_entity_reports(printed, pick, title, bins, top):
    lines = printed(lambda env: pick(env).report())
    # A Bernoulli variable with p = 1/4; three rows are too few for a kurtosis.
    summary = "N        3  Mean   0.2500  StdDev   0.4330  Variance   0.1875  Skewness    1.155"
    assert lines[:3] == [title, summary, RULE]
    assert (len(lines) - 6, float(lines[-2][1:11])) == (bins, top)


def test_a_summary_leaves_out_what_one_row_cannot_give(printed):
    assert printed(lambda env: env.lines[0].report())[1] == "N        1  Mean    0.000"


def test_many_samples_and_many_lags(capsys):
    values = np.random.default_rng(1).normal(size=2500).cumsum()
    samples = sim.Dataset()
    for value in values:
        samples.add(value)
    samples.print()
    assert capsys.readouterr().out.split("\n") == [*(f"{value:g}" for value in values), ""]
    centred = values - values.mean()
    products = np.correlate(centred, centred, "full")[len(values) - 1 :]
    assert samples.acf(2501) == pytest.approx([*products / products[0], 0, 0], abs=1e-12)


REPORTS = ["print", "fivenum", "histogram", "correlogram", "pacf_correlogram"]


@pytest.mark.parametrize("name", REPORTS)
def test_no_data_is_a_one_line_warning(printed, name):
    (line,) = printed(lambda env: getattr(env.samples, name)())
    assert line.startswith("Warning: samples")


def test_a_window_of_no_length_has_too_little_for_a_report(printed):
    lines = printed(lambda env: (env.queue.report(), env.queue.history().histogram()), duration=0)
    assert [line[:8] for line in lines] == ["Warning:"] * 2


@pytest.mark.parametrize("name", [*REPORTS, "report"])
def test_a_file_gets_what_stdout_would(printed, tmp_path, name):
    path = tmp_path / "report.txt"
    path.write_text("old\n")

    def report(env):
        subject = env.queue if name == "report" else env.samples
        getattr(subject, name)()
        getattr(subject, f"{name}_file")(sim.log_text(str(path)), append=0)
        getattr(subject, f"{name}_file")(path)

    def rounded(lines):  # a file has every digit
        words = " ".join(lines).split()
        return [f"{float(word):.4g}" if word[-1].isdigit() else word for word in words]

    shown = printed(report, [n * n % 7 for n in range(30)])
    assert rounded(shown * 2) == rounded(path.read_text().splitlines())


@pytest.mark.parametrize(
    ("arguments", "name"), [((0,), "bins"), ((10**9,), "bins"), ((5, 2, 1), "high")]
)
def test_bad_bins_are_errors(arguments, name):
    model = reporting(lambda env: env.samples.histogram(*arguments), [1])
    assert name in failure(model).splitlines()[-1]


class Talker(sim.Model):
    flags: sim.Param = 1

    @sim.process
    def talk(self):
        sim.hold(1.5)
        sim.log_user(self.flags, sim.log_text("100%d"))
        sim.log_user_i64(self.flags, "count", -3)
        sim.log_user_f64(self.flags, "level", 0.25)

    @sim.collect
    def close(self):
        sim.log_user(self.flags, "bye")


def test_log_lines(capsys):
    run(Talker, replications=2)
    line = inspect.getsourcelines(Talker.talk)[1] + 3
    assert capsys.readouterr().out.splitlines()[4:] == [
        f"1\t    1.5000\ttalk\ttalk ({line}):  100%d",
        f"1\t    1.5000\ttalk\ttalk ({line + 1}):  count -3",
        f"1\t    1.5000\ttalk\ttalk ({line + 2}):  level 0.250000",
        f"1\t    1.5000\tdispatcher\tclose ({line + 6}):  bye",
    ]


@pytest.mark.parametrize(("bit", "level"), [(31, "Fatal"), (30, "Error"), (29, "Warning")])
def test_severe_lines_give_the_seed(capsys, bit, level):
    name = f"LOGGER_{level.upper()}"
    assert getattr(cimba, name) == getattr(sim, name) == 1 << bit
    seed = run(Talker, flags=1 << bit)["seed"][0]
    assert capsys.readouterr().out.endswith(f":  {level}: bye, seed {seed:#x}\n")


@pytest.mark.parametrize("workers", [1, 2])
def test_a_line_prints_if_any_of_its_flags_is_on(capsys, workers):
    cimba.logger_flags_off(0b111 | cimba.LOGGER_INFO)
    cimba.logger_flags_on(0b010)
    run(Talker, flags=[0, 0b001, 0b011, 0b101, sim.LOGGER_INFO], workers=workers)
    assert [line[0] for line in capsys.readouterr().out.splitlines()] == ["2"] * 4


def test_parallel_trials_never_mix_within_a_line(capsys, tmp_path):
    class Chatty(sim.Model):
        letter: sim.Param
        samples: sim.Dataset

        @sim.collect
        def chat(self):
            for _ in range(3000):
                self.samples.add(ord(self.letter))
            for _ in range(20):
                sim.log_user(1, self.letter * 9000)
                self.samples.print_file(tmp_path / "shared")

    run(Chatty, letter=list("defg"), workers=2)
    texts = [line.split(":  ")[1] for line in capsys.readouterr().out.splitlines()]
    assert sorted(texts) == [letter * 9000 for letter in "defg" for _ in range(20)]
    rows = (tmp_path / "shared").read_text().split()
    assert [len(set(rows[n : n + 3000])) for n in range(0, len(rows), 3000)] == [1] * 80
