"""Each feature of the engine through each interface, with few processes and with many."""

import inspect
import timeit

import feature_models
import pytest

GROUP = "Features: ns a round with 10 / 1,000 / 10,000 processes"
SIZES = 10, 1000, 10_000
ROUNDS = 100_000
MOST_GROWTH = 5  # what caches may cost; a cost in proportion to the crowd would be hundreds


@pytest.fixture(scope="module")
def forms(both_forms):
    return both_forms("features", inspect.getsource(feature_models))


def costs(form, name, compile):
    def cost(size):
        def play():
            form.play(name, size, ROUNDS // size, compile)

        return min(timeit.repeat(play, "gc.enable()", number=1, repeat=2)) / ROUNDS * 1e9

    form.play(name, SIZES[0], 1, compile)
    return [cost(size) for size in SIZES]


@pytest.mark.parametrize("name", [script.__name__ for script in feature_models.SCRIPTS])
def test_feature(record, forms, name):
    with_yield, yield_free = forms
    ways = {
        "yield": costs(with_yield, name, False),
        "yield-free": costs(yield_free, name, False),
        "compiled": costs(yield_free, name, True),
    }
    figure = "   ".join(f"{way} " + "/".join(f"{ns:.0f}" for ns in ways[way]) for way in ways)
    met = all(each[-1] < MOST_GROWTH * each[0] for each in ways.values())
    record(GROUP, name.replace("_", " "), figure, met)
