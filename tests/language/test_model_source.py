"""Where a model's source comes from: files, edited files, notebooks, and other processes."""

import linecache
import pickle
from pathlib import Path

import cloudpickle
import pytest
from harness import failure, run, run_script

import cimba.sim as sim

MODEL = """
import cimba.sim as sim

def helper():
    sim.hold(DELAY)

class Timed(sim.Model):
    ended: sim.Output

    @sim.process
    def body(self):
        sim.hold(1 + 2)
        helper()
        self.ended = sim.now()

DELAY = 4
"""


@pytest.mark.parametrize(
    "edit",
    [("1 + 2", "1 + 5"), ("(DELAY)", "(DELAI)"), ("import", "\nimport"), ("def helper", "def (")],
)
def test_edited_source_is_never_run_in_place_of_the_loaded_code(load, edit):
    module = load(MODEL)
    Path(module.__file__).write_text(MODEL.replace(*edit))
    linecache.checkcache(module.__file__)
    assert "Write `yield`" in failure(module.Timed)


def test_an_edit_elsewhere_in_the_file_does_no_harm(load):
    module = load(MODEL)
    Path(module.__file__).write_text(MODEL.replace("DELAY = 4", "DELAY = 40"))
    assert run(module.Timed)["ended"] == [7]


def test_a_reloaded_module_runs_its_new_source(load):
    module = load(MODEL)
    assert run(module.Timed)["ended"] == [7]
    Path(module.__file__).write_text(MODEL.replace("1 + 2", "10 + 20"))
    module.__spec__.loader.exec_module(module)
    assert run(module.Timed)["ended"] == [34]


def test_equal_code_in_two_files_keeps_each_files_meaning(load):
    source = "from {} as step\ndef work():\n    step(2)\n"
    waits, computes = (
        load(source.format("cimba.sim import hold")),
        load(source.format("math import sqrt")),
    )

    class Both(sim.Model):
        ended: sim.Output

        @sim.process
        def body(self):
            computes.work()
            waits.work()
            self.ended = sim.now()

    assert run(Both)["ended"] == [2]


def test_without_source_only_the_generator_form_can_wait():
    plain, generator = {"__name__": "typed_in"}, {"__name__": "typed_in"}
    exec(MODEL, plain)
    exec(
        MODEL.replace("sim.hold", "yield sim.hold").replace("  helper", "  yield from helper"),
        generator,
    )
    assert "Write `yield`" in failure(plain["Timed"])
    assert run(generator["Timed"])["ended"] == [7]


def test_coverage_sees_the_lines_that_ran_and_no_others(tmp_path):
    coverage = pytest.importorskip("coverage")
    source = """
        import cimba.sim as sim

        def helper(delay):
            "A docstring."
            if sim.hold(delay) != sim.SUCCESS:
                return [helper(1) for _ in "ab"]  # missed
            return [sim.hold(1) for _ in "ab"]

        class Covered(sim.Model):
            @sim.process
            def body(self):
                helper(1)
                sim.suspend()
                helper(2)  # missed

        assert Covered().experiment(duration=9).run() == 0
    """
    run_script(tmp_path, source, flags=["-m", "coverage", "run", "--include=script.py"])
    measured = coverage.Coverage(str(tmp_path / ".coverage"))
    measured.load()
    missed = [n for n, line in enumerate(source.splitlines(), 1) if line.endswith("# missed")]
    assert measured.analysis(str(tmp_path / "script.py"))[2] == missed


def test_notebook_cells_here_and_in_spawned_workers(tmp_path):
    pytest.importorskip("IPython")
    helper, model = MODEL.split("class Timed")
    cells = [
        helper,
        f"%config InteractiveShell.quiet = True\nclass Timed{model}",
        "def helper():\n    [sim.hold(DELAY) for _ in 'ab']\n    sim.log_user(1, 'rested')",
        "exp = Timed().experiment(duration=None, replications=2)",
        "print(exp.run(1), exp['ended'])",
        "import multiprocessing; multiprocessing.set_start_method('spawn')",
        "%%capture caught\nexp.run(2)",
        "print(exp['ended'], caught.stdout.count('rested'))",
    ]
    source = f"""
        import os
        os.environ["IPYTHONDIR"] = os.getcwd()
        from IPython.core.interactiveshell import InteractiveShell
        shell = InteractiveShell.instance()
        for cell in {cells!r}:
            shell.run_cell(cell, store_history=True).raise_error()
    """
    output, _ = run_script(tmp_path, source)
    assert output.splitlines()[-2:] == ["0 [11. 11.]", "[11. 11.] 2"]


LOCAL_MODEL = """
from __future__ import annotations
import multiprocessing, typing
import cimba.random as random
import cimba.sim as sim

if typing.TYPE_CHECKING:
    from nowhere import Gadget

def build(scale):
    class Job(sim.Struct):
        size: float
        hops: int = 1

    class Station(sim.Component):
        rate: sim.Param = 1.0
        inbox: sim.Store = sim.capacity("room")
        outbox: sim.Store
        after: sim.Ref[Station]
        later: sim.Ref[Undefined | None] = None
        gadget: Gadget.Part[int] | None = None
        queue: multiprocessing.Queue[int] = None
        done: sim.State
        seen: list[float] = []

        @sim.process
        def serve(self, env):
            while True:
                size = self.inbox.take()
                self.__work(size)
                self.outbox.put(size)

        def __work(self, size):
            sim.hold(scale * size / self.rate)
            self.seen.append(size)
            self.done = len(self.seen)

    class Line(sim.Model):
        room: sim.Param = 2
        gaps: sim.Trace
        first: Station = Station(after=None)
        rest: list[Station] = [Station(inbox=first.outbox, after=first)]

        @sim.process
        def source(self):
            for gap in self.gaps:
                sim.hold(gap)
                Job(sim.spawn(self.job, self)).size = random.exponential()

        @sim.process(spawnable=True)
        def job(self, job: Job):
            self.rest[0].after.inbox.put(job.size * job.hops)

    return Line()

exp = build(0.9).experiment(duration=30, replications=4, seed=1, gaps=lambda rng: rng.random(99))
"""


def test_local_classes_with_postponed_annotations_reach_spawned_workers(tmp_path):
    output, _ = run_script(
        tmp_path,
        LOCAL_MODEL
        + "multiprocessing.set_start_method('spawn')\n"
        + "for workers in 1, 2: print(exp.run(workers), exp['rest__done'].ravel().tolist())",
    )
    here, there = output.splitlines()
    assert here == there
    assert here.startswith("0 [")
    assert min(map(int, here[3:-1].split(","))) > 10


def test_a_spawned_workers_traceback_shows_the_users_line(tmp_path):
    source = """
        import multiprocessing
        import cimba.sim as sim

        class Broken(sim.Model):
            @sim.process
            def body(self):
                yield sim.hold(1 / 0)

        multiprocessing.set_start_method("spawn")
        exp = Broken().experiment(duration=1, replications=2)
        exp.run(2)
        print(exp.errors[0].traceback)
    """
    output, _ = run_script(tmp_path, source)
    assert 'script.py", line 8, in body\n    yield sim.hold(1 / 0)' in output


class Link(sim.Component):
    before: sim.Ref["Link"]


def test_a_long_chain_of_references_can_be_sent_to_workers():
    links = [Link(before=None)]
    for _ in range(5000):
        links.append(Link(before=links[-1]))

    class Chain(sim.Model):
        chain: list[Link]

    experiment = Chain(chain=links[::-1]).experiment(duration=1)
    assert pickle.loads(cloudpickle.dumps(experiment)).run(1) == 0
