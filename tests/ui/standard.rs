//! The standard that every error meets: one mistake, one short error, in the user's terms.

use std::fs;

const MAX_LINES: usize = 20;

/// What the first line says when rustc has no better words, and what should never reach a user.
const UNREADABLE: [&str; 2] = ["the trait bound", "type mismatch resolving"];
const PATHS: [&str; 3] = ["tenshape_core", "shapes::", "__private"];
const LEAKS: [&str; 4] = ["UInt<", "UTerm", "has been written to", "recursion_limit"];

/// What is wrong with the errors that rustc gave for the file `path`.
fn faults(stderr: &str, path: &str) -> Vec<String> {
    let lines: Vec<&str> = stderr.trim_end().lines().collect();
    let (first, second) = (lines.first().unwrap_or(&""), lines.get(1).unwrap_or(&""));
    let diagnostics = lines.iter().filter(|line| line.starts_with("error") || line.starts_with("warning")).count();
    let checks = [
        (diagnostics == 1 && first.starts_with("error"), format!("{diagnostics} diagnostics, not one error")),
        (lines.len() <= MAX_LINES, format!("{} lines", lines.len())),
        (second.trim_start().starts_with(&format!("--> {path}:")), "it does not point at the user's file".into()),
        (!UNREADABLE.iter().any(|words| first.contains(words)), "its first line is rustc's own".into()),
        (!PATHS.iter().any(|path| first.contains(path)), "its first line has a path in it".into()),
        (!LEAKS.iter().any(|leak| stderr.contains(leak)), "it shows the type-level machinery".into()),
    ];
    checks.into_iter().filter(|(holds, _)| !holds).map(|(_, fault)| fault).collect()
}

/// The line that an error points at.
fn line_of(stderr: &str) -> Option<usize> {
    stderr.lines().nth(1)?.split(':').nth(1)?.parse().ok()
}

#[test]
fn every_error_meets_the_standard() {
    let mut failures = Vec::new();
    for name in super::mistakes() {
        let read = |suffix: &str| fs::read_to_string(super::folder().join(format!("{name}{suffix}"))).unwrap();
        let (source, twin, stderr) = (read(".rs"), read("_twin.rs").replace("pub fn main", "fn main"), read(".stderr"));
        let mut faults = faults(&stderr, &format!("tests/ui/{name}.rs"));
        // A mistake in a declaration shows where it is used, so the error may follow the change, but not precede it.
        let changed = source.lines().zip(twin.lines()).position(|(wrong, right)| wrong != right).map(|index| index + 1);
        if changed.is_none() || line_of(&stderr) < changed {
            faults.push("it points above the line that the twin changes".into());
        }
        failures.extend(faults.into_iter().map(|fault| format!("{name}: {fault}")));
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn the_standard_refuses_each_kind_of_bad_error() {
    let good = "error[E0277]: cannot view shape `(Fixed<4>,)` as `(Fixed<5>,)`\n --> case.rs:3:9\n  |\n";
    assert_eq!(faults(good, "case.rs"), [""; 0]);
    for bad in [
        good.repeat(2),
        good.to_owned() + &"  |\n".repeat(MAX_LINES),
        good.replace("case.rs", "library.rs"),
        good.replace("cannot view", "the trait bound"),
        good.replace("Fixed<4>", "UInt<UInt<B1>>"),
        good.replace("Fixed<4>", "tenshape::shapes::Fixed<4>"),
    ] {
        assert_eq!(faults(&bad, "case.rs").len(), 1, "{bad}");
    }
}
