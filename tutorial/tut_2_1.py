"""Mice wait for cheese, rats snatch it, and a cat interrupts both. No cube goes missing."""

import common

import cimba.random as random
import cimba.sim as sim

TALLIES = ("grabbed", "stolen", "preempted", "interrupted")


class Rodents(sim.Component):
    """Each rodent keeps its own count of the cubes it holds, to check against the pool's."""

    number: sim.Const[int]
    appetite: sim.Const[tuple[int, int]]
    rank: sim.Const[tuple[int, int]]
    grabbed: sim.Counter  # cubes
    stolen: sim.Counter
    preempted: sim.Counter  # waits
    interrupted: sim.Counter
    rodent: sim.Processes

    @sim.process(copies="number")
    def rodent(self, env):
        cubes = 0
        while True:
            amount = random.dice(*self.appetite)
            sim.set_priority(sim.current(), random.dice(*self.rank))
            signal = yield self.grab(env.cheese, amount)
            if signal == sim.SUCCESS:
                self.grabbed.add(amount)
                cubes += amount
            cubes = self.take_stock(env, signal, cubes)

            cubes = self.take_stock(env, (yield sim.hold(random.exponential(1.0))), cubes)
            if cubes > 1:
                dropped = random.dice(1, cubes)
                env.cheese.release(dropped)
                cubes -= dropped
            cubes = self.take_stock(env, (yield sim.hold(random.exponential(1.0))), cubes)

    def take_stock(self, env, signal, cubes):
        """The cubes that are left after a wait that ended with `signal`."""
        if signal == sim.PREEMPTED:
            self.preempted.add()
            self.stolen.add(cubes)
            cubes = 0
        elif signal == sim.INTERRUPTED:
            self.interrupted.add()
        if cubes != env.cheese.held():
            env.accounting_errors.add()
        return cubes


class Mice(Rodents):
    def grab(self, cheese, amount):
        return cheese.acquire(amount)


class Rats(Rodents):
    def grab(self, cheese, amount):
        return cheese.preempt(amount)


class Pantry(sim.Model):
    in_use: sim.Output
    chases: sim.Counter
    accounting_errors: sim.Counter
    cheese: sim.Pool = 20
    mice: Mice = Mice(number=5, appetite=(1, 5), rank=(-10, 10))
    rats: Rats = Rats(number=2, appetite=(3, 10), rank=(-5, 15))

    @sim.process
    def cat(self):
        prey = [*self.mice.rodent, *self.rats.rodent]
        while True:
            yield sim.hold(random.exponential(5.0))
            awake = True
            while awake:
                yield sim.hold(random.exponential(1.0))
                sim.interrupt(prey[random.dice(0, len(prey) - 1)])
                self.chases.add()
                awake = random.bernoulli(0.5)

    @sim.collect
    def measure(self):
        self.in_use = self.cheese.mean_in_use()


def main(argv=None):
    options = common.parser(__doc__, replications=10, duration=1e5).parse_args(argv)
    experiment = common.run(Pantry(), options)
    print("Per trial", *(f"{tally:>12}" for tally in TALLIES))
    for kind in ("mice", "rats"):
        print(f"{kind:9}", *(f"{experiment[f'{kind}__{each}'].mean():12.0f}" for each in TALLIES))
    print(f"Chases by the cat: {experiment['chases'].mean():.0f}")
    print(f"Cubes in use: {experiment['in_use'].mean():.2f} of 20")
    print(f"Accounting errors: {experiment['accounting_errors'].sum()}")
    return experiment


if __name__ == "__main__":
    main()
