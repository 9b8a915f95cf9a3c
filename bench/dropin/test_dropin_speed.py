"""cimba.simpy against SimPy, on the same source. Both must also give the same results."""

import tracemalloc

import dropin_adapters as adapters
import dropin_models as models
import pytest
import simpy
from dropin_crowds import CROWDS

import cimba.simpy

TYPICAL = [
    (models.bank, 20_000),
    (models.machine_shop, 200_000),
    (models.fuel_station, 15_000),
    (models.filter_store, 20_000),
    (models.many_processes, 10_000),
    (models.priority_queue, 10_000),
]
OTHERS = [
    (models.mm1_customers, 20_000),
    (models.priority_store, 20_000),
    (models.fork_join, 4_000),
    (models.tiny_runs, 5_000),
    (models.long_store, 100_000),
]
CUSTOMISED = [
    adapters.added_attributes,
    adapters.overridden_step_and_schedule,
    adapters.queue_read_at_each_step,
    adapters.wrapped_resource_methods,
    adapters.dictionaries_in_use,
    adapters.attribute_hooks,
    adapters.counter_on_the_class,
    adapters.fraction_times,
]


@pytest.fixture
def compare(race):
    def compare(group, name, model, size, *options, **targets):
        results = {}

        def on(library):
            return lambda: results.update({library: model(library, size, *options)})

        race(f"cimba.simpy: {group}", name, on(cimba.simpy), on(simpy), jobs=size, **targets)
        assert results[cimba.simpy] == results[simpy]

    return compare


def test_mm1(compare):
    compare("M/M/1", "mm1", models.mm1, 100_000, target=5)


@pytest.mark.parametrize(("model", "size"), TYPICAL)
def test_typical(compare, model, size):
    compare("typical models", model.__name__, model, size, mean_target=4)


@pytest.mark.parametrize(("model", "size"), OTHERS)
def test_other(compare, model, size):
    compare("other models", model.__name__, model, size)


@pytest.mark.parametrize("name", CROWDS)
def test_long_list(compare, name):
    compare("lists of 5,000", name, CROWDS[name], 5_000, target=1)


@pytest.mark.parametrize("adapter", CUSTOMISED)
def test_customised(compare, adapter):
    compare("subclassed", adapter.__name__, models.mm1_customers, 10_000, adapter, target=1)


@pytest.mark.parametrize(
    ("model", "size"),
    [(models.many_processes, 2_000), (models.priority_queue, 3_000), (models.long_store, 10_000)],
)
def test_memory(record, model, size):
    def peak(library):
        tracemalloc.start()
        model(library, size)
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return peak

    share = peak(cimba.simpy) / peak(simpy)
    record("cimba.simpy: peak memory", model.__name__, f"{share:.0%} of SimPy's", share <= 1)
