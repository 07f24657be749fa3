//! A vectorised loop for a formula of several operands and several results.

use crate::scalar::FloatLane;

/// The elements of each run that one iteration takes.
const STEP: usize = 16;

/// Writes the results of `formula` to `outputs`, for each of `length` positions of `inputs`. An output may be an input.
///
/// The last few positions go through the same vector code as the others, so no scalar copy of the formula is compiled.
/// The formula must be `#[inline(always)]`, and the call inside [`vectorized!`](super::super::runtime::simd::vectorized).
///
/// # Safety
/// Each run has `length` elements, the inputs are initialised, and nothing else uses the outputs.
#[cfg_attr(not(unoptimized), inline(always))]
#[allow(clippy::needless_range_loop, reason = "the loops index several arrays, and must unroll completely")]
pub(super) unsafe fn map_runs<T: FloatLane, const INPUTS: usize, const OUTPUTS: usize>(
    inputs: [*mut T; INPUTS],
    outputs: [*mut T; OUTPUTS],
    length: usize,
    formula: impl Fn([T; INPUTS]) -> [T; OUTPUTS],
) {
    let zero = T::of(0.0);
    let (mut operands, mut results, mut start) = ([[zero; STEP]; INPUTS], [[zero; STEP]; OUTPUTS], 0);
    while start < length {
        let count = STEP.min(length - start);
        // SAFETY: the caller's promise, and `count` positions are left.
        unsafe {
            if count == STEP {
                for input in 0..INPUTS {
                    operands[input] = inputs[input].add(start).cast::<[T; STEP]>().read();
                }
            } else {
                for input in 0..INPUTS {
                    inputs[input].add(start).copy_to_nonoverlapping(operands[input].as_mut_ptr(), count);
                }
            }
        }
        for lane in 0..if cfg!(unoptimized) { count } else { STEP } {
            let mut arguments = [zero; INPUTS];
            for input in 0..INPUTS {
                arguments[input] = operands[input][lane];
            }
            let values = formula(arguments);
            for output in 0..OUTPUTS {
                results[output][lane] = values[output];
            }
        }
        // SAFETY: as above.
        unsafe {
            if count == STEP {
                for output in 0..OUTPUTS {
                    outputs[output].add(start).cast::<[T; STEP]>().write(results[output]);
                }
            } else {
                for output in 0..OUTPUTS {
                    outputs[output].add(start).copy_from_nonoverlapping(results[output].as_ptr(), count);
                }
            }
        }
        start += STEP;
    }
}
