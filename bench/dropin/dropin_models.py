"""SimPy models. Each takes the library to run on and a size, and returns its results."""

import random


def mm1(simpy, jobs):
    """M/M/1 at 90% load, with a store of arrival times."""
    draw = random.Random(1).expovariate
    env = simpy.Environment()
    line = simpy.Store(env)
    total = 0.0

    def arrivals():
        for _ in range(jobs):
            yield env.timeout(draw(0.9))
            yield line.put(env.now)

    def server():
        nonlocal total
        while True:
            arrived = yield line.get()
            yield env.timeout(draw(1.0))
            total += env.now - arrived

    env.process(arrivals())
    env.process(server())
    env.run()
    return total, env.now


def mm1_customers(simpy, jobs, adapt=lambda simpy: (simpy.Environment, simpy.Resource)):
    """M/M/1 at 90% load, with a process for each customer."""
    draw = random.Random(1).expovariate
    make_environment, make_resource = adapt(simpy)
    env = make_environment()
    server = make_resource(env)
    total = 0.0

    def customer():
        nonlocal total
        arrived = env.now
        with server.request() as request:
            yield request
            yield env.timeout(draw(1.0))
        total += env.now - arrived

    def arrivals():
        for _ in range(jobs):
            yield env.timeout(draw(0.9))
            env.process(customer())

    env.process(arrivals())
    env.run()
    return total, env.now


def bank(simpy, customers):
    """Three tellers, and customers who leave when their patience runs out."""
    rng = random.Random(2)
    env = simpy.Environment()
    tellers = simpy.Resource(env, capacity=3)
    waits = []

    def customer():
        arrived = env.now
        with tellers.request() as turn:
            outcome = yield turn | env.timeout(rng.uniform(1, 3))
            if turn in outcome:
                waits.append(env.now - arrived)
                yield env.timeout(rng.expovariate(1 / 3))

    def door():
        for _ in range(customers):
            env.process(customer())
            yield env.timeout(rng.expovariate(1.0))

    env.process(door())
    env.run()
    return len(waits), sum(waits)


def machine_shop(simpy, minutes):
    """Ten machines whose breakdowns take the mechanic away from other work."""
    rng = random.Random(3)
    env = simpy.Environment()
    mechanic = simpy.PreemptiveResource(env)
    parts, broken = [0] * 10, [False] * 10

    def machine(number):
        while True:
            remaining = rng.uniform(8, 12)
            while remaining:
                started = env.now
                try:
                    yield env.timeout(remaining)
                    remaining = 0
                except simpy.Interrupt:
                    remaining -= env.now - started
                    broken[number] = True
                    with mechanic.request(priority=1) as visit:
                        yield visit
                        yield env.timeout(20)
                    broken[number] = False
            parts[number] += 1

    def wear(number, process):
        while True:
            yield env.timeout(rng.expovariate(1 / 300))
            if not broken[number]:
                process.interrupt()

    def chores():
        while True:
            with mechanic.request(priority=2) as turn:
                try:
                    yield turn
                    yield env.timeout(30)
                except simpy.Interrupt:
                    pass

    for number in range(10):
        env.process(wear(number, env.process(machine(number))))
    env.process(chores())
    env.run(until=minutes)
    return parts


def fuel_station(simpy, cars):
    """Two pumps on one tank, which a lorry refills when it runs low."""
    rng = random.Random(4)
    env = simpy.Environment()
    pumps = simpy.Resource(env, 2)
    tank = simpy.Container(env, 400, init=400)
    served = []

    def car():
        litres = rng.uniform(20, 45)
        with pumps.request() as pump:
            yield pump
            yield tank.get(litres)
            yield env.timeout(litres / 2)
        served.append(env.now)

    def lorry():
        yield env.timeout(200)
        yield tank.put(399 - tank.level)

    def attendant():
        while len(served) < cars:
            if tank.level < 100:
                yield env.process(lorry())
            yield env.timeout(30)

    def road():
        for _ in range(cars):
            yield env.timeout(rng.uniform(30, 150))
            env.process(car())

    env.process(attendant())
    env.process(road())
    env.run()
    return sum(served), tank.level


def filter_store(simpy, loans):
    """Twenty workers who each borrow one kind of tool from a rack of ten."""
    rng = random.Random(5)
    env = simpy.Environment()
    rack = simpy.FilterStore(env)
    rack.items = [(number % 5, number) for number in range(10)]

    def worker(kind):
        for _ in range(loans // 20):
            tool = yield rack.get(lambda tool: tool[0] == kind)
            yield env.timeout(rng.expovariate(1.0))
            yield rack.put(tool)
            yield env.timeout(rng.expovariate(0.8))

    for number in range(20):
        env.process(worker(number % 5))
    env.run()
    return env.now, rack.items


def many_processes(simpy, processes, holds=20):
    """Processes that only wait."""
    draw = random.Random(6).expovariate
    env = simpy.Environment()

    def sleeper():
        for _ in range(holds):
            yield env.timeout(draw(1.0))

    for _ in range(processes):
        env.process(sleeper())
    env.run()
    return env.now


def priority_queue(simpy, length, watched=False):
    """A PriorityResource whose queue starts this long. A watcher reads it at each departure."""
    rng = random.Random(7)
    env = simpy.Environment()
    desk = simpy.PriorityResource(env)
    order = []

    def applicant(number):
        with desk.request(priority=rng.randrange(100)) as turn:
            yield turn
            yield env.timeout(1)
            order.append(len(desk.queue) if watched else number)

    for number in range(length):
        env.process(applicant(number))
    env.run()
    return order


def long_store(simpy, length):
    """A store that is filled and then emptied."""
    env = simpy.Environment()
    shelf = simpy.Store(env)

    def stock_and_clear():
        total = 0
        for number in range(length):
            yield shelf.put(number)
        for place in range(length):
            total += place * (yield shelf.get())
        return total

    return env.run(env.process(stock_and_clear()))


def priority_store(simpy, jobs):
    """Jobs of random urgency, on an integer clock."""
    rng = random.Random(8)
    env = simpy.Environment()
    inbox = simpy.PriorityStore(env, capacity=50)
    done = []

    def sender():
        for number in range(jobs):
            yield inbox.put(simpy.PriorityItem(int(rng.random() * 5), number))
            yield env.timeout(1)

    def reader():
        while True:
            done.append((yield inbox.get()).item)
            yield env.timeout(2)

    env.process(sender())
    env.process(reader())
    env.run()
    return done


def fork_join(simpy, rounds):
    """Eight tasks at a time, joined by a condition and announced by a shared event."""
    rng = random.Random(9)
    env = simpy.Environment()
    bell = env.event()

    def task():
        yield env.timeout(rng.random())
        return env.now

    def listener():
        while True:
            yield bell

    def leader():
        nonlocal bell
        total = 0.0
        for _ in range(rounds):
            results = yield env.all_of([env.process(task()) for _ in range(8)])
            total += sum(results.values())
            bell.succeed()
            bell = env.event()
        return total

    for _ in range(8):
        env.process(listener())
    return env.run(env.process(leader()))


def tiny_runs(simpy, runs):
    """Many runs of ten events each."""
    total = 0

    def user(env, resource):
        with resource.request() as request:
            yield request
            yield env.timeout(1)

    for _ in range(runs):
        env = simpy.Environment()
        resource = simpy.Resource(env)
        env.process(user(env, resource))
        env.process(user(env, resource))
        env.run(until=5)
        total += env.now
    return total
