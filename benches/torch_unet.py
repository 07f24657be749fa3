"""The U-Net of examples/diffusion, and its loss, in PyTorch.

As a program, it records a tiny one's weights, output and gradients for that example's tests.
"""

import math
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

KINDS = 4
FREQUENCIES = 8
RECORDED = Path(__file__).parent.parent / "examples/diffusion/pytorch.safetensors"


def unet(width: int) -> Any:
    def norm(channels: int) -> nn.Module:
        return nn.GroupNorm(min(channels // 2, 8), channels)

    def block(inputs: int, outputs: int) -> nn.Module:
        return nn.ModuleDict(
            {
                "norm1": norm(inputs),
                "conv1": nn.Conv2d(inputs, outputs, 3, 1, 1),
                "context": nn.Linear(4 * width, outputs),
                "norm2": norm(outputs),
                "conv2": nn.Conv2d(outputs, outputs, 3, 1, 1),
                "shortcut": nn.Conv2d(inputs, outputs, 1),
            }
        )

    heads = nn.MultiheadAttention(4 * width, 2, batch_first=True)
    return nn.ModuleDict(
        {
            "times": nn.Linear(2 * FREQUENCIES, 4 * width),
            "kinds": nn.Embedding(KINDS, 4 * width),
            "context": nn.Linear(4 * width, 4 * width),
            "stem": nn.Conv2d(3, width, 3, 1, 1),
            "encode_full": block(width, width),
            "down_to_half": nn.Conv2d(width, 2 * width, 3, 2, 1),
            "encode_half": block(2 * width, 2 * width),
            "down_to_quarter": nn.Conv2d(2 * width, 4 * width, 3, 2, 1),
            "middle": block(4 * width, 4 * width),
            "attention": nn.ModuleDict({"norm": norm(4 * width), "heads": heads}),
            "up_to_half": nn.ConvTranspose2d(4 * width, 2 * width, 4, 2, 1),
            "decode_half": block(4 * width, 2 * width),
            "up_to_full": nn.Conv2d(2 * width, width, 1),
            "decode_full": block(2 * width, width),
            "norm": norm(width),
            "head": nn.Conv2d(width, 3, 3, 1, 1),
        }
    )


def forward(model: Any, x: Tensor, times: Tensor, kinds: Tensor) -> Tensor:
    phases = times.outer(torch.linspace(0, 4, FREQUENCIES, device=x.device).exp())
    context = model.times(torch.cat([phases.sin(), phases.cos()], 1)) + model.kinds(kinds)
    context = functional.silu(model.context(functional.silu(context)))

    def block(parts: Any, x: Tensor) -> Tensor:
        hidden = parts.conv1(functional.silu(parts.norm1(x))).add_(parts.context(context)[:, :, None, None])
        return parts.conv2(functional.silu(parts.norm2(hidden))).add_(parts.shortcut(x))

    def attend(parts: Any, x: Tensor) -> Tensor:
        pixels = parts.norm(x).flatten(2).transpose(1, 2)
        return x + parts.heads(pixels, pixels, pixels, need_weights=False)[0].transpose(1, 2).unflatten(2, x.shape[2:])

    full = block(model.encode_full, model.stem(x))
    half = block(model.encode_half, model.down_to_half(full))
    quarter = attend(model.attention, block(model.middle, model.down_to_quarter(half)))
    x = block(model.decode_half, torch.cat([model.up_to_half(quarter), half], 1))
    x = functional.interpolate(model.up_to_full(x), scale_factor=2, mode="bilinear")
    x = block(model.decode_full, torch.cat([x, full], 1))
    return model.head(functional.silu(model.norm(x)))


def loss(model: Any, images: Tensor, kinds: Tensor, times: Tensor, noise: Tensor) -> Tensor:
    angles = (times * (math.pi / 2)).view(-1, 1, 1, 1)
    cos, sin = angles.cos(), angles.sin()
    return functional.mse_loss(forward(model, cos * images + sin * noise, times, kinds), cos * noise - sin * images)


def record() -> None:
    # The benchmarks need only the network, and so not this package.
    from safetensors.torch import save_file

    torch.manual_seed(0)
    model = unet(2)
    for parameter in model.parameters():
        # No weight of one or bias of zero should hide a fault.
        parameter.data += 0.1 * torch.randn_like(parameter)
    images, noise = torch.rand(2, 3, 16, 16) * 2 - 1, torch.randn(2, 3, 16, 16)
    times, kinds = torch.tensor([0.2, 0.7]), torch.tensor([3, 1])
    loss(model, images, kinds, times, noise).backward()
    tensors = {"images": images, "noise": noise, "times": times, "kinds": kinds}
    tensors["output"] = forward(model, images, times, kinds)
    for name, parameter in model.named_parameters():
        tensors |= {f"state.{name}": parameter, f"grad.{name}": parameter.grad}
    save_file({name: tensor.detach().contiguous() for name, tensor in tensors.items()}, RECORDED)


if __name__ == "__main__":
    record()
