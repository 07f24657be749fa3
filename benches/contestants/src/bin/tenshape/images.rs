//! The arguments of the cases that resize and warp images.

use tenshape::nn::{GridSampleMode, InterpolateMode, InterpolateOptions};

/// Parses `MODE:SIZES` or `MODE_antialias:SIZES`.
pub fn resizing(argument: &str) -> (Vec<usize>, InterpolateOptions) {
    let (name, size) = argument.split_once(':').expect("a mode and sizes");
    let mode = match name.trim_end_matches("_antialias") {
        "nearest" => InterpolateMode::Nearest,
        "linear" => InterpolateMode::Linear,
        "bilinear" => InterpolateMode::Bilinear,
        "trilinear" => InterpolateMode::Trilinear,
        "bicubic" => InterpolateMode::Bicubic,
        "area" => InterpolateMode::Area,
        other => panic!("no mode `{other}`"),
    };
    let size = size.split('x').map(|size| size.parse().expect("a size")).collect();
    (size, InterpolateOptions::new().mode(mode).antialias(name.ends_with("_antialias")))
}

pub fn sampling_mode(name: &str) -> GridSampleMode {
    match name {
        "bilinear" => GridSampleMode::Bilinear,
        "nearest" => GridSampleMode::Nearest,
        "bicubic" => GridSampleMode::Bicubic,
        other => panic!("no mode `{other}`"),
    }
}
