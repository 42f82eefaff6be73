//! cudarc, which needs more of the driver than the fake has.

use crate::support::gate::Gate;
use crate::support::*;
use cudarc::driver::{CudaContext, CudaFunction, CudaStream, LaunchConfig, PushKernelArg};
use gov::{Device, DeviceBuffer, Provider, Status, Stream};
use std::sync::Arc;

/// Thread i sets to[i] = from[i] + i.
const PTX: &str = "
.version 7.0
.target sm_52
.address_size 64
.visible .entry add_index(.param .u64 to, .param .u64 from)
{
  .reg .b32 %r<3>;
  .reg .b64 %rd<4>;
  ld.param.u64 %rd1, [to];
  ld.param.u64 %rd2, [from];
  mov.u32 %r1, %tid.x;
  mul.wide.u32 %rd3, %r1, 4;
  add.u64 %rd1, %rd1, %rd3;
  add.u64 %rd2, %rd2, %rd3;
  ld.u32 %r2, [%rd2];
  add.u32 %r2, %r2, %r1;
  st.u32 [%rd1], %r2;
  ret;
}
";

/// Drops the kernel's input while the launch is held up. Only its recorded use keeps that memory
/// from the allocating stream, which would otherwise reuse and zero it at once.
fn launch_and_drop(scene: &Scene, ours: &Stream, theirs: &CudaStream) -> Outcome {
    let kernel: CudaFunction =
        theirs.context().load_module(PTX.into())?.load_function("add_index")?;
    let input = DeviceBuffer::from_slice(&scene.stream, &[1000u32; 256])?;
    let output = DeviceBuffer::<u32>::zeroed(&scene.provider, 256)?;
    let config = LaunchConfig { grid_dim: (1, 1, 1), block_dim: (256, 1, 1), shared_mem_bytes: 0 };
    let launch = |to: &DeviceBuffer<u32>| -> Outcome {
        let (to, from) = (to.use_on(ours)?, input.use_on(ours)?);
        // SAFETY: the kernel touches 256 elements of each.
        unsafe { theirs.launch_builder(&kernel).arg(&to).arg(&from).launch(config) }?;
        Ok(())
    };
    // A first launch may load the kernel, which would wait for the gate.
    launch(&DeviceBuffer::zeroed(ours, 256)?)?;

    let gate = Gate::shut(ours)?;
    launch(&output)?;
    let address = input.address();
    input.drop_on(&scene.stream)?;
    let next = DeviceBuffer::<u32>::zeroed(&scene.stream, 256)?;
    gate.holds_up(|| scene.provider.wait_idle(PATIENCE))?;
    assert_ne!(next.address(), address);
    assert_eq!(output.to_vec(ours)?, (1000..1256).collect::<Vec<_>>());
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn cudarc_launches_on_govs_stream_and_the_use_is_recorded() -> Outcome {
    let scene = Scene::new()?;
    let ours = Stream::new(&scene.provider)?;
    // SAFETY: it is dropped first, and nothing is captured.
    let theirs = unsafe { ours.to_cudarc(&CudaContext::new(0)?) }?;
    launch_and_drop(&scene, &ours, &theirs)
}

#[test]
#[ignore = "needs a GPU"]
fn cudarc_launches_on_its_own_stream_and_the_use_is_recorded() -> Outcome {
    let scene = Scene::new()?;
    let theirs = CudaContext::new(0)?.new_stream()?;
    // SAFETY: nothing is captured.
    let import = |provider| unsafe { Stream::options(provider).import_cudarc(&theirs) };
    let host = Provider::new(Device::Host)?;
    refused(import(&host), Status::WRONG_DEVICE, "cuda:0");
    launch_and_drop(&scene, &import(&scene.provider)?, &theirs)?;
    scene.provider.wait_idle(PATIENCE)?;
    assert_eq!(Arc::strong_count(&theirs), 1);
    Ok(())
}

/// The advice in the safety section of `to_cudarc`.
#[test]
#[ignore = "needs a GPU"]
fn cudarc_orders_its_own_memory_on_govs_stream_while_it_has_a_stream_of_its_own() -> Outcome {
    let Scene { stream: ours, .. } = &Scene::new()?;
    let context = CudaContext::new(0)?;
    // SAFETY: it is dropped first, nothing is captured, and `_counted` outlives the slice.
    let theirs = unsafe { ours.to_cudarc(&context) }?;
    assert!(!context.is_managing_stream_synchronization(), "the advice is no longer needed");
    let _counted = context.new_stream()?;
    let reader = context.default_stream();
    let mut slice = reader.clone_htod(&[7u32; 256])?;
    // A first fill may load a kernel, which would wait for the gate.
    theirs.alloc_zeros::<u32>(256)?;

    let gate = Gate::shut(ours)?;
    theirs.memset_zeros(&mut slice)?;
    assert_eq!(gate.holds_up(|| reader.clone_dtoh(&slice))?, [0; 256]);
    Ok(())
}
