//! Finds the cases in a folder and runs each.

use super::{
    case::{Args, Case, device, to_tensor},
    compare::compare,
    ops, refusal,
};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::{
    env, fs, io,
    iter::Sum,
    panic,
    path::{Path, PathBuf},
};
use tenshape::{__testing::with_fast_paths, Device, autograd::GradOptions, cuda, empty_cache};

#[derive(Default, Serialize, Deserialize)]
pub struct Report {
    pub passed: usize,
    pub failures: Vec<String>,
}

impl Report {
    pub fn failure(why: String) -> Self {
        Self { passed: 0, failures: vec![why] }
    }
}

impl Sum for Report {
    fn sum<I: Iterator<Item = Self>>(reports: I) -> Self {
        reports.fold(Self::default(), |mut total, report| {
            total.passed += report.passed;
            total.failures.extend(report.failures);
            total
        })
    }
}

/// The cases that `scripts/make_cases.py` records.
pub fn own_cases() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/conformance/cases")
}

pub fn run_folder(folder: &Path) -> Report {
    with_files_in(folder, |files| files.iter().map(|file| run_file(file)).sum())
}

/// Gives `run` each `<tier>/<op>.jsonl`. It is a failure if they hold no case.
pub fn with_files_in(folder: &Path, run: impl FnOnce(&[PathBuf]) -> Report) -> Report {
    let report = match files_in(folder) {
        Ok(files) => run(&files),
        Err(error) => Report::failure(format!("{}: {error}", folder.display())),
    };
    match report.passed + report.failures.len() {
        0 => Report::failure(format!("{}: there are no cases in <tier>/<op>.jsonl", folder.display())),
        _ => report,
    }
}

fn files_in(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let entries = |folder: &Path| fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>();
    let mut files = Vec::new();
    let tiers = match env::var("TORCH_TIERS") {
        Ok(names) => names.split_whitespace().map(|name| folder.join(name)).collect(),
        Err(_) => Vec::from_iter(entries(folder)?.into_iter().filter(|tier| tier.is_dir())),
    };
    for tier in &tiers {
        files.extend(entries(tier)?.into_iter().filter(|file| file.extension() == Some("jsonl".as_ref())));
    }
    if folder == own_cases() {
        files.retain(|file| has_feature_for(&file.file_stem().unwrap_or_default().to_string_lossy()));
    }
    files.sort();
    Ok(files)
}

fn has_feature_for(op: &str) -> bool {
    match op {
        _ if op.starts_with("fft.") || op.contains("stft") || op.ends_with("_window") => cfg!(feature = "fft"),
        _ if op.starts_with("linalg.") || op == "cholesky_solve" => cfg!(feature = "linalg"),
        _ => true,
    }
}

pub fn run_file(file: &Path) -> Report {
    check_cases(file, |case| run_case(case).and_then(|()| run_with_defaults(case)))
}

pub fn check_cases(file: &Path, check: fn(&Case) -> Result<(), String>) -> Report {
    let text = match fs::read_to_string(file) {
        Ok(text) => text,
        Err(error) => return Report::failure(format!("{}: {error}", file.display())),
    };
    let run_line = |(number, line): (usize, &str)| {
        let outcome = match serde_json::from_str::<Case>(line) {
            Ok(case) => panic::catch_unwind(|| check(&case))
                .unwrap_or_else(|_| Err("panicked".into()))
                .map_err(|why| format!("{}: {why}", case.id)),
            Err(error) => Err(format!("{} line {}: {error}", file.display(), number + 1)),
        };
        outcome.map_or_else(Report::failure, |()| Report { passed: 1, failures: Vec::new() })
    };
    let most = env::var("CASES_PER_OP").map_or(usize::MAX, |count| count.parse().expect("CASES_PER_OP is a count"));
    text.lines().enumerate().filter(|(_, line)| !line.trim().is_empty()).take(most).map(run_line).sum()
}

/// A default that a fast path hides must give PyTorch's results too. Defaults know no device, so the CPU's run is enough.
fn run_with_defaults(case: &Case) -> Result<(), String> {
    match device() {
        Device::Cpu => with_fast_paths(false, || run_case(case)).0.map_err(|why| format!("with no fast path, {why}")),
        _ => Ok(()),
    }
}

/// Runs one pass of a case, forward or backward, and fails it if it may have gone through the CPU.
fn on_the_device<T>(case: &Case, pass: impl FnOnce() -> T) -> Result<T, String> {
    let Device::Cuda(number) = device() else { return Ok(pass()) };
    let downloads = || cuda::activity(number).map(|activity| activity.downloads).map_err(|error| error.to_string());
    // A reused buffer could hold the right values by chance.
    empty_cache();
    let before = downloads()?;
    let outcome = pass();
    // A refusal may fetch the value that it complains of.
    match downloads()? - before {
        count if count > needed_downloads(case) && !case.error => Err(format!("{count} downloads from the GPU")),
        _ => Ok(outcome),
    }
}

/// How many single numbers the host must see: a size that depends on the data, or whether an operand is valid.
fn needed_downloads(case: &Case) -> u64 {
    match case.op.trim_start_matches("complex.") {
        "div" if case.dtype.contains("complex") => 0,
        "nonzero" | "masked_select" => 1,
        "div" | "remainder" | "fmod" if !case.dtype.contains("float") => 1,
        op if op.starts_with("nn.functional.avg_pool") && !case.dtype.contains("float") => 1,
        "gather" | "scatter" | "scatter_add" | "index_add" | "index_select" => 1,
        "nn.functional.embedding" | "nn.functional.nll_loss" | "nn.functional.cross_entropy" => 1,
        "unique" | "unique_consecutive" | "bincount" | "histc" | "repeat_interleave" | "cov" => 1,
        "nn.functional.binary_cross_entropy" => 1,
        "index_copy" | "index_fill" | "take_along_dim" | "masked_scatter" => 1,
        // One for each tensor among the indices.
        "getitem" | "setitem" => Args::new(case).tensors("index").len() as u64,
        "index_put" => Args::new(case).tensors("indices").len() as u64,
        "scatter_reduce" => 1 + u64::from(!case.dtype.contains("float")),
        "nn.functional.embedding_bag" => 2,
        "nn.functional.one_hot" => 3,
        "nn.functional.ctc_loss" => 1,
        // Whether a matrix is singular or indefinite. The determinant's gradient asks too.
        "linalg.cholesky" | "cholesky_solve" | "linalg.solve" | "linalg.solve_triangular" | "linalg.inv" => 1,
        "linalg.lu_factor" | "linalg.matrix_power" | "linalg.det" => 1,
        "linalg.lu_solve" => 2,
        // How many times to square.
        "linalg.matrix_exp" => 1,
        // Whether the matrix is finite, and whether its iteration converged.
        "linalg.svd" | "linalg.svdvals" | "linalg.eigh" | "linalg.eigvalsh" | "linalg.pinv" | "linalg.lstsq" => 2,
        "linalg.matrix_rank" | "linalg.matrix_norm" => 2,
        "linalg.cond" => 4,
        "istft" | "istft_complex" => 1,
        _ => 0,
    }
}

fn run_case(case: &Case) -> Result<(), String> {
    let args = Args::new(case);
    let mut outputs = match (on_the_device(case, || ops::call(&case.op, &args))?.ok_or("unknown op")?, case.error) {
        (Err(error), true) => return refusal::check(&error, case),
        (Ok(_), true) => return Err("succeeded, but PyTorch refuses it".into()),
        (outputs, false) => outputs.map_err(|error| error.to_string())?,
    };
    outputs.truncate(if case.values_only { 1 } else { outputs.len() });
    if outputs.len() != case.outputs.len() {
        return Err(format!("{} outputs, not {}", outputs.len(), case.outputs.len()));
    }
    for (position, (output, expected)) in outputs.iter().zip(&case.outputs).enumerate() {
        compare(output, expected, case).map_err(|why| format!("output {position}: {why}"))?;
    }

    for (output, gradient) in outputs.iter().zip(&case.grad_outputs).filter(|(_, gradient)| !gradient.is_null()) {
        let (gradient, options) = (to_tensor(gradient, device()), GradOptions::new().retain_graph(true));
        on_the_device(case, || output.backward_using(Some(&gradient), options))?.map_err(|error| error.to_string())?;
    }
    for (name, expected) in &case.grads {
        let expected = if let Value::Array(list) = expected { &list[..] } else { std::slice::from_ref(expected) };
        for (leaf, expected) in args.tensors(name).iter().zip(expected) {
            let gradient = leaf.grad().ok_or_else(|| format!("{name} got no gradient"))?;
            compare(&gradient, expected, case).map_err(|why| format!("gradient of {name}: {why}"))?;
        }
    }
    Ok(())
}
