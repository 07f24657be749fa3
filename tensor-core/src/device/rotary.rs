//! The parameters of the rotary embedding, and the operands that its kernels take.

use super::{Array, Input, Offer};
use crate::{error::Result, layout::Layout};
use tenshape_macros::on_demand;

/// Turns pairs of elements of the last axis, each by its own angle.
#[derive(Clone, Copy)]
pub(crate) struct Rotation {
    /// Pair `i` of `n` is the elements `2i` and `2i + 1`. Otherwise it is `i` and `n + i`.
    pub(crate) is_interleaved: bool,
    /// Whether it turns the other way, as the gradient does.
    pub(crate) is_inverse: bool,
}

/// Arrays with the same leading sizes, whose rows are contiguous and not empty.
pub(super) struct RotaryOperands {
    /// `[.., 2 * pairs]`
    pub(super) x: Array,
    /// `[.., pairs]`, in the dtype that `x` is computed in.
    pub(super) cos: Array,
    /// It has the layout of `cos`.
    pub(super) sin: Array,
    /// `[.., 2 * pairs]`, which is for the kernel to write.
    pub(super) out: Array,
}

/// Runs a `kernel`, which must write all of `out`, on the part of `x` that is turned, and copies the rest. The result
/// has the memory order of `x`.
#[on_demand]
pub(super) fn with_rotary_operands(
    x: &Array,
    [cos, sin]: [&Array; 2],
    kernel: &dyn Fn(&RotaryOperands) -> Result<()>,
) -> Offer {
    if x.numel() == 0 || cos.numel() == 0 {
        return Ok(None);
    }
    let (last, pairs) = (x.sizes().len() - 1, cos.sizes()[cos.sizes().len() - 1]);
    let (x, width) = (if x.layout().strides()[last] == 1 { x.clone() } else { x.contiguous()? }, x.sizes()[last]);
    let mut sizes = *x.sizes();
    sizes[last] = pairs;
    let table = |table: &Array| Ok(table.contiguous_as(x.dtype().compute())?.view(|layout| layout.expand(sizes)));
    let turned = |layout: &Layout| layout.narrow(last, 0, 2 * pairs, 1);
    let rest = |layout: &Layout| layout.narrow(last, 2 * pairs, width - 2 * pairs, 1);
    // SAFETY: the array is new, and the kernel and the copy each write their part of it.
    unsafe {
        let out = x.uninit_rows(width)?;
        kernel(&RotaryOperands { x: x.view(turned), cos: table(cos)?, sin: table(sin)?, out: out.view(turned) })?;
        if 2 * pairs < width {
            x.device().backend().copy(Input::Array(&x.view(rest)), &out, &rest(out.layout()))?;
        }
        Ok(Some(out))
    }
}
