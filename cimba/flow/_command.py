"""The `cimba` command."""

import argparse
import contextlib
import errno
import math
import os
import secrets
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import cimba
from cimba._experiment.relay import forgiving_stdout
from cimba.flow._context import SimulationContext
from cimba.flow._json_lines import stream_sink
from cimba.flow._scalars import as_whole, time_to_seconds
from cimba.flow._statistics import table

if TYPE_CHECKING:
    from cimba._experiment.experiment import Experiment
    from cimba._log.format import LogContents


def main(arguments: Sequence[str] | None = None) -> int:
    """Returns 0, or 1 for a bad blueprint or a failed run. Bad arguments exit with 2."""
    options = _parser().parse_args(arguments)
    try:
        with forgiving_stdout():
            options.action(SimulationContext.from_yaml(options.file), options)
        sys.stdout.flush()
    except OSError as error:
        if _is_closed_pipe(error):  # as when piped to `head`; Python would flush again at exit
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return 141
        print(f"{error.filename or 'cimba'}: {error.strerror}", file=sys.stderr)
        return 1
    except ValueError as error:
        print(error, file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


def _is_closed_pipe(error: OSError) -> bool:
    if sys.platform == "win32" and error.errno == errno.EINVAL:
        return error.filename is None
    return isinstance(error, BrokenPipeError)


def _option(read: Callable[[str], float], above: float) -> Callable[[str], float]:
    def parse(text: str) -> float:
        try:
            value = read(text)
        except ValueError as error:
            raise argparse.ArgumentTypeError(str(error)) from None
        if value <= above:
            raise argparse.ArgumentTypeError(f"must be more than {above}")
        return value

    return parse


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("cimba", description="Run simulations from YAML blueprints.")
    parser.add_argument("--version", action="version", version=f"cimba {cimba.__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    run = commands.add_parser("run", help="run a blueprint and print its summary")
    check = commands.add_parser("check", help="validate a blueprint without running it")
    for command, action in (run, _run), (check, _check):
        command.add_argument("file", metavar="FILE", help="the blueprint")
        command.set_defaults(action=action)
    run.add_argument(
        "--until",
        type=_option(time_to_seconds, 0),
        metavar="TIME",
        help="when to stop, such as 3600 or 8h (default: run.until)",
    )
    run.add_argument(
        "--seed",
        type=_option(as_whole, -1),
        metavar="N",
        help="the random seed (default: simulation.random_seed, or a new one)",
    )
    run.add_argument(
        "--report", metavar="FILE", help="write a web page with the results and a replay"
    )
    output = run.add_mutually_exclusive_group()
    output.add_argument(
        "--events",
        metavar="FILE",
        help="write the events as JSON Lines; with -, to stdout in place of any egress",
    )
    output.add_argument(
        "--replications",
        type=_option(as_whole, 1),
        metavar="N",
        help="run N times on all cores, and print means with 95%% intervals",
    )
    return parser


def _check(app: SimulationContext, options: argparse.Namespace) -> None:
    _warn_of_idle_arrivals(app, options.file)
    print(f"{options.file}: ok")


def _warn_of_idle_arrivals(app: SimulationContext, file: str) -> None:
    for name, arrival in app.blueprint.arrivals.items():
        if arrival.spawn is None:
            print(f"{file}: warning: {name!r} has no spawn, so starts nothing", file=sys.stderr)


def _run(app: SimulationContext, options: argparse.Namespace) -> None:
    _warn_of_idle_arrivals(app, options.file)
    settings = app.blueprint.simulation
    until = options.until or app.blueprint.run.until
    if until is None:
        raise ValueError(f"{options.file}: the run needs an end: set run.until, or give --until")
    if options.report is not None:
        from cimba._page.document import checked_path
        from cimba._page.replay import MOST_ROWS

        app._most_log_rows = MOST_ROWS
        options.report = checked_path(options.report, options.file, options.events)
    seed = settings.random_seed if options.seed is None else options.seed
    if seed is None:
        seed = secrets.randbits(32)
        print(f"No seed is set. To repeat this run, give --seed {seed}", file=sys.stderr)
    title = f"{settings.sim_id}: {until:.12g} s, seed {seed}"
    if settings.warmup:
        title += f", after a warm-up of {settings.warmup:.12g} s"
    if options.replications:
        experiment = _replicated(app, options.replications, until, seed)
        rows = _means(experiment)
        print(f"{title}, {options.replications} replications\n")
        print(table(["figure", "mean", "95% +/-", "runs"], rows))
        if options.report:
            log = app.log(until, seed=int(experiment["seed"][0]))
            _report(app, options, {name: (mean, hw) for name, mean, hw, _ in rows}, log, seed)
        return
    events, to_stdout = options.events, options.events in ("-", "/dev/stdout")
    if to_stdout:
        events = stream_sink(sys.stdout.buffer, flush=settings.factor > 0)
    elif events and os.path.exists(events) and os.path.samefile(events, options.file):
        raise ValueError(f"{events}: the events would replace the blueprint")
    with _unwinding_if_terminated():
        summary = app.run(
            until, seed=seed, events=events, egress=not to_stdout, event_log=bool(options.report)
        )
    to_stdout |= any(each.config.format == "json" for each in app.blueprint.egress)
    print(f"{title}\n\n{summary}", file=sys.stderr if to_stdout else sys.stdout)
    if summary.log is not None:
        readings = {name: (value, math.nan) for name, value in summary.readings().items()}
        _report(app, options, readings, summary.log, seed)


def _report(
    app: SimulationContext,
    options: argparse.Namespace,
    readings: dict[str, tuple[float, float]],
    log: "LogContents",
    seed: int,
) -> None:
    from cimba._page.entities import Mean
    from cimba.flow._report import ReportedRuns, write_report

    means = {name: Mean(*each) for name, each in readings.items()}
    outcome = ReportedRuns(means, log, seed, options.replications or 1)
    write_report(options.report, app.blueprint.simulation.sim_id, options.file, outcome)
    print(f"Wrote {options.report}", file=sys.stderr)


@contextlib.contextmanager
def _unwinding_if_terminated() -> Iterator[None]:
    """So that no draft of an events file is left behind."""
    previous = signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)


def _replicated(app: SimulationContext, replications: int, until: float, seed: int) -> "Experiment":
    replicate = app.replication(until)

    def trial(seed: int) -> dict[str, float]:
        # A mistake in the blueprint deserves its message, where an experiment prints a traceback.
        try:
            return {"stopped": 0, **replicate(seed)}
        except ValueError:
            return {"stopped": 1}

    experiment = cimba.experiment(trial, replications=replications, seed=seed)
    if experiment.run():
        raise ValueError(_repeating(experiment.errors[0].seed))
    for stopped in experiment["seed"][experiment["stopped"] == 1]:
        try:
            replicate(int(stopped))
        except ValueError as error:
            raise ValueError(f"{error}\n{_repeating(stopped)}") from None
    return experiment


def _means(experiment: "Experiment") -> list[list[Any]]:
    """Each reading's name, mean, half-width and number of runs."""
    summary = experiment.summary()
    return [
        [name, *(summary[name + suffix][0].item() for suffix in ("", "_hw", "_n"))]
        for name in (summary.dtype.names or ())[3::3]
    ]


def _repeating(seed: int) -> str:
    return f"To repeat the failed replication, give --seed {seed}"
