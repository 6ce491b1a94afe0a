//! `--explain`: for each case, the `iotoll run` line that does the same, or why there is none.

use crate::plan::format::shell_word;
use crate::plan::{
    Allocation, Bytes, Case, Data, Flush, Op, Pages, Plan, Region, Reserve, Speed, Workload,
    options,
};
use crate::record::Record;
use crate::report::printable;

/// All but the lines themselves is a comment to a shell. `record` holds the plan's cases.
pub fn render(plan: &Plan, record: &Record) -> String {
    let explained = |(case, described): (&Case, &crate::record::Case)| {
        let mut lines = vec![format!("# {}", case.label)];
        match obstacle(plan, case) {
            Some(why) => lines.push(format!("# No `iotoll run` line does the same: {why}.")),
            None => {
                let mut lost = described.workloads[0].particulars.clone();
                lost.retain(|particular| !particular.starts_with("on CPUs"));
                lost.extend(case.run_control.steady.map(|steady| format!("ending once {steady}")));
                lines.push(line(plan, case));
                lines.extend(
                    (!lost.is_empty()).then(|| format!("# Left out: {}.", lost.join(", "))),
                );
                lines.extend(cautions(plan, case).map(|caution| format!("# {caution}")));
            }
        }
        lines.iter().map(|line| printable(line) + "\n").collect::<String>()
    };
    let notes = plan.notes.iter().map(|note| format!("# {}\n", printable(note)));
    let notes = Some(notes.collect::<String>()).filter(|notes| !notes.is_empty());
    let cases = plan.cases.iter().zip(&record.cases).map(explained);
    notes.into_iter().chain(cases).collect::<Vec<_>>().join("\n")
}

fn obstacle(plan: &Plan, case: &Case) -> Option<&'static str> {
    let first = &case.workloads[0];
    let essence = |workload: &Workload| {
        let mut essence = Workload { target: 0, name: None, ..workload.clone() };
        essence.region.offset = Bytes(0);
        essence.access.seed = None;
        essence.access.files = None;
        essence.queue.cpus.clear();
        essence
    };
    let parts = || case.workloads.iter().flat_map(Workload::parts);
    Some(match () {
        () if case.workloads.iter().any(|other| essence(other) != essence(first)) => {
            "jobs that differ run together"
        }
        () if parts().any(|part| place(plan, &part) != place(plan, first)) => {
            "it works on several files or devices that are there already"
        }
        () if first.access.sizes.as_ref().is_some_and(|sizes| sizes.read != sizes.write) => {
            "reads and writes differ in size"
        }
        () if first.access.align.is_some() || first.access.bands.is_some() => {
            "offsets follow a rule of its own"
        }
        () if first.contents.buffer_pattern.is_some() => "it writes a fixed pattern",
        () if !first.pacing.delay.is_zero() => "it starts after a delay",
        () => return None,
    })
}

/// A file that the job lays out becomes a scratch file in its directory.
fn place<'a>(plan: &'a Plan, workload: &Workload) -> &'a std::path::Path {
    let path = &plan.targets[workload.target].path;
    path.parent().filter(|_| allocation(plan, workload).is_some()).unwrap_or(path)
}

/// Nothing for a target that is used as it is found.
fn allocation(plan: &Plan, workload: &Workload) -> Option<Allocation> {
    let layout = plan.layout_of(workload.target)?;
    Some(match layout.reserve {
        _ if layout.filled > Bytes(0) || workload.op != Op::Write => Allocation::Overwrite,
        Reserve::Allocate | Reserve::AllocateBeyondEnd => Allocation::Prealloc,
        Reserve::Nothing | Reserve::Hole => Allocation::New,
    })
}

fn line(plan: &Plan, case: &Case) -> String {
    let (first, threads) = (&case.workloads[0], case.workloads.len() as u32);
    let allocation = allocation(plan, first);
    let writes = first.op.writes_data();
    let saved = options::saved(first);
    let is_usual_pages = first.pages() == Some(Pages::usual_for(first.buffer_bytes()));
    let as_saved = |name, is_needed: bool| (name, saved.get(name).filter(|_| is_needed).cloned());
    let iops = first.pacing.iops.map(|iops| Speed::Iops(iops * f64::from(threads)));
    let settings = [
        as_saved("op", true),
        as_saved("pattern", true),
        as_saved("bs", true),
        as_saved("bs-mix", true),
        as_saved("engine", true),
        as_saved("mode", true),
        as_saved("depth", first.depth > 1),
        as_saved("pages", !is_usual_pages),
        ("threads", (threads > 1).then(|| threads.to_string())),
        as_saved("files", true),
        as_saved("think", true),
        ("rate", iops.map(|speed| speed.to_string())),
        as_saved("data", first.data != Data::Random),
        as_saved("flush", true),
        as_saved("flush-with", first.flush != Flush::Never),
        ("allocation", allocation.filter(|_| writes).map(|allocation| allocation.to_string())),
    ];
    let around = Region::around(&case.workloads);
    let size = match shares_files(case) {
        true => first.size().max(around.size),
        false => Bytes(first.size().0.saturating_mul(threads.into())),
    };
    let is_the_rest =
        allocation.is_none() && around.range().end == plan.targets[first.target].size.0;
    let time = |time| humantime::format_duration(time).to_string().replace(' ', "");
    let mut cpus: Vec<_> = case.workloads.iter().flat_map(|w| w.queue.cpus.clone()).collect();
    cpus.sort_unstable();
    cpus.dedup();
    let others = [
        ("read-share", (first.op == Op::Mixed).then(|| first.read_share.to_string())),
        ("offset", (around.offset > Bytes(0)).then(|| around.offset.argument())),
        ("size", (!is_the_rest).then(|| size.argument())),
        ("time", first.pacing.limit.time.map(time)),
        (
            "bytes",
            first
                .pacing
                .limit
                .bytes
                .map(|each| Bytes(each.0.saturating_mul(threads.into())).argument()),
        ),
        ("warmup", Some(time(case.run_control.ramp))),
        ("trials", Some(plan.schedule.rounds.to_string())),
        (
            "cpus",
            (!cpus.is_empty())
                .then(|| cpus.iter().map(usize::to_string).collect::<Vec<_>>().join(",")),
        ),
    ];
    let options = settings.into_iter().chain(others);
    let options = options.filter_map(|(name, value)| Some((name, value?)));
    let mut words = vec!["iotoll run".to_owned()];
    if first.engine.does_io() {
        words.push(shell_word(&place(plan, first).display().to_string()));
    }
    words.extend(options.map(|(name, value)| format!("--{name} {}", shell_word(&value))));
    words.extend((!first.contents.unverified).then(|| "--verify".to_owned()));
    words.join(" ")
}

fn shares_files(case: &Case) -> bool {
    case.workloads.iter().all(|workload| workload.target == case.workloads[0].target)
}

fn cautions(plan: &Plan, case: &Case) -> impl Iterator<Item = &'static str> {
    let first = &case.workloads[0];
    let is_scratch = allocation(plan, first).is_some();
    let cautions = [
        (is_scratch, "It uses a scratch file, where the job keeps its own."),
        (
            case.workloads.len() > 1,
            "Its threads split one region, where each clone has all of its own.",
        ),
        (
            first.op.destroys() && !is_scratch && first.engine.does_io(),
            "It overwrites its target, and will ask for consent.",
        ),
    ];
    cautions.into_iter().filter_map(|(holds, caution)| holds.then_some(caution))
}
