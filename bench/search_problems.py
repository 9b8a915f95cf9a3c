"""Noisy optimisation problems, several after those that SimOpt's documentation describes.

Each function takes `n` too, and then gives the mean of so many replications, to score a design.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from scipy import signal, stats

import cimba


@dataclass
class Problem:
    """`true` gives a design's mean cost, and `best` is the least that a feasible one has."""

    function: Callable
    start: dict
    over: dict
    budget: int
    true: Callable
    best: float
    subject_to: object = None
    is_feasible: Callable = field(default=lambda **params: True)

    def search(self, seed):
        exp = cimba.experiment(self.function, seed=seed, **self.start)
        asked = {"over": self.over, "subject_to": self.subject_to, "budget": self.budget}
        return exp.optimize(minimize="cost", workers=1, **asked)

    def gap(self, params):
        """The share of the starting gap that is left."""
        return (self.true(**params) - self.best) / abs(self.true(**self.start) - self.best)


def rng(seed, *params):
    """With `params`, common random numbers are of no help."""
    return np.random.default_rng([seed, hash(params) % 2**63])


def vector(size, value):
    return {f"x{n}": value for n in range(size)}


def array(params):
    return np.array([params[f"x{n}"] for n in range(len(params))], float)


def scored(function, n):
    return lambda **params: function(10**9, n=n, **params)["cost"]


def continuous_inventory(seed, s, q, n=1):
    """(s, S) with exponential demand and Poisson lead times."""
    random, days, warmup = rng(seed), 120, 20
    demands, leads = random.exponential(100, (days, n)), random.poisson(6, (days, n))
    if n == 1:  # the same, many times as fast
        level, position, cost, due = s, s, 0.0, [0.0] * 200
        for day, (demand, lead) in enumerate(
            zip(demands[:, 0].tolist(), leads[:, 0].tolist(), strict=True)
        ):
            level += due[day]
            short = demand - min(max(level, 0), demand)
            level, position = level - demand, position - demand
            order = s + q - position if position < s else 0
            due[day + lead + 1] += order
            position += order
            cost += (max(level, 0) + 4 * short + 36 * (order > 0) + 2 * order) * (day >= warmup)
        return {"cost": cost / (days - warmup)}
    level, position, cost, due = np.full(n, s, float), np.full(n, s, float), 0, np.zeros((200, n))
    for day in range(days):
        level += due[day]
        short = demands[day] - np.clip(level, 0, demands[day])
        level, position = level - demands[day], position - demands[day]
        order = np.where(position < s, s + q - position, 0)
        due[day + leads[day] + 1, np.arange(n)] += order
        position += order
        cost += (np.maximum(level, 0) + 4 * short + 36 * (order > 0) + 2 * order) * (day >= warmup)
    return {"cost": cost.mean() / (days - warmup)}


SUCCESSORS = (1, 2), (2, 3, 5), (5,), (4, 6), (5, 7), (8,), (7,), (8,)
ARCS = [(node, later) for node, own in enumerate(SUCCESSORS) for later in own]


def activity_network(seed, n=1, **params):
    """The longest path through tasks with exponential times, plus the cost of short means."""
    means = array(params)
    times, reached = rng(seed).exponential(size=(n, len(ARCS))) * means, np.zeros((9, n))
    for arc, (source, target) in enumerate(ARCS):
        reached[target] = np.maximum(reached[target], reached[source] + times[:, arc])
    return {"cost": reached[-1].mean() + (1 / means).sum()}


def newsvendor(seed, order):
    demand = rng(seed).exponential(100)
    return {"cost": order + 10 * max(demand - order, 0)}


def service_rate(seed, rate, n=1):
    """The mean stay in an M/M/1 queue, plus the cost of its speed."""
    random = rng(seed)
    gaps, work = random.exponential(1 / 1.5, (250, n)), random.exponential(1 / rate, (250, n))
    walk = np.cumsum(np.vstack([np.zeros(n), work[:-1] - gaps[1:]]), axis=0)
    waits = walk - np.minimum.accumulate(walk)
    return {"cost": (waits + work)[50:].mean() + 0.1 * rate**2}


def dual_sourcing(seed, regular, express, n=1):
    """Order up to one level from a cheap supplier in two days, and to another from a dear one."""
    demands = np.maximum(rng(seed).normal(30, 10, (60, n)).round(), 0)
    demands = demands[:, 0].tolist() if n == 1 else demands
    stock, soon, later, cost = 40, 0, 0, 0
    for demand in demands:
        rushed = (express - stock - soon + abs(express - stock - soon)) / 2
        lacking = regular - stock - soon - later - rushed
        ordered = (lacking + abs(lacking)) / 2
        stock, soon, later = stock + soon + rushed - demand, later, ordered
        cost += 10 * rushed + 5 * (stock + abs(stock)) / 2 + 495 * (abs(stock) - stock) / 2
    return {"cost": float(np.mean(cost)) / 60}


def poisson_inventory(seed, s, S):
    """Poisson(10) demand, with K = 64, h = 1 and p = 9."""
    level, cost = S, 0
    for day, demand in enumerate(rng(seed).poisson(10, 220).tolist()):
        fixed, level = (64, S - demand) if level <= s else (0, level - demand)
        cost += (fixed + (level if level > 0 else -9 * level)) * (day >= 20)
    return {"cost": cost / 200}


def poisson_inventory_cost(s, S):
    """Exactly, by renewal theory."""
    demands = np.arange(200)
    chances, visits = stats.poisson.pmf(demands, 10), []
    for n in range(S - s):
        earlier = sum(chances[k] * visits[n - k] for k in range(1, n + 1))
        visits.append(((n == 0) + earlier) / (1 - chances[0]))
    left = S - np.arange(S - s)[:, None] - demands
    return (64 + np.maximum(left, -9 * left) @ chances @ visits) / sum(visits)


def gamma_fit(seed, shape, scale):
    """Minus the log-likelihood of one observation."""
    x = rng(seed).gamma(2, 5)
    return {
        "cost": math.lgamma(shape) + shape * math.log(scale) - (shape - 1) * math.log(x) + x / scale
    }


def gamma_fit_cost(shape, scale):
    mean_log = 1 - np.euler_gamma + math.log(5)
    return math.lgamma(shape) + shape * math.log(scale) - (shape - 1) * mean_log + 10 / scale


def noisy(true, noise):
    """Adds noise that common random numbers do not cancel."""

    def trial(seed, **params):
        numbers = (len(each) if isinstance(each, str) else each for each in params.values())
        return {"cost": true(**params) + noise(rng(seed, *numbers))}

    return trial


def ellipsoid(**params):
    x = array(params)
    return float((np.cumsum(x - 1) ** 2).sum())


def sphere(**params):
    return float(((array(params) - 3) ** 2).sum())


def rosenbrock(**params):
    x = array(params)
    return float((100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2).sum())


def corner(**params):
    x = array(params)
    return float(x[:3].sum() + ((x[3:] - 4) ** 2).sum())


def mixed(kind, colour, count, size, x, y):
    kinds, colours = {"a": 3, "bb": 0, "ccc": 1.5, "dddd": 5}, {"r": 2, "gg": 1, "bbb": 0}
    numbers = (count - 7) ** 2 / 4 + (size - 30) ** 2 / 50 + (x - len(kind)) ** 2 + abs(y - 0.3) * 5
    return kinds[kind] + colours[colour] + numbers


def holed(seed, **params):
    x = array(params)
    if x[0] > 6:
        raise ValueError("too much")
    return {"cost": math.nan if x[1] < 2 else sphere(**params) + rng(seed, *x).normal()}


def staffing_lateness(**params):
    x = array(params)
    loads = np.linspace(3, 9, len(x))
    return float(np.mean(1 / (1 + np.exp((x - loads) / np.sqrt(loads) * 2))))


def staffing(seed, **params):
    x = array(params)
    late = (
        staffing_lateness(**params) * rng(seed).gamma(20, 1 / 20) * rng(seed, *x).gamma(40, 1 / 40)
    )
    return {"cost": x.sum(), "late": late}


def least_staff(size, limit):
    """Adding staff where they help most is exact, since the gains diminish."""
    staff = {f"x{n}": math.ceil(load) for n, load in enumerate(np.linspace(3, 9, size))}
    while staffing_lateness(**staff) > limit:
        more = (staff | {name: count + 1} for name, count in staff.items())
        staff = min(more, key=lambda each: staffing_lateness(**each))
    return sum(staff.values())


def capacities(seed, **params):
    x = array(params)
    return {"cost": x.sum(), "delay": (1 / x).sum() + rng(seed, *x).normal(0, 0.1)}


def team_stay(clerks, speed):
    """In an M/M/c queue with four arrivals in a unit of time; at most 20."""
    load, blocked = 4 / speed, 1.0
    for n in range(1, clerks + 1):
        blocked = load * blocked / (n + load * blocked)
    if load >= 0.999 * clerks:
        return 20
    return min(blocked / (1 - load / clerks * (1 - blocked)) / (clerks * speed - 4) + 1 / speed, 20)


def team_cost(clerks, speed):
    return clerks * (20 + 10 * speed**2)


def team(seed, **params):
    luck = rng(seed).gamma(100, 0.01) * rng(seed, *params.values()).gamma(400, 1 / 400)
    return {"cost": team_cost(**params), "stay": team_stay(**params) * luck}


def least_team_cost():
    designs = ((clerks, speed) for clerks in range(1, 13) for speed in np.linspace(0.5, 2, 1000))
    return min(team_cost(*each) for each in designs if team_stay(*each) <= 1)


def mine(seed, start, stop, sell, n=1):
    """Dig and sell by three thresholds on a price. One that is never crossed has no effect."""
    moves, profit = rng(seed).normal(0, 7.5, (n, 200)), 0.0
    for prices in (100 + signal.lfilter([1], [1, -0.96], moves)).tolist():
        stock, is_digging = 0, False
        for price in prices:
            is_digging = price > stop and stock < 70 if is_digging else price >= start
            stock += is_digging
            sold = stock if price >= sell else 0
            stock -= sold
            profit += sold * price - 100 * is_digging - stock
    return {"cost": -profit / n}


def shelves(seed, **params):
    """Any part of a unit sells as a whole one, so the cost has a tooth for each unit of stock."""
    x = array(params)
    return {"cost": 5 * x.sum() - 9 * min(np.ceil(x).sum(), rng(seed).binomial(30, 0.999))}


def two_valleys(**params):
    """The start is in the shallower valley of each of two axes."""
    x = array(params)
    return float(
        np.minimum((x[:2] - 2) ** 2 + 3, (x[:2] - 8) ** 2).sum() + ((x[2:] - 5) ** 2).sum()
    )


def depots(seed, **params):
    x = array(params)
    return {"cost": x.sum(), "short": float((rng(seed).normal(100, 40, len(x)) > x).any())}


def depot_shortage(**params):
    return 1 - stats.norm.cdf(array(params), 100, 40).prod()


def total(**params):
    return sum(params.values())


def normal(deviation):
    return lambda random: random.normal(0, deviation)


def _bowl(true, size, start, box, budget, noise):
    return Problem(noisy(true, noise), vector(size, start), vector(size, box), budget, true, 0)


PROBLEMS = {
    "continuous (s, S)": Problem(
        continuous_inventory,
        {"s": 600, "q": 600},
        {"s": (0, 2000), "q": (0, 2000)},
        1000,
        scored(continuous_inventory, 4000),
        517.57,
    ),
    "continuous (s, S), vast box": Problem(
        continuous_inventory,
        {"s": 600, "q": 600},
        {"s": (0, 1e5), "q": (0, 1e5)},
        1000,
        scored(continuous_inventory, 4000),
        517.57,
    ),
    "activity network": Problem(
        activity_network,
        vector(13, 8),
        vector(13, (0.01, 10)),
        10_000,
        scored(activity_network, 50_000),
        18.048,
    ),
    "newsvendor": Problem(
        newsvendor,
        {"order": 0},
        {"order": (0, 2000)},
        1000,
        lambda order: order + 1000 * math.exp(-order / 100),
        100 * math.log(10) + 100,
    ),
    "M/M/1 speed": Problem(
        service_rate, {"rate": 5}, {"rate": (0.1, 20)}, 1000, scored(service_rate, 2000), 1.5461
    ),
    "dual sourcing": Problem(
        dual_sourcing,
        {"regular": 80, "express": 50},
        {"regular": range(300), "express": range(300)},
        1000,
        scored(dual_sourcing, 10_000),
        193.86,
    ),
    "gamma fit": Problem(
        gamma_fit,
        {"shape": 1, "scale": 1},
        {"shape": (0.1, 10), "scale": (0.1, 10)},
        1000,
        gamma_fit_cost,
        gamma_fit_cost(2, 5),
    ),
    "mine, with a plateau": Problem(
        mine,
        {"start": 80, "stop": 40, "sell": 100},
        dict.fromkeys(["start", "stop", "sell"], (0, 200)),
        1000,
        scored(mine, 500),
        -2174,
    ),
    "shelves, with teeth": Problem(
        shelves,
        vector(10, 3),
        vector(10, (0, 20)),
        1000,
        lambda **x: 5 * total(**x) - 9 * min(np.ceil(array(x)).sum(), 29.97),
        5 * 20 - 9 * 29.97,
    ),
    "two valleys": _bowl(two_valleys, 4, 1, (0, 10), 2000, normal(1)),
    "Rosenbrock, 4, no noise": _bowl(rosenbrock, 4, -1, (-5, 5), 2000, normal(0)),
    "ellipsoid, 20": _bowl(ellipsoid, 20, 3, (-10, 10), 3000, normal(20)),
    "sphere, 20, small budget": _bowl(sphere, 20, 8, (-10, 10), 1000, normal(2)),
    "sphere, 5, dominant noise": _bowl(sphere, 5, 6, (-10, 10), 3000, normal(45)),
    "sphere, 3, heavy tails": _bowl(
        sphere, 3, 6, (-10, 10), 1000, lambda x: 5 * (x.lognormal(0, 1.3) - math.exp(0.845))
    ),
    "sphere, 6, vast box": _bowl(sphere, 6, 0, (-1e4, 1e4), 2000, normal(1)),
    "sphere, 2, budget of 100": _bowl(sphere, 2, 8, (0, 10), 100, normal(1)),
    "sphere, 3, start outside": _bowl(sphere, 3, 12, (0, 10), 500, normal(3)),
    "sphere, 10 integers": _bowl(sphere, 10, 8, range(21), 2000, normal(3)),
    "optimum on the boundary": _bowl(corner, 6, 7, (0, 10), 1500, normal(2)),
    "mixed": Problem(
        noisy(mixed, normal(1)),
        {"kind": "a", "colour": "r", "count": 1, "size": 5, "x": 0, "y": 1},
        {
            "kind": ["a", "bb", "ccc", "dddd"],
            "colour": ["r", "gg", "bbb"],
            "count": range(20),
            "size": range(100),
            "x": (-5, 5),
            "y": (0, 1),
        },
        2000,
        mixed,
        0,
    ),
    "failures and NaNs": Problem(holed, vector(3, 8), vector(3, (0, 10)), 1000, sphere, 0),
    "a rule on the sum": Problem(
        noisy(sphere, normal(1)),
        vector(5, 0),
        vector(5, (0, 10)),
        2000,
        sphere,
        5,
        lambda **x: total(**x) <= 10,
    ),
    "staffing, with a limit": Problem(
        staffing,
        vector(6, 20),
        vector(6, range(1, 25)),
        3000,
        total,
        least_staff(6, 0.1),
        {"late": ("<=", 0.1)},
        lambda **x: staffing_lateness(**x) <= 0.1,
    ),
    "capacities, with a limit": Problem(
        capacities,
        vector(4, 15),
        vector(4, (0.5, 20)),
        3000,
        total,
        16,
        {"delay": ("<=", 1)},
        lambda **x: (1 / array(x)).sum() <= 1,
    ),
    "depots, with a limit on a chance": Problem(
        depots,
        vector(3, 300),
        vector(3, (0, 500)),
        10_000,
        total,
        3 * stats.norm.ppf(0.95 ** (1 / 3), 100, 40),
        {"short": ("<=", 0.05)},
        lambda **x: depot_shortage(**x) <= 0.05,
    ),
    "a team, with a limit": Problem(
        team,
        {"clerks": 10, "speed": 1.5},
        {"clerks": range(1, 13), "speed": (0.5, 2)},
        1000,
        team_cost,
        least_team_cost(),
        {"stay": ("<=", 1)},
        lambda **x: team_stay(**x) <= 1,
    ),
}
POISSON_INVENTORY = Problem(
    poisson_inventory,
    {"s": 20, "S": 80},
    {"s": range(41), "S": range(1, 101)},
    2000,
    poisson_inventory_cost,
    poisson_inventory_cost(6, 40),
    lambda s, S: s < S,
)
