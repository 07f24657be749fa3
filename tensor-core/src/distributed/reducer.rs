//! Averages gradients over the ranks, in buckets, while the backward pass that makes them still runs.
//!
//! The ranks' graphs may differ. So each pass begins with a plan that all share: which parameters any rank will reach,
//! and in what order. A rank gives zeros for a parameter that it does not reach. The plan depends only on the graphs,
//! so a resumed run fills the same buckets, and adds in the same order.
//!
//! What travels is a parameter's whole gradient, with that of earlier passes. That serves `no_sync`, and averaging what
//! was averaged before changes nothing.

use super::{
    World,
    agreement::Proposal,
    buckets::{Bucket, MAX_BUCKET_BYTES},
    transfer::{InFlight, Series, Transfer, reduced_as},
    watched::Watched,
};
use crate::{
    DynTensor,
    autograd::{GradOptions, HookedPass, LeafHandle, Tick},
    collective::{Collective, ReduceOp},
    device::Array,
    error::{Result, ensure, error},
    no_grad,
    profiler::{self, Kind},
};
use std::{collections::BTreeMap, mem, sync::Arc};

/// A small model has smaller buckets, so that most of its gradients still travel during backward.
const MIN_BUCKETS: usize = 4;
const MIN_BUCKET_BYTES: usize = 1 << 20;

/// In a plan, the turn of a parameter that has nothing to average. The others count from 1.
const NEVER: i64 = 0;
/// The turn of a local gradient that this pass adds nothing to.
const LAST: i64 = i64::MAX;

/// The hook of every backward pass.
pub(super) fn begin_backward(leaves: &[LeafHandle], options: GradOptions) -> Result<Option<Box<dyn HookedPass>>> {
    let mut watched = Watched::all();
    watched.retain(|watched| !watched.is_paused());
    let Some(mut pass) = Reduction::new(watched) else { return Ok(None) };
    if !leaves.iter().any(|leaf| pass.takes(leaf)) {
        return Ok(None);
    }
    ensure!(
        !options.create_graph,
        Autograd,
        "an average over the ranks cannot be differentiated; for a gradient with a graph, use `autograd::grad_using`"
    );
    pass.plan("a backward pass", leaves)?;
    Ok(Some(Box::new(pass)))
}

/// Averages the gradients that no backward pass has, such as those from `set_grad`.
pub(super) fn average_local_gradients() -> Result<()> {
    let Some(mut pass) = Reduction::new(Watched::all()) else { return Ok(()) };
    pass.plan("an optimiser's step", &[])?;
    pass.finish().map(|()| pass.commit())
}

struct Parameter {
    watched: Arc<Watched>,
    /// Whether this rank's backward pass has yet to complete it.
    is_awaited: bool,
    /// This pass's own gradient until it is packed, and in the end the average.
    gradient: Option<DynTensor>,
    /// The age of the stored gradient when it was packed.
    packed_at: Tick,
}

struct Reduction {
    world: World,
    parameters: Vec<Parameter>,
    /// Positions in `parameters`, by the key of the leaf.
    positions: BTreeMap<u64, usize>,
    buckets: Vec<Bucket>,
    /// One for each of the first buckets.
    sent: Vec<InFlight>,
    series: Series,
}

impl Reduction {
    /// `None` if nothing is watched.
    fn new(watched: Vec<Arc<Watched>>) -> Option<Self> {
        let (world, mut positions) = (watched.first()?.world.clone(), BTreeMap::new());
        positions.extend(watched.iter().map(|watched| watched.leaf.key()).zip(0..));
        let parameter = |watched| Parameter { watched, is_awaited: false, gradient: None, packed_at: Tick::default() };
        let parameters = watched.into_iter().map(parameter).collect();
        Some(Self { world, parameters, positions, buckets: Vec::new(), sent: Vec::new(), series: Series::default() })
    }

    /// Agrees on the buckets. `leaves` are in the order in which this rank will complete them.
    fn plan(&mut self, call: &str, leaves: &[LeafHandle]) -> Result<()> {
        let (mut description, mut turns) = (format!("{call}\n{} parameters", self.parameters.len()), Vec::new());
        for Parameter { watched, .. } in &self.parameters {
            turns.push(if watched.has_local_gradient() { LAST } else { NEVER });
            if !watched.leaf.wants_grad() {
                description += &format!("\n{:?} is frozen", watched.name);
            }
        }
        for (&position, turn) in leaves.iter().filter_map(|leaf| self.positions.get(&leaf.key())).zip(1..) {
            (turns[position], self.parameters[position].is_awaited) = (turn, true);
        }
        let turns = self.world.agree(Proposal::new(description).with_maxima_of(turns))?;

        let mut order = Vec::from_iter(turns.into_iter().zip(0..).filter(|&(turn, _)| turn != NEVER));
        order.sort_unstable();
        let members = Vec::from_iter(order.into_iter().map(|(_, position): (_, usize)| {
            let watched = &self.parameters[position].watched;
            (position, &watched.name[..], watched.leaf.metadata())
        }));
        let bytes = members.iter().map(|(.., (sizes, dtype, _))| sizes.iter().product::<usize>() * dtype.itemsize());
        self.buckets =
            Bucket::fill(&members, (bytes.sum::<usize>() / MIN_BUCKETS).clamp(MIN_BUCKET_BYTES, MAX_BUCKET_BYTES));
        Ok(())
    }

    /// Sends the buckets that are complete, in the order of the plan.
    fn send_complete_buckets(&mut self) {
        while let Some(bucket) = self.buckets.get(self.sent.len())
            && !bucket.numbers().any(|position| self.parameters[position].is_awaited)
        {
            let _profiled = profiler::enter(Kind::Op, "send gradients");
            let mut has_gradient = Vec::new();
            let flat = bucket.pack(reduced_as(bucket.dtype, bucket.device), &mut |position| {
                self.parameters[position].take_total().inspect(|total| has_gradient.push(total.is_some().into()))
            });
            // SAFETY: the flat array is new.
            let transfer = flat.map(|flat| unsafe { Transfer::new(Collective::AllReduce(ReduceOp::Avg), None, flat) });
            let proposal = Proposal::new(self.next_call() + &bucket.description).with_maxima_of(has_gradient);
            self.sent.push(self.world.start(&self.series, proposal, transfer));
        }
    }

    fn next_call(&self) -> String {
        format!("averaging the gradients of bucket {} of {}", self.sent.len() + 1, self.buckets.len())
    }
}

impl Parameter {
    /// The sum of the stored gradient and this pass's. The stored one stays as it is, in case the pass fails.
    fn take_total(&mut self) -> Result<Option<Array>> {
        self.packed_at = self.watched.leaf.gradient_at();
        Ok(match (self.gradient.take(), self.watched.leaf.gradient()) {
            (Some(new), Some(stored)) => Some(no_grad(|| new + &stored)?.array),
            (new, stored) => new.or(stored).map(|only| only.array),
        })
    }
}

impl HookedPass for Reduction {
    fn takes(&self, leaf: &LeafHandle) -> bool {
        self.positions.contains_key(&leaf.key())
    }

    fn complete(&mut self, leaf: &LeafHandle, gradient: Option<DynTensor>) {
        let parameter = &mut self.parameters[self.positions[&leaf.key()]];
        (parameter.gradient, parameter.is_awaited) = (gradient, false);
        self.send_complete_buckets();
    }

    fn finish(&mut self) -> Result<()> {
        self.send_complete_buckets();
        let _profiled = profiler::enter(Kind::Op, "receive gradients");
        for (bucket, in_flight) in mem::take(&mut self.buckets).into_iter().zip(mem::take(&mut self.sent)) {
            let (flat, has_gradient) = in_flight.wait()?;
            for ((position, sum), _) in bucket.unpack(&flat).zip(has_gradient).filter(|&(_, anywhere)| anywhere != 0) {
                let Parameter { watched, gradient, packed_at, .. } = &mut self.parameters[position];
                ensure!(
                    watched.leaf.gradient_at() == *packed_at,
                    Autograd,
                    "another backward pass reached {:?} while this one was averaging it; to recompute a part of the \
                     model, use `nn::checkpoint`",
                    watched.name
                );
                let mut average = self.world.finish_reduction(sum, ReduceOp::Avg, bucket.dtype)?;
                // A view would keep the whole bucket alive.
                average.make_writable()?;
                *gradient = Some(DynTensor::untracked(average));
            }
        }
        Ok(())
    }

    fn commit(&mut self) {
        for Parameter { watched, gradient, .. } in &mut self.parameters {
            gradient.take().into_iter().for_each(|average| watched.store_average(average));
        }
    }
}

/// If the backward pass has failed on this rank, the others must not wait for its buckets.
impl Drop for Reduction {
    fn drop(&mut self) {
        if self.sent.len() < self.buckets.len() {
            let cause = Err::<(), _>(error!(Autograd, "the backward pass stopped before it"));
            self.world.propose(&self.series, Proposal::new(self.next_call()), cause, |_, ()| Ok(()));
        }
    }
}
