//! Turns an image file into a network's input, as timm does for evaluation.

use anyhow::{Result, anyhow, ensure};
use image::imageops::FilterType;
use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader, Limits};
use networks::{Batch, resnet::Maps};
use serde::Deserialize;
use std::{fs, path::Path};
use tenshape::prelude::*;

/// Longer images lose their ends before they are scaled, or a thin strip could grow to gigabytes.
const MOST_ELONGATED: u32 = 8;

/// The `pretrained_cfg` of timm's config: scale the image, cut out its centre, and normalise each channel.
#[derive(Debug, Deserialize)]
pub struct Preprocessing {
    /// Channels, height and width.
    input_size: [u16; 3],
    /// The share of the shorter side that is kept.
    crop_pct: f64,
    interpolation: Interpolation,
    mean: [f32; 3],
    std: [f32; 3],
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Interpolation {
    Bilinear,
    Bicubic,
}

impl Preprocessing {
    pub(crate) fn check(&self) -> Result<()> {
        let [channels, height, width] = self.input_size;
        let is_square_rgb = channels == 3 && height == width && width > 0;
        ensure!(is_square_rgb, "input_size is {:?}, and must be a square of 3 channels", self.input_size);
        ensure!((0.1..=1.0).contains(&self.crop_pct), "crop_pct is {}, and must be from 0.1 to 1", self.crop_pct);
        Ok(())
    }

    /// A batch of one image, from a JPEG or PNG file.
    pub fn load(&self, path: &Path) -> Result<Maps<dim![3]>> {
        let image = decode(path)
            .map_err(|error| anyhow!("cannot read {}: {error}\nName a whole JPEG or PNG file.", path.display()))?;
        let side = usize::from(self.input_size[2]);
        let pixels = Tensor::from_vec(self.centre(image).into_rgb8().into_raw(), size![Batch(1), side, side, 3])?;
        let normalised = (pixels.to_dtype::<f32>() / 255.0 - Tensor::from(self.mean)) / Tensor::from(self.std);
        Ok(permute!(normalised, 0, 3, 1, 2).contiguous())
    }

    fn centre(&self, image: DynamicImage) -> DynamicImage {
        let side = u32::from(self.input_size[2]);
        let shorter = image.width().min(image.height());
        let longest = shorter.saturating_mul(MOST_ELONGATED);
        let image = centre_crop(&image, image.width().min(longest), image.height().min(longest));

        let scaled_shorter = (f64::from(side) / self.crop_pct) as u64;
        let scaled = |length: u32| (u64::from(length) * scaled_shorter / u64::from(shorter)) as u32;
        let filter = match self.interpolation {
            Interpolation::Bilinear => FilterType::Triangle,
            Interpolation::Bicubic => FilterType::CatmullRom,
        };
        centre_crop(&image.resize_exact(scaled(image.width()), scaled(image.height()), filter), side, side)
    }
}

/// The image the right way up. The file's contents tell its format, whatever its name.
fn decode(path: &Path) -> Result<DynamicImage> {
    let reader = ImageReader::open(path)?.with_guessed_format()?;
    // The JPEG decoder would fill the rest with grey, and the network would classify that.
    ensure!(reader.format() != Some(ImageFormat::Jpeg) || reaches_its_end(&fs::read(path)?), "it is cut short");
    let mut decoder = reader.into_decoder()?;
    Limits::default().reserve(decoder.total_bytes())?;
    let orientation = decoder.orientation()?;
    let mut image = DynamicImage::from_decoder(decoder)?;
    image.apply_orientation(orientation);
    Ok(image)
}

/// Whether a JPEG file has its end marker. The segments before the pixels are skipped, as a thumbnail has one too.
fn reaches_its_end(jpeg: &[u8]) -> bool {
    const START_OF_SCAN: u8 = 0xDA;
    const PADDING: u8 = 0xFF;
    const END_OF_IMAGE: [u8; 2] = [0xFF, 0xD9];
    let mut rest = jpeg.get(2..).unwrap_or_default();
    while let [0xFF, marker, high, low, ..] = *rest
        && !matches!(marker, START_OF_SCAN | PADDING)
    {
        rest = rest.get(2 + usize::from(u16::from_be_bytes([high, low]))..).unwrap_or_default();
    }
    rest.windows(2).any(|pair| pair == END_OF_IMAGE)
}

fn centre_crop(image: &DynamicImage, width: u32, height: u32) -> DynamicImage {
    // An odd margin is split as Python's `round` splits it.
    let half = |margin: u32| (f64::from(margin) / 2.0).round_ties_even() as u32;
    image.crop_imm(half(image.width() - width), half(image.height() - height), width, height)
}
