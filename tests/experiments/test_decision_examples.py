"""The harbor's comparison, and the example notebook in a real kernel."""

import importlib
import multiprocessing

import pytest
from harness import TUTORIAL, run_script

nbformat = pytest.importorskip("nbformat")


def test_a_berth_does_more_for_the_harbor_than_a_tug(monkeypatch, capsys):
    monkeypatch.syspath_prepend(TUTORIAL)
    exp = importlib.import_module("tut_4_3").main(["--replications", "10"])
    berth, tug = exp.compare("large__time_in_harbor", "today")
    assert berth["significant"] and berth["difference"] == pytest.approx(-2, abs=0.5)
    assert abs(tug["difference"]) < 0.05
    assert tug["difference_hw"] < exp.summary()["large__time_in_harbor_hw"][0] / 5
    assert "Choose the berth" in capsys.readouterr().out


def executed(folder, notebook):
    """Return the outputs of all its cells."""
    nbformat.write(notebook, folder / "book.ipynb")
    run_script(
        folder,
        """
        import os, nbclient, nbformat
        os.environ.update(IPYTHONDIR="ipython", JUPYTER_RUNTIME_DIR="runtime")
        book = nbformat.read("book.ipynb", 4)
        nbformat.write(nbclient.execute(book, kernel_name="python3", timeout=90), "book.ipynb")
        """,
    )
    cells = nbformat.read(folder / "book.ipynb", 4).cells
    return [output for cell in cells for output in cell.get("outputs", ())]


def test_the_example_notebook(tmp_path):
    outputs = executed(tmp_path, nbformat.read(TUTORIAL / "tills.ipynb", 4))
    shown = [output.data for output in outputs if "data" in output]
    advice, precision, comparison, _ = (each["text/html"] for each in shown if "text/html" in each)
    assert "No steady state shows at 1 of 2" in advice
    assert precision.count("True") == 6 and comparison.count("True") == 4
    assert sum("image/png" in each for each in shown) == 2


MODEL_CELL = """
import multiprocessing, time
import cimba.sim as sim

class Cell(sim.Model):
    n: sim.Param
    ended: sim.Output

    @sim.process
    def wait(self):
        sim.hold(1 / self.n)
        time.sleep(0.3)
        self.ended = sim.now()
        print("trial", self.n)
"""
RUN_CELL = """
multiprocessing.set_start_method({!r}, force=True)
exp = Cell().experiment(n=range(9), duration=2)
assert exp.run(2) == 1 and exp["ended"][4] == 0.25
assert "sim.hold(1 / self.n)" in exp.errors[0].traceback
"""


def test_a_notebooks_model_reaches_workers_and_their_prints_and_a_bar_come_back(tmp_path):
    methods = multiprocessing.get_all_start_methods()
    cells = map(nbformat.v4.new_code_cell, [MODEL_CELL, *map(RUN_CELL.format, methods)])
    outputs = executed(tmp_path, nbformat.v4.new_notebook(cells=list(cells)))
    printed = "".join(each.text for each in outputs if each.get("name") == "stdout")
    assert sorted(printed.splitlines()) == [f"trial {n}" for n in range(1, 9) for _ in methods]
    assert "/9 [" in str(outputs)
