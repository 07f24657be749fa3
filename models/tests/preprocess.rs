//! Images are cropped as timm crops them. `check/record_crops.py` recorded its results.

use anyhow::Result;
use models::preprocess::Preprocessing;
use serde_json::json;
use tenshape::{io::Archive, prelude::*};

#[test]
fn every_crop_mode_gives_timms_pixels() -> Result<()> {
    let recorded = Archive::open_safetensors(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/recorded/crops.safetensors"))?;
    let file = tempfile::Builder::new().suffix(".png").tempfile()?;
    for name in ["wide", "tall"] {
        let pixels = recorded.load::<shape![usize, usize, 3], u8>(name)?;
        let (height, width, _) = pixels.shape();
        image::RgbImage::from_vec(width as u32, height as u32, pixels.to_vec()).unwrap().save(file.path())?;
        for (mode, interpolation) in [("center", "lanczos"), ("squash", "bilinear"), ("border", "bicubic")] {
            let preprocessing: Preprocessing = serde_json::from_value(json!({
                "input_size": [3, 14, 14], "crop_pct": 0.8, "crop_mode": mode, "interpolation": interpolation,
                "mean": [0.5, 0.3, 0.7], "std": [1, 1, 1],
            }))?;
            let found = preprocessing.load(file.path())?.into_dyn();
            let error = (found - recorded.load_dyn(&format!("{name}.{mode}"))?)?.abs()?.amax()?.item::<f32>()?;
            // PIL rounds to bytes between its two passes, so a pixel may be one level out.
            assert!(255.0 * error < 1.01, "{name}, {mode}: {} levels", 255.0 * error);
        }
    }
    Ok(())
}
