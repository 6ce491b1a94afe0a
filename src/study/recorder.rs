//! What every study of an invocation works with.

use std::collections::HashSet;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use super::SharedRecord;
use crate::cluster::Ranks;
use crate::failure::Result;
use crate::meter::{self, Meter, OnProgress};
use crate::record::{
    FORMAT, HostCounters, IdleDevices, IdleWindow, Observations, Record, Settings, Tool,
};
use crate::runner::io_timeout::{self, PendingIo};
use crate::sys::signal;
use crate::target::FlushScope;

/// What a study tells whoever is waiting for it.
pub trait Progress {
    /// A new piece of work begins, and all the rest should take about `left`.
    fn begin(&mut self, label: &str, left: Duration);

    /// The bytes that the present piece has moved so far.
    fn advance(&mut self, bytes: u64);
}

pub struct Recorder<'a> {
    pub ranks: Ranks,
    pub meter: Meter,
    pub progress: &'a mut dyn Progress,
    pub record: Record,
    pub shared_record: SharedRecord,
    /// The names of those whose servers have been looked for.
    pub(super) searched_layers: HashSet<String>,
    /// What the present case's trials flush, which its rests must flush too.
    flush_scope: Option<FlushScope>,
    /// Every scope so far. The record knows each by its place here.
    flush_scopes: Vec<FlushScope>,
    began: Instant,
}

impl<'a> Recorder<'a> {
    pub fn new(command: Vec<String>, settings: Settings, progress: &'a mut dyn Progress) -> Self {
        Self::for_ranks(Ranks::default(), blank_record(command, settings), progress)
    }

    /// Only rank 0's record gets the counters; the others' get each trial's totals.
    pub fn for_ranks(ranks: Ranks, record: Record, progress: &'a mut dyn Progress) -> Self {
        let meter = ranks.meter();
        let shared_record = SharedRecord::default();
        Self {
            ranks,
            meter,
            progress,
            record,
            shared_record,
            searched_layers: HashSet::new(),
            flush_scope: None,
            flush_scopes: Vec::new(),
            began: Instant::now(),
        }
    }

    pub fn elapsed(&self) -> Duration {
        self.began.elapsed()
    }

    /// Does `work` on `subject`. It may block for ever; each tick resets the I/O timeout.
    pub fn supervise<T>(
        &mut self,
        subject: &str,
        case: Option<usize>,
        work: impl FnOnce(&mut Meter, OnProgress) -> T,
    ) -> T {
        *self.shared_record.lock() = Some((std::mem::take(&mut self.record), case));
        // Waiting for another rank is no fault of this one's.
        let is_alone = self.ranks.rank_info().ranks == 1;
        let pending = is_alone.then(|| PendingIo::work(format!("work on {subject}")).track());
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

    /// Measures the background, for a time that suits trials of `trial_time`.
    pub fn measure_background(&mut self, trial_time: Duration) -> Result<()> {
        self.ranks.wait_for_all("before a rest")?;
        let scope = self.flush_scope.clone().filter(|scope| !scope.is_empty());
        let flush =
            || scope.iter().filter(|_| signal::interrupted().is_none()).for_each(FlushScope::flush);
        let began = self.began;
        let (start_seconds, host) = self.supervise("the filesystems", None, |meter, progress| {
            meter.pause(progress);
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

/// A record of this machine and this moment, with nothing measured yet.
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
