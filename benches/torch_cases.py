"""PyTorch's side of the benchmarks. It speaks as contestants/src/lib.rs describes.

Importing PyTorch takes seconds, so this stays up. On the CPU it forks a fresh process for each case.
"""

import argparse
import gc
import importlib
import os
import sys
from collections.abc import Callable
from functools import partial

import torch
import torch_convolutions
import torch_fft
import torch_indexing
import torch_linalg
import torch_models
import torch_sequences
from steps import is_step
from torch import Tensor
from torch.nn import functional
from torch_operands import operand, parse_sizes, scrambled, uniform
from torch_stopwatch import Memory, answer

DTYPES = {"f32": torch.float32, "f64": torch.float64, "f16": torch.float16, "bf16": torch.bfloat16}
LAYERS = ("softmax", "layer_norm", "rms_norm", "batch_norm", "attention", "cross_entropy", "embedding")
IMAGE_LAYERS = ("interpolate", "grid_sample")
SAMPLED = 32

Work = Callable[[], Tensor | list[Tensor]]


def chain(w: Tensor, x: Tensor, b: Tensor, y: Tensor) -> Tensor:
    return 0.5 * (w * x + b - y).square()


def chain_mean(w: Tensor, x: Tensor, b: Tensor, y: Tensor) -> Tensor:
    return chain(w, x, b, y).mean()


def chain_grad(loss: Callable[..., Tensor], w: Tensor, x: Tensor, b: Tensor, y: Tensor) -> list[Tensor]:
    torch.autograd.backward(loss(w, x, b, y))
    assert w.grad is not None and b.grad is not None
    gradients = [w.grad, b.grad]
    w.grad = b.grad = None
    return gradients


def regression(steps: int, device: str) -> list[Tensor]:
    x = torch.linspace(0, 9.5, 20, device=device).view(-1, 1)
    y = 2.0 * x + 5.0
    w = torch.tensor([0.3], device=device, requires_grad=True)
    b = torch.tensor([0.0], device=device, requires_grad=True)
    for _ in range(steps):
        loss = (0.5 * (w * x + b - y).pow(2.0)).mean()
        torch.autograd.backward(loss)
        assert w.grad is not None and b.grad is not None
        w.data.sub_(0.05 * w.grad)
        with torch.no_grad():
            b -= 0.05 * b.grad
        w.grad = b.grad = None
    return [w, b]


def mlp_step(x: Tensor, labels: Tensor, parameters: list[Tensor]) -> Tensor:
    w1, b1, w2, b2 = parameters
    loss = functional.cross_entropy(functional.linear(functional.linear(x, w1, b1).relu(), w2, b2), labels)
    torch.autograd.backward(loss)
    with torch.no_grad():
        for parameter in parameters:
            assert parameter.grad is not None
            parameter.sub_(parameter.grad, alpha=0.01)
            parameter.grad = None
    return loss


def example_gradients(x: Tensor, labels: Tensor, parameters: list[Tensor]) -> list[Tensor]:
    """Computes all four, and returns the two in the middle."""

    def loss(parameters: list[Tensor], x: Tensor, label: Tensor) -> Tensor:
        w1, b1, w2, b2 = parameters
        return functional.cross_entropy(functional.linear(functional.linear(x, w1, b1).relu(), w2, b2), label)

    gradients: list[Tensor] = torch.func.vmap(torch.func.grad(loss), (None, 0, 0))(parameters, x, labels)
    return gradients[1:3]


def adamw(count: int, values: Tensor, gradient: Tensor) -> Work:
    parameters = [values.clone().requires_grad_() for _ in range(count)]
    for parameter in parameters:
        parameter.grad = gradient.clone()
    optimizer = torch.optim.AdamW(parameters, 0.1, fused=True)
    return lambda: optimizer.step() or parameters[0]


def layer(op: str, argument: str, x: list[Tensor]) -> Callable[[], Tensor]:
    match op:
        case "softmax":
            return partial(torch.softmax, x[0], int(argument))
        case "layer_norm" | "rms_norm":
            return partial(getattr(functional, op), x[0], x[1].shape, *x[1:], eps=1e-5)
        case "interpolate":
            mode, size = argument.split(":")
            mode, antialias, _ = mode.partition("_antialias")
            return partial(functional.interpolate, x[0], parse_sizes(size), mode=mode, antialias=bool(antialias))
        case "grid_sample":
            return partial(functional.grid_sample, x[0], x[1], argument, align_corners=False)
        case "batch_norm":
            return partial(functional.batch_norm, x[0], None, None, x[1], x[2], training=True)
        case "attention":
            return partial(functional.scaled_dot_product_attention, x[0], x[1], x[2], is_causal=argument == "causal")
        case "cross_entropy":
            return partial(functional.cross_entropy, x[0], scrambled(0, len(x[0])) % x[0].shape[1])
        case _:
            return partial(functional.embedding, scrambled(0, int(argument)) % len(x[0]), x[0])


def with_gradients(forward: Callable[[], Tensor], x: list[Tensor]) -> Work:
    output = forward()
    gradient = uniform(0, output.shape).to(output.dtype)
    for leaf in x:
        leaf.requires_grad_()
    return lambda: list(torch.autograd.grad(forward(), x, gradient))


def convolution(op: str, argument: str, x: list[Tensor]) -> Work:
    forward = torch_convolutions.forward(op.removesuffix("_grad"), argument, x)
    return with_gradients(forward, x) if op.endswith("_grad") else forward


def prepare_step(case: str, options: argparse.Namespace) -> torch_models.Loss:
    name, dtype, batch = case.split()
    op, _, argument = name.partition(":")
    if op == "gpt":
        model, loss = torch_models.gpt(*parse_sizes(argument), *parse_sizes(batch))
    elif op == "unet":
        model, loss = torch_models.unet(int(argument), operand(1, batch, DTYPES[dtype]))
    else:
        model, loss = torch_models.resnet18(int(argument), operand(1, batch, DTYPES[dtype]))
    loss = torch.compile(loss) if options.compile else loss
    return torch_models.training_step(model, loss, DTYPES[dtype], options.autocast)


def prepare(case: str, options: argparse.Namespace) -> Work:
    name, dtype, *texts = case.split()
    op, _, argument = name.partition(":")
    x = [operand(seed, text, DTYPES[dtype]) for seed, text in enumerate(texts, 1)]
    if op.removesuffix("_grad") in LAYERS + IMAGE_LAYERS:
        forward = layer(op.removesuffix("_grad"), argument, x)
        return with_gradients(forward, x) if op.endswith("_grad") else forward
    if op.removesuffix("_grad") in torch_convolutions.OPS:
        return torch_convolutions.in_best_format(partial(convolution, op, argument), x)
    if op.removesuffix("_grad") in torch_indexing.OPS:
        forward = torch_indexing.OPS[op.removesuffix("_grad")](argument, x)
        return with_gradients(forward, x) if op.endswith("_grad") else forward
    if op in torch_fft.OPS:
        return torch_fft.transform(op, argument, x[0])
    match op:
        case "lstm" | "lstm_grad":
            forward, leaves = torch_sequences.lstm(int(argument), x[0])
            return with_gradients(forward, leaves) if op.endswith("_grad") else forward
        case "ctc_loss" | "ctc_loss_grad":
            forward = torch_sequences.ctc_loss(int(argument), x[0])
            return with_gradients(forward, x) if op.endswith("_grad") else forward
        case "linalg":
            return torch_linalg.prepare(argument, x)
        case "chain":
            return partial(torch.compile(chain) if options.compile else chain, *x)
        case "chain_grad":
            loss = torch.compile(chain_mean) if options.compile else chain_mean
            return partial(chain_grad, loss, x[0].requires_grad_(), x[1], x[2].requires_grad_(), x[3])
        case "regression":
            return partial(regression, int(argument), options.device)
        case "mlp_step":
            labels = scrambled(0, len(x[0])) % len(x[4])
            return partial(mlp_step, x[0], labels, [(0.05 * values).requires_grad_() for values in x[1:]])
        case "example_gradients":
            labels = scrambled(0, len(x[0])) % len(x[4])
            return partial(example_gradients, x[0], labels, [0.05 * values for values in x[1:]])
        case "conv2d":
            return partial(functional.conv2d, *x, padding=int(argument))
        case "adamw":
            return adamw(int(argument), *x)
        case "sort" | "topk":
            return lambda: getattr(torch, op)(x[0], int(argument)).values
        case "scatter_add":
            index = scrambled(0, len(x[0])) % int(argument)
            return partial(torch.scatter_add, x[0].new_zeros(int(argument)), 0, index, x[0])
        case "index_select":
            return partial(torch.index_select, x[0], 0, scrambled(0, int(argument)) % len(x[0]))
        case "randn":
            return partial(torch.randn, int(argument), dtype=DTYPES[dtype], device=options.device)
        case "randperm":
            return partial(torch.randperm, int(argument), device=options.device)
        case "cat":
            return partial(torch.cat, x, int(argument))
        case "contiguous":
            return partial(x[0].contiguous)
        case "to":
            return partial(x[0].to, DTYPES[argument])
        case "scale":
            return partial(torch.mul, x[0], 1.5)
        case "where":
            return partial(torch.where, x[0] > 0, x[1], x[2])
        case "gelu":
            return partial(functional.gelu, x[0])
        case "log" | "log2" | "sqrt" | "pow":
            return partial(getattr(torch, op), x[0].abs(), *x[1:])
        case _:
            return partial(getattr(torch, op), *x, *([int(argument)] if argument else []))


def fingerprint(result: Tensor | list[Tensor]) -> list[float]:
    parts = result if isinstance(result, list) else [result]
    parts = [torch.view_as_real(part) if part.is_complex() else part for part in parts]
    values = torch.cat([part.detach().flatten() for part in parts]).double()
    count = len(values)
    size = (values.abs() * (torch.arange(count, device=values.device) % 7 + 1)).mean().item() / 4
    return [count, size, *values[scrambled(0, SAMPLED) % count].tolist()]


def serve(case: str, options: argparse.Namespace) -> None:
    memory = Memory(options.device)
    # The default device slows every call, so it is set only while the operands are made.
    with torch.device(options.device):
        work = prepare_step(case, options) if is_step(case) else prepare(case, options)
    memory.reset_peak()
    if is_step(case):
        print(*(torch.as_tensor(work()).item() for _ in range(2)), flush=True)
        answer(work, options.device, memory.peak)
        return
    work()
    # The fingerprint takes more memory than the work.
    result, peak = work(), memory.peak()
    print(*fingerprint(result), flush=True)
    del result
    answer(work, options.device, lambda: peak)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--compile", action="store_true", help="use torch.compile")
    parser.add_argument("--autocast", action="store_true", help="hold a step's model in f32, whatever its dtype")
    parser.add_argument("--flash", action="store_true", help="let attention use only the flash kernel")
    # Both sides multiply in full f32.
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.benchmark = True
    while line := sys.stdin.readline():
        # A case may end in flags of its own.
        options, words = parser.parse_known_args([*sys.argv[1:], *line.split()])
        case = " ".join(words)
        torch.backends.cuda.enable_cudnn_sdp(not options.flash)
        torch.backends.cuda.enable_mem_efficient_sdp(not options.flash)
        torch.backends.cuda.enable_math_sdp(not options.flash)
        if options.compile:
            # Each run tunes its own kernels, since the one that filled the cache may have shared the GPU.
            importlib.import_module("torch._inductor.config").autotune_local_cache = False  # type: ignore[attr-defined]
        if is_step(case):
            # An optimiser imports this, whose memory is not the step's.
            importlib.import_module("torch._dynamo")
        if options.device == "cuda":
            serve(case, options)
            gc.collect()
            torch.cuda.empty_cache()
        elif os.fork() == 0:
            serve(case, options)
            os._exit(0)
        elif os.wait()[1] != 0:
            sys.exit(1)
        print(0, flush=True)


if __name__ == "__main__":
    main()
