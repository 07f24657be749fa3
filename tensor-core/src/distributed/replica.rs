//! This rank's copy of a model, and what keeps it equal to the others.

use super::{World, agreement::Proposal, transfer::describe_tensor};
use crate::{
    DynTensor, Generator,
    error::Result,
    nn::{
        Part,
        part::{FoundMut, walk_mut},
    },
};

/// A model's tensors, by name.
#[derive(Default)]
pub(super) struct Replica<'a> {
    pub(super) parameters: Vec<(String, &'a mut DynTensor)>,
    /// Those that a checkpoint holds.
    pub(super) saved_buffers: Vec<(String, &'a mut DynTensor)>,
    pub(super) other_buffers: Vec<(String, &'a mut DynTensor)>,
}

impl<'a> Replica<'a> {
    pub(super) fn of(model: &'a mut dyn Part) -> Result<Self> {
        let mut replica = Self::default();
        walk_mut(model, |name, found| match found {
            FoundMut::Parameter(parameter, _) => replica.parameters.push((name.into(), parameter)),
            FoundMut::Buffer(state) if state.is_saved() => replica.saved_buffers.push((name.into(), state.get_mut())),
            FoundMut::Buffer(state) => replica.other_buffers.push((name.into(), state.get_mut())),
            FoundMut::Training(_) => {}
        })?;
        Ok(replica)
    }

    /// A line for each tensor.
    pub(super) fn describe(&self) -> String {
        let tensors = self.parameters.iter().chain(&self.saved_buffers).chain(&self.other_buffers);
        String::from_iter(tensors.map(|(name, tensor)| {
            let role = if tensor.requires_grad() { "" } else { ", and does not learn" };
            format!("\n{name:?} is {}{role}", describe_tensor(tensor))
        }))
    }
}

impl World {
    /// Agrees on `description`, and gives this thread a random stream that no other rank has.
    ///
    /// All the streams follow from rank 0's seed and one position, so any rank's checkpoint restores them all. The
    /// position is the furthest that a rank has reached, so that none repeats a draw.
    pub(super) fn agree_and_split_generator(&self, description: String) -> Result<()> {
        let [seed, position] = Generator::peek().state().map(u64::cast_signed);
        let own = vec![if self.rank() == 0 { seed } else { i64::MIN }, position];
        let agreed = self.agree(Proposal::new(description).with_maxima_of(own))?;
        if self.size() > 1 {
            let [seed, position] = [agreed[0], agreed[1]].map(i64::cast_unsigned);
            Generator::from_state([seed ^ self.seed_mask(), position]).make_current();
        }
        Ok(())
    }

    /// The bits in which this rank's seed differs from rank 0's. Seeded streams are part of the API, so it must never
    /// change.
    pub(super) fn seed_mask(&self) -> u64 {
        (self.rank() as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15)
    }
}
