//! The workers of one case, as a load for the meter.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use super::data::verify;
use super::job::Outcome;
use super::offsets::Route;
use super::pool::Crew;
use super::prepare::tape;
use super::steady_state::Watcher;
use super::{Runner, Tour};
use crate::failure::Result;
use crate::meter::{Load, LoadTime, Tick};
use crate::plan::{Case, Limit, Op};
use crate::record::{HostCounters, Trial, WorkloadCounters};
use crate::runner::Mishap;
use crate::sys::signal;

/// What one trial is to do.
#[derive(Clone, Copy, Debug)]
pub struct Assignment {
    /// An index into the plan's cases.
    pub case: usize,
    pub limit: Limit,
    /// The pace of the whole case, on all ranks together.
    pub iops: Option<f64>,
}

impl Assignment {
    /// Only a warm-up runs for another time than its case's.
    pub fn is_warm_up(&self, case: &Case) -> bool {
        self.limit.time != case.limit.time
    }
}

pub struct TrialLoad<'runner, 'plan> {
    runner: &'runner mut Runner<'plan>,
    case: &'plan Case,
    assignment: Assignment,
    /// Each thread's route as it was at the start.
    routes: Vec<Route>,
    tour: Option<Tour>,
    crew: Option<Crew>,
    /// With when the threads were started.
    watcher: Option<(Watcher, Instant)>,
    mishap: Option<Mishap>,
}

impl<'runner, 'plan> TrialLoad<'runner, 'plan> {
    pub fn new(runner: &'runner mut Runner<'plan>, assignment: Assignment) -> Self {
        let case = &runner.plan.cases[assignment.case];
        Self {
            runner,
            case,
            assignment,
            routes: Vec::new(),
            tour: None,
            crew: None,
            watcher: None,
            mishap: None,
        }
    }

    /// For a case of one thread on a real target.
    pub fn touring(self, tour: Tour) -> Self {
        Self { tour: Some(tour), ..self }
    }

    /// Of each stretch of the tour that was finished.
    pub fn stretch_seconds(&self) -> Vec<f64> {
        self.outcomes().flat_map(|outcome| &outcome.stretch_seconds).copied().collect()
    }

    /// Runs without a meter, for work whose toll no one asks.
    pub fn run_unbilled(&mut self, tick: Tick) -> Result<()> {
        const TICK_EVERY: Duration = Duration::from_millis(100);
        self.arm()?;
        self.start()?;
        while !self.wait(TICK_EVERY) {
            tick(self.bytes_so_far());
        }
        Ok(())
    }

    fn outcomes(&self) -> impl Iterator<Item = &Outcome> {
        self.crew.iter().flat_map(|crew| crew.outcomes.iter().flatten())
    }

    /// Ends the threads, checks what they wrote, and adds their counters to the meter's.
    pub fn finish(mut self, mut host: HostCounters, tick: Tick) -> (Trial, Option<Mishap>) {
        let mut outcomes = Vec::new();
        if let Some(mut crew) = self.crew.take() {
            self.runner.buffers = crew.dismiss();
            outcomes.extend(crew.outcomes.drain(..).flatten());
        }
        self.remember(&outcomes);
        let mishaps = outcomes.iter_mut().filter_map(|outcome| outcome.mishap.take());
        let mishap = mishaps.chain(self.mishap.take()).min_by_key(Mishap::rank);
        let mut mishap =
            mishap.into_iter().chain(self.compare_runs(&outcomes)).min_by_key(Mishap::rank);
        let cut_short = mishap.is_some() || outcomes.iter().any(|outcome| outcome.cut_short);

        let mut threads = outcomes.iter().map(|outcome| &outcome.counters);
        for workload in &self.case.workloads {
            let mut counters =
                WorkloadCounters::sum(threads.by_ref().take(workload.threads as usize));
            let written_bytes = counters.write.as_ref().map(|written| written.bytes);
            let stages = self.runner.stages_of(workload);
            self.runner.written_bytes.0 +=
                written_bytes.filter(|_| !stages.is_empty()).unwrap_or(0);
            for (part, stage) in stages {
                let stage = &mut self.runner.stages[stage];
                stage.complete(&mut counters);
                if let Some(drive) = stage.volume.drive.as_ref().filter(|_| part.op == Op::Read) {
                    let records = counters.read.as_ref().map_or(0, |read| read.ios);
                    mishap = tape::explain(mishap, drive, &stage.volume.name, &part, records);
                }
                if let Some(written_bytes) =
                    written_bytes.filter(|_| !cut_short && mishap.is_none())
                {
                    match stage.read_back(self.assignment.case, &part, written_bytes, tick) {
                        Ok(bytes) => {
                            counters.verified_bytes = counters.verified_bytes.map(|own| own + bytes)
                        }
                        Err(mismatch) => mishap = Some(mismatch),
                    }
                }
            }
            host.workloads.push(counters);
        }
        self.count_distinct_bytes(&mut host.workloads);
        let streams = || host.workloads.iter().flat_map(WorkloadCounters::transfers);
        let trial = Trial {
            wall_seconds: host
                .workloads
                .iter()
                .map(|counters| counters.seconds)
                .fold(0.0, f64::max),
            ios: streams().map(|stream| stream.ios).sum(),
            bytes: streams().map(|stream| stream.bytes).sum(),
            // A signal may also have ended the reading back.
            cut_short: cut_short
                || (self.runner.plan.schedule.verify && signal::interrupted().is_some()),
            steady: self.watcher.as_ref().map(|(watcher, _)| watcher.window()),
            hosts: vec![host],
            ..Trial::default()
        };
        (trial, mishap)
    }

    /// Pools the runs whose data the threads met, and finds any that a later one should have replaced.
    fn compare_runs(&mut self, outcomes: &[Outcome]) -> Option<Mishap> {
        let (mut threads, mut mishap) = (outcomes.iter(), None);
        for workload in &self.case.workloads {
            let own: Vec<_> = threads.by_ref().take(workload.threads as usize).collect();
            for (file, (_, stage)) in self.runner.stages_of(workload).into_iter().enumerate() {
                let stage = &mut self.runner.stages[stage];
                for checked in own.iter().filter_map(|outcome| outcome.checked.get(file)) {
                    stage.verified.runs.add(&checked.runs);
                }
                // A tour, which has no ledger here, can only fail in the stretch that it has reached.
                if let Some(offset) = stage.ledger.as_ref().and(stage.verified.runs.first_stale()) {
                    mishap.get_or_insert(verify::of_an_earlier_run(offset, &stage.volume.name));
                }
            }
        }
        mishap
    }

    /// A volume counts for the first workload that verifies it, and the whole run for the first of all.
    fn count_distinct_bytes(&mut self, workloads: &mut [WorkloadCounters]) {
        let mut counted = BTreeSet::new();
        for (workload, counters) in self.case.workloads.iter().zip(&mut *workloads) {
            let Some(trial_bytes) = counters.verified_bytes else { continue };
            let stages = self.runner.stages_of(workload).into_iter().map(|(_, stage)| stage);
            let bytes = stages.filter(|&stage| counted.insert(stage)).map(|stage| {
                self.runner.stages[stage].verified.count(self.assignment.case, trial_bytes)
            });
            counters.case_verified_bytes = Some(bytes.sum());
        }
        if let Some(first) = workloads.iter_mut().find(|own| own.verified_bytes.is_some()) {
            first.run_verified_bytes =
                Some(self.runner.stages.iter().map(|stage| stage.verified.bytes).sum());
        }
    }

    fn remember(&mut self, outcomes: &[Outcome]) {
        let case = self.assignment.case;
        for (member, outcome) in outcomes.iter().enumerate() {
            let taken = self.runner.taken.entry((case, member)).or_default();
            taken.resize(outcome.taken.len(), 0);
            taken.iter_mut().zip(&outcome.taken).for_each(|(sum, steps)| *sum += steps);
        }
        if self.runner.plan.cases.iter().any(|reader| reader.reads_back == Some(case)) {
            let routes = self.routes.iter().zip(outcomes);
            let replays = routes.map(|(route, outcome)| route.replay(&outcome.taken));
            self.runner.written = Some((case, replays.collect()));
        }
    }
}

impl Load for TrialLoad<'_, '_> {
    fn prepare(&mut self, tick: Tick) -> Result<()> {
        for workload in &self.case.workloads {
            for (part, stage) in self.runner.stages_of(workload) {
                self.runner.switch_write_cache(&part)?;
                self.runner.stages[stage]
                    .prepare(&part, self.case.reads_back.is_some(), tick)
                    .map_err(|mishap| mishap.failure)?;
            }
        }
        Ok(())
    }

    fn arm(&mut self) -> Result<()> {
        let mut jobs = self.runner.outfit(self.assignment);
        if let Some(tour) = self.tour.take()
            && let Some(&(_, stage)) = self.runner.stages_of(&self.case.workloads[0]).first()
        {
            let (stage, mut job) = (&mut self.runner.stages[stage], jobs.remove(0));
            if tour.stamps.is_some() {
                job.files[0].checked = stage.verified.for_case(self.assignment.case);
            }
            jobs = vec![tour.given_to(job, &stage.volume)];
        }
        self.routes = jobs.iter().map(|job| job.route.clone()).collect();
        self.crew = Some(Crew::muster(jobs, &mut self.runner.buffers)?);
        Ok(())
    }

    fn start(&mut self) -> Result<()> {
        let steady = self.case.conduct.steady.filter(|_| !self.assignment.is_warm_up(self.case));
        self.watcher = steady.map(|rule| (Watcher::new(rule), Instant::now()));
        self.crew.iter().for_each(Crew::start);
        Ok(())
    }

    fn wait(&mut self, at_most: Duration) -> bool {
        let Some(crew) = &mut self.crew else { return true };
        let Some((watcher, began)) = &mut self.watcher else { return crew.wait(at_most) };
        let is_done = crew.wait(at_most.min(watcher.due().saturating_sub(began.elapsed())));
        if !is_done && watcher.look(began.elapsed(), crew.totals()) {
            crew.finish_early();
        }
        is_done
    }

    fn settle(&mut self) {
        // After an error or a signal, ending promptly matters more than a complete bill.
        if self.is_cut_short() {
            return;
        }
        let mut outcomes = self.outcomes();
        let owing = self.case.workloads.iter().filter(|workload| {
            let own = outcomes.by_ref().take(workload.threads as usize);
            own.filter(|outcome| outcome.unflushed).count() > 0 || workload.op == Op::Trim
        });
        let stages = owing.flat_map(|workload| self.runner.stages_of(workload));
        let stages: BTreeSet<_> = stages.map(|(_, stage)| stage).collect();
        drop(outcomes);
        let failure =
            stages.into_iter().find_map(|stage| self.runner.stages[stage].write_back().err());
        self.mishap = failure.map(Mishap::from);
    }

    fn cut_short(&mut self) {
        self.crew.iter().for_each(Crew::abort);
    }

    fn is_cut_short(&self) -> bool {
        self.outcomes().any(|outcome| outcome.cut_short)
    }

    fn bytes_so_far(&self) -> u64 {
        self.crew.as_ref().map_or(0, Crew::bytes_so_far)
    }

    fn time(&self) -> LoadTime {
        let mut time = LoadTime::default();
        for outcome in self.outcomes() {
            time.own.user_ns += outcome.time.user_ns;
            time.own.system_ns += outcome.time.system_ns;
            time.payload_ns += outcome.payload_ns.min(outcome.time.total_ns());
        }
        LoadTime { threads_ns: time.own.total_ns(), ..time }
    }
}
