//! The one-thread churn of `tests/bench/workers/churn.hpp`, through the safe crate's low-level path.
//!
//! Usage: worker-rust device=DEVICE seconds=S [workload=churn variant=no-capture threads=1]

use gov::{Provider, RawBuffer, Stream, Tag};
use std::collections::HashMap;
use std::process::ExitCode;
use std::time::Instant;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const REPEATS: usize = 5;
const SLOTS: u64 = 64;
const MIN_BYTES: u64 = 64;
const MAX_BYTES: u64 = 4096;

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

    /// Gives the seconds that the pairs took.
    fn run(&mut self, pairs: u64) -> Result<f64> {
        let start = Instant::now();
        for _ in 0..pairs {
            let random = next_random(&mut self.random);
            let slot = &mut self.slots[(random % SLOTS) as usize];
            self.stream.provider().deallocate(slot, Some(&self.stream))?;
            *slot = allocate(&self.stream, random)?;
        }
        let seconds = start.elapsed().as_secs_f64();
        self.stream.synchronize()?;
        Ok(seconds)
    }

    /// Finding the count of pairs that takes a repeat's time is also the warm-up.
    fn measure(&mut self, seconds_a_repeat: f64) -> Result<String> {
        let mut pairs = 1024;
        let mut seconds = self.run(pairs)?;
        while seconds < seconds_a_repeat / 4.0 || pairs < 4096 {
            pairs *= 2;
            seconds = self.run(pairs)?;
        }
        pairs = pairs.max((pairs as f64 * seconds_a_repeat / seconds) as u64);

        let mut ns = [0.0; REPEATS];
        for value in &mut ns {
            *value = self.run(pairs)? * 1e9 / pairs as f64;
        }
        ns.sort_by(f64::total_cmp);
        for slot in &self.slots {
            self.stream.provider().deallocate(slot, Some(&self.stream))?;
        }
        let figures = [
            ("ns_per_pair", ns[REPEATS / 2]),
            ("fastest_ns_per_pair", ns[0]),
            ("slowest_ns_per_pair", ns[REPEATS - 1]),
            ("pairs_a_repeat", pairs as f64),
        ];
        let members = figures.map(|(name, value)| format!("\"{name}\":{value}"));
        Ok(format!("{{{}}}", members.join(",")))
    }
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
    Churn::new(&Provider::new(text("device")?.parse()?)?)?.measure(seconds)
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
