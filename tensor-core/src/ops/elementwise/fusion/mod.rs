//! Runs a formula of table entries as one kernel, and its gradient as one more.
//!
//! `fuse!` spells the formula out as a list of [`Step`]s. [`checker`] puts each through the checks of its op, which
//! gives a [`Graph`], and [`lowering`] turns a graph into a kernel. A gradient is a longer graph.

mod checker;
mod gradient;
mod graph;
mod lowering;
mod op;

use super::TableEntry;
use crate::{
    autograd::{Arg, apply, would_record},
    dtype::Class,
    dyn_tensor::DynTensor,
    error::Result,
};
use checker::Checker;
use graph::Graph;
use op::{Fused, FusedUpdate};
use smallvec::SmallVec;
use tenshape_macros::on_demand;

type Few<T> = SmallVec<[T; 4]>;

/// One value of a formula. Values are numbered from 0: first the arguments, and then the steps.
#[derive(Clone, Copy)]
pub(crate) enum Step<'a> {
    Apply(&'static TableEntry, &'a [usize]),
    /// `value`, broadcast to the argument `target`, which is donated and takes it once the formula has run.
    Assign {
        target: usize,
        value: usize,
    },
}

/// The reduction that a formula ends with, over all its elements.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FinalReduction {
    /// The formula's value is the result.
    None,
    /// The sum.
    Sum,
    /// The mean.
    Mean,
}

/// Computes the value numbered `result`.
#[on_demand(unoptimized)]
pub(crate) fn evaluate(
    args: &[Arg<'_>],
    steps: &[Step<'_>],
    result: usize,
    reduction: FinalReduction,
) -> Result<DynTensor> {
    let _profiled = super::profile_op("fuse", args);
    let inputs: Few<&DynTensor> = args.iter().filter_map(Arg::tensor).collect();
    let (graph, nodes) = Checker::check(args, &inputs, steps)?;
    let root = nodes[result];
    let compute = || {
        let (dtype, sizes) = graph.tensor_at(root)?;
        if reduction == FinalReduction::Mean {
            Class::FloatOrComplex.check(dtype)?;
        }
        if !graph.can_fuse {
            let value = graph.run_unfused(&inputs, &[root])?.remove(0).expand_to(sizes)?;
            return match reduction {
                FinalReduction::None => Ok(value),
                FinalReduction::Sum => value.sum(),
                FinalReduction::Mean => value.mean(),
            };
        }
        let dtype = if reduction == FinalReduction::Sum { dtype.sum() } else { dtype };
        Fused::new(graph, root, dtype, reduction).run(&inputs)
    };
    compute().map_err(|error| super::name_op(error, "fuse", args))
}

/// Carries out the formula's assignments. After an error, no target has changed.
#[on_demand(unoptimized)]
pub(crate) fn assign(args: &mut [Arg<'_>], steps: &[Step<'_>]) -> Result<()> {
    let _profiled = super::profile_op("fuse", args);
    let (graph, nodes) = Checker::check(args, &args.iter().filter_map(Arg::tensor).collect::<Few<_>>(), steps)?;
    // Each target, and the node of its last value.
    let mut targets = Few::new();
    for (position, step) in steps.iter().enumerate() {
        if let Step::Assign { target, .. } = *step {
            targets.retain(|&mut (earlier, _)| earlier != target);
            targets.push((target, nodes[args.len() + position]));
        }
    }
    let results = new_values(graph, args, &targets).map_err(|error| super::name_op(error, "fuse", args))?;
    for (&(target, _), result) in targets.iter().zip(results) {
        args[target].donated().overwrite_with(result);
    }
    Ok(())
}

/// The value for each target, in the target's own memory if that can be overwritten.
#[on_demand(unoptimized)]
fn new_values(graph: Graph, args: &mut [Arg<'_>], targets: &[(usize, usize)]) -> Result<Few<DynTensor>> {
    targets.iter().try_for_each(|&(target, _)| args[target].donated().check_writable())?;
    let inputs: Few<&DynTensor> = args.iter().filter_map(Arg::tensor).collect();
    let tensor = |target: usize| args[target].tensor().expect("a target is a tensor");
    if !graph.can_fuse {
        let values = graph.run_unfused(&inputs, &targets.iter().map(|target| target.1).collect::<Few<_>>())?;
        return values.iter().zip(targets).map(|(value, target)| value.expand_to(tensor(target.0).sizes())).collect();
    }
    let fused = |&(target, root): &(usize, usize)| {
        Fused::new(graph.clone(), root, tensor(target).dtype(), FinalReduction::None)
    };
    if targets.iter().any(|target| tensor(target.0).size() != tensor(targets[0].0).size()) {
        return targets.iter().map(|target| fused(target).run(&inputs)).collect();
    }
    if would_record(inputs.iter().copied()) {
        // One kernel computes all the values into new memory, and then each gets a node of its own.
        let update = FusedUpdate { graph: graph.clone(), targets: Few::from_slice(targets) };
        // The graph holds the numbers, so these only keep their places.
        let borrowed = args.iter().map(|arg| Arg::optional(arg.tensor(), 0));
        let values = apply(update, &mut borrowed.collect::<Few<_>>())?;
        return targets.iter().zip(values).map(|(target, value)| fused(target).computed(value).run(&inputs)).collect();
    }
    drop(inputs);
    apply(FusedUpdate { graph, targets: Few::from_slice(targets) }, args)
}
