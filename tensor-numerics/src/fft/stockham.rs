//! One pass of Stockham's algorithm, on four signals at once.

use super::quad::{Quad, Root};
use num_complex::Complex;
use rustfft::{FftDirection, FftNum};

/// One sample of each of the four signals.
pub(super) type Samples<T> = [Complex<T>; 4];

pub(super) struct Stage<T> {
    /// The powers of the butterfly's root of unity, one for each of its inputs.
    roots: Vec<Root<T>>,
    /// For each group of butterflies but the first, the factors of all their outputs but the first.
    twiddles: Vec<Root<T>>,
}

impl<T: FftNum> Stage<T> {
    /// The passes of a whole transform. `None` if `length` has a prime factor above 13.
    pub(super) fn all(mut length: usize, direction: FftDirection) -> Option<Vec<Self>> {
        let mut stages = Vec::new();
        while length > 1 {
            let radix = [4, 2, 3, 5, 7, 11, 13].into_iter().find(|&radix| length.is_multiple_of(radix))?;
            let steps = (1..length / radix).flat_map(|group| (1..radix).map(move |output| group * output));
            stages.push(Self {
                roots: (0..radix).map(|steps| Root::new(direction, steps, radix)).collect(),
                twiddles: steps.map(|steps| Root::new(direction, steps, length)).collect(),
            });
            length /= radix;
        }
        Some(stages)
    }

    /// Both slices have the length of the whole transform.
    #[inline(always)]
    pub(super) fn run(&self, from: &[Samples<T>], to: &mut [Samples<T>]) {
        match self.roots.len() {
            2 => self.run_radix::<2>(from, to),
            3 => self.run_radix::<3>(from, to),
            4 => self.run_radix::<4>(from, to),
            5 => self.run_radix::<5>(from, to),
            7 => self.run_radix::<7>(from, to),
            11 => self.run_radix::<11>(from, to),
            _ => self.run_radix::<13>(from, to),
        }
    }

    #[inline(always)]
    fn run_radix<const RADIX: usize>(&self, from: &[Samples<T>], to: &mut [Samples<T>]) {
        let roots: &[_; RADIX] = self.roots[..].try_into().expect("a root for each input");
        let (groups, spacing) = (self.twiddles.len() / (RADIX - 1) + 1, from.len() / RADIX);
        let stride = spacing / groups;
        assert_eq!(from.len(), to.len());
        // SAFETY: there are so many groups, offsets and inputs that every position is below the length.
        let input = |first: usize, index: usize| Quad(unsafe { *from.get_unchecked(first + index * spacing) });
        let mut output = |first: usize, index: usize, value: Quad<T>| {
            // SAFETY: as above.
            unsafe { *to.get_unchecked_mut(first + index * stride) = value.0 }
        };
        for offset in 0..stride {
            butterfly(roots, |index| input(offset, index), |index, value| output(offset, index, value));
        }
        for (group, twiddles) in (1..).zip(self.twiddles.chunks_exact(RADIX - 1)) {
            for offset in 0..stride {
                let (read, written) = (group * stride + offset, group * RADIX * stride + offset);
                butterfly(
                    roots,
                    |index| input(read, index),
                    |index, value| {
                        output(written, index, if index == 0 { value } else { value.times(twiddles[index - 1]) })
                    },
                );
            }
        }
    }
}

/// The transform of `RADIX` numbers, which is 2, 4 or odd.
#[inline(always)]
fn butterfly<T: FftNum, const RADIX: usize>(
    roots: &[Root<T>; RADIX],
    input: impl Fn(usize) -> Quad<T>,
    mut output: impl FnMut(usize, Quad<T>),
) {
    let first = input(0);
    if RADIX == 2 {
        let second = input(1);
        output(0, first + second);
        return output(1, first - second);
    }
    if RADIX == 4 {
        let (b, c, d) = (input(1), input(2), input(3));
        let turned = (b - d).swapped().scaled(roots[1].sine);
        output(0, first + c + (b + d));
        output(1, first - c + turned);
        output(2, first + c - (b + d));
        return output(3, first - c - turned);
    }
    // Opposite inputs share a cosine, and have opposite sines.
    let (mut total, mut sums, mut differences) = (first, [first; RADIX], [first; RADIX]);
    for j in 1..RADIX / 2 + 1 {
        (sums[j], differences[j]) = (input(j) + input(RADIX - j), (input(j) - input(RADIX - j)).swapped());
        total = total + sums[j];
    }
    output(0, total);
    for k in 1..RADIX / 2 + 1 {
        let (mut even, mut odd) = (first + sums[1].scaled(roots[k].cosine), differences[1].scaled(roots[k].sine));
        for j in 2..RADIX / 2 + 1 {
            let Root { cosine, sine } = roots[j * k % RADIX];
            (even, odd) = (even + sums[j].scaled(cosine), odd + differences[j].scaled(sine));
        }
        output(k, even + odd);
        output(RADIX - k, even - odd);
    }
}
