//! Converts an optimiser to and from a state dict. [`Optimizer::state_dict`](super::Optimizer::state_dict) describes
//! the format.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    base::{Algorithm, Hyperparameter, OptimizerBase, check_hyperparameters},
    state::State,
    step::LatestStep,
};
use crate::{
    DType, DynTensor, Result,
    error::{bail, ensure, error},
    layout::Sizes,
    nn::load::{Mismatches, StateDict},
};
use tenshape_macros::on_demand;

/// Saved state must stay readable, so any change to the format needs a new version, and must keep the old reader.
const NEWEST_VERSION: i64 = 2;
/// The only addition of version 2. State without it is still written as version 1, which every release reads.
const MASTER: &str = "master_weight";

impl<A: Algorithm> OptimizerBase<A> {
    pub(super) fn saved(&self) -> StateDict {
        let mut algorithm = self.algorithm;
        let (name, moment_names) = (algorithm.name(), algorithm.moments());
        let has_masters = self.states.values().any(|state| state.master.is_some());
        let mut tensors =
            new_state_dict(if has_masters { 2 } else { 1 }, self.steps, name, &algorithm.hyperparameters());
        for (parameter, State { step, moments, master, .. }) in &self.states {
            let step = DynTensor::scalar(*step);
            let master = master.as_ref().map(|master| (&MASTER, master));
            for (key, tensor) in moment_names.iter().zip(moments).chain(master).chain([(&"step", &step)]) {
                tensors.insert(format!("state.{parameter}.{key}"), tensor.clone());
            }
        }
        tensors
    }

    /// Builds an optimiser from the state dict `tensors`, which the same kind of `algorithm` must have saved.
    pub(super) fn restored(mut algorithm: A, mut tensors: StateDict) -> Result<Self> {
        let name = algorithm.name();
        let version = take_version(&mut tensors, NEWEST_VERSION, "an optimiser's state")?;
        let mut mismatches = Mismatches::default();
        take_hyperparameters(&mut mismatches, &mut tensors, name, algorithm.hyperparameters())?;
        let steps = take_count(&mut mismatches, &mut tensors, "steps")?;
        let owner = |key: &String| Some(key.strip_prefix("state.")?.rsplit_once('.')?.0.to_owned());
        let (mut states, mut parameters) = (BTreeMap::new(), BTreeSet::new());
        parameters.extend(tensors.keys().filter_map(owner));
        for parameter in parameters {
            let step = take_count(&mut mismatches, &mut tensors, &format!("state.{parameter}.step"))?;
            let master = format!("state.{parameter}.{MASTER}");
            let has_master = version >= 2 && tensors.contains_key(&master);
            let mut keys = Vec::from_iter(algorithm.moments().iter().map(|key| format!("state.{parameter}.{key}")));
            keys.extend(has_master.then_some(master));
            // The model is not available here, so the tensors can only be checked against each other.
            let first = keys.iter().find_map(|key| tensors.get(key));
            let dtype = first.map(DynTensor::dtype).filter(|dtype| dtype.is_complex()).unwrap_or(DType::F64);
            let like =
                DynTensor::scalar(0.0).into_dtype(dtype)?.expand_to(first.map_or_else(Sizes::new, DynTensor::sizes))?;
            let taken = keys.iter().filter_map(|key| mismatches.take(&mut tensors, key, &like));
            let mut moments = Vec::from_iter(taken.map(|tensor| tensor.detach().clone()));
            let master = moments.pop_if(|_| has_master);
            states.insert(parameter, State { step, moments, master, owner: None });
        }
        mismatches.check("the optimiser", &tensors)?;
        check_hyperparameters(algorithm.hyperparameters())?;
        Ok(Self { algorithm, steps: steps as usize, states, latest: LatestStep::default() })
    }
}

#[on_demand]
impl Hyperparameter<'_> {
    fn tensor(&self) -> DynTensor {
        match self {
            Self::NonNegative(value) | Self::Decay(value) => DynTensor::scalar(**value),
            Self::Count(value) => DynTensor::scalar(i64::try_from(**value).unwrap_or(i64::MAX)),
            Self::Flag(value) => DynTensor::scalar(**value),
        }
    }
}

/// What the state of every optimiser starts with. `name` is the algorithm's.
#[on_demand]
pub(super) fn new_state_dict(
    version: i64,
    steps: usize,
    name: &str,
    hyperparameters: &[(&str, Hyperparameter<'_>)],
) -> StateDict {
    let mut tensors = StateDict::new();
    tensors.insert("version".into(), DynTensor::scalar(version));
    tensors.insert("steps".into(), DynTensor::scalar(steps as i64));
    tensors.extend(hyperparameters.iter().map(|(key, value)| (format!("{name}.{key}"), value.tensor())));
    tensors
}

/// Sets the hyperparameters of the algorithm `name` from `tensors`, and removes them there.
#[on_demand]
pub(super) fn take_hyperparameters(
    mismatches: &mut Mismatches,
    tensors: &mut StateDict,
    name: &str,
    hyperparameters: Vec<(&str, Hyperparameter<'_>)>,
) -> Result<()> {
    if let Some(saved) = tensors.keys().find_map(|key| key.strip_suffix(".lr").filter(|saved| *saved != name)) {
        bail!(Value, "the state is that of {saved:?}, not of {name:?}");
    }
    for (key, hyperparameter) in hyperparameters {
        let Some(saved) = mismatches.take(tensors, &format!("{name}.{key}"), &hyperparameter.tensor()) else {
            continue;
        };
        match hyperparameter {
            Hyperparameter::NonNegative(value) | Hyperparameter::Decay(value) => *value = saved.item()?,
            Hyperparameter::Count(value) => *value = saved.item::<i64>()?.try_into().unwrap_or(0),
            Hyperparameter::Flag(value) => *value = saved.item()?,
        }
    }
    Ok(())
}

/// Removes the step count `name`. If it is missing, that is recorded in `mismatches`.
#[on_demand]
pub(super) fn take_count(mismatches: &mut Mismatches, tensors: &mut StateDict, name: &str) -> Result<i64> {
    let count = mismatches.take(tensors, name, &DynTensor::scalar(0_i64)).map_or(Ok(0), |count| count.item())?;
    ensure!((0..i64::MAX).contains(&count), Format, "{name:?} is {count}, which is no count of steps");
    Ok(count)
}

/// Removes the tensor `version`, and checks that it is from 1 to `newest`.
#[on_demand]
pub(super) fn take_version(tensors: &mut StateDict, newest: i64, what: &str) -> Result<i64> {
    let version = tensors.remove("version").and_then(|version| version.item::<i64>().ok());
    let version = version.ok_or_else(|| error!(Format, "it is not {what}: it has no \"version\""))?;
    let known = if newest == 1 { "version 1".into() } else { format!("versions 1 to {newest}") };
    ensure!(
        (1..=newest).contains(&version),
        Format,
        "it is {what} in version {version}, but this release reads {known}"
    );
    Ok(version)
}
