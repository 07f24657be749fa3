"""PyTorch's side of the factorisations, as contestants/src/bin/tenshape/linalg.rs has them."""

from collections.abc import Callable

import torch
from torch import Tensor, linalg


def prepare(op: str, x: list[Tensor]) -> Callable[[], Tensor]:
    """The result is a part that does not depend on the algorithm."""
    n = x[0].shape[-1]
    eye = torch.eye(n, dtype=x[0].dtype, device=x[0].device)
    general, definite = (x[0] + 2 * n**0.5 * eye).flip(-2), x[0] @ x[0].mT + n * eye
    return {
        "lu_factor": lambda: linalg.lu_factor(general)[0],
        "solve": lambda: linalg.solve(general, x[1]),
        "inv": lambda: linalg.inv(general),
        "det": lambda: linalg.det(general),
        "cholesky": lambda: linalg.cholesky(definite),
        "qr": lambda: linalg.qr(definite)[1],
        "svd": lambda: linalg.svd(x[0], full_matrices=False)[1],
        "eigh": lambda: linalg.eigh(x[0])[0],
    }[op]
