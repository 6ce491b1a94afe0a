//! Reads back what a verifying workload wrote, with its own engine and on the clock.

use std::collections::VecDeque;

use super::{DynEngine, Worker};
use crate::plan::{Mode, ReadBack, Workload};
use crate::runner::RequestKind;
use crate::runner::block::offsets::IoRange;
use crate::runner::block::request_error;
use crate::sys::clock::Clock;

pub struct Backlog {
    rule: ReadBack,
    /// These writes have yet to be read back. The queue never grows past its first capacity.
    written: VecDeque<IoRange>,
    /// This many writes are to be read before anything else is issued.
    due: usize,
    /// Whether all writes are to be read once the requests in flight have completed.
    is_pass_over: bool,
    /// The reading of a whole pass began at this time, if it is under way.
    began_ns: Option<u64>,
    /// Reading whole passes has taken this long.
    pub spent_ns: u64,
}

impl Backlog {
    pub fn of(workload: &Workload) -> Option<Box<Self>> {
        let rule = workload.contents.read_back?;
        let written = VecDeque::with_capacity(rule.most_writes as usize);
        Some(Box::new(Self {
            rule,
            written,
            due: 0,
            is_pass_over: false,
            began_ns: None,
            spent_ns: 0,
        }))
    }

    #[inline]
    pub fn next_read(&self) -> Option<IoRange> {
        self.written.front().copied().filter(|_| self.due > 0)
    }

    pub fn is_reading_pass(&self) -> bool {
        self.began_ns.is_some()
    }

    /// Returns whether the requests in flight must now drain.
    pub fn end_pass(&mut self) -> bool {
        self.is_pass_over = self.rule.batch.is_none();
        self.is_pass_over
    }

    pub fn forget(&mut self, IoRange { file, offset, .. }: IoRange) {
        self.written.retain(|range| (range.file, range.offset) != (file, offset));
        self.due = self.due.min(self.written.len());
    }
}

impl<C: Clock> Worker<'_, C> {
    /// Notes a request that was just queued, and returns whether it was one that reads back.
    #[inline]
    pub fn update_backlog(&mut self, kind: RequestKind, range: IoRange) -> bool {
        let Some(backlog) = &mut self.backlog else { return false };
        if kind == RequestKind::Read && backlog.due > 0 {
            backlog.written.pop_front();
            backlog.due -= 1;
            self.may_issue &= backlog.due > 0 || !backlog.is_reading_pass();
            return true;
        } else if kind == RequestKind::Write {
            backlog.written.push_back(IoRange { at_boundary: false, ..range });
            if backlog.written.len() as u64 == backlog.rule.most_writes {
                backlog.due = backlog.rule.batch.map_or(0, |batch| batch as usize);
                self.may_issue &= !backlog.end_pass();
            }
        }
        false
    }

    /// Begins or ends the reading of a whole pass. Nothing may be in flight. Returns whether there
    /// are reads to issue. What is unread when the time is up is checked after the trial.
    #[cold]
    pub fn read_back_pass(&mut self, engine: &mut dyn DynEngine<C>) -> bool {
        let Some(mut backlog) = self.backlog.take() else { return false };
        let has_time = !self.cut_short && self.now_ns < self.deadline_ns;
        let is_due = std::mem::take(&mut backlog.is_pass_over) || self.stopping;
        if let Some(began_ns) = backlog.began_ns.filter(|_| backlog.due == 0 || !has_time) {
            (backlog.began_ns, backlog.due) = (None, 0);
            backlog.spent_ns += self.now_ns - began_ns;
            // The pace stands still meanwhile.
            self.delayed_start_ns += self.now_ns - began_ns;
        } else if is_due && has_time && !backlog.is_reading_pass() && !backlog.written.is_empty() {
            if self.stopping {
                self.final_flush(engine);
            }
            backlog.began_ns = Some(self.now_ns);
            self.cool_cache(engine);
            if backlog.rule.has_repeats {
                let place = |range: &IoRange| (range.file, range.offset, range.length);
                backlog.written.make_contiguous().sort_unstable_by_key(place);
                let mut latest = None;
                backlog.written.retain(|range| latest.replace(*range) != Some(*range));
            }
            backlog.due = backlog.written.len();
            self.now_ns = self.clock.now_ns();
        }
        let has_reads = backlog.is_reading_pass();
        self.backlog = Some(backlog);
        has_reads
    }

    /// Makes sure that the device answers the reads.
    fn cool_cache(&mut self, engine: &mut dyn DynEngine<C>) {
        if self.plan.workload.mode == Mode::Direct {
            return;
        }
        for (file, span) in self.plan.offsets.spans() {
            let own = &self.plan.files[file];
            let Some(handle) = &own.handle else { continue };
            let cooled = self.slots[0].during_flush(file as u32, self.now_ns, || {
                engine.release_pages(handle.fd());
                handle.write_back(&span).and_then(|()| handle.evict(&span))
            });
            if let Err(error) = cooled {
                self.fail(request_error::of_call(format!("write out {}", own.name), error));
            }
        }
    }
}
