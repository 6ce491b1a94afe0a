//! One interval of a program that was running already, as a load for the meter.

use std::time::{Duration, Instant};

use super::TrialLoad;
use crate::failure::{Failure, Result};
use crate::meter::{Attached, Load, LoadTime, OnProgress, Processes};
use crate::record::{HostCounters, Trial};
use crate::sys::signal;
use crate::target::UsedFiles;

/// The interval in which a program ends lasts at least this long, so that it can be measured.
const SHORTEST_INTERVAL: Duration = Duration::from_millis(50);
/// A program of many threads is slow to look through, and gets this share of a core at most.
const MAX_LOOKING_SHARE: f64 = 0.02;

pub struct AttachedLoad {
    pub program: Attached,
    pub files: UsedFiles,
    /// The time that the latest count covers. Each begins where the last ended, so none has a gap.
    counted_time: Duration,
    counted_at: Option<Instant>,
    interval: Duration,
    started: Instant,
    next_look: Instant,
}

impl AttachedLoad {
    pub fn new(program: Attached, interval: Duration) -> Self {
        Self {
            program,
            files: UsedFiles::default(),
            counted_time: Duration::ZERO,
            counted_at: None,
            interval,
            started: Instant::now(),
            next_look: Instant::now(),
        }
    }
}

impl TrialLoad for &mut AttachedLoad {
    fn finish(self: Box<Self>, host: HostCounters, _: OnProgress) -> (Trial, Option<Failure>) {
        let (wall_seconds, bytes) =
            (self.counted_time.as_secs_f64(), host.program_bytes(self.files.has_tape()));
        (Trial { wall_seconds, bytes, hosts: vec![host], ..Trial::default() }, None)
    }
}

impl Load for &mut AttachedLoad {
    fn arm(&mut self) -> Result<()> {
        if self.counted_at.is_none() {
            self.files.begin_run();
            self.time();
        }
        Ok(())
    }

    fn start(&mut self) -> Result<()> {
        self.started = Instant::now();
        Ok(())
    }

    fn wait(&mut self, at_most: Duration) -> bool {
        let began = Instant::now();
        if began >= self.next_look {
            self.program.look();
            self.files.look_at(&self.program.pids());
            let pause = began.elapsed().div_f64(MAX_LOOKING_SHARE).max(Attached::BETWEEN_LOOKS);
            self.next_look = began + pause;
        }
        let length = if self.program.has_ended() { SHORTEST_INTERVAL } else { self.interval };
        let until_due =
            (self.started + length).min(self.next_look).saturating_duration_since(Instant::now());
        std::thread::sleep(at_most.min(until_due));
        self.started.elapsed() >= length || signal::interrupted().is_some()
    }

    fn processes(&self) -> Processes {
        Processes::Attached(self.program.pids())
    }

    fn time(&mut self) -> LoadTime {
        let (used, now) = (self.program.count(), Instant::now());
        self.counted_time = self.counted_at.replace(now).map_or(Duration::ZERO, |last| now - last);
        used
    }
}
