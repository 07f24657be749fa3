//! Each module of the core uses only its own layer and those before it, in the order of ARCHITECTURE.md's table.

use crate::{files, path, read};
use std::{collections::BTreeSet, path::Path, sync::LazyLock};

/// The modules in each row of the table, as `device::cpu::runtime`.
static LAYERS: LazyLock<Vec<Vec<String>>> = LazyLock::new(|| {
    let architecture = read("ARCHITECTURE.md");
    let table = architecture.split("\n## ").find(|section| section.starts_with("Layers")).unwrap();
    let modules = |cell: &str| cell.split('`').skip(1).step_by(2).map(|module| module.replace('/', "::")).collect();
    table.lines().filter_map(|line| line.split('|').nth(1)).map(modules).collect()
});

fn is_within(path: &str, module: &str) -> bool {
    path.strip_prefix(module).is_some_and(|rest| rest.is_empty() || rest.starts_with("::"))
}

/// The row of the innermost listed module that holds `path`.
fn listed_layer(path: &str) -> Option<usize> {
    let listed = LAYERS.iter().enumerate().flat_map(|(row, modules)| modules.iter().map(move |module| (module, row)));
    listed.filter(|(module, _)| is_within(path, module)).max_by_key(|(module, _)| module.len()).map(|(_, row)| row)
}

/// The layer of a path from the root. A first name that is no module is a re-export or an exported macro.
fn layer_of(path: &str) -> Option<usize> {
    static ROOT: LazyLock<String> = LazyLock::new(|| read("tensor-core/src/lib.rs"));
    static MACROS: LazyLock<String> =
        LazyLock::new(|| files("tensor-core/src/tensor/macros", "rs").iter().map(read).collect());
    let name = path.split("::").next()?;
    let mut exports = ROOT.split("\npub use ").skip(1).filter_map(|rest| rest.split(';').next());
    let export = exports.find(|export| words(export).any(|word| word == name));
    listed_layer(path).or_else(|| match (name, export.and_then(|export| export.split("::").next())) {
        // The root's own modules gather names from as far as `nn`.
        ("__private" | "shapes", _) => listed_layer("nn"),
        (_, Some("half" | "typenum")) => Some(0),
        (_, None) if MACROS.contains(&format!("macro_rules! {name} ")) => listed_layer("tensor"),
        (_, module) => listed_layer(module?),
    })
}

fn is_in_name(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

fn words(code: &str) -> impl Iterator<Item = &str> {
    code.split(|c| !is_in_name(c))
}

/// Reads the path or the tree of imports that `code` starts with. Returns its paths, and the code after it.
fn read_paths(code: &str) -> (Vec<String>, &str) {
    if let Some(mut rest) = code.trim_start().strip_prefix('{') {
        let mut paths = Vec::new();
        loop {
            let (inner, after) = read_paths(rest.trim_start());
            paths.extend(inner.into_iter().filter(|path| !path.is_empty()));
            let end = after.find([',', '}']).expect("a closing brace");
            rest = &after[end + 1..];
            if after[end..].starts_with('}') {
                return (paths, rest);
            }
        }
    }
    let (name, rest) = code.split_at(code.find(|c| !is_in_name(c) && c != '*').unwrap_or(code.len()));
    let Some(rest) = rest.strip_prefix("::") else { return (vec![name.to_owned()], rest) };
    let (paths, rest) = read_paths(rest);
    (paths.iter().map(|path| format!("{name}::{path}")).collect(), rest)
}

/// The paths in `code` that start with `crate` or `super`, from the root.
fn paths_used(code: &str, module: &str) -> Vec<String> {
    let starts = code.match_indices("crate::").chain(code.match_indices("super::"));
    let paths = starts.filter(|&(at, _)| !code[..at].ends_with(':')).flat_map(|(at, _)| read_paths(&code[at..]).0);
    let resolve = |path: String| {
        let mut resolved = Vec::from_iter(module.split("::"));
        for name in path.split("::") {
            match name {
                "crate" => resolved.clear(),
                "super" => _ = resolved.pop(),
                _ => resolved.push(name),
            }
        }
        resolved.join("::")
    };
    paths.map(resolve).collect()
}

fn code_of(source: &str) -> String {
    let lines = source.lines().filter(|line| !line.trim_start().starts_with("//") && !line.contains("#[doc"));
    // An exported macro's text runs in the user's crate, which may use all of ours.
    lines.collect::<Vec<_>>().join("\n").replace("$crate::__private", "")
}

/// The methods that `ops` adds to `DynTensor`. Calling one needs no import, so it is found by its name. Names that an
/// earlier layer or the standard library has too are left out.
static OP_METHODS: LazyLock<BTreeSet<String>> = LazyLock::new(|| {
    let names_after = |marker: &str, code: &str| {
        Vec::from_iter(code.split(marker).skip(1).filter_map(|rest| words(rest).next()).map(str::to_owned))
    };
    let sources =
        |folder: &str| String::from_iter(files(Path::new("tensor-core/src").join(folder), "rs").iter().map(read));
    let earlier = ["autograd", "device/array", "layout"].map(sources).concat() + &read("tensor-core/src/dyn_tensor.rs");
    let mut methods = BTreeSet::from_iter(names_after("fn DynTensor::", &read("tests/public-api.txt")));
    methods.extend(names_after("    pub(crate) fn ", &sources("ops")));
    let ambiguous = names_after("fn ", &earlier)
        .into_iter()
        .chain(["abs", "all", "any", "flatten", "max", "min", "transpose"].map(str::to_owned));
    ambiguous.for_each(|name| _ = methods.remove(&name));
    methods
});

/// What is wrong with the `source` of the file `name` in the core.
fn faults(name: &Path, source: &str) -> Vec<String> {
    let module = Vec::from_iter(name.iter().map(|part| part.to_str().unwrap())).join("::");
    let module = module.trim_end_matches(".rs").trim_end_matches("::mod");
    let Some(layer) = listed_layer(module) else { return vec![format!("ARCHITECTURE.md does not list `{module}`")] };
    let (code, name) = (code_of(source), name.display());
    // In an inline module, one `super` only leads back to the file.
    let has_inline_module = code.lines().any(|line| line.contains("mod ") && line.ends_with('{'));
    let indented = |line: &&str| has_inline_module && line.starts_with(' ') && line.contains("super::");
    let (inner, outer): (Vec<_>, Vec<_>) = code.lines().partition(indented);
    let inner = inner.iter().map(|line| format!("{line}}}")).collect::<String>();
    let used = [paths_used(&outer.join("\n"), module), paths_used(&inner, &format!("{module}::inline"))].concat();

    let device_of = |path: &str| ["device::cpu", "device::cuda"].into_iter().find(|device| is_within(path, device));
    let is_shared_by_devices = is_within(module, "device") && device_of(module).is_none();
    let fault = |used: &String| match layer_of(used) {
        None => Some(format!("{name} uses `{used}`, which is in no layer")),
        Some(home) if home > layer => Some(format!("{name} uses `{used}`, from a later layer")),
        _ if device_of(used).is_some() && device_of(used) != device_of(module) && !is_shared_by_devices => {
            Some(format!("{name} uses `{used}`, from inside a device"))
        }
        _ => None,
    };
    let mut faults = Vec::from_iter(used.iter().filter_map(fault));
    if Some(layer) == listed_layer("autograd") {
        let is_called =
            |method: &&String| [".", "DynTensor::", "Self::"].iter().any(|on| code.contains(&format!("{on}{method}(")));
        faults.extend(OP_METHODS.iter().filter(is_called).map(|method| format!("{name} calls the op `{method}`")));
    }
    faults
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
        ("layout/plan.rs", "use crate::{error::Result, ops::Arg};", "`ops::Arg`, from a later layer"),
        ("layout/plan.rs", "let x: crate::Tensor;", "`Tensor`, from a later layer"),
        ("layout/plan.rs", "use crate::shapes::Fixed;", "`shapes::Fixed`, from a later layer"),
        ("layout/plan.rs", "use crate::__private::Walker;", "`__private::Walker`, from a later layer"),
        ("layout/plan.rs", "use super::super::nn::Linear;", "`nn::Linear`, from a later layer"),
        ("layout/mod.rs", "use super::{nn::Linear};", "`nn::Linear`, from a later layer"),
        ("layout/mod.rs", "mod inner {\n    use super::super::nn;\n}", "`nn`, from a later layer"),
        ("layout/plan.rs", "use crate::*;", "`*`, which is in no layer"),
        ("layout/plan.rs", "crate::zeros![2]", "`zeros`, from a later layer"),
        ("layout/plan.rs", "use crate::nonesuch::Thing;", "`nonesuch::Thing`, which is in no layer"),
        ("unlisted/mod.rs", "", "does not list `unlisted`"),
        (
            "device/cpu/runtime/threads.rs",
            "use super::super::kernels::map;",
            "`device::cpu::kernels::map`, from a later",
        ),
        ("device/cuda/runtime/mod.rs", "use crate::device::{Array};", "`device::Array`, from a later layer"),
        ("device/cpu/kernels/pool.rs", "use crate::device::{cuda::runtime::Gpu};", "from inside a device"),
        ("ops/softmax.rs", "use crate::device::cpu::runtime::threads;", "from inside a device"),
        ("autograd/engine.rs", "use crate::ops::elementwise;", "`ops::elementwise`, from a later layer"),
        ("autograd/engine.rs", "total.mul(2)", "calls the op `mul`"),
        ("autograd/engine.rs", "DynTensor::zeros(&[], dtype, device)", "calls the op `zeros`"),
    ] {
        assert!(faults(name, source).contains(expected), "{source}: {}", faults(name, source));
    }
}
