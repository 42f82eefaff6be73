//! A model made of copies, which every device can record.

use gov::{Batch, Capture, Destination, Direction, Model, PlanTensor, Pod, Role, Run, Source};
use std::marker::PhantomData;

pub const BUCKETS: [[i64; 2]; 4] = [[2, 16], [8, 16], [4, 128], [16, 512]];
pub const INPUT: usize = 0;
const SCRATCH: usize = 1;
pub const OUTPUT: usize = 2;
pub const SIZES: usize = 3;

/// Exchanges the halves of its input, and gives back the sizes that the device saw. `more` queues
/// whatever else a test needs.
pub struct Swap<T, F> {
    more: F,
    element: PhantomData<fn(T)>,
}

pub fn swap<T, F: FnMut(&Capture<'_>) -> gov::Result<()>>(more: F) -> Swap<T, F> {
    Swap { more, element: PhantomData }
}

// SAFETY: the copies fill both outputs, and the tests' `more` touches no memory.
unsafe impl<T: Pod, F> Model for Swap<T, F>
where
    F: FnMut(&Capture<'_>) -> gov::Result<()> + Send + 'static,
{
    fn tensor_count(&self) -> usize {
        4
    }

    fn describe(&mut self, shape: &[i64], tensors: &mut [PlanTensor]) -> gov::Result<()> {
        assert!(shape.len() == 2, "a shape is rows and columns");
        let bytes = (shape[0] * shape[1]) as u64 * size_of::<T>() as u64;
        tensors[INPUT] = PlanTensor::new(Role::Input, bytes, 0..1);
        tensors[SCRATCH] = PlanTensor::new(Role::Scratch, bytes, 0..2);
        tensors[OUTPUT] = PlanTensor::new(Role::Output, bytes, 1..2);
        tensors[SIZES] = PlanTensor::new(Role::Output, 16, 1..2);
        Ok(())
    }

    fn enqueue(&mut self, capture: &Capture<'_>) -> gov::Result<()> {
        // SAFETY: each range is within a tensor that is live.
        let copy = |to: u64, from: u64, bytes: u64| unsafe {
            let to = Destination::<u8>::from_raw(to, bytes as usize);
            let from = Source::from_raw(from, bytes as usize);
            capture.stream.transfer_untracked(Batch::new(Direction::Within).range(to, from)?)
        };
        let at = capture.tensors;
        let half = (capture.shape[0] * capture.shape[1]) as u64 * size_of::<T>() as u64 / 2;
        copy(at[SCRATCH], at[INPUT], 2 * half)?;
        (self.more)(capture)?;
        copy(at[OUTPUT], at[SCRATCH] + half, half)?;
        copy(at[OUTPUT] + half, at[SCRATCH], half)?;
        copy(at[SIZES], capture.sizes, 16)
    }
}

/// Launches with the input `value(index)` and checks the outputs, without using the heap.
pub fn launch_and_check<T: Pod + PartialEq>(
    run: &mut Run<'_>,
    sizes: [i64; 2],
    value: impl Fn(usize) -> T,
) -> gov::Result<()> {
    let len = (run.shape()[0] * run.shape()[1]) as usize;
    run.input(INPUT)?.iter_mut().enumerate().for_each(|(index, to)| *to = value(index));
    run.launch()?;
    let swapped = (len / 2..len).chain(0..len / 2).map(value);
    assert!(run.output::<T>(OUTPUT)?.iter().copied().eq(swapped), "wrong output for {sizes:?}");
    assert_eq!(run.output::<i64>(SIZES)?, sizes);
    Ok(())
}
