//! A training step of the U-Net in `examples/diffusion`. `torch_unet.py` is PyTorch's side.

#[path = "../../../../../examples/diffusion/diffusion.rs"]
#[allow(dead_code, reason = "a step draws no samples")]
mod diffusion;
#[path = "../../../../../examples/diffusion/unet.rs"]
mod unet;

use crate::{DEVICE, index_tensor, make, steps::train};
use contestants::{Case, uniform};
use tenshape::{Result, nn, prelude::*};
use unet::{Images, KINDS, UNet};

pub fn time_step(case: &Case) -> Result<()> {
    let (Ok(width), [batch]) = (case.argument.parse::<usize>(), &case.operands[..]) else {
        panic!("a step is `unet:WIDTH f32 IMAGES`")
    };
    let drawn = |seed, sizes: &[usize]| DynTensor::from_vec(uniform(seed, sizes.iter().product()), sizes)?.to(*DEVICE);
    let (images, noise): (Images, Images) = (make(batch, DType::F32)?.try_into()?, drawn(2, &batch.sizes)?.try_into()?);
    let kinds = index_tensor(batch.sizes[0], KINDS)?.try_into()?;
    let times = drawn(3, &batch.sizes[..1])?.abs()?.try_into()?;
    train(case, nn::skip_init(|| UNet::new(width)), |model| diffusion::loss(model, &images, &kinds, &times, &noise))
}
