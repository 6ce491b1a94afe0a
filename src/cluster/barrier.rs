//! A load that starts on all ranks at once, and lasts until the last of them is done.
//!
//! All its waiting is on the meter's own thread and outside `settle`, so none of it is billed.

use std::time::{Duration, Instant};

use super::Ranks;
use super::channel::{Channel, Sum};
use crate::failure::Result;
use crate::meter::{Load, LoadTime, Measured, Meter, Observer, OnProgress};
use crate::runner::TrialLoad;

impl Ranks {
    /// Arms, runs and settles a prepared load, together with the other ranks.
    pub fn measure(
        &self,
        meter: &mut Meter,
        load: &mut dyn TrialLoad,
        observer: Option<Observer>,
        progress: OnProgress,
    ) -> Result<Measured> {
        let Some(group) = &self.0 else { return meter.measure(load, observer, progress) };
        let channel = &group.channel;
        let mut load = BarrierLoad { load, channel, status_sum: None, is_done: false, bytes: 0 };
        meter.measure(&mut load, observer, progress)
    }
}

struct BarrierLoad<'a> {
    load: &'a mut dyn TrialLoad,
    channel: &'a Channel,
    /// While any rank runs, all keep adding up who still does, who was cut short, and the bytes.
    status_sum: Option<Sum<'a>>,
    is_done: bool,
    bytes: u64,
}

impl BarrierLoad<'_> {
    fn wait_for_all(&self, step: &str) -> Result<()> {
        self.channel.meet(step, Ok(()), |_| Ok(()))
    }

    /// Says whether every rank is done. It never blocks.
    fn poll_all_done(&mut self, has_failed: bool) -> Result<bool> {
        let mut sum = match self.status_sum.take() {
            Some(sum) => sum,
            None => {
                let is_cut_short = has_failed || (self.is_done && self.load.is_cut_short());
                let bytes = self.load.bytes_so_far();
                self.channel.begin_sum([(!self.is_done).into(), is_cut_short.into(), bytes])?
            }
        };
        let Some([running, cut_short, bytes]) = sum.poll()? else {
            self.status_sum = Some(sum);
            return Ok(false);
        };
        if cut_short > 0 {
            self.load.cut_short();
        }
        self.bytes = bytes;
        Ok(running == 0)
    }

    /// Waits up to `at_most` on a rank that is done, and says whether the others are too.
    fn await_others(&mut self, at_most: Duration, has_failed: bool) -> bool {
        let began = Instant::now();
        // A rank that is cut off learns so again at its next meeting.
        while !self.poll_all_done(has_failed).unwrap_or(true) {
            if began.elapsed() >= at_most {
                return false;
            }
            self.status_sum.iter().for_each(Sum::sleep);
        }
        true
    }
}

impl Load for BarrierLoad<'_> {
    fn arm(&mut self) -> Result<()> {
        self.load.arm()?;
        self.wait_for_all("arm")
    }

    fn wait_for_ranks(&mut self) -> Result<()> {
        if self.is_done { self.wait_for_all("settle") } else { self.channel.line_up() }
    }

    fn start(&mut self) -> Result<()> {
        self.load.start().inspect_err(|_| {
            self.is_done = true;
            self.await_others(Duration::MAX, true);
        })
    }

    fn wait(&mut self, at_most: Duration) -> bool {
        self.is_done = self.is_done || self.load.wait(at_most);
        if !self.is_done && self.poll_all_done(false).is_err() {
            self.load.cut_short();
        }
        self.is_done && self.await_others(at_most, false)
    }

    fn settle(&mut self) {
        self.load.settle();
    }

    fn bytes_so_far(&self) -> u64 {
        self.bytes
    }

    fn time(&mut self) -> LoadTime {
        self.load.time()
    }
}
