"""The commonest forms of a call take a shortcut, and must do just what the other forms do."""

import numpy as np
import pytest

import cimba.random as random
import cimba.sim as sim


class Shop(sim.Model):
    script: sim.Param
    clerk: sim.Resource
    tools: sim.Pool = 3
    shelf: sim.Store
    lanes: sim.PQueues
    times: sim.Dataset

    @sim.process(copies=5)
    def customer(self):
        for _ in range(200):
            yield from self.script(self)

    @sim.collect
    def measure(self):
        return {"mean": self.times.mean(), "busy": self.tools.mean_in_use()}


def errand(shop):
    yield shop.clerk.work(0.25)


def briefly(shop):
    yield sim.hold(random.exponential(2.0))
    amount = random.dice(1, 3)
    if (yield shop.tools.acquire(amount, timeout=1.0)) == sim.SUCCESS:
        yield shop.shelf.put(sim.now())
        signal = yield shop.clerk.acquire(timeout=0.5)
        if signal == sim.SUCCESS:
            shop.clerk.release()
        shop.tools.release(amount)
        shop.times.add(sim.now() - (yield shop.shelf.take()))
    sim.spawn(errand(shop), priority=1)
    shop.lanes[0].put(amount)
    shop.times.add(float((yield shop.tools.work(0.5, timeout=0.1))))
    shop.times.add(float((yield shop.lanes[0].take(key=abs))))


def at_length(shop):
    yield sim.hold(delay=random.exponential(mean=2.0))
    amount = random.dice(np.int64(1), max=3)
    if (yield shop.tools.acquire(timeout=1.0, amount=amount)) == sim.SUCCESS:
        yield shop.shelf.put(item=sim.now())
        signal = yield shop.clerk.acquire(priority=None, timeout=0.5)
        if signal == sim.SUCCESS:
            shop.clerk.release()
        shop.tools.release(amount=amount)
        shop.times.add(value=sim.now() - (yield shop.shelf.take(timeout=None)))
    sim.spawn(errand(shop), None, 1)
    shop.lanes[0].put(amount)
    shop.times.add((yield shop.tools.work(0.5, 1, timeout=0.1)))
    shop.times.add((yield shop.lanes[0].take(key=abs, where=None)))


def test_the_form_of_a_call_changes_no_result():
    found = []
    for script in briefly, at_length:
        experiment = Shop().experiment(script=script, duration=None, seed=1)
        assert experiment.run(1) == 0
        found.append((experiment["mean"][0], experiment["busy"][0]))
    assert found[0] == found[1]
    assert 0 < found[0][1] < 3


@pytest.mark.parametrize("mean", [-1.0, float("nan"), float("inf")])
def test_a_shortcut_leaves_a_bad_argument_to_the_checks(mean):
    with pytest.raises(ValueError, match="mean must be"):
        random.exponential(mean)
