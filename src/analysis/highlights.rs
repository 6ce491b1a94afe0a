//! What stands out in a record, beyond its comparisons and findings.

use super::statistics::per;
use crate::plan::format::{digits, percent};
use crate::plan::{Data, Op, Pattern};
use crate::record::{PartKind, Record, Summary, Workload};

/// Less CPU than this outside the process is not worth a sentence.
const HIDDEN_SHARE_OF_NOTE: f64 = 0.2;
const GAIN_OF_NOTE: f64 = 1.2;

pub fn of(record: &Record) -> Vec<String> {
    let mut found = Vec::new();
    if record.is_survey() {
        found = vec![queueing(record), hidden_cost(record)];
    }
    found.into_iter().chain([tape_compression(record)]).flatten().collect()
}

/// Random data goes at the tape's own speed, and zeros as much faster as the drive shrinks them.
fn tape_compression(record: &Record) -> Option<String> {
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
    let meaning = if ratio >= GAIN_OF_NOTE {
        format!("compresses them by at least {}:1", digits(ratio))
    } else {
        "does not compress, or the tape is not the limit".to_owned()
    };
    Some(format!(
        "Zeros were written {}x as fast as random data: the drive {meaning}.",
        digits(ratio)
    ))
}

/// The depth and the figures of the first case of random reads at such a depth.
fn random_row(record: &Record, wanted: fn(u32) -> bool) -> Option<(u32, &Summary)> {
    record.summarised().find_map(|(_, case, summary)| {
        let workload = case.workloads.first()?;
        let is_random = workload.pattern == Pattern::Random.to_string();
        (is_random && workload.op == Op::Read && wanted(workload.depth))
            .then_some((workload.depth, summary))
    })
}

fn queueing(record: &Record) -> Option<String> {
    let (_, one) = random_row(record, |depth| depth == 1)?;
    let (depth, many) = random_row(record, |depth| depth > 1)?;
    let gain = per(many.overall.iops.mean, one.overall.iops.mean)?;
    let effect = if gain >= GAIN_OF_NOTE {
        format!("gives {}x the IOPS of depth 1", digits(gain))
    } else {
        format!("gains little over depth 1 ({}x the IOPS)", digits(gain))
    };
    Some(format!("Queue depth {depth} (that many reads at once) {effect}."))
}

fn hidden_cost(record: &Record) -> Option<String> {
    let rows = record.summarised().filter(|(index, ..)| !record.has_finding(*index, &["noisy"]));
    let is_outside = |kind| kind > PartKind::Ring && kind != PartKind::Unattributed;
    let rows = rows.filter_map(|(_, case, summary)| {
        let outside = || summary.cpu.parts.iter().filter(|part| is_outside(part.kind));
        let share = per(outside().map(|part| part.cores).sum(), summary.cpu.parts_cores())?;
        Some((case, share, outside().max_by(|a, b| a.cores.total_cmp(&b.cores))?))
    });
    let (case, share, largest) = rows.max_by(|a, b| a.1.total_cmp(&b.1))?;
    let message = format!(
        "{} of the CPU for {} is spent outside the process, most of all on {}.",
        percent(share),
        case.label,
        largest.name
    );
    (share >= HIDDEN_SHARE_OF_NOTE).then_some(message)
}
