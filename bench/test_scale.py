"""Time and memory grow no faster than the job. Each size runs in an interpreter of its own."""

import models
import pytest
import scale_models
import simpy_twins
from programs import numbers_printed_by

from cimba._engine._events import _keep_plain_heap

GROUP = "Scale"
SCRIPT = """
import scale_models
started = time.perf_counter()
scale_models.{name}({size})
print(time.perf_counter() - started, peak_megabytes())
"""


def measure(name, size):
    seconds, megabytes = numbers_printed_by(SCRIPT.format(name=name, size=size))
    return seconds / size * 1e9, megabytes


@pytest.mark.parametrize(
    "name, size, most_megabytes",
    [
        ("live_processes", 1_000_000, 600),
        ("long_line", 1_000_000, None),
        ("long_store", 1_000_000, None),
        ("long_priority_queue", 1_000_000, None),
        ("takers_of_particular_items", 200_000, None),
        ("items_taken_by_value", 200_000, None),
        ("pairs_of_filter_and_item", 5_000_000, None),
        ("readers_of_waits", 200_000, None),
        ("choices_of_server", 500, None),
        ("joint_requests_in_line", 200_000, None),
        ("running_quantiles", 200_000, None),
        ("cancelled_timers", 1_000_000, None),
        ("passing_customers", 50_000_000, 200),
    ],
)
def test_growth(record, name, size, most_megabytes):
    (small, _), (large, megabytes) = measure(name, size // 10), measure(name, size)
    figure = f"{large:,.0f} ns each ({small:,.0f} at a tenth), {megabytes:,.0f} MB"
    met = large < 3 * small and megabytes <= (most_megabytes or megabytes)
    record(GROUP, f"{size:,} {name.replace('_', ' ')}", figure, met)


@pytest.mark.parametrize("name", ["components", "components_made_in_init"])
def test_ten_times_the_components(record, name):
    small, large = (min(measure(name, size)[0] for _ in range(5)) for size in (1000, 10_000))
    figure = f"{large:,.0f} ns each: {10 * large / small:.1f}x the time of 1,000, target 12x"
    record(GROUP, f"10,000 {name.replace('_', ' ')}", figure, large <= 1.2 * small)


def test_a_million_processes_beside_simpy(race):
    sizes = 3_000_000, 1_000_000
    ours, peer = (lambda: models.holding(*sizes)), (lambda: simpy_twins.holding(*sizes))
    race(GROUP, "1,000,000 processes that hold", ours, peer, target=5, jobs=sizes[0], rounds=1)


@pytest.mark.parametrize(
    "name", ["cancelled_timers", "timers_cancelled_later", "periodic_bursts", "shuffled_bursts"]
)
def test_the_wheel_beside_the_plain_heap(race, name):
    """These suit a wheel of time slots least. The peer is the same engine without its wheel."""
    model, count = getattr(scale_models, name), 1_000_000
    ours, peer = (lambda: model(count)), (lambda: model(count, _keep_plain_heap))
    label = f"{count:,} {name.replace('_', ' ')}"
    race("The calendar against its heap alone", label, ours, peer, target=1, jobs=count, rounds=7)
