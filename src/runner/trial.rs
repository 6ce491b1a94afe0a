//! The workers of one case, as a load for the meter.

use std::sync::Arc;
use std::time::Duration;

use super::crew::Crew;
use super::job::{Job, Outcome};
use super::ledger::{Before, Ledger};
use super::order::{Lane, Order};
use super::pace::Pace;
use super::{Mishap, Runner, Tour, reel};
use crate::failure::Result;
use crate::meter::{Load, LoadTime, Tick};
use crate::plan::{Allocation, Case, Limit, Mode, Op, Pattern, TargetKind, Workload};
use crate::record::{Histogram, HostCounters, Stream, Trial, WorkloadCounters};
use crate::sys::signal;

/// What one trial is to do.
#[derive(Clone, Copy, Debug)]
pub struct Assignment {
    /// An index into the plan's cases.
    pub case: usize,
    pub limit: Limit,
    /// The pace of the whole case.
    pub iops: Option<f64>,
}

pub struct TrialLoad<'runner, 'plan> {
    runner: &'runner mut Runner<'plan>,
    case: &'plan Case,
    assignment: Assignment,
    /// Each thread's order as it was at the start.
    orders: Vec<Order>,
    tour: Option<Tour>,
    crew: Option<Crew>,
    mishap: Option<Mishap>,
}

impl<'runner, 'plan> TrialLoad<'runner, 'plan> {
    pub fn new(runner: &'runner mut Runner<'plan>, assignment: Assignment) -> Self {
        let case = &runner.plan.cases[assignment.case];
        Self { runner, case, assignment, orders: Vec::new(), tour: None, crew: None, mishap: None }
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

    /// Each thread's workload, and its number within that workload.
    fn threads(&self) -> impl Iterator<Item = (&'plan Workload, usize)> + use<'plan> {
        let workloads = self.case.workloads.iter();
        workloads.flat_map(|workload| {
            (0..workload.threads as usize).map(move |thread| (workload, thread))
        })
    }

    /// `member` numbers the thread within the whole case.
    fn job(&mut self, member: usize, workload: &Workload, thread: usize) -> Job {
        let (schedule, members) = (&self.runner.plan.schedule, self.case.threads());
        let Assignment { limit, iops, .. } = self.assignment;
        let key = self.runner.fresh_key();
        let order = self.order(member, workload, thread, key);
        let ios = limit.bytes.map(|bytes| bytes.0 / workload.block.0);
        let own_ios =
            ios.map_or(u64::MAX, |ios| ios / members + u64::from((member as u64) < ios % members));
        let stage = self.runner.stage_of(workload).map(|stage| &self.runner.stages[stage]);
        let unrecorded = || {
            let nothing = workload.region.offset.0..workload.region.offset.0;
            Arc::new(Ledger::new("", key, nothing, workload.block.0, Before::Unknown))
        };
        let job = Job {
            workload: workload.clone(),
            handle: stage
                .map(|stage| stage.volume.handle(thread, workload.mode == Mode::Direct).clone()),
            volume_name: stage.map(|stage| stage.volume.name.clone()).unwrap_or_default(),
            most_ios: if order.pass_length() == 0 { 0 } else { own_ios },
            order,
            time: limit.time,
            pace: iops.map(|iops| Pace::new(iops, member as u64, members)),
            key,
            ledger: stage
                .map_or_else(|| schedule.verify.then(unrecorded), |stage| stage.ledger.clone()),
            cpu: schedule.cpus.iter().cycle().nth(member).copied(),
            tour: None,
        };
        match self.tour.take().zip(stage) {
            Some((tour, stage)) => tour.given_to(job, &stage.volume),
            None => job,
        }
    }

    fn order(&self, member: usize, workload: &Workload, thread: usize, key: u64) -> Order {
        let schedule = &self.runner.plan.schedule;
        let written =
            self.runner.written.as_ref().filter(|(case, _)| Some(*case) == self.case.reads_back);
        if let Some((_, orders)) = written {
            return orders[member].clone();
        }
        // All threads share the popular blocks, except that verification needs one writer for each.
        let shares = matches!(workload.pattern, Pattern::Zipf { .. }) && !schedule.verify;
        let (thread, threads) =
            if shares { (0, 1) } else { (thread as u64, workload.threads.into()) };
        let lane = Lane::of(thread, threads, workload.blocks(), workload.pattern);
        // Timed trials carry on from each other, or a drive's cache would serve all but the first.
        let resumes = self.case.limit.time.is_some()
            && workload.allocation == Allocation::Overwrite
            && self.runner.plan.targets[workload.target].kind != TargetKind::Tape;
        let earlier = self.runner.issued.get(&(self.assignment.case, member)).filter(|_| resumes);
        Order::new(lane, workload.pattern, key, schedule.seed)
            .resumed(earlier.copied().unwrap_or(0))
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
        let mut mishap = mishaps.chain(self.mishap.take()).min_by_key(Mishap::rank);
        let cut_short = mishap.is_some() || outcomes.iter().any(|outcome| outcome.cut_short);

        let mut threads = outcomes.iter().map(|outcome| &outcome.counters);
        for workload in &self.case.workloads {
            let mut counters = merged(threads.by_ref().take(workload.threads as usize));
            let stage = self.runner.stage_of(workload);
            if let Some(stage) = stage.map(|stage| &mut self.runner.stages[stage]) {
                stage.complete(&mut counters);
                if let Some(drive) = stage.volume.drive.as_ref().filter(|_| workload.op == Op::Read)
                {
                    let records = counters.read.as_ref().map_or(0, |read| read.ios);
                    mishap = reel::explain(mishap, drive, &stage.volume.name, workload, records);
                }
            }
            if let Some((stage, written)) = stage.zip(counters.write.as_ref()) {
                self.runner.written_bytes.0 += written.bytes;
                if !cut_short && mishap.is_none() {
                    match self.runner.stages[stage].read_back(workload, written.bytes, tick) {
                        Ok(bytes) => {
                            counters.verified_bytes = counters.verified_bytes.map(|own| own + bytes)
                        }
                        Err(mismatch) => mishap = Some(mismatch),
                    }
                }
            }
            host.workloads.push(counters);
        }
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
            hosts: vec![host],
            ..Trial::default()
        };
        (trial, mishap)
    }

    fn remember(&mut self, outcomes: &[Outcome]) {
        let case = self.assignment.case;
        for (member, outcome) in outcomes.iter().enumerate() {
            *self.runner.issued.entry((case, member)).or_default() += outcome.issued;
        }
        if self.case.workloads[0].op == Op::Write {
            let replays = self
                .orders
                .iter()
                .zip(outcomes)
                .map(|(order, outcome)| order.replay(outcome.issued));
            self.runner.written = Some((case, replays.collect()));
        }
    }
}

impl Load for TrialLoad<'_, '_> {
    fn prepare(&mut self, tick: Tick) -> Result<()> {
        for workload in &self.case.workloads {
            if let Some(stage) = self.runner.stage_of(workload) {
                self.runner.switch_write_cache(workload)?;
                self.runner.stages[stage]
                    .prepare(workload, self.case.reads_back.is_some(), tick)
                    .map_err(|mishap| mishap.failure)?;
            }
        }
        Ok(())
    }

    fn arm(&mut self) -> Result<()> {
        let threads = self.threads().enumerate();
        let jobs: Vec<_> = threads
            .map(|(member, (workload, thread))| self.job(member, workload, thread))
            .collect();
        self.orders = jobs.iter().map(|job| job.order.clone()).collect();
        self.crew = Some(Crew::muster(jobs, &mut self.runner.buffers)?);
        Ok(())
    }

    fn start(&mut self) -> Result<()> {
        self.crew.iter().for_each(Crew::start);
        Ok(())
    }

    fn wait(&mut self, at_most: Duration) -> bool {
        self.crew.as_mut().is_none_or(|crew| crew.wait(at_most))
    }

    fn settle(&mut self) {
        // After an error or a signal, ending promptly matters more than a complete bill.
        if self.outcomes().any(|outcome| outcome.cut_short) {
            return;
        }
        let threads = self.threads().zip(self.outcomes());
        let owing =
            threads.filter(|((workload, _), outcome)| outcome.unflushed || workload.op == Op::Trim);
        let mut stages: Vec<_> =
            owing.filter_map(|((workload, _), _)| self.runner.stage_of(workload)).collect();
        stages.dedup();
        let failure =
            stages.into_iter().find_map(|stage| self.runner.stages[stage].write_back().err());
        self.mishap = failure.map(Mishap::from);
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

fn merged<'a>(threads: impl Iterator<Item = &'a WorkloadCounters>) -> WorkloadCounters {
    fn add<T: Default>(sum: &mut Option<T>, part: Option<&T>, how: fn(&mut T, &T)) {
        part.inspect(|part| how(sum.get_or_insert_default(), part));
    }
    let sum = threads.cloned().reduce(|mut sum, thread| {
        add(&mut sum.read, thread.read.as_ref(), Stream::add);
        add(&mut sum.write, thread.write.as_ref(), Stream::add);
        add(&mut sum.trim, thread.trim.as_ref(), Stream::add);
        add(&mut sum.flush, thread.flush.as_ref(), Stream::add);
        add(&mut sum.latency_from_due, thread.latency_from_due.as_ref(), Histogram::add);
        add(&mut sum.verified_bytes, thread.verified_bytes.as_ref(), |sum, part| *sum += part);
        sum.unverified_bytes += thread.unverified_bytes;
        sum.seconds = sum.seconds.max(thread.seconds);
        sum.transfer_seconds = sum.transfer_seconds.max(thread.transfer_seconds);
        sum.longest_gap_ns = sum.longest_gap_ns.max(thread.longest_gap_ns);
        sum.busiest_thread_ns = sum.busiest_thread_ns.max(thread.busiest_thread_ns);
        sum.features.retain(|feature| thread.features.contains(feature));
        sum
    });
    sum.unwrap_or_default()
}
