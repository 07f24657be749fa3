//! One launch that visits each element of a shape: it reads arrays, computes values, and stores or folds them.

use super::{
    PACK_BYTES,
    launch::{Launch, source},
    output,
    print::{Port, Value, Visit},
    team::Team,
    walk::Walk,
};
use crate::{
    device::{Array, Input, Reduction, cuda::runtime::Gpu},
    dtype::DType,
    error::Result,
    layout::{AxisSet, Layout, Sizes, Strides},
    scalar::Primitive,
};
use smallvec::SmallVec;

/// Below this many elements a launch takes longer than its work, so a kernel that is compiled already serves best.
const WORTH_SPECIALIZING: usize = 4096;

pub(super) struct Pass<'a> {
    gpu: &'a Gpu,
    /// The shape, and the order to visit it in.
    order: &'a Layout,
    visit: Visit,
    /// The address and strides of each port.
    places: SmallVec<[(u64, Strides); 4]>,
    numbers: SmallVec<[u64; 4]>,
}

/// What to fold, and where the totals go.
pub(super) struct Fold<'a> {
    pub(super) reduction: Reduction,
    pub(super) axes: AxisSet,
    /// Values of one type.
    pub(super) terms: &'a [usize],
    /// For each term, a contiguous array over the other axes. They have one dtype.
    pub(super) results: &'a [Array],
    pub(super) divisor: usize,
}

impl<'a> Pass<'a> {
    pub(super) fn over(gpu: &'a Gpu, order: &'a Layout) -> Self {
        Self { gpu, order, visit: Visit::default(), places: SmallVec::new(), numbers: SmallVec::new() }
    }

    pub(super) fn push(&mut self, value: Value, dtype: DType) -> usize {
        self.visit.values.push((value, dtype));
        self.visit.values.len() - 1
    }

    /// The value of `input`, broadcast, as `dtype`.
    pub(super) fn read(&mut self, input: Input<'_>, dtype: DType) -> usize {
        let number = match input {
            Input::Array(array) => return self.read_stored_as(array, array.dtype(), dtype),
            Input::Scalar(number) => number.cast(dtype),
        };
        let word = if dtype.is_floating_point() { number.to::<f64>().to_bits() } else { number.to::<i64>() as u64 };
        self.numbers.push(word);
        self.push(Value::Number, dtype)
    }

    /// As [`read`](Self::read), taking the array's bits for those of a `stored`.
    pub(super) fn read_stored_as(&mut self, array: &Array, stored: DType, dtype: DType) -> usize {
        self.open(
            array.start().addr() as u64,
            array.layout(),
            Port { dtype: stored, stored: None, is_repeated: false },
        );
        self.push(Value::Port(self.places.len() - 1), dtype)
    }

    pub(super) fn apply(&mut self, primitive: Primitive, values: &[usize]) -> usize {
        self.push(Value::Primitive(primitive, values.iter().copied().collect()), self.visit.values[values[0]].1)
    }

    pub(super) fn store(&mut self, value: usize, out: &Array) {
        self.store_in(value, out, out.layout(), out.dtype());
    }

    /// Writes `value` as `dtype` to the view `window` of `out`.
    pub(super) fn store_in(&mut self, value: usize, out: &Array, window: &Layout, dtype: DType) {
        self.open(out.address_to_write(window), window, Port { dtype, stored: Some(value), is_repeated: false });
    }

    fn open(&mut self, address: u64, layout: &Layout, port: Port) {
        self.places.push((address, layout.strides_for(self.order.sizes())));
        self.visit.ports.push(port);
    }

    /// # Safety
    /// No store reaches an element twice, or one that anything else uses but a read of the very same layout.
    pub(super) unsafe fn run(mut self) -> Result<()> {
        let count = self.order.numel();
        if count == 0 {
            return Ok(());
        }
        let mut walk = self.walk(self.order.sizes(), None);
        let is_flat = walk.rank() == 1 && (0..walk.arrays()).all(|port| walk.strides(port).eq([1]));
        let width = if is_flat || count >= WORTH_SPECIALIZING { self.vectorize(&walk, None, true) } else { 1 };
        if width > 1 {
            walk.specialize();
        }
        let mut launch = Launch::new(self.gpu, source!("walk.cuh" => "map.cu"));
        launch.constant("WIDTH", width).constant("HAS_TAIL", width > 1 && walk.rank() == 1);
        launch.count("count", count).walks(&[("walk", &walk)]);
        // SAFETY: the caller's promise.
        unsafe { self.finish(&mut launch).run_threads(count.div_ceil(width)) }
    }

    /// As [`run`](Self::run), over a shape that is not empty, and it also folds.
    pub(super) unsafe fn fold(mut self, Fold { reduction, axes, terms, results, divisor }: Fold<'_>) -> Result<()> {
        let (sizes, total) = (self.order.sizes(), self.visit.values[terms[0]].1);
        let kept_sizes = axes.reduce(sizes, true);
        let folded_sizes: Sizes = sizes.iter().zip(kept_sizes).map(|(size, kept)| size / kept).collect();
        let result_strides = *Layout::contiguous(kept_sizes).strides();
        let mut kept = self.walk(&kept_sizes, Some(result_strides));
        let mut folded = self.walk(&folded_sizes, Some(result_strides.iter().map(|_| 0).collect()));
        let (lines, length) = (kept.count(), folded.count());

        let innermost = self.order.memory_order().into_iter().rfind(|&axis| sizes[axis] > 1);
        let is_across = innermost.is_some_and(|axis| !axes.contains(axis));
        let width = match is_across {
            _ if self.order.numel() < WORTH_SPECIALIZING => 1,
            true => self.vectorize(&kept, Some(&folded), false),
            false => self.vectorize(&folded, Some(&kept), true),
        };
        if self.order.numel() >= WORTH_SPECIALIZING {
            kept.specialize();
            folded.specialize();
        }
        let lines_each = if is_across { width } else { 1 };
        let (teams, steps) = (lines / lines_each, length.div_ceil(width / lines_each));
        let team = if is_across { Team::across(teams, steps) } else { Team::along(steps) };
        let (tiles, chunks) = (team.blocks(teams), team.chunks(teams, steps));
        let partials = (chunks > 1).then(|| output(self.gpu, &[chunks, terms.len(), lines], total)).transpose()?;

        let fold = match reduction {
            Reduction::Sum => "Sum",
            Reduction::Product => "Product",
            Reduction::Max => "Max",
            Reduction::Min => "Min",
        };
        let mut launch = Launch::new(self.gpu, source!("walk.cuh", "team.cuh" => "fold.cu"));
        launch.alias("Fold", fold).element("Total", total).element("Result", results[0].dtype());
        launch.constant("TOTALS", terms.len()).constant("PORTS", self.places.len());
        launch.constant("WIDTH", width).constant("LINES", lines_each);
        launch.constant("HAS_TAIL", width > lines_each && folded.rank() == 1);
        launch.count("lines", lines).count("length", length).walks(&[("kept", &kept), ("folded", &folded)]);
        launch.team(team).count("tiles", tiles).count("chunks", chunks).float("divisor", divisor as f64);
        launch.output_as("partials", partials.as_ref(), total).field("tickets", "u32*", &[self.gpu.tickets()]);
        launch.outputs("results", results);
        self.visit.terms.extend_from_slice(terms);
        // SAFETY: the caller's promise, and each line's total has its own place in the results and the partials.
        unsafe { self.finish(&mut launch).run(tiles * chunks) }
    }

    fn walk(&self, sizes: &[usize], last: Option<Strides>) -> Walk {
        Walk::new(sizes, self.order.strides(), self.places.iter().map(|&(_, strides)| strides).chain(last))
    }

    /// How many elements along the innermost axis of `inner` to take at once. It marks the ports that repeat there.
    fn vectorize(&mut self, inner: &Walk, outer: Option<&Walk>, may_have_tail: bool) -> usize {
        /// More lanes would use too many registers.
        const WIDEST: usize = 8;
        let step = |port: usize| inner.strides(port).next().expect("a walk has an axis");
        let moving = || (0..self.places.len()).filter(|&port| step(port) != 0);
        let itemsize = |port: usize| self.visit.ports[port].dtype.itemsize();
        let width = moving().map(|port| PACK_BYTES / itemsize(port)).fold(WIDEST, usize::min);
        let is_aligned = |port: usize| {
            let mut others = inner.strides(port).skip(1).chain(outer.into_iter().flat_map(|walk| walk.strides(port)));
            let starts_a_pack = (self.places[port].0 as usize).is_multiple_of(width * itemsize(port));
            step(port) == 1 && starts_a_pack && others.all(|stride| stride % width as isize == 0)
        };
        let divides = inner.sizes().next().is_some_and(|size| size.is_multiple_of(width));
        if !(divides || (may_have_tail && inner.rank() == 1)) || !moving().all(is_aligned) {
            return 1;
        }
        self.visit.ports.iter_mut().enumerate().for_each(|(number, port)| port.is_repeated = step(number) == 0);
        width
    }

    fn finish<'l, 'g>(self, launch: &'l mut Launch<'g>) -> &'l mut Launch<'g> {
        launch.visiting(self.visit, self.places.iter().map(|&(address, _)| address).chain(self.numbers))
    }
}
