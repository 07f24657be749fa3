//! Finds out whether NVIDIA's libraries are there and fit together. cudarc panics if it must call a missing driver.

use super::{
    blas::Cublas,
    compiler::{Nvrtc, Target},
    failure,
    library::{Library, OLDEST_CUDA},
    search::{CUBLAS, NVRTC},
};
use crate::error::{Result, bail, ensure};
use cudarc::driver::{
    DriverError, result,
    sys::{self, CUdevice_attribute as Attribute},
};

pub(super) struct Libraries {
    pub(super) nvrtc: Nvrtc,
    pub(super) cublas: Cublas,
}

/// The libraries and the number of GPUs, of which at least one can be used. An error says what stands in the way, and
/// how to mend it.
pub(super) fn start() -> Result<(Libraries, usize)> {
    // SAFETY: it loads NVIDIA's driver, whose initialisers are sound.
    let has_driver = unsafe { sys::is_culib_present() };
    ensure!(has_driver, Device, "NVIDIA's driver (libcuda) was not found; install version 525 or later");
    let count = match result::init().and_then(|()| result::device::get_count()) {
        Ok(0) | Err(DriverError(sys::CUresult::CUDA_ERROR_NO_DEVICE)) => {
            bail!(Device, "NVIDIA's driver sees no GPU; check `nvidia-smi` and CUDA_VISIBLE_DEVICES");
        }
        count => count.map_err(failure)? as usize,
    };
    let mut version = 0;
    // SAFETY: the driver is loaded, and writes one integer.
    unsafe { sys::cuDriverGetVersion(&mut version) }.result().map_err(failure)?;
    let served = version / 1000;
    ensure!(served >= OLDEST_CUDA, Device, "NVIDIA's driver serves only CUDA {served}; install version 525 or later");

    // Libraries drop old GPUs and serve all later ones, so the newest decides whether any can be used.
    let newest = (0..count).filter_map(|number| capability(number).ok()).max().map_or_else(|| capability(0), Ok)?;
    let nvrtc = Library::find(&NVRTC, served, |library| {
        let nvrtc = Nvrtc::new(library, served)?;
        nvrtc.target(newest).map(|_| nvrtc)
    })?;
    let cublas = Library::find(&CUBLAS, served, |library| {
        let cublas = Cublas::new(library, served)?;
        cublas.check_serves(newest).map(|()| cublas)
    })?;
    Ok((Libraries { nvrtc, cublas }, count))
}

impl Libraries {
    /// What to compile for on the GPU of this `number`, if both libraries serve it.
    pub(super) fn target(&self, number: usize) -> Result<Target> {
        let capability = capability(number)?;
        let target = self.nvrtc.target(capability)?;
        self.cublas.check_serves(capability).map(|()| target)
    }
}

pub(super) fn attribute(device: sys::CUdevice, name: Attribute) -> Result<i32> {
    // SAFETY: the driver is loaded, and refuses a device that it does not know.
    unsafe { result::device::get_attribute(device, name) }.map_err(failure)
}

/// A GPU's compute capability, such as 90.
fn capability(number: usize) -> Result<i32> {
    let device = result::device::get(number as i32).map_err(failure)?;
    let major = attribute(device, Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
    Ok(10 * major + attribute(device, Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?)
}
