//! What the tests share.

pub mod driver;
pub mod gate;
pub mod spy;
pub mod swap;

use gov::{Batch, Device, Direction, Provider, Region, Status, Stream};
use std::fmt::Debug;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

pub type Outcome = Result<(), Box<dyn std::error::Error>>;

pub const MIB: usize = 1 << 20;
/// Only a failing test waits this long.
pub const PATIENCE: Duration = Duration::from_secs(20);

pub fn device() -> Device {
    match std::env::var("GOV_TEST_DEVICE").as_deref() {
        Ok("host") | Err(_) => Device::Host,
        Ok("fake" | "cuda") => Device::Cuda(0),
        Ok(other) => panic!("GOV_TEST_DEVICE is {other}, not host, fake or cuda"),
    }
}

/// Tests take turns, because a waiting drop waits for every test's streams.
pub struct Scene {
    pub stream: Stream,
    pub provider: Provider,
    pub pinned: Provider,
    _turn: MutexGuard<'static, ()>,
}

impl Scene {
    pub fn new() -> gov::Result<Self> {
        static TURN: Mutex<()> = Mutex::new(());
        let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
        let provider = Provider::new(device())?;
        let pinned = Provider::options(device()).pinned().create()?;
        Ok(Self { stream: Stream::new(&provider)?, provider, pinned, _turn })
    }
}

pub fn pattern(len: usize, seed: u8) -> Vec<u8> {
    (0..len).map(|index| (index % 251) as u8 ^ seed).collect()
}

pub fn granule() -> gov::Result<usize> {
    Ok(device().describe()?.granule_bytes as usize)
}

pub fn contents(stream: &Stream, region: &Region<u8>) -> gov::Result<Vec<u8>> {
    let mut bytes = vec![0xee; region.len()];
    stream.transfer(Batch::new(Direction::Download).range(&mut bytes[..], region)?)?;
    Ok(bytes)
}

pub fn write(stream: &Stream, region: &mut Region<u8>, bytes: &[u8]) -> gov::Result<()> {
    stream.transfer(Batch::new(Direction::Upload).range(region, bytes)?)
}

#[track_caller]
pub fn refused<T: Debug>(result: gov::Result<T>, status: Status, words: &str) -> gov::Error {
    let error = result.expect_err("it was not refused");
    assert_eq!(error.status(), status, "{error}");
    assert!(error.to_string().contains(words), "{error:?} does not say {words:?}");
    error
}
