//! A module as a function of its parameters.

use crate::{
    DynTensor, Result,
    catch::require,
    dyn_tensor::in_op,
    error::{bail, ensure},
    nn::{
        Module, Part,
        part::{Found, FoundMut, walk, walk_mut},
    },
};
use std::collections::BTreeMap;
use tenshape_macros::on_demand;

/// A copy of `module` that computes with `parameters`, which gradients then flow to. It takes the place of PyTorch's
/// `functional_call`.
///
/// The names are those of `named_parameters`. A parameter that is left out stays as it is.
///
/// ```
/// use tenshape::{func, nn::Linear, prelude::*};
///
/// let (layer, x) = (Linear::<dim![2], dim![1]>::default(), tensor![3.0, 4.0]);
/// let mut parameters = func::grad(|layer| layer.forward(&x).sum(), &layer);
/// parameters.insert("bias".into(), zeros![1].into_dyn());
/// assert_eq!(func::with_parameters(&layer, &parameters)?.forward(&x), tensor![25.0]);
/// # Ok::<(), tenshape::Error>(())
/// ```
#[doc(alias = "functional_call")]
pub fn with_parameters<M: Module + Clone>(module: &M, parameters: &BTreeMap<String, DynTensor>) -> Result<M> {
    let mut copy = module.clone();
    in_op("with_parameters", &[], || set_parameters(&mut copy, parameters))?;
    Ok(copy)
}

#[on_demand]
fn set_parameters(module: &mut dyn Part, parameters: &BTreeMap<String, DynTensor>) -> Result<()> {
    let own = parameters_of(module);
    if let Some(name) = parameters.keys().find(|&name| !own.contains_key(name)) {
        bail!(Value, "the module has no parameter named {name:?}");
    }
    visit_parameters(module, &mut |name, old| {
        let Some(new) = parameters.get(name) else { return Ok(()) };
        ensure!(new.size() == old.size(), Shape, "{name:?} has the shape {:?}, not {:?}", old.size(), new.size());
        old.check_compatible(new).map_err(|error| error.about(format_args!("{name:?}")))?;
        *old = new.clone();
        Ok(())
    })
}

/// The parameters of several modules by name, each stacked along a new first axis, so that [`vmap`](super::vmap) runs
/// them all at once. Gradients flow back to the modules. Buffers are not included.
///
/// ```
/// use tenshape::{func, nn::Linear, prelude::*};
///
/// let ensemble: [Linear<dim![3], dim![2]>; 5] = Default::default();
/// let (stacked, x) = (func::stack_parameters(&ensemble)?, randn![3]);
/// let outputs = func::vmap(|parameters| Ok(func::with_parameters(&ensemble[0], parameters)?.forward(&x)), &stacked)?;
/// assert_eq!(outputs.size(), [5, 2]);
/// # Ok::<(), tenshape::Error>(())
/// ```
#[doc(alias = "stack_module_state")]
pub fn stack_parameters<M: Module>(modules: &[M]) -> Result<BTreeMap<String, DynTensor>> {
    in_op("stack_parameters", &[], || stack_by_name(&Vec::from_iter(modules.iter().map(|one| parameters_of(one)))))
}

#[on_demand]
fn stack_by_name(modules: &[BTreeMap<String, DynTensor>]) -> Result<BTreeMap<String, DynTensor>> {
    let Some(first) = modules.first() else { bail!(Value, "needs at least one module") };
    ensure!(modules.iter().all(|one| one.keys().eq(first.keys())), Value, "the modules differ in their parameters");
    let mut stacked = BTreeMap::new();
    for name in first.keys() {
        let parts = Vec::from_iter(modules.iter().map(|one| &one[name]));
        let all = DynTensor::stack(&parts, 0).map_err(|error| error.about(format_args!("{name:?}")))?;
        stacked.insert(name.clone(), all);
    }
    Ok(stacked)
}

#[on_demand]
pub(super) fn parameters_of(module: &dyn Part) -> BTreeMap<String, DynTensor> {
    let mut parameters = BTreeMap::new();
    walk(module, |name, found| {
        if let Found::Parameter(parameter) = found {
            let is_new = parameters.insert(name.to_owned(), parameter.alias()).is_none();
            require!(is_new, Value, "two parameters of the model are named {name:?}");
        }
    });
    parameters
}

#[on_demand]
pub(super) fn visit_parameters(
    module: &mut dyn Part,
    visit: &mut dyn FnMut(&str, &mut DynTensor) -> Result<()>,
) -> Result<()> {
    let mut outcome = Ok(());
    walk_mut(module, |name, found| {
        if let (FoundMut::Parameter(parameter, _), true) = (found, outcome.is_ok()) {
            outcome = visit(name, parameter);
        }
    })?;
    outcome
}
