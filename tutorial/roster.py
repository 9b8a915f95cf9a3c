"""The cheapest roster for the emergency department of `emergency.py`.

At most 3% of patients may leave unseen, and at most 1% may stay for more than four hours. A search
finds the roster, a selection compares it with others, and a tornado shows what each shift does.
"""

import common
from emergency import Department

import cimba.sim as sim

SHIFTS = "night_doctors", "day_doctors", "evening_doctors"
LIMITS = {"visits.left_unseen": ("<=", 0.03), ("visits.stay", (">", 4)): ("<=", 0.01)}


class Rostered(Department):
    night_doctors: sim.Param = 2
    doctors: sim.Pool = sim.shifts(dict(zip((0, 8, 16), SHIFTS, strict=True)), period=24)


def cost(night_doctors, day_doctors, evening_doctors):
    """Of a day's three shifts."""
    return 8 * (150 * night_doctors + 100 * day_doctors + 120 * evening_doctors)


def main(argv=None):
    parser = common.parser(__doc__, replications=20, duration=24 * 28, warmup=48, plots=True)
    parser.add_argument("--budget", type=int, default=1500, help="trials for the search")
    options = parser.parse_args(argv)
    window = {"duration": options.duration, "warmup": options.warmup, "cooldown": 24}
    settings = {"replications": options.replications, "seed": options.seed, **window}

    today = Rostered().experiment(**settings)
    over = dict.fromkeys(SHIFTS, range(1, 10))
    best = today.optimize(minimize=cost, over=over, subject_to=LIMITS, budget=options.budget)
    print(best, end="\n\n")

    # If there is money for one more doctor, on which shift do fewest patients leave?
    extra = {shift: best.params | {shift: best.params[shift] + 1} for shift in SHIFTS}
    choices = Rostered().experiment(scenarios=extra, **settings)
    choice = choices.select_best(minimize="visits.left_unseen", tolerance=0.001)
    print(choice, end="\n\n")

    nearby = {shift: range(max(count - 1, 1), count + 2) for shift, count in best.params.items()}
    tornado = Rostered().experiment(**best.params, **settings).tornado("visits.stay", over=nearby)
    print(tornado)
    if options.plot:
        axes = best.plot(ax=common.new_axes())
        common.save_plot(axes, options.output / "roster_search.png")
    return best, choice, tornado


if __name__ == "__main__":
    main()
