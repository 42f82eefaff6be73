package gov_test

import (
	"errors"
	"math"
	"testing"

	"gov"
	"gov/internal/driver"
)

var float32s = gov.DType{Code: gov.TypeFloat, Bits: 32, Lanes: 1}

func tensor(address gov.Address, shape ...int64) gov.Tensor {
	return gov.Tensor{Address: address, Shape: shape, DType: float32s}
}

// tensors copies `count` tensors of 64 bytes in reverse order, so that none merges with the next.
func tensors(direction gov.Direction, to, from gov.Address, count int) gov.Batch {
	batch := gov.Batch{Direction: direction}
	for offset := gov.Address(64 * count); offset != 0; {
		offset -= 64
		batch.Tensors = append(batch.Tensors, gov.TensorCopy{To: tensor(to+offset, 2, 8), From: tensor(from+offset, 2, 8)})
	}
	return batch
}

func TestABatchCarriesTheSameBytesOnEveryPath(t *testing.T) {
	at, pool := newPlacement(t), newPool(t)
	for seed, path := range []gov.Path{gov.PathFastest, gov.PathKernel, gov.PathDriverBatch, gov.PathPlain} {
		data := pattern(64*200, seed)
		source, back := newPinned(t, pool, data), newPinned(t, pool, make([]byte, len(data)))
		first, next := newBuffer(t, at, make([]byte, len(data))), newBuffer(t, at, make([]byte, len(data)))
		up := tensors(gov.Upload, first.Address(), source.Address(), 200)
		down := tensors(gov.Download, back.Address(), next.Address(), 200)
		up.Path, down.Path = path, path
		ok(t, at.Stream.Transfer(t.Context(), up))
		ok(t, at.Stream.Enqueue(gov.Batch{Direction: gov.Within, Path: path,
			Ranges: []gov.RangeCopy{{To: next.Address(), From: first.Address(), Bytes: first.Bytes()}}}))
		ok(t, at.Stream.Wait(background, must(at.Stream.TransferAsync(down))))
		equal(t, contents(back), data)
	}
}

func TestABatchTakesAnotherRuntimesMemory(t *testing.T) {
	at := newPlacement(t)
	foreign := &recorder{}
	foreign.On = device
	inContext := func(body func()) { body() }
	if device.Kind == gov.CUDA {
		inContext = driver.InContext
	}
	var address gov.Address
	inContext(func() { address = must(foreign.Allocate(256, 256)) })
	source := newPinned(t, newPool(t), pattern(256, 9))
	ok(t, at.Stream.Transfer(background, tensors(gov.Upload, address, source.Address(), 4)))
	back := make([]byte, 256)
	readRaw(back, address)
	equal(t, back, pattern(256, 9))
	inContext(func() { ok(t, foreign.Deallocate(address, 256, 256)) })
}

func TestABadEntryIsNamedAndNothingIsCopied(t *testing.T) {
	at := newPlacement(t)
	source, buffer := newPinned(t, newPool(t), pattern(128, 1)), newBuffer(t, at, make([]byte, 128))
	faults := map[string]func(*gov.TensorCopy){
		"shapes differ": func(c *gov.TensorCopy) { c.To.Shape = []int64{4, 4} },
		"type":          func(c *gov.TensorCopy) { c.To.DType.Code = gov.TypeInt },
		"negative":      func(c *gov.TensorCopy) { c.To.Shape[0], c.From.Shape[0] = -1, -1 },
		"2^60":          func(c *gov.TensorCopy) { c.To.Shape[0], c.From.Shape[0] = math.MaxInt64, math.MaxInt64 },
		"byte":          func(c *gov.TensorCopy) { c.To.DType.Bits, c.From.DType.Bits = 4, 4 },
		"null":          func(c *gov.TensorCopy) { c.From.Address = 0 },
		"overlaps":      func(c *gov.TensorCopy) { c.To.Address += 4 },
	}
	if device.Kind == gov.CUDA {
		pageable := must(gov.NewProvider(gov.Options{Device: gov.Device{Kind: gov.Host}}))
		defer pageable.Close()
		plain := newBuffer(t, gov.Placement{Provider: pageable}, make([]byte, 64))
		faults["not pinned"] = func(c *gov.TensorCopy) { c.From.Address = plain.Address() }
		faults["not device memory"] = func(c *gov.TensorCopy) { c.To.Address = source.Address() }
	}
	for words, fault := range faults {
		batch := tensors(gov.Upload, buffer.Address(), source.Address(), 2)
		fault(&batch.Tensors[1])
		err := at.Stream.Transfer(background, batch)
		refused(t, err, gov.ErrInvalidArgument, "tensors[1]")
		refused(t, err, gov.ErrInvalidArgument, words)
	}
	equal(t, must(buffer.ToHost(background)), make([]byte, 128))
}

func TestEmptyTensorsAreCheckedThenSkipped(t *testing.T) {
	at := newPlacement(t)
	equal(t, must(gov.ShapeBytes([]int64{math.MaxInt64, 0}, float32s)), 0)
	equal(t, must(gov.ShapeBytes(nil, float32s)), 4)
	empty := tensor(0, math.MaxInt64, 0)
	batch := gov.Batch{Direction: gov.Upload, Tensors: []gov.TensorCopy{{To: empty, From: empty}}}
	gate(t, at.Stream)
	ok(t, at.Stream.Transfer(t.Context(), batch))
	equal(t, must(at.Stream.TransferAsync(batch)), 0)
	batch.Tensors[0].From = tensor(0, 0)
	refused(t, at.Stream.Transfer(t.Context(), batch), gov.ErrInvalidArgument, "tensors[0]")
}

func TestGoMemoryIsOnlyForTheBlockingForm(t *testing.T) {
	at := newPlacement(t)
	buffer := newBuffer(t, at, make([]byte, 8*mib))
	data := pattern(8*mib, 5)
	batch := gov.Batch{Direction: gov.Upload, Slices: []gov.SliceCopy{
		{Device: buffer.Address() + 3, Host: data[3:]}, {Device: buffer.Address(), Host: data[:3]}, {}}}
	refused(t, at.Stream.Enqueue(batch), gov.ErrInvalidArgument, "Slices")
	waitsForGate(t, gate(t, at.Stream), func() error { return at.Stream.Transfer(background, batch) })
	equal(t, string(must(buffer.ToHost(background))) == string(data), true)
	batch.Direction = gov.Within
	refused(t, at.Stream.Transfer(background, batch), gov.ErrInvalidArgument, "Slices")
}

func TestTheBlockingFormSynchronisesOnceEvenWhenACopyFails(t *testing.T) {
	only(t, "fake")
	at := newPlacement(t)
	source, buffer := newPinned(t, newPool(t), pattern(256, 1)), newBuffer(t, at, make([]byte, 256))
	batch := tensors(gov.Upload, buffer.Address(), source.Address(), 4)
	batch.Path = gov.PathPlain
	before := driver.Calls("cuStreamSynchronize")
	ok(t, at.Stream.Transfer(background, batch))
	equal(t, driver.Calls("cuStreamSynchronize"), before+1)

	driver.FailCall("cuMemcpyHtoDAsync", 2, 1)
	err := at.Stream.Transfer(background, batch)
	refused(t, err, gov.ErrDriver, "cuMemcpyHtoDAsync")
	refused(t, err, gov.ErrDriver, "CUDA_ERROR_INVALID_VALUE")
	var failure *gov.Error
	equal(t, errors.As(err, &failure) && failure.NativeCode == 1, true)
	equal(t, driver.Calls("cuStreamSynchronize"), before+2)
}
