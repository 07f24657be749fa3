//! The one table of ops that drives the property and gradient tests. A new op needs one row, in its family's file.

use crate::support::*;
use tenshape::{DType, DynTensor, Result};

type Operands<'a> = &'a [DynTensor];

pub struct Row {
    pub name: &'static str,
    pub dtypes: &'static [DType],
    pub arity: usize,
    /// On operands of one shape, of rank 3, whose sizes are at least 2.
    pub call: fn(Operands<'_>) -> Result<DynTensor>,
    /// On the first operand, given the others.
    pub in_place: Option<fn(&mut DynTensor, Operands<'_>) -> Result<()>>,
    /// For an elementwise op: the same in plain `f64`. It ignores values beyond its operands.
    pub reference: Option<fn(&[f64]) -> f64>,
    /// For an elementwise op: the same in `fuse!`.
    pub fused: Option<fn(Operands<'_>) -> Result<DynTensor>>,
    /// The most that it strays from `reference` anywhere, in units in the last place of `f32` and of `f64`.
    pub ulps: Option<[f64; 2]>,
    /// Whether the operands must be above 0.
    pub positive: bool,
    /// The bounds that float operands must lie between, if there are any.
    pub bounds: Option<[f64; 2]>,
    /// Whether it adds floats in an order that follows the layout.
    pub sums: bool,
}

impl Row {
    fn new(
        name: &'static str,
        dtypes: &'static [DType],
        arity: usize,
        call: fn(Operands<'_>) -> Result<DynTensor>,
    ) -> Self {
        Self {
            name,
            dtypes,
            arity,
            call,
            in_place: None,
            reference: None,
            fused: None,
            ulps: None,
            positive: false,
            bounds: None,
            sums: false,
        }
    }

    fn positive(self) -> Self {
        Self { positive: true, ..self }
    }

    fn fractions(self) -> Self {
        self.between(-0.9, 0.9)
    }

    fn between(self, low: f64, high: f64) -> Self {
        Self { bounds: Some([low, high]), ..self }
    }

    fn ulps(self, single: f64, double: f64) -> Self {
        Self { ulps: Some([single, double]), ..self }
    }

    fn sums(self) -> Self {
        Self { sums: true, ..self }
    }

    fn in_place(self, in_place: fn(&mut DynTensor, Operands<'_>) -> Result<()>) -> Self {
        Self { in_place: Some(in_place), ..self }
    }

    /// Random operands. Integers are small, so that no result needs more digits than `f64` has.
    pub fn operands(&self, sizes: &[usize], dtype: DType) -> Vec<DynTensor> {
        let draw = || match dtype {
            DType::Bool => DynTensor::randint(0, 2, sizes, dtype, CPU),
            DType::U8 => DynTensor::randint(1, 4, sizes, dtype, CPU),
            DType::I64 | DType::I32 => DynTensor::randint(if self.positive { 1 } else { -6 }, 7, sizes, dtype, CPU),
            _ if let Some([low, high]) = self.bounds => (DynTensor::rand(sizes, dtype, CPU)? * (high - low))? + low,
            _ if self.positive => (DynTensor::rand(sizes, dtype, CPU)? * 2.0)? + 0.5,
            _ => (DynTensor::rand(sizes, dtype, CPU)? * 2.8)? - 1.4,
        };
        (0..self.arity).map(|_| draw().unwrap()).collect()
    }
}

/// A row for an entry of the op table.
macro_rules! elementwise {
    ($dtypes:ident, $name:ident $(/ $in_place:ident)?, |$x:ident $(, $other:ident)*| $reference:expr) => {{
        let row = op!($dtypes, |$x $(, $other)*| $x.$name($($other),*));
        let reference = |values: &[f64]| {
            let &[$x $(, $other)*, ..] = values else { unreachable!() };
            f64::from($reference)
        };
        let fused = op!($dtypes, |$x $(, $other)*| tenshape::fuse!($x.$name($($other),*))).call;
        let row = elementwise!(@in_place row, $($in_place)?, $($other)*);
        Row { name: stringify!($name), reference: Some(reference), fused: Some(fused), ..row }
    }};
    (@in_place $row:ident, , $($other:ident)*) => { $row };
    (@in_place $row:ident, $in_place:ident, $($other:ident)*) => {
        $row.in_place(|target, others| {
            let [$($other),*] = others else { unreachable!() };
            target.$in_place($($other),*).map(drop)
        })
    };
}

/// A row for any other op.
macro_rules! op {
    ($dtypes:ident, |$($operand:ident),*| $call:expr) => {
        Row::new(stringify!($call), $dtypes, [$(stringify!($operand)),*].len(), |operands| {
            let [$($operand),*] = operands else { unreachable!() };
            $call
        })
    };
}

/// Indices along dim 1 that repeat, and that depend on the shape alone.
fn index(x: &DynTensor, sizes: &[usize]) -> Result<DynTensor> {
    let count: usize = sizes.iter().product();
    DynTensor::from_vec((0..count).map(|i| ((i * i + i / 3) % x.size()[1]) as i64).collect(), sizes)?.to(x.device())
}

fn mask(x: &DynTensor) -> Result<DynTensor> {
    index(x, x.size())?.remainder(2)?.eq(0)
}

/// Joins an op's several outputs into one.
fn joined(parts: Result<Vec<DynTensor>>) -> Result<DynTensor> {
    DynTensor::cat(&parts?.iter().rev().map(|part| part.flatten(0, -1)).collect::<Result<Vec<_>>>()?, 0)
}

fn written(x: &DynTensor, write: impl FnOnce(&mut DynTensor) -> Result<&mut DynTensor>) -> Result<DynTensor> {
    let mut copy = x.view(&[-1])?.view(&x.size().iter().map(|&size| size as isize).collect::<Vec<_>>())?;
    write(&mut copy)?;
    Ok(copy)
}

// They come after the macros, which they use.
mod basic;
#[cfg(feature = "fft")]
mod fft;
mod general;
mod indexing;
mod vision;
mod windows;

pub fn rows() -> Vec<Row> {
    let families = [
        basic::rows(),
        #[cfg(feature = "fft")]
        fft::rows(),
        general::rows(),
        indexing::rows(),
        vision::rows(),
        windows::rows(),
    ];
    families.into_iter().flatten().collect()
}

/// All the rows but those of the ops on bits.
pub fn float_rows() -> impl Iterator<Item = Row> {
    rows().into_iter().filter(|row| row.dtypes.contains(&DType::F32))
}
