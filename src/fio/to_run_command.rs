//! `--explain`: for each case, the `iotoll run` line that does the same, or why there is none.

use itertools::Itertools;

use crate::plan::{Allocation, Bytes, Case, Op, Plan, Region, Reserve, Speed, Workload};
use crate::record::{self, Record};
use crate::report::printable;

/// Everything but the commands is a shell comment. `record` holds the plan's cases.
pub fn render(plan: &Plan, record: &Record) -> String {
    let mut paragraphs = Vec::new();
    if !plan.notes.is_empty() {
        paragraphs.push(plan.notes.iter().map(|note| format!("# {}\n", printable(note))).collect());
    }
    for (case, described) in plan.cases.iter().zip(&record.cases) {
        let mut lines = vec![format!("# {}", case.label)];
        if let Some(why) = why_impossible(plan, case) {
            lines.push(format!("# No `iotoll run` line does the same: {why}."));
        } else {
            let mut saved = described.workloads[0].clone();
            saved.other_options.remove("job-cpus");
            let mut lost = saved.other_labels().collect_vec();
            lost.extend(case.run_control.steady.map(|steady| format!("ending once {steady}")));
            lines.push(line(plan, case, saved));
            if !lost.is_empty() {
                lines.push(format!("# Left out: {}.", lost.join(", ")));
            }
            lines.extend(cautions(plan, case).iter().map(|caution| format!("# {caution}")));
        }
        paragraphs.push(lines.iter().map(|line| printable(line) + "\n").collect::<String>());
    }
    paragraphs.join("\n")
}

fn why_impossible(plan: &Plan, case: &Case) -> Option<&'static str> {
    let first = &case.workloads[0];
    let comparable = |workload: &Workload| {
        let mut comparable = Workload { target: 0, name: None, ..workload.clone() };
        comparable.region.offset = Bytes(0);
        comparable.access.seed = None;
        comparable.access.files = None;
        comparable.queue.cpus.clear();
        comparable
    };
    let mut parts = case.workloads.iter().flat_map(Workload::parts);
    if case.workloads.iter().any(|other| comparable(other) != comparable(first)) {
        Some("jobs that differ run together")
    } else if parts.any(|part| run_target(plan, &part) != run_target(plan, first)) {
        Some("it works on several files or devices that are there already")
    } else if first.access.sizes.as_ref().is_some_and(|sizes| sizes.read != sizes.write) {
        Some("reads and writes differ in size")
    } else if first.access.trace.is_some() {
        Some("it replays a trace")
    } else if first.access.file_calls.is_some() {
        Some("it only makes calls on names, as `iotoll files` does")
    } else if first.access.stepping.is_some()
        || first.access.align.is_some()
        || first.access.bands.is_some()
    {
        Some("offsets follow a rule of its own")
    } else if first.contents.buffer_pattern.is_some() {
        Some("it writes a fixed pattern")
    } else if !first.pacing.delay.is_zero() {
        Some("it starts after a delay")
    } else {
        None
    }
}

/// A file that the job lays out becomes a scratch file in its directory.
fn run_target<'a>(plan: &'a Plan, workload: &Workload) -> &'a std::path::Path {
    let path = &plan.targets[workload.target].path;
    if allocation(plan, workload).is_some() { path.parent().unwrap_or(path) } else { path }
}

/// `None` for a target that is used as it is found.
fn allocation(plan: &Plan, workload: &Workload) -> Option<Allocation> {
    let layout = plan.layout_of(workload.target)?;
    Some(match layout.reserve {
        _ if layout.filled > Bytes(0) || workload.op != Op::Write => Allocation::Overwrite,
        Reserve::Allocate | Reserve::AllocateBeyondEnd => Allocation::Prealloc,
        Reserve::Nothing | Reserve::Hole => Allocation::New,
    })
}

/// `saved` is the first clone. The line has a thread for each clone, and they share one region.
fn line(plan: &Plan, case: &Case, mut saved: record::Workload) -> String {
    let first = &case.workloads[0];
    let threads = case.workloads.len() as u64;
    let of_all_threads = |each: Bytes| Bytes(each.0.saturating_mul(threads));
    let allocation = allocation(plan, first);
    let around = Region::around(&case.workloads);
    let is_shared = case.workloads.iter().all(|workload| workload.target == first.target);
    let size = if is_shared { first.size().max(around.size) } else { of_all_threads(first.size()) };
    saved.target.path = run_target(plan, first).display().to_string();
    saved.target.size_bytes = allocation.is_none().then_some(plan.targets[first.target].size.0);
    saved.allocation = allocation.filter(|_| first.op.writes_data()).map(|how| how.to_string());
    (saved.offset_bytes, saved.size_bytes, saved.threads) =
        (around.offset.0, size.0, threads as u32);

    let time = |time| humantime::format_duration(time).to_string().replace(' ', "");
    let cpus = case.workloads.iter().flat_map(|one| &one.queue.cpus).sorted().dedup().join(",");
    let more = [
        ("rate", first.pacing.iops.map(|iops| Speed::Iops(iops * threads as f64).to_string())),
        ("time", first.pacing.limit.time.map(time)),
        ("bytes", first.pacing.limit.bytes.map(|each| of_all_threads(each).argument())),
        ("warmup", Some(time(case.run_control.ramp))),
        ("trials", Some(plan.schedule.rounds.to_string())),
        ("cpus", (!cpus.is_empty()).then_some(cpus)),
    ];
    saved.run_line(&more, !first.contents.unverified)
}

fn cautions(plan: &Plan, case: &Case) -> Vec<&'static str> {
    let first = &case.workloads[0];
    let is_scratch = allocation(plan, first).is_some();
    let mut cautions = Vec::new();
    if is_scratch {
        cautions.push("It uses a scratch file, where the job keeps its own.");
    }
    if case.workloads.len() > 1 {
        cautions.push("Its threads split one region, where each clone has all of its own.");
    }
    if first.op.destroys() && !is_scratch && first.engine.does_io() {
        cautions.push("It overwrites its target, and will ask for consent.");
    }
    cautions
}
