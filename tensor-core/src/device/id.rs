//! Where a tensor's elements are kept.

use crate::{
    device::cuda::runtime::Gpu,
    error::{Error, Result, error},
};
use std::{fmt, str::FromStr};

/// Where a tensor lives. It prints and parses as in PyTorch: `cpu`, `cuda` or `cuda:1`.
///
/// ```
/// use tenshape::prelude::*;
///
/// assert_eq!("cuda:1".parse::<Device>().unwrap(), Device::Cuda(1));
/// assert_eq!(ones![2].device().to_string(), "cpu");
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Device {
    /// Main memory and the processor's cores.
    #[default]
    Cpu,
    /// The NVIDIA GPU of this number.
    Cuda(usize),
}

impl Device {
    #[inline]
    pub(crate) fn check_available(self) -> Result<()> {
        if let Self::Cuda(number) = self { Gpu::get(number).map(drop) } else { Ok(()) }
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cpu => f.write_str("cpu"),
            Self::Cuda(number) => write!(f, "cuda:{number}"),
        }
    }
}

impl FromStr for Device {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let device = match text {
            "cpu" => Some(Self::Cpu),
            "cuda" => Some(Self::Cuda(0)),
            _ => text.strip_prefix("cuda:").and_then(|number| number.parse().ok()).map(Self::Cuda),
        };
        device.ok_or_else(|| error!(Device, "{text:?} is not a device: write \"cpu\", \"cuda\" or \"cuda:N\""))
    }
}
