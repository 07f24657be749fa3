//! Tiny versions of the models. The scripts `models/check/record_*.py` record PyTorch's results.
//!
//! With tenshape's feature `cuda`, `TEST_DEVICE=cuda` runs them on a GPU.

mod classifier;
mod counts;
mod gpt2;
mod llama;
mod resnet;

use approx::assert_relative_eq;
use std::{env, path::PathBuf};
use tenshape::{Device, io::Archive, nn::Module};

fn device() -> Device {
    env::var("TEST_DEVICE").map_or(Device::Cpu, |name| name.parse().expect("TEST_DEVICE names a device"))
}

fn recorded(name: &str) -> PathBuf {
    format!("tests/tiny/recorded/{name}.safetensors").into()
}

fn results(name: &str) -> Archive {
    Archive::open_safetensors(recorded(&format!("{name}_results"))).unwrap()
}

fn assert_gradients_match(model: &impl Module, results: &Archive) {
    let mut compared = 0;
    for (name, parameter) in model.named_parameters() {
        let expected = results.load_dyn(&format!("grad.{name}")).unwrap().to(device()).unwrap();
        assert_relative_eq!(parameter.grad().unwrap(), expected, epsilon = 1e-4, max_relative = 1e-3);
        compared += 1;
    }
    assert_eq!(compared, results.names().filter(|name| name.starts_with("grad.")).count());
}
