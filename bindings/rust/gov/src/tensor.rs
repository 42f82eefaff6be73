//! The shapes of dense tensors.

use crate::status::call;
use crate::{sys, Result};

/// An element type, as in DLPack. `bits * lanes` must make whole bytes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct DType {
    /// DLPack's type code, such as [`sys::GOV_DTYPE_FLOAT`].
    pub code: u8,
    /// The bits of one lane.
    pub bits: u8,
    /// The lanes of one element.
    pub lanes: u16,
}

#[allow(missing_docs)]
impl DType {
    pub const I8: Self = Self::scalar(sys::GOV_DTYPE_INT, 8);
    pub const I16: Self = Self::scalar(sys::GOV_DTYPE_INT, 16);
    pub const I32: Self = Self::scalar(sys::GOV_DTYPE_INT, 32);
    pub const I64: Self = Self::scalar(sys::GOV_DTYPE_INT, 64);
    pub const U8: Self = Self::scalar(sys::GOV_DTYPE_UINT, 8);
    pub const U16: Self = Self::scalar(sys::GOV_DTYPE_UINT, 16);
    pub const U32: Self = Self::scalar(sys::GOV_DTYPE_UINT, 32);
    pub const U64: Self = Self::scalar(sys::GOV_DTYPE_UINT, 64);
    pub const F16: Self = Self::scalar(sys::GOV_DTYPE_FLOAT, 16);
    pub const F32: Self = Self::scalar(sys::GOV_DTYPE_FLOAT, 32);
    pub const F64: Self = Self::scalar(sys::GOV_DTYPE_FLOAT, 64);
    pub const BF16: Self = Self::scalar(sys::GOV_DTYPE_BFLOAT, 16);
    pub const BOOL: Self = Self::scalar(sys::GOV_DTYPE_BOOL, 8);

    const fn scalar(code: u32, bits: u8) -> Self {
        Self { code: code as u8, bits, lanes: 1 }
    }
}

/// A tensor's dimensions and element type. With no dimensions it is one element.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Shape<'a> {
    dimensions: &'a [i64],
    dtype: DType,
}

impl<'a> Shape<'a> {
    /// Checks nothing; [`Shape::bytes`] and batches do.
    pub const fn new(dimensions: &'a [i64], dtype: DType) -> Self {
        Self { dimensions, dtype }
    }

    /// Its size. Refuses a negative dimension, a type that is not whole bytes, and an overflow.
    pub fn bytes(&self) -> Result<u64> {
        let raw = self.at(0);
        let mut bytes = 0;
        // SAFETY: the slice has at least `rank` dimensions.
        unsafe { call!(gov_shape_bytes(raw.shape, raw.rank, &raw.dtype, &mut bytes)) }?;
        Ok(bytes)
    }

    pub(crate) fn at(&self, address: u64) -> sys::gov_tensor {
        let DType { code, bits, lanes } = self.dtype;
        sys::gov_tensor {
            address,
            shape: self.dimensions.as_ptr(),
            rank: self.dimensions.len().try_into().expect("a rank below 2^32"),
            dtype: sys::gov_dtype { code, bits, lanes },
        }
    }
}
