"""One script for each feature of the engine. A crowd of processes runs it, round after round."""

import cimba.random as random
import cimba.sim as sim

RATES = sim.RateProfile({0: 1.0, 6: 3.0, 18: 0.5}, period=24)
ODDS = random.AliasSampler([0.01] * 100)


class Tag(sim.Struct):
    visits: int


class Crowd(sim.Model):
    script: sim.Param
    size: sim.Param
    rounds: sim.Param
    half: sim.Param
    fired: sim.State
    members: sim.Processes
    server: sim.Resource
    stack: sim.Resource = sim.lifo()
    pool: sim.Pool = sim.capacity("half")
    spare: sim.Pool = sim.capacity("half")
    staff: sim.Pool = sim.shifts({0: 3, 8: 5, 16: 1}, period=24)
    machine: sim.Resource = sim.breakdowns(time_to_failure=5.0, repair=1.0)
    tank: sim.Queue = 3
    fuel: sim.Queue = sim.continuous(2.5)
    shelf: sim.Store = 2
    depot: sim.Store
    lanes: sim.PQueues
    gate: sim.Condition
    samples: sim.Dataset
    alarm: sim.Event

    @sim.event(field="alarm")
    def ring(self, data):
        self.fired += 1

    @sim.process(copies="size", field="members")
    def member(self, number):
        for _ in range(self.rounds):
            yield from self.script(self, number)
            yield sim.hold(random.exponential())


def pause():
    return (yield sim.hold(random.exponential()))


def holds(env, number):
    yield sim.hold(1.0)


def resource(env, number):
    with env.server:
        yield env.server.acquire()
        yield from pause()


def lifo_with_timeouts(env, number):
    if (yield env.stack.acquire(timeout=5.0)) == sim.SUCCESS:
        yield from pause()
        env.stack.release()


def preemption(env, number):
    sim.set_priority(sim.current(), random.dice(0, 9))
    with env.pool:
        yield env.pool.preempt(2)
        _ = yield from pause()


def work_on_shifts(env, number):
    yield env.staff.work(random.exponential())


def work_with_breakdowns(env, number):
    yield env.machine.work(random.exponential())


def acquire_all(env, number):
    with env.pool, env.spare:
        yield sim.acquire_all({env.pool: 1, env.spare: 2})
        yield from pause()


def acquire_any(env, number):
    _, pool = yield sim.acquire_any([env.pool, env.spare])
    yield sim.hold(3.0)
    pool.release()


def queue(env, number):
    yield env.tank.get(2) if number % 2 else env.tank.put(2)


def continuous_queue(env, number):
    yield env.fuel.get(0.75) if number % 2 else env.fuel.put(0.75)


def bounded_store(env, number):
    yield env.shelf.get() if number % 2 else env.shelf.put(number)


def store_by_item(env, number):
    yield env.depot.put(number)
    yield env.depot.take(number)


def store_by_test(env, number):
    yield env.depot.put(number)
    yield env.depot.take(where=lambda item: item >= 0)


def priority_queue(env, number):
    entry = env.lanes[0].put(number, random.dice(0, 99))
    yield from pause()
    env.lanes[0].reprioritize(entry, random.dice(0, 99))
    env.lanes[0].cancel(entry)


def condition(env, number):
    if number == 0:
        env.gate.signal()
    _ = yield env.gate.wait_for(lambda: True, timeout=2.0)


def timers(env, number):
    me = sim.current()
    sim.timer_set(me, random.exponential(), 1)
    yield from pause()
    sim.timers_clear(me)


def interrupts(env, number):
    sim.interrupt(env.members[random.dice(0, env.size - 1)])
    yield from pause()


def events(env, number):
    event = env.alarm.schedule(10.0)
    event.reschedule(sim.now() + random.exponential())
    yield event.wait_event()


def spawn_and_join(env, number):
    yield sim.wait_process(sim.spawn(pause()))


def spawn_and_stop(env, number):
    child = sim.spawn(pause())
    Tag(child).visits += 1
    yield sim.hold(0.1)
    sim.despawn(child)


def polled_statistics(env, number):
    yield sim.hold(1.0)
    yield from queue(env, number)
    env.samples.add(env.tank.mean_level())
    env.samples.add(env.samples.mean() + env.samples.std())


def polled_lines(env, number):
    yield from resource(env, number)
    env.samples.add(env.server.line.length() + env.server.line.mean_length())


def draws(env, number):
    gap = RATES.gap() + random.lognormal(0, 0.5) + random.stream("other").weibull(1.5, 1)
    yield sim.hold(
        (gap + ODDS.sample() + random.poisson(3.0) + random.categorical([0.2, 0.8])) / 50
    )


SCRIPTS = [
    *(holds, resource, lifo_with_timeouts, preemption, work_on_shifts, work_with_breakdowns),
    *(acquire_all, acquire_any, queue, continuous_queue, bounded_store, store_by_item),
    *(store_by_test, priority_queue, condition, timers, interrupts, events, spawn_and_join),
    *(spawn_and_stop, polled_statistics, polled_lines, draws),
]


def play(name, size, rounds, compile=False):
    """Each of `size` processes runs the script of that name `rounds` times."""
    params = {"script": globals()[name], "size": size, "half": size // 2, "rounds": rounds}
    experiment = Crowd().experiment(duration=None, seed=1, **params)
    assert experiment.run(compile=compile) == 0, experiment.errors[0]
