//! Evidence that the types are right: seeded calls over fixed sizes, with `DynTensor` as the judge.
//!
//! A call that `DynTensor` accepts must compile with the run-time shape as its type, and run. One that it refuses must
//! give exactly one readable error. `SHAPE_CASES=4000` tries more calls, and `SHAPE_SEED=1` others.

mod calls;
mod draw;

use std::{collections::BTreeMap, env, fmt::Write};

use self::{calls::FAMILIES, draw::Draw};
use crate::rustc::Program;

/// One call, written with the operands `a`, `b` and so on.
pub struct Case {
    operands: Vec<Vec<usize>>,
    call: String,
    /// The shape of the result, if the call should compile.
    shape: Option<Vec<usize>>,
    may_need_build: bool,
}

impl Case {
    fn declarations(&self) -> String {
        ('a'..).zip(&self.operands).map(|(name, sizes)| format!("let mut {name} = operand(size!{sizes:?});")).collect()
    }

    /// A function on one line, so that the line of an error tells the case.
    fn function(&self, number: usize) -> String {
        let result = match &self.shape {
            Some(shape) => {
                let check = format!("let sizes: &[usize] = &{shape:?}; assert_eq!(result.size(), sizes);");
                format!("let result: Tensor<shape!{shape:?}> = {}; {check}", self.call)
            }
            // A result that leaked from the failed call would fail again here.
            None => format!("let _: Tensor<shape![7, 7, 7, 7, 7, 7, 7, 7]> = {};", self.call),
        };
        format!("fn case{number}() {{ {} {result} }}", self.declarations())
    }
}

const HEADER: &str = "#![allow(unused)] use tenshape::prelude::*; \
    fn operand<S: Shape>(shape: S) -> Tensor<S> { expand!(zeros![], ..shape) }\n";

fn program(cases: &[Case]) -> String {
    let mut source = String::from(HEADER);
    cases.iter().enumerate().for_each(|(number, case)| writeln!(source, "{}", case.function(number)).unwrap());
    source
        + &format!("fn main() {{ {} }}", String::from_iter((0..cases.len()).map(|number| format!("case{number}();"))))
}

fn setting(name: &str, default: usize) -> usize {
    env::var(name).map_or(default, |value| value.parse().expect("a number"))
}

#[test]
fn a_call_compiles_exactly_when_the_runtime_accepts_it() {
    let mut draw = Draw::new(setting("SHAPE_SEED", 0) as u64);
    let cases = FAMILIES.iter().cycle().filter_map(|family| family(&mut draw)).take(setting("SHAPE_CASES", 400));
    let (accepted, refused): (Vec<_>, Vec<_>) = cases.partition(|case| case.shape.is_some());
    println!("{} calls accepted, {} refused", accepted.len(), refused.len());
    assert!(accepted.len().min(refused.len()) * 5 > accepted.len() + refused.len(), "each outcome should be common");

    Program::new("accepted", &program(&accepted)).run("tenshape");

    let (late, refused): (Vec<_>, Vec<_>) = refused.into_iter().partition(|case| case.may_need_build);
    for case in late {
        let source = format!("{HEADER}fn main() {{ {} let _ = {}; }}", case.declarations(), case.call);
        let output = Program::new("refused_late", &source).build("tenshape");
        let is_refused =
            output.contains("cannot ") && output.contains("main.rs:2:") && output.contains("due to 1 previous error");
        assert!(is_refused, "{} on {:?} gave:\n{output}", case.call, case.operands);
    }

    let output = Program::new("refused", &program(&refused)).check("tenshape");
    let mut errors: BTreeMap<usize, Vec<&str>> = BTreeMap::new();
    for error in output.split("\n\n").filter(|error| !error.starts_with("error: aborting") && error.contains("-->")) {
        let line: usize = error.split("main.rs:").nth(1).unwrap().split(':').next().unwrap().parse().unwrap();
        errors.entry(line).or_default().push(error);
    }
    let is_readable = |error: &str| {
        let first = error.lines().next().unwrap_or_default();
        !["UInt<", "E0308", "the trait bound"].iter().any(|words| error.contains(words))
            && !first.contains("`_`")
            && error.lines().count() <= 20
    };
    let mut faults = String::new();
    for (line, case) in (2..).zip(&refused) {
        let errors = errors.remove(&line).unwrap_or_default();
        if !matches!(errors[..], [error] if is_readable(error)) {
            writeln!(
                faults,
                "{} on {:?} gave {} errors:\n{}",
                case.call,
                case.operands,
                errors.len(),
                errors.join("\n")
            )
            .unwrap();
        }
    }
    assert!(faults.is_empty() && errors.is_empty(), "{faults}{errors:?}");
}
