"""One rank of PyTorch's DDP on gloo, for distributed.py. It prints what contestants/src/bin/tenshape/ranks.rs does.

Its arguments are a case, the number of steps to time, the rank, the number of ranks, and a file for them to meet at.
"""

import json
import sys
import time

import torch
import torch_models
from torch import distributed, nn


def main(case: str, steps: int, rank: int, ranks: int, meeting: str) -> None:
    name, _, batch = case.split()
    layers, heads, width, vocab, sequences, length = map(int, f"{name.removeprefix('gpt:')}x{batch}".split("x"))
    model, loss = torch_models.gpt(layers, heads, width, vocab, sequences, length, rank)
    distributed.init_process_group("gloo", init_method=f"file://{meeting}", rank=rank, world_size=ranks)
    if ranks > 1:
        # DDP wraps a module's `forward`.
        model.forward = loss
        loss = nn.parallel.DistributedDataParallel(model, gradient_as_bucket_view=True)
    step = torch_models.training_step(model, loss, torch.float32, autocast=False)
    figures: list[float] = [sum(parameter.nbytes for parameter in model.parameters())]
    for number in range(steps + 2):
        distributed.barrier()
        began = time.perf_counter()
        value = step().item()
        distributed.barrier()
        figures.append(value if number < 2 else time.perf_counter() - began)
    if rank == 0:
        print(json.dumps(figures))
    distributed.destroy_process_group()


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]), int(sys.argv[4]), sys.argv[5])
