//! The long format: everything about one case.

use super::{hosts, toll};
use crate::plan::format::{self, BYTES_PER_SECOND, COUNT, digits, percent};
use crate::record::{Case, DeviceSummary, Latency, Summary};
use crate::report::describe::{self, with_interval};
use crate::report::document::Document;
use crate::report::lists::joined;

pub fn add(document: &mut Document, case: &Case, summary: &Summary) {
    document.heading(&case.label);
    let mut facts = Vec::new();
    for (run, name) in describe::alike(&case.workloads) {
        let (workload, own) = (&case.workloads[run.start], summary.workloads.get(run));
        let rates = own.into_iter().flatten().map(|own| own.overall.bytes_per_second.mean);
        let own =
            (case.workloads.len() > 1).then(|| format!("{name}: {}", format::rate(rates.sum())));
        facts.push(("Workload", Some(joined([own, Some(describe::workload(workload))], "; "))));
    }
    facts.push(("Workload", hosts::repetition(summary)));
    facts.push(("Rate", Some(rate(case, summary))));
    facts.push(("Straggler", hosts::straggler(summary)));
    let streams =
        summary.streams.named().filter_map(|(name, figures)| Some((name, figures.latency_ns?)));
    for (name, figures) in
        streams.chain(summary.latency_from_due_ns.map(|latency| ("from due", latency)))
    {
        facts.push(("Latency", Some(format!("{name}: {}", latency(figures)))));
    }
    facts.push((
        "Positioning",
        summary.positioning_seconds.map(|seconds| {
            format!("{} before each trial, off the clock", format::seconds(seconds))
        }),
    ));
    facts.extend(
        summary.devices.iter().map(|device| ("Device", Some(device_work(device, summary)))),
    );
    facts.extend(toll::facts(summary));
    facts.push((
        "Busiest",
        summary.busiest.as_ref().map(|busiest| {
            format!("{}, in use {} of the time", busiest.resource, percent(busiest.share))
        }),
    ));
    facts.push((
        "Steady",
        summary.steady.as_ref().filter(|steady| steady.settled).map(|steady| {
            format!("settled after {} of warming up", format::seconds(steady.warmup_seconds))
        }),
    ));
    facts.push((
        "Cliff",
        summary.cliff.as_ref().map(|cliff| {
            let (before, after) = (
                format::rate(cliff.before_bytes_per_second),
                format::rate(cliff.after_bytes_per_second),
            );
            format!("{before} for the first {}, then {after}", format::size(cliff.after_bytes))
        }),
    ));
    for index in (1..facts.len()).rev() {
        if facts[index].0 == facts[index - 1].0 {
            facts[index].0 = "";
        }
    }
    document.facts(facts);
    toll::bill(document, &summary.cpu);
    hosts::details(document, summary);
}

fn rate(case: &Case, summary: &Summary) -> String {
    let (bytes, ios) = (
        with_interval(summary.overall.bytes_per_second, BYTES_PER_SECOND),
        with_interval(summary.overall.iops, COUNT),
    );
    let is_queued = case.workloads.iter().any(|workload| workload.depth > 1);
    let mixed = summary.streams.read.as_ref().zip(summary.streams.write.as_ref());
    let parts = [
        Some(format!("{bytes}, {ios} IOPS")),
        mixed.map(|(read, write)| {
            format!(
                "{} read and {} written",
                format::rate(read.bytes_per_second.mean),
                format::rate(write.bytes_per_second.mean)
            )
        }),
        case.paced_iops.map(|iops| format!("paced at {} IOPS", format::count(iops))),
        summary
            .depth_reached
            .filter(|_| is_queued)
            .map(|depth| format!("depth reached {}", digits(depth))),
    ];
    joined(parts, "; ")
}

fn latency(latency: Latency) -> String {
    let statistics = [
        ("mean", latency.mean),
        ("median", latency.p50),
        ("p99", latency.p99),
        ("p99.9", latency.p999),
        ("max", latency.max),
    ];
    statistics.map(|(name, ns)| format!("{name} {}", format::nanoseconds(ns))).join(", ")
}

fn device_work(device: &DeviceSummary, summary: &Summary) -> String {
    let trials = u64::from(summary.trials.max(1));
    let moved = |verb: &str, bytes: u64, ios: u64| {
        (ios > 0).then(|| {
            format!(
                "{verb} {} in {}",
                format::size(bytes / trials),
                format::plural(ios.div_ceil(trials), "I/O")
            )
        })
    };
    let parts = [
        moved("read", device.read_bytes, device.read_ios),
        moved("wrote", device.write_bytes, device.write_ios),
        device.busy_share.map(|share| format!("busy {}", percent(share))),
    ];
    format!(
        "{}{}: {}",
        device.name,
        if trials > 1 { ", each trial" } else { "" },
        joined(parts, ", ")
    )
}
