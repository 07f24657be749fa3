//! Layers, modules and optimisers. `scripts/make_layer_fixtures.py` records what PyTorch gives for them.

mod activation_checkpoints;
mod backward_memory;
mod checkpoints;
mod clones;
mod distributions;
mod freezing;
mod functions;
mod generation;
mod half_precision;
mod initial;
mod lbfgs;
mod modules;
mod one_pass;
mod optimizers;
mod out_of_memory;
mod profiler;
mod pytorch;
mod released;
mod resuming;
mod stepping;
mod transformers;

use std::collections::BTreeMap;

use tenshape::{io::Archive, nn::Linear, prelude::*};

type Tensors = BTreeMap<String, DynTensor>;

type Unit = Linear<dim![1], dim![1]>;

/// A layer whose only parameter is a weight of 1.
fn unit() -> Unit {
    Linear { weight: ones![1, 1, requires_grad = true], bias: None }
}

#[track_caller]
fn assert_refused<R>(words: &str, body: impl FnOnce() -> R) {
    let message = tenshape::catch(body).err().expect("it should be refused").to_string();
    assert!(message.contains(words), "{message}");
}

/// The recorded tensors whose names start with `prefix` and a dot, named without them.
fn recorded(prefix: &str) -> Tensors {
    let archive = Archive::open_safetensors(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/layers/pytorch.safetensors"));
    within(&archive.unwrap(), prefix)
}

/// The same of any archive.
fn within(archive: &Archive, prefix: &str) -> Tensors {
    let load =
        |name: &str| Some((name.strip_prefix(prefix)?.strip_prefix('.')?.into(), archive.load_dyn(name).unwrap()));
    archive.names().filter_map(load).collect()
}

/// Asserts that two sets of tensors have the same names, shapes and dtypes, and values within `tolerance`.
#[track_caller]
fn assert_close(found: &Tensors, expected: &Tensors, tolerance: f64) {
    assert_eq!(Vec::from_iter(found.keys()), Vec::from_iter(expected.keys()));
    for ((name, found), expected) in found.iter().zip(expected.values()) {
        assert_eq!((found.size(), found.dtype()), (expected.size(), expected.dtype()), "{name}");
        let values = |tensor: &DynTensor| tensor.to_dtype(DType::F64).unwrap().to_vec::<f64>().unwrap();
        let is_close = values(found).iter().zip(values(expected)).all(|(a, b)| (a - b).abs() <= tolerance);
        assert!(is_close, "{name}: found {found}, expected {expected}");
    }
}
