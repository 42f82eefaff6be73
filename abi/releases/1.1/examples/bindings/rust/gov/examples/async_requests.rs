//! Two hundred requests share room for four, on two tokio workers. Each waits its turn for device
//! memory, and then for its download, with no thread of its own.
//!
//! Usage: async_requests [host|cuda]

use gov::{Batch, Claim, Device, DeviceBuffer, Direction, PinnedBuffer, Placement};
use gov::{Provider, Stream};
use std::time::Duration;
use tokio::time::timeout;

const ELEMENTS: usize = 1 << 19; // 2 MiB of u32

async fn serve(stream: Stream, pinned: Provider, request: u32) -> gov::Result<u32> {
    // Whether this returns or is cancelled, no drop of these buffers waits for the device.
    let on_device = Placement::from(&stream).claim(Claim::default().wait()).stream_ordered();
    let on_host = Placement::from(&pinned).stream_ordered();

    let mut work = DeviceBuffer::<u32>::zeroed_async(on_device, ELEMENTS).await?;
    let mut host = PinnedBuffer::from_slice_async(on_host, &[request]).await?;
    let first = gov::Destination::from(&mut work).slice(0..1)?;
    stream.transfer_async(Batch::new(Direction::Upload).range(first, &host)?)?;
    let first = gov::Source::from(&work).slice(0..1)?;
    let download =
        stream.transfer_async(Batch::new(Direction::Download).range(&mut host, first)?)?;
    download.await?;
    Ok(host.as_slice()?[0])
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    tokio::runtime::Builder::new_multi_thread()
        .worker_threads(2)
        .enable_time()
        .build()?
        .block_on(run())
}

async fn run() -> Result<(), Box<dyn std::error::Error>> {
    let on_host = std::env::args().nth(1).is_some_and(|kind| kind == "host");
    let device = if on_host { Device::Host } else { Device::Cuda(0) };
    let provider = Provider::options(device).limit_bytes(8 << 20).create()?;
    let pinned = Provider::options(device).pinned().create()?;
    let stream = Stream::options(&provider).no_capture().create()?;

    // While all the memory is taken, a request gives up. Dropping its future cancels its claim.
    let all = DeviceBuffer::<u32>::zeroed(Placement::from(&stream).stream_ordered(), 4 * ELEMENTS)?;
    let impatient = timeout(Duration::from_millis(10), serve(stream.clone(), pinned.clone(), 0));
    println!("gave up: {}", impatient.await.is_err());

    let tasks: Vec<_> = (1..=200)
        .map(|request| tokio::spawn(serve(stream.clone(), pinned.clone(), request)))
        .collect();
    drop(all);
    let mut sum = 0;
    for task in tasks {
        sum += task.await??;
    }
    println!("sum of the answers: {sum}");
    println!("peak: {} MiB", provider.stats()?.peak_committed_bytes >> 20);
    Ok(())
}
