//! The secular equation `1 + Σ z[i]² / (pole[i] - λ) = 0`, whose roots are the eigenvalues of `diag(pole) + z zᵀ`.
//!
//! Each root is held as a distance from its nearest pole, so that its distance from every pole has a small relative error.
//! From those distances, Gu and Eisenstat's method gives vectors that are orthogonal however close the roots are.

use crate::linalg::lanes::{Lanes, Vectorized, dot, dot_and_squares};

/// Most roots take five steps or fewer. Near a double root, each step gains only one bit.
const MAX_STEPS: usize = 256;

#[derive(Clone, Copy)]
pub(super) struct Equation<'a> {
    /// Ascending, distinct, and at most about 1.
    pub values: &'a [f64],
    /// Whether the poles are the squares of `values`, as for singular values.
    pub is_squared: bool,
    /// None is 0.
    pub z: &'a [f64],
}

/// `pole[origin] + offset`.
#[derive(Clone, Copy, Default)]
pub(super) struct Root {
    origin: usize,
    offset: f64,
}

impl Equation<'_> {
    /// The difference between the poles of two values.
    #[inline(always)]
    fn gap(&self, value: f64, other: f64) -> f64 {
        (value - other) * if self.is_squared { value + other } else { 1.0 }
    }

    /// The eigenvalue or singular value.
    pub(super) fn value(&self, Root { origin, offset }: Root) -> f64 {
        let value = self.values[origin];
        value + if self.is_squared { offset / (value + (value * value + offset).sqrt()) } else { offset }
    }

    /// `z[i] / (pole[i] - root)`, which is the root's vector but for its length.
    #[inline(always)]
    pub(super) fn ratios(&self, root: Root, out: &mut [f64]) {
        let origin = self.values[root.origin];
        for ((out, &z), &value) in out.iter_mut().zip(self.z).zip(self.values) {
            *out = z / (self.gap(value, origin) - root.offset);
        }
    }

    /// Finds the root above pole `j`. Each step fits a pole on either side to the two halves of the sum, and solves that.
    #[inline(always)]
    fn solve<V: Lanes<Element = f64>>(&self, zero: V, j: usize, ratios: &mut [f64]) -> Option<Root> {
        let gap = self.values.get(j + 1).map(|&above| self.gap(above, self.values[j]));
        let (mut low, mut high) = (0.0, gap.map_or_else(|| dot(zero, self.z, self.z), |gap| gap / 2.0));
        let mut root = Root { origin: j, offset: high };
        for step in 0..MAX_STEPS {
            self.ratios(root, ratios);
            let (left, left_slope) = dot_and_squares(zero, &ratios[..=j], &self.z[..=j]);
            let (right, right_slope) = dot_and_squares(zero, &ratios[j + 1..], &self.z[j + 1..]);
            let residual = 1.0 + left + right;
            if residual.abs() <= 4.0 * f64::EPSILON * (1.0 - left + right) {
                return Some(root);
            }
            if step == 0 && residual < 0.0 && gap.is_some() {
                (root, high) = (Root { origin: j + 1, offset: -high }, 0.0);
            }
            *(if residual < 0.0 { &mut low } else { &mut high }) = root.offset;

            let (offset, width) = (root.offset, gap.unwrap_or(0.0));
            let (below, above) = if root.origin == j { (-offset, width - offset) } else { (-width - offset, -offset) };
            let constant = residual - below * left_slope - above * right_slope;
            let (left_weight, right_weight) = (below * below * left_slope, above * above * right_slope);
            let fitted = match gap {
                None => left_weight / constant,
                Some(gap) if root.origin == j => root_between(constant, left_weight, right_weight, gap),
                Some(gap) => -root_between(-constant, right_weight, left_weight, gap),
            };
            let is_close = |other: f64| (other - offset).abs() <= 4.0 * f64::EPSILON * offset.abs();
            root.offset = if low < fitted && fitted < high { fitted } else { (low + high) / 2.0 };
            if is_close(fitted) || is_close(root.offset) {
                return Some(Root { offset, ..root });
            }
        }
        None
    }
}

/// The `x` between 0 and `gap` at which `constant - near / x + far / (gap - x)` is 0.
#[inline(always)]
fn root_between(constant: f64, near: f64, far: f64, gap: f64) -> f64 {
    let (linear, skew) = (constant * gap + near + far, constant * gap - near + far);
    let radical = (skew * skew + 4.0 * near * far).sqrt();
    if linear > 0.0 { 2.0 * near * gap / (linear + radical) } else { (linear - radical) / (2.0 * constant) }
}

/// Finds the `roots` from number `first` on, and tells whether all converged.
pub(super) struct FindRoots<'a> {
    pub equation: Equation<'a>,
    pub first: usize,
    pub roots: &'a mut [Root],
}

impl Vectorized<f64> for FindRoots<'_> {
    type Output = bool;

    #[inline(always)]
    fn run_with<V: Lanes<Element = f64>>(self, zero: V) -> bool {
        let mut ratios = vec![0.0; self.equation.z.len()];
        for (j, root) in (self.first..).zip(self.roots) {
            let Some(found) = self.equation.solve(zero, j, &mut ratios) else { return false };
            *root = found;
        }
        true
    }
}

/// Finds the elements from `first` on of the `z` for which `roots` are exact.
pub(super) struct Refit<'a> {
    pub equation: Equation<'a>,
    pub roots: &'a [Root],
    pub first: usize,
    pub z: &'a mut [f64],
}

impl Vectorized<f64> for Refit<'_> {
    type Output = ();

    #[inline(always)]
    fn run_with<V: Lanes<Element = f64>>(self, _: V) {
        let Self { equation, roots, first, z } = self;
        z.fill(1.0);
        for (root, &pole) in roots.iter().zip(equation.values) {
            let origin = equation.values[root.origin];
            for (product, &value) in z.iter_mut().zip(&equation.values[first..]) {
                let divisor = if value == pole { 1.0 } else { equation.gap(pole, value) };
                *product *= (equation.gap(origin, value) + root.offset) / divisor;
            }
        }
        for (product, &old) in z.iter_mut().zip(&equation.z[first..]) {
            *product = product.abs().sqrt().copysign(old);
        }
    }
}
