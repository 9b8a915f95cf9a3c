"""The bakery of breakdowns.yaml, with the builder and then as low-level processes."""

import itertools

from cimba import flow, simpy

SEED = 5
MONTH = flow.time_to_seconds("4 weeks")
GAPS = {"dist": "uniform", "low": "5 min", "high": "18 min"}
BAKING = {"dist": "normal", "mean": "25 min", "std": "2 min"}
FAULTS = flow.BreakdownConfig(
    time_to_failure=flow.DistributionConfig(dist="gamma", shape=2, scale="3 h"),
    repair=flow.DistributionConfig(dist="uniform", low="10 min", high="30 min"),
)


def with_builder(events):
    app = (
        flow.SimulationContext("Bakery", random_seed=SEED)
        .add_resource("oven", current_cap=3)
        .add_breakdown("oven", FAULTS.time_to_failure, FAULTS.repair, work="interrupt")
        .add_service("baking", **BAKING)
        .add_arrival("trays", spawn="bake", **GAPS)
    )

    @app.task(service_id="baking", resource_id="oven", on_interrupt="restart")
    def bake(instance):
        return {"step": "baked"}

    return app.run(MONTH, events=events)


def tray(env, oven, sampler, instance):
    key, path = f"trays-{instance + 1}", "Bakery.service.baking"

    def publish(**value):
        env.publish_event(key, value, "bake", instance)

    env.stats.flow_started("trays")
    env.stats.task_queued("bake", instance)
    publish(path_id=path, status="queued")
    for attempt in itertools.count():
        with oven.request() as shelf:
            yield shelf
            publish(path_id=path, status="resumed" if attempt else "started")
            if not attempt:
                env.stats.task_started("bake", instance)
            try:
                yield env.timeout(sampler.sample(env.registry.get_config(path)))
                break
            except simpy.Interrupt as interrupt:
                publish(path_id=path, status="interrupted", cause=interrupt.cause)
                env.stats.task_interrupted("bake", instance)
    publish(step="baked")
    env.stats.task_finished("bake", instance)
    env.stats.flow_finished("trays")


def trays(env, oven, sampler):
    gaps = env.registry.get_config("Bakery.arrival.trays")
    for instance in itertools.count():
        yield env.timeout(sampler.sample(gaps))
        env.process(tray(env, oven, sampler, instance))


def with_processes(events):
    env, sampler = flow.DynamicRealtimeEnvironment(), flow.Sampler(seed=SEED)
    env.sinks.append(events)
    env.registry.register_sim_parameter(
        flow.SimParameter(
            sim_id="Bakery",
            arrival={"trays": flow.DistributionConfig(**GAPS)},
            service={"baking": flow.DistributionConfig(**BAKING)},
            resources={"oven": flow.CapacityConfig(current_cap=3)},
            breakdowns={"oven": FAULTS},
        )
    )
    oven = flow.DynamicResource(env, "Bakery", "oven")
    env.process(flow.run_breakdowns(env, oven, sampler))
    env.process(trays(env, oven, sampler))
    env.run(MONTH)
    return env.stats.summary()


def main():
    for build in with_builder, with_processes:
        availability = build(lambda record: None).resources["oven"]["availability"]
        print(f"{build.__name__}: availability {availability:.3f}; theory says {360 / 380:.3f}")


if __name__ == "__main__":
    main()
