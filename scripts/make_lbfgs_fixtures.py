"""Records what PyTorch's L-BFGS gives, for tests/layers/lbfgs.rs and the example gaussian_process."""

import math
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save_file
from torch import Tensor, nn

ROOT = Path(__file__).parent.parent
STEPS = 3
OPTIONS: dict[str, dict[str, Any]] = {
    "plain": {"lr": 0.5, "max_iter": 6},
    "short_history": {"lr": 0.3, "max_iter": 5, "history_size": 2},
    "wolfe": {"max_iter": 8, "line_search_fn": "strong_wolfe"},
    "wolfe_from_too_far": {"lr": 50.0, "max_iter": 6, "max_eval": 40, "line_search_fn": "strong_wolfe"},
    "wolfe_from_too_near": {"lr": 0.001, "max_iter": 6, "max_eval": 40, "line_search_fn": "strong_wolfe"},
    "few_evaluations": {"lr": 20.0, "max_eval": 4, "line_search_fn": "strong_wolfe"},
    "loose_gradient": {"tolerance_grad": 0.05, "line_search_fn": "strong_wolfe"},
    "loose_change": {"tolerance_change": 0.01, "line_search_fn": "strong_wolfe"},
}
Tensors = dict[str, Tensor]


def descend(start: Tensors, x: Tensor, y: Tensor, options: dict[str, Any]) -> Tensors:
    """Every loss that a few steps evaluate, and the weights that they end at."""
    model = nn.Sequential(nn.Linear(3, 4), nn.Linear(4, 1))
    model.load_state_dict(start)
    optimizer = torch.optim.LBFGS(model.parameters(), **options)
    losses = []

    def closure() -> Tensor:
        optimizer.zero_grad()
        loss = nn.functional.mse_loss(model[1](model[0](x).tanh()), y)
        loss.backward()
        losses.append(loss.detach())
        return loss

    for _ in range(STEPS):
        optimizer.step(closure)
    return {"losses": torch.stack(losses)} | {f"end.{name}": value for name, value in model.state_dict().items()}


def descents() -> Tensors:
    x = torch.randn(16, 3)
    y = (2 * x[:, :1]).sin() * x[:, 1:2] + x[:, 2:]
    start = nn.Sequential(nn.Linear(3, 4), nn.Linear(4, 1)).state_dict()
    tensors = {"data.x": x, "data.y": y} | {f"start.{name}": value for name, value in start.items()}
    for case, options in OPTIONS.items():
        tensors |= {f"{case}.{name}": value for name, value in descend(start, x, y, options).items()}
    return tensors


def gaussian_process() -> Tensors:
    x = 10 * torch.rand(40)
    y = (1.5 * x).sin() + 0.3 * x + 0.2 * torch.randn(40)
    logs = torch.stack([x.std() / 2, y.std(), y.std() / 2]).log().requires_grad_()

    def kernel(a: Tensor, b: Tensor) -> Tensor:
        return (2 * logs[1] - 0.5 * ((a[:, None] - b) / logs[0].exp()).square()).exp()

    def covariance() -> Tensor:
        return kernel(x, x) + ((2 * logs[2]).exp() + 1e-8 * (2 * logs[1]).exp()) * torch.eye(len(x))

    def closure() -> Tensor:
        optimizer.zero_grad()
        loss = -torch.distributions.MultivariateNormal(y.mean().expand_as(y), covariance()).log_prob(y) / len(x)
        loss.backward()
        return loss

    optimizer = torch.optim.LBFGS([logs], max_iter=100, line_search_fn="strong_wolfe")
    optimizer.step(closure)
    grid = torch.linspace(-1, 11, 25)
    weights = torch.linalg.solve(covariance(), kernel(x, grid))
    variance = math.exp(2 * logs[1].item()) - (weights * kernel(x, grid)).sum(0)
    results = {"scales": logs.exp(), "loss": closure(), "mean": y.mean() + (y - y.mean()) @ weights}
    return {"x": x, "y": y, "grid": grid, "deviation": variance.sqrt()} | results


def main() -> None:
    torch.set_default_dtype(torch.float64)
    torch.manual_seed(0)
    save_file(descents(), ROOT / "tests" / "layers" / "lbfgs.safetensors")
    save_file(gaussian_process(), ROOT / "examples" / "gaussian_process" / "pytorch.safetensors")


if __name__ == "__main__":
    main()
