"""The draws that we make without NumPy's functions agree with NumPy, or with theory."""

import numpy as np
import pytest
from harness import SCALE
from scipy import stats

import cimba.random as random
from cimba._experiment._positions import restore_streams, save_streams

pytestmark = pytest.mark.plain_only


def numpy_twin():
    """A NumPy generator in the main stream's state."""
    random.seed(7)
    bits = np.random.SFC64()
    bits.state = save_streams()[0][2]
    return np.random.Generator(bits)


@pytest.mark.parametrize("sides", [1, 2, 6, 3 * 2**30, 2**32 - 1, 2**32, 2**40])
def test_uniforms_and_dice_are_numpys(sides):
    twin = numpy_twin()
    for _ in range(500):
        assert random.dice(-2, sides - 3) == twin.integers(-2, sides - 2)
        assert random.uniform() == twin.random()


def test_poisson_counts_are_numpys():
    twin = numpy_twin()
    for mean in [0, 0.01, 1.5, 1.5, 9.99, 10, 400] * 500:
        assert random.poisson(mean) == twin.poisson(mean)


def test_normals_are_numpys():
    twin, count = numpy_twin(), 200_000 * SCALE
    draws = np.array([random.normal() for _ in range(count)])
    assert draws.min() < -3.7 and draws.max() > 3.7  # both tails
    np.testing.assert_allclose(draws, twin.standard_normal(count), rtol=1e-11)


def test_exponentials_are_numpys_in_reversed_blocks():
    twin, blocks = numpy_twin(), 6000 * SCALE
    draws = np.array([random.exponential() for _ in range(32 * blocks)]).reshape(blocks, 32)
    assert draws.max() > 7.7  # the tail
    np.testing.assert_allclose(draws[:, ::-1], twin.standard_exponential((blocks, 32)), rtol=1e-11)


@pytest.mark.parametrize("shape", [1.0001, 1.3, 2.0, 5.0, 1e6])
def test_gamma_variates_closely(shape):
    random.seed(1)
    draws = [random.gamma(shape) for _ in range(400_000 * SCALE)]
    assert stats.kstest(draws, stats.gamma(shape).cdf).pvalue > 1e-4


def test_restoring_a_stream_restores_what_it_drew_ahead():
    random.seed(1)
    random.gamma(2.0)
    saved = save_streams()
    expected = [random.gamma(2.0) for _ in range(50)]
    restore_streams(saved)
    assert [random.gamma(2.0) for _ in range(50)] == expected
