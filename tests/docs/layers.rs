//! Each module of the core uses only its own layer and those before it, in the order of ARCHITECTURE.md's table.

use crate::{files, path, read};
use std::path::Path;

/// The first name of each path that starts with `root`, whether alone or in braces. A glob is the name `*`.
fn names_used(code: &str, root: &str) -> Vec<String> {
    let first_name =
        |path: &str| String::from_iter(path.trim().chars().take_while(|&c| c.is_alphanumeric() || "_*".contains(c)));
    let names = |rest: &str| match rest.starts_with('{') {
        true => outermost(rest).split(',').map(first_name).collect(),
        false => vec![first_name(rest)],
    };
    code.split(root).skip(1).flat_map(names).filter(|name| !name.is_empty()).collect()
}

/// What stands directly within the braces that `code` starts with.
fn outermost(code: &str) -> String {
    let depths = code.chars().scan(0, |depth, c| {
        *depth += i32::from(c == '{') - i32::from(c == '}');
        (*depth > 0).then_some((c, *depth))
    });
    depths.skip(1).filter(|&(_, depth)| depth == 1).map(|(c, _)| c).collect()
}

/// What is wrong with the `source` of the file `name` in the core.
fn faults(name: &Path, source: &str) -> Vec<String> {
    let (architecture, root) = (read("ARCHITECTURE.md"), read("tensor-core/src/lib.rs"));
    let table = architecture.split("\n## ").find(|section| section.starts_with("Layers")).unwrap();
    let layers = Vec::from_iter(table.lines().filter_map(|line| line.split('|').nth(1)));
    let layer_of = |module: &str| layers.iter().position(|layer| layer.contains(&format!("`{module}`")));
    // An exported macro is in the root, wherever it is written.
    let macros = String::from_iter(files("tensor-core/src/tensor/macros", "rs").iter().map(read));
    let has_name = |code: &str, name| code.split(|c: char| !c.is_alphanumeric() && c != '_').any(|word| word == name);
    let home_of = |name| {
        // A name that is no module is a re-export, which the root takes from one or from another crate.
        let mut exports = root.split("\npub use ").skip(1).filter_map(|rest| rest.split(';').next());
        match (name, exports.find(|export| has_name(export, name)).and_then(|export| export.split("::").next())) {
            _ if layer_of(name).is_some() => layer_of(name),
            // The root's own modules gather names from as far as `nn`.
            ("__private" | "shapes", _) => layer_of("nn"),
            (_, Some("half" | "typenum")) => Some(0),
            (_, None) if macros.contains(&format!("macro_rules! {name} ")) => layer_of("tensor"),
            (_, module) => layer_of(module?),
        }
    };

    let module = name.iter().next().unwrap().to_str().unwrap().trim_end_matches(".rs");
    let Some(layer) = layer_of(module) else { return vec![format!("ARCHITECTURE.md does not list `{module}`")] };
    let code = source.lines().filter(|line| !line.trim_start().starts_with("//") && !line.contains("#[doc"));
    // An exported macro's text runs in the user's crate, which may use all of ours.
    let code = String::from_iter(code).replace("$crate::__private", "");
    // Enough `super`s reach the root too.
    let supers = "super::".repeat(name.iter().count() - usize::from(name.ends_with("mod.rs")));
    let has_inline_module = source.lines().any(|line| line.contains("mod ") && line.ends_with('{'));
    let through_super = if has_inline_module { "super::".to_owned() + &supers } else { supers };
    let used = [names_used(&code, "crate::"), names_used(&code, &through_super)].concat();
    let fault = |used| match home_of(used) {
        None => Some(format!("{} uses `{used}`, which is in no layer", name.display())),
        Some(home) => (home > layer).then(|| format!("{} uses `{used}`, from a later layer", name.display())),
    };
    used.iter().map(String::as_str).filter_map(fault).collect()
}

#[test]
fn modules_depend_one_way() {
    let files = files("tensor-core/src", "rs");
    assert!(files.len() > 100);
    let names = files.iter().map(|file| (file.strip_prefix(path("tensor-core/src")).unwrap(), read(file)));
    // The root only gathers names from the other modules.
    let faults =
        Vec::from_iter(names.filter(|(name, _)| *name != "lib.rs").flat_map(|(name, code)| faults(name, &code)));
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn each_way_to_reach_a_later_layer_is_found() {
    let faults = |name: &str, source| faults(Path::new(name), source).concat();
    assert_eq!(faults("layout/plan.rs", "use crate::{DType, error::{Error, Result}, f16};\nuse super::Layout;"), "");
    for (name, source, expected) in [
        ("layout/plan.rs", "use crate::{error::Result, ops::Arg};", "`ops`, from a later layer"),
        ("layout/plan.rs", "let x: crate::Tensor;", "`Tensor`, from a later layer"),
        ("layout/plan.rs", "use crate::shapes::Fixed;", "`shapes`, from a later layer"),
        ("layout/plan.rs", "use crate::__private::Walker;", "`__private`, from a later layer"),
        ("layout/plan.rs", "use super::super::nn::Linear;", "`nn`, from a later layer"),
        ("layout/mod.rs", "use super::{nn::Linear};", "`nn`, from a later layer"),
        ("layout/plan.rs", "use crate::*;", "`*`, which is in no layer"),
        ("layout/plan.rs", "crate::zeros![2]", "`zeros`, from a later layer"),
        ("layout/plan.rs", "use crate::nonesuch::Thing;", "`nonesuch`, which is in no layer"),
        ("unlisted/mod.rs", "", "does not list `unlisted`"),
    ] {
        assert!(faults(name, source).contains(expected), "{source}: {}", faults(name, source));
    }
}
