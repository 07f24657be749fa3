"""PyTorch's training steps, as fast as its eager mode runs them. contestants/src/bin/tenshape/steps.rs is our side."""

from collections.abc import Callable

import torch
import torch_unet
from torch import Tensor, nn
from torch.nn import functional
from torch_operands import scrambled, uniform

LEARNING_RATE = 3e-4

Loss = Callable[[], Tensor]


def gpt(
    layers: int, heads: int, width: int, vocab: int, sequences: int, length: int, rank: int = 0
) -> tuple[nn.Module, Loss]:
    def block() -> nn.Module:
        attn = nn.ModuleDict({"c_attn": nn.Linear(width, 3 * width), "c_proj": nn.Linear(width, width)})
        mlp = nn.ModuleDict({"c_fc": nn.Linear(width, 4 * width), "c_proj": nn.Linear(4 * width, width)})
        return nn.ModuleDict({"ln_1": nn.LayerNorm(width), "attn": attn, "ln_2": nn.LayerNorm(width), "mlp": mlp})

    model = nn.ModuleDict({"wte": nn.Embedding(vocab, width), "wpe": nn.Embedding(length, width)})
    model.update({"h": nn.ModuleList(block() for _ in range(layers)), "ln_f": nn.LayerNorm(width)})
    draws = scrambled(0, (rank + 1) * sequences * length + 1)[rank * sequences * length :] % vocab
    text = draws * draws // vocab * draws // vocab
    inputs, targets = text[:-1].view(sequences, length), text[1:]

    def attend(attn: nn.Module, x: Tensor) -> Tensor:
        query, key, value = (part.unflatten(2, (heads, -1)).transpose(1, 2) for part in attn.c_attn(x).chunk(3, 2))
        mixed = functional.scaled_dot_product_attention(query, key, value, is_causal=True)
        return attn.c_proj(mixed.transpose(1, 2).flatten(2))

    def loss() -> Tensor:
        x = model.wte(inputs) + model.wpe.weight
        for layer in model.h:
            x = x + attend(layer.attn, layer.ln_1(x))
            x = x + layer.mlp.c_proj(functional.gelu(layer.mlp.c_fc(layer.ln_2(x)), approximate="tanh"))
        return functional.cross_entropy(functional.linear(model.ln_f(x), model.wte.weight).flatten(0, 1), targets)

    return model, loss


def resnet18(classes: int, images: Tensor) -> tuple[nn.Module, Loss]:
    def conv(inputs: int, outputs: int, kernel: int, stride: int = 1) -> nn.Module:
        return nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)

    def block(inputs: int, outputs: int) -> nn.Module:
        stride = outputs // inputs
        parts = nn.ModuleDict({"conv1": conv(inputs, outputs, 3, stride), "conv2": conv(outputs, outputs, 3)})
        parts.update({"bn1": nn.BatchNorm2d(outputs), "bn2": nn.BatchNorm2d(outputs)})
        projection = [conv(inputs, outputs, 1, stride), nn.BatchNorm2d(outputs)] if stride > 1 else []
        parts["downsample"] = nn.Sequential(*projection)
        return parts

    model = nn.ModuleDict({"conv1": conv(3, 64, 7, 2), "bn1": nn.BatchNorm2d(64), "fc": nn.Linear(512, classes)})
    blocks = []
    for stage, (inputs, outputs) in enumerate([(64, 64), (64, 128), (128, 256), (256, 512)], start=1):
        blocks += [block(inputs, outputs), block(outputs, outputs)]
        model[f"layer{stage}"] = nn.ModuleList(blocks[-2:])
    model.to(memory_format=torch.channels_last)
    images = images.contiguous(memory_format=torch.channels_last)
    labels = scrambled(0, len(images)) % classes

    def loss() -> Tensor:
        x = functional.max_pool2d(model.bn1(model.conv1(images)).relu_(), 3, 2, 1)
        for layer in blocks:
            x = layer.bn2(layer.conv2(layer.bn1(layer.conv1(x)).relu_())).add_(layer.downsample(x)).relu_()
        return functional.cross_entropy(model.fc(x.mean((2, 3))), labels)

    return model, loss


def unet(width: int, images: Tensor) -> tuple[nn.Module, Loss]:
    model = torch_unet.unet(width).to(memory_format=torch.channels_last)
    images, noise = (x.contiguous(memory_format=torch.channels_last) for x in (images, uniform(2, images.shape)))
    kinds, times = scrambled(0, len(images)) % torch_unet.KINDS, uniform(3, [len(images)]).abs()
    return model, lambda: torch_unet.loss(model, images, kinds, times, noise)


def set_weights(model: nn.Module) -> None:
    """Weights that the other side can make too."""
    for seed, (name, parameter) in enumerate(sorted(model.named_parameters())):
        if parameter.ndim == 1:
            parameter.data.fill_(name.endswith("weight"))
        else:
            parameter.data.copy_(uniform(seed, parameter.shape).div_(parameter[0].numel() ** 0.5))


def training_step(model: nn.Module, loss: Loss, dtype: torch.dtype, autocast: bool) -> Loss:
    """With `autocast` the model stays in float32. Otherwise it and the optimiser's state are held in `dtype`."""
    set_weights(model)
    parameters = list((model if autocast else model.to(dtype)).parameters())
    optimizer = torch.optim.AdamW(parameters, LEARNING_RATE, fused=True)

    def step() -> Tensor:
        with torch.autocast(parameters[0].device.type, dtype if autocast else None, enabled=autocast):
            value = loss()
        value.backward()
        nn.utils.clip_grad_norm_(parameters, 1.0)
        optimizer.step()
        optimizer.zero_grad()
        return value.detach()

    return step
