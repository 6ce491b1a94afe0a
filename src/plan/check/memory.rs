//! Refuses a case that would not fit in memory.

use crate::advice::{Flag, lower, step};
use crate::failure::{Failure, Result};
use crate::plan::{Bytes, Case, MachineFacts, Mode, Workload};

/// A thread maps a stack, its counters, and the slack that aligns buffers to huge pages.
const THREAD_ADDRESS_SPACE: Bytes = Bytes::mib(7);
/// The meter, the record and the reports map this much.
const SHARED_ADDRESS_SPACE: Bytes = Bytes::mib(16);

pub fn fits(case: &Case, machine: &MachineFacts) -> Result<()> {
    let available = machine.available_memory;
    let sum = |bytes_of: fn(&Workload) -> u64| Bytes(case.workloads.iter().map(bytes_of).sum());
    let buffers = sum(|w| w.buffer_stride().0 * u64::from(w.depth * w.threads));
    let (resident, there_is) = (case.resident_bytes(machine), machine.memory_in_words());
    require!(
        resident <= available,
        "the threads and their buffers need {resident}, and {there_is}",
        [lower(Flag::Bs), lower(Flag::Depth), lower(Flag::Threads)],
    );
    if let Some(left) = machine.address_space {
        let needed =
            Bytes(buffers.0 + SHARED_ADDRESS_SPACE.0 + sum(address_space_besides_buffers).0);
        require!(
            needed <= left,
            "this needs {needed} of address space, and `ulimit -v` or `-d` leaves {left}",
            [
                step("raise that"),
                lower(Flag::Threads),
                lower(Flag::Depth),
                lower(Flag::Bs),
                lower(Flag::Size).words("with mmap")
            ],
        );
    }
    let cached = sum(|w| if w.mode == Mode::Cached && w.engine.does_io() { w.size().0 } else { 0 });
    require!(
        cached <= available,
        "cached I/O needs {cached} in the page cache, and {there_is}",
        "lower --size",
    );
    Ok(())
}

fn address_space_besides_buffers(workload: &Workload) -> u64 {
    let regions = workload.parts().map(|part| part.region.range().end);
    let mapped: u64 = if workload.engine.maps_file() { regions.sum() } else { 0 };
    (THREAD_ADDRESS_SPACE.0 + mapped).saturating_mul(workload.threads.into()).min(Bytes::LARGEST.0)
}
