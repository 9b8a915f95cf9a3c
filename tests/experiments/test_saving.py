"""Saved studies, checkpoints, extending, and what earlier releases stored."""

import os
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pytest
from harness import Notes, run_function, run_script, start_script
from studies import Line, everything, line_study, normal, wait_until

import cimba

STORED = Path(__file__).with_name("stored")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "line.study"


@pytest.fixture(scope="module")
def whole():
    exp = line_study()
    exp.run(1)
    return exp


needs_numpy_2 = pytest.mark.skipif(np.__version__ < "2", reason="NumPy 2 wrote the pickle")


@pytest.mark.parametrize(
    "name", [pytest.param("af50f35.pickle", marks=needs_numpy_2), "version_1.study"]
)
def test_what_a_release_stored_opens_whole(name):
    path = STORED / name
    exp = pickle.loads(path.read_bytes()) if path.suffix == ".pickle" else cimba.load(path)
    lengths = [0.0, 0.022494565759364437, 0.5645183181573252, 0.09078497688795913]
    assert exp["length"][:4].tolist() == lengths and np.isnan(exp["length"][4:]).all()
    assert exp["tills__served"][:4].tolist() == [[3, 4], [2, 9], [4, 8], [3, 5]]
    assert exp["tills__speed"][0].tolist() == [1, 2]
    assert (exp.seed, exp["seed"][0]) == (1, 9018349175480838429)
    assert exp["scenario"].tolist() == ["open"] * 4 + ["shut"] * 4
    assert exp.dataset("tills__waits", 2, 1).sum() == 0.8048776148906371
    assert (len(exp.history("line", 1)), len(exp.event_log(3))) == (28, 29)
    assert str(exp.stalls(0)) == "2 x tills__serve wait in take() on line"
    assert exp.failures == 4 and "ZeroDivisionError" in exp.errors[0].traceback
    assert "quick" in str(exp) and "slow" in str(exp.compare("length", "open"))
    again = pickle.loads(pickle.dumps(exp))
    assert str(again) == str(exp)


@needs_numpy_2
def test_a_pickle_of_the_first_release_does_not_run_its_bytecode():
    exp = pickle.loads((STORED / "af50f35.pickle").read_bytes())
    with pytest.raises(RuntimeError, match="make the experiment again"):
        exp.rerun(0)


def test_a_saved_study_has_all_its_results_and_can_go_on(whole, path):
    whole.save(path)
    loaded = cimba.load(path)
    assert everything(loaded) == everything(whole) and str(loaded) == str(whole)
    assert loaded.rerun(3) == whole.rerun(3)
    assert loaded.extend(replications=1, workers=1) == 0 and len(loaded) == 24
    assert os.listdir(path.parent) == [path.name]


def test_loading_runs_no_code(path, monkeypatch):
    class Policy:
        def __repr__(self):
            return "eager"

    run_function(lambda seed, rule: {"x": 1}, rule=[Policy(), max, (1, 2), {"a": None}]).save(path)
    for name in ("loads", "load", "Unpickler"):
        monkeypatch.delattr(pickle, name)
    assert cimba.load(path)["rule"].tolist() == ["eager", "max", (1, 2), {"a": None}]


def test_a_damaged_file_is_refused(whole, path):
    whole.save(path)
    good = path.read_bytes()
    middle = len(good) // 2
    flipped = good[:middle] + bytes([good[middle] ^ 1]) + good[middle + 1 :]
    for contents in b"", b"rate,wait\n", good[:middle], good[:-1], flipped:
        path.write_bytes(contents)
        with pytest.raises(ValueError, match=r"line\.study is damaged"):
            cimba.load(path)
    path.write_bytes(pickle.dumps(whole))
    with pytest.raises(ValueError, match=r"pickle\.load"):
        cimba.load(path)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("format.json", '["cimba study", 99, []]')
    with pytest.raises(ValueError, match="newer cimba"):
        cimba.load(path)


def test_a_save_that_fails_leaves_the_old_file(whole, path, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    path.write_bytes(b"old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=r"No space.*line\.study"):
        whole.save(path)
    assert path.read_bytes() == b"old" and os.listdir(path.parent) == [path.name]


def test_another_pythons_bytecode_is_refused(whole, path, monkeypatch):
    whole.save(path)
    monkeypatch.setattr("cimba._experiment.study.this_system", lambda: "Python 4.0")
    loaded = cimba.load(path)
    assert everything(loaded) == everything(whole)
    with pytest.raises(RuntimeError, match=r"cannot run on Python 4\.0"):
        loaded.rerun(0)


def test_extending_gives_what_a_larger_plan_would_have():
    calls = Notes()

    def counted(seed, mean=0.0):
        calls.append(seed)
        return normal(seed, mean)

    exp = run_function(counted, scenarios={"a": {}, "b": {"mean": 1}}, replications=3)
    before = exp["x"].tolist()
    exp.extend(replications=2, scenarios={"c": {"mean": 2}}, workers=1)
    assert len(calls) == len(set(calls)) == len(exp) == 15 and exp["x"][:6].tolist() == before
    scenarios = {"a": {}, "b": {"mean": 1}, "c": {"mean": 2}}
    planned = run_function(counted, scenarios=scenarios, replications=5)
    assert sorted(exp.trials.tolist()) == sorted(planned.trials.tolist())
    assert exp.summary().tolist() == planned.summary().tolist()


def test_a_models_sweep_can_be_extended():
    exp = Line().experiment(load=[0.3, 0.6], replications=2, duration=50, seed=5)
    exp.run(1)
    exp.extend(scenarios=[{"load": 0.8}], workers=2)
    planned = Line().experiment(load=[0.3, 0.6, 0.8], replications=2, duration=50, seed=5)
    planned.run(1)
    assert everything(exp) == everything(planned)
    with pytest.raises(TypeError, match="did you mean 'load'"):
        exp.extend(scenarios=[{"laod": 0.9}])
    assert everything(exp) == everything(planned)


def test_extending_is_refused_once_a_setting_has_changed():
    settings = {"mean": 1}
    exp = run_function(lambda seed: normal(seed, settings["mean"]), replications=2)
    settings["mean"] = 2
    with pytest.raises(RuntimeError, match="changed since the first trials ran, in settings"):
        exp.extend(replications=1)
    assert len(exp) == 2


STUDY = """
    import os, pathlib, time
    import cimba.random as random
    import cimba.sim as sim
    PASSWORD = "open " "sesame"  # a private remark

    class Slow(sim.Model):
        x: sim.Output

        @sim.process
        def draw(self):
            os.makedirs("ran", exist_ok=True)
            open(f"ran/{os.urandom(8).hex()}", "w").close()
            time.sleep(float(os.environ.get("PAUSE", 0)))
            sim.hold(1)
            self.x = random.uniform()

    exp = Slow().experiment(duration=2, replications=200)
    exp.run(2, checkpoint="slow.study")
    print(exp.unfinished, len(set(exp["x"])))
"""


@pytest.mark.parametrize("how", ["kill"] + ["terminate"] * (os.name == "posix"))
def test_a_run_that_is_killed_carries_on_from_its_checkpoint(tmp_path, monkeypatch, how):
    path, ran = tmp_path / "slow.study", tmp_path / "ran"
    ran.mkdir()

    def has_progress():
        if how == "terminate":  # which saves as it ends
            return len(os.listdir(ran)) > 6
        return path.exists() and cimba.load(path).unfinished < 200

    monkeypatch.setenv("PAUSE", "0.05")
    with start_script(tmp_path, STUDY) as program:
        wait_until(has_progress)
        getattr(program, how)()
        program.communicate()
    wait_until(lambda: not list(tmp_path.glob("cimba-*")))
    first = cimba.load(path)
    assert 0 < first.unfinished < 200
    for each in ran.iterdir():
        each.unlink()
    monkeypatch.delenv("PAUSE")
    assert run_script(tmp_path, "# a new comment", STUDY)[0] == "0 200\n"
    assert len(os.listdir(ran)) == first.unfinished
    done = first.status == "done"
    assert cimba.load(path)["x"][done].tolist() == first["x"][done].tolist()


def test_a_checkpoint_refuses_changed_code_and_keeps_the_rest_of_the_script_out(tmp_path):
    run_script(tmp_path, STUDY)
    saved = (tmp_path / "slow.study").read_bytes()
    assert b"sesame" not in saved and b"private remark" not in saved
    with start_script(tmp_path, STUDY.replace("hold(1)", "hold(1.5)")) as program:
        assert "the model has changed since, in draw()" in program.communicate()[1]
    assert (tmp_path / "slow.study").read_bytes() == saved


def test_a_loaded_study_runs_its_own_yield_free_code(tmp_path):
    run_script(tmp_path, STUDY)
    again = "import cimba; exp = cimba.load('slow.study'); print(exp.rerun(0)['x'] == exp['x'][0])"
    assert run_script(tmp_path, again)[0] == "True\n"


def test_a_checkpoint_is_for_one_study(path):
    def study(**changes):
        return Line().experiment(
            **{"load": 0.5, "duration": 9, "replications": 2, "seed": 1} | changes
        )

    study().run(1, checkpoint=path)
    for changes in {"load": 0.6}, {"duration": 10}, {"seed": 2}:
        with pytest.raises(RuntimeError, match="cannot carry on"):
            study(**changes).run(1, checkpoint=path)
    larger, direct = study(replications=4), study(replications=4)
    assert larger.run(1, checkpoint=path) == direct.run(1) == 0
    assert everything(larger) == everything(direct) == everything(cimba.load(path))
