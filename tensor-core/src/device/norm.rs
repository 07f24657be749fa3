//! What the kernels of layer, RMS, batch and group normalisation are told, and how their operands are laid out.

use super::{Array, Offer};
use crate::{error::Result, layout::Sizes};
use tenshape_macros::on_demand;

/// `(x - mean) / sqrt(variance + eps) * weight + bias`.
#[derive(Clone, Copy)]
pub(crate) struct Norm {
    pub(crate) grouping: Grouping,
    /// If not, the mean is taken to be 0.
    pub(crate) is_centred: bool,
    pub(crate) eps: f64,
    /// Whether the statistics include the [`MOMENTS`](Self::MOMENTS).
    pub(crate) keeps_moments: bool,
}

/// The input of a norm as `[samples, runs, groups, channels, plane]`.
///
/// Each group of each sample has a mean and a variance. Each channel of each group has a weight and a bias.
///
/// | Norm | Input | `samples` | `runs` | `groups` | `channels` | `plane` |
/// |---|---|---|---|---|---|---|
/// | Layer, RMS | `[N, C]` | N | 1 | 1 | C | 1 |
/// | Batch | `[N, C, S]` | 1 | N | C | 1 | S |
/// | Group | `[N, C, S]` | N | 1 | G | C / G | S |
///
/// For a channels-last input, kernels get the grouping of its memory, in which S is a factor of `runs`.
#[derive(Clone, Copy)]
pub(crate) struct Grouping {
    pub(crate) samples: usize,
    pub(crate) runs: usize,
    pub(crate) groups: usize,
    pub(crate) channels: usize,
    pub(crate) plane: usize,
}

#[on_demand(unoptimized)]
impl Grouping {
    /// The number of adjacent elements in each run of a group.
    #[inline]
    pub(crate) fn run_length(self) -> usize {
        self.channels * self.plane
    }

    /// The distance from one run of a group to the next.
    #[inline]
    pub(crate) fn width(self) -> usize {
        self.groups * self.run_length()
    }

    /// The number of elements in a group.
    #[inline]
    pub(crate) fn count(self) -> usize {
        self.runs * self.run_length()
    }

    /// The number of elements in the weight.
    #[inline]
    pub(crate) fn parameters(self) -> usize {
        self.groups * self.channels
    }

    /// Whether to reduce down the columns of `[samples, runs, width]`, since the planes are too short to reduce along.
    pub(crate) fn suits_columns(self) -> bool {
        const LONG_PLANE: usize = 256;
        self.runs > 1 && self.plane < LONG_PLANE.min(2 * self.runs)
    }
}

/// What the gradient of a norm needs, besides the gradient of its result.
#[derive(Clone, Copy)]
pub(crate) struct NormSaved<'a> {
    pub(crate) x: &'a Array,
    pub(crate) weight: Option<&'a Array>,
    pub(crate) statistics: &'a Array,
    pub(crate) wants_parameters: bool,
}

/// The gradient of `x`, and if they are wanted, those of the weight and the bias as the two rows of a matrix.
pub(crate) type NormGradients = (Array, Option<Array>);

type Kernel<'a> = &'a dyn Fn(Norm, &Array, [Option<&Array>; 2]) -> Result<[Array; 2]>;
type GradientKernel<'a> = &'a dyn Fn(Norm, &mut Array, NormSaved<'_>) -> Result<NormGradients>;

#[on_demand(unoptimized)]
impl Norm {
    /// The columns of the statistics that hold the mean and the variance.
    pub(crate) const MOMENTS: [usize; 2] = [4, 5];

    /// The sizes of the statistics, which are a contiguous matrix with a row for each group of each sample.
    ///
    /// They have the dtype that `x` is computed in. The first columns are `unit`, `origin`, `scale` and `shift`, and
    /// the normalised values are `(x * unit + origin) * scale + shift`. So the mean is subtracted in two parts, and a
    /// large one loses no precision. `unit` is 1, unless the squares of the values would overflow or underflow. Then it
    /// is the power of two that [`Rescaling`](crate::scalar::Rescaling) gives.
    #[inline]
    pub(crate) fn statistics(self) -> [usize; 2] {
        [self.grouping.samples * self.grouping.groups, if self.keeps_moments { 6 } else { 4 }]
    }

    /// Runs a kernel that takes a dense `x`, with the grouping of its memory, and a contiguous weight and bias.
    pub(super) fn run(self, x: &Array, [weight, bias]: [Option<&Array>; 2], kernel: Kernel<'_>) -> Offer<[Array; 2]> {
        let (norm, x) = self.in_memory_order(x)?;
        let [weight, bias] = [weight, bias].map(|parameter| parameter.map(Array::contiguous).transpose());
        kernel(norm, &x, [weight?.as_ref(), bias?.as_ref()]).map(Some)
    }

    /// As [`run`](Self::run), for a kernel that also takes `g` with the strides of `x`.
    pub(super) fn run_gradients(
        self,
        g: &mut Array,
        saved: NormSaved<'_>,
        kernel: GradientKernel<'_>,
    ) -> Offer<NormGradients> {
        let ((norm, x), weight) = (self.in_memory_order(saved.x)?, saved.weight.map(Array::contiguous).transpose()?);
        *g = g.with_strides_of(&x)?;
        kernel(norm, g, NormSaved { x: &x, weight: weight.as_ref(), ..saved }).map(Some)
    }

    /// Leaves `x` as it is if it is channels-last, and otherwise makes it contiguous.
    fn in_memory_order(self, x: &Array) -> Result<(Self, Array)> {
        let Grouping { runs, plane, .. } = self.grouping;
        if plane > 1 && !x.layout().is_contiguous() {
            let channels_last: Sizes = [0].into_iter().chain(2..x.sizes().len()).chain([1]).collect();
            if x.layout().permute(&channels_last).is_contiguous() {
                let grouping = Grouping { runs: runs * plane, plane: 1, ..self.grouping };
                return Ok((Self { grouping, ..self }, x.clone()));
            }
        }
        Ok((self, x.contiguous()?))
    }
}
