//! The long format: everything about one case.

use super::{owners, toll, why};
use crate::plan::format::{self, digits, percent, rate, seconds, size};
use crate::record::Metric::{self, *};
use crate::record::{Case, Latency, LoadKind, Summary};
use crate::report::describe::{self, with_interval};
use crate::report::devices::{self, Bytes};
use crate::report::document::Document;
use crate::report::lists::{joined, non_empty};

pub fn add(document: &mut Document, case: &Case, summary: &Summary) {
    let figures = |metrics: &[Metric]| {
        let figure = |metric: &Metric| {
            let value = with_interval(metric.of(summary)?, metric.unit().quantity());
            Some(format!("{} {value}", metric.title(case.load)))
        };
        joined(metrics.iter().map(figure), ", ")
    };
    let workloads = describe::clone_groups(&case.workloads).map(|(run, name)| {
        let settings = describe::workload(&case.workloads[run.start]);
        let own = summary.workloads.get(run).unwrap_or_default();
        let own = rate(own.iter().map(|own| own.overall.bytes_per_second.mean).sum());
        if case.workloads.len() > 1 { format!("{name}: {own}; {settings}") } else { settings }
    });
    list(document, "Workload", workloads);
    document.fact("Paced at", case.paced_iops.map(|iops| format::count(iops) + " IOPS"));
    document.fact("One run", figures(LoadKind::Command.metrics()));
    document.fact("Speed", figures(&[BytesPerSecond, Iops, Commits]));
    if let (Some(read), Some(write)) = (&summary.streams.read, &summary.streams.write) {
        let [read, written] = [read, write].map(|stream| rate(stream.bytes_per_second.mean));
        document.fact("", format!("{read} read and {written} written"));
    }
    let is_queued = case.workloads.iter().any(|workload| workload.depth > 1);
    document.fact("Depth reached", summary.depth_reached.filter(|_| is_queued).map(digits));
    let streams = summary.streams.named().map(|(name, figures)| (name, figures.latency_ns));
    let latencies = streams.chain([("from due", summary.latency_from_due_ns)]);
    list(document, "Latency", latencies.filter_map(|(name, ns)| Some(latency(name, ns?))));
    let cpu = &summary.cpu;
    let unbilled = [
        ("test data", Some(cpu.payload_cores.mean).filter(|cores| *cores > 0.0)),
        ("unproven", Some(cpu.unproven_cores).filter(|cores| *cores > 0.0)),
        ("background", cpu.background_cores),
        ("measuring", Some(cpu.meter_cores)),
    ];
    let unbilled = unbilled.map(|(name, cores)| Some(format!("{name} {}", digits(cores?))));
    match owners::of_program(case, summary) {
        Some(caused) => document.fact("At the device", caused),
        None => document.fact("Written", figures(&[WriteAmplification])),
    }
    document.fact("Time", figures(&[MeasuredSeconds, UserSeconds, SystemSeconds]));
    let toll = non_empty(figures(&[Cores, CpuNsPerIo, CpuSecondsPerGib]));
    document.fact("Toll", toll.unwrap_or_else(|| "left out".to_owned()));
    document.fact("Not billed", joined(unbilled, ", ") + " cores");
    document.fact("Machine", figures(&[IdleShare, InterruptShare, StealShare]));
    document
        .fact("Counts", figures(&[InterruptsPerIo, SwitchesPerIo, CyclesPerIo, InstructionsPerIo]));
    document.fact("Method", cpu.method.clone());
    document.facts([
        (
            "Headroom",
            summary.headroom.as_ref().map(|headroom| {
                let (kept, beside) = (headroom.kept_share.mean, headroom.bytes_per_second.mean);
                format!(
                    "a busy application would keep {} of the CPU, beside {} of I/O",
                    percent(kept),
                    rate(beside)
                )
            }),
        ),
        ("Waiting", why::time_shares(summary)),
        (
            "Positioning",
            summary.positioning_seconds.map(|time| seconds(time) + " before each trial, not timed"),
        ),
        (
            "Steady",
            summary.steady.as_ref().filter(|steady| steady.settled).map(|steady| {
                format!("settled after {} of warming up", seconds(steady.warmup_seconds))
            }),
        ),
        (
            "Slowdown",
            summary.cliff.as_ref().map(|cliff| {
                let [before, after] =
                    [cliff.before_bytes_per_second, cliff.after_bytes_per_second].map(rate);
                format!("{before} for the first {}, then {after}", size(cliff.after_bytes))
            }),
        ),
    ]);
    devices(document, case, summary);
    toll::bill(document, cpu);
    why::details(document, summary);
}

pub fn devices(document: &mut Document, case: &Case, summary: &Summary) {
    let whose = if case.load.is_program() { " (all programs)" } else { "" };
    // Intervals that were joined differ in length.
    let bytes = if case.load.is_live() { Bytes::PerSecond } else { Bytes::PerTrial };
    document.table(devices::rows(summary, whose, bytes));
}

/// Only the first value has the name beside it.
fn list(document: &mut Document, name: &str, values: impl Iterator<Item = String>) {
    for (index, value) in values.enumerate() {
        document.fact(if index == 0 { name } else { "" }, value);
    }
}

fn latency(name: &str, Latency { mean, p50, p99, p999, max, .. }: Latency) -> String {
    let [mean, p50, p99, p999, max] = [mean, p50, p99, p999, max].map(format::nanoseconds);
    format!("{name}: mean {mean}, median {p50}, p99 {p99}, p99.9 {p999}, max {max}")
}
