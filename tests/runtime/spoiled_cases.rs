//! The conformance runner refuses what it should.

#[path = "../conformance/case.rs"]
mod case;
#[path = "../conformance/compare.rs"]
mod compare;
#[path = "../conformance/complex.rs"]
mod complex;
#[cfg(feature = "fft")]
#[path = "../conformance/fft.rs"]
mod fft;
#[path = "../conformance/general.rs"]
mod general;
#[path = "../conformance/indexing.rs"]
mod indexing;
#[path = "../conformance/layers.rs"]
mod layers;
#[cfg(feature = "linalg")]
#[path = "../conformance/linalg.rs"]
mod linalg;
#[path = "../conformance/losses.rs"]
mod losses;
#[path = "../conformance/ops.rs"]
mod ops;
#[path = "../conformance/refusal.rs"]
mod refusal;
#[path = "../conformance/runner.rs"]
mod runner;
#[path = "../conformance/vision.rs"]
mod vision;
#[path = "../conformance/windows.rs"]
mod windows;

use serde_json::{Value, json};
use std::fs;

/// The failures of one recorded case of `mul`, with finite values and gradients, after `spoil` has changed it.
fn failures(spoil: impl FnOnce(&mut Value)) -> Vec<String> {
    let recorded = fs::read_to_string(runner::own_cases().join("core/mul.jsonl")).unwrap();
    let mut cases = recorded.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let mut case = cases
        .find(|case| case["grads"]["input"]["data"][0].is_number() && case["outputs"][0]["data"][0].is_number())
        .unwrap();
    spoil(&mut case);
    failures_of(&case)
}

fn failures_of(case: &Value) -> Vec<String> {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("core")).unwrap();
    fs::write(folder.path().join("core/mul.jsonl"), case.to_string()).unwrap();
    let report = runner::run_folder(folder.path());
    assert_eq!(report.passed + report.failures.len(), 1);
    report.failures
}

fn nudge(value: &mut Value) {
    *value = json!(value.as_f64().unwrap() + 0.001);
}

#[test]
fn a_spoiled_case_fails_by_name() {
    assert!(failures(|_| ()).is_empty());
    let check = |spoil: fn(&mut Value), cause: &str| {
        let failures = failures(spoil);
        assert!(failures[0].starts_with("mul-") && failures[0].contains(cause), "{failures:?}");
    };
    check(|case| nudge(&mut case["outputs"][0]["data"][0]), "output 0: element 0");
    check(|case| case["outputs"][0]["data"][0] = json!("nan"), "output 0: element 0");
    check(|case| nudge(&mut case["grads"]["input"]["data"][0]), "gradient of input: element 0");
    check(|case| case["outputs"][0]["dtype"] = json!("float16"), "not f16");
    check(|case| case["outputs"][0]["shape"].as_array_mut().unwrap().push(json!(1)), "output 0: ");
    check(|case| case["error"] = json!(true), "PyTorch refuses it");
    check(|case| case["op"] = json!("nonesuch"), "unknown op");
    check(|case| case["args"] = json!({}), "panicked");
}

#[test]
fn a_refusal_counts_only_from_the_op_itself_and_for_pytorchs_reason() {
    let tensor = |dtype: &str, size: usize| json!({"dtype": dtype, "shape": [size], "data": vec![1; size]});
    let refused = |op: &str, args: Value, reason: Option<&str>| {
        let case =
            json!({"id": "planted", "op": op, "dtype": "float32", "args": args, "error": true, "reason": reason});
        failures_of(&case).concat()
    };
    let mul = |dtype, size, reason| {
        refused("mul", json!({"input": tensor("float32", 2), "other": tensor(dtype, size)}), reason)
    };
    let sizes_differ = Some("The size of tensor a (2) must match the size of tensor b (3)");
    assert_eq!([mul("float32", 3, sizes_differ), mul("float32", 3, None)], [""; 2]);
    for failure in [
        mul("float32", 3, Some("Dimension out of range")),
        mul("float64", 2, sizes_differ),
        mul("float64", 2, None),
        refused("full", json!({"size": [1_u64 << 60], "fill_value": 1}), None),
    ] {
        assert!(failure.contains("refused for another reason"), "{failure}");
    }
    assert!(refused("nonesuch", json!({}), None).contains("unknown op"));
    assert!(refused("mul", json!({}), None).contains("panicked"));

    let case = json!({"id": "planted", "op": "mul", "dtype": "float32", "args": {}, "error": true});
    let of_another_op = crate::support::ones(&[2]).view(&[3]).unwrap_err();
    let failure = refusal::check(&of_another_op, &serde_json::from_value(case).unwrap()).unwrap_err();
    assert!(failure.contains("not by mul"), "{failure}");
}

#[test]
fn an_empty_or_missing_folder_fails() {
    let folder = tempfile::tempdir().unwrap();
    assert_eq!(runner::run_folder(folder.path()).failures.len(), 1);
    assert_eq!(runner::run_folder(&folder.path().join("missing")).failures.len(), 1);
}
