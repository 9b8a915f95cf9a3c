"""How good the searches' answers are, and how often their claims hold."""

import math

import numpy as np
import pytest
import search_problems as problems
from search_problems import POISSON_INVENTORY, PROBLEMS

import cimba

SEARCHES = 20
RUNS = 400
TOLERANCE = 24**-0.5


def test_gaps(record):
    group, means = "share of the starting gap that optimize leaves", []
    for name, problem in PROBLEMS.items():
        found = [problem.search(seed) for seed in range(SEARCHES)]
        assert max(each.trials for each in found) <= problem.budget
        means.append(gap := np.mean([problem.gap(each.params) for each in found]))
        wrong = sum(each.feasible and not problem.is_feasible(**each.params) for each in found)
        shown = f", {sum(x.feasible for x in found)} shown feasible, {wrong} wrongly"
        figure = f"{gap:.2%}{shown * isinstance(problem.subject_to, dict)}, target 3%"
        record(group, name, figure, gap <= 0.03)
    record(group, "mean", f"{np.mean(means):.2%}, target 1%", np.mean(means) <= 0.01)


def test_the_known_inventory_optimum(record):
    problem = POISSON_INVENTORY
    costs = np.array([problem.true(**problem.search(seed).params) for seed in range(SEARCHES)])
    worst = costs.max() / problem.best - 1
    figure = f"at worst {worst:.2%} above {problem.best:.2f}, target 0.5%"
    record("optimize", "(s, S) with Poisson demand", figure, worst <= 0.005)


NOISES = {
    "normal": lambda random: random.normal(),
    "exponential": lambda random: random.exponential() - 1,
    "lognormal, s=1": lambda random: random.lognormal() - math.exp(0.5),
}


@pytest.mark.parametrize("name", NOISES)
def test_coverage(record, name):
    function, held = problems.noisy(problems.sphere, NOISES[name]), 0
    for seed in range(RUNS):
        exp = cimba.experiment(function, x0=8, seed=seed)
        best = exp.optimize(minimize="cost", over={"x0": (0, 10)}, budget=300, workers=1)
        held += best.estimate.low <= problems.sphere(**best.params) <= best.estimate.high
    figure = f"{held / RUNS:.1%}, target 93%"
    record("coverage of optimize's interval", name, figure, held >= 0.93 * RUNS)


def correlated(seed, design, designs, spacing, correlation):
    draws = np.random.default_rng(seed).standard_normal(design + 2)
    noise = correlation**0.5 * draws[0] + (1 - correlation) ** 0.5 * draws[-1]
    behind = designs - 1 - design
    return {"x": TOLERANCE * (behind if spacing == "apart" else behind > 0) + noise}


KIM_AND_NELSON = {
    (10, "behind", 0): 1734,
    (10, "apart", 0): 779,
    (10, "behind", 0.5): 885,
    (10, "apart", 0.5): 426,
    (100, "behind", 0): 24_208,
    (100, "apart", 0): 3497,
}


@pytest.mark.parametrize(("designs", "spacing", "correlation"), KIM_AND_NELSON)
def test_selection(record, designs, spacing, correlation):
    case = {"designs": designs, "spacing": spacing, "correlation": correlation}
    found = [
        cimba.experiment(correlated, design=range(designs), seed=seed, **case).select_best(
            minimize="x", tolerance=TOLERANCE, workers=1
        )
        for seed in range(RUNS * 10 // designs)
    ]
    right = np.mean([each.index == designs - 1 for each in found])
    trials = np.mean([each.trials for each in found])
    ratio = trials / KIM_AND_NELSON[designs, spacing, correlation]
    figure = f"right {right:.1%}, {trials:,.0f} trials, {ratio:.2f}x Kim and Nelson's, target 1.1x"
    name = f"{designs} {spacing}, correlation {correlation}"
    record("select_best", name, figure, right >= 0.95 and ratio <= 1.1)


def limited(seed, design, noise):
    """The best two are just infeasible, and the others that are safe are a tolerance behind."""
    random = problems.rng(seed, design)
    mean, load = [(-1, 0.2), (-0.5, 0.2), (0, -0.3), (TOLERANCE, -1), (TOLERANCE, -1)][design]
    return {"x": random.normal(mean), "load": load + NOISES[noise](random)}


@pytest.mark.parametrize("noise", NOISES)
def test_selection_with_a_limit(record, noise):
    asked = {"tolerance": TOLERANCE, "subject_to": {"load": ("<=", 0)}, "workers": 1}
    experiments = (
        cimba.experiment(limited, design=range(5), noise=noise, seed=seed) for seed in range(RUNS)
    )
    right = np.mean([each.select_best(minimize="x", **asked).index == 2 for each in experiments])
    record("select_best", f"with a limit, {noise}", f"right {right:.1%}, target 95%", right >= 0.95)


def ishigami(seed, x, y, z, inert, is_common):
    random = problems.rng(seed) if is_common else problems.rng(seed, x, y, z, inert)
    signal = math.sin(x) * (1 + 0.1 * z**4) + 7 * math.sin(y) ** 2
    return {"f": signal + random.normal(0, 2)}


ISHIGAMI = {"x": (0.3139, 0.5576), "y": (0.4424, 0.4424), "z": (0, 0.2437), "inert": (0, 0)}


@pytest.mark.parametrize(("is_common", "budget"), [(True, 10_000), (False, 50_000)])
def test_ishigami(record, is_common, budget):
    errors, inert = [], []
    for seed in range(SEARCHES // 2):
        start = dict.fromkeys(ISHIGAMI, 0)
        exp = cimba.experiment(ishigami, is_common=is_common, seed=seed, **start)
        found = exp.sensitivity(
            "f", dict.fromkeys(ISHIGAMI, (-math.pi, math.pi)), budget, workers=1
        )
        indices = [(found.first[name].mean, found.total[name].mean) for name in ISHIGAMI]
        errors.append(np.abs(np.subtract(indices, list(ISHIGAMI.values()))).max())
        inert.append(found.total["inert"].mean)
    figure = f"worst error {max(errors):.3f}, target 0.03; inert {max(inert):.3f}, target 0.02"
    name = f"{'common' if is_common else 'independent'} noise, {budget:,} trials"
    record("sensitivity on Ishigami", name, figure, max(errors) <= 0.03 and max(inert) < 0.02)
