//! Identifies and guards the targets of a command that does I/O of its own.

use std::path::{Path, PathBuf};

use rustix::process::Resource;

use super::Status;
use super::common_flags::{AnalysisFlags, CommonFlags, SafetyFlags};
use super::execute::{Execution, catch_signals, command_line, finish};
use super::output::{Destinations, Formats};
use super::requirements::check_answerable;
use super::restore::warn_of_leftovers;
use crate::cluster::Ranks;
use crate::failure::{Failure, Result};
use crate::plan::{Bytes, MachineFacts, Plan, Setting, TargetFacts, TargetKind};
use crate::record::{Case, Layer, Record, Requirement, Settings, Subcommand};
use crate::runner::io_timeout;
use crate::study::{self, Recorder, Session, Storage, StudyResult, rounds};
use crate::sys::cpu;
use crate::sys::process::{self, raise_limit};
use crate::target::{Consent, SampleFile, Target};
use crate::{engine, meter, report};

/// A setup holds the targets of an invocation, and all that was learnt or checked before any plan.
pub struct Setup {
    pub targets: Vec<Target>,
    pub machine: MachineFacts,
    pub consent: Consent,
    pub destinations: Destinations,
    pub settings: Settings,
    requirements: Vec<Requirement>,
    dry_run: bool,
    ranks: Ranks,
}

impl Setup {
    /// `lists` are the workload options that were given.
    pub fn from_flags(
        subcommand: Subcommand,
        paths: &[PathBuf],
        lists: &[Vec<Setting>],
        common: &CommonFlags,
        ranks: &Ranks,
    ) -> Result<Self> {
        let CommonFlags { region, safety, verdicts, formats, .. } = common;
        let targets = Self::identify(paths, safety)?;
        let mut setup = Self::new(subcommand, targets, safety, verdicts, formats, ranks)?;
        setup.settings.given = region.given(lists);
        Ok(setup)
    }

    /// Without paths, the target is the null engine's.
    pub fn identify(paths: &[PathBuf], safety: &SafetyFlags) -> Result<Vec<Target>> {
        let sample_file =
            if safety.dry_run { SampleFile::Nameless } else { SampleFile::MayHaveName };
        let mut targets: Vec<Target> = Vec::new();
        for path in paths {
            let target = Target::identify(path, sample_file)?;
            if let Some(twin) = targets.iter().find(|other| other.is_same_as(&target)) {
                let cause =
                    format!("{} and {} are the same target", twin.facts.name, path.display());
                return Err(Failure::usage(cause, "name it once; more threads add more load"));
            }
            targets.push(target);
        }
        Ok(if paths.is_empty() { vec![Target::null()] } else { targets })
    }

    pub fn new(
        subcommand: Subcommand,
        mut targets: Vec<Target>,
        safety: &SafetyFlags,
        verdicts: &AnalysisFlags,
        formats: &Formats,
        ranks: &Ranks,
    ) -> Result<Self> {
        raise_limit(Resource::Nofile);
        raise_limit(Resource::Memlock);
        io_timeout::set_timeout(safety.io_timeout);
        let mut machine = machine();
        // Trees are made by `files`, and for any scratch file on FUSE.
        for Target { facts, description, .. } in targets.iter().filter(|_| ranks.watches_host()) {
            let is_fuse = description.stack.first().is_some_and(Layer::is_fuse);
            if facts.kind == TargetKind::Directory && (is_fuse || subcommand == Subcommand::Files) {
                warn_of_leftovers(Path::new(&facts.name));
            }
        }
        targets.iter_mut().for_each(|target| note_memory(target, &machine));
        ranks.divide_resources(&mut targets, &mut machine)?;
        Ok(Self {
            machine,
            ranks: ranks.clone(),
            consent: Consent::new(&safety.destroy, safety.append, &targets)?,
            destinations: if ranks.is_first() {
                formats.check(&targets)?
            } else {
                Destinations::UNUSED
            },
            settings: verdicts.settings(subcommand),
            requirements: verdicts.require.clone(),
            dry_run: safety.dry_run,
            targets,
        })
    }

    pub fn facts(&self) -> Vec<TargetFacts> {
        self.targets.iter().map(|target| target.facts.clone()).collect()
    }

    /// Returns the list that makes a case of each target.
    pub fn each_target(&self, names: &[String]) -> Result<Vec<Setting>> {
        Setting::targets(&self.facts(), names)
    }

    /// Carries out the usual study, rounds of every case.
    pub fn run_rounds(&self, plan: &Plan) -> Result<Status> {
        self.execute(plan, |storage, recorder| {
            Session::open(plan, storage, recorder)?.run(rounds::run)
        })
    }

    /// Guards the targets of `plan`, runs `study` on them, and delivers the record.
    pub fn execute(
        &self,
        plan: &Plan,
        study: impl FnOnce(Storage, &mut Recorder) -> StudyResult,
    ) -> Result<Status> {
        self.requirements.iter().try_for_each(|requirement| check_answerable(requirement, plan))?;
        self.destinations.check_sampled(plan.schedule.why)?;
        if plan.schedule.why && !self.dry_run {
            meter::Profiler::check()?;
        }
        let checked = self.consent.guard(plan, &self.targets);
        if self.dry_run {
            let mut record = self.planned_record(plan)?;
            if self.ranks.is_first() {
                let record = finish(&mut record);
                self.destinations.preview(&report::dry_run::of_plan(plan, &record), &record)?;
            }
            return checked.map(|_| 0);
        }
        // No rank gets past the agreement unless every rank has passed its guard.
        let guarded = checked?;
        let record = self.planned_record(plan)?;
        catch_signals()?;
        let (ranks, destinations) = (self.ranks.clone(), &self.destinations);
        // After a timeout, the last close of a device would block on its dirty pages, so the claims
        // are held until the report is out.
        Execution { plan, record, ranks, destinations, shows_progress: true }
            .run(|recorder| study(Storage { targets: &self.targets, guarded: &guarded }, recorder))
    }

    /// Returns the record of a plan that has yet to run, once all ranks are known to have that plan.
    pub fn planned_record(&self, plan: &Plan) -> Result<Record> {
        let targets: Vec<_> = self.targets.iter().map(|t| t.description.clone()).collect();
        let settings = self.settings.clone().with_schedule(&plan.schedule);
        let mut record = study::blank_record(command_line(), settings);
        record.cases = Case::planned(plan, &targets);
        record.notes = plan.notes.clone();
        let cluster = self.ranks.check_same_plan((plan, &record), &self.targets, self.dry_run)?;
        Ok(Record { cluster, ..record })
    }
}

pub fn machine() -> MachineFacts {
    let address_space = process::spare_address_bytes().map(Bytes);
    if address_space.is_some() {
        process::share_one_heap();
    }
    let (available_memory, memory_limit) = meter::host::available_memory();
    MachineFacts {
        address_space,
        available_memory,
        memory_limit: memory_limit.map(|limit| limit.to_string()),
        has_huge_pages: meter::host::has_huge_pages(),
        allowed_cpus: cpu::allowed_cpus(),
        missing_engines: engine::missing(),
    }
}

/// Files on tmpfs are charged to their writer's memory, whatever free space the filesystem claims.
fn note_memory(target: &mut Target, machine: &MachineFacts) {
    target.facts.held_in_memory = target.held_in_memory();
    if target.facts.held_in_memory.is_some() && target.facts.kind == TargetKind::Directory {
        target.facts.size = target.facts.size.min(machine.available_memory);
    }
}
