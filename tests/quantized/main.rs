//! Quantised weights, and the GGUF files that hold them. `scripts/make_quantized_fixtures.py` records the fixture.

mod blocks;
#[path = "../files/caps.rs"]
mod caps;
mod damaged_files;
mod files;
mod layer;
mod products;
mod writer;

use std::sync::{Mutex, MutexGuard, PoisonError};
use tenshape::{io::Gguf, prelude::*, quantized::WeightFormat};

const BLOCK_FORMATS: [WeightFormat; 8] = {
    use WeightFormat::*;
    [Q8_0, Q4_0, Q4_1, Q5_0, Q5_1, Q4_K, Q5_K, Q6_K]
};

type Matrix = Tensor<(usize, usize)>;

fn fixture() -> Gguf {
    Gguf::open(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/quantized/fixtures/blocks.gguf")).unwrap()
}

/// Held by a test that sets the instruction set or the threads, or that compares the bits of two products.
fn kernel_settings() -> MutexGuard<'static, ()> {
    static LOCK: Mutex<()> = Mutex::new(());
    LOCK.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The bits of each value, with all NaNs alike.
fn bits(values: &[f32]) -> Vec<u32> {
    values.iter().map(|value| if value.is_nan() { u32::MAX } else { value.to_bits() }).collect()
}

#[track_caller]
fn assert_fails<T: std::fmt::Debug>(outcome: tenshape::Result<T>, cause: &str) {
    let message = outcome.unwrap_err().to_string();
    assert!(message.contains(cause), "{message}");
}
