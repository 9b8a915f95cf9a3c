"""The serial line, the job shop and the warehouse of the tutorials, written for SimPy.

Each is given its tutorial's module, for the data, and returns the figures that the tutorial does.
"""

import bisect
import random
from collections import defaultdict, deque
from operator import itemgetter
from statistics import fmean

import simpy
from simpy_twins import environment


def serial_line(tutorial, duration):
    env, flow_times, spent = environment(), [], []
    ends = [None, *(simpy.Store(env, room) for *_, room in tutorial.MACHINES[1:]), None]

    def machine(inbox, outbox, rate, life, repair):
        spent.append(times := defaultdict(float))
        left = random.expovariate(1 / life)
        while True:
            began = env.now
            started = began if inbox is None else (yield inbox.get())
            times["starved"] += env.now - began
            work = random.expovariate(rate)
            times["busy"] += work
            while work > left:
                outage = random.expovariate(1 / repair)
                yield env.timeout(left + outage)
                times["down"] += outage
                work, left = work - left, random.expovariate(1 / life)
            yield env.timeout(work)
            left, began = left - work, env.now
            if outbox is None:
                flow_times.append(env.now - started)
            else:
                yield outbox.put(started)
                times["blocked"] += env.now - began

    for number, row in enumerate(tutorial.MACHINES):
        env.process(machine(*ends[number : number + 2], *row[:3]))
    env.run(duration)
    return {"throughput": len(flow_times) / duration, "flow_time": fmean(flow_times)}


class Tool:
    def __init__(self, shop, name):
        self.shop, self.env, self.name, self.row = shop, shop.env, name, shop.rows[name]
        self.product, self.faults, self.is_working, self.up = None, 0, False, None
        self.down = self.down_since = 0.0
        self.process = self.env.process(self.run())
        self.env.process(self.failures())

    def choose(self, queue):
        least, most = self.row.batch
        if most == 1:
            same = (each for each in queue if each[1].product == self.product)
            return [next(same, queue[0]) if self.row.setup else queue[0]]
        groups = defaultdict(list)
        for each in queue:
            groups[each[1].product].append(each)
        return next((group[:most] for group in groups.values() if len(group) >= least), [])

    def run(self):
        env, shop, queue = self.env, self.shop, self.shop.queues[self.name]
        until_service = random.randint(1, 50)
        while True:
            while self.faults:
                yield self.up
            chosen = self.choose(queue) if queue else []
            if not chosen:
                shop.idle[self.name].append(woken := env.event())
                yield woken
                if self.faults:
                    shop.wake(self.name)
                continue
            for each in chosen:
                del queue[next(index for index, other in enumerate(queue) if other is each)]
            first = chosen[0][1]
            left = first.hours + (0 if first.product == self.product else self.row.setup)
            self.product = first.product
            while left > 0:
                while self.faults:
                    yield self.up
                began, self.is_working = env.now, True
                try:
                    yield env.timeout(left)
                    left = 0
                except simpy.Interrupt:
                    left -= env.now - began
                self.is_working = False
            for _, lot in chosen:
                lot.step += 1
                shop.move_on(lot)
            until_service -= 1
            if until_service == 0:
                until_service = 50
                self.fail()
                yield env.timeout(1)
                self.repair()

    def failures(self):
        while True:
            yield self.env.timeout(random.expovariate(1 / 200))
            self.fail()
            with self.shop.fitters.request() as request:
                yield request
                yield self.env.timeout(random.expovariate(1 / 3))
            self.repair()

    def fail(self):
        self.faults += 1
        if self.faults == 1:
            self.up, self.down_since = self.env.event(), self.env.now
            if self.is_working:
                self.process.interrupt()

    def repair(self):
        self.faults -= 1
        if self.faults == 0:
            self.down += self.env.now - self.down_since
            self.up.succeed()


class Shop:
    def __init__(self, tutorial, rows, routes, rate):
        self.env, self.rows, self.routes = environment(), rows, routes
        self.queues, self.idle = defaultdict(list), defaultdict(deque)
        self.flow_times, self.late = [], 0
        self.tools = [Tool(self, name) for name, row in rows.items() for _ in range(row.tools)]
        self.fitters = simpy.Resource(self.env, 1 + len(self.tools) // 40)
        self.env.process(self.releases(tutorial, rate))

    def releases(self, tutorial, rate):
        env, allowed = self.env, tutorial.ALLOWANCE * sum(row.hours for row in self.rows.values())
        while True:
            yield env.timeout(random.expovariate(rate))
            self.move_on(
                tutorial.Lot(random.randrange(tutorial.PRODUCTS), env.now, env.now + allowed)
            )

    def move_on(self, lot):
        route = self.routes[lot.product]
        if lot.step < len(route):
            name = route[lot.step]
            lot.hours = self.rows[name].hours * random.uniform(0.5, 1.5)
            bisect.insort(self.queues[name], (lot.due, lot), key=itemgetter(0))
            self.wake(name)
        else:
            self.flow_times.append(self.env.now - lot.released)
            self.late += self.env.now > lot.due

    def wake(self, name):
        if self.idle[name]:
            self.idle[name].popleft().succeed()


def job_shop(tutorial, table, duration):
    """By the earliest due date."""
    shop = Shop(tutorial, *table)
    shop.env.run(duration)
    up = 1 - fmean(tool.down for tool in shop.tools) / duration
    return {"flow_time": fmean(shop.flow_times), "tools_up": up}


def vehicles(tutorial, count, duration):
    env, times, lead_times, waits = environment(), tutorial.TIMES, [], []
    fleet, busy = simpy.FilterStore(env), defaultdict(float)
    fleet.items = [tutorial.Vehicle(number % 3 == 0) for number in range(count)]
    numbers = {vehicle: number for number, vehicle in enumerate(fleet.items)}
    slots = simpy.Resource(env, tutorial.SLOTS)
    infeed, packer = simpy.Resource(env), simpy.Resource(env)

    def orders():
        while True:
            yield env.timeout(random.expovariate(1 / tutorial.GAP))
            env.process(
                pallet(random.choice(tutorial.RACKS), random.random() < tutorial.SHARE_HEAVY)
            )

    def drive(vehicle, place):
        minutes = times[vehicle.place][place]
        yield env.timeout(minutes)
        vehicle.place, vehicle.charge = place, vehicle.charge - minutes

    def park(vehicle, taken):
        busy[vehicle] += env.now - taken
        fleet.put(vehicle)

    def recharge(vehicle, taken):
        yield from drive(vehicle, "d")
        yield env.timeout(tutorial.CHARGING)
        vehicle.charge = tutorial.BATTERY
        park(vehicle, taken)

    def pallet(rack, is_heavy):
        ordered = env.now
        fleet.items.sort(key=lambda vehicle: (times[vehicle.place][rack], numbers[vehicle]))
        vehicle = yield fleet.get(lambda vehicle: vehicle.is_strong or not is_heavy)
        waits.append((taken := env.now) - ordered)
        yield from drive(vehicle, rack)
        yield from drive(vehicle, "conveyor")
        yield (slot := slots.request())
        with infeed.request() as request:
            yield request
            yield env.timeout(tutorial.TRANSIT / tutorial.SLOTS)
        if vehicle.charge < 0.2 * tutorial.BATTERY:
            env.process(recharge(vehicle, taken))
        else:
            park(vehicle, taken)
        yield env.timeout(tutorial.TRANSIT)
        with packer.request() as request:
            yield request
            slots.release(slot)
            yield env.timeout(random.expovariate(1 / tutorial.PACKING))
        lead_times.append(env.now - ordered)

    env.process(orders())
    env.run(duration)
    return {"lead_time": fmean(lead_times), "busiest": max(busy.values()) / duration}
