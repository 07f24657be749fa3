//! Replaces a model's tensors atomically: after an error, none has changed.

use std::collections::BTreeMap;

use super::{
    buffer::Persistence,
    part::{Found, FoundMut, Part, walk, walk_mut},
};
use crate::DType;
use crate::{Device, DynTensor, Error, ErrorKind, Result, dyn_tensor::in_op, error::error};
use tenshape_macros::on_demand;

pub(crate) type StateDict = BTreeMap<String, DynTensor>;

/// The tensors that a checkpoint of `model` holds, in the order of the fields.
pub(crate) fn saved_tensors(model: &(impl Part + ?Sized)) -> Vec<(String, DynTensor)> {
    let mut tensors = Vec::new();
    walk(model, |name, found| match found {
        Found::Parameter(parameter) => tensors.push((name.into(), parameter.detach())),
        Found::Buffer(state) if state.persistence != Persistence::Never => {
            tensors.push((name.into(), state.lock().snapshot()))
        }
        _ => {}
    });
    tensors
}

/// New values for some of a model's tensors. Building it can fail, but applying it cannot.
pub(crate) struct Replacement<'a>(Vec<(&'a mut DynTensor, DynTensor)>);

#[on_demand(unoptimized)]
impl<'a> Replacement<'a> {
    /// Matches `tensors` to those of `model` by name. It is an error unless they all match.
    pub(crate) fn by_name(model: &'a mut (impl Part + ?Sized), mut tensors: StateDict) -> Result<Self> {
        let (mut targets, mut counters) = (Vec::new(), Vec::new());
        walk_mut(model, |name, found| match found {
            FoundMut::Parameter(parameter, _) => targets.push((name.into(), parameter)),
            FoundMut::Buffer(state) => match state.persistence {
                Persistence::Always => targets.push((name.into(), state.get_mut())),
                Persistence::AsCounter => counters.push((name.to_owned(), state.get_mut())),
                Persistence::Never => {}
            },
            FoundMut::Training(_) => {}
        })?;
        for (name, counter) in counters {
            if let Some(count) = tensors.get_mut(&name) {
                *count = as_count(count)?;
                targets.push((name, counter));
            }
        }
        Self::matched(targets, tensors)
    }

    fn matched(targets: Vec<(String, &'a mut DynTensor)>, mut tensors: StateDict) -> Result<Self> {
        let (mut pairs, mut mismatches) = (Vec::new(), Mismatches::default());
        for (name, target) in targets {
            if let Some(tensor) = mismatches.take(&mut tensors, &name, target) {
                pairs.push((target, tensor));
            }
        }
        mismatches.check("the model", &tensors)?;
        // Each source is dropped as soon as it is converted. The snapshot copies only memory that Python could change.
        let convert = |(target, tensor): (&'a mut DynTensor, DynTensor)| {
            let values = tensor.detach().snapshot().to_dtype(target.dtype())?.to(target.device())?;
            Ok((target, values))
        };
        pairs.into_iter().map(convert).collect::<Result<_>>().map(Self)
    }

    /// Calls `values_for` on each parameter that `selects` accepts. An error names `op` and the parameter's shape.
    pub(super) fn computed(
        op: &'static str,
        model: &'a mut (impl Part + ?Sized),
        selects: fn(&DynTensor) -> bool,
        values_for: &dyn Fn(&DynTensor) -> Result<DynTensor>,
    ) -> Result<Self> {
        let mut targets = Vec::new();
        let walked = walk_mut(model, |_, found| {
            if let FoundMut::Parameter(target, _) = found
                && selects(target)
            {
                targets.push(target);
            }
        });
        walked.map_err(|error| error.in_op(op, []))?;
        let pair =
            |target: &'a mut DynTensor| in_op(op, &[target], || values_for(target)).map(|values| (target, values));
        targets.into_iter().map(pair).collect::<Result<_>>().map(Self)
    }

    /// Stores the new values. Parameters stay leaves, and frozen ones stay frozen.
    #[track_caller]
    pub(crate) fn apply(self) {
        for (target, values) in self.0 {
            let replace = |target: &mut DynTensor| {
                *target.data_mut() = values;
                Ok(())
            };
            target.in_place(replace).expect("an assignment cannot fail");
        }
    }
}

/// Converts a stored counter to an `i64` scalar. If the whole state dict was cast to `f16`, a large count is infinite,
/// and saturates.
#[on_demand(unoptimized)]
fn as_count(stored: &DynTensor) -> Result<DynTensor> {
    // Old releases of PyTorch wrote scalars as `[1]`.
    if stored.size() == [1] { stored.squeeze(0)? } else { stored.alias() }.to_dtype(DType::I64)
}

/// Moves every parameter, gradient and buffer of `model` to `device`. After an error, none has moved.
pub(super) fn move_to(model: &mut (impl Part + ?Sized), device: Device) -> Result<()> {
    device.check_available()?;
    let mut targets = Vec::new();
    walk_mut(model, |_, found| match found {
        FoundMut::Parameter(parameter, _) => targets.push(parameter),
        FoundMut::Buffer(state) => targets.push(state.get_mut()),
        FoundMut::Training(_) => {}
    })?;
    targets.retain(|target| target.device() != device);
    let moved = targets.iter().map(|target| target.moved_as_parameter(device)).collect::<Result<Vec<_>>>()?;
    targets.into_iter().zip(moved).for_each(|(target, moved)| *target = moved);
    Ok(())
}

/// Collects every difference between a checkpoint and what is loading it, so that one error can list them all.
#[derive(Default)]
pub(crate) struct Mismatches {
    missing: Vec<String>,
    misshapen: Vec<String>,
    mistyped: Vec<String>,
}

#[on_demand(unoptimized)]
impl Mismatches {
    /// Removes the tensor `name`, and returns it if it has the shape and dtype of `like`. All float dtypes match,
    /// and so do the complex ones.
    pub(crate) fn take(&mut self, tensors: &mut StateDict, name: &str, like: &DynTensor) -> Option<DynTensor> {
        let Some(tensor) = tensors.remove(name) else {
            self.missing.push(format!("{name:?}"));
            return None;
        };
        let (found, expected) = (tensor.dtype(), like.dtype());
        let is_alike = found == expected
            || (found.is_floating_point() && expected.is_floating_point())
            || (found.is_complex() && expected.is_complex());
        if tensor.size() != like.size() {
            self.misshapen.push(format!("{name:?} is {:?} but should be {:?}", tensor.size(), like.size()));
        } else if !is_alike {
            self.mistyped.push(format!("{name:?} is {found} but should be {expected}"));
        } else {
            return Some(tensor);
        }
        None
    }

    /// Fails if there was any mismatch, or if `left` still holds tensors. `loader` names what was being loaded.
    pub(crate) fn check(self, loader: &str, left: &StateDict) -> Result<()> {
        let extra = Vec::from_iter(left.keys().map(|name| format!("{name:?}")));
        let groups = [
            (ErrorKind::Value, "missing", self.missing),
            (ErrorKind::Value, "extra", extra),
            (ErrorKind::Shape, "misshapen", self.misshapen),
            (ErrorKind::DType, "of another dtype", self.mistyped),
        ];
        let found = Vec::from_iter(groups.iter().filter(|(.., names)| !names.is_empty()));
        let Some(&&(kind, ..)) = found.first() else { return Ok(()) };
        let lists = found.iter().map(|(_, fault, names)| format!("{} {fault}: {}", names.len(), names.join(", ")));
        Err(Error::new(kind, format!("the tensors do not fit {loader}: {}", Vec::from_iter(lists).join("; "))))
    }
}

/// Collects `tensors` into a map. Duplicate names, which only `flatten` and `rename` can cause, are an error.
#[on_demand(unoptimized)]
pub(super) fn distinct(tensors: Vec<(String, DynTensor)>) -> Result<StateDict> {
    let mut by_name = StateDict::new();
    for (name, tensor) in tensors {
        if by_name.contains_key(&name) {
            return Err(error!(Value, "two tensors of the model are named {name:?}").in_op("state_dict", []));
        }
        by_name.insert(name, tensor);
    }
    Ok(by_name)
}

/// Runs `load` on the tensors of a safetensors file, and adds `op` and `path` to any error.
#[cfg(feature = "safetensors")]
pub(crate) fn from_file(
    op: &'static str,
    path: &std::path::Path,
    load: impl FnOnce(StateDict) -> Result<()>,
) -> Result<()> {
    from_archive(op, path, crate::io::Archive::open_safetensors(path), load)
}

/// As [`from_file`], for the outcome of opening `path` in any format.
#[cfg(feature = "safetensors")]
pub(super) fn from_archive(
    op: &'static str,
    path: &std::path::Path,
    archive: Result<crate::io::Archive>,
    load: impl FnOnce(StateDict) -> Result<()>,
) -> Result<()> {
    let tensors = archive.and_then(|archive| archive.load_all());
    tensors
        .and_then(|tensors| load(tensors).map_err(|error| error.about(path.display())))
        .map_err(|error| error.in_op(op, []))
}
