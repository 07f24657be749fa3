//! Converts an optimiser to and from a state dict. [`Optimizer::state_dict`](super::Optimizer::state_dict) describes
//! the format.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    base::{Algorithm, Hyperparameter, OptimizerBase, check_hyperparameters},
    state::State,
    step::LatestStep,
};
use crate::{
    DynTensor, Result,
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
        let mut tensors = StateDict::from([
            ("version".into(), DynTensor::scalar(if has_masters { 2_i64 } else { 1 })),
            ("steps".into(), DynTensor::scalar(self.steps as i64)),
        ]);
        tensors.extend(
            algorithm
                .hyperparameters()
                .iter()
                .map(|(key, hyperparameter)| (format!("{name}.{key}"), hyperparameter.tensor())),
        );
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
        if let Some(saved) = tensors.keys().find_map(|key| key.strip_suffix(".lr").filter(|saved| *saved != name)) {
            bail!(Value, "the state is that of {saved:?}, not of {name:?}");
        }
        let mut mismatches = Mismatches::default();
        for (key, hyperparameter) in algorithm.hyperparameters() {
            match (mismatches.take(&mut tensors, &format!("{name}.{key}"), &hyperparameter.tensor()), hyperparameter) {
                (Some(saved), Hyperparameter::NonNegative(value) | Hyperparameter::Decay(value)) => {
                    *value = saved.item()?
                }
                (Some(saved), Hyperparameter::Flag(value)) => *value = saved.item()?,
                (None, _) => {}
            }
        }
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
            let sizes = keys.iter().find_map(|key| tensors.get(key)).map_or_else(Sizes::new, DynTensor::sizes);
            let like = DynTensor::scalar(0.0).expand_to(sizes)?;
            let taken = keys.iter().filter_map(|key| mismatches.take(&mut tensors, key, &like));
            let mut moments = Vec::from_iter(taken.map(|tensor| tensor.detach().clone()));
            let master = moments.pop_if(|_| has_master);
            states.insert(parameter, State { step, moments, master, owner: None });
        }
        mismatches.check("the optimiser", &tensors)?;
        check_hyperparameters(algorithm)?;
        Ok(Self { algorithm, steps: steps as usize, states, latest: LatestStep::default() })
    }
}

#[on_demand]
impl Hyperparameter<'_> {
    fn tensor(&self) -> DynTensor {
        match self {
            Self::NonNegative(value) | Self::Decay(value) => DynTensor::scalar(**value),
            Self::Flag(value) => DynTensor::scalar(**value),
        }
    }
}

/// Removes the step count `name`. If it is missing, that is recorded in `mismatches`.
#[on_demand]
fn take_count(mismatches: &mut Mismatches, tensors: &mut StateDict, name: &str) -> Result<i64> {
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
