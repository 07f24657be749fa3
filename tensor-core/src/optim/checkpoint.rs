//! Saves and restores a whole training run in one file.

use std::path::Path;

use super::{Optimizer, state_dict::take_version};
use crate::{
    DType, Device, DynTensor, Generator, Result, io,
    nn::{
        Part,
        load::{self, Mismatches, Replacement, StateDict},
    },
};
use tenshape_macros::on_demand;

const VERSION: i64 = 1;
const MODEL: &str = "model.";
const OPTIMIZER: &str = "optimizer.";
const GENERATOR: &str = "generator";

/// Saves a model, its optimiser and this thread's [`Generator`], so that [`load_checkpoint`] resumes bit for bit.
///
/// They go into one safetensors file, so the previous checkpoint stays intact if saving fails or is killed. The file
/// holds `version`, which is 1, `generator`, and the two `state_dict`s under the prefixes `model.` and `optimizer.`.
///
/// ```
/// use tenshape::{nn::Linear, optim::{self, Adam, Optimizer}, prelude::*};
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("run.safetensors");
///
/// let (mut model, mut adam) = (Linear::new(dim![3], dim![1]), Adam::new(0.1));
/// model.forward(&randn![3]).backward();
/// adam.step(&mut model);
/// optim::save_checkpoint(&path, &model, &adam)?;
/// let next = model.forward(&randn![3]);
///
/// let (mut model, mut adam) = (Linear::new(dim![3], dim![1]), Adam::new(0.1));
/// optim::load_checkpoint(&path, &mut model, &mut adam)?;
/// assert_eq!((model.forward(&randn![3]), adam.steps()), (next, 1));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn save_checkpoint(path: impl AsRef<Path>, model: &dyn Part, optimizer: &dyn Optimizer) -> Result<()> {
    let written = write_checkpoint(path.as_ref(), model, optimizer.state_dict(), optimizer.seed_mask());
    written.map_err(|error| error.in_op("save_checkpoint", []))
}

#[on_demand]
pub(crate) fn write_checkpoint(path: &Path, model: &dyn Part, optimizer: StateDict, seed_mask: u64) -> Result<()> {
    let [seed, position] = Generator::current().state();
    let generator = DynTensor::from_slice(&[seed ^ seed_mask, position].map(u64::cast_signed), &[2])?;
    let mut tensors = vec![("version".to_owned(), DynTensor::scalar(VERSION)), (GENERATOR.to_owned(), generator)];
    tensors.extend(load::saved_tensors(model).into_iter().map(|(name, tensor)| (format!("{MODEL}{name}"), tensor)));
    tensors.extend(optimizer.into_iter().map(|(name, tensor)| (format!("{OPTIMIZER}{name}"), tensor)));
    io::save_safetensors(path, tensors)
}

/// Restores the model, optimiser and generator that [`save_checkpoint`] saved. On an error, nothing changes.
///
/// It does not change which parameters are frozen, or whether the model is in training mode.
pub fn load_checkpoint(path: impl AsRef<Path>, model: &mut dyn Part, optimizer: &mut dyn Optimizer) -> Result<()> {
    load::from_file("load_checkpoint", path.as_ref(), |tensors| restore(tensors, model, optimizer))
}

#[on_demand]
fn restore(mut tensors: StateDict, model: &mut dyn Part, optimizer: &mut dyn Optimizer) -> Result<()> {
    take_version(&mut tensors, VERSION, "a checkpoint of a training run")?;
    let (weights, state) = (take_prefixed(&mut tensors, MODEL), take_prefixed(&mut tensors, OPTIMIZER));
    let mut mismatches = Mismatches::default();
    let generator = mismatches.take(&mut tensors, GENERATOR, &DynTensor::zeros(&[2], DType::I64, Device::Cpu)?);
    mismatches.check("a checkpoint", &tensors)?;
    let words = generator.expect("nothing is missing").to_vec::<i64>()?;
    let replacement = Replacement::by_name(model, weights)?;
    // This is the last step that can fail.
    optimizer.load_state_dict(state)?;
    replacement.apply();
    let [seed, position] = [words[0], words[1]].map(i64::cast_unsigned);
    Generator::from_state([seed ^ optimizer.seed_mask(), position]).make_current();
    Ok(())
}

/// Removes the tensors whose names start with `prefix`, and returns them with the prefix stripped.
#[on_demand]
fn take_prefixed(tensors: &mut StateDict, prefix: &str) -> StateDict {
    let taken = tensors.extract_if(.., |name, _| name.starts_with(prefix));
    let mut renamed = StateDict::new();
    renamed.extend(taken.map(|(name, tensor)| (name[prefix.len()..].to_owned(), tensor)));
    renamed
}
