//! Data sets and the loader.

mod failures;
mod order;
#[cfg(feature = "safetensors")]
mod resuming;

use tenshape::{
    data::{self, DataLoader},
    prelude::*,
};

dims!(Batch);

type Indices = Tensor<shape![Batch], i64>;

/// Each sample is its own index.
fn counting(len: usize, batch_size: usize) -> DataLoader<Indices> {
    DataLoader::new(data::from_fn(len, Ok), Batch(batch_size))
}

fn epoch(loader: &DataLoader<Indices>) -> Vec<Vec<i64>> {
    loader.iter().map(|batch| batch.unwrap().to_vec()).collect()
}

/// Each sample is its index and a random number, and each batch draws one more.
fn noisy(len: usize, batch_size: usize) -> DataLoader<Vec<(usize, f32)>> {
    let dataset = data::from_fn(len, |index| Ok((index, rand![].item())));
    DataLoader::with_collate(dataset, batch_size, |mut samples, _| {
        samples.push((usize::MAX, rand![].item()));
        Ok(samples)
    })
}
