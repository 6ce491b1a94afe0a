//! Says that a volume is capped, and gives its rates.

use crate::analysis::is_provided;
use crate::plan::format::{count, rate, seconds, size};
use crate::plan::{Bytes, Op};
use crate::record::{Cap, Record, Subcommand};

/// A cap on requests of this size or more is probably one on bytes.
const LARGE_BLOCK: Bytes = Bytes::kib(64);

pub fn lines(record: &Record) -> Vec<String> {
    let is_alone = |cap: &Cap| record.cases.iter().all(|case| cap.covers(case));
    let of_volume = |caps: &[Cap]| {
        let name =
            if is_alone(&caps[0]) { "The volume".into() } else { caps[0].targets.join(", ") };
        // A drive's own cache can act just as a cloud's token bucket does.
        let mut cases = record.cases.iter().filter(|case| caps[0].covers(case));
        let is_capped = cases.any(|case| case.targets().any(is_provided));
        let rates = Vec::from_iter(caps.iter().map(holds)).join("; it holds ");
        if record.settings.subcommand == Subcommand::Fio {
            return format!(
                "{name} slowed down after a burst: it holds {rates}. The figures include the \
                 burst, as fio's do."
            );
        }
        let verdict = if is_capped { "is capped" } else { "slows down after a burst" };
        let held_seconds = caps.iter().map(|cap| cap.held_seconds).fold(f64::MAX, f64::min);
        format!(
            "{name} {verdict}: it holds {rates}. The figures are the sustained ones, as held for {}; \
             credit that lasts for minutes cannot be seen.",
            seconds(held_seconds)
        )
    };
    record.caps.chunk_by(|a, b| a.targets == b.targets).map(of_volume).collect()
}

fn holds(cap: &Cap) -> String {
    let [held, burst] = match cap.block_bytes >= LARGE_BLOCK.0 {
        true => [cap.bytes_per_second, cap.burst_bytes_per_second].map(rate),
        false => [format!("{} IOPS", count(cap.iops)), count(cap.burst_iops)],
    };
    let requests = if cap.op == Op::Mixed { "request" } else { &cap.op };
    format!("{held} in {} {requests}s, and bursts to {burst}", size(cap.block_bytes))
}
