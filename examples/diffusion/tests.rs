//! `benches/torch_unet.py` has the same network in PyTorch, and records its results.

use super::*;
use approx::assert_relative_eq;
use std::{fs::File, io::BufReader};
use tenshape::io::Archive;
use unet::Images;

#[test]
fn the_output_and_the_gradients_are_pytorchs() -> Result<(), BoxError> {
    let recorded = Archive::open_safetensors("examples/diffusion/pytorch.safetensors")?;
    let mut model = UNet::new(dim![2]);
    for (name, mut parameter) in model.named_parameters_mut() {
        parameter.set(recorded.load_dyn(&format!("state.{name}"))?)?;
    }
    let (images, noise): (Images, Images) = (recorded.load("images")?, recorded.load("noise")?);
    let (times, kinds) = (recorded.load("times")?, recorded.load("kinds")?);
    let output: Images = recorded.load("output")?;
    assert_relative_eq!(model.forward(&images, &times, &kinds), output, epsilon = 1e-5, max_relative = 1e-4);

    diffusion::loss(&model, &images, &kinds, &times, &noise).backward();
    let parameters = model.named_parameters();
    assert_eq!(parameters.len(), recorded.names().filter(|name| name.starts_with("grad.")).count());
    for (name, parameter) in parameters {
        let expected = recorded.load_dyn(&format!("grad.{name}"))?;
        assert_relative_eq!(parameter.grad().unwrap(), expected, epsilon = 1e-6, max_relative = 1e-3);
    }
    Ok(())
}

#[test]
fn training_lowers_the_loss_and_the_samples_make_a_picture() -> Result<(), BoxError> {
    manual_seed(0);
    let mut model = UNet::new(dim![2]);
    let kinds = arange!(Batch(2 * KINDS)).div_floor(2);
    let images: Images = stack!(Vec::from_iter((0..2 * KINDS).map(|index| shapes::draw(index / 2)))).with_shape()?;
    let (times, noise) = (rand![Batch(2 * KINDS)], randn_like!(images));
    let loss = |model: &UNet<_>| diffusion::loss(model, &images, &kinds, &times, &noise).item();
    let before = loss(&model);
    train(&mut model, 20, Device::Cpu)?;
    assert!(loss(&model) < 0.8 * before, "the loss went from {before} to {}", loss(&model));

    let folder = tempfile::tempdir()?;
    let path = folder.path().join("samples.png");
    picture::write(&path, &diffusion::sample(&model, &kinds, 2))?;
    assert_eq!(png::Decoder::new(BufReader::new(File::open(path)?)).read_info()?.info().size(), (128, 256));
    Ok(())
}
