"""SimPy models in which one list grows to a given size. Each returns its results."""

import random
from functools import partial


def visitors(simpy, size, kind, share=0, priority=None, reneging=False):
    """All ask at once for a resource that has one slot, and more for a `share` of them."""
    draw = random.Random(1).random
    env = simpy.Environment()
    desk = getattr(simpy, kind)(env, 1 + int(share * size))
    total = 0

    def visitor():
        nonlocal total
        with desk.request(priority(draw())) if priority else desk.request() as turn:
            try:
                yield turn | env.timeout(draw() * size / 4) if reneging else turn
                if turn.triggered:
                    yield env.timeout(draw())
                    total += env.now
            except simpy.Interrupt:
                total += 1

    for _ in range(size):
        env.process(visitor())
    env.run()
    return total


def shared_event(simpy, size):
    """All wait for one event, and give up in a random order."""
    draw = random.Random(1).random
    env = simpy.Environment()
    alarm = env.event()
    for _ in range(size):
        alarm | env.timeout(draw())
    env.run()
    return env.now, alarm.callbacks


def joined(simpy, size):
    """One condition over all, each of whose values is looked up."""
    env = simpy.Environment()
    parts = [env.timeout(number % 7, number) for number in range(size)]
    values = env.run(env.all_of(parts))
    return sum(values[part] for part in parts)


def filtered(simpy, size):
    """A filter store is emptied of all but its first item."""
    env = simpy.Environment()
    shelf = simpy.FilterStore(env)
    for number in range(size):
        shelf.put(number)
    return sum(shelf.get(bool).value for _ in range(size - 1))


CROWDS = {
    "queue": partial(visitors, kind="Resource"),
    "queue with reneging": partial(visitors, kind="Resource", reneging=True),
    "many slots": partial(visitors, kind="Resource", share=0.5),
    "priority queue": partial(visitors, kind="PriorityResource", priority=float),
    "tuples as priorities": partial(visitors, kind="PriorityResource", priority=lambda x: (1, x)),
    "preemption, many slots": partial(
        visitors, kind="PreemptiveResource", share=0.25, priority=float
    ),
    "shared event": shared_event,
    "large condition": joined,
    "filter store": filtered,
}
