//! Runs cases recorded from PyTorch through the public API, and compares dtypes, shapes, values and gradients.
//!
//! ```text
//! TORCH_CASES=DIR cargo test --release --test conformance -- --nocapture
//! ```
//!
//! It runs every `DIR/<tier>/<op>.jsonl`. Without `TORCH_CASES` it runs the cases beside this file.
//! With the feature `cuda`, `TEST_DEVICE=cuda` runs them on a GPU. `CASES_PER_OP=N` takes the first few of each file,
//! and `TORCH_TIERS="general layers"` only those tiers.
//!
//! The cases beside this file also run under `vmap`, on the CPU. `VMAP=1` has any others do so too.

mod apart;
mod case;
mod compare;
mod complex;
#[cfg(feature = "fft")]
mod fft;
mod general;
mod indexing;
mod layers;
#[path = "../runtime/like_a_loop.rs"]
mod like_a_loop;
#[cfg(feature = "linalg")]
mod linalg;
mod losses;
mod ops;
mod refusal;
mod runner;
mod vision;
mod vmap;
mod windows;

use std::{env, path::PathBuf, process::ExitCode};
use tenshape::Device;

fn main() -> ExitCode {
    // Test runners that list tests first see this binary as one test.
    if env::args().any(|argument| argument == "--list") {
        if !env::args().any(|argument| argument == "--ignored") {
            println!("conformance: test");
        }
        return ExitCode::SUCCESS;
    }
    if let Some(file) = env::var_os(apart::FILE_VARIABLE) {
        apart::serve(file.as_ref());
        return ExitCode::SUCCESS;
    }
    let folder = env::var_os("TORCH_CASES").map_or_else(runner::own_cases, PathBuf::from);
    let mut report = match case::device() {
        Device::Cpu => runner::run_folder(&folder),
        _ => runner::with_files_in(&folder, apart::run_files),
    };
    if env::var_os("VMAP").is_some() || (folder == runner::own_cases() && case::device() == Device::Cpu) {
        let mapped = runner::with_files_in(&folder, |files| files.iter().map(|file| vmap::run_file(file)).sum());
        println!("{} of the cases agree with a loop under vmap", mapped.passed);
        report.failures.extend(mapped.failures);
    }
    report.failures.iter().for_each(|failure| println!("FAILED {failure}"));
    println!("{} passed, {} failed", report.passed, report.failures.len());
    if report.failures.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
