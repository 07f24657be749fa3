//! A transform whose length is 4 times a product of fives and sevens.
//!
//! rustfft's AVX planner starts such a length from a butterfly that leaves its vectors mostly empty. Here four
//! neighbouring samples are one vector. So Stockham's algorithm transforms four interleaved sequences at once, and a
//! pass of radix 4 joins their spectra.

use num_complex::Complex;
use rustfft::{Direction, Fft, FftDirection, FftNum, Length};
use std::{
    f64::consts::TAU,
    mem,
    ops::{Add, RangeInclusive},
};

#[derive(Clone, Copy)]
struct Quad<T>([Complex<T>; 4]);

impl<T: FftNum> Quad<T> {
    #[inline(always)]
    fn new(lane: impl Fn(usize) -> Complex<T>) -> Self {
        Self([lane(0), lane(1), lane(2), lane(3)])
    }

    #[inline(always)]
    fn minus(self, other: Self) -> Self {
        Self::new(|i| self.0[i] - other.0[i])
    }

    /// Multiplies the real and the imaginary parts by those of `factors`.
    #[inline(always)]
    fn scaled(self, factors: Self) -> Self {
        Self::new(|i| Complex::new(self.0[i].re * factors.0[i].re, self.0[i].im * factors.0[i].im))
    }

    #[inline(always)]
    fn times(self, [cosines, sines]: Twiddles<T>) -> Self {
        self.scaled(cosines) + self.swapped().scaled(sines)
    }

    #[inline(always)]
    fn swapped(self) -> Self {
        Self::new(|i| Complex::new(self.0[i].im, self.0[i].re))
    }
}

impl<T: FftNum> Add for Quad<T> {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self::new(|i| self.0[i] + other.0[i])
    }
}

/// For each lane, `(cos, cos)` and `(-sin, sin)`, so that a complex product needs one shuffle.
type Twiddles<T> = [Quad<T>; 2];

/// The twiddles whose lanes are so many turns in `direction`.
fn twiddles<T: FftNum>(direction: FftDirection, turns: impl Fn(usize) -> f64) -> Twiddles<T> {
    let angle = |lane| turns(lane) * if direction == FftDirection::Forward { -TAU } else { TAU };
    let pair = |re, im| Complex::new(T::from_f64(re).expect("a float"), T::from_f64(im).expect("a float"));
    [Quad::new(|i| pair(angle(i).cos(), angle(i).cos())), Quad::new(|i| pair(-angle(i).sin(), angle(i).sin()))]
}

struct Stage<T> {
    /// The powers of the butterfly's root of unity, one for each of its inputs.
    roots: Vec<Twiddles<T>>,
    /// For each group of butterflies, the factors of all their outputs but the first.
    twiddles: Vec<Twiddles<T>>,
}

impl<T: FftNum> Stage<T> {
    #[inline(always)]
    fn run<const RADIX: usize>(&self, from: &[[Complex<T>; 4]], to: &mut [[Complex<T>; 4]]) {
        let roots: &[_; RADIX] = self.roots[..].try_into().expect("a root for each input");
        let (groups, spacing) = (self.twiddles.len() / (RADIX - 1), from.len() / RADIX);
        let stride = spacing / groups;
        for (group, twiddles) in self.twiddles.chunks_exact(RADIX - 1).enumerate() {
            for offset in 0..stride {
                let input = |index: usize| Quad(from[group * stride + offset + index * spacing]);
                let place = |index: usize| (group * RADIX + index) * stride + offset;
                // Opposite inputs share a cosine, and have opposite sines.
                let (first, mut total) = (input(0), input(0));
                let (mut sums, mut differences) = ([first; RADIX], [first; RADIX]);
                for j in 1..RADIX / 2 + 1 {
                    (sums[j], differences[j]) =
                        (input(j) + input(RADIX - j), input(j).minus(input(RADIX - j)).swapped());
                    total = total + sums[j];
                }
                to[place(0)] = total.0;
                for k in 1..RADIX / 2 + 1 {
                    let (mut even, mut odd) = (first + sums[1].scaled(roots[k][0]), differences[1].scaled(roots[k][1]));
                    for j in 2..RADIX / 2 + 1 {
                        let [cosines, sines] = roots[j * k % RADIX];
                        (even, odd) = (even + sums[j].scaled(cosines), odd + differences[j].scaled(sines));
                    }
                    to[place(k)] = (even + odd).times(twiddles[k - 1]).0;
                    to[place(RADIX - k)] = even.minus(odd).times(twiddles[RADIX - k - 1]).0;
                }
            }
        }
    }
}

pub(super) struct Interleaved<T> {
    length: usize,
    direction: FftDirection,
    stages: Vec<Stage<T>>,
    /// For each four bins of the last pass, the first of them, and their factors in the sequences 1 to 3.
    joins: Vec<(usize, [Twiddles<T>; 3])>,
    quarter_turn: Quad<T>,
}

impl<T: FftNum> Interleaved<T> {
    /// Below these rustfft is as fast. Above them the twiddles, which take several times a line's memory, fill the cache.
    const LENGTHS: RangeInclusive<usize> = 100..=4096;

    /// `None` if rustfft serves this length or this processor as well.
    pub(super) fn new(length: usize, direction: FftDirection) -> Option<Self> {
        if !(length % 8 == 4 && Self::LENGTHS.contains(&length) && is_x86_feature_detected!("avx2")) {
            return None;
        }
        let (quarter, mut stages) = (length / 4, Vec::new());
        let mut rest = quarter;
        while rest > 1 {
            let radix = [5, 7].into_iter().find(|&radix| rest.is_multiple_of(radix))?;
            let all_lanes = |steps: usize, of: usize| twiddles(direction, |_| steps as f64 / of as f64);
            let factors = (0..rest / radix).flat_map(|group| (1..radix).map(move |k| all_lanes(group * k, rest)));
            stages
                .push(Stage { roots: (0..radix).map(|k| all_lanes(k, radix)).collect(), twiddles: factors.collect() });
            rest /= radix;
        }
        // The last four bins overlap those before them.
        let joins = (0..quarter).step_by(4).map(|bin| bin.min(quarter - 4)).map(|bin| {
            (bin, [1, 2, 3].map(|part| twiddles(direction, |lane| (part * (bin + lane)) as f64 / length as f64)))
        });
        Some(Self { length, direction, stages, joins: joins.collect(), quarter_turn: twiddles(direction, |_| 0.25)[1] })
    }

    /// The spectra of the four sequences of `line`, still interleaved.
    #[target_feature(enable = "avx2")]
    fn transform_parts<'a>(&self, line: &[Complex<T>], scratch: &'a mut [Complex<T>]) -> &'a [[Complex<T>; 4]] {
        let (mut done, mut spare) = scratch[..2 * self.length].as_chunks_mut().0.split_at_mut(self.length / 4);
        for (index, stage) in self.stages.iter().enumerate() {
            let from = if index == 0 { line.as_chunks().0 } else { &*done };
            if stage.roots.len() == 5 {
                stage.run::<5>(from, spare)
            } else {
                stage.run::<7>(from, spare)
            }
            mem::swap(&mut done, &mut spare);
        }
        done
    }

    #[target_feature(enable = "avx2")]
    fn join(&self, parts: &[[Complex<T>; 4]], line: &mut [Complex<T>]) {
        for &(bin, [first, second, third]) in &self.joins {
            let bins = &parts[bin..][..4];
            let part = |index: usize| Quad::new(|lane| bins[lane][index]);
            let (a, b, c, d) = (part(0), part(1).times(first), part(2).times(second), part(3).times(third));
            let turned = b.minus(d).swapped().scaled(self.quarter_turn);
            let quarters = [a + c + (b + d), a.minus(c) + turned, (a + c).minus(b + d), a.minus(c).minus(turned)];
            for (index, values) in quarters.iter().enumerate() {
                line[index * parts.len() + bin..][..4].copy_from_slice(&values.0);
            }
        }
    }
}

impl<T: FftNum> Fft<T> for Interleaved<T> {
    fn process_with_scratch(&self, lines: &mut [Complex<T>], scratch: &mut [Complex<T>]) {
        for line in lines.chunks_mut(self.length) {
            // SAFETY: `new` found AVX2.
            unsafe { self.join(self.transform_parts(line, scratch), line) }
        }
    }

    fn process_immutable_with_scratch(&self, from: &[Complex<T>], to: &mut [Complex<T>], scratch: &mut [Complex<T>]) {
        for (from, to) in from.chunks(self.length).zip(to.chunks_mut(self.length)) {
            // SAFETY: `new` found AVX2.
            unsafe { self.join(self.transform_parts(from, scratch), to) }
        }
    }

    fn process_outofplace_with_scratch(
        &self,
        from: &mut [Complex<T>],
        to: &mut [Complex<T>],
        scratch: &mut [Complex<T>],
    ) {
        self.process_immutable_with_scratch(from, to, scratch);
    }

    fn get_inplace_scratch_len(&self) -> usize {
        2 * self.length
    }

    fn get_immutable_scratch_len(&self) -> usize {
        2 * self.length
    }

    fn get_outofplace_scratch_len(&self) -> usize {
        2 * self.length
    }
}

impl<T> Length for Interleaved<T> {
    fn len(&self) -> usize {
        self.length
    }
}

impl<T> Direction for Interleaved<T> {
    fn fft_direction(&self) -> FftDirection {
        self.direction
    }
}
