use crate::support::*;
use gov::Tag;

#[test]
fn a_shared_buffer_has_the_exporters_bytes() -> Outcome {
    let Scene { provider, stream, .. } = &Scene::new()?;
    provider.configure("shareable=on")?;
    let buffer = provider.allocate(3, 256, None, Tag::NONE)?;
    let copy = provider.allocate(3, 256, None, Tag::NONE)?;
    let shared = provider.open_shared(&provider.share(&buffer)?)?;
    let mut bytes = [0; 3];
    // SAFETY: all work is on one stream, which is waited for before anything is freed.
    unsafe {
        stream.fill_raw(&buffer, 0, 7, 3)?;
        stream.synchronize()?;
        stream.copy_between_devices((copy.address(), device()), (shared.address(), device()), 3)?;
        stream.download_raw(bytes.as_mut_ptr(), &copy, 0, 3)?;
    }
    stream.synchronize()?;
    assert_eq!(bytes, [7; 3]);
    provider.deallocate(&copy, None)?;
    Ok(provider.deallocate(&buffer, None)?)
}
