"""Rewrites tests/layers/pytorch.safetensors with real PyTorch, so that the Rust tests of layers need none.

Each case is a prefix of the tensors' names. A layer's case holds its `state`, its inputs, its `output`, and the
gradients of `(output * weights).sum()`. An optimiser's case holds the model after twenty steps.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors.torch import save_file
from torch import Tensor, nn, optim

PATH = Path(__file__).parent.parent / "tests" / "layers" / "pytorch.safetensors"
STEPS = 20
Tensors = dict[str, Tensor]


def prefixed(prefix: str, tensors: Tensors) -> Tensors:
    return {f"{prefix}.{name}": tensor.detach().contiguous().clone() for name, tensor in tensors.items()}


def record(layer: Any, inputs: Tensors, forward: Callable[..., Tensor] | None = None) -> Tensors:
    # Weights of one and biases of zero would hide a mix-up.
    for parameter in layer.parameters():
        nn.init.normal_(parameter, std=0.5)
    before = prefixed("state", layer.state_dict())
    output = (forward or layer)(*inputs.values())
    weights = torch.randn_like(output)
    if output.requires_grad:
        output.backward(weights)
    gradients = prefixed("grad", {name: parameter.grad for name, parameter in layer.named_parameters()})
    return before | gradients | prefixed("after", layer.state_dict()) | inputs | {"output": output, "weights": weights}


def batch_norm(**settings: Any) -> Tensors:
    layer = nn.BatchNorm2d(3, **settings)

    def train_twice_then_evaluate(x: Tensor) -> Any:
        return layer(x) + layer(x * 2 + 1) + layer.eval()(x)

    return record(layer, {"x": torch.randn(2, 3, 2, 2)}, train_twice_then_evaluate)


def attention(forward: Callable[..., Any], **settings: Any) -> Tensors:
    layer = nn.MultiheadAttention(4, 2, batch_first=True, **settings)
    inputs = {
        "x": torch.randn(2, 3, 4),
        "key": torch.randn(2, 5, 4),
        "value": torch.randn(2, 5, 4),
        "padding": torch.tensor([[0, 0, 0, 1, 1], [0, 1, 0, 0, 0]]).bool(),
        "bias": torch.randn(3, 5),
    }
    return record(layer, inputs, lambda *values: forward(layer, *values)[0])


def later(queries: int, keys: int) -> Tensor:
    return torch.ones(queries, keys).triu(1).bool()


def layers() -> dict[str, Tensors]:
    def plain(layer: Any, *sizes: int) -> Tensors:
        return record(layer, {"x": torch.randn(sizes)})

    def additive(mask: Tensor) -> Tensor:
        return torch.zeros(mask.shape).masked_fill(mask, -torch.inf)

    return {
        "linear": plain(nn.Linear(3, 2), 2, 2, 3),
        "embedding": record(nn.Embedding(4, 2, padding_idx=-1), {"x": torch.tensor([[0, 3, 0], [2, 1, 3]])}),
        "conv1d": plain(nn.Conv1d(2, 3, 3, 2, 1, bias=False), 2, 2, 7),
        "conv2d": plain(nn.Conv2d(4, 2, 2, 1, 1, 2, groups=2), 1, 4, 3, 3),
        "oblong": plain(nn.Conv2d(1, 2, (1, 3), (2, 1), (0, 1)), 1, 3, 4),
        "max_pool": plain(nn.MaxPool2d(3, 2, 1, ceil_mode=True), 1, 4, 5),
        "avg_pool": plain(nn.AvgPool2d(3, 2, 1, count_include_pad=False), 1, 4, 5),
        "adaptive_pool": plain(nn.AdaptiveAvgPool2d((3, 2)), 1, 4, 5),
        "layer_norm": plain(nn.LayerNorm([2, 3]), 2, 2, 3),
        "rms_norm": record(nn.RMSNorm(3), {"x": torch.randn(2, 3) * 1e-8}),
        "batch_norm": batch_norm(),
        "cumulative": batch_norm(momentum=None, affine=False),
        "untracked": batch_norm(track_running_stats=False, eps=0.1),
        "causal": attention(lambda layer, x, *_: layer(x, x, x, attn_mask=later(3, 3))),
        "cross": attention(lambda layer, x, key, value, *_: layer(x, key, value), bias=False),
        "masked": attention(
            lambda layer, x, key, value, padding, bias: layer(
                x, key, value, additive(padding), attn_mask=bias + additive(later(3, 5))
            )
        ),
        "hidden": attention(lambda layer, x, key, value, padding, _: layer(x, key, value, padding, True, later(3, 5))),
    }


def optimisers() -> dict[str, Tensors]:
    def build() -> Any:
        return nn.ModuleList([nn.Linear(3, 4), nn.Linear(4, 2)])

    start, x, y = build().state_dict(), torch.randn(8, 3), torch.randn(8, 2)

    def train(make: Callable[..., Any], clip: Any = None, dtype: torch.dtype = torch.float64) -> Tensors:
        model = build()
        model.load_state_dict(start)
        optimiser = make(model.to(dtype).parameters())
        for _ in range(STEPS):
            optimiser.zero_grad()
            nn.functional.mse_loss(model[1](model[0](x.to(dtype)).tanh()), y.to(dtype)).backward()
            if clip:
                clip(model.parameters())
            optimiser.step()
        return dict(model.state_dict())

    nesterov = partial(optim.SGD, lr=0.1, momentum=0.9, nesterov=True, weight_decay=0.01)
    return {
        "start": start,
        "data": {"x": x, "y": y},
        "sgd": train(partial(optim.SGD, lr=0.1)),
        "sgd_decay": train(partial(optim.SGD, lr=0.1, weight_decay=0.1)),
        "momentum": train(partial(optim.SGD, lr=0.1, momentum=0.9, dampening=0.2, weight_decay=0.01)),
        "nesterov": train(nesterov),
        "nesterov_f32": train(nesterov, dtype=torch.float32),
        "adam": train(partial(optim.Adam, lr=0.05)),
        "amsgrad": train(partial(optim.Adam, lr=0.05, betas=(0.8, 0.5), eps=1e-3, weight_decay=0.1, amsgrad=True)),
        "adamw": train(partial(optim.AdamW, lr=0.05)),
        "adamw_f32": train(partial(optim.AdamW, lr=0.05, weight_decay=0.5), dtype=torch.float32),
        "clip_norm": train(partial(optim.SGD, lr=0.2), partial(nn.utils.clip_grad_norm_, max_norm=0.3)),
        "clip_value": train(partial(optim.SGD, lr=0.2), partial(nn.utils.clip_grad_value_, clip_value=0.05)),
    }


def schedules() -> Tensors:
    def rates(make: Callable[..., Any]) -> Tensor:
        optimiser = optim.SGD([torch.zeros(1)], lr=0.1)
        schedule, seen = make(optimiser), []
        for _ in range(STEPS + 1):
            seen.append(schedule.get_last_lr()[0])
            optimiser.step()
            schedule.step()
        return torch.tensor(seen)

    warm = {"num_warmup_steps": 5, "num_training_steps": STEPS}
    return {
        "annealing": rates(partial(optim.lr_scheduler.CosineAnnealingLR, T_max=STEPS, eta_min=0.01)),
        "cosine": rates(partial(transformers.get_cosine_schedule_with_warmup, **warm)),
        "linear": rates(partial(transformers.get_linear_schedule_with_warmup, **warm)),
        "constant": rates(partial(transformers.get_constant_schedule_with_warmup, num_warmup_steps=5)),
    }


def main() -> None:
    torch.manual_seed(0)
    torch.set_default_dtype(torch.float64)
    tensors: Tensors = {}
    for name, case in (layers() | optimisers() | {"schedules": schedules()}).items():
        tensors |= prefixed(name, case)
    save_file(tensors, PATH)


if __name__ == "__main__":
    main()
