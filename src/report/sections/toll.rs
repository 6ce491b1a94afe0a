//! One case's toll, and the state of the machine meanwhile.

use crate::plan::format::{self, NANOSECONDS, PLAIN, digits, percent};
use crate::record::{CpuSummary, Summary};
use crate::report::describe::{part_name, with_interval};
use crate::report::document::Column::{Number, Text};
use crate::report::document::Document;
use crate::report::lists::joined;

/// With more CPUs than this, only the busiest are listed.
const MOST_CPUS_LISTED: usize = 8;
const BAR_CELLS: f64 = 20.0;

pub fn facts(summary: &Summary) -> [(&'static str, Option<String>); 8] {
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
        &[Text("where the CPU went"), Number("cores"), Number("share"), Text(""), Text("threads")],
        rows,
    );
}
