"""The print shop of interruptions.yaml, with the builder and then as low-level processes."""

import itertools

from cimba import flow, simpy

SEED = 11
DAY = 8 * 3600
PRINTING = {"dist": "triangular", "low": "3 min", "mode": "5 min", "high": "10 min"}
ORDERS = {"standard": (0.0016, 1), "express": (0.0005, 0)}  # rate and rank
PRESSES = "PrintShop.resources.press.current_cap"


def with_builder(events):
    app = flow.SimulationContext("PrintShop", random_seed=SEED)
    app.add_resource("press", queue="priority", preempt=True).add_service("printing", **PRINTING)
    for name, (rate, rank) in ORDERS.items():
        app.add_arrival(
            name, "exponential", rate=rate, spawn="print_order", attributes={"rank": rank}
        )
    app.add_step("120 min", PRESSES, 0).add_step("130 min", PRESSES, 1)
    app.add_step("120 min", interrupt={"task": "print_order", "cause": "fire drill"})

    @app.task("printing", "press", priority="attr.rank")
    def print_order(instance, entity):
        return {"step": "printed", "rank": entity.attributes["rank"]}

    return app.run(DAY, events=events)


class PrintShop:
    def __init__(self):
        self.env = flow.DynamicRealtimeEnvironment()
        self.env.registry.register_sim_parameter(
            flow.SimParameter(
                sim_id="PrintShop",
                arrival={
                    name: flow.DistributionConfig(dist="exponential", rate=rate)
                    for name, (rate, _) in ORDERS.items()
                },
                service={"printing": flow.DistributionConfig(**PRINTING)},
                resources={"press": flow.CapacityConfig(current_cap=1)},
            )
        )
        self.press = flow.DynamicResource(self.env, "PrintShop", "press", "priority", preempt=True)
        self.sampler = flow.Sampler(seed=SEED)
        self.instances = itertools.count()
        self.keys = {}  # of the orders in the shop, by process

    def draw(self, name):
        return self.sampler.sample(self.env.registry.get_config(f"PrintShop.{name}"))

    def arrivals(self, name, rank):
        for number in itertools.count(1):
            yield self.env.timeout(self.draw(f"arrival.{name}"))
            self.keys[self.env.process(self.order(name, rank))] = f"{name}-{number}"

    def order(self, name, rank):
        env, instance = self.env, next(self.instances)
        key = self.keys[env.active_process]

        def announce(status, **details):
            value = {"path_id": "PrintShop.service.printing", "status": status, **details}
            env.publish_event(key, value, "print_order", instance)

        env.stats.flow_started(name)
        env.stats.task_queued("print_order", instance)
        announce("queued")
        left = None
        while True:
            with self.press.request(rank) as request:
                try:
                    yield request
                    announce("started" if left is None else "resumed")
                    if left is None:
                        env.stats.task_started("print_order", instance)
                        left = self.draw("service.printing")
                    yield env.timeout(left)
                    break
                except simpy.Interrupt as interrupt:
                    if request.processed:
                        left -= env.now - request.usage_since
                    self.report(interrupt.cause, instance, announce)
        env.publish_event(key, {"step": "printed", "rank": rank}, "print_order", instance)
        env.stats.task_finished("print_order", instance)
        env.stats.flow_finished(name)
        del self.keys[env.active_process]

    def report(self, cause, instance, announce):
        preempted = isinstance(cause, flow.Preempted)
        self.env.stats.task_interrupted("print_order", instance, preempted)
        if preempted:
            winner, since = self.keys[cause.by], cause.usage_since
            announce("preempted", resource="press", preempted_by=winner, usage_since=since)
        else:
            announce("interrupted", cause=cause)

    def fire_drill(self):
        yield self.env.timeout(120 * 60)
        self.env.registry.update(PRESSES, 0)
        for process in self.keys:
            process.interrupt("fire drill")
        yield self.env.timeout(10 * 60)
        self.env.registry.update(PRESSES, 1)


def with_processes(events):
    shop = PrintShop()
    shop.env.sinks.append(events)
    for name, (_, rank) in ORDERS.items():
        shop.env.process(shop.arrivals(name, rank))
    shop.env.process(shop.fire_drill())
    shop.env.run(DAY)
    return shop.env.stats.summary()


def main():
    for build in with_builder, with_processes:
        records = []
        summary = build(records.append)
        print(f"{build.__name__}: {len(records)} events\n\n{summary}\n")


if __name__ == "__main__":
    main()
