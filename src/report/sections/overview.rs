//! A report's title, its line of conditions and its footnote.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::{assessment, crystaldiskmark, hosts, owners};
use crate::analysis::coverage;
use crate::plan::format::{self, duration, first_few, plural, size};
use crate::record::{Analysed, Host, LoadKind, NoTrace, Record, Subcommand, Workload};
use crate::report::describe;
use crate::report::lists::{distinct, joined, non_empty};

/// Longer commands would crowd out the rest of the title.
const MAX_COMMAND_CHARS: usize = 60;
const MAX_TARGETS_IN_TITLE: usize = 4;

pub fn title(record: &Analysed) -> String {
    let workloads = record.cases.iter().flat_map(|case| &case.workloads);
    let mut targets = distinct(workloads.map(|workload| describe::target(&workload.target)));
    if targets.len() > MAX_TARGETS_IN_TITLE {
        let more = targets.drain(1..).count();
        targets[0] += &format!(" and {more} more");
    }
    let on = (!targets.is_empty()).then(|| format!(" on {}", targets.join(", ")));
    let label = record.settings.label.as_ref().map(|label| format!("{label}: "));
    let subject = subject(record).map(|subject| format!(": {subject}"));
    joined([label, Some(format!("iotoll {}", record.settings.subcommand)), on, subject], "")
}

/// Returns the load in a few words, such as `4 KiB random reads`, unless the subcommand implies it.
fn subject(record: &Analysed) -> Option<String> {
    if record.load() == LoadKind::Command {
        let labels = first_few(&distinct(record.cases.iter().map(|case| case.label.as_str())));
        return non_empty(labels).filter(|all| all.chars().count() <= MAX_COMMAND_CHARS);
    }
    if !matches!(
        record.settings.subcommand,
        Subcommand::Run | Subcommand::Tune | Subcommand::Layers
    ) {
        return None;
    }
    if crystaldiskmark::is_imitated(record) {
        return Some("like CrystalDiskMark".to_owned());
    }
    let workloads = || record.cases.iter().flat_map(|case| &case.workloads);
    let streams = distinct(workloads().filter_map(|workload| workload.name.as_deref()));
    if !streams.is_empty() {
        return Some(first_few(&streams));
    }
    let shared = |of: fn(&Workload) -> String| workloads().map(of).all_equal_value().ok();
    let block = shared(|one| size(one.block_bytes));
    let is_mix = |one: &Workload| one.read_block_mix.is_some() || one.write_block_mix.is_some();
    let block = block.filter(|_| !workloads().any(is_mix));
    let pattern = shared(|one| one.pattern.replace("seq", "sequential"));
    let ops = workloads().map(|workload| match workload.op.as_str() {
        "mixed" => "mixed I/O".to_owned(),
        op => format!("{op}s"),
    });
    non_empty(joined([block, pattern, non_empty(ops.unique().join(" and "))], " "))
}

pub fn conditions(record: &Analysed) -> String {
    let rounds = record.summarised().map(|(.., summary)| summary.trials).max();
    let intervals = if rounds > Some(1) { ", 95% intervals" } else { "" };
    let watched = record.summarised().next().filter(|_| record.load().is_live());
    let watched =
        watched.map(|(.., summary)| format!("watched for {}", duration(summary.wall_seconds)));
    let runs = record.summarised().filter_map(|(.., summary)| summary.run.runs).max();
    let runs = runs.filter(|runs| Some(*runs) > rounds);
    let unit = if record.load().is_live() { "reading" } else { "round" };
    // The table of owners has totals, and no intervals.
    let rounds = rounds.filter(|_| owners::traced_machine(record).is_none());
    let workloads = record.cases.iter().flat_map(|case| &case.workloads);
    let file_count = workloads.filter_map(|workload| workload.file_count).all_equal_value();
    let parts = [
        hosts::ranks_and_hosts(record),
        Some(machines(record)),
        watched,
        runs.map(|runs| format!("up to {runs} runs")),
        rounds.map(|rounds| plural(rounds, unit) + intervals),
        assessment::extent(record),
        coverage::longest_hold_seconds(record)
            .map(|held| format!("load held for {} at most", format::seconds(held))),
        file_count.ok().map(|count| format!("{} in a tree", plural(count, "file"))),
        (!record.complete).then(|| "incomplete".to_owned()),
        (!record.tool.optimised).then(|| "unoptimised build".to_owned()),
    ];
    joined(parts, "; ")
}

fn machines(record: &Analysed) -> String {
    let machines = record.machines();
    let listed = |of: fn(&Host) -> Option<&str>| {
        let values: BTreeSet<_> = machines.iter().filter_map(|machine| of(machine)).collect();
        first_few(&Vec::from_iter(values))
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

pub fn footnote(record: &Analysed) -> Option<String> {
    let cap = record.settings.max_write_bytes.map(|cap| format!(" of the {} allowed", size(cap)));
    let wrote = match record.written_bytes {
        0 => record.is_survey().then(|| "Nothing was written.".to_owned()),
        bytes => Some(format!("Wrote {}{}.", size(bytes), cap.unwrap_or_default())),
    };
    let verified = coverage::verified_bytes(record)
        .map(|bytes| format!("Verified {} (seed {}).", size(bytes), record.settings.seed));
    let caching =
        "The kernel keeps no I/O counts for this storage, so caching could not be ruled out.";
    let caching = coverage::lacks_device_counts(record).then(|| caching.to_owned());
    let root = root_would_add(record, coverage::needs_root_for_interrupts(record));
    non_empty(joined([wrote, verified, caching, root], " "))
}

/// Says in one sentence what root would add, or why the trace could not load.
pub fn root_would_add(record: &Record, lacks_interrupts: bool) -> Option<String> {
    let gain = match record.load() {
        LoadKind::Machine => "see who causes the I/O",
        _ => "trace deferred work and device bytes",
    };
    Some(match record.host.no_trace {
        None if lacks_interrupts => {
            "The CPU cost leaves out interrupts on idle CPUs; run as root to count them.".to_owned()
        }
        None => return None,
        Some(NoTrace::Unprivileged) if lacks_interrupts => {
            format!("Run as root to {gain}, and to count interrupts on idle CPUs.")
        }
        // Root has lost its privilege, as it does in most containers.
        Some(NoTrace::Unprivileged) if record.host.privileged => {
            format!("Run with CAP_BPF and CAP_PERFMON, outside any container, to {gain}.")
        }
        Some(NoTrace::Unprivileged) => format!("Run as root to {gain}."),
        Some(NoTrace::InContainer) => {
            format!("A PID namespace hides other tasks; run on the host to {gain}.")
        }
        Some(NoTrace::Refused) => {
            format!("To {gain}, iotoll needs eBPF with BTF, which this kernel refused.")
        }
    })
}
