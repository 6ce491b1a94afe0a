//! One interval of a program that was running already, as a load for the meter.

use std::time::{Duration, Instant};

use super::HelperSigns;
use crate::failure::Result;
use crate::meter::{Attached, Load, LoadTime, Processes};
use crate::sys::signal;
use crate::target::OpenFiles;

const BETWEEN_LOOKS: Duration = Duration::from_millis(100);
/// A program of many threads is slow to look through, and gets this share of a core at most.
const MAX_LOOKING_SHARE: f64 = 0.02;

pub struct AttachedLoad {
    pub program: Attached,
    pub signs: HelperSigns,
    interval: Duration,
    until: Instant,
    next_look: Instant,
}

impl AttachedLoad {
    pub fn new(program: Attached, interval: Duration) -> Self {
        // A server wakes its clients, so its wake-ups are no evidence of who works for it.
        let signs = HelperSigns { open_files: OpenFiles::default(), wake_ups: None };
        Self { program, signs, interval, until: Instant::now(), next_look: Instant::now() }
    }
}

impl Load for AttachedLoad {
    fn arm(&mut self) -> Result<()> {
        self.program.look();
        Ok(())
    }

    fn start(&mut self) -> Result<()> {
        self.program.start_count();
        self.until = Instant::now() + self.interval;
        Ok(())
    }

    fn wait(&mut self, at_most: Duration) -> bool {
        let began = Instant::now();
        if began >= self.next_look {
            self.program.look();
            self.signs.open_files.look_at(&self.program.pids());
            self.next_look = began + began.elapsed().div_f64(MAX_LOOKING_SHARE).max(BETWEEN_LOOKS);
        }
        let until_due = self.until.min(self.next_look).saturating_duration_since(Instant::now());
        std::thread::sleep(at_most.min(until_due));
        Instant::now() >= self.until || self.program.has_ended() || signal::interrupted().is_some()
    }

    fn processes(&self) -> Processes {
        Processes::Attached
    }

    fn pids(&self) -> Vec<u32> {
        self.program.pids()
    }

    fn time(&mut self) -> LoadTime {
        let (own, io) = self.program.count();
        LoadTime { own, io, ..LoadTime::default() }
    }
}
