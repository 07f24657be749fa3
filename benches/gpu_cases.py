"""What gpu.py times, and the aim of each case. cases.py describes the lines."""

from dataclasses import dataclass

from cases import CASES, attention

MATMUL, SMALL, FUSED, CAPTURED, ATTENTION, LEVEL = 0.95, 2.0, 3.0, 5.0, 0.9, 1.0


@dataclass
class Case:
    line: str
    # What must be read and written.
    bytes_moved: int = 0
    # The aim over PyTorch eager. Without one, the aim is a share of the copy bandwidth.
    speed_up: float = 0


def training(is_tiny: bool) -> dict[str, Case]:
    steps = {
        "gpt2": Case("gpt:12x12x768x50257 bf16 12x1024", speed_up=1.15),
        "resnet18": Case("resnet18:1000 bf16 128x3x224x224", speed_up=LEVEL),
    }
    sizes = [(16, 12, 1024, 64), (4, 12, 4096, 64), (4, 16, 2048, 128)]
    if is_tiny:
        # ResNet-18 has no tiny form.
        steps, sizes = {"gpt2": Case("gpt:1x1x64x101 bf16 2x16", speed_up=1.15)}, [(1, 1, 16, 64)]
    return steps | {
        f"attention{suffix}_{shape[2]}x{shape[3]}": Case(
            attention("causal", "bf16", *shape).replace("_grad", suffix), speed_up=ATTENTION
        )
        for shape in sizes
        for suffix in ("", "_grad")
    }


def memory_bound(side: int) -> dict[str, Case]:
    """Each operand has about `side` squared elements. Where statistics span too many for one multiprocessor to hold,
    the input counts as read twice."""
    n, square = side * side, f"{side}x{side}"
    long, short, tokens = f"8x{n // 8}", f"{n // 16}x16", f"{n // 768}x768"
    image, classes = (56, 50257) if side > 256 else (4, 101)
    images, rows = n // (64 * image * image), n // classes
    maps, maps_last = f"{images}x64x{image}x{image}", f"{images}x{image}x{image}x64"
    return {
        "add": Case(f"add f32 {n} {n}", 12 * n),
        "add_bf16": Case(f"add bf16 {n} {n}", 6 * n),
        "add_bias": Case(f"add f32 {square} {side}", 8 * n),
        "add_transposed": Case(f"add f32 {square} {square}/10", 12 * n),
        "gelu": Case(f"gelu f32 {n}", 8 * n),
        "gelu_bf16": Case(f"gelu bf16 {n}", 4 * n),
        "sum": Case(f"sum f32 {n}", 4 * n),
        "sum_columns": Case(f"sum:0 f32 {square}", 4 * n),
        "sum_rows": Case(f"sum:1 f32 {square}", 4 * n),
        "transpose": Case(f"contiguous f32 {square}/10", 8 * n),
        "transpose_bf16": Case(f"contiguous bf16 {square}/10", 4 * n),
        "transpose_channels": Case(f"contiguous bf16 {maps}/0231", 4 * n),
        "softmax": Case(f"softmax:1 f32 {square}", 8 * n),
        "softmax_long": Case(f"softmax:1 f32 {long}", 12 * n),
        "softmax_short": Case(f"softmax:1 f32 {short}", 8 * n),
        "softmax_grad": Case(f"softmax_grad:1 bf16 {square}", 10 * n),
        "layer_norm": Case(f"layer_norm f32 {square} {side} {side}", 8 * n),
        "layer_norm_long": Case(f"layer_norm f32 {long} {n // 8} {n // 8}", 13 * n),
        "layer_norm_short": Case(f"layer_norm f32 {short} 16 16", 8 * n),
        "layer_norm_grad": Case(f"layer_norm_grad bf16 {tokens} 768 768", 10 * n),
        "rms_norm_grad": Case(f"rms_norm_grad bf16 {tokens} 768", 10 * n),
        "batch_norm": Case(f"batch_norm f32 {maps} 64 64", 12 * n),
        "batch_norm_grad": Case(f"batch_norm_grad bf16 {maps_last}/0312 64 64", 16 * n),
        "cross_entropy_grad": Case(f"cross_entropy_grad bf16 {rows}x{classes}", 6 * rows * classes),
        "adamw": Case(f"adamw:64 f32 {n // 64} {n // 64}", 28 * n),
        # With the master weights.
        "adamw_bf16": Case(f"adamw:64 bf16 {n // 64} {n // 64}", 28 * n),
    }


def others(side: int) -> dict[str, Case]:
    n, half, width = side * side // 4, f"{side // 2}x{side // 2}", min(side, 768)
    small_gpt = "2x2x128x512 bf16 8x64" if side > 256 else "1x1x64x101 bf16 2x16"
    return {
        "scatter_add_spread": Case(f"scatter_add:{n} f32 {n}", 20 * n, LEVEL),
        "scatter_add_crowded": Case(f"scatter_add:{side // 8} f32 {n}", 12 * n, LEVEL),
        "embedding_grad": Case(f"embedding_grad:{2 * side} bf16 {6 * side}x{width}", 2 * width * 12 * side, LEVEL),
        "sort_long": Case(f"sort:0 f32 {n}", 16 * n, LEVEL),
        "sort_rows": Case(f"sort:1 f32 {half}", 16 * n, LEVEL),
        "topk_long": Case(f"topk:10 f32 {n}", 4 * n, LEVEL),
        "topk_rows": Case(f"topk:10 f32 {half}", 4 * n, LEVEL),
        "matmul": Case(f"matmul f32 {half} {half}", speed_up=MATMUL),
        "matmul_bf16": Case(f"matmul bf16 {half} {half}/10", speed_up=MATMUL),
        "bmm": Case(CASES["bmm"], speed_up=MATMUL),
        "chain": Case("chain f32" + f" {n}" * 4, speed_up=FUSED),
        "chain_grad": Case("chain_grad f32" + f" {n}" * 4, speed_up=FUSED),
        "add_small": Case(CASES["add_small"], speed_up=SMALL),
        "regression": Case("regression:100 f32", speed_up=SMALL),
        "mlp_step": Case(CASES["mlp_step"], speed_up=SMALL),
        "captured_mlp_step": Case("captured_" + CASES["mlp_step"], speed_up=CAPTURED),
        "captured_gpt": Case(f"captured_gpt:{small_gpt}", speed_up=CAPTURED),
    }


def science(side: int) -> dict[str, Case]:
    """Both sides call cuSOLVER and cuFFT, so these show the cost of what surrounds the calls."""
    n, count = side // 16, 10_000 if side > 256 else 10
    transforms = {
        "rfft": f"rfft f32 {side // 2}x1024",
        "fft2": f"fft2 f32 {side // 4}x{side // 4}x2",
        "stft": f"stft:400x160 f32 8x{20 * side}",
    }
    return {name: Case(line, speed_up=LEVEL) for name, line in transforms.items()} | {
        f"{op}{suffix}": Case(f"linalg:{op} f32 {rows}x{size}" + f" {rows}x1" * (op == "solve"), speed_up=LEVEL)
        for suffix, rows, size in (("", f"{n}", n), ("_batched", f"{count}x4", 4))
        for op in ("solve", "cholesky", "svd", "eigh")
    }
