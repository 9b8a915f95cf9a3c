"""Warehouse robots: Dijkstra with heapq, sets, a generator of neighbours."""

import heapq
from itertools import pairwise

import cimba.random as random
import cimba.sim as sim

PLAN = """\
..............
.##.##.##.##..
.##.##.##.##..
..............
.##.##.##.##..
.##.##.##.##..
.............."""


class Grid:
    def __init__(self, text):
        self.free = {
            (r, c)
            for r, row in enumerate(text.splitlines())
            for c, ch in enumerate(row)
            if ch == "."
        }
        self.traffic = dict.fromkeys(sorted(self.free), 0)

    def __contains__(self, cell):
        return cell in self.free

    def neighbours(self, cell):
        r, c = cell
        for dr, dc in ((0, 1), (1, 0), (0, -1), (-1, 0)):
            if (r + dr, c + dc) in self:
                yield r + dr, c + dc

    def route(self, start, goal):
        heap, best, came = [(0, start)], {start: 0}, {}
        while heap:
            cost, cell = heapq.heappop(heap)
            if cell == goal:
                path = [cell]
                while path[-1] in came:
                    path.append(came[path[-1]])
                return path[::-1]
            for nxt in self.neighbours(cell):
                new = cost + 1 + 2 * self.traffic[nxt]
                if new < best.get(nxt, float("inf")):
                    best[nxt], came[nxt] = new, cell
                    heapq.heappush(heap, (new, nxt))
        raise ValueError(f"no route to {goal}")


class Warehouse(sim.Model):
    orders: sim.Store
    packer: sim.Pool = 2
    metres: sim.Counter
    cycle: sim.Dataset

    def __init__(self):
        self.grid = Grid(PLAN)
        self.cells = sorted(self.grid.free)

    @sim.process
    def customers(self):
        while True:
            yield sim.hold(random.exponential(12))
            picks = [
                self.cells[random.dice(0, len(self.cells) - 1)] for _ in range(random.dice(1, 4))
            ]
            yield self.orders.put({"at": sim.now(), "picks": picks})

    @sim.process(copies=6)
    def robot(self):
        dock = (0, 0)
        while True:
            order = yield self.orders.take()
            stops = [dock, *sorted(order["picks"], key=lambda p: (p[1], p[0])), dock]
            for a, b in pairwise(stops):
                _, *path = self.grid.route(a, b)
                for cell in path:
                    self.grid.traffic[cell] += 1
                    yield sim.hold(0.8 * self.grid.traffic[cell])
                    self.grid.traffic[cell] -= 1
                self.metres.add(len(path))
                yield sim.hold(random.uniform(2, 5))
            yield self.packer.work(3 + len(order["picks"]))
            self.cycle.add(sim.now() - order["at"])

    @sim.collect
    def measure(self):
        return {"cycle_time": self.cycle.mean()}


def experiment():
    return Warehouse().experiment(duration=22_000, seed=8)
