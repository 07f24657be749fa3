//! Turns an image file into a network's input, as timm does for evaluation.

use anyhow::{Result, anyhow, ensure};
use image::imageops::{self, FilterType};
use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader, Limits, Rgb, RgbImage};
use networks::{Batch, resnet::Maps};
use serde::Deserialize;
use std::{fs, path::Path};
use tenshape::{io::FileKind, prelude::*};

/// Longer images lose their ends before they are scaled, or a thin strip could grow to gigabytes.
const MAX_ELONGATION: u32 = 8;
/// The most that a config may have an image scaled to, which keeps a false one from exhausting memory.
const MAX_SCALED_SIDE: u32 = 4096;

/// The `pretrained_cfg` of timm's config: scale the image, cut out its centre, and normalise each channel.
#[derive(Debug, Deserialize)]
#[serde(default)]
pub struct Preprocessing {
    /// Channels, height and width.
    input_size: [u16; 3],
    /// The share of the scaled side that is kept.
    crop_pct: f64,
    crop_mode: CropMode,
    interpolation: Interpolation,
    mean: [f64; 3],
    std: [f64; 3],
}

/// timm's defaults.
impl Default for Preprocessing {
    fn default() -> Self {
        Self {
            input_size: [3, 224, 224],
            crop_pct: 0.875,
            crop_mode: CropMode::Center,
            interpolation: Interpolation::Bicubic,
            mean: [0.485, 0.456, 0.406],
            std: [0.229, 0.224, 0.225],
        }
    }
}

/// Which side is scaled to `input_size / crop_pct`.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "lowercase")]
enum CropMode {
    /// The shorter one.
    Center,
    /// Both, which distorts the image.
    Squash,
    /// The longer one. The mean colour fills the gaps.
    Border,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Interpolation {
    Bilinear,
    Bicubic,
    Lanczos,
}

impl Preprocessing {
    pub(crate) fn check(&self) -> Result<()> {
        let [channels, height, width] = self.input_size;
        let is_square_rgb = channels == 3 && height == width && width > 0;
        ensure!(is_square_rgb, "input_size is {:?}, and must be a square of 3 channels", self.input_size);
        ensure!((0.1..=1.0).contains(&self.crop_pct), "crop_pct is {}, and must be from 0.1 to 1", self.crop_pct);
        ensure!(self.scaled_side() <= MAX_SCALED_SIDE, "input_size / crop_pct must be at most {MAX_SCALED_SIDE}");
        ensure!(!self.std.contains(&0.0), "std is {:?}, and must not hold a 0", self.std);
        Ok(())
    }

    /// A batch of one image, from a JPEG or PNG file.
    pub fn load(&self, path: &Path) -> Result<Maps<dim![3]>> {
        let image = decode(path).map_err(|error| {
            let other = FileKind::of_file(path).filter(|kind| ![FileKind::JPEG, FileKind::PNG].contains(kind));
            let cause = other.map_or_else(|| error.to_string(), |kind| kind.instead_of("a JPEG or PNG image"));
            anyhow!("cannot read {}: {cause}\nName a whole JPEG or PNG file.", path.display())
        })?;
        let side = usize::from(self.input_size[2]);
        let pixels = Tensor::from_vec(self.centre(&self.scale(image)).into_raw(), size![Batch(1), side, side, 3])?;
        let [mean, std] = [self.mean, self.std].map(|values| Tensor::from(values.map(|value| value as f32)));
        let normalised = (pixels.to_dtype::<f32>() / 255.0 - mean) / std;
        Ok(permute!(normalised, 0, 3, 1, 2).contiguous())
    }

    fn scaled_side(&self) -> u32 {
        (f64::from(self.input_size[2]) / self.crop_pct) as u32
    }

    fn scale(&self, mut image: DynamicImage) -> RgbImage {
        let (side, sizes) = (self.scaled_side(), [image.width(), image.height()]);
        let [width, height] = match self.crop_mode {
            CropMode::Center => {
                let shorter = sizes[0].min(sizes[1]);
                let kept = sizes.map(|size| size.min(shorter.saturating_mul(MAX_ELONGATION)));
                image = image.crop_imm(margin(sizes[0], kept[0]), margin(sizes[1], kept[1]), kept[0], kept[1]);
                kept.map(|size| (u64::from(size) * u64::from(side) / u64::from(shorter)) as u32)
            }
            CropMode::Squash => [side; 2],
            CropMode::Border => {
                let ratio = f64::from(sizes[0].max(sizes[1])) / f64::from(side);
                sizes.map(|size| ((f64::from(size) / ratio).round_ties_even() as u32).max(1))
            }
        };
        let filter = match self.interpolation {
            Interpolation::Bilinear => FilterType::Triangle,
            Interpolation::Bicubic => FilterType::CatmullRom,
            Interpolation::Lanczos => FilterType::Lanczos3,
        };
        // The height is scaled first, and a strip that grew tall while it was still wide could take gigabytes.
        if image.width() / width > MAX_ELONGATION && image.height() < height {
            image = image.resize_exact(width, image.height(), filter);
        }
        image.resize_exact(width, height, filter).into_rgb8()
    }

    /// The middle of `image`, on the mean colour where that is too small.
    fn centre(&self, image: &RgbImage) -> RgbImage {
        let side = u32::from(self.input_size[2]);
        let mut square =
            RgbImage::from_pixel(side, side, Rgb(self.mean.map(|mean| (255.0 * mean).round_ties_even() as u8)));
        let [left, top] = [image.width(), image.height()]
            .map(|size| if size < side { i64::from((side - size) / 2) } else { -i64::from(margin(size, side)) });
        imageops::replace(&mut square, image, left, top);
        square
    }
}

/// How much is cut off before the middle `kept` of `size`. An odd rest is split as Python's `round` splits it.
fn margin(size: u32, kept: u32) -> u32 {
    (f64::from(size - kept) / 2.0).round_ties_even() as u32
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
