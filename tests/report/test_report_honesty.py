"""A page uses every label or says why not, shows only possible values, and dates its figures."""

import argparse
import enum
import re

import numpy as np
import pytest
from report_models import clinic
from report_reading import Reading

import cimba
import cimba.random as random
import cimba.sim as sim
from cimba import simpy
from cimba._page import program, replay
from cimba.simpy._report import ProgramReport


@pytest.fixture(scope="module")
def study():
    return clinic()


@pytest.mark.parametrize(
    ("typed", "meant"),
    [("doctor", "doctors"), ("staf", "staff"), ("stay", "visits.stay"), ("majr", "major")],
)
def test_a_mistyped_label_is_refused_with_the_nearest_name(study, typed, meant, tmp_path):
    with pytest.raises(KeyError, match=f"labels= names '{typed}'.*did you mean '{meant}'"):
        study.report(tmp_path / "page.html", labels={typed: "Words"})
    assert not list(tmp_path.iterdir())


def test_a_label_for_a_customer_that_the_replay_lacks_does_not_stop_the_report(study, capsys):
    study.report(labels={"helicopter_transfer": "By air"})
    assert "labels= names 'helicopter_transfer'" in capsys.readouterr().err


def test_without_a_replay_an_unknown_label_is_named_on_stderr(study, capsys):
    study.report(replay=False, labels={"doctor": "Physicians"})
    assert "labels= names 'doctor'" in capsys.readouterr().err


@pytest.mark.parametrize("replay", [True, False])
def test_pages_may_share_labels_that_they_do_not_all_show(study, replay, capsys):
    names = "doctors", "visits.stay", "visits", "kind", "major", "staff", "priority 7", "Mon"
    study.report(outputs="visits", replay=replay, labels=dict.fromkeys(names, "Words"))
    assert capsys.readouterr().err == ""


def test_a_value_may_be_labelled_as_itself():
    Rule = enum.Enum("Rule", "FIRST SHORTEST")
    experiment = cimba.experiment(
        lambda seed, rule, size: {"cost": size}, rule=list(Rule), size=[1, 2]
    )
    experiment.run(workers=1)
    text = Reading(experiment.report(labels={Rule.FIRST: "In turn", 2: "large"}).html).text
    assert "rule = In turn, size = large" in text
    with pytest.raises(KeyError, match="did you mean 'cost'"):
        experiment.report(labels={"costs": "Cost"})


class Rare(sim.Model):
    """About one trial in ten is unlike the others."""

    size: sim.Param = 1
    visits: sim.Table
    state: sim.Status
    desk: sim.Resource

    @sim.process
    def act(self):
        self.is_rare = random.bernoulli(0.1)
        self.state.set("jammed" if self.is_rare else "running")
        for _ in range(40):
            self.visits.add(stay=5.0 * self.is_rare, late=bool(self.is_rare))
        yield self.desk.work(10 * self.is_rare)

    is_rare: bool = False

    @sim.collect
    def tell(self):
        return {"count": int(self.is_rare)}


@pytest.fixture(scope="module")
def rare():
    experiment = Rare().experiment(size=[1, 2], duration=10, replications=12, seed=2)
    assert experiment.run(workers=1) == 0 and 0 < experiment["count"][:12].sum() <= 2
    return experiment


CUT = r"\(0\.0+ to 0\.\d+\)"


@pytest.mark.parametrize(
    ("name", "stat"),
    [("visits.stay", (">", 4)), ("visits.late", None), ("state", None)],
)
def test_a_share_stays_between_none_and_all(rare, name, stat):
    assert re.search(CUT, str(rare.summary(name, stat=stat)))
    results = Reading(rare.report(outputs=name, stat=stat, replay=False).html).sections["results"]
    assert re.search(r"% \(0 to \d+\)", results) and "\N{MINUS SIGN}" not in results


def test_so_does_a_utilisation_but_not_a_number_that_happens_to_be_0_or_1(rare):
    assert re.search(CUT, str(rare.entities()))
    assert re.search(r"% \(0 to \d+\)", Reading(rare.report().html).row("desk")[1])
    assert " to " not in str(rare.summary("count")).partition("Means")[0]


def test_a_difference_of_shares_may_be_negative():
    experiment = Rare().experiment(
        size=[1, 2], duration=10, replications=12, seed=2, seeding="independent"
    )
    experiment.run(workers=1)
    page = Reading(experiment.report(outputs="visits.late", replay=False).html)
    assert "points ± " in page.sections["comparisons"]


def test_a_quantile_stays_within_the_data_on_the_page(rare):
    assert "0.0 (0.0 to " in str(rare.summary("visits.stay", stat=0.9))
    assert "0 (0 to " in Reading(rare.report(outputs="visits.stay", stat=0.9).html).text


@pytest.mark.parametrize("output", [("visits.stay", (">", 4)), "visits.late", "state[jammed]"])
def test_a_searchs_intervals_are_cut_too(output):
    experiment = Rare().experiment(duration=10, seed=1)
    best = experiment.optimize(minimize=output, over={"size": [1, 2]}, budget=120, workers=1)
    base = experiment.tornado(output, over={"size": [1, 2]}, replications=20, workers=1).base
    for interval in best.estimate, base:
        assert interval.mean - interval.half_width < interval.low == 0
        assert interval.high == interval.mean + interval.half_width
    assert re.search(CUT, str(best).partition("Runners-up")[0])


def test_a_search_counts_a_label_that_a_trial_never_had_as_no_time():
    experiment = Rare().experiment(duration=10, seed=1)
    options = {"over": {"size": [1, 2]}, "replications": 100, "workers": 1}
    jammed, count = (experiment.tornado(x, **options).base for x in ("state[jammed]", "count"))
    assert jammed.mean == count.mean > 0 and jammed.trials == 100
    with pytest.raises(KeyError, match="did you mean"):
        experiment.tornado("state[jamed]", **options)


def test_sobol_indices_are_shares():
    def trial(seed, x, inert):
        return {"y": x + np.random.default_rng([seed, int(1e9 * inert)]).normal(0, 0.3)}

    experiment = cimba.experiment(trial, x=0.5, inert=0.5, seed=1)
    found = experiment.sensitivity("y", over={"x": (0, 1), "inert": (0, 1)}, budget=400, workers=1)
    assert (found.first["inert"].low, found.total["x"].high) == (0, 1)
    assert " to 1.0" in str(found) and "(0.0" in str(found)


def slowing_down():
    """The desk is busy a tenth of the time until 100, and then always."""
    env = simpy.Environment()
    desk = simpy.Resource(env)

    def customers():
        while True:
            with desk.request() as turn:
                yield turn
                yield env.timeout(0.1 if env.now < 100 else 1)
            yield env.timeout(0.9 * (env.now < 100))

    env.process(customers())
    env.run(1000)


def test_each_figure_of_a_log_that_stopped_says_what_it_covers(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(replay, "MOST_ROWS", 100)
    monkeypatch.setattr(program, "MOST_ROWS_OF_OTHERS", 40)
    path, options = tmp_path / "out.html", {"is_module": False, "time_unit": None, "replay": None}
    arguments = argparse.Namespace(report=str(path), command=["x.py"], **options)
    with ProgramReport(arguments, []).watching():
        slowing_down(), slowing_down()
    page = Reading(path.read_text(encoding="utf-8"))
    period = "the first 50 time units (5% of the run)"
    assert f"Utilisation 10% desk, in {period}" in page.text
    assert f"In {period}, the busiest resource" in page.text
    assert page.text.count("desk, in the first") == page.sections["summary"].count(" desk,") >= 3
    assert f"In {period}" in page.sections["entities"]
    assert "desk only until time 50" in page.sections["levels"]
    assert page.sections["others"].count("In the first 20 time units (2% of the run)") == 2
    assert "only to time 50 of 1000" in capsys.readouterr().err
