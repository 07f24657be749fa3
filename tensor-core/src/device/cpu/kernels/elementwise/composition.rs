//! Runs a formula that has no loop of its own, by calling the loop of each of its primitives on a block of elements.
//!
//! The results have the bits that a compiled loop would give. Masks are held as 1 and 0 in the type of the numbers.

use super::{
    access::{AccessPattern, Cursor, NONE, Starts},
    loops::Loop,
};
use crate::{
    device::{
        Formula, Input, MAX_FORMULA_OPERANDS,
        cpu::{
            kernels::{Scratch, Shared, transfer::fill},
            runtime::cache::BURST,
        },
    },
    dtype::DType,
    scalar::{Instruction, Primitive, Program},
};
use std::mem::MaybeUninit;

/// The types that loops compute in.
const LANES: [DType; 5] = [DType::F32, DType::F64, DType::I64, DType::I32, DType::U8];
/// The most arguments of a primitive.
const MAX_ARGUMENTS: usize = 3;
/// A longer block would no longer fit the L1 cache, and a shorter one would spend more of its time on calls.
const MAX_BLOCK_BYTES: usize = 8 * BURST;

/// The pattern of a step, indexed by a bit for each argument that is repeated.
static PATTERNS: [AccessPattern; 1 << MAX_ARGUMENTS] = {
    let (mut patterns, mut position) = ([AccessPattern::PLAIN; _], 0);
    while position < MAX_ARGUMENTS << MAX_ARGUMENTS {
        let (bits, argument) = (position / MAX_ARGUMENTS, position % MAX_ARGUMENTS);
        if bits >> argument & 1 == 1 {
            patterns[bits].repeat(argument);
        }
        position += 1;
    }
    patterns
};

/// A formula that runs as a [`Composition`].
pub(crate) trait Composed {
    fn composition() -> &'static Composition;
}

/// The loops of `F`, for each of `f32`, `f64`, `i64`, `i32` and `u8`.
pub(super) const fn loops<F: Composed>() -> [Loop; 5] {
    unsafe fn run<F: Composed, const LANE: usize>(
        out: &mut [MaybeUninit<u8>],
        operands: &Starts,
        columns: usize,
        pattern: &AccessPattern,
    ) {
        // SAFETY: the contract of `Loop`.
        unsafe { F::composition().run(out, operands, columns, pattern, LANE) }
    }
    [run::<F, 0>, run::<F, 1>, run::<F, 2>, run::<F, 3>, run::<F, 4>]
}

/// A formula as calls of compiled loops.
pub(crate) struct Composition {
    steps: Vec<Step>,
    /// A burst of each constant, in each of the [`LANES`].
    constants: Vec<[Burst; LANES.len()]>,
    /// The size of each register.
    block_bytes: usize,
}

struct Step {
    formula: &'static Formula,
    arguments: Vec<Place>,
    result: Place,
}

#[derive(Clone, Copy)]
enum Place {
    Operand(usize),
    Constant(usize),
    Register(usize),
    Out,
}

#[derive(Clone, Copy)]
#[repr(align(64))]
struct Burst([u8; BURST]);

impl Composition {
    /// `compiled` gives the formula that computes a primitive, and puts its arguments in that formula's order.
    pub(crate) fn new(program: Program, compiled: fn(Primitive, &mut [usize]) -> &'static Formula) -> Self {
        let Program { instructions, result } = program.simplified();
        let mut last_use = vec![None; instructions.len()];
        last_use[result] = Some(result);
        for (position, instruction) in instructions.iter().enumerate().rev() {
            if let (Instruction::Apply(_, arguments), Some(_)) = (instruction, last_use[position]) {
                arguments.iter().for_each(|&argument| _ = last_use[argument].get_or_insert(position));
            }
        }

        let (mut steps, mut constants, mut places) = (Vec::new(), Vec::new(), vec![Place::Out; instructions.len()]);
        // The value that each register holds.
        let mut registers: Vec<usize> = Vec::new();
        for (position, instruction) in instructions.into_iter().enumerate() {
            places[position] = match instruction {
                _ if last_use[position].is_none() => continue,
                Instruction::Operand(operand) => Place::Operand(operand),
                Instruction::Constant(value) => {
                    constants.push(bursts_of(value));
                    Place::Constant(constants.len() - 1)
                }
                Instruction::Apply(primitive, mut values) => {
                    let formula = compiled(primitive, &mut values);
                    // An argument's register is not yet free, since a loop's result must overlap no operand.
                    let free = registers.iter().position(|&value| last_use[value] < Some(position));
                    let register = free.unwrap_or(registers.len());
                    registers.resize(registers.len().max(register + 1), position);
                    registers[register] = position;
                    let place = if position == result { Place::Out } else { Place::Register(register) };
                    let arguments = values.iter().map(|&value| places[value]).collect();
                    steps.push(Step { formula, arguments, result: place });
                    place
                }
            };
        }
        let block_bytes = (Scratch::BYTES / registers.len() / BURST * BURST).min(MAX_BLOCK_BYTES);
        Self { steps, constants, block_bytes }
    }

    /// # Safety
    /// As for [`Loop`], in the type `LANES[lane]`.
    unsafe fn run(
        &self,
        out: &mut [MaybeUninit<u8>],
        operands: &Starts,
        columns: usize,
        pattern: &AccessPattern,
        lane: usize,
    ) {
        let (dtype, mut scratch) = (LANES[lane], Scratch::new());
        let (registers, shift) = (scratch.start(), dtype.itemsize().trailing_zeros());
        for (row, out) in out.chunks_exact_mut(columns << shift).enumerate() {
            let mut cursor =
                Cursor::<u8, MAX_FORMULA_OPERANDS>::at_row(operands, row, out.as_mut_ptr().cast(), pattern);
            let mut left = out.len();
            while left > 0 {
                let bytes = left.min(self.block_bytes);
                if pattern.prefetches() {
                    pattern.prefetch_bursts(&cursor, bytes / BURST);
                }
                // Its address, and whether it is repeated.
                let locate = |place| match place {
                    Place::Operand(operand) => (cursor.operands[operand], pattern.step(operand, BURST) == 0),
                    Place::Constant(constant) => (self.constants[constant][lane].0.as_ptr().cast_mut(), true),
                    Place::Register(register) => (registers.wrapping_add(register * self.block_bytes), false),
                    Place::Out => (cursor.out, false),
                };
                for Step { formula, arguments, result } in &self.steps {
                    let (mut starts, mut repeated) = ([std::ptr::null_mut(); _], 0);
                    for (argument, &place) in arguments.iter().enumerate() {
                        let (start, is_repeated) = locate(place);
                        (starts[argument], repeated) = (start, repeated | usize::from(is_repeated) << argument);
                    }
                    // SAFETY: each argument is a run of `bytes` or a repeated burst, and none is the result's place.
                    unsafe {
                        let results = Shared(locate(*result).0).write(0, bytes);
                        formula.cpu.computing_in(dtype)(results, &starts, bytes >> shift, &PATTERNS[repeated]);
                    }
                }
                cursor.advance(bytes, pattern, NONE);
                left -= bytes;
            }
        }
    }
}

fn bursts_of(value: f64) -> [Burst; LANES.len()] {
    let mut bursts = [Burst([0; _]); _];
    for (burst, dtype) in bursts.iter_mut().zip(LANES) {
        // SAFETY: the burst is aligned, and has room for this many elements.
        unsafe { fill(Input::Scalar(value.into()), burst.0.as_mut_ptr(), dtype, BURST / dtype.itemsize()) };
    }
    bursts
}
