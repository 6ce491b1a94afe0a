//! What `--dry-run` prints: the plan with every default filled in.

use super::describe;
use super::document::{Document, Tone};
use super::lists::joined;
use super::sections::{hosts, overview};
use crate::plan::format::{self, plural};
use crate::plan::{DataFile, Plan, Region, TargetKind, VolumeId};
use crate::record::Analysed;

/// `record` holds the plan's cases, which have yet to run.
pub fn of_plan(plan: &Plan, record: &Analysed) -> Document {
    let mut document = Document::default();
    document.heading(format!("Plan of {}", overview::title(record)));
    document
        .lines(Tone::Quiet, [joined([hosts::ranks_and_hosts(record), Some(schedule(plan))], "; ")]);
    for (case, planned) in record.cases.iter().zip(&plan.cases) {
        let together =
            if case.workloads.len() > 1 { " (its workloads run at the same time)" } else { "" };
        document.heading(format!("{}{together}", case.label));
        let workloads = describe::clone_groups(&case.workloads).map(|(run, name)| {
            let workload = &case.workloads[run.start];
            let exact =
                format!("{} bytes at offset {}", workload.size_bytes, workload.offset_bytes);
            ("Workload", Some(format!("{name}: {} ({exact})", describe::workload(workload))))
        });
        let length = [case.trial_seconds.map(format::seconds), case.trial_bytes.map(format::size)];
        let ramp = planned.run_control.ramp;
        let others = [
            ("Each trial", Some(joined(length, " or ")).filter(|length| !length.is_empty())),
            ("Ramp", (!ramp.is_zero()).then(|| format::seconds(ramp.as_secs_f64()))),
            ("Ends once", planned.run_control.steady.map(|steady| steady.to_string())),
            ("Rate", case.rate.clone()),
            ("Reads back", planned.reads_back.map(|writer| plan.cases[writer].label.clone())),
            ("Skipped", case.reason.clone()),
        ];
        document.facts(workloads.chain(others));
    }
    document.lines(Tone::Plain, plan.notes.iter().cloned().chain(writes(plan)));
    document
}

fn schedule(plan: &Plan) -> String {
    let schedule = &plan.schedule;
    let parts = [
        Some(format!(
            "{} of {}, one case at a time",
            plural(schedule.rounds, "round"),
            plural(plan.runnable().count() as u64, "case")
        )),
        (!schedule.warmup.is_zero()).then(|| {
            format!("{} of warm-up for each", format::seconds(schedule.warmup.as_secs_f64()))
        }),
        schedule.verify.then(|| "verified".to_owned()),
        schedule.max_write.map(|cap| format!("writing at most {}", schedule.rank_info.total(cap))),
        Some(format!("seed {}", schedule.seed)),
    ];
    joined(parts, "; ")
}

fn writes(plan: &Plan) -> Vec<String> {
    let (rank_info, is_alone) = (plan.schedule.rank_info, plan.schedule.rank_info.ranks == 1);
    let each = if is_alone { "" } else { " for each rank" };
    let sized = |(id, users): (VolumeId, Vec<_>)| (id.target, Region::around(&users).size, users);
    let volumes: Vec<_> = plan.volumes().into_iter().map(sized).collect();
    let effects = volumes.chunk_by(|a, b| (a.0, a.1) == (b.0, b.1)).filter_map(|alike| {
        let (target, size, users) = &alike[0];
        let target = &plan.targets[*target];
        match target.kind {
            TargetKind::Directory => {
                let files = match alike.len() {
                    1 => "a scratch file".to_owned(),
                    count => format!("{count} scratch files"),
                };
                Some(format!("Would make {files} of {size} in {}{each}.", target.path.display()))
            }
            _ if plan.layout_of(users[0].target).is_some() => None,
            _ => users
                .iter()
                .any(|workload| workload.op.destroys())
                .then(|| format!("Would destroy {} of {}.", rank_info.total(*size), target.name)),
        }
    });
    let parts =
        "The workloads above are rank 0's; every rank runs the same in a region of its own.";
    let trees = plan.targets.iter().filter(|_| plan.file_works().next().is_some());
    effects
        .chain(trees.map(|target| {
            format!(
                "Would make a tree of its own in {}{each}, and remove it.",
                target.path.display()
            )
        }))
        .chain(data_files(plan))
        .chain((!is_alone).then(|| parts.to_owned()))
        .chain(["This was a dry run: nothing was written.".to_owned()])
        .collect()
}

fn data_files(plan: &Plan) -> Vec<String> {
    let fate =
        |file: &DataFile| (file.layout.as_ref().map(|layout| layout.length), file.is_removed);
    let said = |alike: &[DataFile]| {
        let more = (alike.len() > 1).then(|| format!(" and {} more", alike.len() - 1));
        let names = format!("{}{}", plan.targets[alike[0].target].name, more.unwrap_or_default());
        match fate(&alike[0]) {
            (Some(length), false) => {
                Some(format!("Would make {names} anew, at {length}, to keep."))
            }
            (Some(length), true) => {
                Some(format!("Would make {names} anew, at {length}, for the run."))
            }
            (None, is_removed) => is_removed.then(|| format!("Would remove {names}.")),
        }
    };
    plan.data_files.chunk_by(|a, b| fate(a) == fate(b)).filter_map(said).collect()
}
