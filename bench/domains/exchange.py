"""Stock exchange: heapq of ordered dataclasses, match on messages."""

import heapq
import itertools
import math
from collections import defaultdict, deque
from dataclasses import dataclass, field

import cimba.random as random
import cimba.sim as sim


@dataclass(order=True)
class Order:
    key: tuple
    price: int = field(compare=False)
    size: int = field(compare=False)
    trader: int = field(compare=False)
    live: bool = field(default=True, compare=False)


@dataclass(frozen=True)
class Limit:
    side: str
    price: int
    size: int


@dataclass(frozen=True)
class Market:
    side: str
    size: int


@dataclass(frozen=True)
class Cancel:
    order: Order


class Exchange(sim.Model):
    volume: sim.Counter
    spread: sim.Level

    def __init__(self):
        self.book = {"buy": [], "sell": []}
        self.ids = itertools.count()
        self.prices = deque([1000], maxlen=20)
        self.cash = defaultdict(float)

    def best(self, side):
        heap = self.book[side]
        while heap and not heap[0].live:
            heapq.heappop(heap)
        return heap[0] if heap else None

    def cross(self, trader, side, size, limit):
        sign, other = (1, "sell") if side == "buy" else (-1, "buy")
        while size and (top := self.best(other)) and sign * top.price <= sign * limit:
            done = min(size, top.size)
            size -= done
            top.size -= done
            top.live = top.size > 0
            self.cash[trader] -= sign * done * top.price
            self.cash[top.trader] += sign * done * top.price
            self.prices.append(top.price)
            self.volume.add(done)
        return size

    def submit(self, trader, message):
        match message:
            case Limit(side, price, size):
                if rest := self.cross(trader, side, size, price):
                    order = Order(
                        (-price if side == "buy" else price, next(self.ids)), price, rest, trader
                    )
                    heapq.heappush(self.book[side], order)
                    return order
            case Market(side="buy", size=size):
                self.cross(trader, "buy", size, math.inf)
            case Market(size=size):
                self.cross(trader, "sell", size, -math.inf)
            case Cancel(order):
                order.live = False

    @sim.process(copies=30)
    def trader(self, me):
        mine = deque()
        while True:
            yield sim.hold(random.exponential(1.0))
            fair = sum(self.prices) / len(self.prices)
            side = "buy" if random.bernoulli(0.5) else "sell"
            if len(mine) > 4:
                self.submit(me, Cancel(mine.popleft()))
            elif random.uniform(0, 1) < 0.2:
                self.submit(me, Market(side, random.dice(1, 5)))
            else:
                offset = random.normal(2, 3) * (-1 if side == "buy" else 1)
                if order := self.submit(me, Limit(side, round(fair + offset), random.dice(1, 10))):
                    mine.append(order)
            match self.best("buy"), self.best("sell"):
                case Order(price=bid), Order(price=ask):
                    self.spread.set(ask - bid)

    @sim.collect
    def measure(self):
        return {"mean_spread": self.spread.mean(), "richest": max(self.cash.values())}


def experiment():
    return Exchange().experiment(duration=3500, seed=3)
