//! An optimiser as named tensors. [`Optimizer::state_dict`](super::Optimizer::state_dict) describes the format.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    engine::{Engine, Method, Setting, check_settings},
    state::State,
    step::LatestStep,
};
use crate::{
    DynTensor, Result,
    error::{bail, ensure, error},
    layout::Sizes,
    nn::load::{Misfits, StateDict},
};

/// Saved state must stay readable, so any change to the format takes a new number and keeps the old reader.
const NEWEST_VERSION: i64 = 2;
/// The only addition of version 2. State without it is still written as version 1, which every release reads.
const MASTER: &str = "master_weight";

impl<M: Method> Engine<M> {
    pub(super) fn saved(&self) -> StateDict {
        let mut method = self.method;
        let (name, moment_names) = (method.name(), method.moments());
        let has_masters = self.states.values().any(|state| state.master.is_some());
        let mut tensors = StateDict::from([
            ("version".into(), DynTensor::scalar(if has_masters { 2_i64 } else { 1 })),
            ("steps".into(), DynTensor::scalar(self.steps as i64)),
        ]);
        tensors.extend(method.settings().iter().map(|(key, setting)| (format!("{name}.{key}"), setting.tensor())));
        for (parameter, State { step, moments, master, .. }) in &self.states {
            let step = DynTensor::scalar(*step);
            let master = master.as_ref().map(|master| (&MASTER, master));
            for (key, tensor) in moment_names.iter().zip(moments).chain(master).chain([(&"step", &step)]) {
                tensors.insert(format!("state.{parameter}.{key}"), tensor.clone());
            }
        }
        tensors
    }

    /// The optimiser that `tensors` describe, which must use a method of the same name as `method`.
    pub(super) fn restored(mut method: M, mut tensors: StateDict) -> Result<Self> {
        let name = method.name();
        let version = take_version(&mut tensors, NEWEST_VERSION, "an optimiser's state")?;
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
        let mut states = BTreeMap::new();
        for parameter in BTreeSet::from_iter(tensors.keys().filter_map(owner)) {
            let step = take_count(&mut misfits, &mut tensors, &format!("state.{parameter}.step"))?;
            let master = format!("state.{parameter}.{MASTER}");
            let has_master = version >= 2 && tensors.contains_key(&master);
            let mut keys = Vec::from_iter(method.moments().iter().map(|key| format!("state.{parameter}.{key}")));
            keys.extend(has_master.then_some(master));
            // The model is out of sight, so the tensors can only be checked against each other.
            let sizes = keys.iter().find_map(|key| tensors.get(key)).map_or_else(Sizes::new, DynTensor::sizes);
            let like = DynTensor::scalar(0.0).expand_to(sizes)?;
            let taken = keys.iter().filter_map(|key| misfits.take(&mut tensors, key, &like));
            let mut moments = Vec::from_iter(taken.map(|tensor| tensor.detach().clone()));
            let master = moments.pop_if(|_| has_master);
            states.insert(parameter, State { step, moments, master, owner: None });
        }
        misfits.check("the optimiser", &tensors)?;
        check_settings(method)?;
        Ok(Self { method, steps: steps as usize, states, latest: LatestStep::default() })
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

/// Removes the tensor `version`, and checks that it is from 1 to `newest`.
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
