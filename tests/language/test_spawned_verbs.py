"""In a body without `yield`, `spawn(self.f())` tells a process from a function that makes one."""

import pytest
from harness import run

import cimba.sim as sim


class Yard(sim.Model):
    choice: sim.Param = ""
    crew: sim.Resource
    box: sim.Store
    tank: sim.Queue
    spawned_at: sim.Output
    ended: sim.Output

    @sim.process
    def supply(self):
        sim.hold(3)
        self.box.put("part")
        self.tank.put(1)

    @sim.process
    def main(self):
        process = sim.spawn(getattr(self, self.choice)())
        self.spawned_at = sim.now()
        sim.wait_process(process)
        self.ended = sim.now()

    def works(self):
        return self.crew.work(3)

    def takes(self):
        return self.box.take()

    def gets_through_a_variable(self):
        tank = self.tank
        return tank.get(1)

    def keeps_what_it_takes(self):
        item = self.box.take()
        return item.upper()

    def calls_a_helper(self):
        return self.works()

    def calls_one_that_holds(self):
        return self.pause(3) + 1

    def pause(self, delay):
        sim.hold(delay)
        return delay

    def works_after_a_spawn(self):
        sim.spawn(self.work(1))
        return self.crew.work(3)

    def work(self, delay):  # which has a verb's name
        yield sim.hold(delay)


@pytest.mark.parametrize(
    "choice",
    [
        "works",
        "takes",
        "gets_through_a_variable",
        "keeps_what_it_takes",
        "calls_a_helper",
        "calls_one_that_holds",
        "works_after_a_spawn",
    ],
)
def test_a_function_that_returns_what_a_verb_gives_is_the_process(choice):
    experiment = run(Yard(), choice=choice)
    assert (experiment["spawned_at"][0], experiment["ended"][0]) == (0, 3)


def test_a_function_that_makes_a_generator_still_runs_at_once():
    class Shop(sim.Model):
        orders: sim.Queue
        seen: sim.Output
        ended: sim.Output
        delays: dict = {"a": 2}

        @sim.process
        def main(self):
            process = sim.spawn(self.admit())
            self.seen = self.orders.level()
            sim.wait_process(process)
            sim.wait_process(sim.spawn(self.direct()))
            self.ended = sim.now()

        def admit(self):
            self.orders.put(1)
            return self.work(self.delays.get("a"))

        def direct(self):
            return sim.wait_process(sim.spawn(self.work(5)))

        def work(self, delay):
            yield sim.hold(delay)

    experiment = run(Shop())
    assert (experiment["seen"][0], experiment["ended"][0]) == (1, 7)
