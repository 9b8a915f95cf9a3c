"""A sweep: several utilisations, each replicated, on all cores."""

from tut_1_1 import MM1


def theory(utilization):
    return utilization**2 / (1 - utilization)


def print_table(summary):
    print(f"{'rho':>8}{'simulated':>12}{'+/-95%':>10}{'theory':>10}")
    for rho, mean, half_width, _ in summary:
        print(f"{rho:8.3f}{mean:12.4f}{half_width:10.4f}{theory(rho):10.4f}")


def main(duration=1e5):
    experiment = MM1().experiment(
        utilization=[0.25, 0.5, 0.75, 0.9], replications=10, warmup=1e3, duration=duration, seed=1
    )
    experiment.run()
    print_table(experiment.summary("queue_length"))
    return experiment


if __name__ == "__main__":
    main()
