"""Rewrites tests/quantized/fixtures/blocks.gguf with llama.cpp's `gguf` package, so that the Rust tests do not need it.

For each format it has a matrix of that name, and its values as `NAME.values`. `source.NAME` is what the package
quantises the matrix `source` to.
"""

from pathlib import Path

import gguf
import numpy as np
from numpy.typing import NDArray

PATH = Path(__file__).parent.parent / "tests" / "quantized" / "fixtures" / "blocks.gguf"
ROWS, WIDTH = 12, 256
# Where a block keeps each of its f16 fields.
HALVES = {
    "Q8_0": [0],
    "Q4_0": [0],
    "Q4_1": [0, 2],
    "Q5_0": [0],
    "Q5_1": [0, 2],
    "Q4_K": [0, 2],
    "Q5_K": [0, 2],
    "Q6_K": [208],
}
# One for each of the last rows: both zeros, the least and the greatest, infinity and NaN.
EXTREME_HALVES = [0.0, -0.0, 6e-8, -65504.0, np.inf, np.nan]
# One for each of the first rows.
EXTREME_BYTES = [0x00, 0xFF, 0x80, 0x7F]


def blocks(name: str, random: np.random.Generator) -> NDArray[np.uint8]:
    size, length = gguf.GGML_QUANT_SIZES[gguf.GGMLQuantizationType[name]]
    data = random.integers(0, 256, (ROWS, WIDTH // size, length), dtype=np.uint8)
    for row, byte in enumerate(EXTREME_BYTES):
        data[row] = byte
    for offset in HALVES[name]:
        halves = random.normal(size=(ROWS, WIDTH // size, 1)).astype("<f2")
        halves[-len(EXTREME_HALVES) :] = np.reshape(EXTREME_HALVES, (-1, 1, 1))
        data[..., offset : offset + 2] = halves.view(np.uint8)
    return data.reshape(ROWS, -1)


def source(random: np.random.Generator) -> NDArray[np.float32]:
    rows = [random.normal(size=64) * scale for scale in (1.0, 0.02, 1e-6, 1e-30, 1e5, 0.0)]
    # Halfway cases for each format, and largest magnitudes that tie with either sign first.
    halfway = np.arange(64) % 32 - 15.5
    rows += [np.r_[127.0, halfway[1:]], np.r_[-16.0, np.arange(63) % 31 - 15.0]]
    rows += [np.resize([3.0, -3.0, 1.0], 64), np.resize([-3.0, 3.0, 1.0], 64)]
    return np.array(rows, dtype=np.float32)


def main() -> None:
    random = np.random.default_rng(0)
    writer = gguf.GGUFWriter(PATH, "test")
    writer.add_block_count(30)
    writer.add_token_list(["a", "", "é"])
    writer.add_token_types([1, -3, 2])
    writer.add_add_bos_token(True)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_tensor("norm", np.array([0.5, 1.0, 2.0], dtype=np.float32))

    def add(name: str, data: NDArray[np.uint8], kind: gguf.GGMLQuantizationType) -> None:
        writer.add_tensor(name, data, raw_dtype=kind)

    for name in HALVES:
        kind, data = gguf.GGMLQuantizationType[name], blocks(name, random)
        add(name, data, kind)
        with np.errstate(invalid="ignore"):
            writer.add_tensor(f"{name}.values", gguf.dequantize(data, kind))
    weights = source(random)
    writer.add_tensor("source", weights)
    for name in ("Q8_0", "Q4_0", "BF16"):
        kind = gguf.GGMLQuantizationType[name]
        add(f"source.{name}", gguf.quantize(weights, kind), kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    main()
