//! Runs a formula of table entries as one kernel, and its gradient as one more.
//!
//! `fuse!` spells the formula out as a list of [`Step`]s. [`checker`] puts each through the checks of its op, which
//! gives a [`Graph`], and [`lowering`] turns a graph into a kernel. A gradient is a longer graph.

mod checker;
mod gradient;
mod graph;
mod lowering;

use super::TableEntry;
use crate::{
    dtype::{Class, DType},
    dyn_tensor::DynTensor,
    error::Result,
    layout::Sizes,
    ops::Arg,
};
use checker::Checker;
use gradient::Tape;
use graph::Graph;
use lowering::Output;
use smallvec::SmallVec;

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

/// What becomes of a formula's value.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Closing {
    /// It is the result.
    Keep,
    /// Its sum is.
    Sum,
    /// Its mean is.
    Mean,
}

/// Computes the value numbered `result`.
pub(crate) fn evaluate(args: &[Arg<'_>], steps: &[Step<'_>], result: usize, closing: Closing) -> Result<DynTensor> {
    let inputs: Few<&DynTensor> = args.iter().filter_map(Arg::tensor).collect();
    let (graph, nodes) = Checker::check(args, None, &inputs, steps)?;
    let root = nodes[result];
    let compute = || {
        let (dtype, sizes) = graph.tensor_at(root)?;
        if closing == Closing::Mean {
            Class::Float.check(dtype)?;
        }
        if !graph.can_fuse {
            let value = graph.run_unfused(&inputs, &[root])?.remove(0).expand_to(sizes)?;
            return match closing {
                Closing::Keep => Ok(value),
                Closing::Sum => value.sum(),
                Closing::Mean => value.mean(),
            };
        }
        let tape = Tape::start(&graph, &inputs, root, closing);
        let output = match closing {
            Closing::Keep => Output::new(root, dtype, sizes),
            Closing::Sum => Output::new(root, dtype.sum(), Sizes::new()),
            Closing::Mean => Output::mean(root, dtype, sizes.iter().product()),
        };
        let mut result = DynTensor::untracked(graph.run_fused(&inputs, &sizes, &[output])?.remove(0));
        if let Some(tape) = tape {
            tape.finish(&mut result);
        }
        Ok(result)
    };
    compute().map_err(|error| super::blame(error, "fuse", args))
}

/// Carries out the formula's assignments. After an error, no target has changed.
///
/// The argument `widened` counts as the dtype that it is computed in.
pub(crate) fn assign(args: &mut [Arg<'_>], widened: Option<usize>, steps: &[Step<'_>]) -> Result<()> {
    let (graph, nodes) =
        Checker::check(args, widened, &args.iter().filter_map(Arg::tensor).collect::<Few<_>>(), steps)?;
    // Each target, and the node of its last value.
    let mut targets = Few::new();
    for (position, step) in steps.iter().enumerate() {
        if let Step::Assign { target, .. } = *step {
            targets.retain(|&mut (earlier, _)| earlier != target);
            targets.push((target, nodes[args.len() + position]));
        }
    }
    let results = new_values(&graph, args, &targets).map_err(|error| super::blame(error, "fuse", args))?;
    for (&(target, _), result) in targets.iter().zip(results) {
        donated(&mut args[target]).overwrite_with(result);
    }
    Ok(())
}

fn donated<'a>(arg: &'a mut Arg<'_>) -> &'a mut DynTensor {
    let Arg::Donated(target) = arg else { unreachable!("a target is donated") };
    target
}

/// The value for each target, in its own memory if that can be had.
fn new_values(graph: &Graph, args: &mut [Arg<'_>], targets: &[(usize, usize)]) -> Result<Few<DynTensor>> {
    let mut outputs = Few::new();
    for &(target, root) in targets {
        let target = donated(&mut args[target]);
        target.check_writable()?;
        outputs.push(Output::new(root, target.dtype(), target.sizes()));
    }
    let inputs: Few<&DynTensor> = args.iter().filter_map(Arg::tensor).collect();
    if !graph.can_fuse {
        let values = graph.run_unfused(&inputs, &targets.iter().map(|target| target.1).collect::<Few<_>>())?;
        return values.iter().zip(&outputs).map(|(value, output)| value.expand_to(output.sizes)).collect();
    }
    // A tape shares the inputs that it saves, which keeps them from being overwritten below.
    let tapes: Few<_> = targets.iter().map(|&(_, root)| Tape::start(graph, &inputs, root, Closing::Keep)).collect();

    let sizes = outputs[0].sizes;
    let arrays = if outputs.iter().all(|output| output.sizes == sizes) {
        drop(inputs);
        for (output, &(target, _)) in outputs.iter_mut().zip(targets) {
            let array = &mut donated(&mut args[target]).array;
            output.reused = array.is_writable().then(|| array.clone());
        }
        graph.run_fused(&args.iter().filter_map(Arg::tensor).collect::<Few<_>>(), &sizes, &outputs)?
    } else {
        let alone =
            |output: &Output| Ok(graph.run_fused(&inputs, &output.sizes, std::slice::from_ref(output))?.remove(0));
        outputs.iter().map(alone).collect::<Result<_>>()?
    };
    let record = |(array, tape): (_, Option<Tape>)| {
        let mut result = DynTensor::untracked(array);
        tape.into_iter().for_each(|tape| tape.finish(&mut result));
        result
    };
    Ok(arrays.into_iter().zip(tapes).map(record).collect())
}

/// The type that a value of `dtype` is added up in.
fn summed_in(dtype: DType) -> DType {
    dtype.sum().compute()
}
