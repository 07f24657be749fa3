//! Finds the cases in a folder and runs each.

use super::{
    case::{Args, Case, to_tensor},
    compare::compare,
    ops,
};
use serde_json::Value;
use std::{
    fs, panic,
    path::{Path, PathBuf},
};
use tenshape::autograd::GradOptions;

#[derive(Default)]
pub struct Report {
    pub passed: usize,
    pub failures: Vec<String>,
}

/// The cases that `scripts/make_cases.py` records.
pub fn own_cases() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/conformance/cases")
}

pub fn run_folder(folder: &Path) -> Report {
    let mut report = Report::default();
    let entries = |folder: &Path| -> std::io::Result<Vec<PathBuf>> {
        let mut paths = fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>()?;
        paths.sort();
        Ok(paths)
    };
    let outcome = entries(folder).and_then(|tiers| {
        for tier in tiers.iter().filter(|tier| tier.is_dir()) {
            entries(tier)?
                .iter()
                .filter(|file| file.extension() == Some("jsonl".as_ref()))
                .for_each(|file| report.run_file(file));
        }
        Ok(())
    });
    match outcome {
        Err(error) => report.failures.push(format!("{}: {error}", folder.display())),
        Ok(()) if report.passed + report.failures.len() == 0 => {
            report.failures.push(format!("{}: there are no cases in <tier>/<op>.jsonl", folder.display()));
        }
        Ok(()) => {}
    }
    report
}

impl Report {
    fn run_file(&mut self, file: &Path) {
        let text = match fs::read_to_string(file) {
            Ok(text) => text,
            Err(error) => return self.failures.push(format!("{}: {error}", file.display())),
        };
        for (number, line) in text.lines().enumerate().filter(|(_, line)| !line.trim().is_empty()) {
            let outcome = match serde_json::from_str::<Case>(line) {
                Ok(case) => panic::catch_unwind(|| run_case(&case))
                    .unwrap_or_else(|_| Err("panicked".into()))
                    .map_err(|why| format!("{}: {why}", case.id)),
                Err(error) => Err(format!("{} line {}: {error}", file.display(), number + 1)),
            };
            match outcome {
                Ok(()) => self.passed += 1,
                Err(failure) => self.failures.push(failure),
            }
        }
    }
}

fn run_case(case: &Case) -> Result<(), String> {
    let args = Args::new(case);
    let mut outputs = match (ops::call(&case.op, &args).ok_or("unknown op")?, case.error) {
        (Err(_), true) => return Ok(()),
        (Ok(_), true) => return Err("succeeded, but PyTorch refuses it".into()),
        (outputs, false) => outputs.map_err(|error| error.to_string())?,
    };
    outputs.truncate(if case.values_only { 1 } else { outputs.len() });
    if outputs.len() != case.outputs.len() {
        return Err(format!("{} outputs, not {}", outputs.len(), case.outputs.len()));
    }
    for (position, (output, expected)) in outputs.iter().zip(&case.outputs).enumerate() {
        compare(output, &to_tensor(expected), case).map_err(|why| format!("output {position}: {why}"))?;
    }

    for (output, gradient) in outputs.iter().zip(&case.grad_outputs).filter(|(_, gradient)| !gradient.is_null()) {
        output
            .backward_using(Some(&to_tensor(gradient)), GradOptions::new().retain_graph(true))
            .map_err(|error| error.to_string())?;
    }
    for (name, expected) in &case.grads {
        let expected = if let Value::Array(list) = expected { &list[..] } else { std::slice::from_ref(expected) };
        for (leaf, expected) in args.tensors(name).iter().zip(expected) {
            let gradient = leaf.grad().ok_or_else(|| format!("{name} got no gradient"))?;
            compare(&gradient, &to_tensor(expected), case).map_err(|why| format!("gradient of {name}: {why}"))?;
        }
    }
    Ok(())
}
