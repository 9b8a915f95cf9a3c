"""Vehicles on a network, and a conveyor: how many vehicles does a warehouse need?

Time is in minutes. A pallet calls the nearest free vehicle that can lift it, and rides to a
conveyor on which pallets accumulate before a packer. A vehicle with a low battery charges before
its next job.
"""

from dataclasses import dataclass

import common

import cimba.random as random
import cimba.sim as sim

AISLES = {  # minutes, either way
    ("conveyor", "a"): 1.0,
    ("a", "b"): 1.5,
    ("b", "c"): 1.0,
    ("conveyor", "d"): 2.0,
    ("d", "c"): 1.5,
    ("a", "d"): 1.0,
}
RACKS = "abcd"
GAP, SHARE_HEAVY = 2.5, 0.2  # between pallets; and those that only every third vehicle can lift
BATTERY, CHARGING = 60.0, 15.0  # minutes of driving, and to charge
SLOTS, TRANSIT, PACKING = 4, 2.0, 1.8  # the conveyor's room and time; the packer's mean time


def shortest_times(aisles):
    """Between each two places, by Floyd and Warshall's method."""
    places = sorted({place for ends in aisles for place in ends})
    times = {a: {b: 0.0 if a == b else float("inf") for b in places} for a in places}
    for (a, b), minutes in aisles.items():
        times[a][b] = times[b][a] = minutes
    for via in places:
        for a in places:
            for b in places:
                times[a][b] = min(times[a][b], times[a][via] + times[via][b])
    return times


TIMES = shortest_times(AISLES)


@dataclass(eq=False)
class Vehicle:
    is_strong: bool
    place: str = "conveyor"
    charge: float = BATTERY


class Warehouse(sim.Model):
    vehicles: sim.Param = 4
    fleet: sim.Pool
    slots: sim.Pool = SLOTS
    infeed: sim.Resource
    packer: sim.Resource
    lead_times: sim.Dataset

    def __init__(self):
        self.fleet = sim.units([Vehicle(number % 3 == 0) for number in range(self.vehicles)])

    @sim.process
    def orders(self):
        while True:
            yield sim.hold(random.exponential(GAP))
            sim.spawn(self.pallet(RACKS[random.dice(0, 3)], random.bernoulli(SHARE_HEAVY)))

    def pallet(self, rack, is_heavy):
        ordered = sim.now()
        yield self.fleet.acquire(
            where=lambda vehicle: vehicle.is_strong or not is_heavy,
            key=lambda vehicle: TIMES[vehicle.place][rack],
        )
        vehicle = self.fleet.unit()
        yield from self.drive(vehicle, rack)
        yield from self.drive(vehicle, "conveyor")
        yield self.slots.acquire()  # a full conveyor keeps the vehicle waiting
        yield self.infeed.work(TRANSIT / SLOTS)  # and pallets go on one slot apart
        if vehicle.charge < 0.2 * BATTERY:
            self.fleet.hand_over(sim.spawn(self.recharge(vehicle)))
        else:
            self.fleet.release()
        yield sim.hold(TRANSIT)
        yield self.packer.acquire()
        self.slots.release()
        yield self.packer.work(random.exponential(PACKING))
        self.packer.release()
        self.lead_times.add(sim.now() - ordered)

    def drive(self, vehicle, place):
        minutes = TIMES[vehicle.place][place]
        yield sim.hold(minutes)
        vehicle.place, vehicle.charge = place, vehicle.charge - minutes

    def recharge(self, vehicle):
        yield from self.drive(vehicle, "d")
        yield sim.hold(CHARGING)
        vehicle.charge = BATTERY
        self.fleet.release()

    @sim.collect
    def measure(self):
        busy = [unit.utilization() for unit in self.fleet.members()]
        return {
            "lead_time": self.lead_times.mean(),
            "wait_for_vehicle": self.fleet.line.waits().mean(),
            "busiest": max(busy),
            "idlest": min(busy),
        }


def main(argv=None):
    options = common.parser(__doc__, replications=10, duration=20_000, warmup=500).parse_args(argv)
    experiment = common.run(Warehouse(), options, vehicles=[4, 5, 7])
    print(experiment)
    return experiment


if __name__ == "__main__":
    main()
