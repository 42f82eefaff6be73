//! The one-thread churn of `tests/bench/workers/churn.hpp`, through the safe crate's low-level path,
//! in turns with the same in C.
//!
//! Usage: worker-rust device=DEVICE seconds=ALL_TURNS [workload=churn variant=no-capture threads=1]

use gov::{Device, Provider, RawBuffer, Stream, Tag};
use std::collections::HashMap;
use std::ffi::{c_char, CStr};
use std::process::ExitCode;
use std::time::Instant;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const ROUNDS: usize = 201;
const SLOTS: u64 = 64;
const MIN_BYTES: u64 = 64;
const MAX_BYTES: u64 = 4096;

// From tests/bench/workers/go/churn.c, which build.rs compiles.
extern "C" {
    fn churn_begin(device_kind: u32, device_ordinal: u32) -> *const c_char;
    fn churn_run(pairs: u64) -> *const c_char;
}

struct InC(());

impl InC {
    fn new(device: Device) -> Result<Self> {
        let (kind, ordinal) = match device {
            Device::Cuda(ordinal) => (gov::sys::GOV_DEVICE_CUDA, ordinal),
            _ => (gov::sys::GOV_DEVICE_HOST, 0),
        };
        // SAFETY: only this thread calls it. It gives null or a string in a static.
        unsafe { Self::check(churn_begin(kind, ordinal)) }.map(Self)
    }

    fn run(&self, pairs: u64) -> Result<()> {
        // SAFETY: as in `new`, which has succeeded.
        unsafe { Self::check(churn_run(pairs)) }
    }

    /// # Safety
    /// `message` is null or a C string.
    unsafe fn check(message: *const c_char) -> Result<()> {
        if message.is_null() {
            return Ok(());
        }
        // SAFETY: the caller's promise.
        Err(unsafe { CStr::from_ptr(message) }.to_string_lossy().into())
    }
}

struct Churn {
    stream: Stream,
    slots: Vec<RawBuffer>,
    random: u64,
}

fn next_random(state: &mut u64) -> u64 {
    *state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
    *state >> 32
}

#[inline]
fn allocate(stream: &Stream, random: u64) -> gov::Result<RawBuffer> {
    let bytes = MIN_BYTES + random / SLOTS % (MAX_BYTES - MIN_BYTES + 1);
    stream.provider().allocate(bytes as usize, 256, Some(stream), Tag::NONE)
}

impl Churn {
    fn new(provider: &Provider) -> Result<Self> {
        let stream = Stream::options(provider).no_capture().create()?;
        // A stream whose handle nobody has is cheaper, but no kernel could be launched on it.
        stream.native();
        let mut random = 1;
        let slots = (0..SLOTS).map(|_| allocate(&stream, next_random(&mut random)));
        let slots = slots.collect::<gov::Result<_>>()?;
        Ok(Self { stream, slots, random })
    }

    fn run(&mut self, pairs: u64) -> Result<()> {
        for _ in 0..pairs {
            let random = next_random(&mut self.random);
            let slot = &mut self.slots[(random % SLOTS) as usize];
            self.stream.provider().deallocate(slot, Some(&self.stream))?;
            *slot = allocate(&self.stream, random)?;
        }
        Ok(())
    }
}

fn seconds_of(action: impl FnOnce() -> Result<()>) -> Result<f64> {
    let start = Instant::now();
    action()?;
    Ok(start.elapsed().as_secs_f64())
}

/// Each language's median over many short turns, so that drift falls on both alike.
fn measure(device: Device, seconds_a_turn: f64) -> Result<String> {
    let (mut churn, in_c) = (Churn::new(&Provider::new(device)?)?, InC::new(device)?);
    churn.run(4096)?;
    let mut pairs = 64;
    while seconds_of(|| churn.run(pairs))? < seconds_a_turn {
        pairs *= 2;
    }
    let (mut rust, mut c) = (Vec::new(), Vec::new());
    for _ in 0..ROUNDS {
        rust.push(seconds_of(|| churn.run(pairs))?);
        c.push(seconds_of(|| in_c.run(pairs))?);
    }
    let [rust, c] = [rust, c].map(|mut seconds| {
        seconds.sort_by(f64::total_cmp);
        seconds[ROUNDS / 2] * 1e9 / pairs as f64
    });
    Ok(format!(r#"{{"ns_per_pair":{rust},"c_ns_per_pair":{c}}}"#))
}

fn work() -> Result<String> {
    let words: Vec<String> = std::env::args().skip(1).collect();
    let pairs =
        words.iter().map(|word| word.split_once('=').ok_or(format!("{word} is not KEY=VALUE")));
    let arguments: HashMap<&str, &str> = pairs.collect::<std::result::Result<_, _>>()?;
    for (key, only) in [("workload", "churn"), ("variant", "no-capture"), ("threads", "1")] {
        if arguments.get(key).is_some_and(|&value| value != only) {
            return Err(format!("this worker has only {key}={only}").into());
        }
    }
    let text = |key| arguments.get(key).ok_or(format!("the argument {key}=VALUE is missing"));
    let seconds = text("seconds")?.parse().ok().filter(|value: &f64| value.is_finite());
    let seconds = seconds.ok_or("seconds=VALUE is not a finite number")?;
    measure(text("device")?.parse()?, seconds / ROUNDS as f64)
}

fn main() -> ExitCode {
    match work() {
        Ok(figures) => {
            println!("{figures}");
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}
