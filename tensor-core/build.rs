//! Tells the crate how it is being built, so that it can compile less.

use std::env;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-check-cfg=cfg(unoptimized, on_demand)");
    // Nothing is vectorised then, so one copy of each loop is enough.
    let is_unoptimized = env::var("OPT_LEVEL").is_ok_and(|level| level == "0");
    if is_unoptimized {
        println!("cargo::rustc-cfg=unoptimized");
    }
    // A debug build that optimises this crate alone must not leave kernels for the unoptimised program to compile.
    if is_unoptimized || env::var("PROFILE").is_ok_and(|profile| profile == "release") {
        println!("cargo::rustc-cfg=on_demand");
    }
}
