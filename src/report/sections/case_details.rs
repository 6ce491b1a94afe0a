//! The long format: everything about one case.

use super::{commands, hosts, overview, toll, why};
use crate::plan::format::{
    self, BYTES_PER_SECOND, COUNT, digits, percent, plural, rate, seconds, size,
};
use crate::record::{Case, DeviceSummary, Latency, Summary};
use crate::report::describe::{self, with_interval};
use crate::report::document::Document;
use crate::report::lists::{joined, non_empty};

pub fn add(document: &mut Document, case: &Case, summary: &Summary) {
    document.heading(&case.label);
    let workloads = describe::clone_groups(&case.workloads).map(|(run, name)| {
        let settings = describe::workload(&case.workloads[run.start]);
        let own = summary.workloads.get(run).unwrap_or_default();
        let own = rate(own.iter().map(|own| own.overall.bytes_per_second.mean).sum());
        if case.workloads.len() > 1 { format!("{name}: {own}; {settings}") } else { settings }
    });
    list(document, "Workload", workloads.chain(hosts::repetition(summary)));
    commands::facts(document, summary);
    document.fact("Rate", non_empty(rates(case, summary)));
    document.fact("Straggler", hosts::straggler(summary));
    let streams = summary.streams.named().map(|(name, figures)| (name, figures.latency_ns));
    let latencies = streams.chain([("from due", summary.latency_from_due_ns)]);
    list(document, "Latency", latencies.filter_map(|(name, ns)| Some(latency(name, ns?))));
    if let Some(time) = summary.positioning_seconds.map(seconds) {
        document.fact("Positioning", format!("{time} before each trial, not timed"));
    }
    let whose = if !case.load.is_own() { " (all programs)" } else { "" };
    list(
        document,
        "Device",
        summary.devices.iter().map(|device| device_work(device, whose, summary)),
    );
    document.fact(
        "Written",
        summary.write_amplification.map(|ratio| {
            format!(
                "the device wrote {} as much as was asked (write amplification)",
                overview::times(ratio)
            )
        }),
    );
    toll::facts(document, summary);
    document.fact("Waiting", why::time_shares(summary));
    if let Some(busiest) = &summary.busiest {
        let share = percent(busiest.share);
        document.fact("Busiest", format!("{}, in use {share} of the time", busiest.resource));
    }
    if let Some(steady) = summary.steady.as_ref().filter(|steady| steady.settled) {
        let time = seconds(steady.warmup_seconds);
        document.fact("Steady", format!("settled after {time} of warming up"));
    }
    if let Some(cliff) = &summary.cliff {
        let before = rate(cliff.before_bytes_per_second);
        let after = rate(cliff.after_bytes_per_second);
        let first = size(cliff.after_bytes);
        document.fact("Slowdown", format!("{before} for the first {first}, then {after}"));
    }
    toll::bill(document, &summary.cpu);
    why::details(document, summary);
    hosts::details(document, summary);
}

/// Only the first value has the name beside it.
fn list(document: &mut Document, name: &str, values: impl Iterator<Item = String>) {
    for (index, value) in values.enumerate() {
        document.fact(if index == 0 { name } else { "" }, value);
    }
}

fn rates(case: &Case, summary: &Summary) -> String {
    let bytes =
        summary.overall.known_bytes_per_second().map(|rate| with_interval(rate, BYTES_PER_SECOND));
    let iops =
        summary.overall.known_iops().map(|iops| format!("{} IOPS", with_interval(iops, COUNT)));
    let is_queued = case.workloads.iter().any(|workload| workload.depth > 1);
    let depth = if is_queued { summary.depth_reached } else { None };
    let [read, written] = [&summary.streams.read, &summary.streams.write]
        .map(|stream| Some(rate(stream.as_ref()?.bytes_per_second.mean)));
    let parts = [
        non_empty(joined([bytes, iops], ", ")),
        read.zip(written).map(|(read, written)| format!("{read} read and {written} written")),
        case.paced_iops.map(|iops| format!("paced at {} IOPS", format::count(iops))),
        depth.map(|depth| format!("queue depth reached {}", digits(depth))),
    ];
    joined(parts, "; ")
}

fn latency(name: &str, Latency { mean, p50, p99, p999, max, .. }: Latency) -> String {
    let [mean, p50, p99, p999, max] = [mean, p50, p99, p999, max].map(format::nanoseconds);
    format!("{name}: mean {mean}, median {p50}, p99 {p99}, p99.9 {p999}, max {max}")
}

fn device_work(device: &DeviceSummary, whose: &str, summary: &Summary) -> String {
    let trials = u64::from(summary.trials.max(1));
    let moved = |verb: &str, bytes: u64, ios: u64, wait_ns: Option<f64>| {
        let requests = plural(ios.div_ceil(trials), "I/O");
        let wait = wait_ns
            .filter(|ns| *ns > 0.0)
            .map(|ns| format!(" of {} each", format::nanoseconds(ns)));
        (ios > 0).then(|| {
            format!("{verb} {} in {requests}{}", size(bytes / trials), wait.unwrap_or_default())
        })
    };
    let parts = [
        moved("read", device.read_bytes, device.read_ios, device.read_wait_ns),
        moved("wrote", device.write_bytes, device.write_ios, device.write_wait_ns),
        device.busy_share.map(|share| format!("busy {}", percent(share))),
        device.mean_queue.map(|queue| format!("queue {queue:.2}")),
        device
            .flushes_per_second
            .filter(|rate| *rate > 0.0)
            .map(|rate| format!("{} flushes a second", format::count(rate))),
    ];
    let each = if trials > 1 { ", each trial" } else { "" };
    format!("{}{whose}{each}: {}", device.name, joined(parts, ", "))
}
