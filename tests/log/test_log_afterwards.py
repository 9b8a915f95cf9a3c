"""Any finished trial can be logged from its seed, and a log that would be another's is refused."""

import pickle
import time

import pytest
from harness import Notes, run, run_function

import cimba
import cimba.random as random
import cimba.sim as sim


class Desk(sim.Model):
    mean: sim.Param = 1.0
    breaks_at: sim.Param = 1e9
    clerks: sim.Pool = 2

    @sim.process
    def arrive(self):
        while sim.now() < self.breaks_at:
            yield sim.hold(random.exponential(1.0))
            sim.spawn(self.customer())
        raise ValueError(f"broken {object()}")

    def customer(self):
        yield self.clerks.work(random.exponential(self.mean))


def text_of(table):
    return repr(table.tolist())


def test_it_is_the_log_that_the_trial_would_have_kept(tmp_path):
    options = {"mean": [1, 2], "replications": 2, "duration": 30}
    kept, plain = run(Desk, event_log=True, **options), run(Desk, workers=2, **options)
    expected = [text_of(kept.event_log(trial)) for trial in range(4)]
    assert len(set(expected)) == 4
    for name, experiment in (("kept", kept), ("plain", plain)):
        experiment.save(tmp_path / name)
        for each in (
            experiment,
            cimba.load(tmp_path / name),
            pickle.loads(pickle.dumps(experiment)),
        ):
            assert [text_of(each.event_log(trial)) for trial in (0, 1, 2, -1)] == expected


def test_a_failed_trial_is_logged_up_to_its_failure(capsys):
    experiment = Desk().experiment(breaks_at=10, duration=30, replications=2, seed=1)
    assert experiment.run(1) == 2
    capsys.readouterr()
    log = experiment.log(1)
    assert log.clock.end == experiment.errors[1].time > 10
    assert len(log.journey("customer 2")) > 1
    assert (experiment.failures, capsys.readouterr().err) == (2, "")


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ("output", "result differs"),
        ("work", "statistics differ"),
        ("row", "other tables"),
        ("error", "at first it succeeded, and now it raised KeyError at time 0"),
    ],
)
def test_a_trial_that_goes_differently_is_refused(change, complaint):
    calls = Notes()

    class Fickle(sim.Model):
        desk: sim.Resource
        result: sim.Output
        rows: sim.Table

        @sim.process
        def act(self):
            calls.append(None)
            is_again = len(calls) > 2
            if is_again and change == "error":
                raise KeyError
            self.result = is_again and change == "output"
            self.rows.add(number=1 + (is_again and change == "row"))
            yield self.desk.work(1 + (is_again and change == "work"))

    with pytest.raises(RuntimeError, match=complaint):
        run(Fickle, duration=5, replications=2).log()


def test_a_changed_model_is_refused():
    class Timed(sim.Model):
        @sim.process
        def act(self):
            yield sim.hold(delay)

    delay = 1
    experiment = run(Timed, replications=2)
    delay = 2
    with pytest.raises(RuntimeError, match="the model has changed"):
        experiment.log()


def test_a_trial_that_ran_out_of_time_is_not_run_again():
    class Slow(sim.Model):
        @sim.process
        def act(self):
            yield sim.hold(1)
            time.sleep(60)

    experiment = Slow().experiment(duration=2)
    assert experiment.run(time_limit=0.2) == 1
    with pytest.raises(RuntimeError, match="ran out of time"):
        experiment.log()


def test_what_has_no_log_says_why():
    class Stillborn(sim.Model):
        def __init__(self):
            assert self.seed != doomed

    with pytest.raises(RuntimeError, match="call run"):
        Desk().experiment(duration=1).log()
    with pytest.raises(TypeError, match=r"simpy\.recording"):
        run_function(lambda seed: {"x": 1}).log()
    doomed = None
    experiment = Stillborn().experiment(duration=1, replications=2, seed=1)
    doomed = int(experiment["seed"][1])
    assert experiment.run(1) == 1
    assert len(experiment.event_log(0)) == 0
    with pytest.raises(KeyError, match="while it was constructed"):
        experiment.log(1)


@pytest.mark.parametrize("replications", [1, 3])
def test_a_trial_whose_changes_to_a_global_have_stayed_is_logged(replications):
    served, numbers = [], {"next": 1}

    class Counted(sim.Model):
        desk: sim.Resource

        @sim.process
        def act(self):
            for _ in range(2):
                yield self.desk.work(numbers["next"])
                numbers["next"] += 1
                served.append({"at": sim.now()})

    experiment = run(Counted, duration=10, replications=replications)
    if replications > 1:
        experiment.rerun(1)
    served.append("mine")
    for _ in range(2):
        log = experiment.event_log()
        assert log["time"][log["action"] == "release"].tolist() == [1, 3]
        assert experiment.series("desk", 5)["desk"].tolist() == [0.6, 0]
        assert (served, numbers) == ([{"at": 1}, {"at": 3}, "mine"], {"next": 3})
