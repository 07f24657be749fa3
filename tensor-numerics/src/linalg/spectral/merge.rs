//! Joins two solved halves, as LAPACK's `laed1` and `lasd1` do.
//!
//! In the halves' bases a symmetric matrix is `diag(values) + z zᵀ`. A bidiagonal one is `diag(values)` with `z` for the
//! row at which it was cut, where the value is 0. Its square is then of the first form.

use super::{
    divide::Basis,
    secular::{Equation, FindRoots, Refit, Root},
};
use crate::linalg::{
    Real, Threads, by_columns, column, column_mut,
    lanes::{Lanes, Vectorized, dot},
    multiply,
    real::power_of_two,
};
use faer::{
    Accum, MatRef,
    reborrow::{Reborrow, ReborrowMut},
};
use std::sync::atomic::{AtomicBool, Ordering};

/// The roots that a thread takes at a time.
const ROOTS_PER_TASK: usize = 32;
/// What stands in for a smaller `z` at the cut, which cannot be deflated. Its fourth power is still a normal number.
const NEGLIGIBLE: f64 = 1e-50;

/// The positions of `values` in ascending order.
pub(super) fn ascending(values: &[f64]) -> Vec<usize> {
    let mut order = Vec::from_iter(0..values.len());
    order.sort_by(|&i, &j| values[i].total_cmp(&values[j]));
    order
}

/// The rows in which a column is not 0.
#[derive(Clone, Copy, PartialEq)]
enum Reach {
    Top,
    Both,
    Bottom,
}

/// A basis, with what is known of its zeros. They halve the work of multiplying it.
pub(super) struct Side<'a, T> {
    basis: Basis<'a, T>,
    top_rows: usize,
    reach: Vec<Reach>,
}

impl<'a, T: Real> Side<'a, T> {
    /// The first `split` columns are 0 below the `top_rows`, and the others within them.
    pub(super) fn new(basis: Basis<'a, T>, split: usize, top_rows: usize) -> Self {
        let reach = (0..basis.vectors.ncols()).map(|j| if j < split { Reach::Top } else { Reach::Bottom }).collect();
        Self { basis, top_rows, reach }
    }

    /// Column `kept` becomes `cos` of itself and `sin` of `dropped`, and `dropped` stays orthogonal to it.
    fn rotate(&mut self, [kept, dropped]: [usize; 2], [cos, sin]: [f64; 2]) {
        if self.reach[kept] != self.reach[dropped] {
            (self.reach[kept], self.reach[dropped]) = (Reach::Both, Reach::Both);
        }
        let (first, second) = self.basis.vectors.rb_mut().two_cols_mut(kept, dropped);
        for (x, y) in column_mut(first.as_mat_mut(), 0).iter_mut().zip(column_mut(second.as_mat_mut(), 0)) {
            (*x, *y) = (T::of(cos * x.wide() + sin * y.wide()), T::of(cos * y.wide() - sin * x.wide()));
        }
    }

    /// Makes the first columns the vectors of the `roots`, which mix the columns `kept`. Those `deflated` follow.
    fn update(
        self,
        [kept, deflated]: [&[usize]; 2],
        equation: Equation<'_>,
        roots: &[Root],
        is_left: bool,
        threads: Threads,
    ) {
        let Self { basis: Basis { mut vectors, mut spare }, top_rows, reach } = self;
        if vectors.nrows() == 0 {
            return;
        }
        let (mut order, mut ends) = (Vec::with_capacity(kept.len()), [0; 3]);
        for (end, kind) in ends.iter_mut().zip([Reach::Top, Reach::Both, Reach::Bottom]) {
            order.extend((0..kept.len()).filter(|&i| reach[kept[i]] == kind));
            *end = order.len();
        }
        for (position, j) in order.iter().map(|&i| kept[i]).chain(deflated.iter().copied()).enumerate() {
            column_mut(spare.rb_mut(), position).copy_from_slice(column(vectors.rb(), j));
        }
        for position in kept.len()..kept.len() + deflated.len() {
            column_mut(vectors.rb_mut(), position).copy_from_slice(column(spare.rb(), position));
        }
        let (old_top, old_bottom) = spare.rb().split_at_row(top_rows);
        let depth = kept.len() * (1 + 32 / vectors.nrows());
        threads.for_tiles(vectors.get_mut(.., ..kept.len()), depth, &|first, tile| {
            let mut mixes = vec![T::of(0.0); kept.len() * tile.ncols()];
            Mixes { equation, roots: &roots[first..][..tile.ncols()], order: &order, is_left, out: &mut mixes }.run();
            let (mixes, (top, bottom)) = (by_columns(&mut mixes, kept.len()), tile.split_at_row_mut(top_rows));
            let mixes: MatRef<'_, T> = mixes.rb();
            multiply(top, Accum::Replace, 1.0, old_top.get(.., ..ends[1]), mixes.get(..ends[1], ..));
            multiply(bottom, Accum::Replace, 1.0, old_bottom.get(.., ends[0]..ends[2]), mixes.get(ends[0].., ..));
        });
    }
}

/// Writes the unit vector of each root as a column of `out`, with its elements in `order`.
struct Mixes<'a, T> {
    equation: Equation<'a>,
    roots: &'a [Root],
    order: &'a [usize],
    is_left: bool,
    out: &'a mut [T],
}

impl<T: Real> Vectorized<f64> for Mixes<'_, T> {
    type Output = ();

    #[inline(always)]
    fn run_with<V: Lanes<Element = f64>>(self, zero: V) {
        let mut vector = vec![0.0; self.order.len()];
        for (j, &root) in self.roots.iter().enumerate() {
            self.equation.ratios(root, &mut vector);
            if self.is_left {
                for (element, value) in vector.iter_mut().zip(self.equation.values) {
                    *element *= value;
                }
                vector[0] = -1.0;
            }
            let scale = 1.0 / dot(zero, &vector, &vector).sqrt();
            for (out, &i) in self.out[j * vector.len()..].iter_mut().zip(self.order) {
                *out = T::of(vector[i] * scale);
            }
        }
    }
}

pub(super) struct Merge<'a, T> {
    /// The values of the halves, which become those of the whole.
    pub values: &'a mut [f64],
    /// An element for each column of `right`.
    pub z: Vec<f64>,
    /// The eigenvectors, or the right singular vectors.
    pub right: Side<'a, T>,
    /// The left singular vectors, and the position of the cut.
    pub left: Option<(Side<'a, T>, usize)>,
}

impl<T: Real> Merge<'_, T> {
    /// Returns whether every root converged.
    pub(super) fn run(mut self, threads: Threads) -> bool {
        let unit = self.normalize();
        let (kept, deflated) = self.deflate();
        let [values, mut z] = [&*self.values, &self.z].map(|all| Vec::from_iter(kept.iter().map(|&j| all[j])));
        let is_singular = self.left.is_some() && z[0].abs() < NEGLIGIBLE;
        if is_singular {
            z[0] = NEGLIGIBLE;
        }
        let equation = Equation { values: &values, is_squared: self.left.is_some(), z: &z };

        let (mut roots, has_converged) = (vec![Root::default(); kept.len()], AtomicBool::new(true));
        let (firsts, cost) = ((0..).step_by(ROOTS_PER_TASK), ROOTS_PER_TASK * kept.len());
        threads.for_each(firsts.clone().zip(roots.chunks_mut(ROOTS_PER_TASK)), 16 * cost, |(first, roots)| {
            has_converged.fetch_and(FindRoots { equation, first, roots }.run(), Ordering::Relaxed);
        });
        let mut refitted = vec![0.0; kept.len()];
        threads.for_each(firsts.zip(refitted.chunks_mut(ROOTS_PER_TASK)), 2 * cost, |(first, z)| {
            Refit { equation, roots: &roots, first, z }.run();
        });

        let found = roots.iter().map(|&root| equation.value(root)).chain(deflated.iter().map(|&j| self.values[j]));
        let found = Vec::from_iter(found.map(|value| value * unit));
        self.values.copy_from_slice(&found);
        if is_singular {
            self.values[0] = 0.0;
        }
        let equation = Equation { z: &refitted, ..equation };
        self.right.update([&kept, &deflated], equation, &roots, false, threads);
        if let Some((left, _)) = self.left {
            left.update([&kept, &deflated], equation, &roots, true, threads);
        }
        has_converged.into_inner()
    }

    /// Scales the matrix to a norm near 1, and returns what it was divided by.
    fn normalize(&mut self) -> f64 {
        let largest = |x: &[f64]| x.iter().fold(f64::MIN_POSITIVE, |largest, x| largest.max(x.abs()));
        let z_unit = match self.left {
            Some(_) => power_of_two::<f64>(largest(self.values).max(largest(&self.z))),
            None => power_of_two::<f64>(largest(self.values).sqrt().max(largest(&self.z))),
        };
        let unit = if self.left.is_some() { z_unit } else { z_unit * z_unit };
        self.values.iter_mut().for_each(|value| *value /= unit);
        self.z.iter_mut().for_each(|z| *z /= z_unit);
        unit
    }

    /// Sets aside the columns that are vectors of the whole already, or become so by a rotation. Returns the others in
    /// ascending order, and then those.
    fn deflate(&mut self) -> (Vec<usize>, Vec<usize>) {
        let (n, tolerance, cut) = (self.values.len(), 2.0 * T::EPSILON, self.left.as_ref().map(|&(_, cut)| cut));
        let weight = if cut.is_some() { 1.0 } else { self.z.iter().map(|z| z * z).sum::<f64>().sqrt() };
        // Of the two vectors that the halves map to 0, one mix stays so.
        if let Some(cut) = cut.filter(|_| self.z[n].abs() > NEGLIGIBLE) {
            self.absorb([cut, n]);
        }
        let (mut kept, mut deflated) = (Vec::from_iter(cut), Vec::new());
        for j in ascending(self.values).into_iter().filter(|&j| Some(j) != cut) {
            match kept.last().copied() {
                _ if self.z[j].abs() * weight <= tolerance => deflated.push(j),
                Some(last) if Some(last) == cut && self.values[j] <= tolerance => {
                    self.values[j] *= self.absorb([last, j])[0];
                    deflated.push(j);
                }
                Some(last) if Some(last) != cut && self.coupling([last, j]) <= tolerance => {
                    let rotation @ [_, sin] = self.absorb([last, j]);
                    if let Some((left, _)) = &mut self.left {
                        left.rotate([last, j], rotation);
                    }
                    let shift = (self.values[j] - self.values[last]) * sin * sin;
                    self.values[last] += shift;
                    self.values[j] -= shift;
                    deflated.push(j);
                }
                _ => kept.push(j),
            }
        }
        (kept, deflated)
    }

    /// The element that [`absorb`](Self::absorb) would leave off the diagonal.
    fn coupling(&self, [i, j]: [usize; 2]) -> f64 {
        let (x, y) = (self.z[i], self.z[j]);
        ((self.values[j] - self.values[i]) * x * y).abs() / (x * x + y * y)
    }

    /// Rotates two columns on the right so that the second's `z` becomes 0. Returns the cosine, which is not negative,
    /// and the sine.
    fn absorb(&mut self, [kept, dropped]: [usize; 2]) -> [f64; 2] {
        let (x, y) = (self.z[kept], self.z[dropped]);
        let length = (x * x + y * y).sqrt().copysign(x);
        (self.z[kept], self.z[dropped]) = (length, 0.0);
        self.right.rotate([kept, dropped], [x / length, y / length]);
        [x / length, y / length]
    }
}
