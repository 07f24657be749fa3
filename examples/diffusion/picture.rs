//! Writes images side by side to a PNG file.

use crate::unet::{Images, KINDS};
use std::{fs::File, path::Path};
use tenshape::{
    data::BoxError,
    nn::{InterpolateMode, ScaleFactor},
    prelude::*,
};

/// The images of each kind must follow one another, and get a row.
pub fn write(path: impl AsRef<Path>, images: &Images) -> Result<(), BoxError> {
    let bytes = (127.5 * (images + 1.0)).round().clamp(0, 255).to_dtype::<u8>();
    let enlarged = bytes.interpolate(ScaleFactor(dim![4]), InterpolateMode::Nearest);
    let picture = rearrange!(enlarged, "(row column) rgb y x -> (row y) (column x) rgb", row = { KINDS });

    let (height, width, _) = picture.shape();
    let mut encoder = png::Encoder::new(File::create(path)?, width.size().try_into()?, height.size().try_into()?);
    encoder.set_color(png::ColorType::Rgb);
    let mut writer = encoder.write_header()?;
    writer.write_image_data(&picture.to_vec())?;
    Ok(writer.finish()?)
}
