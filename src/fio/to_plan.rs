//! Makes a plan of the jobs: one case for each run of sections between stonewalls.

use std::collections::BTreeMap;
use std::path::PathBuf;

use rand::SeedableRng;
use rand_xoshiro::Xoshiro256PlusPlus;

use super::job::Job;
use super::section::Messages;
use super::targets::{JobTargets, check_numbered_files};
use super::to_workload;
use crate::failure::{Failure, Result};
use crate::plan::{
    Bytes, DataFile, Group, MachineFacts, Plan, RunControl, Schedule, SizeOrShare, Steady,
    TargetFacts, WorkloadSpec,
};
use crate::target::{Target, TargetResolver};

const MAX_CLONES: u64 = 16_384;
/// This seed keeps `randrepeat` the same from run to run.
const REPEATED_SEED: u64 = 0x89;

pub struct Translation {
    pub jobs: Vec<Job>,
    pub targets: Vec<Target>,
    pub rows: Vec<Row>,
    pub threads: Vec<Thread>,
    pub messages: Messages,
    pub groups: Vec<Group>,
    data_files: Vec<DataFile>,
}

/// One entry of fio's output, which is a clone or a whole group that reports together.
#[derive(Clone, Debug, PartialEq)]
pub struct Row {
    pub job: usize,
    pub group: usize,
    pub case: usize,
    /// These are indexes into the case's workloads. A job that only makes files has none.
    pub workloads: Vec<usize>,
}

pub struct Thread {
    pub job: usize,
    pub group: usize,
    /// The place is the case, and the workload in it. A job that only makes files has none.
    pub place: Option<(usize, usize)>,
    /// The paths are kept only for a job that writes a trace.
    pub paths: Vec<PathBuf>,
}

impl Translation {
    /// `seed` stands in for every job's `randseed`.
    pub fn of(
        jobs: Vec<Job>,
        mut messages: Messages,
        resolver: TargetResolver,
        seed: Option<u64>,
    ) -> Result<Self> {
        check_clones(&jobs)?;
        check_numbered_files(&jobs)?;
        let mut targets = JobTargets::new(resolver);
        let (mut groups, mut rows) = (Vec::new(), Vec::<Row>::new());
        let (mut number, mut group, mut threads) = (0, 0, Vec::new());
        for together in jobs.chunk_by(run_together) {
            let mut specs = Vec::new();
            for (index, job) in together.iter().enumerate() {
                group += usize::from(number > 0 && (index == 0 || job.new_group));
                for clone in 0..job.numjobs {
                    let seed = seed.or(job.randseed).unwrap_or(REPEATED_SEED);
                    let own = (number as u64) << 32 | u64::from(clone);
                    let rng = &mut Xoshiro256PlusPlus::seed_from_u64(seed.rotate_left(16) ^ own);
                    let placement = targets.place(job, clone, rng, &mut messages)?;
                    let first = specs.len();
                    if !job.create_only {
                        let spec =
                            to_workload::spec(job, threads.len(), &placement, rng, &mut messages)?;
                        specs.push((job.section.to_string(), spec));
                    }
                    let (case, workloads) = (groups.len(), first..specs.len());
                    let paths =
                        if job.write_iolog.is_some() { placement.paths } else { Vec::new() };
                    threads.push(Thread {
                        job: number,
                        group,
                        place: (!workloads.is_empty()).then_some((case, first)),
                        paths,
                    });
                    match rows.last_mut().filter(|row| job.group_reporting && row.group == group) {
                        _ if !job.stats => {}
                        Some(row) => row.workloads.extend(workloads),
                        None => rows.push(Row {
                            job: number,
                            group,
                            case,
                            workloads: workloads.collect(),
                        }),
                    }
                }
                number += 1;
            }
            if !specs.is_empty() {
                let run_control = run_control(together, &mut messages)?;
                groups.push(Group { label: label(together, &groups), specs, run_control });
            }
        }
        let data_files = targets.data_files.into_values().collect();
        Ok(Self { jobs, targets: targets.targets, rows, threads, messages, groups, data_files })
    }

    pub fn plan(&self, machine: &MachineFacts, usual: Schedule) -> Result<Plan> {
        let facts = self.targets.iter().map(|target| TargetFacts {
            held_in_memory: target.held_in_memory(),
            ..target.facts.clone()
        });
        let verify = self.specs().any(|spec| !spec.contents.unverified);
        let schedule = Schedule { verify, ..usual };
        let mut plan = Plan::of_groups(
            &self.groups,
            (facts.collect(), self.data_files.clone()),
            machine,
            schedule,
        )?;
        let warnings = self.messages.warnings.iter().map(|warning| format!("{warning}."));
        plan.notes.extend(warnings.chain(self.messages.notes.iter().cloned()));
        Ok(plan)
    }

    /// Returns the size and the offset of the first job that gives each, for the record's settings.
    pub fn given_region(&self) -> BTreeMap<String, String> {
        let size = self.jobs.iter().find_map(|job| job.size);
        let mut offsets = self.jobs.iter().map(|job| job.offset);
        let offset = offsets.find(|offset| *offset != SizeOrShare::Bytes(Bytes(0)));
        let given = [("size", size), ("offset", offset)].into_iter();
        given.filter_map(|(name, value)| Some((name.to_owned(), value?.to_string()))).collect()
    }

    pub fn check_read_only(&self) -> Result<()> {
        let writes = |spec: &&WorkloadSpec| {
            (spec.op.destroys() && spec.engine.does_io()) || spec.access.file_calls.is_some()
        };
        let cause = if let Some(spec) = self.specs().find(writes) {
            format!("job {} writes", spec.name.clone().unwrap_or_default())
        } else if let Some(file) = self.data_files.iter().find(|file| file.is_changed()) {
            format!("{} would be laid out or removed", self.targets[file.target].facts.name)
        } else {
            return Ok(());
        };
        Err(Failure::refused(format!("{cause}, which --readonly forbids"), "change the job"))
    }

    pub fn traces_read(&self) -> impl Iterator<Item = PathBuf> {
        self.jobs.iter().filter_map(|job| job.read_iolog.as_ref().map(PathBuf::from))
    }

    fn specs(&self) -> impl Iterator<Item = &WorkloadSpec> {
        self.groups.iter().flat_map(|group| &group.specs).map(|(_, spec)| spec)
    }
}

pub fn check_clones(jobs: &[Job]) -> Result<()> {
    if jobs.iter().map(|job| u64::from(job.numjobs)).sum::<u64>() > MAX_CLONES {
        let cause = format!("the jobs and their clones come to more than {MAX_CLONES}");
        return Err(Failure::usage(cause, "lower numjobs, or pick some with --section"));
    }
    Ok(())
}

pub fn run_together(_: &Job, next: &Job) -> bool {
    !next.stonewall && !next.section.follows_another_file
}

/// Names a group after its jobs, and differently from the `earlier` groups.
pub fn label(jobs: &[Job], earlier: &[Group]) -> String {
    const MAX_NAMED: usize = 3;
    let mut names: Vec<_> = jobs.iter().map(Job::name).collect();
    names.dedup();
    let label = match names.len() {
        ..=MAX_NAMED => names.join(" + "),
        count => format!("{} + {} more", names[0], count - 1),
    };
    let is_taken = earlier.iter().any(|group| group.label == label);
    if is_taken { format!("{label} ({})", earlier.len() + 1) } else { label }
}

/// Jobs that run together are timed together.
fn run_control(jobs: &[Job], messages: &mut Messages) -> Result<RunControl> {
    let (ramp, rule) = (jobs[0].ramp_time, steady(&jobs[0], messages)?);
    for job in jobs {
        let cure = "put it in [global], or part the jobs with stonewall";
        if job.ramp_time != ramp {
            let cause = "jobs that run together are timed together, and their ramp_time differs";
            return Err(job.section.error(&["ramp_time"], cause, cure));
        } else if steady(job, messages)? != rule {
            let cause = "jobs that run together are judged together, and their steadystate differs";
            return Err(job.section.error(&["steadystate"], cause, cure));
        } else if rule.is_some() && !job.group_reporting && (jobs.len() > 1 || job.numjobs > 1) {
            let cause = "jobs that run together are judged together";
            return Err(job.section.error(&["steadystate"], cause, "add group_reporting"));
        }
    }
    Ok(RunControl { ramp, steady: rule })
}

fn steady(job: &Job, messages: &mut Messages) -> Result<Option<Steady>> {
    let section = &job.section;
    let Some(criterion) = job.steadystate else { return Ok(None) };
    let (window, interval) = (job.steadystate_duration, job.steadystate_check_interval);
    if window.is_zero() {
        messages.warn(format!("{section}: as in fio, steadystate does nothing without ss_dur"));
        return Ok(None);
    }
    let samples = window.as_nanos().checked_div(interval.as_nanos()).unwrap_or(0);
    if interval < Steady::SHORTEST_INTERVAL || !(2..=Steady::MAX_SAMPLES).contains(&samples) {
        let (shortest, most) = (Steady::SHORTEST_INTERVAL.as_millis(), Steady::MAX_SAMPLES);
        let cure =
            format!("make ss_dur 2 to {most} times ss_interval, and that {shortest}ms or more");
        return Err(section.error(&["steadystate_duration"], "no rate can be judged so", cure));
    }
    Ok(Some(Steady {
        criterion,
        samples: samples as usize,
        interval,
        ramp: job.steadystate_ramp_time,
    }))
}
