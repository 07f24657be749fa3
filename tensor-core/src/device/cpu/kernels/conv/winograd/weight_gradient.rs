//! The gradient of the weight, which is summed over tiles in Winograd's domain and transformed back once.

use super::{
    FILTER_BLOCK, MAX_TILES, choose,
    domain::{Domain, POINTS, Regions},
    transform::{Input, LANES, OutputGradient, Squares, Transform, WeightGradient},
};
use crate::{
    device::{
        Array, Offer,
        cpu::kernels::{
            conv::{Images, Problem, pieces, split_range, sum_of_parts},
            matmul::{
                Grid,
                macro_kernel::{LeftOperand, MacroKernel, balanced_size},
            },
            transfer::{Tile, repack},
            try_build, workspace,
        },
    },
    dtype::DType,
    layout::checked_sizes,
};
use std::{
    ops::Range,
    sync::atomic::{AtomicBool, Ordering},
};
use tenshape_macros::on_demand;

/// The most channels, and filters, whose sums a thread keeps at once. Each operand is transformed again for each share
/// of the other.
const MAX_SHARE: usize = 256;

/// The transpose of a matrix that is stored in panels of [`LANES`] columns and `rows` rows.
struct TransposedPanels {
    start: *const f32,
    rows: usize,
}

impl LeftOperand<f32> for TransposedPanels {
    #[inline(always)]
    unsafe fn row(&self, row: usize) -> *const f32 {
        self.start.wrapping_add(row / LANES * self.rows * LANES + row % LANES)
    }

    #[inline(always)]
    unsafe fn column(&self, column: usize) -> isize {
        (column * LANES) as isize
    }
}

/// `None` if another algorithm suits the problem better, or if a result is not finite.
#[on_demand(unoptimized)]
pub(in super::super) fn weight_gradient(problem: &Problem<'_>, gradient: &Array) -> Offer {
    let Some(packing) = choose(problem) else { return Ok(None) };
    let (&Problem { x, axes, filters, .. }, channels) = (problem, problem.channels * problem.slices.taps);
    let regions = Regions::new(problem, MAX_TILES);
    let parts = problem.gradient_parts(regions.count() * regions.area() / 1024);
    let grid = Grid::new([channels, filters], problem.splits(parts, usize::MAX));
    let max_channels = balanced_size(grid.max_extent()[0], MAX_SHARE, LANES);
    let max_filters = balanced_size(grid.max_extent()[1], MAX_SHARE, FILTER_BLOCK);
    let (dtype, units) = (if parts == 1 { x.dtype() } else { DType::F32 }, parts * grid.parts());
    let (sizes, shift) = (checked_sizes(&[parts, filters, 9 * channels])?, axes.map(|axis| axis.start));
    let (images, is_finite) = ([problem.input(), Images::of(gradient)], AtomicBool::new(true));

    // SAFETY: each unit writes its own channels and filters of one part, and together they cover the output. The
    // domains have room for the largest block, and each is written before it is read.
    let partial_sums = unsafe {
        try_build::<u8>(sizes, dtype, (units, problem.cost(units)), |units, out| {
            let (out, stage) = (Tile::contiguous(out.at(0), dtype, 9 * channels), regions.stage()?);
            let weight_stage = workspace(&[9 * LANES, LANES], DType::F32)?;
            let mut inputs = Domain::new([regions.block_area(), max_channels], LANES)?;
            let mut gradients = Domain::new([regions.block_area(), max_filters], packing.width::<f32>())?;
            let sums = Domain::new([max_channels, max_filters], max_filters + LANES)?;
            let (mut far, mut to_prefetch) = (Vec::new(), Vec::new());
            for unit in units {
                let (part, [own_channels, own_filters]) = (unit / grid.parts(), grid.part(unit % grid.parts()));
                let shares = pieces(own_channels, max_channels).flat_map(|channels| {
                    pieces(own_filters.clone(), max_filters).map(move |filters| (channels.clone(), filters))
                });
                for (own_channels, own_filters) in shares {
                    let mut blocks = regions.blocks(split_range(regions.count(), part, parts)).enumerate().peekable();
                    while let Some((number, block)) = blocks.next() {
                        (inputs.panel[0], gradients.panel[0]) = (block.tiles, block.tiles);
                        block.load::<Input, 4>((images[0], own_channels.clone(), shift), &stage, &inputs);
                        block.load::<OutputGradient, 2>((images[1], own_filters.clone(), [0, 0]), &stage, &gradients);
                        far.clear();
                        if let Some((_, next)) = blocks.peek() {
                            next.list_bursts((images[0], own_channels.clone()), &mut far);
                            next.list_bursts((images[1], own_filters.clone()), &mut far);
                        }
                        let mut far = far.chunks(far.len().div_ceil(POINTS).max(1));
                        for point in 0..POINTS {
                            to_prefetch.clear();
                            gradients.list_bursts((point + 1) % POINTS, 0, own_filters.len(), &mut to_prefetch);
                            to_prefetch.extend(far.next().unwrap_or_default());
                            packing.multiply(&MacroKernel {
                                rows: own_channels.len(),
                                depth: block.tiles,
                                columns: own_filters.len(),
                                left: TransposedPanels { start: inputs.at(point, [0, 0]), rows: block.tiles },
                                right: gradients.at(point, [0, 0]),
                                out: sums.at(point, [0, 0]),
                                out_stride: sums.panel[1],
                                accumulates: number > 0,
                                to_prefetch: &to_prefetch,
                            });
                        }
                    }
                    let out = out.row(part * filters + own_filters.start);
                    if !store(problem, &sums, (own_channels, own_filters.len()), &weight_stage, out) {
                        is_finite.store(false, Ordering::Relaxed);
                    }
                }
            }
            Ok(())
        })?
    };
    let total = || sum_of_parts(&partial_sums)?.cast(x.dtype())?.reshape(problem.weight_sizes());
    is_finite.into_inner().then(total).transpose()
}

/// Transforms `sums` into `out`, which is filters by taps. The `channels` are numbered through the slices. Returns
/// whether the results are all finite.
///
/// # Safety
/// `sums` holds that many channels and filters, `out` has room for them, and `stage` for [`LANES`] of each.
#[on_demand(unoptimized)]
unsafe fn store(
    problem: &Problem<'_>,
    sums: &Domain,
    (channels, filters): (Range<usize>, usize),
    stage: &Array,
    out: Tile,
) -> bool {
    let staged = Squares {
        start: stage.start().cast(),
        strides: [3, 1].map(|taps| taps * LANES as isize),
        steps: [0, 9 * LANES],
    };
    let (by_filters, mut is_finite) = (Tile::contiguous(stage.start(), DType::F32, LANES).transposed(), true);
    // In a filter of several slices, those of one channel lie together.
    let (slices, run) = (problem.slices.taps, if problem.slices.taps == 1 { LANES } else { 1 });
    for row in (0..channels.len()).step_by(LANES) {
        let (slice, channel) = ((channels.start + row) / problem.channels, (channels.start + row) % problem.channels);
        for filter in (0..filters).step_by(LANES) {
            // SAFETY: the caller's promise.
            unsafe {
                is_finite &= WeightGradient::apply(sums.squares([row, filter], 0), staged, [1, LANES]);
                for lane in (0..LANES).step_by(run) {
                    let to = out.at([filter, 9 * ((channel + lane) * slices + slice)]);
                    repack(by_filters.at([0, 9 * lane]), to, [LANES, 9 * run]);
                }
            }
        }
    }
    is_finite
}
