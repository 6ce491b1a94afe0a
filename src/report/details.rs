//! The long format: everything about one case.

use super::document::Column::{Figure, Text};
use super::document::Document;
use super::figures::{self, joined, part_name, with_interval};
use super::hosts;
use crate::plan::format::{self, BYTES_PER_SECOND, COUNT, NANOSECONDS, PLAIN, digits, percent};
use crate::record::{Case, CpuSummary, DeviceSummary, Latency, Summary};

/// With more CPUs than this, only the busiest are listed.
const MOST_CPUS_LISTED: usize = 8;
const BAR_CELLS: f64 = 20.0;

pub fn add(document: &mut Document, case: &Case, summary: &Summary) {
    document.heading(&case.label);
    let mut facts = Vec::new();
    for (workload, figures) in case.workloads.iter().zip(&summary.workloads) {
        let own = (case.workloads.len() > 1).then(|| {
            format!(
                "{}: {}",
                workload.target.path,
                format::rate(figures.overall.bytes_per_second.mean)
            )
        });
        facts.push(("Workload", Some(joined([own, Some(figures::workload(workload))], "; "))));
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
    facts.extend(cpu_facts(summary));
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
    bill(document, &summary.cpu);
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

fn cpu_facts(summary: &Summary) -> [(&'static str, Option<String>); 8] {
    let cpu = &summary.cpu;
    let toll = [
        Some(format!("{} cores", with_interval(cpu.cores, PLAIN))),
        cpu.ns_per_io.map(|ns| format!("{} per I/O", with_interval(ns, NANOSECONDS))),
        cpu.seconds_per_gib.map(|seconds| format!("{} per GiB", format::seconds(seconds.mean))),
    ];
    let time = |name: &str, seconds: f64| {
        format!("{name} {} ({})", format::seconds(seconds), percent(seconds / summary.wall_seconds))
    };
    let times = format!(
        "wall {}, {}, {}",
        format::seconds(summary.wall_seconds),
        time("user", cpu.user_seconds),
        time("system", cpu.system_seconds)
    );
    let shares =
        [("idle", cpu.idle_share), ("interrupts", cpu.interrupt_share), ("steal", cpu.steal_share)];
    let shares =
        joined(shares.map(|(name, share)| Some(format!("{name} {}", percent(share?)))), ", ");
    let counts = [
        ("interrupts", cpu.interrupts_per_io),
        ("context switches", cpu.context_switches_per_io),
        ("cycles", cpu.cycles_per_io),
        ("instructions", cpu.instructions_per_io),
    ];
    let apart = [
        ("test data", Some(cpu.payload_cores.mean).filter(|cores| *cores > 0.0)),
        ("background", cpu.background_cores),
        ("meter", Some(cpu.meter_cores)),
    ];
    let limits = cpu.one_core_bytes_per_second.zip(cpu.all_cores_bytes_per_second);
    let by_ticks = cpu
        .tick_cores
        .map(|cores| format!("/proc/stat, as top reads it, says {} cores", digits(cores)));
    [
        ("Time", Some(times)),
        ("Toll", Some(joined(toll, ", "))),
        (
            "Not billed",
            Some(
                joined(apart.map(|(name, cores)| Some(format!("{name} {}", digits(cores?)))), ", ")
                    + " cores",
            ),
        ),
        ("Machine", Some(joined([Some(shares), per_cpu(cpu)], "; "))),
        (
            "Each I/O",
            Some(joined(
                counts.map(|(name, count)| Some(format!("{} {name}", format::count(count?)))),
                ", ",
            )),
        ),
        (
            "Runs out",
            limits.map(|(one, all)| {
                format!(
                    "one core at {}, all cores at {} (extrapolated)",
                    format::rate(one),
                    format::rate(all)
                )
            }),
        ),
        (
            "Headroom",
            summary.headroom.as_ref().map(|headroom| {
                let change = headroom
                    .rate_ratio
                    .map(|ratio| format!(", {} of the rate without it", percent(ratio)))
                    .unwrap_or_default();
                format!(
                    "an application keeps {} of the machine; beside it the I/O runs at {}{change}",
                    percent(headroom.kept_share.mean),
                    format::rate(headroom.bytes_per_second.mean)
                )
            }),
        ),
        ("Method", Some(joined([Some(cpu.method.clone()), by_ticks], "; "))),
    ]
}

fn per_cpu(cpu: &CpuSummary) -> Option<String> {
    let mut loads = cpu.per_cpu.clone();
    if loads.len() > MOST_CPUS_LISTED {
        loads.sort_by(|a, b| b.busy_share.total_cmp(&a.busy_share));
    }
    let listed = loads
        .iter()
        .take(MOST_CPUS_LISTED)
        .map(|load| Some(format!("CPU{} {}", load.cpu, percent(load.busy_share))));
    let more = (loads.len() > MOST_CPUS_LISTED)
        .then(|| format!("{} less busy", loads.len() - MOST_CPUS_LISTED));
    (!loads.is_empty()).then(|| joined(listed.chain([more]), ", "))
}

/// The parts of the toll, with a bar for each.
pub fn bill(document: &mut Document, cpu: &CpuSummary) {
    let rows = cpu.parts.iter().filter(|part| part.cores >= 0.00005).map(|part| {
        let share = (part.cores / cpu.cores.mean).clamp(0.0, 1.0);
        let bar = "█".repeat((share * BAR_CELLS).round() as usize);
        vec![
            part_name(part),
            format!("{:.4}", part.cores),
            percent(share),
            bar,
            part.threads.join(", "),
        ]
    });
    document.table(
        &[Text("where the CPU went"), Figure("cores"), Figure("share"), Text(""), Text("threads")],
        rows,
    );
}
