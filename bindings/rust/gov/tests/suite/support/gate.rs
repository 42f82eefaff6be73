//! Holds a stream shut with a host function.

use super::PATIENCE;
use gov::Stream;
use std::sync::mpsc::{channel, Sender};
use std::time::Duration;

/// Dropping it opens it, and so does running out of patience: a failure cannot hang.
pub struct Gate(#[allow(dead_code)] Sender<()>);

impl Gate {
    pub fn shut(stream: &Stream) -> gov::Result<Self> {
        let (sender, receiver) = channel();
        stream.launch_host(move || _ = receiver.recv_timeout(PATIENCE))?;
        Ok(Self(sender))
    }

    pub fn open(self) {}

    /// Checks that `action` is still blocked after 100 ms, and ends within 1 s of the opening.
    #[track_caller]
    pub fn holds_up<T: Send>(self, action: impl FnOnce() -> T + Send) -> T {
        let (sender, ended) = channel();
        let (early, late, result) = std::thread::scope(|scope| {
            let thread = scope.spawn(move || (action(), sender.send(())).0);
            let early = ended.recv_timeout(Duration::from_millis(100)).is_ok();
            self.open();
            (early, ended.recv_timeout(Duration::from_secs(1)).is_err(), thread.join())
        });
        assert!(!early, "it did not wait for the gate");
        assert!(!late, "it did not end when the gate opened");
        result.unwrap()
    }
}
