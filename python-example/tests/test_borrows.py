"""Tensors and rust-numpy's borrows, which other extensions take, never alias."""

from collections.abc import Callable

import numpy as np
import pytest
import tenshape_example as example
from tenshape_example import probes

Held = probes.Held
SHARERS = [Held.from_numpy, Held.from_dlpack]


def is_lent(borrow: Callable[..., None], array: np.ndarray) -> bool:
    try:
        borrow(array, lambda: None)
    except TypeError as error:
        assert "already borrowed" in str(error)
        return False
    return True


def allowed(array: np.ndarray) -> str:
    """What rust-numpy would lend the array for."""
    return "r" * is_lent(probes.while_read, array) + "w" * is_lent(probes.while_written, array)


@pytest.fixture
def view(layout: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    return layout(np.zeros((2, 3, 4)))


@pytest.mark.parametrize("share", SHARERS)
def test_a_lent_array_is_not_shared(share: Callable[..., object], view: np.ndarray) -> None:
    for borrow in probes.while_read, probes.while_written:
        with pytest.raises(ValueError, match=r"from_\w+: the array is already borrowed"):
            borrow(view, lambda: share(view))
    assert allowed(view) == "rw"


def test_an_argument_may_be_read_by_others_but_not_written(view: np.ndarray) -> None:
    probes.while_read(view, lambda: Held(view))
    with pytest.raises(ValueError, match="already borrowed"):
        probes.while_written(view, lambda: Held(view))
    held = Held(view)
    assert allowed(view) == "r"
    # The write moves it to memory of its own.
    held.add_(view)
    assert allowed(view) == "rw"


def test_the_flags_follow_the_tensors_that_are_alive() -> None:
    array = np.zeros(6)
    reader, writer = Held(array[:4]), Held.from_numpy(array[2:])
    flipped, clone = writer.flip(), writer.clone()
    del writer
    assert allowed(array[5:]) == ""
    flipped.drop_on_another_thread()
    assert (allowed(array), allowed(array[4:])) == ("r", "rw")
    del reader
    assert (allowed(array), clone.values()) == ("rw", [0] * 4)


def test_a_refusal_leaves_the_earlier_flags() -> None:
    array = np.zeros(6)
    _reader = Held(array[:2])
    with pytest.raises(ValueError, match="already borrowed"):
        probes.while_read(array[4:], lambda: Held.from_numpy(array[3:]))
    assert (allowed(array[:2]), allowed(array[2:])) == ("r", "rw")


@pytest.mark.parametrize("share", SHARERS)
def test_only_one_tensor_writes_to_an_element(share: Callable[..., object], view: np.ndarray) -> None:
    first = Held.from_numpy(view)
    assert allowed(view) == ""
    with pytest.raises(ValueError, match="already borrowed"):
        share(view[...])
    del first
    share(view)


def test_parts_that_do_not_overlap_are_apart() -> None:
    image = np.zeros((4, 3))
    red = Held.from_numpy(image[:, 0])
    assert (allowed(image[:, 1]), allowed(image[1])) == ("rw", "")
    green = Held.from_numpy(image[:, 1])
    green.add_(np.ones(4))
    del red, green
    for row in [Held.from_numpy(row) for row in image]:
        row.add_(np.ones(3))
    assert image.tolist() == [[1, 2, 1]] * 4


def test_memory_that_rust_gave_out_is_borrowed_while_rust_can_write() -> None:
    particles = example.Particles(2)
    particles.dlpack()
    positions = particles.numpy()
    positions[:] = [0, 3, 4]
    example.normalize_(positions)
    assert (allowed(positions), particles.centre().tolist()) == ("", [0, 0.6, 0.8])
    del particles
    assert allowed(positions) == allowed(probes.identity(positions)) == allowed(example.centred(positions)) == "rw"


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_python_may_reshape_or_broadcast_a_borrowed_array() -> None:
    array = np.zeros(6)
    held = Held.from_numpy(array)
    array.shape = (2, 3)
    del held
    _readers = [Held(np.broadcast_to(array[0, :1], size)) for size in (2, 3)]
    assert (allowed(array), allowed(array[1])) == ("r", "rw")
