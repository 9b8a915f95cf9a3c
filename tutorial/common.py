"""The command line, tables and plots that the longer tutorials share."""

import argparse
import importlib.util
from pathlib import Path

OUTPUT = Path(__file__).parent / "output"


def parser(description, *, replications, duration, warmup=None, plots=False):
    """A parser of an experiment's settings, with these defaults."""
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    add = parser.add_argument
    add("--replications", type=int, default=replications, help="trials per design point")
    add("--duration", type=float, default=duration, help="simulated time to measure")
    if warmup is not None:
        add("--warmup", type=float, default=warmup, help="simulated time to discard first")
    add("--seed", type=int, default=1, help="seed of the whole experiment")
    if plots:
        add("--plot", action=_NeedsMatplotlib, nargs=0, default=False, help="draw the results")
        add("--output", type=Path, default=OUTPUT, help="folder for the files written")
    return parser


class _NeedsMatplotlib(argparse.Action):
    """A flag that refuses at once, rather than after a long run."""

    def __call__(self, parser, options, values, flag=None):
        if importlib.util.find_spec("matplotlib") is None:
            parser.error(f"{flag} needs matplotlib: pip install matplotlib")
        setattr(options, self.dest, True)


def run(model, options, **arguments):
    """Run the experiment that the command line asks for, and exit if a trial fails."""
    names = vars(options).keys() & {"replications", "duration", "warmup", "seed"}
    try:
        experiment = model.experiment(**{name: vars(options)[name] for name in names} | arguments)
    except ValueError as error:
        raise SystemExit(f"error: {error}") from None
    if experiment.run():
        raise SystemExit(1)
    return experiment


def print_outputs(experiment):
    """Print each output of an experiment that has one design point."""
    (row,) = experiment.summary()
    print(f"{'':24}{'mean':>12}{'+/-95%':>10}")
    for name in row.dtype.names[::3]:
        print(f"{name:24}{row[name]:12.3f}{row[name + '_hw']:10.3f}")


def new_axes(**labels):
    from matplotlib.figure import Figure

    axes = Figure(figsize=(7, 4.5), layout="constrained").add_subplot(axisbelow=True, **labels)
    axes.grid(alpha=0.3)
    return axes


def save_plot(axes, path):
    axes.legend()
    path.parent.mkdir(parents=True, exist_ok=True)
    axes.figure.savefig(path, dpi=120)
    print(f"Wrote {path}")
