package gov

// #include <gov/tensor.h>
import "C"

import "unsafe"

// TypeCode is one of DLPack's type codes.
type TypeCode uint8

// The common type codes. gov only compares them, so any other of DLPack's works too.
const (
	TypeInt     TypeCode = C.GOV_DTYPE_INT
	TypeUint    TypeCode = C.GOV_DTYPE_UINT
	TypeFloat   TypeCode = C.GOV_DTYPE_FLOAT
	TypeBfloat  TypeCode = C.GOV_DTYPE_BFLOAT
	TypeComplex TypeCode = C.GOV_DTYPE_COMPLEX
	TypeBool    TypeCode = C.GOV_DTYPE_BOOL
)

// DType is an element type. Bits * Lanes must make whole bytes.
type DType struct {
	Code  TypeCode
	Bits  uint8
	Lanes uint16
}

func (t DType) toC() C.gov_dtype {
	return C.gov_dtype{code: C.uint8_t(t.Code), bits: C.uint8_t(t.Bits), lanes: C.uint16_t(t.Lanes)}
}

// Tensor is elements with no gaps between them. An empty Shape is one element.
type Tensor struct {
	Address Address
	Shape   []int64
	DType   DType
}

// toC appends the shape to `dimensions`, which must be pinned and have room for it.
func (t *Tensor) toC(dimensions *[]int64) C.gov_tensor {
	tensor := C.gov_tensor{address: C.gov_address(t.Address), rank: C.uint32_t(len(t.Shape)), dtype: t.DType.toC()}
	if start := len(*dimensions); len(t.Shape) != 0 {
		*dimensions = append(*dimensions, t.Shape...)
		tensor.shape = (*C.int64_t)(&(*dimensions)[start])
	}
	return tensor
}

// ShapeBytes gives the bytes of a shape, which are 0 if any dimension is.
func ShapeBytes(shape []int64, dtype DType) (uint64, error) {
	var bytes C.uint64_t
	element := dtype.toC()
	err := call(func(e *C.gov_error) C.gov_status {
		return C.gov_shape_bytes((*C.int64_t)(unsafe.SliceData(shape)), C.uint32_t(len(shape)), &element, &bytes, e)
	})
	return uint64(bytes), err
}
