//! Injects an eager allocator. Usage: eager_allocator [cuda|host]

mod eager;

use gov::{Device, DeviceBuffer, Provider, Tag};
use std::error::Error;
use std::time::Duration;

fn main() -> Result<(), Box<dyn Error>> {
    let device: Device = std::env::args().nth(1).as_deref().unwrap_or("cuda").parse()?;
    let provider = Provider::new(device)?;
    provider.set_allocator(eager::Eager::new(device)?)?;
    println!("injected on {device}; commits on demand: {}", provider.commits_on_demand());

    let stream = provider.compute_stream();
    let buffer = DeviceBuffer::from_slice(&stream, b"eager")?;
    println!("read back: {}", String::from_utf8(buffer.to_vec(&stream)?)?);
    buffer.drop_deferred()?;
    provider.wait_idle(Duration::MAX)?;
    println!("releases completed: {}", provider.stats()?.releases_completed);

    if let Err(error) = provider.allocate(1000, 4096, Some(&stream), Tag::NONE) {
        println!("refused: {error}");
    }
    Ok(())
}
