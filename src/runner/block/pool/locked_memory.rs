//! Shares `ulimit -l` out among the threads of a trial. io_uring counts registered buffers against
//! it in whole pages, and on some kernels the rings too.

use crate::plan::{Bytes, Pages, Workload};
use crate::runner::block::buffers::mapped_bytes;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Allowance {
    pub pages: Pages,
    pub registers_buffers: bool,
}

/// `threads` has each thread's workload. Rings come first, as a thread cannot do without one.
pub fn share(
    threads: &[&Workload],
    limit_bytes: Option<u64>,
    rings_count: impl Fn() -> bool,
) -> Vec<Allowance> {
    let registers = |workload: &Workload| {
        workload.engine.uses_ring() && !workload.queue.ring.unregistered_buffers
    };
    let locked_bytes = |workload: &Workload, pages| {
        let length = if registers(workload) { workload.buffer_bytes().0 } else { 0 };
        mapped_bytes(length as usize, pages) as u64
    };
    // The kernel frees a ring some time after it is closed, so the last trial's may still count.
    let rings = threads.iter().filter(|workload| workload.engine.uses_ring() && rings_count());
    let rings_bytes: u64 = rings.map(|workload| 2 * ring_bytes(workload)).sum();
    let mut left_bytes = limit_bytes.unwrap_or(u64::MAX).saturating_sub(rings_bytes);

    let allowance = |workload: &&Workload| {
        let pages = workload.pages().unwrap_or(Pages::Normal);
        let rest = left_bytes.checked_sub(locked_bytes(workload, pages));
        left_bytes = rest.unwrap_or(left_bytes);
        Allowance { pages, registers_buffers: registers(workload) && rest.is_some() }
    };
    threads.iter().map(allowance).collect()
}

/// The result is an upper bound: a submission takes up to 128 bytes, and each of its two
/// completions 32.
fn ring_bytes(workload: &Workload) -> u64 {
    const HEADER_BYTES: u64 = 512;
    let entries = u64::from(workload.depth.next_power_of_two());
    let in_pages = |bytes: u64| bytes.next_multiple_of(Bytes::PAGE.0);
    in_pages(entries * 128) + in_pages(HEADER_BYTES + entries * 72)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::testing::{device, machine, schedule};
    use crate::plan::{EngineKind, Matrix, WorkloadSpec};

    #[test]
    fn buffers_leave_room_for_the_rings_where_those_count() {
        let base = WorkloadSpec {
            engine: EngineKind::Uring,
            block: Some(Bytes::kib(128)),
            ..WorkloadSpec::default()
        };
        let plan = Matrix { base, lists: Vec::new() }.plan(vec![device()], &machine(), schedule());
        let plan = plan.unwrap();
        let registering = |rings_count: bool| {
            let threads = [&plan.cases[0].workloads[0]; 64];
            let all = share(&threads, Some(Bytes::mib(8).0), || rings_count);
            all.iter().filter(|allowance| allowance.registers_buffers).count()
        };
        assert_eq!(registering(false), 64);
        // Two trials' rings take 1 MiB of the 8.
        assert_eq!(registering(true), 56);
    }
}
