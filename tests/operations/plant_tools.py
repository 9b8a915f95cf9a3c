"""What the short scripts of a plant's rules share."""

from harness import Notes, failure, run

import cimba.sim as sim

OK, PREEMPTED = sim.SUCCESS, sim.PREEMPTED


def declared(cls, declaration, script, **window):
    """Run `script(entity)` on an entity that is so declared. It must reach its end."""
    ended = Notes()

    class Plant(sim.Model):
        crew: sim.Pool = 1
        entity: cls = declaration

        @sim.process
        def main(self):
            yield from script(self.entity)
            ended.append(True)

    experiment = run(Plant, **window)
    assert ended
    return experiment


def refusal(model):
    try:
        return failure(model)
    except TypeError as error:
        return str(error)


def after(delay, function, *arguments):
    def caller():
        yield sim.hold(delay)
        function(*arguments)

    sim.spawn(caller())


def worker(entity, duration, ends, **terms):
    ends.append(((yield entity.work(duration, **terms)), sim.now()))
