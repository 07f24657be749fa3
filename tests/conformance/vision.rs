//! How the ops of `nn.functional` that resize, warp and normalise images are spelled here.

use super::{case::Args, layers::with_running_statistics};
use tenshape::{
    DynTensor, Result,
    nn::{GridPadding, GridSampleMode, GridSampleOptions, InterpolateMode, InterpolateOptions},
};

/// The op's outputs, or `None` if it is unknown.
pub fn call(op: &str, args: &Args<'_>) -> Option<Result<Vec<DynTensor>>> {
    let x = || args.tensor("input");
    let output = match op.strip_prefix("nn.functional.")? {
        "interpolate" => interpolate(args),
        "grid_sample" => x().grid_sample(args.tensor("grid"), grid_sample_options(args)),
        "affine_grid" => args.tensor("theta").affine_grid(&args.counts("size"), args.get("align_corners")),
        "pixel_shuffle" => x().pixel_shuffle(args.count("upscale_factor")),
        "pixel_unshuffle" => x().pixel_unshuffle(args.count("downscale_factor")),
        "group_norm" => {
            x().group_norm(args.count("num_groups"), args.optional("weight"), args.optional("bias"), args.float("eps"))
        }
        "instance_norm" => return Some(with_running_statistics(DynTensor::instance_norm, "use_input_stats", args)),
        _ => return None,
    };
    Some(output.map(|output| vec![output]))
}

fn interpolate(args: &Args<'_>) -> Result<DynTensor> {
    let mode = match args.get("mode") {
        "nearest" => InterpolateMode::Nearest,
        "nearest-exact" => InterpolateMode::NearestExact,
        "linear" => InterpolateMode::Linear,
        "bilinear" => InterpolateMode::Bilinear,
        "trilinear" => InterpolateMode::Trilinear,
        "bicubic" => InterpolateMode::Bicubic,
        "lanczos" => InterpolateMode::Lanczos,
        "area" => InterpolateMode::Area,
        "inter-area" => InterpolateMode::InterArea,
        other => panic!("unknown mode {other}"),
    };
    let options = InterpolateOptions::new()
        .mode(mode)
        .align_corners(args.get("align_corners"))
        .antialias(args.get("antialias"))
        .recompute_scale_factor(args.extra("recompute_scale_factor") == Some(1.0));
    match args.get::<Option<Vec<f64>>>("scale_factor") {
        Some(scale_factor) => args.tensor("input").interpolate_scaled(&scale_factor, options),
        None => args.tensor("input").interpolate(&args.counts("size"), options),
    }
}

fn grid_sample_options(args: &Args<'_>) -> GridSampleOptions {
    let mode = match args.get("mode") {
        "bilinear" => GridSampleMode::Bilinear,
        "nearest" => GridSampleMode::Nearest,
        "bicubic" => GridSampleMode::Bicubic,
        other => panic!("unknown mode {other}"),
    };
    let padding = match args.get("padding_mode") {
        "zeros" => GridPadding::Zeros,
        "border" => GridPadding::Border,
        "reflection" => GridPadding::Reflection,
        other => panic!("unknown padding mode {other}"),
    };
    GridSampleOptions::new().mode(mode).padding_mode(padding).align_corners(args.get("align_corners"))
}
