"""Cloud autoscaler: ABC policies, OrderedDict cache, logging, text commands."""

import logging
from abc import ABC, abstractmethod
from collections import OrderedDict, deque

import cimba.random as random
import cimba.sim as sim

log = logging.getLogger("cloud")


class LRU(OrderedDict):
    def __init__(self, size=200):
        super().__init__()
        self.size = size

    def __setitem__(self, key, value):
        super().__setitem__(key, value)
        self.move_to_end(key)
        if len(self) > self.size:
            self.popitem(last=False)


class Server:
    def __init__(self, name):
        self.name, self.active, self.cache = name, 0, LRU()

    def __str__(self):
        return self.name


class Policy(ABC):
    @abstractmethod
    def pick(self, servers, key): ...


class TwoChoices(Policy):
    def pick(self, servers, key):
        a, b = (servers[random.dice(0, len(servers) - 1)] for _ in range(2))
        return a if a.active <= b.active else b


class Sticky(TwoChoices):
    def pick(self, servers, key):
        home = servers[sum(map(ord, key)) % len(servers)]
        return home if home.active < 4 else super().pick(servers, key)


class Cloud(sim.Model):
    database: sim.Pool = 12
    fleet: sim.Level
    hits: sim.Counter
    latency: sim.Dataset

    def __init__(self, policy):
        self.policy = policy
        self.servers = [Server(f"web-{i}") for i in range(4)]
        self.recent = deque(maxlen=100)

    @sim.process
    def traffic(self):
        while True:
            yield sim.hold(random.exponential(4))
            verb = "PUT" if random.bernoulli(0.1) else "GET"
            sim.spawn(self.request(f"{verb} /user/{int(random.pareto(0.6, 1)) % 5000}"))

    def request(self, line):
        start = sim.now()
        verb, path = line.split()
        server = self.policy.pick(self.servers, path)
        server.active += 1
        log.debug(f"{start:.1f} {server} takes {line}")
        match verb, path.split("/"):
            case "GET", ["", "user", user] if user in server.cache:
                self.hits.add()
            case (("GET" | "PUT"), [*_, user]):
                yield self.database.work(random.lognormal(3, 0.5))
                server.cache[user] = str(start)
        yield sim.hold(random.exponential(10) * (1 + server.active / 4))
        server.active -= 1
        self.recent.append(sim.now() - start)
        self.latency.add(sim.now() - start)

    @sim.process
    def scaler(self):
        while True:
            yield sim.hold(500)
            p95 = sorted(self.recent)[int(0.95 * len(self.recent))]
            if p95 > 70:
                self.servers.append(Server("web-" + str(len(self.servers))))
            elif p95 < 50 and len(self.servers) > 2:
                *self.servers, _ = self.servers
            self.fleet.set(len(self.servers))

    @sim.collect
    def measure(self):
        return {"mean": self.latency.mean(), "size": self.fleet.mean()}


def experiment():
    return Cloud(Sticky()).experiment(duration=480_000, seed=9)
