"""What holds for NumPy's own protocol and for DLPack alike."""

import faulthandler
import gc
import os
import weakref
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from tenshape_example import probes

Held = probes.Held


@dataclass
class OnlyDLPack:
    """Hides that it is a NumPy array."""

    array: np.ndarray

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)


@dataclass
class Protocol:
    read: Any
    share: Any
    export: Any


NUMPY = Protocol(Held, Held.from_numpy, Held.numpy)
DLPACK = Protocol(
    lambda a: Held(OnlyDLPack(a)), lambda a: Held.from_dlpack(OnlyDLPack(a)), lambda held: np.from_dlpack(held.dlpack())
)


@pytest.fixture(params=[NUMPY, DLPACK], ids=["numpy", "dlpack"])
def protocol(request):
    return request.param


def owned_by_rust(array):
    return Held(array).clone()


def test_arrays_cross_at_the_same_address(protocol, array):
    for held in protocol.read(array), protocol.share(array):
        back = held.lend()
        assert held.address() == back.ctypes.data == array.ctypes.data
        assert held.values() == array.flatten().view(array.real.dtype).tolist()
        assert_array_equal(back, array, strict=True)

    held = owned_by_rust(array)
    address, exported = held.address(), protocol.export(held)
    assert held.address() == exported.ctypes.data == address != array.ctypes.data
    assert_array_equal(exported, array, strict=True)


@pytest.mark.parametrize("shape", [(0,), (2, 0, 3)])
def test_empty_arrays_cross(protocol, shape):
    assert protocol.export(protocol.share(np.zeros(shape))).shape == shape
    assert protocol.read(np.zeros(shape)).take().shape == shape


def test_writes_cross_in_both_directions(protocol, layout):
    whole, expected = np.arange(24.0).reshape(2, 3, 4), np.arange(24.0).reshape(2, 3, 4)
    imported, own = protocol.share(layout(whole)), owned_by_rust(layout(whole))
    for held, array in (imported, layout(whole)), (own, protocol.export(own)):
        array += 100
        assert held.values() == array.ravel().tolist()
        held.add_(array)
        assert_array_equal(array, (layout(expected) + 100) * 2)
    layout(expected)[...] = (layout(expected) + 100) * 2
    assert_array_equal(whole, expected)


def test_an_operand_may_overlap_the_target(protocol):
    array = np.arange(100_000.0)
    protocol.share(array[1:]).add_(array[:-1])
    assert_array_equal(array[1:], np.arange(1, 200_000 - 1, 2))


def test_an_argument_is_read_only(protocol):
    array = np.ones(3)
    held = protocol.read(array)
    clone = held.clone()
    array[0] = 5
    assert (held.values(), clone.values()) == ([5, 1, 1], [1, 1, 1])
    held.add_(array)
    protocol.export(protocol.read(array)).fill(9)
    assert (held.values(), array.tolist()) == ([10, 2, 2], [5, 1, 1])


def test_a_read_only_array_stays_so(protocol):
    array = np.frombuffer(bytes(16))
    with pytest.raises(ValueError, match="read-only"):
        protocol.share(array)
    back = protocol.read(array).take()
    assert back.ctypes.data == array.ctypes.data
    with pytest.raises(ValueError, match="WRITEABLE"):
        back.setflags(write=True)


@pytest.mark.parametrize("strides", [(0, 8), (8, 8)])
def test_overlapping_elements_are_read_but_not_written(protocol, strides):
    array = np.lib.stride_tricks.as_strided(np.arange(6.0), (3, 4), strides)
    assert protocol.read(array).values() == protocol.read(array).clone().values() == array.ravel().tolist()
    assert not protocol.read(array).take().flags.writeable
    with pytest.raises(ValueError, match="overlap"):
        protocol.share(array)


def test_any_byte_but_zero_is_true(protocol):
    array = np.array([0, 1, 2, 255], "u1").view(bool)
    assert protocol.read(array).take().view("u1").tolist() == [0, 1, 1, 1]
    with pytest.raises(ValueError, match="other than 0 and 1"):
        protocol.share(array)


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (np.zeros(3, np.dtype("f8").newbyteorder()), "byte-swapped"),
        (np.zeros(25, "u1")[1:].view("f8"), "unaligned"),
        (np.zeros(3, [("x", "f8"), ("flag", "u1")])["x"], "unaligned"),
    ],
)
def test_odd_storage_is_copied_or_refused(array, cause):
    array[:] = [1.5, -2, 3]
    assert Held(array).values() == [1.5, -2, 3]
    with pytest.raises(ValueError, match=cause):
        Held.from_numpy(array)
    with pytest.raises((BufferError, ValueError)):
        DLPACK.share(array)


def test_a_result_is_writable_unless_rust_still_shares_it():
    held = owned_by_rust(np.ones(3))
    lent = held.lend()
    assert lent.ctypes.data == held.address()
    with pytest.raises(ValueError, match="WRITEABLE"):
        lent.setflags(write=True)
    held.add_(lent)
    assert (held.values(), lent.tolist()) == ([2, 2, 2], [1, 1, 1])

    address, taken = held.address(), held.take()
    assert taken.ctypes.data == address and taken.flags.writeable


def test_sharing_leaves_rust_clones_alone(protocol):
    held = owned_by_rust(np.ones(3))
    clone = held.clone()
    protocol.export(held).fill(7)
    assert (held.values(), clone.values()) == ([7, 7, 7], [1, 1, 1])


def test_a_tracked_tensor_asks_for_detach(protocol):
    held = owned_by_rust(np.ones(3))
    held.requires_grad_()
    assert held.lend().tolist() == [1, 1, 1]
    for cross in protocol.export, Held.take:
        with pytest.raises(RuntimeError, match="detach"):
            cross(held)


@pytest.mark.parametrize("elsewhere", [False, True])
def test_numpys_memory_lives_as_long_as_rust_holds_it(protocol, elsewhere):
    array = np.arange(3.0)
    held, alive = protocol.share(array).flip(), weakref.ref(array)
    del array
    gc.collect()
    assert alive() is not None and held.values() == [2, 1, 0]
    if elsewhere:
        faulthandler.dump_traceback_later(30, exit=True)
        held.drop_on_another_thread()
        faulthandler.cancel_dump_traceback_later()
    # After a drop on another thread, the next call into the extension releases the array.
    del held
    assert alive() is None


def test_rusts_memory_lives_as_long_as_python_holds_it(protocol):
    held = owned_by_rust(np.arange(100_000.0))
    views = [protocol.export(held)[::2]]
    held.drop_on_another_thread()
    del held
    gc.collect()
    _reuse_freed_memory = [owned_by_rust(np.zeros(100_000)) for _ in range(4)]
    assert_array_equal(views[0], np.arange(0, 100_000.0, 2))
    with ThreadPoolExecutor() as pool:
        pool.submit(views.clear).result()


def resident_bytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


@pytest.mark.skipif(not Path("/proc/self/statm").exists(), reason="needs Linux")
def test_memory_is_flat_over_100_000_crossings(protocol):
    def cross(count):
        chained = np.ones(100)
        for _ in range(count):
            held = protocol.share(np.ones(100)).clone()
            protocol.export(held)
            held.dlpack().__dlpack__()
            chained = probes.identity(chained)

    cross(5_000)
    before = resident_bytes()
    cross(100_000)
    # Less than the smallest allocation would leak.
    assert resident_bytes() - before < 100_000 * 8


def test_older_dlpack_producers_and_consumers():
    class Old:
        def __dlpack__(self, stream=None):
            return exporter.__dlpack__()

    held = owned_by_rust(np.arange(3.0))
    exporter = held.dlpack()
    assert Held(Old()).address() == np.from_dlpack(Old()).ctypes.data == held.address()

    capsule = exporter.__dlpack__()
    assert Held.from_dlpack(capsule).values() == [0, 1, 2]
    with pytest.raises(ValueError, match="consumed"):
        Held.from_dlpack(capsule)


def test_memory_from_before_dlpack_1_is_read_only_as_in_numpy() -> None:
    class Old:
        def __dlpack__(self, stream: None = None) -> object:
            return array.__dlpack__()

    array = np.arange(3.0)
    for back in np.from_dlpack(Old()), probes.identity(Old()), Held(Old()).flip().lend():
        assert np.shares_memory(back, array) and not back.flags.writeable
    with pytest.raises(ValueError, match=r"from_dlpack: .*read-only.*before DLPack 1\.0"):
        Held.from_dlpack(Old())

    held = Held(Old())
    held.numpy().fill(7)
    assert (held.values(), array.tolist()) == ([7, 7, 7], [0, 1, 2])
    assert probes.identity(OnlyDLPack(array)).flags.writeable


def test_dlpack_options():
    held = owned_by_rust(np.arange(3.0))
    copy = np.from_dlpack(held.dlpack(), copy=True)
    assert copy.ctypes.data != held.address() and copy.tolist() == [0, 1, 2]
    assert np.from_dlpack(held.dlpack(), device="cpu", copy=False).ctypes.data == held.address()
    with pytest.raises(BufferError, match="on cpu"):
        held.dlpack().__dlpack__(dl_device=(2, 0))
    with pytest.raises(TypeError, match="found int16"):
        DLPACK.share(np.zeros(2, "i2"))
