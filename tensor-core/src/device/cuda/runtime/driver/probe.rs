//! Checks that NVIDIA's libraries are present and compatible. This must come first: cudarc panics without a driver.

use super::{
    compiler::{Nvrtc, Target},
    cublas::Cublas,
    failure,
    library::{Library, OLDEST_CUDA},
    search::{CUBLAS_LT, NVRTC},
};
use crate::error::{Result, bail, ensure};
use cudarc::driver::{
    DriverError, result,
    sys::{self, CUdevice_attribute as Attribute},
};

pub(super) struct Libraries {
    pub(super) nvrtc: Nvrtc,
    pub(super) cublas: Cublas,
    /// The major version of CUDA that the driver serves.
    pub(super) driver_major: i32,
}

/// Loads the libraries and counts the GPUs. If no GPU is usable, the error says why and how to fix it.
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
    let driver_major = version / 1000;
    ensure!(
        driver_major >= OLDEST_CUDA,
        Device,
        "NVIDIA's driver serves only CUDA {driver_major}; install version 525 or later"
    );

    // New libraries drop old GPUs but support all later ones, so the newest GPU decides whether any is usable.
    let newest = (0..count).filter_map(|number| capability(number).ok()).max().map_or_else(|| capability(0), Ok)?;
    let nvrtc = Library::find(&NVRTC, driver_major, |library| {
        let nvrtc = Nvrtc::new(library, driver_major)?;
        nvrtc.target(newest).map(|_| nvrtc)
    })?;
    let cublas = Library::find(&CUBLAS_LT, driver_major, |library| {
        let cublas = Cublas::new(library, driver_major)?;
        cublas.check_supports(newest).map(|()| cublas)
    })?;
    Ok((Libraries { nvrtc, cublas, driver_major }, count))
}

impl Libraries {
    /// The compile target of GPU `number`, or an error unless both libraries support it.
    pub(super) fn target(&self, number: usize) -> Result<Target> {
        let capability = capability(number)?;
        let target = self.nvrtc.target(capability)?;
        self.cublas.check_supports(capability).map(|()| target)
    }
}

pub(super) fn attribute(device: sys::CUdevice, name: Attribute) -> Result<i32> {
    // SAFETY: the driver is loaded, and refuses a device that it does not know.
    unsafe { result::device::get_attribute(device, name) }.map_err(failure)
}

/// A GPU's compute capability, such as 90.
pub(super) fn capability(number: usize) -> Result<i32> {
    let device = result::device::get(number as i32).map_err(failure)?;
    let major = attribute(device, Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
    Ok(10 * major + attribute(device, Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?)
}
