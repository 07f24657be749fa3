//! An optimiser as named tensors. [`Optimizer::state_dict`](super::Optimizer::state_dict) describes the format.

use std::collections::{BTreeMap, BTreeSet};

use super::engine::{Engine, Memory, Method, Setting, check_settings};
use crate::{
    DynTensor, Result,
    error::{bail, ensure, error},
    nn::load::{Misfits, StateDict},
};

/// Saved state must stay readable, so any change to the format takes a new number and keeps the old reader.
const VERSION: i64 = 1;

impl<M: Method> Engine<M> {
    pub(super) fn saved(&self) -> StateDict {
        let mut method = self.method;
        let (name, moment_names) = (method.name(), method.moments());
        let mut tensors = StateDict::from([
            ("version".into(), DynTensor::scalar(VERSION)),
            ("steps".into(), DynTensor::scalar(self.steps as i64)),
        ]);
        tensors.extend(method.settings().iter().map(|(key, setting)| (format!("{name}.{key}"), setting.tensor())));
        for (parameter, Memory { step, moments }) in &self.memories {
            let step = DynTensor::scalar(*step);
            for (key, tensor) in moment_names.iter().zip(moments).chain([(&"step", &step)]) {
                tensors.insert(format!("state.{parameter}.{key}"), tensor.clone());
            }
        }
        tensors
    }

    /// The optimiser that `tensors` describe, which must use a method of the same name as `method`.
    pub(super) fn restored(mut method: M, mut tensors: StateDict) -> Result<Self> {
        let name = method.name();
        check_version(&mut tensors, VERSION, "an optimiser's state")?;
        if let Some(saved) = tensors.keys().find_map(|key| key.strip_suffix(".lr").filter(|saved| *saved != name)) {
            bail!(Value, "the state is that of {saved:?}, not of {name:?}");
        }
        let mut misfits = Misfits::default();
        for (key, setting) in method.settings() {
            match (misfits.take(&mut tensors, &format!("{name}.{key}"), &setting.tensor()), setting) {
                (Some(saved), Setting::Amount(value) | Setting::Decay(value)) => *value = saved.item()?,
                (Some(saved), Setting::Flag(value)) => *value = saved.item()?,
                (None, _) => {}
            }
        }
        let steps = take_count(&mut misfits, &mut tensors, "steps")?;
        let owner = |key: &String| Some(key.strip_prefix("state.")?.rsplit_once('.')?.0.to_owned());
        let mut memories = BTreeMap::new();
        for parameter in BTreeSet::from_iter(tensors.keys().filter_map(owner)) {
            let step = take_count(&mut misfits, &mut tensors, &format!("state.{parameter}.step"))?;
            let keys = Vec::from_iter(method.moments().iter().map(|key| format!("state.{parameter}.{key}")));
            // The model is out of sight, so the moments can only be checked against each other.
            let like = keys.iter().find_map(|key| tensors.get(key)).map_or(DynTensor::scalar(0.0), DynTensor::detach);
            let moments = keys.iter().filter_map(|key| misfits.take(&mut tensors, key, &like));
            memories
                .insert(parameter, Memory { step, moments: moments.map(|moment| moment.detach().clone()).collect() });
        }
        misfits.check("the optimiser", &tensors)?;
        check_settings(method)?;
        Ok(Self { method, steps: steps as usize, memories })
    }
}

impl Setting<'_> {
    fn tensor(&self) -> DynTensor {
        match self {
            Self::Amount(value) | Self::Decay(value) => DynTensor::scalar(**value),
            Self::Flag(value) => DynTensor::scalar(**value),
        }
    }
}

/// Removes a count of steps. If it is not there, `misfits` says so.
fn take_count(misfits: &mut Misfits, tensors: &mut StateDict, name: &str) -> Result<i64> {
    let count = misfits.take(tensors, name, &DynTensor::scalar(0_i64)).map_or(Ok(0), |count| count.item())?;
    ensure!((0..i64::MAX).contains(&count), Format, "{name:?} is {count}, which is no count of steps");
    Ok(count)
}

/// Removes the tensor `version`, and checks that it is `known`.
pub(super) fn check_version(tensors: &mut StateDict, known: i64, what: &str) -> Result<()> {
    let version = tensors.remove("version").and_then(|version| version.item::<i64>().ok());
    let version = version.ok_or_else(|| error!(Format, "it is not {what}: it has no \"version\""))?;
    ensure!(version == known, Format, "it is {what} in version {version}, but this release reads version {known}");
    Ok(())
}
