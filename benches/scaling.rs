//! Shows that time and memory grow in proportion to the work: `cargo bench --bench scaling`.
//!
//! Each case runs at two sizes, each in a process of its own. Memory is the growth of the peak resident size, which
//! is read from `/proc` and so shown on Linux only.

use std::{env, fs, process::Command, time::Instant};
use tenshape::{DType, Device, DynTensor, Result};

fn draws(sizes: &[usize]) -> Result<DynTensor> {
    DynTensor::randn(sizes, DType::F32, Device::Cpu)
}

fn leaf(sizes: &[usize]) -> Result<DynTensor> {
    draws(sizes)?.requires_grad_(true).cloned()
}

fn backward_through(pieces: Vec<DynTensor>) -> Result<()> {
    DynTensor::stack(&pieces, 0)?.square()?.sum()?.backward()
}

type Work = fn(usize) -> Result<()>;

const CASES: [(&str, usize, Work); 8] = [
    ("sort", 1_000_000, |n| draws(&[n])?.sort(0, false).map(drop)),
    ("topk", 1_000_000, |n| draws(&[n])?.topk(n / 100, 0, true).map(drop)),
    ("scatter_add", 1_000_000, |n| {
        let index = DynTensor::randint(0, 100_000, &[n], DType::I64, Device::Cpu)?;
        draws(&[100_000])?.scatter_add(0, &index, &draws(&[n])?).map(drop)
    }),
    ("cat of n parts", 50_000, |n| {
        DynTensor::cat(&(0..n).map(|_| draws(&[16])).collect::<Result<Vec<_>>>()?, 0).map(drop)
    }),
    ("backward, n ops long", 50_000, |n| (0..n).try_fold(leaf(&[16])?, |x, _| x.tanh())?.sum()?.backward()),
    ("backward, n ops wide", 50_000, |n| {
        let x = leaf(&[16])?;
        backward_through((0..n).map(|_| x.tanh()).collect::<Result<_>>()?)
    }),
    ("backward through `unbind`", 50_000, |n| backward_through(leaf(&[n, 16])?.unbind(0)?)),
    ("backward through `split`", 50_000, |n| backward_through(leaf(&[2 * n, 8])?.split(2, 0)?)),
];

fn peak_kilobytes() -> f64 {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.split_whitespace().next()?.parse().ok());
    peak.unwrap_or(f64::NAN)
}

/// The seconds and kilobytes of the fastest of three runs.
fn measure(case: usize, n: usize) -> [f64; 2] {
    let run = |_| {
        let output =
            Command::new(env::current_exe().unwrap()).args([case, n].map(|number| number.to_string())).output();
        let text = String::from_utf8(output.unwrap().stdout).unwrap();
        let (seconds, kilobytes) = text.trim().split_once(' ').expect("two numbers");
        [seconds, kilobytes].map(|number| number.parse::<f64>().unwrap())
    };
    (0..3).map(run).min_by(|a, b| a[0].total_cmp(&b[0])).unwrap()
}

fn main() -> Result<()> {
    if let [case, n] = env::args().filter_map(|argument| argument.parse::<usize>().ok()).collect::<Vec<_>>()[..] {
        let (before, start) = (peak_kilobytes(), Instant::now());
        CASES[case].2(n)?;
        println!("{} {}", start.elapsed().as_secs_f64(), peak_kilobytes() - before);
        return Ok(());
    }
    println!("| Work | n | Time at 10n | Memory at 10n |\n|---|--:|--:|--:|");
    for (case, (name, n, _)) in CASES.into_iter().enumerate() {
        let (small, large) = (measure(case, n), measure(case, 10 * n));
        println!("| {name} | {n} | {:.1}× | {:.1}× |", large[0] / small[0], large[1] / small[1]);
    }
    Ok(())
}
