//! The CUDA back end, against the CPU's. The tests that need a GPU are ignored, and fail if they are run without one.
//!
//! ```text
//! cargo test --features cuda --test cuda -- --ignored --skip simulated --skip two_devices
//! ```
//!
//! `scripts/check-cuda` runs all but `large` on a stand-in for a GPU, and `simulated` runs nowhere else.

/// Makes a test of each function, which takes a device and is shared with `tests/runtime`.
macro_rules! device_tests {
    (with_fast_paths_only: $($names:tt)*) => {
        device_tests!($($names)*);
    };
    ($($name:ident),* $(,)?) => {
        mod on_gpu {$(
            #[test]
            #[ignore = "needs a GPU"]
            fn $name() {
                super::$name(crate::harness::GPU).unwrap();
            }
        )*}
    };
}

mod absent;
mod attention;
mod bad_input;
mod cache;
mod complex;
mod convolutions;
mod counts;
mod ctc_launches;
mod decoding;
mod every_op;
#[cfg(feature = "fft")]
mod fft;
mod files;
mod fusion;
mod graph;
mod harness;
mod kernels;
mod large;
mod layouts;
#[cfg(feature = "linalg")]
mod linalg;
mod loader;
mod movement;
mod products;
#[cfg(feature = "quantized")]
mod quantized;
mod random;
mod runtime;
mod search;
#[cfg(target_os = "linux")]
mod simulated;
mod stepping;
mod training;
mod two_devices;

#[cfg(target_os = "linux")]
#[path = "../resources/child.rs"]
mod child;

#[path = "../runtime/broadcast_products.rs"]
mod broadcast_products;
#[path = "../runtime/ctc.rs"]
mod ctc;
#[path = "../runtime/extreme_magnitudes.rs"]
mod extreme_magnitudes;
#[path = "../runtime/fast_paths.rs"]
mod fast_paths;
#[path = "../runtime/fused_layers.rs"]
mod fused_layers;
#[path = "../runtime/indexing.rs"]
mod indexing;
#[path = "../runtime/non_finite.rs"]
mod non_finite;
#[path = "../runtime/out_of_range_numbers.rs"]
mod out_of_range_numbers;
#[path = "../runtime/sequence_layers.rs"]
mod sequence_layers;
#[path = "../runtime/special_functions.rs"]
mod special_functions;
#[path = "../runtime/windows.rs"]
mod windows;

#[expect(dead_code, reason = "parts serve only the CPU's tests")]
#[path = "../runtime/support.rs"]
mod support;
#[expect(dead_code, reason = "parts serve only the CPU's tests")]
#[path = "../runtime/table/mod.rs"]
mod table;

#[test]
#[ignore = "needs a GPU"]
fn every_fast_path_agrees_with_its_default() {
    fast_paths::agree_with_their_defaults(harness::GPU).unwrap();
}
