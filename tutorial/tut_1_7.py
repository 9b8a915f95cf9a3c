"""The whole M/M/1 study: mean queue length at 39 utilisations, beside theory."""

import time

import common
import numpy as np
from tut_1_1 import MM1
from tut_1_6 import print_table, theory

UTILIZATIONS = np.arange(1, 40) / 40


def plot(summary, path):
    axes = common.new_axes(
        title="The M/M/1 queue", xlabel="Utilisation", ylabel="Mean number waiting"
    )
    smooth = np.linspace(0, UTILIZATIONS[-1], 400)
    axes.plot(smooth, theory(smooth), color="gray", label="Theory")
    axes.errorbar(
        summary["utilization"],
        summary["queue_length"],
        summary["queue_length_hw"],
        fmt=".",
        capsize=2,
        label="Simulated, with 95% interval",
    )
    common.save_plot(axes, path)


def main(argv=None):
    parser = common.parser(__doc__, replications=10, duration=5e5, warmup=1e4, plots=True)
    parser.add_argument("--timing", action="store_true", help="say how long the run took")
    options = parser.parse_args(argv)

    trials = f"{len(UTILIZATIONS)} utilisations x {options.replications} replications"
    print(f"M/M/1 mean queue length: {trials} of {options.duration:,.0f} time units", flush=True)
    started = time.perf_counter()
    experiment = common.run(MM1(), options, utilization=UTILIZATIONS)
    seconds = time.perf_counter() - started

    summary = experiment.summary("queue_length")
    print_table(summary)
    if options.replications > 1:
        errors = abs(summary["queue_length"] - theory(UTILIZATIONS))
        covered = (errors <= summary["queue_length_hw"]).sum()
        print(f"Theory is inside {covered} of the {len(summary)} intervals; about 37 are expected.")
    if options.timing:
        jobs = experiment["utilization"].sum() * (options.warmup + options.duration)
        print(f"About {jobs:,.0f} jobs in {seconds:.1f} s: {jobs / seconds:,.0f} a second")
    if options.plot:
        plot(summary, options.output / "mm1.png")
    return experiment


if __name__ == "__main__":
    main()
