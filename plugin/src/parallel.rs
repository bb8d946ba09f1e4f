//! Work on all cores, with results in order.

use std::{num::NonZero, sync::mpsc, thread};

const MAX_WORKERS: usize = 8;
/// Handing over each result by itself would spend a tenth of the time on waking threads.
const MAX_BATCH: usize = 8;
/// Batches that a worker may have waiting, which bounds the memory.
const AHEAD: usize = 3;
/// As the main thread has: values may be deeply nested.
const STACK_BYTES: usize = 8 << 20;

/// Hands each item's result to `accept`, on this thread and in order, until that fails.
pub fn map<T: Sync, R: Send, E>(
    items: &[T],
    work: impl Fn(&T) -> R + Sync,
    mut accept: impl FnMut(R) -> Result<(), E>,
) -> Result<(), E> {
    let workers = thread::available_parallelism().map_or(1, NonZero::get).min(MAX_WORKERS).min(items.len());
    if workers <= 1 {
        return items.iter().try_for_each(|item| accept(work(item)));
    }
    let batches = items.chunks((items.len() / (workers * MAX_BATCH)).clamp(1, MAX_BATCH));
    let work = |batch: &[T]| batch.iter().map(&work).collect::<Vec<_>>();
    thread::scope(|scope| {
        let start = |first| {
            let (sender, receiver) = mpsc::sync_channel(AHEAD);
            let (share, work) = (batches.clone().skip(first).step_by(workers), &work);
            let run = move || share.map(work).all(|result| sender.send(result).is_ok());
            drop(thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, run));
            receiver
        };
        let receivers: Vec<_> = (0..workers).map(start).collect();
        // Where a worker could not be started, its share is done here.
        let turns = batches.clone().zip(receivers.iter().cycle());
        turns.flat_map(|(batch, receiver)| receiver.recv().unwrap_or_else(|_| work(batch))).try_for_each(accept)
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn results_come_in_order_until_one_is_refused() {
        let mut seen = Vec::new();
        let accept = |double| {
            seen.push(double);
            if double < 100 { Ok(()) } else { Err(double) }
        };
        assert_eq!(super::map(&(0..1000).collect::<Vec<_>>(), |number| number * 2, accept), Err(100));
        assert_eq!(seen, (0..=100).step_by(2).collect::<Vec<_>>());
    }
}
