//! Computes one tile of windows at a time.

use super::{Plan, axis::Axis, weights::Weights};
use crate::{
    device::{
        Array,
        cpu::kernels::{
            conv::{Images, pieces},
            matmul::macro_kernel::{LeftOperand, MacroKernel, balanced_size},
            transfer::{Tile, repack},
            workspace,
        },
    },
    error::Result,
    scalar::with_lane,
};
use std::ops::Range;
use tenshape_macros::on_demand;

/// The most rows of weights in one call of the macro-kernel. They and those of the next call stay in L2, with the patch.
const MAX_DEPTH: usize = 768;

/// Where a tile is. It has one window along the depth.
pub(super) struct Place {
    pub(super) sample: usize,
    pub(super) group: usize,
    pub(super) windows: [Range<usize>; 3],
}

/// The im2col matrix of a patch, read in place: a row for each window, and a column for each channel of each tap.
struct Windows<'a, T> {
    patch: *const T,
    windows: &'a [isize],
    taps: &'a [isize],
}

impl<T> LeftOperand<T> for Windows<'_, T> {
    #[inline(always)]
    unsafe fn row(&self, row: usize) -> *const T {
        self.patch.wrapping_offset(self.windows[row])
    }

    #[inline(always)]
    unsafe fn column(&self, column: usize) -> isize {
        // SAFETY: the macro-kernel asks only for columns that it has.
        unsafe { *self.taps.get_unchecked(column) }
    }
}

/// One thread's operands and buffers.
pub(super) struct Worker<'a> {
    plan: &'a Plan,
    weights: &'a Weights,
    x: Images,
    bias: Option<Tile>,
    out: Images,
    patch: Array,
    /// One panel's results for a phase of the slices and the rows, as `[windows, phases of a row, filters]`.
    sums: Array,
    /// Where each window of the tile starts in the patch.
    windows: Vec<isize>,
    /// What is left to prefetch of the next tile's input, and how much of it each call of the macro-kernel takes.
    next_input: (Vec<*const u8>, usize),
    to_prefetch: Vec<*const u8>,
}

#[on_demand(unoptimized)]
impl<'a> Worker<'a> {
    pub(super) fn new(
        plan: &'a Plan,
        weights: &'a Weights,
        x: &Array,
        bias: Option<&Array>,
        out: *mut u8,
    ) -> Result<Self> {
        let ([slices, _, across], compute) = (&plan.axes, x.dtype().compute());
        Ok(Self {
            plan,
            weights,
            x: Images::of(x),
            bias: bias.map(|bias| Tile { start: bias.start(), dtype: bias.dtype(), strides: [0, 1] }),
            out: Images::new(out, x, &plan.sizes),
            patch: workspace(&[slices.span(1), plan.patch_strides()[0]], compute)?,
            sums: workspace(&[plan.extent[0] * plan.extent[1], across.phases.len(), plan.panel_width], compute)?,
            windows: Vec::new(),
            next_input: (Vec::new(), 0),
            to_prefetch: Vec::new(),
        })
    }

    /// Computes these `panels` of filters at `place`, and prefetches the input of the `next` tile.
    ///
    /// # Safety
    /// The operands are the plan's, and nothing else uses that part of the output.
    pub(super) unsafe fn run(&mut self, place: &Place, panels: Range<usize>, next: Option<Place>) {
        let (plan @ Plan { axes: [slices, down, across], .. }, [window, rows, columns]) = (self.plan, &place.windows);
        let [_, row_stride, pixel_stride] = plan.patch_strides();
        self.windows.clear();
        for row in 0..rows.len() {
            let offset = |column: usize| row * down.stride * row_stride + column * across.stride * pixel_stride;
            self.windows.extend((0..columns.len()).map(|column| offset(column) as isize));
        }
        self.list_input(next, panels.len() * self.weights.first_rows.len());
        // SAFETY: the caller's promise.
        unsafe { self.load(place) };
        let inside = slices.inside(window).1;
        for panel in panels {
            for (slice_phase, taps) in slices.phases.iter().enumerate() {
                let slice = window.start * slices.phases.len() + slice_phase;
                // The taps that read padding along the depth are left out.
                let taps = [inside.start, inside.end].map(|bound| taps.iter().filter(|tap| tap.offset < bound).count());
                for row_phase in (0..down.phases.len()).filter(|_| slice < slices.outputs) {
                    // SAFETY: the caller's promise, and the patch holds the slices that these taps read.
                    unsafe { self.multiply(place, panel, slice, row_phase, taps[0]..taps[1]) };
                }
            }
        }
    }

    /// The channels by the pixels of the input, from this `slice` and `row` on.
    fn input(&self, place: &Place, slice: usize, row: usize, column: usize) -> Tile {
        self.x.at(place.sample * self.plan.axes[0].inputs + slice, place.group * self.plan.channels, [row, column])
    }

    /// Fills the patch, but for the slices that are padding.
    unsafe fn load(&self, place: &Place) {
        let (Plan { axes: [slices, down, across], channels, .. }, windows) = (self.plan, &place.windows);
        let ([slice_stride, row_stride, pixel_stride], dtype) = (self.plan.patch_strides(), self.patch.dtype());
        let [(slice, slices), (top, rows), (left, columns)] =
            [slices.inside(&windows[0]), down.inside(&windows[1]), across.inside(&windows[2])];
        let (patch, width) = (Tile::contiguous(self.patch.start(), dtype, pixel_stride), across.span(windows[2].len()));
        for (slice, place_in_patch) in (slice..).zip(slices) {
            for row in 0..down.span(windows[1].len()) {
                let to = patch.offset((place_in_patch * slice_stride + row * row_stride) as isize);
                let inside = if rows.contains(&row) { columns.clone() } else { 0..0 };
                // SAFETY: the row is in the patch, these columns of it are in the input, and zero bits are the number 0.
                unsafe {
                    for padding in [0..inside.start, inside.end..width] {
                        to.row(padding.start).start.write_bytes(0, padding.len() * pixel_stride * dtype.itemsize());
                    }
                    if !inside.is_empty() {
                        let from = self.input(place, slice, top + (row - rows.start), left).transposed();
                        repack(from, to.row(inside.start), [inside.len(), *channels]);
                    }
                }
            }
        }
    }

    /// Lists the input at `place`, to be prefetched over so many `calls` of the macro-kernel.
    fn list_input(&mut self, place: Option<Place>, calls: usize) {
        self.next_input.0.clear();
        let Some(place) = place else { return };
        let [(slice, slices), (top, rows), (left, columns)] =
            [0, 1, 2].map(|axis| self.plan.axes[axis].inside(&place.windows[axis]));
        let is_whole = columns.len() == self.x.size[1];
        let [lines, length] = if is_whole { [1, rows.len() * columns.len()] } else { [rows.len(), columns.len()] };
        for number in (0..slices.len() * lines).filter(|_| length > 0) {
            let line = self.input(&place, slice + number / lines, top + number % lines, left);
            line.list_bursts([self.plan.channels, length], [0, 1], &mut self.next_input.0);
        }
        self.next_input.1 = self.next_input.0.len().div_ceil(calls);
    }

    /// Computes one panel of filters for one phase of the rows of a `slice` of the output, from these of its `taps`.
    unsafe fn multiply(&mut self, place: &Place, panel: usize, slice: usize, row_phase: usize, taps: Range<usize>) {
        let (plan @ &Plan { panel_width, packing, .. }, weights) = (self.plan, self.weights);
        let ([slices, down, across], [_, rows, columns], dtype) = (&plan.axes, &place.windows, self.sums.dtype());
        let (phases, filters) = (across.phases.len(), panel_width.min(plan.filters - panel * panel_width));
        let (filter, sums) =
            (place.group * plan.filters + panel * panel_width, Tile::contiguous(self.sums.start(), dtype, panel_width));
        let right = Tile::contiguous(weights.panels.start(), dtype, panel_width)
            .row((place.group * plan.filters.div_ceil(panel_width) + panel) * weights.offsets.len());

        let corner = [rows.start * down.phases.len() + row_phase, columns.start * phases];
        let results = self.out.at(place.sample * slices.outputs + slice, filter, corner);
        let (lines, length) = output_lines(down, across, corner, [rows.len(), columns.len()]);
        let line = |line: usize| results.at([0, line * down.phases.len() * across.outputs]);
        self.to_prefetch.clear();
        (0..lines).for_each(|number| line(number).list_bursts([filters, length], [0, 1], &mut self.to_prefetch));

        let first_phase = (slice % slices.phases.len() * down.phases.len() + row_phase) * phases;
        for phase in (0..phases).filter(|_| lines > 0) {
            let per_slice = down.phases[row_phase].len() * across.phases[phase].len() * plan.channels;
            let first = weights.first_rows[first_phase + phase] + taps.start * per_slice;
            let (depth, mut zero) = (taps.len() * per_slice, 0_u64);
            let out = Tile { strides: [(phases * panel_width) as isize, 1], ..sums.row(phase) };
            let zeros = Tile { start: (&raw mut zero).cast(), dtype, strides: [0, 0] };
            if let Some(initial) = self.bias.map(|bias| bias.at([0, filter])).or((depth == 0).then_some(zeros)) {
                // SAFETY: the sums have room for the tile, and zero bits are the number 0.
                unsafe { repack(initial, out, [self.windows.len(), filters]) };
            }
            let (next_input, per_call) = &mut self.next_input;
            self.to_prefetch.extend(next_input.drain(next_input.len().saturating_sub(*per_call)..));
            for steps in pieces(first..first + depth, balanced_size(depth.max(1), MAX_DEPTH, 4)) {
                if weights.panels.numel() > 4 * MAX_DEPTH * panel_width {
                    right.row(steps.end).list_bursts([steps.len(), panel_width], [0, 1], &mut self.to_prefetch);
                }
                let (windows, taps) = (&self.windows[..], &weights.offsets[steps.clone()]);
                // SAFETY: each tap of each window lies in a part of the patch that has been filled.
                unsafe {
                    with_lane!(dtype, float T => packing.multiply::<T>(&MacroKernel {
                        rows: windows.len(),
                        depth: taps.len(),
                        columns: filters,
                        left: Windows { patch: self.patch.start().cast::<T>(), windows, taps },
                        right: right.row(steps.start).start.cast(),
                        out: out.start.cast(),
                        out_stride: phases * panel_width,
                        accumulates: steps.start > first || self.bias.is_some(),
                        to_prefetch: &self.to_prefetch,
                    }));
                }
                self.to_prefetch.clear();
            }
        }
        for number in 0..lines {
            // SAFETY: the caller's promise, and the line is inside the output.
            unsafe { repack(sums.row(number * columns.len() * phases).transposed(), line(number), [filters, length]) };
        }
    }
}

/// The number and length of the contiguous ranges of the output that one phase of the rows of a tile covers. The tile's
/// outputs start at `corner`, and it has so many `windows`, of which the last may have phases past the edge.
#[on_demand(unoptimized)]
fn output_lines(down: &Axis, across: &Axis, corner: [usize; 2], windows: [usize; 2]) -> (usize, usize) {
    let rows = down.outputs.saturating_sub(corner[0]).div_ceil(down.phases.len()).min(windows[0]);
    let width = windows[1] * across.phases.len();
    let is_whole = down.phases.len() == 1 && width == across.outputs;
    if is_whole { (1, rows * width) } else { (rows, width.min(across.outputs - corner[1])) }
}
