//! Converts between a padded batch of sequences and the packed form that a [`Recurrence`](crate::device::Recurrence) reads.

use std::sync::Arc;

use crate::{
    Device, DynTensor, Result,
    error::{ensure, try_with_capacity},
};
use tenshape_macros::on_demand;

pub(super) struct Packing {
    batch: usize,
    /// That of the padded sequences.
    length: usize,
    /// The first packed row of each time step, and then the number of rows.
    pub(super) starts: Arc<[usize]>,
    /// `None` if no sequence is padded, so that packing is a transposition.
    indices: Option<Indices>,
}

struct Indices {
    /// For each packed row, its row in the padded batch.
    rows: DynTensor,
    /// The sequences, with the longest first.
    order: DynTensor,
    /// The place of each sequence in that order.
    ranks: DynTensor,
}

#[on_demand]
impl Packing {
    pub(super) fn new([batch, length]: [usize; 2], lengths: Option<&[usize]>, device: Device) -> Result<Self> {
        ensure!(length > 0, Shape, "the sequence has no steps");
        let given = lengths.map_or(batch, <[usize]>::len);
        ensure!(given == batch, Shape, "there are {given} lengths for a batch of {batch}");
        let (lengths, mut starts) = (lengths.unwrap_or_default(), try_with_capacity(length.saturating_add(1))?);
        for (sequence, &own) in lengths.iter().enumerate() {
            ensure!(
                (1..=length).contains(&own),
                Value,
                "the length of sequence {sequence} is {own}, not from 1 to {length}"
            );
        }
        if lengths.iter().all(|&own| own == length) {
            starts.extend((0..=length).map(|time| time * batch));
            return Ok(Self { batch, length, starts: starts.into(), indices: None });
        }

        // A counting sort: `longer[time]` is the number of sequences that have that time step.
        let mut longer = vec![0; length + 1];
        lengths.iter().for_each(|&own| longer[own - 1] += 1);
        (1..length).rev().for_each(|time| longer[time - 1] += longer[time]);
        starts.push(0);
        for time in (0..length).take_while(|&time| longer[time] > 0) {
            starts.push(starts[time] + longer[time]);
        }
        let (mut rows, mut order, mut ranks) = (vec![0; starts[starts.len() - 1]], vec![0; batch], vec![0; batch]);
        for (sequence, &own) in lengths.iter().enumerate() {
            let rank = longer[own];
            longer[own] += 1;
            (order[rank], ranks[sequence]) = (sequence as i64, rank as i64);
            (0..own).for_each(|time| rows[starts[time] + rank] = (sequence * length + time) as i64);
        }
        let index = |positions: &[i64]| DynTensor::from_slice(positions, &[positions.len()])?.to(device);
        let indices = Indices { rows: index(&rows)?, order: index(&order)?, ranks: index(&ranks)? };
        Ok(Self { batch, length, starts: starts.into(), indices: Some(indices) })
    }

    /// From `[batch, length, features]` to `[rows, features]`.
    pub(super) fn pack(&self, padded: &DynTensor) -> Result<DynTensor> {
        match &self.indices {
            None => padded.transpose(0, 1)?.flatten(0, 1),
            Some(Indices { rows, .. }) => padded.flatten(0, 1)?.index_select(0, rows),
        }
    }

    /// The reverse of [`pack`](Self::pack), which pads with zeros.
    pub(super) fn unpack(&self, packed: &DynTensor) -> Result<DynTensor> {
        let (batch, length) = (self.batch.cast_signed(), self.length.cast_signed());
        let Some(Indices { rows, .. }) = &self.indices else {
            return packed.unflatten(0, &[length, batch])?.transpose(0, 1)?.contiguous();
        };
        let mut padded = packed.new_zeros(&[self.batch * self.length, packed.size()[1]])?;
        padded.index_add_(0, rows, packed)?;
        padded.unflatten(0, &[batch, length])
    }

    /// Puts the sequences of a state, which is `[layers, batch, hidden]`, in the packed order.
    pub(super) fn sort(&self, state: &DynTensor) -> Result<DynTensor> {
        self.indices.as_ref().map_or(Ok(state.alias()), |indices| state.index_select(1, &indices.order))
    }

    /// The reverse of [`sort`](Self::sort).
    pub(super) fn unsort(&self, state: DynTensor) -> Result<DynTensor> {
        if let Some(indices) = &self.indices { state.index_select(1, &indices.ranks) } else { Ok(state) }
    }
}
