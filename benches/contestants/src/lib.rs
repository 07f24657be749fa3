//! What the Rust contestants of `compare.py` share: the cases, their data, and the stopwatch.
//!
//! A contestant answers each line of its input with one line of numbers:
//!
//! | Line | Answer |
//! |---|---|
//! | A case, as `cases.py` spells it | The fingerprint of its second result: the count, the typical size, some elements |
//! | A case that is a training step | The losses of the first two steps |
//! | `time SECONDS CLOCK` | The median microseconds of one call with its result freed, by the clock `wall` or `cpu`, from samples of at least that length |
//! | `memory` | The peak, in bytes |
//! | `profile` | 0, after a table of one call's ops on standard error |
//! | `finish` | 0 |

mod stopwatch;

pub use stopwatch::Library;

use std::io;

const SAMPLED: usize = 32;

pub struct Case {
    pub op: String,
    /// Whether the op's name had the prefix `captured_`.
    pub is_captured: bool,
    /// What follows the op's colon, if anything does.
    pub argument: String,
    pub dtype: String,
    pub operands: Vec<Operand>,
}

pub struct Operand {
    seed: usize,
    /// Before it is permuted.
    pub sizes: Vec<usize>,
    pub order: Vec<usize>,
}

impl Case {
    pub fn read() -> Self {
        Self::parse(&read_line())
    }

    pub fn parse(line: &str) -> Self {
        let [name, dtype, operands @ ..] = &line.split(' ').collect::<Vec<_>>()[..] else { panic!("no case: {line}") };
        let (op, argument) = name.split_once(':').unwrap_or((name, ""));
        let operands = (1..).zip(operands).map(|(seed, text)| Operand::parse(seed, text)).collect();
        let (op, is_captured) = op.strip_prefix("captured_").map_or((op, false), |op| (op, true));
        Self { op: op.into(), is_captured, argument: argument.into(), dtype: dtype.to_string(), operands }
    }
}

impl Operand {
    fn parse(seed: usize, text: &str) -> Self {
        let (sizes, order) = text.split_once('/').unwrap_or((text, ""));
        let sizes: Vec<usize> = sizes.split('x').map(|size| size.parse().expect("a size")).collect();
        let axes = order.chars().map(|axis| axis.to_digit(10).expect("an axis") as usize);
        Self { seed, order: if order.is_empty() { (0..sizes.len()).collect() } else { axes.collect() }, sizes }
    }

    pub fn values(&self) -> Vec<f32> {
        uniform(self.seed, self.sizes.iter().product())
    }
}

/// Random numbers between -1 and 1, which are never 0.
pub fn uniform(seed: usize, count: usize) -> Vec<f32> {
    scrambled(seed, count).map(|bits| (bits as f32 + 0.5) / (1 << 22) as f32 - 1.0).collect()
}

/// Numbers of 23 random bits, by a hash that PyTorch's side can compute too.
fn scrambled(seed: usize, count: usize) -> impl Iterator<Item = u32> {
    (0..count).map(move |position| {
        let bits = ((position + (seed << 26)) as u32).wrapping_mul(0x2C1B_3C6D);
        (bits ^ bits >> 15).wrapping_mul(0x297A_2D39) >> 9
    })
}

/// Random positions in `0..bound`.
pub fn indices(count: usize, bound: usize) -> Vec<i64> {
    scrambled(0, count).map(|bits| i64::from(bits) % bound as i64).collect()
}

fn read_line() -> String {
    io::stdin().lines().next().and_then(Result::ok).unwrap_or_default()
}

/// Answers for the case that `work` runs. `elements` lists those of its result in row-major order.
pub fn serve<R>(mut work: impl FnMut() -> R, elements: impl FnOnce(R) -> Vec<f64>, library: &dyn Library) {
    library.reset_peak_memory();
    work();
    let result = work();
    // The fingerprint takes more memory than the work.
    let peak = library.peak_memory();
    let values = elements(result);
    let weighted = values.iter().enumerate().map(|(position, value)| value.abs() * (position % 7 + 1) as f64);
    print!("{} {:e}", values.len(), weighted.sum::<f64>() / values.len() as f64 / 4.0);
    indices(SAMPLED, values.len()).into_iter().for_each(|position| print!(" {:e}", values[position as usize]));
    println!();
    drop(values);
    stopwatch::answer(work, library, &|| peak);
}

/// Answers for a case that is a training step.
pub fn serve_steps<R>(mut step: impl FnMut() -> R, loss: impl Fn(R) -> f64, library: &dyn Library) {
    library.reset_peak_memory();
    println!("{} {}", loss(step()), loss(step()));
    stopwatch::answer(step, library, &|| library.peak_memory());
}
