"""Records what timm makes of two images in each crop mode, for tests/preprocess.rs.

.venv/bin/python models/check/record_crops.py    # after scripts/check-models has installed the packages
"""

from pathlib import Path
from typing import Any

import numpy as np
import timm
import torch
from PIL import Image
from safetensors.torch import save_file

SETTINGS = {"crop_pct": 0.8, "mean": (0.5, 0.3, 0.7), "std": (1.0, 1.0, 1.0)}


def main() -> None:
    library: Any = timm
    rows, columns = np.mgrid[:23, :50]
    wide = (128 + 100 * np.sin(np.dstack([rows / 3, columns / 4, (rows + columns) / 5]))).astype("u1")
    tensors = {}
    for name, pixels in ("wide", wide), ("tall", wide.transpose(1, 0, 2).copy()):
        tensors[name] = torch.from_numpy(pixels)
        for mode, interpolation in ("center", "lanczos"), ("squash", "bilinear"), ("border", "bicubic"):
            transform = library.data.create_transform(14, crop_mode=mode, interpolation=interpolation, **SETTINGS)
            tensors[f"{name}.{mode}"] = transform(Image.fromarray(pixels))[None].contiguous()
    save_file(tensors, Path(__file__).parent.parent / "tests/recorded/crops.safetensors")


if __name__ == "__main__":
    main()
