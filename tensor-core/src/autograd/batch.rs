//! How an op runs on inputs that `vmap` has batched: once for each example, or by a rule that needs only one call.

use super::{
    Arg, Op, Outputs,
    levels::{add_levels, check_active},
    mode::set_grad_enabled,
};
use crate::{
    device::{Array, Level, Offer, count_examples, suspend_fast_paths},
    dyn_tensor::DynTensor,
    error::{Result, ensure},
    layout::{Layout, MAX_RANK, Sizes},
};

/// The hidden axes of all the inputs of one op. Nothing is recorded while it lives.
///
/// Each rule calls the op on plain tensors, and batches its results along all those axes. It declines if the tensors
/// would have too many axes.
pub(crate) struct Batch {
    levels: Vec<Level>,
    was_grad_enabled: bool,
    was_suspended: bool,
}

/// An op as a trait object, so that the rules are compiled once and not for every op.
pub(crate) trait Batchable<Out> {
    /// The fast path or else the default, on inputs that are not batched.
    fn run_plain(&mut self, inputs: &mut [Arg<'_>]) -> Result<Out>;

    fn run_rule(&mut self, batch: &Batch, inputs: &mut [Arg<'_>]) -> Offer<Out>;
}

impl<O: Op<Out>, Out: Outputs> Batchable<Out> for O {
    fn run_plain(&mut self, inputs: &mut [Arg<'_>]) -> Result<Out> {
        match self.fast_path(inputs)? {
            Some(arrays) => Ok(arrays),
            None => self.forward(inputs),
        }
    }

    fn run_rule(&mut self, batch: &Batch, inputs: &mut [Arg<'_>]) -> Offer<Out> {
        if O::IS_COMPOSED { self.forward(inputs).map(Some) } else { self.batched(batch, inputs) }
    }
}

/// A forward pass on plain tensors.
pub(crate) type Call<'a> = &'a mut dyn FnMut(&mut [Arg<'_>]) -> Result<Vec<Array>>;

fn call_of<Out: Outputs>(op: &mut dyn Batchable<Out>) -> impl FnMut(&mut [Arg<'_>]) -> Result<Vec<Array>> {
    |inputs| Ok(op.run_plain(inputs)?.into_arrays())
}

/// Runs `op` by its rule, or else once for each example, which is right for any op.
#[cold]
#[inline(never)]
pub(super) fn run_batched<Out: Outputs>(op: &mut dyn Batchable<Out>, inputs: &mut [Arg<'_>]) -> Result<Out> {
    let batch = Batch::of(inputs)?;
    match op.run_rule(&batch, inputs)? {
        Some(arrays) => Ok(arrays),
        None => batch.call_for_each(inputs, &mut call_of(op)).map(Out::from_arrays),
    }
}

impl Batch {
    fn of(inputs: &[Arg<'_>]) -> Result<Self> {
        let mut levels = Vec::new();
        inputs.iter().filter_map(Arg::tensor).for_each(|x| add_levels(&mut levels, x.array.levels()));
        check_active(&levels)?;
        Ok(Self { levels, was_grad_enabled: set_grad_enabled(false), was_suspended: suspend_fast_paths(false) })
    }

    /// The number of hidden axes.
    #[inline]
    pub(crate) fn rank(&self) -> usize {
        self.levels.len()
    }

    /// The number of examples.
    #[inline]
    pub(crate) fn count(&self) -> usize {
        count_examples(&self.levels)
    }

    /// Whether every input stays within the limit on the rank, with the hidden axes.
    pub(crate) fn fits(&self, inputs: &[Arg<'_>]) -> bool {
        self.rank() + highest_rank(inputs) <= MAX_RANK
    }

    /// The sizes of the hidden axes, then 1s, then `sizes`: what [`broadcast`](Self::broadcast) makes of them.
    pub(crate) fn in_front_of(&self, sizes: &[usize], inputs: &[Arg<'_>]) -> Sizes {
        let mut all = padded(sizes, self.rank() + highest_rank(inputs));
        all.iter_mut().zip(&self.levels).for_each(|(size, level)| *size = level.size);
        all
    }

    /// For an op that takes any leading axes: the hidden ones go in front of every input.
    #[inline(never)]
    pub(crate) fn leading<Out: Outputs>(&self, op: &mut dyn Batchable<Out>, inputs: &mut [Arg<'_>]) -> Offer<Out> {
        Ok(self.call_with_leading(inputs, false, &mut call_of(op))?.map(Out::from_arrays))
    }

    /// As [`leading`](Self::leading), for inputs that broadcast. They get one rank first.
    #[inline(never)]
    pub(crate) fn broadcast<Out: Outputs>(&self, op: &mut dyn Batchable<Out>, inputs: &mut [Arg<'_>]) -> Offer<Out> {
        Ok(self.call_with_leading(inputs, true, &mut call_of(op))?.map(Out::from_arrays))
    }

    /// As [`leading`](Self::leading), for an op along one dim of its first input. `dim` finds that in the op.
    #[inline]
    pub(crate) fn along<O: Op>(&self, op: &mut O, dim: fn(&mut O) -> &mut isize, inputs: &mut [Arg<'_>]) -> Offer {
        let (dim, rank) = (dim(op), highest_rank(&inputs[..1]) as isize);
        if rank == 0 {
            return Ok(None);
        }
        // Counted from the end, it is the same dim with and without the hidden ones.
        *dim = dim.rem_euclid(rank) - rank;
        self.leading(op, inputs)
    }

    /// For an op with an axis of samples or of groups: the examples are merged into the given axis of each input, and
    /// split from `result_axis` again. It declines if an input that has no axis in `axes` is batched.
    #[inline(never)]
    pub(crate) fn merged<Out: Outputs>(
        &self,
        op: &mut dyn Batchable<Out>,
        inputs: &mut [Arg<'_>],
        axes: &[Option<usize>],
        result_axis: usize,
    ) -> Offer<Out> {
        Ok(self.call_with_merged(inputs, axes, result_axis, &mut call_of(op))?.map(Out::from_arrays))
    }

    pub(crate) fn call_with_leading(&self, inputs: &mut [Arg<'_>], pads: bool, call: Call<'_>) -> Offer<Vec<Array>> {
        if !self.fits(inputs) {
            return Ok(None);
        }
        let rank = if pads { highest_rank(inputs) } else { 0 };
        let mut plain = convert(inputs, &mut |_, x| match x.sizes().len() < rank {
            true => x.view(|layout| layout.expand(padded(x.sizes(), rank))).reveal(&self.levels),
            false => x.reveal(&self.levels),
        })?;
        let mut donated = Vec::new();
        for (position, input) in inputs.iter_mut().enumerate() {
            if let Arg::Donated(x) = input {
                donated.push((position, x.sizes()));
                if x.array.levels().len() == self.rank() {
                    // The op can reuse the memory only if the plain tensor is its one holder.
                    x.array = Array::from_vec(vec![false], Sizes::new());
                }
            }
        }
        let results = call_on(inputs, &mut plain, call);
        for (position, sizes) in donated {
            let (x, after) = (inputs[position].donated(), plain[position].take().expect("it is a tensor").array);
            if !x.array.shares_buffer(&after) {
                x.array.assign(after.hide(&self.levels).reshape(sizes)?);
            }
        }
        let mut results = results?;
        results.iter_mut().for_each(|result| *result = result.hide(&self.levels));
        Ok(Some(results))
    }

    fn call_with_merged(
        &self,
        inputs: &[Arg<'_>],
        axes: &[Option<usize>],
        result_axis: usize,
        call: Call<'_>,
    ) -> Offer<Vec<Array>> {
        let axis_of = |input: usize| axes.get(input).copied().flatten();
        let is_served = |input: usize| axis_of(input).is_some() || !inputs[input].is_batched();
        if self.count() == 0 || !self.fits(inputs) || !(0..inputs.len()).all(is_served) {
            return Ok(None);
        }
        let mut plain = convert(inputs, &mut |input, x| match axis_of(input) {
            Some(axis) => x.merge_examples(&self.levels, axis),
            None => Ok(x.clone()),
        })?;
        let mut results = call_on(inputs, &mut plain, call)?;
        for result in &mut results {
            *result = result.split_examples(&self.levels, result_axis)?;
        }
        Ok(Some(results))
    }

    fn call_for_each(&self, inputs: &mut [Arg<'_>], call: Call<'_>) -> Result<Vec<Array>> {
        let (levels, count) = (&self.levels[..], self.count());
        // With no example, one of zeros tells the sizes of the results. As indices, those fit any axis but an empty one.
        let has_values = inputs.iter().filter_map(Arg::tensor).all(|x| x.numel() > 0);
        ensure!(count > 0 || has_values, Vmap, "vmap cannot batch this op over no examples, on an empty tensor");
        let mut examples = Vec::new();
        for position in 0..count.max(1) {
            let mut plain = convert(inputs, &mut |_, x| match count {
                0 if x.is_batched() => Array::full(0, *x.sizes(), x.dtype(), x.device()),
                0 => Ok(x.clone()),
                _ => Ok(x.example(levels, position)),
            })?;
            let results = call_on(inputs, &mut plain, call);
            examples.push((results.map_err(|error| error.about(format_args!("example {position} of vmap")))?, plain));
        }
        let stack = |example: &dyn Fn(usize) -> Array| {
            let first = example(0);
            let is_alike = |other: Array| other.sizes() == first.sizes() && other.dtype() == first.dtype();
            let are_alike = (1..count).all(|position| is_alike(example(position)));
            ensure!(are_alike, Vmap, "vmap cannot batch an op whose result has a size that depends on the data");
            Array::from_examples(levels, Layout::contiguous(*first.sizes()), (first.dtype(), first.device()), example)
        };
        // A fast path that declines some examples gives those no auxiliary output, which the op must then do without.
        let mut results = Vec::new();
        while examples.iter().all(|(own, _)| own.len() > results.len()) {
            results.push(stack(&|position| examples[position].0[results.len()].clone())?);
        }
        for (number, input) in inputs.iter_mut().enumerate() {
            let after = |position: usize| examples[position].1[number].as_ref().expect("it is a tensor").array.clone();
            if let Arg::Donated(x) = input
                && (0..examples.len()).any(|position| !x.array.shares_buffer(&after(position)))
            {
                x.array.assign(stack(&after)?);
            }
        }
        Ok(results)
    }
}

impl Drop for Batch {
    fn drop(&mut self) {
        set_grad_enabled(self.was_grad_enabled);
        suspend_fast_paths(self.was_suspended);
    }
}

fn highest_rank(inputs: &[Arg<'_>]) -> usize {
    inputs.iter().filter_map(Arg::tensor).fold(0, |rank, x| rank.max(x.ndim()))
}

/// `sizes`, after as many 1s as give them `rank`.
fn padded(sizes: &[usize], rank: usize) -> Sizes {
    std::iter::repeat_n(1, rank.saturating_sub(sizes.len())).chain(sizes.iter().copied()).collect()
}

/// What `plain` makes of each input that is a tensor, given its position.
fn convert(
    inputs: &[Arg<'_>],
    plain: &mut dyn FnMut(usize, &Array) -> Result<Array>,
) -> Result<Vec<Option<DynTensor>>> {
    let mut tensors = Vec::with_capacity(inputs.len());
    for (position, input) in inputs.iter().enumerate() {
        tensors.push(input.tensor().map(|x| plain(position, &x.array)).transpose()?.map(DynTensor::untracked));
    }
    Ok(tensors)
}

/// Makes the call with the `plain` tensors in the places of those among `inputs`.
fn call_on(inputs: &[Arg<'_>], plain: &mut [Option<DynTensor>], call: Call<'_>) -> Result<Vec<Array>> {
    let mut args = Vec::with_capacity(inputs.len());
    for (input, plain) in inputs.iter().zip(plain) {
        args.push(match (input, plain) {
            (Arg::Donated(_), Some(x)) => Arg::Donated(x),
            (_, Some(x)) => Arg::Borrowed(x),
            (_, None) => Arg::Number(input.number().expect("it is no tensor")),
        });
    }
    call(&mut args)
}
