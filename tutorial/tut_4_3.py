"""One more berth or one more tug? A paired comparison."""

import common
from tut_4_1 import Harbor

OUTPUT = "large__time_in_harbor"
SCENARIOS = {
    "today": {},
    "one more berth": {"large__berth_count": 4},
    "one more tug": {"tug_count": 11},
}


def main(argv=None):
    parser = common.parser(__doc__, replications=20, duration=24.0 * 364, warmup=720.0)
    # In each replication, all three harbors meet the same ships and the same weather.
    experiment = common.run(
        Harbor(), parser.parse_args(argv), scenarios=SCENARIOS, seeding="common"
    )
    print(experiment.summary(OUTPUT), end="\n\n")
    print(experiment.compare(OUTPUT, baseline="today"), end="\n\n")
    (choice,) = (
        row
        for row in experiment.compare(OUTPUT, baseline="one more tug")
        if row["scenario"] == "one more berth"
    )
    if choice["significant"]:
        print(
            f"Choose {'the berth' if choice['difference'] < 0 else 'the tug'}: a large ship's stay "
            f"is {abs(choice['difference']):.2f} +/- {choice['difference_hw']:.2f} hours shorter "
            "than with the other."
        )
    else:
        print("These runs cannot tell the two apart; give more --replications.")
    return experiment


if __name__ == "__main__":
    main()
