//! Measures loads and rests, and keeps the record of one invocation.

use std::collections::HashSet;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use super::SharedRecord;
use crate::cluster::Ranks;
use crate::failure::{Failure, Result};
use crate::meter::{self, Measured, Meter, Observer, OnProgress, Subject};
use crate::record::{
    FORMAT, HostCounters, IdleDevices, IdleWindow, Observations, Probe, Record, Settings, Tool,
    Trial,
};
use crate::runner::TrialLoad;
use crate::runner::io_timeout::{self, PendingIo};
use crate::sys::signal;
use crate::target::FlushScope;

/// A study tells whoever is waiting for it how far it has got.
pub trait Progress {
    /// A new piece of work begins, and all the rest should take about `left`.
    fn begin(&mut self, label: &str, left: Duration);

    /// The present piece has moved `bytes` so far.
    fn advance(&mut self, bytes: u64);
}

pub struct Recorder {
    pub ranks: Ranks,
    pub meter: Meter,
    pub progress: Box<dyn Progress>,
    /// Only rank 0's record gets the counters; the others' get each trial's totals.
    pub record: Record,
    pub shared_record: SharedRecord,
    /// The record is worth delivering once a study has ended, however it did.
    pub has_results: bool,
    /// iotoll exits with the status of a command that it watched.
    pub watched_status: Option<u8>,
    /// A message about work that hangs calls what it works on by this name.
    pub(super) subject: String,
    /// The servers of the layers with these names have been looked for.
    pub(super) searched_layers: HashSet<String>,
    /// The present case's trials flush these filesystems, so its rests must flush them too.
    flush_scope: Option<FlushScope>,
    /// The record knows each scope by its place in this list.
    flush_scopes: Vec<FlushScope>,
    pub(super) has_tried_trace: bool,
    began: Instant,
}

impl Recorder {
    pub fn new(ranks: Ranks, record: Record, subject: String, progress: Box<dyn Progress>) -> Self {
        Self {
            meter: ranks.meter(),
            ranks,
            progress,
            record,
            shared_record: SharedRecord::default(),
            has_results: false,
            watched_status: None,
            subject,
            searched_layers: HashSet::new(),
            flush_scope: None,
            flush_scopes: Vec::new(),
            has_tried_trace: false,
            began: Instant::now(),
        }
    }

    pub fn elapsed(&self) -> Duration {
        self.began.elapsed()
    }

    /// Starts the trace if it can, and otherwise notes why not.
    pub fn trace(&mut self, subject: Subject) {
        self.record.host.no_trace = self.meter.trace(subject, self.record.settings.why).err();
        self.has_tried_trace = true;
    }

    /// Runs a prepared load of `case` under the meter, together with the other ranks. Returns this
    /// rank's trial and the failure inside it, and files what the observer saw.
    pub fn measure(
        &mut self,
        case: usize,
        mut load: Box<dyn TrialLoad + '_>,
        observer: Option<Observer>,
    ) -> Result<(Trial, Option<Failure>)> {
        let (ranks, start_seconds) = (self.ranks.clone(), self.elapsed().as_secs_f64());
        let (probe, profile, trial, failure) = self.supervise(Some(case), |meter, progress| {
            let resumptions = signal::resumptions();
            let Measured { host, probe, profile } =
                ranks.measure(meter, &mut *load, observer, progress)?;
            let suspended = signal::resumptions() != resumptions;
            let (trial, failure) = load.finish(host, progress);
            Ok::<_, Failure>((probe, profile, Trial { start_seconds, suspended, ..trial }, failure))
        })?;
        let saved = &mut self.record.cases[case];
        match observer {
            Some(Observer::Profiler) => {
                saved.add_profiles(ranks.gather_by_host("profile", profile.unwrap_or_default())?);
            }
            Some(Observer::Probe(_)) => {
                let targets = saved.workloads.iter().map(|one| one.target.path.clone()).collect();
                let probes = Vec::from_iter(probe.map(|probe| Probe { targets, ..probe }));
                self.observe(Observations { probes, ..Observations::default() })?;
            }
            _ => {}
        }
        Ok((trial, failure))
    }

    /// Runs this rank's load without the meter, for work whose toll no one asks.
    pub fn run_unbilled(
        &mut self,
        case: usize,
        mut load: Box<dyn TrialLoad + '_>,
    ) -> Result<(Trial, Option<Failure>)> {
        const TICK_EVERY: Duration = Duration::from_millis(100);
        self.supervise(Some(case), |_, progress| {
            load.arm().and_then(|()| load.start())?;
            while !load.wait(TICK_EVERY) {
                progress(load.bytes_so_far());
            }
            Ok(load.finish(HostCounters::default(), progress))
        })
    }

    /// Does `work`, which may block for ever, while the watchdog can reach the record. Each report
    /// of progress resets the I/O timeout.
    pub fn supervise<T>(
        &mut self,
        case: Option<usize>,
        work: impl FnOnce(&mut Meter, OnProgress) -> T,
    ) -> T {
        *self.shared_record.lock() = Some((std::mem::take(&mut self.record), case));
        // Waiting for another rank is no fault of this one's.
        let is_alone = self.ranks.rank_info().ranks == 1;
        let pending =
            is_alone.then(|| PendingIo::work(format!("work on {}", self.subject)).track());
        let outcome = work(&mut self.meter, &mut |bytes| {
            io_timeout::renew();
            self.progress.advance(bytes);
        });
        drop(pending);
        (self.record, _) = self.shared_record.lock().take().expect("others only copy it");
        outcome
    }

    /// Adds what each host has seen of who works for the load.
    pub fn observe(&mut self, own: Observations) -> Result<()> {
        let known = &mut self.record.observations;
        for (host, more) in self.ranks.gather_by_host("observe", own)?.into_iter().enumerate() {
            match known.get_mut(host) {
                Some(observations) => observations.add(more),
                None => known.push(Observations { host, ..more }),
            }
        }
        Ok(())
    }

    /// Makes the rests from now on like trials that end by flushing `scope`. Returns its number.
    pub fn use_flush_scope(&mut self, scope: Option<FlushScope>) -> Option<u32> {
        self.meter.waits_for_kernel = scope.is_some();
        self.flush_scopes.extend(scope.clone().filter(|scope| !self.flush_scopes.contains(scope)));
        self.flush_scope = scope;
        self.flush_scope_number()
    }

    fn flush_scope_number(&self) -> Option<u32> {
        let scope = self.flush_scope.as_ref()?;
        self.flush_scopes.iter().position(|known| known == scope).map(|index| index as u32)
    }

    /// Whether the latest rest is like those that are due now, and recent enough to stand for one.
    pub fn has_rested_lately(&self) -> bool {
        const MAX_AGE_SECONDS: f64 = 0.75;
        self.record.background.last().is_some_and(|rest| {
            rest.cpu.flush_scope == self.flush_scope_number()
                && self.elapsed().as_secs_f64() - rest.start_seconds < MAX_AGE_SECONDS
        })
    }

    /// Measures the background, for a time that suits trials of `trial_time`.
    pub fn measure_background(&mut self, trial_time: Duration) -> Result<()> {
        self.rest(trial_time, true)
    }

    /// Does the same. No pause is needed first where a trial has just waited for the kernel.
    pub(super) fn rest(&mut self, trial_time: Duration, pauses: bool) -> Result<()> {
        self.ranks.wait_for_all("before a rest")?;
        let scope = self.flush_scope.clone().filter(|scope| !scope.is_empty());
        let flush =
            || scope.iter().filter(|_| signal::interrupted().is_none()).for_each(FlushScope::flush);
        let began = self.began;
        let (start_seconds, host) = self.supervise(None, |meter, progress| {
            if pauses {
                meter.pause(progress);
            }
            // What others wrote before the rest is no part of it.
            flush();
            let (length, flush) =
                (background_time(trial_time), scope.is_some().then_some(&flush as _));
            (began.elapsed().as_secs_f64(), meter.measure_background(length, flush, progress))
        });
        let HostCounters { mut cpu, devices, .. } = host?;
        cpu.flush_scope = self.flush_scope_number();
        self.record.background_io.push(IdleDevices { seconds: cpu.seconds, devices });
        for (host, cpu) in self.ranks.gather_by_host("rest", cpu)?.into_iter().enumerate() {
            self.record.background.push(IdleWindow { start_seconds, host, cpu });
        }
        Ok(())
    }
}

pub fn background_time(trial_time: Duration) -> Duration {
    (trial_time / 6).clamp(Duration::from_millis(25), Duration::from_secs(1))
}

/// Returns a record of this machine and this moment, with nothing measured yet.
pub fn blank_record(command: Vec<String>, settings: Settings) -> Record {
    let tool = Tool {
        name: env!("CARGO_PKG_NAME").to_owned(),
        version: env!("CARGO_PKG_VERSION").to_owned(),
        optimised: !cfg!(debug_assertions),
    };
    let now = SystemTime::now();
    let started = humantime::format_rfc3339_seconds(now).to_string();
    let started_unix_seconds = now.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs_f64();
    let host = meter::host::describe();
    Record {
        format: FORMAT,
        tool,
        host,
        command,
        started,
        started_unix_seconds,
        settings,
        ..Record::default()
    }
}
