//! How PyTorch's convolutions, pools and paddings are spelled here.

use super::case::Args;
use serde_json::Value;
use tenshape::{
    DynTensor, Result,
    nn::{ConvOptions, ConvTransposeOptions, PadMode, PoolOptions},
};

/// The op's output, or `None` if it is unknown.
pub fn call(op: &str, args: &Args<'_>) -> Option<Result<DynTensor>> {
    let (x, weight, bias) = (|| args.tensor("input"), || args.tensor("weight"), || args.optional("bias"));
    Some(match op {
        "conv1d" => x().conv1d(weight(), bias(), convolution(args).groups(args.count("groups"))),
        "conv2d" => x().conv2d(weight(), bias(), convolution(args).groups(args.count("groups"))),
        "conv3d" => x().conv3d(weight(), bias(), convolution(args).groups(args.count("groups"))),
        "conv_transpose1d" => x().conv_transpose1d(weight(), bias(), transposed(args)),
        "conv_transpose2d" => x().conv_transpose2d(weight(), bias(), transposed(args)),
        "conv_transpose3d" => x().conv_transpose3d(weight(), bias(), transposed(args)),
        "max_pool1d" => x().max_pool1d(pool(args).dilation(per_dim(args, "dilation"))),
        "max_pool2d" => x().max_pool2d(pool(args).dilation(per_dim(args, "dilation"))),
        "max_pool3d" => x().max_pool3d(pool(args).dilation(per_dim(args, "dilation"))),
        "avg_pool1d" => x().avg_pool1d(pool(args).count_include_pad(args.get("count_include_pad"))),
        "avg_pool2d" => x().avg_pool2d(pool(args).count_include_pad(args.get("count_include_pad"))),
        "avg_pool3d" => x().avg_pool3d(pool(args).count_include_pad(args.get("count_include_pad"))),
        "adaptive_avg_pool1d" => x().adaptive_avg_pool1d(per_dim(args, "output_size")),
        "adaptive_avg_pool2d" => x().adaptive_avg_pool2d(per_dim(args, "output_size")),
        "adaptive_avg_pool3d" => x().adaptive_avg_pool3d(per_dim(args, "output_size")),
        "adaptive_max_pool1d" => x().adaptive_max_pool1d(per_dim(args, "output_size")),
        "adaptive_max_pool2d" => x().adaptive_max_pool2d(per_dim(args, "output_size")),
        "adaptive_max_pool3d" => x().adaptive_max_pool3d(per_dim(args, "output_size")),
        "unfold" => x().unfold2d(per_dim(args, "kernel_size"), convolution(args)),
        "fold" => x().fold2d(per_dim(args, "output_size"), per_dim(args, "kernel_size"), convolution(args)),
        "pad" => x().pad(&args.get::<Vec<isize>>("pad"), pad_mode(args.get("mode"))),
        _ => return None,
    })
}

fn per_dim<const N: usize>(args: &Args<'_>, name: &str) -> [usize; N] {
    args.counts(name).try_into().expect("one number for each dim")
}

fn convolution<const N: usize>(args: &Args<'_>) -> ConvOptions<N> {
    let options = ConvOptions::new().stride(per_dim(args, "stride")).dilation(per_dim(args, "dilation"));
    match args.get::<Value>("padding").as_str() {
        None => options.padding(per_dim(args, "padding")),
        Some("same") => options.same_padding(),
        Some("valid") => options,
        Some(other) => panic!("unknown padding {other}"),
    }
}

fn transposed<const N: usize>(args: &Args<'_>) -> ConvTransposeOptions<N> {
    ConvTransposeOptions::new()
        .stride(per_dim(args, "stride"))
        .padding(per_dim(args, "padding"))
        .output_padding(per_dim(args, "output_padding"))
        .groups(args.count("groups"))
        .dilation(per_dim(args, "dilation"))
}

fn pool<const N: usize>(args: &Args<'_>) -> PoolOptions<N> {
    PoolOptions::new(per_dim(args, "kernel_size"))
        .stride(per_dim(args, "stride"))
        .padding(per_dim(args, "padding"))
        .ceil_mode(args.get("ceil_mode"))
}

pub fn pad_mode(name: &str) -> PadMode {
    match name {
        "reflect" => PadMode::Reflect,
        "replicate" => PadMode::Replicate,
        "circular" => PadMode::Circular,
        other => panic!("unknown mode {other}"),
    }
}
