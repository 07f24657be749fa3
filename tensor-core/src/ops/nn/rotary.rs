//! The rotary embedding of positions.

use crate::{
    autograd::{Arg, Batch, Op, Saver, Sink, expect_tensors},
    device::{Array, Offer, Rotation, fast_path},
    dtype::Class,
    dyn_tensor::{DynTensor, in_op},
    error::{Result, bail, ensure},
    ops::Index,
};
use tenshape_macros::on_demand;

#[on_demand]
impl DynTensor {
    /// Turns pairs of elements of the last dim, by the angles whose `cos` and `sin` are given as `[.., pairs]`. Their
    /// leading dims broadcast to this tensor's, and they may have any float dtype.
    ///
    /// Pair `i` is the elements `i` and `pairs + i`, or if it is `interleaved`, `2i` and `2i + 1`. Elements after the
    /// last pair stay as they are.
    pub fn rotary_embedding(&self, cos: &Self, sin: &Self, interleaved: bool) -> Result<Self> {
        let rotation = Rotation { is_interleaved: interleaved, is_inverse: false };
        in_op("rotary_embedding", &[self, cos, sin], || rotation.apply([self, cos, sin]))
    }
}

#[on_demand]
impl Rotation {
    /// The first and the second elements of the pairs of `x`, in the dtype that it is computed in.
    fn halves(self, x: &DynTensor, pairs: usize) -> Result<[DynTensor; 2]> {
        let (to_second, step) = if self.is_interleaved { (1, 2) } else { (pairs, 1) };
        let half = |start: usize| {
            let (start, end) = (start.min(2 * pairs) as isize, (start + step * pairs).min(2 * pairs) as isize);
            x.slice(&[Index::Ellipsis, Index::Range { start: Some(start), end: Some(end), step }])?.widened()
        };
        Ok([half(0)?, half(to_second)?])
    }

    fn signed(self, sin: DynTensor) -> Result<DynTensor> {
        if self.is_inverse { sin.neg() } else { Ok(sin) }
    }
}

/// The inputs are `x`, the cosines and the sines.
#[on_demand]
impl Op for Rotation {
    fn grad_fn_name(&self) -> &'static str {
        "RotaryEmbeddingBackward0"
    }

    fn check(&self, inputs: &[Arg<'_>]) -> Result<()> {
        let [x, cos, sin] = expect_tensors(inputs);
        [x, cos].iter().try_for_each(|operand| Class::Float.check(operand.dtype()))?;
        x.check_same_device(cos)?;
        cos.check_compatible(sin)?;
        ensure!(cos.size() == sin.size(), Shape, "the cosines and the sines differ in shape");
        let (Some((&width, leading)), Some(&pairs)) = (x.size().split_last(), cos.size().last()) else {
            bail!(Shape, "the input and the angles each need at least one dim")
        };
        ensure!(pairs <= width / 2, Shape, "{pairs} angles turn {pairs} pairs, but a row has only {width} elements");
        let fits = cos.array.layout().stretches_to(&[leading, &[pairs]].concat());
        ensure!(fits, Shape, "the leading dims of the angles do not broadcast to {leading:?}");
        Ok(())
    }

    fn fast_path(&self, inputs: &[Arg<'_>]) -> Offer {
        let [x, cos, sin] = expect_tensors(inputs);
        fast_path!(x.device(), rotary_embedding(*self, &x.array, &cos.array, &sin.array))
    }

    fn forward(&mut self, inputs: &mut [Arg<'_>]) -> Result<Array> {
        let [x, cos, sin] = expect_tensors(inputs);
        let (width, pairs, compute) = (x.size()[x.ndim() - 1], cos.size()[cos.ndim() - 1], x.dtype().compute());
        let ([first, second], cos, sin) =
            (self.halves(x, pairs)?, cos.to_dtype(compute)?, self.signed(sin.to_dtype(compute)?)?);
        let turned = [(first.mul(&cos)? - second.mul(&sin)?)?, (second.mul(&cos)? + first.mul(&sin)?)?];
        let turned = match self.is_interleaved {
            true => DynTensor::stack(&turned, -1)?.flatten(-2, -1)?,
            false => DynTensor::cat(&turned, -1)?,
        };
        let rest = x.narrow(-1, 2 * pairs as isize, width - 2 * pairs)?;
        Ok(DynTensor::cat(&[turned.into_dtype(x.dtype())?, rest], -1)?.array)
    }

    fn batched(&mut self, batch: &Batch, inputs: &mut [Arg<'_>]) -> Offer {
        batch.broadcast(self, inputs)
    }

    fn save(&mut self, saver: &mut Saver<'_>) {
        saver.save_input(1);
        saver.save_input(2);
        if saver.wants(1) || saver.wants(2) {
            saver.save_input(0);
        }
    }

    fn backward(&self, g: DynTensor, saved: &[DynTensor], sink: &mut Sink<'_>) -> Result<()> {
        let (cos, sin) = (&saved[0], &saved[1]);
        sink.accumulate_with(0, || Self { is_inverse: !self.is_inverse, ..*self }.apply([&g, cos, sin]))?;
        let Some(x) = saved.get(2) else { return Ok(()) };
        let pairs = cos.size()[cos.ndim() - 1];
        let ([first, second], [g_first, g_second]) = (self.halves(x, pairs)?, self.halves(&g, pairs)?);
        sink.accumulate_with(1, || (g_first.mul(&first)? + g_second.mul(&second)?)?.into_dtype(cos.dtype()))?;
        sink.accumulate_with(2, || {
            self.signed((g_second.mul(&first)? - g_first.mul(&second)?)?)?.into_dtype(cos.dtype())
        })
    }
}
