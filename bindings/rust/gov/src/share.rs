//! Sharing a buffer with another process.

use crate::status::call;
use crate::{sys, Provider, RawBuffer, Result};
use std::ptr::null_mut;

/// Names a shared buffer. It is plain bytes, which can be sent in any way.
pub type Ticket = [u8; 128];

/// Another process's buffer, mapped into this one. Dropping it never waits.
#[derive(Debug)]
pub struct Shared(*mut sys::gov_shared);

// SAFETY: every C function works on any thread, at the same time as any other.
unsafe impl Send for Shared {}
// SAFETY: as for Send.
unsafe impl Sync for Shared {}

impl Provider {
    /// Gives the ticket of a live buffer, which needs the setting `shareable`. An importer can also
    /// reach the buffer's neighbours on its pages.
    pub fn share(&self, buffer: &RawBuffer) -> Result<Ticket> {
        let mut ticket = sys::gov_ticket { bytes: [0; 128] };
        // SAFETY: the handle is live, and gov checks the buffer.
        unsafe { call!(gov_buffer_share(self.as_raw(), &buffer.0, &mut ticket)) }?;
        Ok(ticket.bytes)
    }

    /// Maps the buffer of a ticket. The processes order their work themselves.
    pub fn open_shared(&self, ticket: &Ticket) -> Result<Shared> {
        let (ticket, mut raw) = (sys::gov_ticket { bytes: *ticket }, null_mut());
        // SAFETY: the handle is live, and gov checks the ticket.
        unsafe { call!(gov_shared_open(self.as_raw(), &ticket, &mut raw)) }?;
        Ok(Shared(raw))
    }
}

impl Shared {
    /// The buffer's first byte in this process.
    pub fn address(&self) -> u64 {
        // SAFETY: the handle is live.
        unsafe { sys::gov_shared_address(self.0) }
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        // SAFETY: this is its only handle.
        unsafe { sys::gov_shared_release(self.0) }
    }
}
