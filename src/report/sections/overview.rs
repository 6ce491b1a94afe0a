//! A report's title, its line of conditions, the table of cases and the footnotes.

use std::collections::BTreeSet;

use super::{caps, hosts};
use crate::failure::FaultKind;
use crate::plan::format::{self, BYTES_PER_SECOND, COUNT, NANOSECONDS, PLAIN, plural};
use crate::record::{Commit, Figures, Host, Latency, LoadKind, Record, Status, Streams, Workload};
use crate::report::describe;
use crate::report::document::Document;
use crate::report::lists::{distinct, joined, non_empty};
use crate::report::table::Column::{Margin, MinorMargin};
use crate::report::table::Row;

const MAX_TARGETS_IN_TITLE: usize = 4;

pub fn title(record: &Record) -> String {
    let workloads = record.cases.iter().flat_map(|case| &case.workloads);
    let mut targets = distinct(workloads.map(|workload| describe::target(&workload.target)));
    if targets.len() > MAX_TARGETS_IN_TITLE {
        let more = targets.drain(1..).count();
        targets[0] += &format!(" and {more} more");
    }
    let on = (!targets.is_empty()).then(|| format!(" on {}", targets.join(", ")));
    let label = record.settings.label.as_ref().map(|label| format!("{label}: "));
    let subject = super::subject::of(record).map(|subject| format!(": {subject}"));
    joined([label, Some(format!("iotoll {}", record.settings.subcommand)), on, subject], "")
}

pub fn conditions(record: &Record) -> String {
    let rounds = record.summarised().map(|(.., summary)| summary.trials).max();
    let intervals = if rounds > Some(1) { ", 95% intervals" } else { "" };
    let is_live = matches!(record.load(), LoadKind::Attached | LoadKind::Machine);
    let unit = if is_live { "reading" } else { "round" };
    let parts = [
        hosts::ranks_and_hosts(record),
        Some(machines(record)),
        rounds.map(|rounds| plural(rounds, unit) + intervals),
        caps::longest_hold(record),
        file_counts(record),
        (!record.complete).then(|| "incomplete".to_owned()),
        (!record.tool.optimised).then(|| "unoptimised build".to_owned()),
    ];
    joined(parts, "; ")
}

fn file_counts(record: &Record) -> Option<String> {
    let counts = distinct(
        record
            .cases
            .iter()
            .flat_map(|case| &case.workloads)
            .filter_map(|workload| workload.file_count),
    );
    if let [only] = counts[..] { Some(format!("{} in a tree", plural(only, "file"))) } else { None }
}

fn machines(record: &Record) -> String {
    let machines = record.machines();
    let listed = |of: fn(&Host) -> Option<&str>| {
        let values: BTreeSet<_> = machines.iter().filter_map(|machine| of(machine)).collect();
        format::first_few(&Vec::from_iter(values))
    };
    let models = listed(|machine| machine.cpu_model.as_deref());
    format!(
        "Linux {}, {}{}{}",
        listed(|machine| Some(&machine.kernel)),
        plural(record.cpus(), "CPU"),
        if machines.len() > 1 { " in all" } else { "" },
        if models.is_empty() { models } else { format!(" ({models})") }
    )
}

/// A case of several named streams has a row for each under its own.
pub fn table(document: &mut Document, record: &Record) {
    let is_paced = record.cases.iter().any(|case| case.paced_iops.is_some());
    let p99 = |latency: Latency| format::nanoseconds(latency.p99);
    // A survey keeps to one screen.
    let has_room = !record.is_survey();
    let leading = |label: &str, commit: Option<Commit>, overall: &Figures| {
        let (commit, latency) = (commit.filter(|_| has_room), overall.latency_ns);
        Row::new("", label)
            .estimate("commits/s", commit.map(|commit| commit.per_second), COUNT, Margin)
            .number("a commit", commit.map(|commit| format::nanoseconds(commit.mean_ns)))
            .estimate(
                "rate",
                overall.known_bytes_per_second(),
                BYTES_PER_SECOND,
                if commit.is_some() { MinorMargin } else { Margin },
            )
            .number("IOPS", overall.known_iops().map(|iops| format::count(iops.mean)))
            .estimate("median", latency.map(|all| all.p50_estimate), NANOSECONDS, MinorMargin)
            .estimate("p99", latency.map(|all| all.p99_estimate), NANOSECONDS, MinorMargin)
    };
    let flush_p99 = |streams: &Streams| streams.flush.as_ref()?.latency_ns.map(p99);
    document.table(record.cases.iter().flat_map(|case| {
        let Some(summary) = &case.summary else {
            let word = if case.status == Status::Partial { "not run" } else { case.status.word() };
            let row = Row::new("", &case.label)
                .estimate("commits/s", None, COUNT, Margin)
                .number("a commit", None);
            return vec![row.number("rate", word.to_owned())];
        };
        let from_due = if is_paced { summary.latency_from_due_ns } else { None };
        let shows_flush = case.flushes_often() && has_room;
        let kept_share = summary.headroom.as_ref().map(|headroom| headroom.kept_share.mean);
        // Without the columns for the flush, a commit's latency stands for its write's.
        let latency_ns =
            summary.commit_latency_ns.filter(|_| !has_room).or(summary.overall.latency_ns);
        let whole =
            leading(&case.label, summary.commit, &Figures { latency_ns, ..summary.overall })
                .number("p99 from due", from_due.map(p99))
                .number("flush p99", flush_p99(&summary.streams).filter(|_| shows_flush))
                .estimate("cores", summary.cpu.cores, PLAIN, Margin)
                .estimate("CPU per I/O", summary.cpu.ns_per_io, NANOSECONDS, Margin)
                .number(
                    "write amp.",
                    summary.write_amplification.filter(|_| shows_flush).map(times),
                )
                .number("kept", kept_share.map(format::percent));
        let jobs = summary.jobs.iter().filter(|_| summary.jobs.len() > 1).map(|job| {
            let row = leading(&format!("· {}", job.name), job.commit, &job.figures.overall);
            row.number("p99 from due", None)
                .number("flush p99", flush_p99(&job.figures.streams).filter(|_| shows_flush))
        });
        [whole].into_iter().chain(jobs).collect()
    }));
}

pub fn times(ratio: f64) -> String {
    describe::factor(ratio) + "x"
}

pub fn footnotes(record: &Record) -> Option<String> {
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
    // A later block can show that some which had passed were stale, so the count would mislead.
    let mut faults = record.cases.iter().filter_map(|case| case.failure.as_ref());
    let has_stale_data = faults.any(|fault| fault.kind == FaultKind::Stale.word());
    // The samples of `zones` are verified outside its trials, and its verdict has their count.
    let is_sampled =
        record.cases.iter().flat_map(|case| &case.map).any(|map| map.capacity.is_some());
    let verified = if has_stale_data || is_sampled { None } else { verified_bytes };
    let verified = verified
        .map(|bytes| bytes.min(distinct_bytes.unwrap_or(bytes)))
        .map(|bytes| format!("Verified {} (seed {}).", format::size(bytes), record.settings.seed));
    let may_be_cached = |one: &Workload| one.engine().does_io() && !one.is_passthrough();
    let lacks_counters = record.summarised().any(|(_, case, summary)| {
        let moves_data = summary.streams.trim.is_none() && case.workloads.iter().any(may_be_cached);
        moves_data && case.load != LoadKind::Files && summary.device_share.is_none()
    });
    let caching = lacks_counters.then(|| {
        "The kernel keeps no I/O counts for this storage, so caching could not be ruled out."
            .to_owned()
    });
    let lacks_interrupts = summaries().any(|summary| !summary.cpu.includes_interrupts);
    let root = (lacks_interrupts && record.machines().iter().any(|machine| !machine.privileged))
        .then(|| {
            "The CPU cost leaves out interrupts on idle CPUs; run as root to count them.".to_owned()
        });
    non_empty(joined([wrote, verified, caching, root], " "))
}
