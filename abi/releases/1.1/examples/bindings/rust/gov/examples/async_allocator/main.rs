//! Injects `cuMemAllocAsync` as a stream-ordered allocator, on CUDA device 0.

mod driver_pool;

use gov::{Device, DeviceBuffer, Provider};
use std::error::Error;

fn main() -> Result<(), Box<dyn Error>> {
    let provider = Provider::new(Device::Cuda(0))?;
    provider.set_stream_ordered_allocator(driver_pool::DriverPool::new()?)?;

    let stream = provider.compute_stream();
    let buffer = DeviceBuffer::from_slice(&stream, b"ordered")?;
    println!("read back: {}", String::from_utf8(buffer.to_vec(&stream)?)?);
    buffer.drop_on(&stream)?;
    stream.synchronize()?;
    println!("releases queued: {}", provider.stats()?.releases_queued);
    println!("the trim gave memory back: {}", provider.trim(0)? != 0);
    Ok(())
}
