"""The extension as its users see it."""

import gc

import numpy as np
import pytest
import tenshape_example as example
from numpy.testing import assert_allclose, assert_array_equal


@pytest.fixture
def points():
    return np.random.default_rng(0).normal(size=(5, 3))


def test_typed_functions_agree_with_numpy(points):
    before = points.copy()
    assert_allclose(example.centred(points), points - points.mean(0))
    assert_allclose(example.forces(points), -4 * (points**2).sum(1, keepdims=True) * points)
    assert_array_equal(points, before)
    assert example.centred(np.zeros((0, 3))).shape == (0, 3)


@pytest.mark.parametrize(
    ("argument", "error", "message"),
    [
        (np.zeros((4, 2)), ValueError, r"expected shape \[Batch, 3\], found \[4, 2\]"),
        (np.zeros(3), ValueError, r"expected shape \[Batch, 3\], found \[3\]"),
        (np.zeros((1,) * 9), ValueError, "rank 9"),
        (np.zeros((4, 3), "f4"), TypeError, "expected dtype float64, found float32"),
        (np.zeros((4, 3), "i2"), TypeError, "expected dtype float64, found int16"),
        (np.zeros((4, 3), object), TypeError, "expected dtype float64, found object"),
        (np.zeros((4, 3), "f4,f4"), TypeError, "expected dtype float64, found .*f0"),
        ([[1.0, 2.0, 3.0]], TypeError, "expected a NumPy array or a DLPack tensor, found list"),
        (np.float64(1), TypeError, "found numpy.float64"),
    ],
)
def test_a_wrong_argument_names_what_was_expected_and_found(argument, error, message):
    with pytest.raises(error, match=message):
        example.centred(argument)


def test_an_explicit_call_writes_to_the_callers_array(points):
    expected = points.copy()
    expected[::-2] /= np.linalg.norm(points[::-2], axis=1, keepdims=True)
    example.normalize_(points[::-2])
    assert_allclose(points, expected)


def test_each_side_sees_the_others_writes():
    particles = example.Particles(2)
    positions = particles.numpy()
    positions[0] = [2, 4, 6]
    assert_array_equal(particles.centre(), [1, 2, 3])

    particles.shift(positions[0])
    assert_array_equal(positions, [[4, 8, 12], [2, 4, 6]])
    assert particles.numpy().ctypes.data == np.from_dlpack(particles.dlpack()).ctypes.data == positions.ctypes.data

    del particles
    gc.collect()
    _reuse_freed_memory = [example.Particles(2) for _ in range(100)]
    assert_array_equal(positions, [[4, 8, 12], [2, 4, 6]])


def test_errors_become_exceptions():
    with pytest.raises(MemoryError):
        example.Particles(2**50)
