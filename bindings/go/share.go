package gov

// #include <gov/share.h>
import "C"

import "unsafe"

// Ticket names a shared buffer. It is plain bytes, which can be sent in any way.
type Ticket [C.sizeof_gov_ticket]byte

func (t *Ticket) toC() *C.gov_ticket { return (*C.gov_ticket)(unsafe.Pointer(t)) }

// Shared is another process's buffer, mapped into this one.
type Shared struct {
	handle *C.gov_shared
	life   *lifetime
}

// Share gives the ticket of a live buffer, which needs the setting shareable. An importer can also
// reach the buffer's neighbours on its pages.
func (p *Provider) Share(buffer RawBuffer) (Ticket, error) {
	var ticket Ticket
	err := call(func(e *C.gov_error) C.gov_status {
		return C.gov_buffer_share(p.handle, buffer.toC(), ticket.toC(), e)
	}, p.life)
	return ticket, err
}

// OpenShared maps the buffer of a ticket. The processes order their work themselves.
func (p *Provider) OpenShared(ticket Ticket) (*Shared, error) {
	var handle *C.gov_shared
	err := call(func(e *C.gov_error) C.gov_status {
		return C.gov_shared_open(p.handle, ticket.toC(), &handle, e)
	}, p.life)
	if err != nil {
		return nil, err
	}
	return &Shared{handle, newLifetime("shared buffer", func() { C.gov_shared_release(handle) })}, nil
}

// Address gives the buffer's first byte in this process, or 0 once it is closed.
func (s *Shared) Address() Address {
	return read(s.life, func() Address { return Address(C.gov_shared_address(s.handle)) })
}

// Close releases the mapping without waiting, and always gives nil.
func (s *Shared) Close() error {
	s.life.close()
	return nil
}
