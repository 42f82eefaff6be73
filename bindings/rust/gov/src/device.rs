//! Which devices there are.

use crate::status::{call, sized, text_of};
use crate::{sys, Error, Result};
use std::{fmt, str::FromStr};

/// Where memory is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Device {
    /// A GPU, by its ordinal.
    Cuda(u32),
    /// Ordinary memory, with a thread for each stream. It needs no driver.
    Host,
}

/// What [`Device::describe`] gives.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct DeviceInfo {
    /// The product's name.
    pub name: String,
    /// All of its memory.
    pub total_bytes: u64,
    /// The smallest page; 0 without virtual memory.
    pub granule_bytes: u64,
    /// 1000 * major + 10 * minor; 0 on the host.
    pub driver_version: u32,
    /// 10 * major + minor; 0 on the host.
    pub compute_capability: u32,
    /// Whether the arena works here.
    pub virtual_memory: bool,
    /// Whether streams can be captured.
    pub graph_capture: bool,
}

impl Device {
    /// Counts the GPUs. With none, `NO_DRIVER` says why.
    pub fn cuda_count() -> Result<u32> {
        let mut count = 0;
        // SAFETY: the pointer is to a local.
        unsafe { call!(gov_device_count(sys::GOV_DEVICE_CUDA, &mut count)) }?;
        Ok(count)
    }

    /// Describes the device, without making a context on it.
    pub fn describe(self) -> Result<DeviceInfo> {
        let mut info = sized!(gov_device_info);
        // SAFETY: the pointers are to locals.
        unsafe { call!(gov_device_describe(&self.to_raw(), &mut info)) }?;
        Ok(DeviceInfo {
            name: text_of(&info.name),
            total_bytes: info.total_bytes,
            granule_bytes: info.granule_bytes,
            driver_version: info.driver_version,
            compute_capability: info.compute_capability,
            virtual_memory: info.capabilities & sys::GOV_CAPABILITY_VIRTUAL_MEMORY != 0,
            graph_capture: info.capabilities & sys::GOV_CAPABILITY_GRAPH_CAPTURE != 0,
        })
    }

    pub(crate) fn to_raw(self) -> sys::gov_device {
        match self {
            Self::Cuda(ordinal) => sys::gov_device { kind: sys::GOV_DEVICE_CUDA, ordinal },
            Self::Host => sys::gov_device { kind: sys::GOV_DEVICE_HOST, ordinal: 0 },
        }
    }

    pub(crate) fn from_raw(raw: sys::gov_device) -> Self {
        if raw.kind == sys::GOV_DEVICE_HOST {
            Self::Host
        } else {
            Self::Cuda(raw.ordinal)
        }
    }
}

/// Takes `host`, `cuda` and `cuda:N`.
impl FromStr for Device {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let ordinal = text.strip_prefix("cuda:").and_then(|number| number.parse().ok());
        match (text, ordinal) {
            ("host", _) => Ok(Self::Host),
            ("cuda", _) => Ok(Self::Cuda(0)),
            (_, Some(ordinal)) => Ok(Self::Cuda(ordinal)),
            _ => Err(Error::invalid(format!("the device {text:?} is not host, cuda or cuda:N"))),
        }
    }
}

impl fmt::Display for Device {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cuda(ordinal) => write!(out, "cuda:{ordinal}"),
            Self::Host => out.write_str("host"),
        }
    }
}
