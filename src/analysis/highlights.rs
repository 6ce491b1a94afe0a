//! What stands out in a record, beyond its comparisons and findings.

use super::statistics::per;
use crate::plan::format::{digits, nanoseconds, percent, rate};
use crate::plan::{Data, Mode, Op, Pages, Pattern};
use crate::record::{Case, PartKind, Record, Summary, Workload};

/// Less CPU than this outside the process is not worth a sentence.
const HIDDEN_SHARE_OF_NOTE: f64 = 0.2;
const GAIN_OF_NOTE: f64 = 1.2;

pub fn of(record: &Record) -> Vec<String> {
    let of_survey = record
        .is_survey()
        .then(|| [normal_pages(record), queueing(record), flushing(record), hidden_cost(record)]);
    of_survey.into_iter().flatten().chain([tape_compression(record)]).flatten().collect()
}

/// Random data goes at the tape's own speed, and zeros as much faster as the drive shrinks them.
fn tape_compression(record: &Record) -> Option<String> {
    let writes = record.summarised().filter_map(|(_, case, summary)| {
        let workload = case
            .workloads
            .first()
            .filter(|workload| workload.op == Op::Write && workload.target.tape.is_some())?;
        Some((workload, summary.overall.bytes_per_second.mean))
    });
    let writes: Vec<_> = writes.collect();
    let ratios = writes
        .iter()
        .filter(|(zeros, _)| zeros.data == Data::Zeros.to_string())
        .filter_map(|(zeros, rate)| {
            let twin = Workload { data: Data::Random.to_string(), ..(*zeros).clone() };
            per(*rate, writes.iter().find(|(workload, _)| **workload == twin)?.1)
        });
    let ratio = ratios.reduce(f64::max)?;
    Some(match ratio >= GAIN_OF_NOTE {
        true => format!(
            "Zeros were written {0}x as fast as random data: the drive compresses them by at least {0}:1.",
            digits(ratio)
        ),
        false => format!(
            "Zeros were written {}x as fast as random data: the drive does not compress, or the tape is not the limit.",
            digits(ratio)
        ),
    })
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
        Some((
            rate(summary.overall.bytes_per_second.mean),
            nanoseconds(summary.cpu.ns_per_io?.mean),
        ))
    };
    let (direct_rate, direct_cpu) = read(Mode::Direct, Pages::Normal)?;
    let (buffered_rate, buffered_cpu) = read(Mode::Buffered, Pages::Huge)?;
    Some(format!(
        "Most programs have normal pages. Direct reads then give {direct_rate} for {direct_cpu} of \
         CPU each, where buffered ones give {buffered_rate} for {buffered_cpu}."
    ))
}

fn random_row(
    record: &Record,
    wanted: impl Fn(&Case, &Workload) -> bool,
) -> Option<(&Workload, &Summary)> {
    record.summarised().find_map(|(_, case, summary)| {
        let workload = case.workloads.first()?;
        (workload.pattern == Pattern::Random.to_string() && wanted(case, workload))
            .then_some((workload, summary))
    })
}

fn queueing(record: &Record) -> Option<String> {
    let (_, one) =
        random_row(record, |_, workload| workload.op == Op::Read && workload.depth == 1)?;
    let (deep, many) =
        random_row(record, |_, workload| workload.op == Op::Read && workload.depth > 1)?;
    let gain = per(many.overall.iops.mean, one.overall.iops.mean)?;
    let effect = match gain >= GAIN_OF_NOTE {
        true => format!("gives {}x the IOPS of depth 1", digits(gain)),
        false => format!("gains little over depth 1 ({}x the IOPS)", digits(gain)),
    };
    let limit = rate(many.cpu.one_core_bytes_per_second?);
    Some(format!(
        "Depth {} {effect}; at its cost, 4k reads would fill one core at {limit}.",
        deep.depth
    ))
}

fn flushing(record: &Record) -> Option<String> {
    let (_, summary) = random_row(record, |case, _| case.flushes_often())?;
    let flush = summary.streams.flush.as_ref()?.latency_ns?;
    let (median, p99, commits) = (
        nanoseconds(flush.p50),
        nanoseconds(flush.p99),
        summary.overall.iops.mean / f64::from(record.ranks()),
    );
    Some(format!(
        "A flush takes {median} (p99 {p99}), which allows one thread {commits:.0} commits a second."
    ))
}

fn hidden_cost(record: &Record) -> Option<String> {
    let is_noisy = |case| {
        record
            .findings
            .iter()
            .any(|finding| finding.code == "noisy" && finding.cases.contains(&case))
    };
    let rows = record.summarised().filter(|(case, ..)| !is_noisy(*case)).filter_map(
        |(_, case, summary)| {
            let outside = || {
                summary.cpu.parts.iter().filter(|part| {
                    part.kind > PartKind::Ring && part.kind != PartKind::Unattributed
                })
            };
            let share = per(outside().map(|part| part.cores).sum(), summary.cpu.cores.mean)?;
            Some((case, share, outside().max_by(|a, b| a.cores.total_cmp(&b.cores))?))
        },
    );
    let (case, share, largest) = rows.max_by(|a, b| a.1.total_cmp(&b.1))?;
    (share >= HIDDEN_SHARE_OF_NOTE).then(|| {
        format!(
            "{} of the CPU for {} is spent outside the process, most of all on {}.",
            percent(share),
            case.label,
            largest.name
        )
    })
}
