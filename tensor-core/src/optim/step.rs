//! An optimiser step. It checks, then allocates, and only then writes, so a step that fails changes nothing.

use std::collections::BTreeSet;

use super::{
    base::{Algorithm, OptimizerBase},
    update::Pending,
};
use crate::{
    DynTensor, Result,
    autograd::{Identity, Tick},
    error::{bail, ensure},
    nn::{
        Part,
        part::{Found, FoundMut, Holder, walk, walk_mut},
    },
    profiler::{self, Kind},
};
use tenshape_macros::on_demand;

const WAYS_TO_SHARE: &str = "For a copy that learns apart, use `deep_clone`. To tie weights, use one field twice. To \
    step several tensors, pass `&mut (&mut w, &mut b)`";

/// A parameter that the call has selected.
pub(super) struct Selected<'a> {
    pub(super) name: String,
    pub(super) parameter: &'a mut DynTensor,
    holder: Holder,
    /// `None` if it is not to be updated.
    pub(super) gradient: Option<DynTensor>,
}

/// The calls that make up the latest step. There are several if one optimiser steps groups of parameters in turn.
#[derive(Clone, Debug, Default)]
pub(super) struct LatestStep {
    began_at: Tick,
    /// The parameters that those calls stepped, sorted.
    parameters: Vec<Identity>,
}

#[on_demand(unoptimized)]
impl LatestStep {
    /// Whether a call for `selected` continues this step: it has different parameters, and no newer gradients.
    fn is_continued_by(&self, selected: &[Selected<'_>]) -> bool {
        let mut leaves = selected.iter().filter_map(|selected| selected.parameter.leaf());
        leaves.all(|leaf| {
            leaf.gradient_at() < self.began_at && self.parameters.binary_search(&leaf.lineage.identity).is_err()
        })
    }
}

impl<A: Algorithm> OptimizerBase<A> {
    pub(super) fn step(&mut self, model: &mut dyn Part, selects: &dyn Fn(&str, &DynTensor) -> bool) -> Result<()> {
        let _profiled = profiler::enter(Kind::Op, self.algorithm.name());
        self.algorithm.check()?;
        let unclaimed = self.unclaimed_state(model);
        let mut selected = select(model, selects)?;
        let identities = check_parameters(&selected, &|name| self.states.contains_key(name))?;
        let is_new_step = !self.latest.is_continued_by(&selected);
        selected.retain(|selected| selected.gradient.is_some());
        self.check_states(&selected, unclaimed)?;

        let ready = selected.into_iter().map(|Selected { name, parameter, gradient, .. }| {
            Pending::new(name, parameter, gradient.expect("the others were left out"))
        });
        self.update_all(ready.collect::<Result<_>>()?)?;
        if is_new_step {
            self.steps += 1;
            self.latest = LatestStep { began_at: Tick::now(), parameters: identities };
        } else {
            self.latest.parameters.extend(identities);
            self.latest.parameters.sort_unstable();
        }
        Ok(())
    }

    /// The name of some loaded state that matches no parameter of `model`.
    fn unclaimed_state(&self, model: &dyn Part) -> Option<String> {
        let loaded = self.states.iter().filter(|(_, state)| state.owner.is_none() && state.tensors().next().is_some());
        let mut unclaimed = BTreeSet::new();
        unclaimed.extend(loaded.map(|(name, _)| &name[..]));
        if !unclaimed.is_empty() {
            walk(model, |name, found| {
                if let Found::Parameter(_) = found {
                    unclaimed.remove(name);
                }
            });
        }
        unclaimed.first().map(|&name| name.to_owned())
    }

    /// Checks that the state under each parameter's name belongs to that parameter.
    fn check_states(&self, updated: &[Selected<'_>], unclaimed: Option<String>) -> Result<()> {
        let mut replaced = None;
        for Selected { name, parameter, .. } in updated {
            let Some(state) = self.states.get(name) else {
                let Some(unclaimed) = &unclaimed else { continue };
                bail!(
                    Value,
                    "the loaded state has nothing for the parameter {name:?}, and the model has no {unclaimed:?}; step \
                     the model under the names that it was saved with, or rename the keys of the state"
                );
            };
            // SGD without momentum on `f32` has no state tensors, so there is nothing to mix up.
            let Some(before) = state.tensors().next().map(DynTensor::size) else { continue };
            let now = parameter.size();
            ensure!(
                now == before,
                Shape,
                "the parameter {name:?} is {now:?} but was {before:?}; each model needs an optimiser of its own"
            );
            if state.owner.zip(parameter.leaf()).is_some_and(|(owner, leaf)| owner.identity != leaf.lineage.identity) {
                replaced.get_or_insert(name);
            }
        }
        let Some(name) = replaced else { return Ok(()) };
        bail!(
            Value,
            "the parameter {name:?} is another tensor than at the last step. Give each model its own optimiser, or step \
             them together, as in `step(&mut (&mut a, &mut b))`. To change a parameter's values, use `data_mut` or \
             `load_state_dict`, and to hand this state to a copy of the model, clone the optimiser"
        )
    }
}

#[on_demand(unoptimized)]
pub(super) fn select<'a>(
    model: &'a mut dyn Part,
    selects: &dyn Fn(&str, &DynTensor) -> bool,
) -> Result<Vec<Selected<'a>>> {
    let (mut selected, mut first_name) = (Vec::new(), None);
    walk_mut(model, |name, found| {
        let FoundMut::Parameter(parameter, holder) = found else { return };
        if selects(name, parameter) {
            let gradient = parameter.gradient_to_step();
            selected.push(Selected { name: name.into(), parameter, holder, gradient });
        } else {
            first_name.get_or_insert_with(|| name.to_owned());
        }
    })?;
    match first_name {
        _ if !selected.is_empty() => Ok(selected),
        Some(name) => bail!(Value, "no parameter was selected; each name is a whole path, such as {name:?}"),
        None => bail!(Value, "the model has no parameters"),
    }
}

/// Rejects parameters that would silently not train, or that would diverge from their tied copies. Returns the
/// sorted identities of the leaves.
#[on_demand(unoptimized)]
pub(super) fn check_parameters(selected: &[Selected<'_>], has_state: &dyn Fn(&str) -> bool) -> Result<Vec<Identity>> {
    for Selected { name, parameter, holder, .. } in selected {
        ensure!(
            !parameter.is_clone_of_leaf(),
            Autograd,
            "the parameter {name:?} is a clone, whose gradient goes to its original. {WAYS_TO_SHARE}"
        );
        ensure!(
            parameter.is_leaf(),
            Autograd,
            "the parameter {name:?} is the result of a recorded op; make it a leaf with `deep_clone`"
        );
        ensure!(
            !(parameter.is_plain() && (*holder == Holder::Layer || has_state(name))),
            Autograd,
            "the parameter {name:?} tracks no gradient, so it would never learn. Call `requires_grad_(true)` on it, \
             or `requires_grad_(false)` if it is meant to stay as it is"
        );
    }
    check_untied(selected)?;
    let leaves = selected.iter().filter_map(|selected| selected.parameter.leaf());
    let mut identities = Vec::from_iter(leaves.map(|leaf| leaf.lineage.identity));
    ensure!(!identities.is_empty(), Autograd, "no parameter tracks a gradient; make them with `requires_grad = true`");
    identities.sort_unstable();
    Ok(identities)
}

/// Rejects two trainable parameters that were tied by assignment, through an alias or a clone that was later frozen.
#[on_demand(unoptimized)]
fn check_untied(selected: &[Selected<'_>]) -> Result<()> {
    let tracked = selected.iter().filter(|selected| selected.parameter.requires_grad());
    let mut originals = Vec::from_iter(
        tracked.filter_map(|selected| Some((selected.parameter.leaf()?.lineage.original, &selected.name))),
    );
    originals.sort_unstable();
    if let Some([(_, first), (_, second)]) = originals.array_windows().find(|[first, second]| first.0 == second.0) {
        bail!(
            Autograd,
            "the parameters {first:?} and {second:?} are copies of one leaf, and would drift apart. {WAYS_TO_SHARE}"
        );
    }
    Ok(())
}
