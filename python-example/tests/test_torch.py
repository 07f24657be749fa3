"""DLPack with PyTorch, where that is installed."""

import gc
import weakref

import numpy as np
import pytest
import tenshape_example as example
from tenshape_example import probes

torch = pytest.importorskip("torch")
Held = probes.Held
DTYPES = ["float16", "bfloat16", "float32", "float64", "int32", "int64", "uint8", "bool", "complex64"]


@pytest.fixture(params=DTYPES)
def tensor(request):
    return (torch.arange(24).view(4, 6) % 5).to(getattr(torch, request.param))[1:, ::2].t()


def test_tensors_cross_at_the_same_address(tensor):
    held = Held.from_dlpack(tensor)
    back = torch.from_dlpack(held.dlpack())
    assert Held(tensor).address() == held.address() == back.data_ptr() == tensor.data_ptr()
    assert held.values() == (torch.view_as_real(tensor) if tensor.is_complex() else tensor).flatten().tolist()
    assert (back.dtype, back.stride()) == (tensor.dtype, tensor.stride()) and torch.equal(back, tensor)


def test_writes_cross_and_outlive_their_source():
    particles = example.Particles(2)
    positions = torch.from_dlpack(particles.dlpack())
    positions[0] = 2
    particles.shift(torch.ones(3, dtype=torch.float64))
    assert particles.centre().tolist() == [2, 2, 2]

    held = Held.from_dlpack(positions)
    held.add_(positions)
    assert positions.tolist() == [[6] * 3, [2] * 3]
    del particles, positions
    gc.collect()
    assert held.values() == [6] * 3 + [2] * 3
    held.drop_on_another_thread()


def test_torch_may_free_a_tensor_inside_a_rust_drop():
    array = np.ones(3)
    held, alive = Held(torch.from_dlpack(Held.from_numpy(array).dlpack())), weakref.ref(array)
    del array
    assert alive() is not None
    del held
    assert alive() is None


def test_a_flipped_tensor_reaches_torch():
    assert torch.from_dlpack(Held(torch.arange(3)).clone().flip().dlpack()).tolist() == [2, 1, 0]


def test_what_cannot_cross_is_refused():
    with pytest.raises(BufferError, match="detach"):
        Held(torch.ones(2, requires_grad=True))
    with pytest.raises(TypeError, match="expected dtype float64, found float32"):
        example.centred(torch.ones(2, 3))
    with pytest.raises(TypeError, match="NumPy has no bf16"):
        probes.identity(torch.ones(2, dtype=torch.bfloat16))
    with pytest.raises(ValueError, match="resolve_neg"):
        Held(torch.tensor([1 + 2j]).conj().imag)


def test_safetensors_of_every_dtype(tensor, tmp_path):
    from safetensors.torch import load_file, save_file

    path = tmp_path / "x.safetensors"
    probes.save_safetensors(path, {"x": tensor})
    torch.testing.assert_close(load_file(path)["x"], tensor, rtol=0, atol=0)
    save_file({"x": tensor.contiguous()}, path)
    torch.testing.assert_close(torch.from_dlpack(probes.load_archive(path)["x"].dlpack()), tensor, rtol=0, atol=0)
