//! Trains a small diffusion model to draw coloured discs, rings, squares and crosses, and writes a picture of its
//! samples with a row for each kind: `cargo run --release --example diffusion -- samples.png`.

mod diffusion;
mod picture;
mod shapes;
#[cfg(test)]
mod tests;
mod unet;

use std::{env, time::Instant};
use tenshape::{
    data::{self, BoxError, DataLoader},
    nn::Module,
    optim::{AdamW, Optimizer, Schedule, clip_grad_norm_},
    prelude::*,
};
use unet::{Batch, KINDS, UNet};

const STEPS: usize = 3000;
const BATCH: usize = 32;
const SAMPLES_PER_KIND: usize = 12;

fn train(model: &mut UNet<impl Dim>, steps: usize, device: Device) -> Result<(), BoxError> {
    // The loader draws each image afresh, on threads of its own.
    let dataset = data::from_fn(steps * BATCH, |index| Ok((shapes::draw(index % KINDS), (index % KINDS) as i64)));
    let loader = DataLoader::new(dataset, Batch(BATCH)).device(device);
    let (mut optimizer, schedule) = (AdamW::new(0.0), Schedule::cosine(0.005, steps).warmup(steps / 20));
    let start = Instant::now();

    for (step, batch) in loader.iter().enumerate() {
        let (images, kinds) = batch?;
        let (times, noise) = (rand![kinds.shape().0, device = device], randn_like!(images));
        let loss = diffusion::loss(model, &images, &kinds, &times, &noise);

        model.zero_grad();
        loss.backward();
        clip_grad_norm_(model, 1.0);
        optimizer.set_learning_rate(schedule.at(step));
        optimizer.step(model);
        if (step + 1) % 200 == 0 {
            println!("step {:4}  loss {:.4}  {:.0?}", step + 1, loss.item(), start.elapsed());
        }
    }
    Ok(())
}

fn main() -> Result<(), BoxError> {
    let path = env::args().nth(1).unwrap_or_else(|| "samples.png".into());
    manual_seed(0);
    let device = if cuda::is_available() { Device::Cuda(0) } else { Device::Cpu };
    let mut model = UNet::new(dim![16]);
    model.to(device)?;
    println!("{} parameters on {device}", model.num_parameters());
    train(&mut model, STEPS, device)?;

    let kinds = arange!(Batch(KINDS * SAMPLES_PER_KIND), device = device).div_floor(SAMPLES_PER_KIND as i64);
    picture::write(&path, &diffusion::sample(&model, &kinds, 50))?;
    println!("wrote {path}");
    Ok(())
}
