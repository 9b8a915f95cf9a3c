"""The `cimba` command."""

import ast
import json
import os
import re
import signal
import subprocess
import sys
import tomllib
from functools import partial

import pytest
from flow_tools import records_of
from harness import ROOT, TUTORIAL
from scipy import stats

from cimba.flow import SimulationContext
from cimba.flow._command import main

COMMAND = [sys.executable, "-m", "cimba"]
SHOP = (TUTORIAL / "interruptions.yaml").read_text()
A_FOLDER = "Permission denied" if os.name == "nt" else "Is a directory"
posix_only = pytest.mark.skipif(os.name != "posix", reason="it needs signals, links or modes")


@pytest.fixture
def cimba(tmp_path, monkeypatch, capsys):
    """Runs a command line beside shop.yaml, and gives its exit code, stdout and stderr."""
    monkeypatch.chdir(tmp_path)

    def cimba(line, blueprint=SHOP):
        (tmp_path / "shop.yaml").write_text(blueprint)
        try:
            code = main(line.split())
        except SystemExit as stop:
            code = stop.code
        return code, *capsys.readouterr()

    return cimba


def test_summary_with_a_seed_and_an_end(cimba):
    code, out, err = cimba("run shop.yaml --seed 0 --until 3h")
    summary = SimulationContext.from_yaml("shop.yaml").run(10_800, seed=0)
    assert (code, out, err) == (0, f"PrintShop: 10800 s, seed 0\n\n{summary}\n", "")
    (row,) = (line.split()[1:] for line in out.splitlines() if line.startswith("print_order"))
    figures = list(summary.tasks["print_order"].values())
    assert list(map(float, row)) == pytest.approx(figures, rel=1e-3)


def test_check_only_validates(cimba):
    assert cimba("check shop.yaml", SHOP.replace("8 h", "99 y")) == (0, "shop.yaml: ok\n", "")
    assert "has no spawn" in cimba("check shop.yaml", SHOP.replace("spawn: print_order, ", ""))[2]


def test_a_drawn_seed_is_shown(cimba):
    unseeded = SHOP.replace(", random_seed: 11", "")
    _, out, err = cimba("run shop.yaml", unseeded)
    assert cimba(f"run shop.yaml {re.search('--seed .*', err)[0]}", unseeded) == (0, out, "")


@posix_only
def test_events_follow_a_link_and_keep_their_files_mode(cimba, tmp_path):
    file = tmp_path / "real.jsonl"
    file.touch(0o600)
    (tmp_path / "link").symlink_to(file)
    cimba("run shop.yaml --events link")
    assert file.stat().st_size > 0 and file.stat().st_mode & 0o777 == 0o600


def test_events_go_to_a_file_or_to_stdout(cimba, tmp_path):
    file = tmp_path / "real.jsonl"
    summary = cimba("run shop.yaml --events real.jsonl")[1]
    _, out, err = cimba("run shop.yaml --events -")
    expected = records_of(SimulationContext.from_yaml("shop.yaml"))
    for text in file.read_text(), out:
        records = list(map(json.loads, text.splitlines()))
        assert all(record.pop("timestamp") for record in records)
        assert records == expected
    assert err == summary


def test_a_console_logs_to_stderr_or_writes_json_to_stdout(cimba):
    shop = SHOP + "stats: {level: minimal, interval: 1 h}\n"
    _, summary, _ = cimba("run shop.yaml", shop)
    expected = records_of(SimulationContext.from_yaml("shop.yaml"))
    _, out, err = cimba("run shop.yaml", shop + "egress: [{type: Console}]")
    kinds = {"[EVT]": "event", "[TEL]": "telemetry"}
    logged = [{"stream_type": kinds[x[:5]], **ast.literal_eval(x[6:])} for x in err.splitlines()]
    assert all(record.pop("timestamp") for record in logged)
    assert (out, logged) == (summary, expected)
    as_json = shop + "egress: [{type: Console, config: {format: json}}]"
    for more in "", "--events -":
        _, out, err = cimba(f"run shop.yaml {more}", as_json)
        records = list(map(json.loads, out.splitlines()))
        assert all(record.pop("timestamp") for record in records)
        assert (records, err) == (expected, summary)


def test_a_warm_up_is_shown_and_must_end_before_the_run(cimba):
    shop = SHOP.replace("random_seed: 11", "random_seed: 11, warmup: 1 h")
    assert "seed 11, after a warm-up of 3600 s\n" in cimba("run shop.yaml", shop)[1]
    code, _, err = cimba("run shop.yaml --until 1h", shop)
    assert (code, "simulation.warmup: the warm-up (3600 s) must end" in err) == (1, True)


def test_replications_print_intervals(cimba):
    code, out, _ = cimba("run shop.yaml --replications 5")
    experiment = SimulationContext.from_yaml("shop.yaml").experiment(5)
    experiment.run(1)
    waits = experiment["tasks.print_order.wait_mean"]
    row = map(float, re.search("tasks.print_order.wait_mean(.*)", out)[1].split())
    expected = [waits.mean(), stats.t.ppf(0.975, 4) * stats.sem(waits), 5]
    assert (code, list(row)) == (0, pytest.approx(expected, rel=1e-3))


def test_replications_show_their_progress_on_a_terminal(cimba, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setattr("cimba._experiment.progress.QUIET_SECONDS", 0)
    assert "3/3" in cimba("run shop.yaml --replications 3")[2]


def test_a_model_with_nothing_in_it(cimba):
    for more in "", "--replications 2":
        assert cimba(f"run shop.yaml --until 1 {more}", "simulation: {sim_id: S}")[0] == 0


FAILS_LATE = SHOP.replace("attr.rank #", "attr.rank if t < 9000 else attr.rang #")


@pytest.mark.parametrize(
    ("line", "blueprint", "code", "cause"),
    [
        ("", SHOP, 2, "required: COMMAND"),
        ("run shop.yaml --until 5ms", SHOP, 2, "unknown unit"),
        ("run shop.yaml --until 0", SHOP, 2, "more than 0"),
        ("run shop.yaml --seed -1", SHOP, 2, "0 or more"),
        ("run shop.yaml --replications 1", SHOP, 2, "more than 1"),
        ("run shop.yaml --replications 2 --events old", SHOP, 2, "not allowed with"),
        ("run none.yaml", SHOP, 1, "none.yaml: No such file"),
        ("check .", SHOP, 1, f".: {A_FOLDER}"),
        ("run shop.yaml --events none/e", SHOP, 1, "none/e: No such file"),
        ("run shop.yaml --events .", SHOP, 1, A_FOLDER),
        ("run shop.yaml --events ./shop.yaml", SHOP, 1, "would replace the blueprint"),
        ("run shop.yaml", SHOP.replace("run: {until: 8 h}", ""), 1, "--until"),
        ("check shop.yaml", SHOP.replace("preempt:", "prempt:"), 1, "shop.yaml:8: "),
        (
            "check shop.yaml",
            SHOP.replace("exponential, rate: 0.0016", "constant, value: 0"),
            1,
            "gap",
        ),
        ("run shop.yaml --events old", FAILS_LATE, 1, "shop.yaml:21: "),
        ("run shop.yaml --replications 2", FAILS_LATE, 1, "shop.yaml:21: "),
    ],
    ids=lambda part: str(part)[:30],
)
def test_a_mistake_has_a_message_and_harms_no_file(cimba, tmp_path, line, blueprint, code, cause):
    (tmp_path / "old").write_text("kept")
    outcome = cimba(line, blueprint)
    assert outcome[:2] == (code, "")
    assert cause in outcome[2]
    assert "Traceback" not in outcome[2]
    files = {file.name: file.read_text() for file in tmp_path.iterdir()}
    assert files == {"old": "kept", "shop.yaml": blueprint}


def test_help(cimba):
    code, out, _ = cimba("run --help")
    assert code == 0
    assert {"--events", "--seed", "--until", "--replications"} <= set(out.split())


def start_long_run(*more, **options):
    line = [*COMMAND, "run", TUTORIAL / "breakdowns.yaml", "--until", "9999y", *more]
    return subprocess.Popen(line, stderr=subprocess.PIPE, **options)


def test_events_stream_and_a_closed_pipe_ends_the_run_quietly():
    with start_long_run("--events", "-", stdout=subprocess.PIPE) as process:
        assert json.loads(process.stdout.readline())["key"] == "trays-1"
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


@posix_only
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_stopped_run_leaves_the_old_events(number, tmp_path):
    file = tmp_path / "events"
    file.write_text("kept")
    # A background job inherits a SIGINT that is ignored.
    listening = partial(signal.signal, number, signal.SIG_DFL)
    with start_long_run("--events", file, preexec_fn=listening) as process:
        while process.poll() is None and not any(map(os.path.getsize, tmp_path.glob(".*.part"))):
            pass
        process.send_signal(number)
        assert (process.stderr.read(), process.wait()) == (b"", 128 + number)
    assert (list(tmp_path.iterdir()), file.read_text()) == ([file], "kept")


def test_the_script_names_the_extra_that_it_lacks():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    module, function = project["scripts"]["cimba"].split(":")
    code = f"import sys, {module}; sys.modules['pydantic'] = None; sys.exit({module}.{function}())"
    outcome = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert outcome.returncode == 1
    assert (
        outcome.stderr == 'cimba.flow needs pydantic: in a clone of cimba, pip install ".[flow]"\n'
    )
