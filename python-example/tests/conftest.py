import numpy as np
import pytest

LAYOUTS = {
    "contiguous": lambda a: a,
    "transposed": lambda a: a.transpose(2, 0, 1),
    "sliced": lambda a: a[1:, ::2, 1:3],
    "reversed": lambda a: a[::-1, :, ::-2],
    "column": lambda a: a[:, 1, 2],
    "rank0": lambda a: a[1, 2, 3, ...],
}


@pytest.fixture(params=["float16", "float32", "float64", "int32", "int64", "uint8", "bool", "complex64", "complex128"])
def dtype(request):
    return np.dtype(request.param)


@pytest.fixture(params=LAYOUTS)
def layout(request):
    return LAYOUTS[request.param]


@pytest.fixture
def whole(dtype):
    values = np.arange(24).reshape(2, 3, 4) % 5
    return (values * (1 - 2j if dtype.kind == "c" else 1)).astype(dtype)


@pytest.fixture
def array(whole, layout):
    """An array of each dtype in each layout."""
    return layout(whole)
