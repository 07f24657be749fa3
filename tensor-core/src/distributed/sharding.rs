//! Gives each parameter's optimiser state to one rank: stage 1 of ZeRO.
//!
//! A rank owns whole parameters, as in PyTorch's `ZeroRedundancyOptimizer`. So any optimiser can be sharded, it computes
//! the bits that it would unsharded, and the ranks' states together are an ordinary state dict.

use super::{World, agreement::gather_texts};
use crate::{
    DType, Device, DynTensor,
    error::{Result, bail, error},
    nn::load::StateDict,
};
use std::{cmp::Reverse, collections::BTreeMap};

/// The rank that owns each parameter, by name.
#[derive(Debug)]
pub(super) struct Owners(BTreeMap<String, usize>);

impl Owners {
    /// Gives each parameter, the largest first, to the rank that has the least. Frozen ones are shared out apart, since
    /// they may never have any state.
    pub(super) fn assign(parameters: &[(String, &mut DynTensor)], ranks: usize) -> Self {
        let (mut largest_first, mut owners) = (Vec::from_iter(parameters), BTreeMap::new());
        largest_first.sort_by_key(|(_, parameter)| Reverse(parameter.numel()));
        let mut loads = [vec![0; ranks], vec![0; ranks]];
        for (name, parameter) in largest_first {
            let loads = &mut loads[usize::from(parameter.requires_grad())];
            let lightest = (0..ranks).min_by_key(|&rank| loads[rank]).expect("there is a rank");
            loads[lightest] += parameter.numel();
            owners.insert(name.clone(), lightest);
        }
        Self(owners)
    }

    pub(super) fn of(&self, name: &str) -> Result<usize> {
        let unknown = || error!(Value, "the model had no {name:?} when it was wrapped; step the same model, whole");
        self.0.get(name).copied().ok_or_else(unknown)
    }

    /// The owner of an entry `state.<parameter>.<name>` of a state dict. `None` is for a number that every rank has.
    fn of_entry(&self, key: &str, value: &DynTensor) -> Result<Option<usize>> {
        let parameter = key.strip_prefix("state.").and_then(|rest| rest.rsplit_once('.'));
        match parameter.and_then(|(parameter, _)| self.0.get(parameter)) {
            None if parameter.is_some() || value.ndim() > 0 => bail!(
                Value,
                "the optimiser's {key:?} cannot be sharded, since it is not `state.<parameter>.<name>` for a parameter \
                 of the model"
            ),
            owner => Ok(owner.copied()),
        }
    }

    /// The part of a whole state dict that `rank` keeps.
    pub(super) fn share_of(&self, rank: usize, whole: StateDict) -> Result<StateDict> {
        let mut share = StateDict::new();
        for (key, value) in whole {
            if self.of_entry(&key, &value)?.is_none_or(|owner| owner == rank) {
                share.insert(key, value);
            }
        }
        Ok(share)
    }

    /// Joins the ranks' shares into a whole state dict, in main memory. It is a collective.
    pub(super) fn gather(&self, world: &World, share: StateDict) -> Result<StateDict> {
        let Some(worker) = world.worker() else { return Ok(share) };
        let call = "gathering a sharded optimiser's state, as `state_dict` and a checkpoint do";
        let (mut whole, index) = world.agree_on(call, self.index(share))?;
        for (owner, index) in worker.submit(move |mpi| gather_texts(mpi, &index)).wait()?.iter().enumerate() {
            let entries = index.split_terminator('\0').map(|entry| {
                let (key, sizes, dtype) = parse_entry(entry);
                let value = whole.remove(key).map_or_else(|| DynTensor::empty(&sizes, dtype, Device::Cpu), Ok)?;
                Ok((key.to_owned(), value))
            });
            let mut entries = world.agree_on(call, entries.collect::<Result<Vec<_>>>())?;
            let mut lent = Vec::from_iter(entries.iter_mut().map(|(key, value)| (key.clone(), value)));
            world.copy_from(owner, "the optimiser's state", &mut lent)?;
            whole.extend(entries);
        }
        // Only a rank that has master weights writes the version that allows them.
        if let Some(version) = whole.get_mut("version") {
            *version = world.all_reduce_dyn(version, super::ReduceOp::Max)?;
        }
        Ok(whole)
    }

    /// `share` in main memory, and a list of the entries that the other ranks lack.
    fn index(&self, mut share: StateDict) -> Result<(StateDict, String)> {
        let mut index = String::new();
        for (key, value) in &mut share {
            if self.of_entry(key, value)?.is_some() {
                *value = DynTensor::untracked(value.array.to(Device::Cpu)?);
                let sizes = String::from_iter(value.size().iter().map(|size| format!("{size},")));
                index += &format!("{} {sizes} {key}\0", value.dtype());
            }
        }
        Ok((share, index))
    }
}

fn parse_entry(entry: &str) -> (&str, Vec<usize>, DType) {
    let parse = || {
        let (dtype, (sizes, key)) =
            entry.split_once(' ').and_then(|(dtype, rest)| Some((dtype, rest.split_once(' ')?)))?;
        let sizes = sizes.split_terminator(',').map(|size| size.parse().ok()).collect::<Option<_>>()?;
        Some((key, sizes, dtype.parse().ok()?))
    };
    parse().expect("`index` wrote it")
}
