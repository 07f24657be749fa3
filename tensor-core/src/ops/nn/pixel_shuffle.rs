//! Moving channels into space and back, which is one copy of a permuted view.

use crate::{
    dyn_tensor::{DynTensor, in_op},
    error::{Result, ensure},
    layout::{MemoryFormat, Sizes, checked_sizes},
};
use tenshape_macros::on_demand;

#[on_demand]
impl DynTensor {
    /// Turns `[.., channels * r * r, height, width]` into `[.., channels, height * r, width * r]`, where `r` is the
    /// `upscale_factor`.
    pub fn pixel_shuffle(&self, upscale_factor: usize) -> Result<Self> {
        in_op("pixel_shuffle", &[self], || {
            let (r, [channels, height, width]) = (upscale_factor, self.check_shuffled(upscale_factor)?);
            ensure!(channels.is_multiple_of(r * r), Shape, "{channels} channels do not divide by {r} * {r}");
            let image = [channels / (r * r), height.saturating_mul(r), width.saturating_mul(r)];
            let shuffled = self.rearranged([image[0], r, r, height, width], [&[1], &[4, 2], &[5, 3]], image)?;
            Ok(shuffled.with_grad_fn("PixelShuffleBackward0"))
        })
    }

    /// The inverse of [`pixel_shuffle`](Self::pixel_shuffle).
    pub fn pixel_unshuffle(&self, downscale_factor: usize) -> Result<Self> {
        in_op("pixel_unshuffle", &[self], || {
            let (r, [channels, height, width]) = (downscale_factor, self.check_shuffled(downscale_factor)?);
            let divides = height.is_multiple_of(r) && width.is_multiple_of(r);
            ensure!(divides, Shape, "the height {height} and the width {width} must divide by {r}");
            let image = [channels.saturating_mul(r * r), height / r, width / r];
            let unshuffled = self.rearranged([channels, image[1], r, image[2], r], [&[1, 3, 5], &[2], &[4]], image)?;
            Ok(unshuffled.with_grad_fn("PixelUnshuffleBackward0"))
        })
    }

    /// Returns the channels, the height and the width.
    fn check_shuffled(&self, factor: usize) -> Result<[usize; 3]> {
        ensure!(self.ndim() >= 3, Shape, "the input must have at least 3 dims, not {}", self.ndim());
        let is_valid = factor > 0 && factor.checked_mul(factor).is_some();
        ensure!(is_valid, Value, "the factor must be above 0, and its square must not overflow, unlike {factor}");
        Ok(*self.size().last_chunk().expect("three dims"))
    }

    /// Views this as `[batch, parts..]`, and joins the axes in each of `groups` into the channels, the height and the
    /// width of the new `image`. A channels-last batch stays so.
    fn rearranged(
        &self,
        parts: [usize; 5],
        [channels, down, across]: [&[usize]; 3],
        image: [usize; 3],
    ) -> Result<Self> {
        let leading = &self.size()[..self.ndim() - 3];
        let sizes = checked_sizes(&[leading, &image].concat())?;
        if self.numel() == 0 {
            return self.reshape_to(sizes);
        }
        let split = self.reshape_to(checked_sizes(&[&[leading.iter().product()], &parts[..]].concat())?)?;
        let ordered = |groups: [&[usize]; 4]| split.permute_axes(Sizes::from_iter(groups.concat()));
        if self.ndim() == 4 && MemoryFormat::of(self.array.layout()) == MemoryFormat::ChannelsLast {
            let in_memory = Sizes::from_iter([sizes[0], sizes[2], sizes[3], sizes[1]]);
            return ordered([&[0], down, across, channels])?.reshape_to(in_memory)?.permute(&[0, 3, 1, 2]);
        }
        ordered([&[0], channels, down, across])?.reshape_to(sizes)
    }
}
