use crate::support::*;
use gov::{BufferInfo, Claim, Device, DeviceBuffer, Placement, Provider, Request, Status, Tag};

#[test]
fn the_arena_commits_on_demand_and_carries_a_pattern() -> Outcome {
    let Scene { provider, stream, .. } = &Scene::new()?;
    assert!(provider.commits_on_demand() && !provider.is_pinned());
    assert_eq!((provider.device()?, provider.stats()?.committed_bytes), (device(), 0));
    let buffer = DeviceBuffer::from_slice(provider, &pattern(MIB, 1))?;
    assert!(buffer.to_vec(stream)? == pattern(MIB, 1));
    let committed = provider.stats()?.committed_bytes;
    drop(buffer);
    assert!(committed >= MIB as u64);
    assert_eq!(provider.trim(0)?, committed);
    Ok(())
}

#[test]
fn a_refusal_at_the_limit_has_its_numbers() -> Outcome {
    let _scene = Scene::new()?;
    let provider = Provider::options(device()).limit_bytes(4 << 20).create()?;
    let mut request = Request::new(8 * MIB);
    request.claim = Claim::default().no_reclaim();
    let error = refused(provider.allocate_with(&request), Status::OVER_BUDGET, "limit");
    let numbers = error.shortfall().unwrap();
    assert_eq!((numbers.requested_bytes, numbers.limit_bytes), (8 << 20, 4 << 20));
    provider.set_limit(0)?;
    Ok(provider.deallocate_sync(&provider.allocate_with(&request)?)?)
}

#[test]
fn a_raw_buffer_is_found_while_it_lives_and_freed_once() -> Outcome {
    let Scene { provider, stream, .. } = &Scene::new()?;
    let buffer = provider.allocate(1000, 256, Some(stream), Tag::NONE)?;
    let found = BufferInfo::find(buffer.address() + 999)?;
    assert_eq!((found.address, found.bytes, found.device), (buffer.address(), 1000, device()));
    provider.deallocate(&buffer, Some(stream))?;
    refused(provider.deallocate(&buffer, Some(stream)), Status::UNKNOWN_BUFFER, "freed already");
    refused(BufferInfo::find(buffer.address()), Status::UNKNOWN_BUFFER, "no live buffer");
    Ok(())
}

#[test]
fn buffers_are_counted_under_their_tag() -> Outcome {
    let Scene { provider, stream, .. } = &Scene::new()?;
    let tag = Tag::intern("poids é")?;
    assert_eq!((tag.name().as_deref(), Tag::NONE.name()), (Some("poids é"), None));
    let _buffer = DeviceBuffer::<u32>::zeroed(Placement::from(stream).tagged(tag), 10)?;
    assert_eq!(provider.tag_stats(tag)?.live_bytes, 40);
    refused(Tag::intern("a\0b"), Status::INVALID_ARGUMENT, "null byte");
    Ok(())
}

#[test]
fn devices_are_named_described_and_refused_when_absent() -> Outcome {
    let _scene = Scene::new()?;
    assert_eq!(device().to_string().parse::<Device>()?, device());
    refused("cuda:-1".parse::<Device>(), Status::INVALID_ARGUMENT, "cuda:-1");
    let info = device().describe()?;
    assert!(info.virtual_memory && info.total_bytes > 0 && !info.name.is_empty());
    match Device::cuda_count() {
        Ok(count) => {
            refused(Provider::new(Device::Cuda(count)), Status::INVALID_ARGUMENT, "device")
        }
        Err(_) => refused(Provider::new(Device::Cuda(0)), Status::NO_DRIVER, "host device"),
    };
    assert_eq!(gov::abi_version()?.0, 1);
    assert_eq!(format!("{:?}", Status::TIMEOUT), "GOV_ERROR_TIMEOUT");
    Ok(())
}
