//! The untyped runtime: properties of every op, gradients, accuracy, limits, and faults that other libraries shipped.

/// Makes a test of each function, which takes a device. The tests in `tests/cuda` call the same ones with a GPU.
macro_rules! device_tests {
    (with_fast_paths_only: $($name:ident),* $(,)?) => {
        mod on_cpu {$(
            #[test]
            fn $name() {
                super::$name(crate::support::CPU).unwrap();
            }
        )*}
    };
    ($($name:ident),* $(,)?) => {
        device_tests!(with_fast_paths_only: $($name),*);

        mod with_no_fast_path {$(
            #[test]
            fn $name() {
                tenshape::__testing::with_fast_paths(false, || super::$name(crate::support::CPU)).0.unwrap();
            }
        )*}
    };
}

mod accuracy;
mod advice;
mod attention;
mod attention_masks;
mod autograd;
mod broadcast_products;
mod catching;
mod comparing;
mod complex;
mod convolutions;
mod copies;
mod ctc;
mod extreme_magnitudes;
mod fast_paths;
mod faults;
mod forward_mode;
mod fused_layers;
mod fusion;
mod gradients;
mod indexing;
mod layers;
mod like_a_loop;
mod limits;
mod lost_writes;
mod non_finite;
mod out_of_range_numbers;
mod parts;
mod paths;
mod printing;
mod products;
mod properties;
mod random;
mod recurrence;
mod rotary;
mod sampling;
mod sequence_layers;
mod special_functions;
mod spoiled_cases;
mod statistics;
mod support;
mod table;
mod thread_exit;
mod vision;
mod vmap;
mod windows;

#[test]
fn every_fast_path_agrees_with_its_default() {
    fast_paths::agree_with_their_defaults(support::CPU).unwrap();
}
