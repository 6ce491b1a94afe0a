//! Whether a tape drive compresses.

use super::statistics::per;
use crate::plan::{Data, Op};
use crate::record::{Analysed, Compression, Workload};

/// A smaller gain than this may be noise.
const MIN_RATIO: f64 = 1.2;

/// Random data goes at the tape's own speed, and zeros as much faster as the drive shrinks them.
pub fn of(record: &Analysed) -> Option<Compression> {
    let writes = record.summarised().filter_map(|(_, case, summary)| {
        let is_tape_write = |one: &&Workload| one.op == Op::Write && one.target.tape.is_some();
        Some((case.workloads.first().filter(is_tape_write)?, summary.overall.bytes_per_second.mean))
    });
    let writes: Vec<_> = writes.collect();
    let of_zeros = writes.iter().filter(|(workload, _)| workload.data == Data::Zeros.to_string());
    let ratios = of_zeros.filter_map(|(zeros, rate)| {
        let twin = Workload { data: Data::Random.to_string(), ..(*zeros).clone() };
        per(*rate, writes.iter().find(|(workload, _)| **workload == twin)?.1)
    });
    let ratio = ratios.reduce(f64::max)?;
    Some(Compression { ratio, compresses: ratio >= MIN_RATIO })
}
