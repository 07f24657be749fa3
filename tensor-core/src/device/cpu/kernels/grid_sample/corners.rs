//! The pixels that a block of points reads, and their weights. Each step is a vectorised loop over the block.

#![allow(clippy::needless_range_loop, reason = "the loops index several arrays")]

use crate::{
    device::{GridAxis, GridPadding, GridSampleMode, GridSampleOptions, cpu::runtime::simd::vectorized},
    scalar::FloatLane,
};
use std::ops::Add;

/// The points in a block.
pub(super) const BLOCK: usize = 128;

/// A value for each point of a block.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub(super) struct PerPoint<T>(pub(super) [T; BLOCK]);

/// A corner is one choice of a tap along each axis. One that is outside the image has a weight of 0.
pub(super) struct Corners<T> {
    /// Where each corner is in a channel of the image. It is in range even if the corner is outside.
    pub(super) offsets: Vec<PerPoint<u32>>,
    pub(super) weights: Vec<PerPoint<T>>,
    options: GridSampleOptions,
    has_slopes: bool,
    /// Those of each coordinate, from `x` on.
    axes: Vec<Taps<T>>,
}

struct Taps<T> {
    axis: GridAxis,
    stride: u32,
    /// In pixels. Once they are rounded, `fractions` are what that took off.
    positions: PerPoint<T>,
    fractions: PerPoint<T>,
    /// The derivatives of the positions by the coordinate.
    rates: PerPoint<T>,
    offsets: [PerPoint<u32>; 4],
    weights: [PerPoint<T>; 4],
    /// The derivatives of the weights by the coordinate.
    slopes: [PerPoint<T>; 4],
}

impl<T: FloatLane> Corners<T> {
    /// For an image of these spatial `sizes`, whose pixels are `stride` apart. A `T` must hold each size exactly, and
    /// an `i32` each offset.
    pub(super) fn new(options: GridSampleOptions, sizes: &[usize], mut stride: usize, has_slopes: bool) -> Self {
        let count = options.mode.taps().len().pow(sizes.len() as u32);
        let (zeros, offsets, mut axes) = (PerPoint([T::of(0.0); BLOCK]), PerPoint([0; BLOCK]), Vec::new());
        for &size in sizes.iter().rev() {
            let (axis, weights) = (options.axis(size), [zeros; 4]);
            axes.push(Taps {
                axis,
                stride: stride as u32,
                positions: zeros,
                fractions: zeros,
                rates: PerPoint([T::of(axis.scale); BLOCK]),
                offsets: [offsets; 4],
                weights,
                slopes: weights,
            });
            stride *= size;
        }
        Self { offsets: vec![offsets; count], weights: vec![zeros; count], options, has_slopes, axes }
    }

    /// Finds the `offsets` of at most a block of `points`, whose coordinates follow one another.
    pub(super) fn locate(&mut self, points: &[T]) {
        let Self { offsets, options, has_slopes, axes, .. } = self;
        vectorized!(read_only {
            match &mut axes[..] {
                [x, y] => place(points, [x, y]),
                [x, y, z] => place(points, [x, y, z]),
                _ => unreachable!("a grid has two or three coordinates"),
            }
            for axis in axes.iter_mut() {
                axis.locate(*options, *has_slopes);
            }
            let depth = axes.get(2).map(|z| &z.offsets);
            combine(offsets, options.mode, [&axes[0].offsets, &axes[1].offsets], depth, u32::add);
        });
    }

    /// Sets the `weights` of the block that was located, or their derivatives `by` a coordinate.
    pub(super) fn weigh(&mut self, by: Option<usize>) {
        let Self { weights, options, axes, .. } = self;
        let factors = |coordinate| {
            axes.get(coordinate).map(|axis: &Taps<T>| if by == Some(coordinate) { &axis.slopes } else { &axis.weights })
        };
        let (plane, depth) = ([factors(0).expect("two axes"), factors(1).expect("two axes")], factors(2));
        vectorized!(read_only combine(weights, options.mode, plane, depth, T::mul));
    }
}

/// Turns the coordinates of `points` into the positions along each of the `axes`.
#[inline(always)]
fn place<T: FloatLane, const AXES: usize>(points: &[T], axes: [&mut Taps<T>; AXES]) {
    let mut maps = [[T::of(0.0); 2]; AXES];
    for axis in 0..AXES {
        maps[axis] = [T::of(axes[axis].axis.scale), T::of(axes[axis].axis.low)];
    }
    for point in 0..BLOCK.min(points.len() / AXES) {
        for axis in 0..AXES {
            // SAFETY: `points` has that many whole points. A check would stop the loop from being vectorised.
            let (coordinate, [scale, low]) = (unsafe { *points.get_unchecked(point * AXES + axis) }, maps[axis]);
            axes[axis].positions.0[point] =
                clamped((coordinate + T::of(1.0)) * scale + low, -GridAxis::FAR, GridAxis::FAR);
        }
    }
}

/// Gives each corner what `join` makes of the values of its taps.
#[cfg_attr(not(unoptimized), inline(always))]
fn combine<V: Copy>(
    corners: &mut [PerPoint<V>],
    mode: GridSampleMode,
    [across, down]: [&[PerPoint<V>; 4]; 2],
    depth: Option<&[PerPoint<V>; 4]>,
    join: impl Fn(V, V) -> V,
) {
    let (bits, last) = (mode.taps().len().ilog2(), mode.taps().len() - 1);
    for (corner, PerPoint(values)) in corners.iter_mut().enumerate() {
        let (x, y) = (&across[corner & last].0, &down[corner >> bits & last].0);
        for point in 0..BLOCK {
            values[point] = join(x[point], y[point]);
        }
        if let Some(depth) = depth {
            let z = &depth[corner >> (2 * bits)].0;
            for point in 0..BLOCK {
                values[point] = join(values[point], z[point]);
            }
        }
    }
}

impl<T: FloatLane> Taps<T> {
    /// Finds the taps of the `positions`.
    #[cfg_attr(not(unoptimized), inline(always))]
    fn locate(&mut self, options: GridSampleOptions, has_slopes: bool) {
        let (axis, mode, stride, PerPoint(positions)) = (self.axis, options.mode, self.stride, &mut self.positions);
        let (zero, last) = (T::of(0.0), T::of(axis.last));
        let (PerPoint(rates), PerPoint(fractions)) = (&mut self.rates, &mut self.fractions);
        let pads = options.padding != GridPadding::Zeros;
        if pads && !mode.pads_each_tap() {
            *rates = [T::of(axis.scale); BLOCK];
            pad(positions, rates, options.padding, axis);
        }
        let inside = |pixel: T| T::flag(zero.at_most(pixel) & pixel.at_most(last));
        let offset = |pixel: T| {
            let nearest = pixel.only_if(zero.less(pixel));
            let nearest: f64 = T::select(nearest.less(last), nearest, last).into();
            // SAFETY: it is a position in the image, and never NaN. Unlike `as`, this is vectorised.
            unsafe { nearest.to_int_unchecked::<i32>() }.cast_unsigned().wrapping_mul(stride)
        };
        if mode == GridSampleMode::Nearest {
            for point in 0..BLOCK {
                let pixel = positions[point].round();
                self.offsets[0].0[point] = offset(pixel);
                self.weights[0].0[point] = T::select(pixel.is_nan(), pixel, inside(pixel));
            }
            return;
        }
        for point in 0..BLOCK {
            fractions[point] = positions[point] - positions[point].floor();
            positions[point] = positions[point].floor();
        }
        for (number, tap) in mode.taps().iter().enumerate() {
            let (mut padded, mut unused);
            let (pixels, shift) = if pads && mode.pads_each_tap() {
                (padded, unused) = (*positions, *rates);
                padded.iter_mut().for_each(|pixel| *pixel = *pixel + T::of(tap.shift));
                pad(&mut padded, &mut unused, options.padding, axis);
                (&padded, zero)
            } else {
                (&*positions, T::of(tap.shift))
            };
            let (offsets, weights, weight) = (&mut self.offsets[number].0, &mut self.weights[number].0, tap.weight);
            for point in 0..BLOCK {
                offsets[point] = offset(pixels[point] + shift);
                weights[point] = cubic(weight, fractions[point]) * inside(pixels[point] + shift);
            }
            let (slopes, slope) = (&mut self.slopes[number].0, tap.slope());
            for point in 0..if has_slopes { BLOCK } else { 0 } {
                slopes[point] = cubic(slope, fractions[point]) * rates[point] * inside(pixels[point] + shift);
            }
        }
    }
}

/// Moves positions into the image, and multiplies `rates` by the derivative of that.
#[cfg_attr(not(unoptimized), inline(always))]
fn pad<T: FloatLane>(positions: &mut [T; BLOCK], rates: &mut [T; BLOCK], padding: GridPadding, axis: GridAxis) {
    let (zero, low, period) = (T::of(0.0), T::of(axis.low), T::of(axis.period));
    if padding == GridPadding::Reflection {
        for point in 0..BLOCK {
            let from_low = positions[point] - low;
            let outward = from_low.abs() - (from_low.abs() / period).floor() * period;
            let is_inward = (period - outward).less(outward);
            rates[point] = T::select(is_inward ^ from_low.less(zero), -rates[point], rates[point]);
            positions[point] = T::select(is_inward, period - outward, outward) + low;
        }
    }
    for point in 0..BLOCK {
        rates[point] = rates[point].only_if(zero.less(positions[point]) & positions[point].less(T::of(axis.last)));
        positions[point] = clamped(positions[point], 0.0, axis.last);
    }
}

#[inline(always)]
fn cubic<T: FloatLane>([a, b, c, d]: [f64; 4], x: T) -> T {
    let linear = if a == 0.0 && b == 0.0 { T::of(c) } else { (T::of(a) * x + T::of(b)) * x + T::of(c) };
    linear * x + T::of(d)
}

/// NaN stays NaN.
#[inline(always)]
fn clamped<T: FloatLane>(x: T, min: f64, max: f64) -> T {
    let x = T::select(x.less(T::of(min)), T::of(min), x);
    T::select(T::of(max).less(x), T::of(max), x)
}
