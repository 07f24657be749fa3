"""What is timed. A case is a line that every contestant reads: `op[:argument] dtype operand...`.

An operand such as `64x3x5/021` has the sizes 64, 3 and 5 in memory, and is then permuted by the order after the slash.
An op whose name ends in `_grad` also computes gradients. A training step is `gpt:LAYERSxHEADSxWIDTHxVOCABULARY` on a
batch of tokens, or `resnet18:CLASSES` or `unet:WIDTH` on a batch of images. It includes clipping and AdamW. With
`captured_` before its name, tenshape runs a step in a `cuda::Graph`.
"""

M = 1 << 20

CASES = {
    "add_small": "add f32 4x4 4x4",
    "add_1m": f"add f32 {M} {M}",
    "add_16m": f"add f32 {16 * M} {16 * M}",
    "bias_add": "add f32 1024x1024 1024",
    "add_transposed": "add f32 2048x2048 2048x2048/10",
    "exp_1m": f"exp f32 {M}",
    "tanh_1m": f"tanh f32 {M}",
    "gelu_1m": f"gelu f32 {M}",
    "sum_16m": f"sum f32 {16 * M}",
    "sum_rows": "sum:1 f32 2048x2048",
    "sum_cols": "sum:0 f32 2048x2048",
    "softmax": "softmax:1 f32 1024x1024",
    "layer_norm": "layer_norm f32 1024x768 768 768",
    "transpose_copy": "contiguous f32 2048x2048/10",
    "cat": "cat:1 f32 1024x1024 1024x1024",
    "index_select": "index_select:4096 f32 50257x768",
    "randn_1m": f"randn:{M} f32",
    "matmul_64": "matmul f32 64x64 64x64",
    "matmul_256": "matmul f32 256x256 256x256",
    "matmul_1024": "matmul f32 1024x1024 1024x1024",
    "matmul_2048": "matmul f32 2048x2048 2048x2048",
    "matvec": "matmul f32 1x768 768x3072",
    "bmm": "matmul f32 48x128x64 48x64x128",
    "chain_4m": "chain f32" + f" {4 * M}" * 4,
    "chain_grad_4m": "chain_grad f32" + f" {4 * M}" * 4,
    "regression": "regression:1000 f32",
    "mlp_step": "mlp_step f32 128x784 512x784 512 10x512 10",
    "conv2d": "conv2d:1 f32 16x64x56x56 64x64x3x3",
}

# The ops that tenshape runs with `fuse!`, and so are also timed under torch.compile.
FUSED = ("chain", "chain_grad")


def attention(mask: str, dtype: str, *sizes: int) -> str:
    """Forward and backward. The sizes are the batch, the heads, the length and the width of a head."""
    return f"attention_grad:{mask} {dtype}" + f" {'x'.join(map(str, sizes))}" * 3


STEPS = {
    "gpt_12m": "gpt:6x6x384x2048 {} 16x128",
    "gpt_42m": "gpt:8x8x512x32000 {} 4x512",
    "resnet18": "resnet18:1000 {} 16x3x224x224",
}

TRAINING = {
    **{f"{name}_{dtype}": case.format(dtype) for dtype in ("f32", "bf16") for name, case in STEPS.items()},
    "unet_f32": "unet:16 f32 32x3x16x16",
    "unet_wide_f32": "unet:64 f32 32x3x16x16",
    **{
        f"attention_{length}_{mask}_{dtype}": attention(mask, dtype, 4096 // length, 4, length, 64)
        for mask, dtype in (("causal", "f32"), ("full", "f32"), ("causal", "bf16"))
        for length in (128, 512, 1024, 4096)
    },
}

FUNCTIONS = ("exp", "expm1", "log", "log1p", "log2", "sqrt", "sin", "cos", "tan", "tanh", "sigmoid", "erf", "gelu")

# The strides, the paddings and any output paddings, and then the input, the weight and the bias.
CONVOLUTIONS = [
    # U-Nets
    ("conv_transpose2d", "2x2:0x0", "2x128x64x64 128x64x2x2 64"),
    ("conv_transpose3d", "2x2x2:0x0x0", "1x128x8x16x16 128x64x2x2x2 64"),
    ("conv3d", "1x1x1:1x1x1", "1x32x16x48x48 32x32x3x3x3 32"),
    # DCGAN, CycleGAN and HiFi-GAN
    ("conv_transpose2d", "2x2:1x1", "32x512x4x4 512x256x4x4 256"),
    ("conv_transpose2d", "2x2:1x1", "16x128x16x16 128x64x4x4 64"),
    ("conv_transpose2d", "2x2:1x1", "32x64x32x32 64x3x4x4 3"),
    ("conv_transpose2d", "2x2:1x1:1x1", "1x256x64x64 256x128x3x3 128"),
    ("conv_transpose1d", "8:4", "2x256x256 256x128x16 128"),
    # R3D and R(2+1)D
    ("conv3d", "1x2x2:1x3x3", "1x3x8x112x112 64x3x3x7x7 64"),
    ("conv3d", "2x2x2:1x1x1", "1x64x16x56x56 128x64x3x3x3 128"),
    ("conv3d", "1x1x1:1x0x0", "1x144x16x28x28 64x144x3x1x1 64"),
]

FEATURE_MAPS = ("8x64x32x32", "8x32x32x64/0312")
PHOTOS = ("4x3x480x640", "4x480x640x3/0312")
VOLUMES = ("2x16x24x24x24", "2x24x24x24x16/04123")
# The mode, with `_antialias` if it has that, and the sizes of the result.
RESIZES = [
    *((f"{mode}:64x64", FEATURE_MAPS) for mode in ("nearest", "bilinear", "bicubic")),
    *((f"{mode}:224x224", PHOTOS) for mode in ("bilinear", "bicubic_antialias")),
    ("trilinear:48x48x48", VOLUMES),
    ("linear:4000", ("8x64x1000",)),
]
WARPS = [
    (("bilinear", "nearest", "bicubic"), ("8x3x128x128", "8x128x128x3/0312"), "8x128x128x2"),
    (("bilinear",), FEATURE_MAPS, "8x32x32x2"),
    (("bilinear",), VOLUMES, "2x24x24x24x3"),
]

# Batches of powers of two, of composite lengths and of a prime, and one long signal.
SIGNALS = ((4096, 64), (256, 1024), (700, 375), (256, 1000), (256, 1009), (1, M))
# A complex operand has a last size of 2. The argument of `stft` is `N_FFTxHOP`.
TRANSFORMS = [
    *(f"fft {{}} {batch}x{length}x2" for batch, length in SIGNALS),
    *(f"rfft {{}} {batch}x{length}" for batch, length in SIGNALS),
    *(f"irfft:{length} {{}} {batch}x{length // 2 + 1}x2" for batch, length in SIGNALS),
    "fft2 {} 512x512x2",
    "rfft2 {} 1024x1024",
    "irfft2 {} 64x64x33x2",
    "stft:400x160 {} 8x160000",
    "stft:1024x256 {} 8x160000",
    "istft:1024x256 {} 8x626x513x2",
]

SWEEP = [
    # Odd lengths
    *(f"add f32 {length} {length}" for length in (1001, 30011, 100003, 1000003, 5000011)),
    "sum f32 1000003",
    "scale f32 1000003",
    # Short rows, and broadcasts
    *(f"add f32 {M // width}x{width} {width}" for width in (3, 17, 100)),
    *(f"add f32 {M // width}x{width} {M // width}x1" for width in (3, 17, 100, 1000)),
    "add f32 1000x1 1000",
    "add f32 32x64x28x28 64x1x1",
    "add f32 64x128x127 64x1x127",
    "add f32 1000x1000 1000x1000/10",
    "add f32 32x28x28x64 32x64x28x28/0231",
    "chain f32 1000 1000x1000 1000 1000x1",
    "chain_grad f32 1000 1000x1000 1000 1000x1000",
    # Copies
    *(f"contiguous {dtype} 1000x1001/10" for dtype in ("f32", "f64", "bf16")),
    "contiguous f32 300x300/10",
    "contiguous f32 333333x3/10",
    "contiguous f32 3x333333/10",
    "contiguous f32 32x64x28x28/0231",
    "contiguous f32 32x28x28x64/0312",
    "contiguous f32 8x3x224x224/0231",
    "contiguous f32 8x128x12x64/0213",
    "contiguous f32 100x100x100/210",
    "contiguous f32 4096x16x16/021",
    "cat:0 f32 1000x1000 1000x1000",
    "cat:1 f32 100000x3 100000x5",
    "cat:1 f32 10000x50 10000x70",
    # Masks
    f"gt f32 {M} {M}",
    "gt f32 1000x1000 1000x1",
    f"where f32 {M} {M} {M}",
    "where f32 128x128 96x128x128 1",
    # Functions and dtypes
    *(f"{name} {dtype} {M}" for dtype in ("f32", "f64") for name in FUNCTIONS),
    *(f"{name} {dtype} {M} {M}" for dtype in ("f32", "f64") for name in ("pow", "atan2", "remainder", "div")),
    *(f"add {dtype} {M} {M}" for dtype in ("f64", "f16", "bf16")),
    *(f"{name} {dtype} {M}" for dtype in ("f16", "bf16") for name in ("tanh", "to:f32", "sum")),
    *(f"to:{dtype} f32 {M}" for dtype in ("f16", "bf16", "f64")),
    # Reductions and rows
    *(f"{name}:{dim} f32 64x127x129" for name in ("sum", "amax", "argmax", "softmax") for dim in (0, 1, 2)),
    *(f"{name}:{dim} f32 100000x10" for name in ("sum", "amax", "argmax", "softmax") for dim in (0, 1)),
    "sum:0 f32 1000x1000/10",
    "layer_norm f32 10000x33 33 33",
    # Sequences. The arguments are the hidden size, and the labels of each target.
    # On longer inputs, the CTC gradients of both sides round by more than the tolerance.
    *(
        f"lstm{passes}:{hidden} f32 {sequences}x{hidden}"
        for sequences, hiddens in (("1x100", (128, 512)), ("32x50", (64, 256)), ("64x35", (512,)))
        for hidden in hiddens
        for passes in ("", "_grad")
    ),
    *(
        f"ctc_loss{passes}:{labels} f32 {logits}"
        for labels, logits in ((50, "250x32x32"), (20, "100x16x5000"))
        for passes in ("", "_grad")
    ),
    # Transposed and 3-D convolution
    *(f"{op}{grad}:{how} f32 {operands}" for op, how, operands in CONVOLUTIONS for grad in ("", "_grad")),
    # Resizing and warping, contiguous and channels-last
    *(f"interpolate{grad}:{how} f32 {images}" for how, forms in RESIZES for images in forms for grad in ("", "_grad")),
    *(
        f"grid_sample{grad}:{mode} f32 {images} {grid}"
        for modes, forms, grid in WARPS
        for mode in modes
        for images in forms
        for grad in ("", "_grad")
    ),
    # Indices. A source has a row or an element for each index. Bags are `MODExCOUNTxLENGTH`, and may have weights.
    *(
        f"{name}{grad}:{argument} f32 {operands}"
        for grad in ("", "_grad")
        for name, argument, operands in (
            *(("index_put", mode, "100000x64 20000x64") for mode in ("set", "add")),
            *(("index_put", mode, "1000x1000 200000") for mode in ("set", "add")),
            *(("scatter_reduce", mode, "20000x64 200000x64") for mode in ("sum", "mean", "amax")),
            ("scatter_reduce", "amax", "20000 1000000"),
            *(("embedding_bag", f"{mode}x2048x50", "100000x64") for mode in ("sum", "mean", "max")),
            ("embedding_bag", "sumx2048x50", "100000x64 2048x50"),
        )
    ),
    *(f"randperm:{count} f32" for count in (60000, M)),
    # Factorisations, of one large matrix and of many small ones
    *(
        f"linalg:{name} {dtype} {batch}{n}x{n}" + (f" {batch}{n}x1" if name == "solve" else "")
        for batch, n, only_here in (("", 512, "lu_factor"), ("10000x", 4, "det"))
        for name in (only_here, "solve", "inv", "cholesky", "qr", "svd", "eigh")
        for dtype in ("f32", "f64")
    ),
    # The gradient of each example's loss, by `vmap`. The operands are as for `mlp_step`.
    *(
        f"example_gradients f32 {batch}x{inputs} {hidden}x{inputs} {hidden} 10x{hidden} 10"
        for batch, inputs, hidden in ((8, 16, 32), (1024, 32, 64), (64, 256, 256), (64, 784, 512))
    ),
    # Fourier transforms
    *(case.format(dtype) for dtype in ("f32", "f64") for case in TRANSFORMS),
    # Matrix products
    *(f"matmul f32 500x500{left} 500x500{right}" for left in ("", "/10") for right in ("", "/10")),
    *(f"matmul f32 {batch}x{size}x{size} {batch}x{size}x{size}" for batch, size in ((10000, 4), (1000, 16), (100, 49))),
    "matmul f32 1x768 3072x768/10",
    "matmul f32 8x768 3072x768/10",
    *(f"matmul {dtype} 1x768 {right}" for dtype in ("f16", "bf16") for right in ("768x3072", "3072x768/10")),
    "matmul bf16 48x128x64 48x64x128",
    *(f"matmul {dtype} 512x512 512x512" for dtype in ("f64", "bf16")),
]
