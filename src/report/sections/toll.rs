//! One case's toll, and the state of the machine meanwhile.

use crate::plan::format::{self, NANOSECONDS, PLAIN, digits, percent, rate};
use crate::record::{CpuSummary, Evidence, Summary};
use crate::report::describe::{part_name, with_interval};
use crate::report::document::Document;
use crate::report::lists::{joined, non_empty};
use crate::report::table::Row;

/// With more CPUs than this, only the busiest are listed.
const MAX_CPUS_LISTED: usize = 8;
const BAR_CELLS: f64 = 20.0;

pub fn facts(document: &mut Document, summary: &Summary) {
    let cpu = &summary.cpu;
    let time = |seconds: f64| {
        format!("{} ({})", format::seconds(seconds), percent(seconds / summary.wall_seconds))
    };
    let wall = format::seconds(summary.wall_seconds);
    let [user, system] = [cpu.user_seconds, cpu.system_seconds].map(time);
    document.fact("Time", format!("wall {wall}, user {user}, system {system}"));
    let toll = [
        Some(cpu.cores.map_or("left out".to_owned(), |cores| {
            format!("{} cores", with_interval(cores, PLAIN))
        })),
        cpu.ns_per_io.map(|ns| format!("{} per I/O", with_interval(ns, NANOSECONDS))),
        cpu.seconds_per_gib.map(|seconds| format!("{} per GiB", format::seconds(seconds.mean))),
    ];
    document.fact("Toll", joined(toll, ", "));
    let unbilled = [
        ("test data", Some(cpu.payload_cores.mean).filter(|cores| *cores > 0.0)),
        ("unproven", Some(cpu.unproven_cores).filter(|cores| *cores > 0.0)),
        ("background", cpu.background_cores),
        ("measuring", Some(cpu.meter_cores)),
    ];
    let unbilled = unbilled.map(|(name, cores)| Some(format!("{name} {}", digits(cores?))));
    document.fact("Not billed", joined(unbilled, ", ") + " cores");
    let shares =
        [("idle", cpu.idle_share), ("interrupts", cpu.interrupt_share), ("steal", cpu.steal_share)];
    let shares = shares.map(|(name, share)| Some(format!("{name} {}", percent(share?))));
    document.fact("Machine", joined([Some(joined(shares, ", ")), per_cpu(cpu)], "; "));
    let counts = [
        ("interrupts", cpu.interrupts_per_io),
        ("context switches", cpu.context_switches_per_io),
        ("cycles", cpu.cycles_per_io),
        ("instructions", cpu.instructions_per_io),
    ];
    let counts = counts.map(|(name, count)| Some(format!("{} {name}", format::count(count?))));
    document.fact("Each I/O", joined(counts, ", "));
    let limits = [cpu.one_core_bytes_per_second, cpu.all_cores_bytes_per_second];
    if let [Some(one), Some(all)] = limits.map(|limit| limit.map(rate)) {
        document.fact(
            "CPU limit",
            format!("one core could drive about {one} of this I/O, and all cores {all}"),
        );
    }
    if let Some(headroom) = &summary.headroom {
        let kept = percent(headroom.kept_share.mean);
        let beside = rate(headroom.bytes_per_second.mean);
        let text = format!(
            "a busy application would keep {kept} of the CPU, with the I/O running at {beside}"
        );
        let ratio = headroom.rate_ratio.map(|of| format!("{} of the rate without it", percent(of)));
        document.fact("Headroom", joined([Some(text), ratio], ", "));
    }
    let tick_cores = cpu.tick_cores.map(digits);
    let top = tick_cores.map(|cores| format!("top would show {cores} cores"));
    document.fact("Method", joined([Some(cpu.method.clone()), top], "; "));
    document.fact("Others", helpers_sought(cpu));
}

/// What the bill rests on, as far as other programs go.
fn helpers_sought(cpu: &CpuSummary) -> Option<String> {
    let way = |evidence: &Evidence| match evidence {
        Evidence::ServesTarget => Some("serve the storage"),
        Evidence::FollowsLoad => Some("get busy and idle along with the I/O"),
        Evidence::Woken => Some("are woken by the command"),
        _ => None,
    };
    let ways =
        non_empty(joined(cpu.evidence_sought.iter().filter_map(way).map(str::to_owned), " or "))?;
    Some(format!("other programs are billed only if they {ways}"))
}

fn reason(evidence: Evidence) -> &'static str {
    match evidence {
        Evidence::Own => "the load itself",
        Evidence::Named => "named as the server",
        Evidence::ServesTarget => "serves the storage",
        Evidence::FollowsLoad => "busy only during the I/O",
        Evidence::Woken => "woken by the command",
        Evidence::RoseInTrials => "busier during the trials",
        Evidence::Shared => "busier than without the I/O",
        Evidence::WholeMachine => "",
    }
}

fn per_cpu(cpu: &CpuSummary) -> Option<String> {
    let mut loads = cpu.per_cpu.clone();
    let mut more = None;
    if loads.len() > MAX_CPUS_LISTED {
        loads.sort_by(|a, b| b.busy_share.total_cmp(&a.busy_share));
        more = Some(format!("{} less busy", loads.split_off(MAX_CPUS_LISTED).len()));
    }
    let listed = loads.iter().map(|load| format!("CPU{} {}", load.cpu, percent(load.busy_share)));
    non_empty(joined(listed.chain(more), ", "))
}

pub fn bar(share: f64) -> String {
    "█".repeat((share.min(1.0) * BAR_CELLS).round() as usize)
}

/// The parts of the toll, with a bar for each.
pub fn bill(document: &mut Document, cpu: &CpuSummary) {
    let title = if cpu.cores.is_some() { "where the CPU went" } else { "its own CPU" };
    document.table(cpu.parts.iter().filter(|part| part.cores >= 0.00005).map(|part| {
        let share = (part.cores / cpu.parts_cores()).clamp(0.0, 1.0);
        Row::new(title, &part_name(part))
            .number("cores", format!("{:.4}", part.cores))
            .number("share", percent(share))
            .text("", bar(share))
            .text("why it is billed", reason(part.evidence).to_owned())
            .text("threads", part.threads.join(", "))
    }));
}
