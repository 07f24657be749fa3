"""PyTorch's side of compare.py. It speaks as cases.rs does."""

import itertools
import math
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial

import torch


def data(seed: int, *sizes: int) -> torch.Tensor:
    return (torch.arange(math.prod(sizes), dtype=torch.float64) * 0.37 + seed).sin().float().view(sizes)


def regression() -> torch.Tensor:
    x = torch.linspace(0, 9.5, 20).view(-1, 1)
    y = 2.0 * x + 5.0
    w = torch.tensor([0.3], requires_grad=True)
    b = torch.tensor([0.0], requires_grad=True)
    for _ in range(1000):
        loss = (0.5 * (w * x + b - y).pow(2.0)).mean()
        torch.autograd.backward(loss)
        assert w.grad is not None and b.grad is not None
        w.data.sub_(0.05 * w.grad)
        with torch.no_grad():
            b -= 0.05 * b.grad
        w.grad = b.grad = None
    return torch.cat([w, b])


def pair(work: Callable[..., torch.Tensor], *sizes: int) -> Callable[[], torch.Tensor]:
    return partial(work, data(1, *sizes), data(2, *sizes))


CASES: dict[str, Callable[[], Callable[[], torch.Tensor]]] = {
    "add_small": lambda: pair(torch.add, 4, 4),
    "add_1m": lambda: pair(torch.add, 1 << 20),
    "add_16m": lambda: pair(torch.add, 1 << 24),
    "bias_add": lambda: partial(torch.add, data(1, 1024, 1024), data(2, 1024)),
    "add_transposed": lambda: pair(lambda a, b: a + b.t(), 2048, 2048),
    "exp_1m": lambda: data(1, 1 << 20).exp,
    "tanh_1m": lambda: data(1, 1 << 20).tanh,
    "sum_16m": lambda: (data(1, 1 << 24) + 0.5).sum,
    "sum_rows": lambda: partial(torch.sum, data(1, 2048, 2048), 1),
    "sum_cols": lambda: partial(torch.sum, data(1, 2048, 2048), 0),
    "softmax": lambda: partial(torch.softmax, data(1, 1024, 1024), -1),
    "transpose_copy": lambda: data(1, 2048, 2048).t().contiguous,
    "cat": lambda: pair(lambda a, b: torch.cat([a, b], 1), 1024, 1024),
    "index_select": lambda: partial(torch.index_select, data(1, 50257, 768), 0, torch.arange(4096) * 7919 % 50257),
    "randn_1m": lambda: partial(torch.randn, 1 << 20),
    "matmul_64": lambda: pair(torch.matmul, 64, 64),
    "matmul_256": lambda: pair(torch.matmul, 256, 256),
    "matmul_1024": lambda: pair(torch.matmul, 1024, 1024),
    "matmul_2048": lambda: pair(torch.matmul, 2048, 2048),
    "matvec": lambda: partial(torch.matmul, data(1, 1, 768), data(2, 768, 3072)),
    "bmm": lambda: partial(torch.matmul, data(1, 48, 128, 64), data(2, 48, 64, 128)),
    "regression": lambda: regression,
}


def serve(case: Callable[[], torch.Tensor]) -> None:
    result = case().detach().double().flatten()
    print((result.abs() * (torch.arange(len(result)) % 7 + 1)).sum().item(), flush=True)

    def seconds(calls: int) -> float:
        start = time.perf_counter()
        for _ in range(calls):
            case()
        return time.perf_counter() - start

    for _ in sys.stdin:
        calls = next(1 << doublings for doublings in itertools.count() if seconds(1 << doublings) > 0.005)
        print(statistics.median(seconds(calls) / calls for _ in range(11)) * 1e6, flush=True)


if __name__ == "__main__":
    if len(sys.argv) > 1:
        serve(CASES[sys.argv[1]]())
    else:
        print(*CASES)
