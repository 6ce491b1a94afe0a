//! What a report says of the hosts, when several ranks made the record.

use crate::plan::format::{self, BYTES_PER_SECOND, NANOSECONDS, PLAIN, percent, plural};
use crate::record::{HostSummary, PartKind, Record, Straggler, Summary};
use crate::report::describe::{self, part_name};
use crate::report::document::Document;
use crate::report::lists::joined;
use crate::report::table::Column::{Margin, MinorMargin};
use crate::report::table::Row;

/// With more rows than this, the overview has only each case's straggler's host.
const MAX_ROWS: usize = 32;

/// `4 ranks on 2 hosts`.
pub fn ranks_and_hosts(record: &Record) -> Option<String> {
    let cluster = record.cluster.as_ref()?;
    let hosts = plural(cluster.hosts.len() as u64, "host");
    Some(format!("{} on {hosts}", plural(cluster.ranks(), "rank")))
}

/// Follows the description of a workload, which is one rank's.
pub fn repetition(summary: &Summary) -> Option<String> {
    let ranks = summary.hosts.iter().map(|host| host.ranks).reduce(u32::saturating_add)?;
    Some(format!("on each of {ranks} ranks, in a region of its own; the figures are for all"))
}

/// What each host is, where there are several.
pub fn machines(document: &mut Document, record: &Record) {
    let hosts = record.cluster.iter().filter(|cluster| cluster.hosts.len() > 1);
    document.table(hosts.flat_map(|cluster| &cluster.hosts).map(|host| {
        Row::new("host", &host.name)
            .number("ranks", host.ranks.len().to_string())
            .number("CPUs", host.machine.cpus.to_string())
            .number("memory", host.machine.memory_bytes.map(format::size))
            .text("kernel", host.machine.kernel.clone())
            .text("sees", joined(host.targets.iter().map(describe::target), ", "))
    }));
}

pub fn straggler(summary: &Summary) -> Option<String> {
    let Straggler { rank, host, bytes_per_second, rate_ratio, slowest_in_trials } =
        summary.straggler.as_ref()?;
    Some(format!(
        "rank {rank} on {host}: {}, {} of the others; slowest in {slowest_in_trials}/{} trials",
        format::rate(*bytes_per_second),
        percent(*rate_ratio),
        summary.trials
    ))
}

/// The hosts of every case in one table. A lone host would only repeat the cases' own rows.
pub fn table(document: &mut Document, record: &Record) {
    if record.machines().len() == 1 {
        return document.table(record.summarised().filter_map(|(_, case, summary)| {
            Some(Row::new("", &case.label).text("straggler", straggler(summary)?))
        }));
    }
    let count: usize = record.summarised().map(|(.., summary)| summary.hosts.len()).sum();
    document.table(record.summarised().flat_map(|(_, case, summary)| {
        let hosts = summary.hosts.iter();
        let shown = hosts.filter(move |host| count <= MAX_ROWS || slowest(host, summary).is_some());
        shown.enumerate().map(move |(place, host)| {
            let is_named = place == 0 && record.cases.len() > 1;
            row(if is_named { &case.label } else { "" }, host, summary)
        })
    }));
}

/// A row and a bill for each host of one case. With one host, they would repeat the case's own.
pub fn details(document: &mut Document, summary: &Summary) {
    if summary.hosts.len() > 1 {
        document.table(summary.hosts.iter().map(|host| row("", host, summary)));
        document.table(summary.hosts.iter().map(bill));
    }
}

fn slowest<'a>(host: &HostSummary, summary: &'a Summary) -> Option<&'a Straggler> {
    summary.straggler.as_ref().filter(|straggler| straggler.host == host.name)
}

fn row(case: &str, host: &HostSummary, summary: &Summary) -> Row {
    Row::new("", case)
        .text("host", host.name.clone())
        .number("ranks", host.ranks.to_string())
        .estimate("rate", host.overall.bytes_per_second, BYTES_PER_SECOND, Margin)
        .number("p99", host.overall.latency_ns.map(|latency| NANOSECONDS.show(latency.p99)))
        .estimate("cores", host.cpu.cores, PLAIN, MinorMargin)
        .number("CPU per I/O", host.cpu.ns_per_io.map(|ns| NANOSECONDS.show(ns.mean)))
        .number("idle", host.cpu.idle_share.map(percent))
        .text("straggler", slowest(host, summary).map(|slowest| format!("rank {}", slowest.rank)))
}

fn bill(host: &HostSummary) -> Row {
    use PartKind::{Interrupt, KernelThread, Process, Ring, System, Unattributed, User};
    let cores = |kinds: &[PartKind]| {
        let parts = host.cpu.parts.iter().filter(|part| kinds.contains(&part.kind));
        format!("{:.4}", parts.fold(0.0, |sum, part| sum + part.cores))
    };
    let outside =
        host.cpu.parts.iter().filter(|part| part.kind > Ring && part.kind != Unattributed);
    Row::new("cores", &host.name)
        .number("user", cores(&[User]))
        .number("system", cores(&[System, Ring]))
        .number("kernel", cores(&[KernelThread, Interrupt]))
        .number("processes", cores(&[Process]))
        .number("other", cores(&[Unattributed]))
        .text("most outside", outside.max_by(|a, b| a.cores.total_cmp(&b.cores)).map(part_name))
}
