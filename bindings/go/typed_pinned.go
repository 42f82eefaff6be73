package gov

import "context"

// PinnedBuffer is an array in pinned host memory, which queued copies can read and write.
type PinnedBuffer[T Element] struct{ *memory }

// NewPinnedBuffer allocates count elements with undefined contents, from a provider made with
// Options.Pinned. The host can write to them at once.
func NewPinnedBuffer[T Element](ctx context.Context, at Placement, count int) (*PinnedBuffer[T], error) {
	m, err := place[T](ctx, at, count, true)
	if err != nil {
		return nil, err
	}
	return &PinnedBuffer[T]{m}, nil
}

// Len gives the number of elements.
func (b *PinnedBuffer[T]) Len() int { return int(b.Bytes() / sizeOf[T]()) }

// View calls body with the elements, and gives its error. The slice must not outlive the call: the
// garbage collector cannot tell that it needs the buffer. View does not wait for queued copies.
func (b *PinnedBuffer[T]) View(body func(elements []T) error) error {
	return b.use(func() error { return body(UnsafeSlice[T](b.Address(), b.Len())) })
}
