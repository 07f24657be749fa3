//! Runs the call of each case under `vmap`, with each of its tensors batched or not, and compares that with a loop.

use super::{
    case::{Args, Case},
    like_a_loop::{Mapped, can_track, choices},
    ops,
    runner::{Report, check_cases},
};
use std::path::Path;
use tenshape::{DType, DynTensor, ErrorKind, Result, manual_seed};

const EXAMPLES: usize = 3;

pub fn run_file(file: &Path) -> Report {
    check_cases(file, run_case)
}

/// Whether `vmap` must refuse to batch this argument, which decides a size or is a statistic that all examples update.
fn may_be_refused(case: &Case, name: &str, argument: &DynTensor) -> bool {
    match (case.op.rsplit('.').next().unwrap_or_default(), name) {
        ("nonzero" | "unique" | "unique_consecutive" | "bincount", "input") => true,
        ("one_hot", _) => Args::new(case).get::<isize>("num_classes") < 0,
        ("masked_select", "mask") | ("repeat_interleave", "repeats") => true,
        ("getitem" | "setitem", "index") | ("index_put", "indices") => argument.dtype() == DType::Bool,
        ("batch_norm" | "instance_norm", "input" | "weight" | "bias") => {
            Args::new(case).optional("running_mean").is_some()
        }
        _ => false,
    }
}

fn run_case(case: &Case) -> Result<(), String> {
    let args = Args::new(case);
    let named = Vec::from_iter(args.tensors.iter().flat_map(|(&name, list)| list.iter().map(move |x| (name, x))));
    if case.error || named.is_empty() || named.iter().any(|(_, x)| x.ndim() == 8) {
        return Ok(());
    }
    let function = |operands: &[DynTensor]| {
        let mut args = Args::new(case);
        args.tensors.values_mut().flatten().zip(operands).for_each(|(own, operand)| *own = operand.clone());
        let mut outputs = ops::call(&case.op, &args).expect("a known op")?;
        outputs.truncate(if case.values_only { 1 } else { outputs.len() });
        Ok(outputs)
    };
    let recorded = Vec::from_iter(named.iter().map(|(_, x)| x.detach()));
    let examples = examples_like(&recorded, &function).map_err(|error| error.to_string())?;
    let is_tracked = Vec::from_iter(named.iter().map(|(_, x)| x.requires_grad()));
    manual_seed(0);
    for is_batched in choices(named.len()) {
        let batched = || named.iter().zip(&is_batched).filter_map(|(named, &is_batched)| is_batched.then_some(named));
        match (Mapped { function: &function, examples: &examples, is_tracked: &is_tracked }).check(&is_batched) {
            Err(error)
                if error.kind() == ErrorKind::Vmap && batched().any(|(name, x)| may_be_refused(case, name, x)) => {}
            Err(error) => {
                return Err(format!("vmap over {:?}: {error}", Vec::from_iter(batched().map(|named| named.0))));
            }
            Ok(()) => {}
        }
    }
    Ok(())
}

/// The recorded operands, and others that differ wherever the op takes the change and its results keep their sizes.
///
/// Scaling keeps a matrix triangular or definite and a probability in range, and reordering keeps indices in range.
fn examples_like(
    recorded: &[DynTensor],
    function: &dyn Fn(&[DynTensor]) -> Result<Vec<DynTensor>>,
) -> Result<Vec<Vec<DynTensor>>> {
    let sizes = |outputs: Vec<DynTensor>| Vec::from_iter(outputs.iter().map(|x| x.size().to_vec()));
    let (expected, mut examples) = (sizes(function(recorded)?), vec![recorded.to_vec(); EXAMPLES]);
    for (example, operands) in examples.iter_mut().enumerate().skip(1) {
        for (position, x) in recorded.iter().enumerate() {
            let mut alone = recorded.to_vec();
            alone[position] = match can_track(x) {
                true => x.mul(1.0 - 0.125 * (example + position % 3) as f64)?,
                false if x.numel() == 0 => continue,
                false => x.flatten(0, -1)?.roll(&[example as isize], &[0])?.reshape(&signed(x.size()))?,
            };
            let mut together = operands.clone();
            together[position] = alone[position].clone();
            if [&alone, &together].iter().all(|trial| function(trial).is_ok_and(|outputs| sizes(outputs) == expected)) {
                *operands = together;
            }
        }
    }
    Ok(examples)
}

fn signed(sizes: &[usize]) -> Vec<isize> {
    sizes.iter().map(|&size| size as isize).collect()
}
