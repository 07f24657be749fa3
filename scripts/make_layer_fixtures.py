"""Rewrites tests/layers/pytorch.safetensors with real PyTorch, so that the Rust tests of layers need none.

Each case is a prefix of the tensors' names. A layer's case holds its `state`, its inputs, its `output`, and the
gradients of `(output * weights).sum()`. A function's case holds the same but for a state. An optimiser's case holds the
model after twenty steps.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors.torch import save_file
from torch import Tensor, nn, optim
from torch.nn import functional
from torch.nn.attention.bias import causal_lower_right
from transformers.models.gptj import modeling_gptj as gptj
from transformers.models.llama import modeling_llama as llama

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


def recurrent(layer: Any, *states: str) -> Tensors:
    def joined(x: Tensor, *start: Tensor) -> Tensor:
        outputs, end = layer(x, start[0] if len(start) == 1 else start or None)
        return torch.cat([part.flatten() for part in (outputs, *(end if isinstance(end, tuple) else [end]))])

    return record(layer, {"x": torch.randn(2, 4, 3)} | {name: torch.randn(2, 2, 2) for name in states}, joined)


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
        "batch_norm1d": plain(nn.BatchNorm1d(3), 4, 3),
        "batch_norm_signals": plain(nn.BatchNorm1d(3), 2, 3, 2),
        "group_norm": plain(nn.GroupNorm(2, 4), 2, 4, 1, 3),
        "rnn": recurrent(nn.RNN(3, 2, batch_first=True)),
        "rnn_relu": recurrent(nn.RNN(3, 2, 2, "relu", bias=False, batch_first=True)),
        "gru": recurrent(nn.GRU(3, 2, 2, batch_first=True), "hidden"),
        "lstm": recurrent(nn.LSTM(3, 2, 2, batch_first=True), "hidden", "cell"),
    }


def windows() -> dict[str, Tensors]:
    torch.manual_seed(2)
    cases: dict[str, tuple[nn.Module, list[int]]] = {
        "conv3d": (nn.Conv3d(2, 2, 2, 2, 1, groups=2), [1, 2, 2, 3, 4]),
        "reflect": (nn.Conv1d(1, 2, 3, 2, 2, padding_mode="reflect"), [2, 1, 4]),
        "circular": (nn.Conv2d(1, 1, (2, 3), 1, (1, 2), padding_mode="circular"), [1, 3, 4]),
        "replicate": (nn.Conv3d(1, 1, 2, 1, 1, padding_mode="replicate"), [1, 1, 2, 2, 2]),
        "conv_transpose1d": (nn.ConvTranspose1d(2, 3, 3, 1, 1, 1, bias=False, dilation=2), [2, 4]),
        "conv_transpose2d": (nn.ConvTranspose2d(4, 2, 3, 2, 1, 1, groups=2), [1, 4, 2, 3]),
        "conv_transpose3d": (nn.ConvTranspose3d(2, 1, (1, 2, 3), (1, 2, 2)), [2, 2, 1, 2]),
        "max_pool1d": (nn.MaxPool1d(3, 2, 1, ceil_mode=True), [1, 6]),
        "max_pool3d": (nn.MaxPool3d(2, 1, 0, 2), [1, 3, 4, 5]),
        "avg_pool1d": (nn.AvgPool1d(3, 2, 1, count_include_pad=False), [1, 6]),
        "avg_pool3d": (nn.AvgPool3d(2, ceil_mode=True), [1, 3, 4, 5]),
        "adaptive_avg_pool1d": (nn.AdaptiveAvgPool1d(4), [1, 6]),
        "adaptive_avg_pool3d": (nn.AdaptiveAvgPool3d((2, 1, 3)), [1, 3, 4, 5]),
        "adaptive_max_pool1d": (nn.AdaptiveMaxPool1d(4), [1, 6]),
        "adaptive_max_pool2d": (nn.AdaptiveMaxPool2d((3, 2)), [1, 4, 5]),
        "adaptive_max_pool3d": (nn.AdaptiveMaxPool3d((2, 1, 3)), [1, 3, 4, 5]),
        "batch_norm3d": (nn.BatchNorm3d(2), [2, 2, 2, 1, 3]),
    }
    return {name: record(layer, {"x": torch.randn(sizes)}) for name, (layer, sizes) in cases.items()}


def activations() -> dict[str, Tensors]:
    torch.manual_seed(7)
    return {
        "prelu": record(nn.PReLU(3), {"x": torch.randn(2, 3, 4)}),
        "shared_prelu": record(nn.PReLU(), {"x": torch.randn(5)}),
    }


def transformer_parts() -> dict[str, Tensors]:
    torch.manual_seed(1)
    padding = torch.tensor([[0, 0, 0, 1, 1], [0, 1, 0, 0, 0]]).bool()
    widths = nn.MultiheadAttention(4, 2, batch_first=True, kdim=3, vdim=5)
    inputs = {"x": torch.randn(2, 3, 4), "key": torch.randn(2, 5, 3), "value": torch.randn(2, 5, 5), "padding": padding}

    def with_weights(*values: Tensor) -> Tensor:
        output, weights = widths(*values, attn_mask=later(3, 5), average_attn_weights=False)
        return torch.cat([output.flatten(), weights.flatten()])

    def of_parameters(function: Callable[..., Tensor], *shapes: list[int]) -> Tensors:
        parameters = nn.ParameterList(torch.zeros(shape) for shape in shapes)
        return record(parameters, {}, lambda: function(*parameters))

    def after_a_cache(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        return functional.scaled_dot_product_attention(query, key, value, causal_lower_right(2, 5), enable_gqa=True)

    def llama_rotary(x: Tensor) -> Any:
        cos, sin = llama.LlamaRotaryEmbedding(transformers.LlamaConfig(head_dim=8))(x, torch.arange(2, 5)[None])
        return llama.apply_rotary_pos_emb(x, x, cos, sin)[0]

    def gptj_rotary(x: Tensor) -> Tensor:
        sin, cos = gptj.create_sinusoidal_positions(5, 4)[None, 2:].chunk(2, -1)
        turned = gptj.apply_rotary_pos_emb(x[..., :4].transpose(1, 2), sin, cos).transpose(1, 2)
        return torch.cat([turned, x[..., 4:]], -1)

    return {
        "other_widths": record(widths, inputs, with_weights),
        "grouped_query": of_parameters(after_a_cache, [2, 6, 2, 4], [2, 2, 5, 4], [2, 2, 5, 3]),
        "llama_rotary": of_parameters(llama_rotary, [1, 2, 3, 8]),
        "gptj_rotary": of_parameters(gptj_rotary, [1, 2, 3, 8]),
    }


def image_layers() -> dict[str, Tensors]:
    torch.manual_seed(3)
    tracking, image = nn.InstanceNorm2d(3, affine=True, track_running_stats=True), {"x": torch.randn(1, 4, 2, 4)}
    volumes = nn.InstanceNorm3d(2, 0.1, 0.3, track_running_stats=True)
    return {
        "instance_norm1d": record(nn.InstanceNorm1d(3), {"x": torch.randn(3, 4)}),
        "instance_norm2d": record(
            tracking, {"x": torch.randn(2, 3, 2, 2)}, lambda x: tracking(x) + tracking(x * 2 + 1) + tracking.eval()(x)
        ),
        "instance_norm3d": record(volumes, {"x": torch.randn(2, 2, 2, 1, 3)}),
        "upsample": record(nn.Upsample(scale_factor=2), image),
        "upsample_to_size": record(nn.Upsample((3, 5), mode="bicubic", align_corners=True), image),
        "upsample_recomputed": record(nn.Upsample(None, 1.7, "bilinear", recompute_scale_factor=True), image),
        "pixel_shuffle": record(nn.PixelShuffle(2), image),
        "pixel_unshuffle": record(nn.PixelUnshuffle(2), image),
    }


def functions() -> dict[str, Tensors]:
    def case(function: Callable[[Tensor, Tensor], Tensor]) -> Tensors:
        x, y = torch.randn(2, 2, 4, 3).unbind()
        # The places where these functions have kinks.
        x[0, 0], x[0, 1], x[0, 2], y[0, 2] = 0, y[0, 1], torch.tensor([1.0, 0.0, -1.0]), 0.5
        x[0, 3, 0], y[0, 3, 0] = 2, 1
        inputs = {"x": x.clone().requires_grad_(), "y": y.clone().requires_grad_()}
        output = function(*inputs.values())
        weights = torch.randn_like(output)
        output.backward(weights)
        # PyTorch leaves no gradient where it is 0 everywhere, as for the norm that counts.
        gradients = {"grad_x": torch.zeros_like(x)}
        gradients |= {f"grad_{name}": given.grad for name, given in inputs.items() if given.grad is not None}
        return inputs | gradients | {"output": output, "weights": weights}

    def norm(p: float) -> Tensors:
        return case(lambda x, _: torch.linalg.vector_norm(x, p, -1, keepdim=True))

    return {f"norm_{p}".replace(".", "_"): norm(p) for p in (0, 0.5, 1, 3, torch.inf, -torch.inf)} | {
        "norm": case(lambda x, _: x.norm()),
        "norm_dim": case(lambda x, _: x.norm(dim=-1)),
        "cdist": case(torch.cdist),
        "cdist_broadcast": case(lambda x, y: torch.cdist(x, y[0, 1:])),
        "cdist_long": case(lambda x, y: torch.cdist(x.repeat(1, 7, 1), y + 0.125)),
        "l1": case(functional.l1_loss),
        "huber": case(functional.huber_loss),
        "huber_half": case(partial(functional.huber_loss, reduction="none", delta=0.5)),
        "smooth_l1": case(functional.smooth_l1_loss),
        "smooth_l1_half": case(partial(functional.smooth_l1_loss, reduction="sum", beta=0.5)),
        "smooth_l1_zero": case(partial(functional.smooth_l1_loss, reduction="none", beta=0.0)),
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
            functional.mse_loss(model[1](model[0](x.to(dtype)).tanh()), y.to(dtype)).backward()
            if clip:
                clip(model.parameters())
            optimiser.step()
        return dict(model.state_dict())

    nesterov = partial(optim.SGD, lr=0.1, momentum=0.9, nesterov=True, weight_decay=0.01)
    damped = partial(optim.RMSprop, lr=0.01, alpha=0.9, eps=1e-3, weight_decay=0.1)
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
        "rmsprop": train(partial(optim.RMSprop, lr=0.01)),
        "rmsprop_momentum": train(partial(damped, momentum=0.5)),
        "rmsprop_centered": train(partial(damped, centered=True)),
        "rmsprop_both": train(partial(damped, momentum=0.5, centered=True)),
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


def bags() -> dict[str, Tensors]:
    torch.manual_seed(0)
    ragged = {"x": torch.tensor([0, 3, 0, 2, 1]).int(), "offsets": torch.tensor([0, 2, 5]).int()}
    summed = nn.EmbeddingBag(4, 2, mode="sum", include_last_offset=True)
    return {
        "bag_mean": record(nn.EmbeddingBag(4, 2, padding_idx=-1), {"x": torch.tensor([[0, 3, 0], [2, 1, 3]])}),
        "bag_max": record(nn.EmbeddingBag(4, 2, mode="max"), ragged),
        "bag_sum": record(summed, ragged | {"scales": torch.randn(5)}),
    }


def distributions() -> dict[str, Tensors]:
    def case(x: Tensor, y: Tensor, value: Tensor, make: Callable[[Tensor], Any], *properties: str) -> Tensors:
        """Each result of the distribution that `make` gives for `x`, and its gradient."""
        p, q = make(x.requires_grad_()), make(y)
        results = {"log_prob": p.log_prob(value), "entropy": p.entropy(), "kl": torch.distributions.kl_divergence(p, q)}
        results |= {name: getattr(p, name) for name in properties}
        gradients = {
            name: torch.autograd.grad(out.sin().sum(), x, retain_graph=True)[0] for name, out in results.items()
        }
        return {"x": x, "y": y, "value": value} | prefixed("out", results) | prefixed("grad", gradients)

    def drawn() -> tuple[Tensor, Tensor]:
        return torch.rand(2, 3), torch.rand(2, 3)

    torch.manual_seed(0)
    kinds: Any = torch.distributions
    classes, coins = torch.tensor([[2, 0], [1, 1]]), torch.tensor([1.0, 0.0, 1.0])
    return {
        "categorical_logits": case(*drawn(), classes, lambda x: kinds.Categorical(logits=x), "probs", "logits"),
        "categorical_probs": case(*drawn(), classes, kinds.Categorical, "probs", "logits"),
        "bernoulli_logits": case(*drawn(), coins, lambda x: kinds.Bernoulli(logits=x), "probs", "logits", "stddev"),
        "bernoulli_probs": case(*drawn(), coins, kinds.Bernoulli, "probs", "logits", "stddev"),
        "normal": case(*drawn(), torch.randn(2, 3), lambda x: kinds.Normal(x[0], x[1]), "mean", "variance"),
    }


def main() -> None:
    torch.manual_seed(0)
    torch.set_default_dtype(torch.float64)
    tensors: Tensors = {}
    cases = layers() | functions() | optimisers() | {"schedules": schedules()} | transformer_parts()
    cases |= windows()
    cases |= activations()
    cases |= image_layers()
    cases |= bags() | distributions()
    for name, case in cases.items():
        tensors |= prefixed(name, case)
    save_file(tensors, PATH)


if __name__ == "__main__":
    main()
