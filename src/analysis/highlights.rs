//! What stands out in a record, beyond its comparisons and findings.

use super::findings::has_finding;
use super::statistics::per;
use crate::plan::format::{digits, nanoseconds, percent, rate};
use crate::plan::{Data, Mode, Op, Pages, Pattern};
use crate::record::{Case, PartKind, Record, Summary, Workload};

/// Less CPU than this outside the process is not worth a sentence.
const HIDDEN_SHARE_OF_NOTE: f64 = 0.2;
const GAIN_OF_NOTE: f64 = 1.2;

pub fn of(record: &Record) -> Vec<String> {
    let mut found = Vec::new();
    if record.is_survey() {
        found = vec![normal_pages(record), queueing(record), flushing(record), hidden_cost(record)];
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

/// The verdict on direct reads rests on huge pages, and can turn round without them.
fn normal_pages(record: &Record) -> Option<String> {
    let read = |mode: Mode, pages: Pages| {
        let (.., summary) = record.summarised().find(|(_, case, _)| {
            let is_row = |one: &Workload| one.op == Op::Read && one.mode == mode;
            case.variant.contains_key("mode")
                && case.workloads.iter().all(is_row)
                && case.pages() == Some(pages.word())
        })?;
        let cpu_ns = summary.cpu.ns_per_io?.mean;
        Some((rate(summary.overall.bytes_per_second.mean), nanoseconds(cpu_ns)))
    };
    let (direct_rate, direct_cpu) = read(Mode::Direct, Pages::Normal)?;
    let (buffered_rate, buffered_cpu) = read(Mode::Buffered, Pages::Huge)?;
    Some(format!(
        "Most programs have normal pages. Direct reads then give {direct_rate} for {direct_cpu} of \
         CPU each, where buffered ones give {buffered_rate} for {buffered_cpu}."
    ))
}

/// The depth and the figures of the first such case of random I/O.
fn random_row(record: &Record, wanted: fn(&Case, &Workload) -> bool) -> Option<(u32, &Summary)> {
    record.summarised().find_map(|(_, case, summary)| {
        let workload = case.workloads.first()?;
        let is_random = workload.pattern == Pattern::Random.to_string();
        (is_random && wanted(case, workload)).then_some((workload.depth, summary))
    })
}

fn queueing(record: &Record) -> Option<String> {
    let (_, one) = random_row(record, |_, row| row.op == Op::Read && row.depth == 1)?;
    let (depth, many) = random_row(record, |_, row| row.op == Op::Read && row.depth > 1)?;
    let gain = per(many.overall.iops.mean, one.overall.iops.mean)?;
    let effect = if gain >= GAIN_OF_NOTE {
        format!("gives {}x the IOPS of depth 1", digits(gain))
    } else {
        format!("gains little over depth 1 ({}x the IOPS)", digits(gain))
    };
    let limit = rate(many.cpu.one_core_bytes_per_second?);
    Some(format!("Depth {depth} {effect}; at its cost, 4k reads would fill one core at {limit}."))
}

fn flushing(record: &Record) -> Option<String> {
    let (_, summary) = random_row(record, |case, _| case.flushes_often())?;
    let flush = summary.streams.flush.as_ref()?.latency_ns?;
    let (median, p99) = (nanoseconds(flush.p50), nanoseconds(flush.p99));
    let commits = summary.overall.iops.mean / f64::from(record.ranks());
    Some(format!(
        "A flush takes {median} (p99 {p99}), which allows one thread {commits:.0} commits a second."
    ))
}

fn hidden_cost(record: &Record) -> Option<String> {
    let rows = record.summarised().filter(|(index, ..)| !has_finding(record, *index, &["noisy"]));
    let is_outside = |kind| kind > PartKind::Ring && kind != PartKind::Unattributed;
    let rows = rows.filter_map(|(_, case, summary)| {
        let outside = || summary.cpu.parts.iter().filter(|part| is_outside(part.kind));
        let share = per(outside().map(|part| part.cores).sum(), summary.cpu.cores.mean)?;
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
