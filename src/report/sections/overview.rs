//! The report of a record: what ran, one row for each case, then what it all means.

use std::collections::BTreeSet;

use super::{case_details, comparisons, findings, hosts, layers, requirements, tune, zones};
use crate::plan::EngineKind;
use crate::plan::format::{self, BYTES_PER_SECOND, NANOSECONDS, PLAIN, plural};
use crate::record::{Case, Host, Record, Status, Summary};
use crate::report::describe::{self, cells};
use crate::report::document::Column::{Margin, MinorMargin, Number, Text};
use crate::report::document::{Block, Document, Tone};
use crate::report::lists::joined;

/// With more cases than this, the long format must be asked for.
const MOST_CASES_IN_FULL: usize = 4;
const MOST_TARGETS_IN_TITLE: usize = 4;

/// Whether each case gets a section of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Detail {
    Brief,
    Automatic,
    Long,
}

/// A report in parts, for formats that choose their own order.
#[derive(Clone, Debug, Default)]
pub struct Sections {
    pub opening: Document,
    pub figures: Document,
    pub conclusions: Document,
    pub notes: Document,
}

pub fn of_record(record: &Record, detail: Detail) -> Document {
    let cases = record.summarised().count();
    let is_plain = record.tuning.is_none()
        && record.layers.is_none()
        && record.cases.iter().all(|case| case.map.is_none());
    let long = match detail {
        Detail::Automatic => is_plain && !record.is_survey() && cases <= MOST_CASES_IN_FULL,
        _ => detail == Detail::Long,
    };
    let Sections { opening, figures, conclusions, mut notes } = sections(record, long);
    // Wrapped, it could not be pasted.
    let command = || Block::Preformatted(vec![format!("Command: {}", record.repeat_command())]);
    notes.blocks.extend(long.then(command));
    Document {
        blocks: [opening, figures, conclusions, notes]
            .into_iter()
            .flat_map(|part| part.blocks)
            .collect(),
    }
}

pub fn sections(record: &Record, long: bool) -> Sections {
    let mut sections = Sections::default();
    let Sections { opening, figures, conclusions, notes } = &mut sections;
    opening.heading(title(record));
    opening.lines(Tone::Quiet, [conditions(record)]);
    if long {
        record
            .summarised()
            .for_each(|(_, case, summary)| case_details::add(figures, case, summary));
    }
    zones::add(figures, record);
    if record.tuning.is_some() {
        tune::add(conclusions, record);
    } else if let Some(found) = &record.layers {
        layers::table(figures, record, found);
        conclusions.lines(Tone::Plain, layers::conclusion(record, found));
    } else if !long || record.cases.len() > 1 {
        table(figures, record);
    }
    if !long {
        hosts::overview(figures, record);
    }
    comparisons::add(conclusions, record);
    requirements::add(conclusions, record);
    findings::add(conclusions, record);
    notes.lines(Tone::Quiet, record.notes.iter().cloned().chain(footnotes(record)));
    sections
}

pub fn title(record: &Record) -> String {
    let mut targets = Vec::new();
    for target in record
        .cases
        .iter()
        .flat_map(|case| &case.workloads)
        .map(|workload| describe::target(&workload.target))
    {
        targets.extend((!targets.contains(&target)).then_some(target));
    }
    if targets.len() > MOST_TARGETS_IN_TITLE {
        let more = targets.drain(1..).count();
        targets[0] += &format!(" and {more} more");
    }
    let on = (!targets.is_empty()).then(|| format!(" on {}", targets.join(", ")));
    let label = record.settings.label.as_ref().map(|label| format!("{label}: "));
    joined([label, Some(format!("iotoll {}", record.settings.subcommand)), on], "")
}

pub fn conditions(record: &Record) -> String {
    let rounds = record.summarised().map(|(.., summary)| summary.trials).max();
    let intervals = rounds.is_some_and(|rounds| rounds > 1).then(|| ", 95% intervals".to_owned());
    let parts = [
        hosts::extent(record),
        Some(machines(record)),
        rounds
            .map(|rounds| format!("{}{}", plural(rounds, "round"), intervals.unwrap_or_default())),
        (!record.complete).then(|| "incomplete".to_owned()),
        (!record.tool.optimised).then(|| "unoptimised build".to_owned()),
    ];
    joined(parts, "; ")
}

fn machines(record: &Record) -> String {
    let machines = record.machines();
    let distinct = |of: fn(&Host) -> Option<&str>| {
        let values: BTreeSet<_> = machines.iter().filter_map(|machine| of(machine)).collect();
        format::first_few(&Vec::from_iter(values))
    };
    let models = distinct(|machine| machine.cpu_model.as_deref());
    format!(
        "Linux {}, {}{}{}",
        distinct(|machine| Some(&machine.kernel)),
        plural(record.cpus(), "CPU"),
        if machines.len() > 1 { " in all" } else { "" },
        if models.is_empty() { models } else { format!(" ({models})") }
    )
}

fn table(document: &mut Document, record: &Record) {
    let is_paced = record.cases.iter().any(|case| case.paced_iops.is_some());
    let columns = [
        Text(""),
        Number("rate"),
        Margin,
        Number("IOPS"),
        Number("median"),
        MinorMargin,
        Number("p99"),
        MinorMargin,
        Number("p99 from due"),
        Number("flush p99"),
        Number("cores"),
        Margin,
        Number("CPU per I/O"),
        Margin,
        Number("kept"),
    ];
    let row = |case: &Case, summary: &Summary| {
        let latency = summary.overall.latency_ns;
        let from_due = summary.latency_from_due_ns.filter(|_| is_paced);
        let flush =
            summary.streams.flush.as_ref().filter(|_| case.flushes_often() && !record.is_survey());
        let mut row = vec![case.label.clone()];
        row.extend(cells(Some(summary.overall.bytes_per_second), BYTES_PER_SECOND));
        row.push(format::count(summary.overall.iops.mean));
        row.extend(cells(latency.map(|latency| latency.p50_estimate), NANOSECONDS));
        row.extend(cells(latency.map(|latency| latency.p99_estimate), NANOSECONDS));
        for latency in [from_due, flush.and_then(|flush| flush.latency_ns)] {
            row.push(latency.map(|latency| format::nanoseconds(latency.p99)).unwrap_or_default());
        }
        row.extend(cells(Some(summary.cpu.cores), PLAIN));
        row.extend(cells(summary.cpu.ns_per_io, NANOSECONDS));
        row.extend(
            summary.headroom.as_ref().map(|headroom| format::percent(headroom.kept_share.mean)),
        );
        row
    };
    let rows = record.cases.iter().map(|case| match &case.summary {
        Some(summary) => row(case, summary),
        None if case.status == Status::Partial => vec![case.label.clone(), "not run".to_owned()],
        None => vec![case.label.clone(), case.status.word().to_owned()],
    });
    document.table(&columns, rows);
}

fn footnotes(record: &Record) -> Option<String> {
    let summaries = || record.summarised().map(|(.., summary)| summary);
    let cap =
        record.settings.max_write_bytes.map(|cap| format!(" of the {} allowed", format::size(cap)));
    let wrote = match record.written_bytes {
        0 => record.is_survey().then(|| "Nothing was written.".to_owned()),
        bytes => Some(format!("Wrote {}{}.", format::size(bytes), cap.unwrap_or_default())),
    };
    let verified_bytes =
        summaries().filter_map(|summary| summary.verified_bytes).reduce(u64::saturating_add);
    // Cases may have checked the same bytes.
    let distinct_bytes = summaries().filter_map(|summary| summary.run_verified_bytes).max();
    let verified = verified_bytes
        .map(|bytes| bytes.min(distinct_bytes.unwrap_or(bytes)))
        .map(|bytes| format!("Verified {} (seed {}).", format::size(bytes), record.settings.seed));
    let unwitnessed = record.summarised().any(|(_, case, summary)| {
        let moves_data = summary.streams.trim.is_none()
            && case
                .workloads
                .iter()
                .any(|workload| workload.engine != EngineKind::Null && !workload.is_passthrough());
        moves_data && summary.device_share.is_none()
    });
    let unwitnessed = unwitnessed.then(|| {
        "No device counters lie under the target, so caching could not be ruled out.".to_owned()
    });
    let lacks_interrupts = summaries().any(|summary| !summary.cpu.includes_interrupts);
    let root = (lacks_interrupts && record.machines().iter().any(|machine| !machine.privileged))
        .then(|| "Root would add the time of interrupts on idle CPUs.".to_owned());
    Some(joined([wrote, verified, unwitnessed, root], " ")).filter(|text| !text.is_empty())
}
