//! What a report says of the hosts, when several ranks made the record.

use crate::plan::format::{self, BYTES_PER_SECOND, NANOSECONDS, PLAIN, percent, plural};
use crate::record::{HostSummary, PartKind, Record, Straggler, Summary};
use crate::report::describe::{self, cells, part_name};
use crate::report::document::Column::{self, Margin, MinorMargin, Number, Text};
use crate::report::document::Document;
use crate::report::lists::joined;

/// With more rows than this, the overview has only each case's straggler's host.
const MOST_ROWS: usize = 32;

const COLUMNS: [Column; 10] = [
    Text("host"),
    Number("ranks"),
    Number("rate"),
    Margin,
    Number("p99"),
    Number("cores"),
    MinorMargin,
    Number("CPU per I/O"),
    Number("idle"),
    Text("straggler"),
];

/// `4 ranks on 2 hosts`.
pub fn extent(record: &Record) -> Option<String> {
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
    let rows = hosts.flat_map(|cluster| &cluster.hosts).map(|host| {
        let targets = host.targets.iter().map(|target| Some(describe::target(target)));
        vec![
            host.name.clone(),
            host.ranks.len().to_string(),
            host.machine.cpus.to_string(),
            host.machine.memory_bytes.map(format::size).unwrap_or_default(),
            host.machine.kernel.clone(),
            joined(targets, ", "),
        ]
    });
    let columns = [
        Text("host"),
        Number("ranks"),
        Number("CPUs"),
        Number("memory"),
        Text("kernel"),
        Text("sees"),
    ];
    document.table(&columns, rows);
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
pub fn overview(document: &mut Document, record: &Record) {
    if record.machines().len() == 1 {
        let rows = record
            .summarised()
            .filter_map(|(_, case, summary)| Some(vec![case.label.clone(), straggler(summary)?]));
        return document.table(&[Text(""), Text("straggler")], rows);
    }
    let count: usize = record.summarised().map(|(.., summary)| summary.hosts.len()).sum();
    let rows = record.summarised().flat_map(|(_, case, summary)| {
        let hosts = summary.hosts.iter();
        let shown =
            hosts.filter(move |host| count <= MOST_ROWS || slowest(host, summary).is_some());
        shown.enumerate().map(move |(place, host)| {
            let is_named = place == 0 && record.cases.len() > 1;
            let label = if is_named { case.label.clone() } else { String::new() };
            [vec![label], row(host, summary)].concat()
        })
    });
    let columns = [&[Text("")], &COLUMNS[..]].concat();
    document.table(&columns, rows);
}

/// A row and a bill for each host of one case. With one host, they would repeat the case's own.
pub fn details(document: &mut Document, summary: &Summary) {
    if summary.hosts.len() > 1 {
        document.table(&COLUMNS, summary.hosts.iter().map(|host| row(host, summary)));
        bills(document, &summary.hosts);
    }
}

fn slowest<'a>(host: &HostSummary, summary: &'a Summary) -> Option<&'a Straggler> {
    summary.straggler.as_ref().filter(|straggler| straggler.host == host.name)
}

fn row(host: &HostSummary, summary: &Summary) -> Vec<String> {
    let mut row = vec![host.name.clone(), host.ranks.to_string()];
    row.extend(cells(Some(host.overall.bytes_per_second), BYTES_PER_SECOND));
    let p99 = host.overall.latency_ns.map(|latency| NANOSECONDS.show(latency.p99));
    row.push(p99.unwrap_or_default());
    row.extend(cells(Some(host.cpu.cores), PLAIN));
    let rest = [
        host.cpu.ns_per_io.map(|ns| NANOSECONDS.show(ns.mean)),
        host.cpu.idle_share.map(percent),
        slowest(host, summary).map(|straggler| format!("rank {}", straggler.rank)),
    ];
    row.extend(rest.map(Option::unwrap_or_default));
    row
}

fn bills(document: &mut Document, hosts: &[HostSummary]) {
    use PartKind::{Interrupt, KernelThread, Process, Ring, System, Unattributed, User};
    let kinds: [(_, &[PartKind]); 5] = [
        ("user", &[User]),
        ("system", &[System, Ring]),
        ("kernel", &[KernelThread, Interrupt]),
        ("processes", &[Process]),
        ("other", &[Unattributed]),
    ];
    let row = |host: &HostSummary| {
        let parts = || host.cpu.parts.iter();
        let cores = kinds.map(|(_, kinds)| {
            let own = parts().filter(|part| kinds.contains(&part.kind));
            format!("{:.4}", own.fold(0.0, |sum, part| sum + part.cores))
        });
        let outside = parts().filter(|part| part.kind > Ring && part.kind != Unattributed);
        let most = outside.max_by(|a, b| a.cores.total_cmp(&b.cores)).map(part_name);
        [host.name.clone()].into_iter().chain(cores).chain(most).collect()
    };
    let columns =
        [&[Text("cores")], &kinds.map(|(title, _)| Number(title))[..], &[Text("most outside")]];
    document.table(&columns.concat(), hosts.iter().map(row));
}
