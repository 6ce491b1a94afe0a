//! Jobs for `run --job`, which work in scratch files whatever files they name.

use std::collections::HashMap;

use rand::SeedableRng;
use rand_xoshiro::Xoshiro256PlusPlus;

use super::job::Job;
use super::section::Messages;
use super::to_workload::Placement;
use super::{file_names, regions, targets, to_plan, to_workload};
use crate::failure::Result;
use crate::plan::{Bytes, FileRegion, Group, TargetFacts, TargetKind};

pub const BUILT_IN: [(&str, &str); 2] = [
    ("database", include_str!("like/database.fio")),
    ("crystaldiskmark", include_str!("like/crystaldiskmark.fio")),
];

/// Makes the groups for target 0. Jobs that name the same files share the same scratch files.
pub fn groups(jobs: &[Job], seed: u64, messages: &mut Messages) -> Result<Vec<Group>> {
    to_plan::check_clones(jobs)?;
    let unmade = TargetFacts {
        name: "a scratch file".to_owned(),
        kind: TargetKind::File,
        size: Bytes(0),
        ..TargetFacts::null()
    };
    let (mut groups, mut first_files, mut files) = (Vec::new(), HashMap::new(), 0);
    let rng = &mut Xoshiro256PlusPlus::seed_from_u64(seed);
    for together in jobs.chunk_by(to_plan::run_together) {
        let mut specs = Vec::new();
        for job in together.iter().filter(|job| !job.create_only) {
            check_fits_scratch(job, messages)?;
            for clone in 0..job.numjobs {
                let paths = file_names::paths(job, clone, messages)?;
                let count = paths.len();
                let first_file = *first_files.entry(paths).or_insert(files);
                files = files.max(first_file + count);
                targets::check_file_count(job, files)?;
                let mut part = || {
                    let region =
                        regions::region(job, clone, count as u64, false, &unmade, rng, messages)?;
                    Ok(FileRegion {
                        target: 0,
                        region: regions::in_whole_blocks(job, region, &unmade),
                    })
                };
                let parts = (0..count).map(|_| part()).collect::<Result<Vec<_>>>()?;
                let mut spec =
                    to_workload::spec(job, specs.len(), &Placement::of(parts), rng, messages)?;
                spec.first_file = first_file;
                specs.push((job.section.to_string(), spec));
            }
        }
        if !specs.is_empty() {
            groups.push(Group {
                label: to_plan::label(together, &groups),
                specs,
                run_control: Default::default(),
            });
        }
    }
    Ok(groups)
}

fn check_fits_scratch(job: &Job, messages: &mut Messages) -> Result<()> {
    if job.has_sample_logs() || job.write_iolog.is_some() {
        messages.warn(format!("{} writes no logs here; `iotoll fio` does", job.section));
    }
    if job.create_on_open {
        return Err(targets::made_on_open(job));
    }
    let needs = [
        ("read_iolog", job.read_iolog.is_some()),
        ("opendir", !job.opendir.is_empty()),
        ("ioengine", job.ioengine.phase.is_some()),
        ("fill_device", job.fill_device && job.size.is_none()),
        ("latency_target", !job.latency_target.is_zero()),
    ];
    match needs.into_iter().find(|(_, is_set)| *is_set) {
        Some((option, _)) => Err(job.section.error(
            &[option],
            "it cannot be compared in scratch files",
            "run the job with `iotoll fio`",
        )),
        None => Ok(()),
    }
}
