//! The steps that every measuring command takes before its study, and after it.

use std::path::{Path, PathBuf};

use rustix::process::Resource;

use super::common_flags::{AnalysisFlags, CommonFlags, SafetyFlags};
use super::console::print_error;
use super::output::{Destinations, Formats};
use super::progress::Bar;
use super::requirements::{check_answerable, check_met};
use super::restore::warn_of_leftovers;
use super::watchdog::{self, Ending};
use super::{Status, gate};
use crate::cluster::Ranks;
use crate::failure::{Failure, Result};
use crate::plan::{Bytes, MachineFacts, Plan, Requirement, Setting, TargetFacts, TargetKind};
use crate::record::{Case, Layer, Record, Settings, Subcommand};
use crate::runner::io_timeout;
use crate::study::{self, Recorder, Session, rounds};
use crate::sys::process::{self, raise_limit};
use crate::sys::{cpu, signal};
use crate::target::{Consent, GuardedTarget, Probing, Target};
use crate::{analysis, engine, meter, report};

/// The targets of an invocation, and all that was learnt or checked before any plan.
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
        let probing = if safety.dry_run { Probing::Traceless } else { Probing::Thorough };
        let mut targets: Vec<Target> = Vec::new();
        for path in paths {
            let target = Target::identify(path, probing)?;
            if let Some(twin) = targets.iter().find(|other| other.is_same_as(&target)) {
                let cause =
                    format!("{} and {} are the same target", twin.facts.name, path.display());
                return Err(Failure::usage(cause, "name it once; --threads adds more load"));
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

    /// The list that makes a case of each target.
    pub fn each_target(&self) -> Vec<Setting> {
        let targets = self.targets.iter().enumerate();
        targets.map(|(index, target)| Setting::target(index, &target.facts.name)).collect()
    }

    /// Carries out the usual study, rounds of every case.
    pub fn run_rounds(&self, plan: &Plan) -> Result<Status> {
        self.execute(plan, |guarded, recorder| {
            let mut session = Session::open(plan, &self.targets, guarded, recorder)?;
            let outcome = rounds::run(&mut session, plan.schedule.rounds);
            Ok(session.close(outcome))
        })
    }

    /// Guards the targets of `plan`, runs `study` on them, and delivers the record. The study
    /// returns the failure that cut it short, if one did.
    pub fn execute(
        &self,
        plan: &Plan,
        study: impl FnOnce(&[GuardedTarget], &mut Recorder) -> Result<Option<Failure>>,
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
                finish(&mut record);
                self.destinations.preview(&report::dry_run::of_plan(plan, &record), &record)?;
            }
            return checked.map(|_| 0);
        }
        // No rank gets past the agreement unless every rank has passed its guard.
        let guarded = checked?;
        let record = self.planned_record(plan)?;
        signal::catch_ending().map_err(|error| Failure::io("catch signals", error))?;
        let mut bar = Bar::new(true);
        let mut recorder = Recorder::for_ranks(self.ranks.clone(), record, &mut bar);
        let (destinations, is_first) = (&self.destinations, self.ranks.is_first());
        let deliver = |record: &mut Record, failure: Option<Failure>| {
            if is_first {
                deliver(destinations, record, failure)
            } else {
                failure.map_or(Ok(0), Err)
            }
        };
        let work = |recorder: &mut Recorder| study(&guarded, recorder);
        let failure = match watchdog::run(&mut recorder, &deliver, plan.sets_drives(), work)? {
            Ending::Returned(failure) => failure,
            Ending::Delivered(status) => return Ok(status),
        };
        // The meter is slow to close, so it outlives the report.
        let Recorder { meter: _meter, mut record, .. } = recorder;
        drop(bar);
        // After a timeout, the last close of a device would block on its dirty pages, so the claims
        // are held until the report is out.
        let _claims = io_timeout::has_given_up().then_some(guarded);
        deliver(&mut record, failure)
    }

    /// The record of a plan that has yet to run, once all ranks are known to have that plan.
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

/// `failure` is what cut the run short.
pub fn deliver(
    destinations: &Destinations,
    record: &mut Record,
    failure: Option<Failure>,
) -> Result<Status> {
    finish(record);
    let delivered = destinations.deliver(std::slice::from_ref(record));
    match (signal::interrupted(), failure) {
        (Some(signal), failure) => {
            failure.iter().chain(delivered.as_ref().err()).for_each(print_error);
            Ok(128 + signal as Status)
        }
        (None, Some(failure)) => {
            delivered.unwrap_or_else(|failure| print_error(&failure));
            Err(failure)
        }
        (None, None) => {
            delivered.and_then(|()| check_met(record)).and_then(|_| gate::status_of_record(record))
        }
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

/// The command line, wherever the program lies.
pub fn typed_words() -> Vec<String> {
    let arguments =
        super::words().into_iter().skip(1).map(|word| word.to_string_lossy().into_owned());
    ["iotoll".to_owned()].into_iter().chain(arguments).collect()
}

/// As it can be published: the names under `/dev/disk` hold serial numbers, and are resolved.
pub fn command_line() -> Vec<String> {
    let mut words = typed_words();
    for word in &mut words {
        if let Some(start) = word.find("/dev/disk/")
            && let Ok(node) = Path::new(&word[start..]).canonicalize()
        {
            word.replace_range(start.., &node.to_string_lossy());
        }
    }
    words
}

/// Makes a freshly measured record ready to be shown and saved.
pub fn finish(record: &mut Record) {
    analysis::drop_bystanders_samples(record);
    record.hide_homes_and_pids(std::env::var("HOME").ok().as_deref());
    record.hide_bystanders(analysis::analyse);
    analysis::analyse(record);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::analysis::testing::{case, record, trial};
    use crate::record::{IdleWindow, Layer, Observations, Server, TaskTime};

    #[test]
    fn a_finished_record_names_only_its_helpers_and_has_the_same_toll() {
        let task = |name: &str, pid, cpu_ns| TaskTime {
            name: name.to_owned(),
            cpu_ns,
            ns_by_pid: [(pid, cpu_ns)].into(),
            ..TaskTime::default()
        };
        let (mut trials, mut rests) = (Vec::new(), Vec::new());
        for round in 0..4 {
            let (mut trial, bystander) =
                (trial(round, 1000, 0.2), task("secret", 4242421, 1 << 25));
            let mut cpu = trial.hosts[0].cpu.clone();
            cpu.tasks = vec![bystander.clone()];
            rests.push(IdleWindow { start_seconds: trial.start_seconds - 0.5, host: 0, cpu });
            trial.hosts[0].cpu.tasks = vec![bystander, task("daemon", 4242422, 300_000_000)];
            trials.push(trial);
        }
        let mut record = Record { background: rests, ..record(vec![case("mode", "a", trials)]) };
        let mount = Layer { name: "/mnt".to_owned(), ..Layer::default() };
        let servers = vec![Server { pid: 4242422, layer: mount.name.clone() }];
        record.cases[0].workloads[0].target.stack = vec![mount];
        record.observations = vec![Observations { servers, ..Observations::default() }];
        let cpu =
            |record: &Record| serde_json::to_value(&record.cases[0].summary).unwrap()["cpu"].take();
        analysis::analyse(&mut record);
        let before = cpu(&record);
        assert!((before["cores"]["mean"].as_f64().unwrap() - 0.5).abs() < 1e-9, "{before}");

        finish(&mut record);
        let text = serde_json::to_string(&record).unwrap();
        assert!(text.contains("daemon") && !text.contains("secret") && !text.contains("424242"));
        assert_eq!(cpu(&record), before);
    }
}
