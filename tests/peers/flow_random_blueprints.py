"""Seeded blueprints. In half of them every time is whole, so that most instants have ties.

No time is likely to be below 10 microseconds, which desflow raises to that.
"""

import math
import random

CONDITIONS = [
    "attr.tier >= 1",
    "attr.kind == 'big' or t % 2 < 1",
    "not queue.r0 > 1 and users.r0 != 0",
    "0 < attr.tier * 2 - 1 <= t // 10",
]
PATIENCES = [0, 1, 2, "4 s", 7, math.inf, "attr.tier * 2", "queue.r0"]
PRIORITIES = [
    0,
    1,
    -2.5,
    "attr.tier",
    "attr.tier",
    "queue.r0",
    "1 if attr.kind == 'big' else -t / 9",
]


class Maker:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.whole = seed % 2
        self.seed = seed

    def maybe(self, chance):
        return self.random.random() < chance

    def names(self, prefix, most):
        return [f"{prefix}{i}" for i in range(self.random.randint(1, most))]

    def distribution(self, size):
        mean = self.random.randint(1, size)
        families = {
            "constant": {"value": mean},
            "exponential": {"rate": 1 / mean},
            "uniform": {"low": mean / 2, "high": mean * 1.5},
            "triangular": {"low": 0, "mode": mean, "high": f"{2 * mean} s"},
            "normal": {"mean": mean, "std": mean / 6},
            "lognormal": {"mean": mean, "std": self.random.choice([0, 0.7])},
            "gamma": {"shape": self.random.choice([1.5, 2]), "scale": mean},
            "weibull": {"shape": 1.5, "scale": mean},
        }
        family = "constant" if self.whole else self.random.choice(list(families))
        return {"dist": family, **families[family]}

    def resource(self):
        queue = self.random.choice(["fifo", "lifo", "priority", "priority", "priority"])
        resource = {"current_cap": self.random.randint(1, 3), "max_cap": 4, "queue": queue}
        resource["preempt"] = queue == "priority" and self.maybe(0.7)
        if self.maybe(0.5):
            resource["breakdown"] = {
                "time_to_failure": self.distribution(15),
                "repair": self.distribution(4),
                "work": self.random.choice(["interrupt", "finish"]),
            }
        return resource

    def task(self, name, tasks, services, resources):
        choice = self.random.choice
        task = {"payload": {"step": name}, "attributes": ["tier", "absent"][: choice([0, 1, 2])]}
        targets = tasks[tasks.index(name) + 1 :]
        if self.maybe(0.85):
            targets = targets + [name] * self.maybe(0.2)
            task["service"] = choice(services)
            task["on_interrupt"] = choice(["resume", "restart", "abandon"])
            if task["on_interrupt"] == "abandon" and self.maybe(0.5):
                task["on_interrupt_next"] = choice(tasks)
            if self.maybe(0.85):
                task["resource"] = choice(list(resources))
                if resources[task["resource"]]["queue"] == "priority":
                    task |= {"priority": choice(PRIORITIES), "preempt": self.maybe(0.75)}
        if targets and self.maybe(0.7):
            conditions = [*CONDITIONS, "payload.step != 't1'"]
            when = [{"condition": choice(conditions), "task": choice(targets)} for _ in range(2)]
            weights = {target: self.random.randint(1, 5) for target in targets}
            routes = [{"weights": weights}, {"when": when}, {"when": when, "default": targets[0]}]
            task["next"] = choice([choice(targets), *routes])
        return task

    def scenario(self, model):
        choice, steps = self.random.choice, {}
        for index in range(self.random.randint(0, 12)):
            at, kind = choice([0, *range(0, 60, 3)]), choice(["interrupt", "resources", "times"])
            if kind == "interrupt":
                action = {"task": choice(list(model["tasks"])), "cause": choice([None, "drill"])}
                action |= {"where": choice(CONDITIONS)} if self.maybe(0.4) else {}
                steps[index] = {"at": at, "interrupt": action}
                continue
            if kind == "resources":
                path = f"S.resources.{choice(list(model['resources']))}.current_cap"
                value = self.random.randint(0, 4)
            else:
                section = choice(["arrival", "service"])
                name, config = choice(list(model[f"{section}s"].items()))
                key = next(k for k in ("value", "rate", "high", "mean", "shape") if k in config)
                path = f"S.{section}.{name}.{key}"
                value = self.random.randint(1, 3) + 8 * (key in ("high", "mean"))
            steps[at, path] = {"at": at, "path": path, "value": value}
        return list(steps.values())

    def blueprint(self):
        resources = {name: self.resource() for name in self.names("r", 2)}
        services, tasks = self.names("s", 3), self.names("t", 4)
        model = {
            "simulation": {"sim_id": "S", "factor": 0, "random_seed": self.seed},
            "resources": resources,
            "services": {name: self.distribution(5) for name in services},
            "arrivals": {name: self.arrival(tasks) for name in self.names("a", 4)},
            "tasks": {name: self.task(name, tasks, services, resources) for name in tasks},
            "run": {"until": 70},
        }
        return model | {"scenario": self.scenario(model)}

    def with_impatience_and_reports(self):
        choice, model = self.random.choice, self.blueprint()
        model["simulation"]["warmup"] = choice([0, 0, 9, 12, 20.5])
        level = choice(["minimal", "basic", "typical", "all", "all"])
        model["stats"] = choice([level, {"level": level, "interval": choice([3, 7, 12.5, 99])}])
        for task in model["tasks"].values():
            if "resource" in task and self.maybe(0.7):
                task["patience"] = choice(PATIENCES)
            if "resource" in task and self.maybe(0.4):
                task["balk"] = choice([*CONDITIONS, "queue.r0 >= 2"])
        tables = [{"values": [1, "2 s", 5]}, {"values": [3, 1, 9, 2], "weights": [1, 2.5, 0, 1]}]
        tables += [] if self.whole else [{"edges": [0.5, 1, 2, "0.1 min"], "counts": [2, 0, 1]}]
        model["services"]["measured"] = {"dist": "empirical", **choice(tables)}
        if "service" in (task := model["tasks"]["t0"]):
            task["service"] = choice([task["service"], "measured"])
        start = {key: model["arrivals"]["a0"][key] for key in ("spawn", "attributes")}
        model["arrivals"]["measured"] = {"dist": "empirical", **choice(tables), **start}
        return model

    def arrival(self, tasks):
        choice = self.random.choice
        attributes = {"tier": self.random.randint(0, 2), "kind": choice(["big", "small"])}
        return {**self.distribution(7), "spawn": choice(tasks), "attributes": attributes}
