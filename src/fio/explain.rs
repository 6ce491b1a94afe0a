//! `--explain`: for each case, the `iotoll run` line that does the same, or why there is none.

use crate::plan::format::shell_word;
use crate::plan::{
    Allocation, Bytes, Case, Data, Flush, Manner, Op, Pages, Plan, Rate, Region, Reserve, Setting,
    Speed, Workload,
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
        let manner =
            Manner { name: None, seed: None, files: None, cpus: vec![], ..workload.manner.clone() };
        let region = Region { offset: Bytes(0), ..workload.region };
        Workload { target: 0, region, manner, ..workload.clone() }
    };
    let parts = || case.workloads.iter().flat_map(Workload::parts);
    let manner = &first.manner;
    Some(match () {
        () if case.workloads.iter().any(|other| essence(other) != essence(first)) => {
            "jobs that differ run together"
        }
        () if parts().any(|part| place(plan, &part) != place(plan, first)) => {
            "it works on several files or devices that are there already"
        }
        () if manner.sizes.as_ref().is_some_and(|sizes| sizes.read != sizes.write) => {
            "reads and writes differ in size"
        }
        () if manner.align.is_some() || manner.bands.is_some() => {
            "offsets follow a rule of its own"
        }
        () if manner.buffer_pattern.is_some() => "it writes a fixed pattern",
        () if !manner.delay.is_zero() => "it starts after a delay",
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
    let (manner, allocation) = (&first.manner, allocation(plan, first));
    let writes = first.op.writes_data();
    let settings = [
        Some(Setting::Op(first.op)),
        Some(Setting::Pattern(first.pattern)),
        Some(
            manner
                .sizes
                .as_ref()
                .map_or(Setting::Block(first.block), |sizes| Setting::BlockMix(sizes.read.clone())),
        ),
        Some(Setting::Engine(first.engine)),
        Some(Setting::Mode(first.mode)),
        (first.depth > 1).then_some(Setting::Depth(first.depth)),
        first
            .pages()
            .filter(|pages| *pages != Pages::usual_for(first.buffer_bytes()))
            .map(Setting::Pages),
        (threads > 1).then_some(Setting::Threads(threads)),
        manner.files.as_ref().map(|files| Setting::Files(files.parts.len() as u32)),
        manner.think.map(Setting::Think),
        manner.iops.map(|iops| Setting::Rate(Rate::Fixed(Speed::Iops(iops * f64::from(threads))))),
        (first.data != Data::Random).then_some(Setting::Data(first.data)),
        writes.then_some(Setting::Flush(first.flush)),
        (writes && first.flush != Flush::Never).then_some(Setting::FlushWith(first.flush_with)),
        allocation.filter(|_| writes).map(Setting::Allocation),
    ];
    let around = Region::around(&case.workloads);
    let size = match shares_files(case) {
        true => first.size().max(around.size),
        false => Bytes(first.size().0.saturating_mul(threads.into())),
    };
    let is_the_rest =
        allocation.is_none() && around.range().end == plan.targets[first.target].size.0;
    let time = |time| humantime::format_duration(time).to_string().replace(' ', "");
    let mut cpus: Vec<_> = case.workloads.iter().flat_map(|w| w.manner.cpus.clone()).collect();
    cpus.sort_unstable();
    cpus.dedup();
    let others = [
        ("read-share", (first.op == Op::Mixed).then(|| first.read_share.to_string())),
        ("offset", (around.offset > Bytes(0)).then(|| around.offset.argument())),
        ("size", (!is_the_rest).then(|| size.argument())),
        ("time", manner.limit.time.map(time)),
        (
            "bytes",
            manner.limit.bytes.map(|each| Bytes(each.0.saturating_mul(threads.into())).argument()),
        ),
        ("warmup", Some(time(case.run_control.ramp))),
        ("trials", Some(plan.schedule.rounds.to_string())),
        (
            "cpus",
            (!cpus.is_empty())
                .then(|| cpus.iter().map(usize::to_string).collect::<Vec<_>>().join(",")),
        ),
    ];
    let options = settings.iter().flatten().map(Setting::spelling);
    let options =
        options.chain(others.into_iter().filter_map(|(name, value)| Some((name, value?))));
    let mut words = vec!["iotoll run".to_owned()];
    if first.engine.does_io() {
        words.push(shell_word(&place(plan, first).display().to_string()));
    }
    words.extend(options.map(|(name, value)| format!("--{name} {}", shell_word(&value))));
    words.extend((!manner.unverified).then(|| "--verify".to_owned()));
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
