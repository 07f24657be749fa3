//! Runs a complex formula as one fused kernel of real primitives, which reads and writes views of the parts.

use super::{
    super::{TableEntry, donation, primitives::entry_of, widest},
    Function,
};
use crate::{
    autograd::Arg,
    device::{Action, Array, ComplexMap, Device, FusedKernel, FusedValue, Input, Offer, Operands, fast_path},
    dtype::DType,
    error::Result,
    layout::Layout,
    ops::operand::broadcast_sizes,
    scalar::{Instruction, Program, complex::Parts},
};

/// Computes `function` of `args`, which are tensors. `parts` is the dtype of their parts, and `dtype` is the result's.
pub(super) fn evaluate(
    function: &Function,
    args: &mut [Arg<'_>],
    [parts, dtype]: [DType; 2],
    device: Device,
) -> Result<Array> {
    if let Some(out) = function.fast_path.map_or(Ok(None), |op| offer(op, args, device))? {
        return Ok(out);
    }
    let donated = if dtype.is_complex() { donation(args, dtype) } else { None };
    let operands: Vec<&Array> = args.iter().filter_map(Arg::tensor).map(|tensor| &tensor.array).collect();
    // SAFETY: either kernel writes every element. A donated array is dense, and nothing reads it but an operand of the
    // very same layout.
    unsafe {
        let out = match (donated, widest(args)) {
            (Some(array), _) => array,
            (None, Some(layout)) if layout.is_dense() => Array::uninit(layout.packed(), dtype, device)?,
            (None, _) => Array::uninit(Layout::contiguous(broadcast_sizes(args)?), dtype, device)?,
        };
        let lies_alike = |operand: &&Array| match operand.dtype().is_complex() {
            true => operand.sizes() == out.sizes() && operand.has_strides_of(out.layout()),
            false => operand.sizes().is_empty(),
        };
        match function.on_each_part {
            _ if out.numel() == 0 => {}
            Some(entry) if operands.iter().all(lies_alike) => map_reals(entry, &operands, &out)?,
            _ => fuse(function, &operands, parts, &out)?,
        }
        Ok(out)
    }
}

fn offer(op: ComplexMap, args: &mut [Arg<'_>], device: Device) -> Offer {
    let array = |arg: &Arg<'_>| arg.tensor().expect("numbers have become tensors").array.clone();
    let other = array(&args[args.len() - 1]);
    match &mut args[0] {
        Arg::Donated(x) => fast_path!(device, complex_map(op, &mut x.array, &other)),
        x => fast_path!(device, complex_map(op, &mut array(x), &other)),
    }
}

/// Treats the parts as so many real numbers, which spares taking them apart.
unsafe fn map_reals(entry: &TableEntry, operands: &[&Array], out: &Array) -> Result<()> {
    let (reals, out) = (Vec::from_iter(operands.iter().map(|operand| operand.as_reals())), out.as_reals());
    let inputs = Vec::from_iter(reals.iter().map(Input::Array));
    // SAFETY: as for `evaluate`.
    unsafe { out.device().backend().map(&entry.formula, out.dtype(), &inputs, &out) }
}

unsafe fn fuse(function: &Function, operands: &[&Array], dtype: DType, out: &Array) -> Result<()> {
    // A formula never reads the imaginary part of a real operand.
    let parts_of = |x: &Array| if x.dtype().is_complex() { x.parts() } else { [x.clone(), x.clone()] };
    let inputs = Vec::from_iter(operands.iter().map(|operand| parts_of(operand)));
    let (program, imaginary) = Program::record_pair(|[a, b, c, d, e, f]| {
        let Parts { re, im } = (function.formula)([Parts::new(a, b), Parts::new(c, d), Parts::new(e, f)]);
        [re, im]
    });
    let results = &[program.result, imaginary][..if out.dtype().is_complex() { 2 } else { 1 }];
    let (steps, step_of) = lower(&program.instructions, results, inputs.as_flattened(), dtype);
    let outputs = parts_of(out);
    let stores = Vec::from_iter(results.iter().map(|&result| step_of[result]).zip(&outputs));
    let kernel = FusedKernel { order: &out.layout().packed(), steps: &steps, stores: &stores, sums: &[] };
    // SAFETY: as for `evaluate`.
    unsafe { out.device().backend().fuse(&kernel, &[]).map(drop) }
}

/// The steps that `results` need, with masks held as 1 and 0, and the step that each such instruction has become.
fn lower<'a>(
    instructions: &[Instruction],
    results: &[usize],
    inputs: &'a [Array],
    dtype: DType,
) -> (Vec<FusedValue<'a>>, Vec<usize>) {
    let mut is_needed = vec![false; instructions.len()];
    results.iter().for_each(|&result| is_needed[result] = true);
    for position in (0..instructions.len()).rev() {
        if let (true, Instruction::Apply(_, arguments)) = (is_needed[position], &instructions[position]) {
            arguments.iter().for_each(|&argument| is_needed[argument] = true);
        }
    }
    let (mut steps, mut step_of) = (Vec::new(), vec![0; instructions.len()]);
    for (position, instruction) in instructions.iter().enumerate().filter(|&(position, _)| is_needed[position]) {
        let repeated = (0..position).find(|&earlier| is_needed[earlier] && instructions[earlier] == *instruction);
        if let Some(earlier) = repeated {
            step_of[position] = step_of[earlier];
            continue;
        }
        let action = match instruction {
            Instruction::Operand(operand) => Action::Read(Input::Array(&inputs[*operand])),
            Instruction::Constant(value) => Action::Read(Input::Scalar((*value).into())),
            Instruction::Apply(primitive, arguments) => {
                let mut arguments: Operands = arguments.iter().map(|&argument| step_of[argument]).collect();
                Action::Apply(&entry_of(*primitive, &mut arguments).formula, arguments)
            }
        };
        step_of[position] = steps.len();
        steps.push(FusedValue { action, dtype });
    }
    (steps, step_of)
}
