//! What [`DataParallel`](super::DataParallel) does when it is made and at each step, for any optimiser.

use super::{World, reducer, replica::Replica, sharding::Owners, watched::Watched};
use crate::{
    DType, DynTensor,
    autograd::{LeafHandle, install_hook},
    catch::catch,
    error::{Result, ensure},
    nn::{Part, load::StateDict},
    optim::Optimizer,
};
use std::{collections::BTreeMap, sync::Arc};

/// The ranks that train one model with one optimiser.
pub(super) struct Group {
    pub(super) world: World,
    /// By the key of the leaf. It is empty if nothing travels.
    pub(super) watched: BTreeMap<u64, Arc<Watched>>,
    /// `None` unless the state is sharded.
    owners: Option<Owners>,
}

impl Group {
    pub(super) fn join(
        call: &str,
        world: &World,
        model: &mut dyn Part,
        optimizer: &mut dyn Optimizer,
        shards: bool,
    ) -> Result<Self> {
        let mut group = Self { world: world.clone(), watched: BTreeMap::new(), owners: None };
        let mut replica = Replica::of(model)?;
        if world.size() == 1 && !replica.parameters.iter().any(|(_, parameter)| world.communicates(parameter.device()))
        {
            return Ok(group);
        }
        let state = optimizer.state_dict();
        world.agree_and_split_generator(format!("{call}{}{}", replica.describe(), describe_numbers(&state)?))?;
        let leaves = replica.parameters.iter().filter_map(|(name, x)| Some((name.clone(), LeafHandle::of(x)?)));
        group.watched = Watched::add(world, leaves.collect());
        ensure!(
            !group.watched.is_empty(),
            Autograd,
            "no parameter is a leaf that tracks a gradient; for a copy of a model that learns, use `deep_clone`"
        );
        if shards {
            group.owners = Some(Owners::assign(&replica.parameters, world.size()));
            group.load_share(optimizer, state)?;
        }
        for tensors in [&mut replica.parameters, &mut replica.saved_buffers, &mut replica.other_buffers] {
            world.copy_from(0, "the model", tensors)?;
        }
        install_hook(reducer::begin_backward);
        Ok(group)
    }

    pub(super) fn step(
        &self,
        optimizer: &mut dyn Optimizer,
        model: &mut dyn Part,
        selects: &dyn Fn(&str, &DynTensor) -> bool,
    ) -> Result<()> {
        reducer::average_local_gradients()?;
        let (steps, rate) = (optimizer.steps(), optimizer.learning_rate());
        let mut description = format!("an optimiser's update\n{steps} steps so far\na learning rate of {rate}");
        // The names and owners of the parameters that will change.
        let mut updated = BTreeMap::new();
        for (name, parameter) in Replica::of(model)?.parameters {
            if selects(&name, parameter) && parameter.grad_values().is_some() {
                self.check_watched(&name, parameter)?;
                description += &format!("\n{name:?} has a gradient");
                let owner = self.owners.as_ref().map(|owners| owners.of(&name)).transpose()?;
                updated.insert(name, owner);
            }
        }
        self.world.agree_and_split_generator(description)?;

        // Without the gradients of other ranks' parameters, the optimiser skips them, but still checks them and counts
        // the step.
        let is_remote =
            |name: &str| updated.get(name).is_some_and(|owner| owner.is_some_and(|it| it != self.world.rank()));
        let mut hidden = BTreeMap::new();
        swap_gradients(model, &is_remote, &mut hidden)?;
        let stepped = catch(|| optimizer.step_where(model, selects));
        swap_gradients(model, &is_remote, &mut hidden)?;

        let mut replica = Replica::of(model)?;
        if self.owners.is_some() {
            self.world.agree_on("updating a share of the parameters", stepped)?;
            for owner in 0..self.world.size() {
                let owned = replica.parameters.extract_if(.., |(name, _)| updated.get(name) == Some(&Some(owner)));
                self.world.copy_from(owner, "new weights", &mut Vec::from_iter(owned))?;
            }
        } else {
            stepped?;
        }
        self.world.copy_from(0, "buffers", &mut replica.saved_buffers)
    }

    fn check_watched(&self, name: &str, parameter: &DynTensor) -> Result<()> {
        ensure!(
            LeafHandle::of(parameter).is_none_or(|leaf| self.watched.contains_key(&leaf.key())),
            Value,
            "the gradient of {name:?} was not averaged, since that is not a parameter that `DataParallel` was given; \
             move the model to its device and replace its layers before wrapping it"
        );
        Ok(())
    }

    pub(super) fn whole_state(&self, optimizer: &dyn Optimizer) -> Result<StateDict> {
        match &self.owners {
            Some(owners) => owners.gather(&self.world, optimizer.state_dict()),
            None => Ok(optimizer.state_dict()),
        }
    }

    pub(super) fn load_share(&self, optimizer: &mut dyn Optimizer, whole: StateDict) -> Result<()> {
        optimizer.load_state_dict(match &self.owners {
            Some(owners) => owners.share_of(self.world.rank(), whole)?,
            None => whole,
        })
    }
}

/// Exchanges the gradients of the `chosen` parameters with those that `others` has under their names.
fn swap_gradients(
    model: &mut dyn Part,
    chosen: &dyn Fn(&str) -> bool,
    others: &mut BTreeMap<String, Option<DynTensor>>,
) -> Result<()> {
    for (name, parameter) in Replica::of(model)?.parameters.into_iter().filter(|(name, _)| chosen(name)) {
        if let Some(mut gradient) = parameter.lock_grad() {
            std::mem::swap(&mut *gradient, others.entry(name).or_default());
        }
    }
    Ok(())
}

/// A line for each single number of a state dict: the hyperparameters and the counts of steps.
fn describe_numbers(state: &StateDict) -> Result<String> {
    let numbers = state.iter().filter(|(_, value)| value.ndim() == 0);
    numbers.map(|(key, value)| Ok(format!("\n{key:?} is {}", value.to_dtype(DType::F64)?.item::<f64>()?))).collect()
}
