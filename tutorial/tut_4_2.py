"""How many berths for large ships does the harbor need?"""

import common
from tut_4_1 import Harbor

BERTHS = [1, 2, 3, 4, 5]


def plot(summary, path):
    axes = common.new_axes(
        title="Time in the harbor, with 95% intervals",
        xlabel="Berths for large ships",
        ylabel="Mean hours from arrival to departure",
        xticks=BERTHS,
        yscale="log",
    )
    for size in ("large", "small"):
        name = f"{size}__time_in_harbor"
        label = f"{size.title()} ships"
        axes.errorbar(
            BERTHS, summary[name], summary[f"{name}_hw"], fmt="o-", capsize=3, label=label
        )
    axes.annotate(
        "One berth cannot keep up:\nthis grows with the run's length",
        (1, summary["large__time_in_harbor"][0]),
        xytext=(20, -12),
        textcoords="offset points",
    )
    common.save_plot(axes, path)


def main(argv=None):
    parser = common.parser(__doc__, replications=10, duration=24.0 * 364, warmup=720.0, plots=True)
    options = parser.parse_args(argv)
    experiment = common.run(Harbor(), options, large__berth_count=BERTHS)
    summary = experiment.summary("large__time_in_harbor", "small__time_in_harbor")
    print(f"{'large berths':>12}{'large (h)':>12}{'+/-95%':>9}{'small (h)':>12}{'+/-95%':>9}")
    for berths, large, large_width, _, small, small_width, _ in summary:
        print(f"{berths:12}{large:12.2f}{large_width:9.2f}{small:12.2f}{small_width:9.2f}")
    if options.plot:
        plot(summary, options.output / "harbor.png")
    return experiment


if __name__ == "__main__":
    main()
