//! What a worker does off its hot path: ending passes, flushing, sleeping, looking up and stopping.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::{LONGEST_SLEEP_NS, Worker};
use crate::engine::Engine;
use crate::plan::{Flush, FlushWith, Mode, Op};
use crate::runner::Mishap;
use crate::runner::tally::Kind;
use crate::sys::clock::Clock;
use crate::sys::signal;
use crate::target::Handle;

/// How often a busy thread looks up from its work.
const CHECKPOINT_NS: u64 = 1_000_000;

impl<C: Clock> Worker<'_, C> {
    #[cold]
    pub(super) fn reach_milestone(&mut self) {
        let workload = &self.job.workload;
        // Trimming what is already trimmed would measure nothing, and a tape cannot go round.
        let is_one_pass = |handle: &Handle| workload.op == Op::Trim || handle.is_tape;
        if self.issued == self.job.most_ios || self.job.handle.as_ref().is_some_and(is_one_pass) {
            return self.stop();
        }
        self.pass_ended =
            matches!(workload.mode, Mode::Buffered | Mode::Dontcache) && self.job.handle.is_some();
        self.open &= !self.pass_ended;
        self.job.order.begin_next_pass();
        self.milestone = self.job.most_ios.min(self.issued + self.job.order.pass_length());
    }

    /// Does what can only be done with nothing in flight, and says whether to carry on.
    #[cold]
    pub(super) fn rest<E: Engine>(&mut self, engine: &mut E) -> bool {
        if self.unflushed_writes >= self.flush_after_writes && !self.cut_short {
            self.flush(engine);
        }
        if std::mem::take(&mut self.pass_ended) && !self.stopping {
            self.cool_cache(engine);
        }
        // A paced trial lasts as long as its requests should take, not just until the last one.
        let wake_ns =
            self.job.pace.filter(|_| !self.cut_short).map_or(0, |pace| match self.stopping {
                true => self.start_ns.saturating_add(pace.span_ns(self.issued)),
                false => {
                    self.start_ns.saturating_add(pace.due_ns(self.issued)).min(self.deadline_ns)
                }
            });
        self.now_ns = self.clock.now_ns();
        if wake_ns > self.now_ns {
            self.clock.sleep(Duration::from_nanos((wake_ns - self.now_ns).min(LONGEST_SLEEP_NS)));
            self.now_ns = self.clock.now_ns();
        }
        if self.now_ns >= self.checkpoint_ns {
            self.checkpoint();
        }
        self.progress_ns = self.now_ns;
        self.open = !self.stopping;
        // Stopping may only now have been decided, with the rest of the span still to wait out.
        let span_ns =
            self.job.pace.filter(|_| !self.cut_short).map_or(0, |pace| pace.span_ns(self.issued));
        self.open || self.start_ns.saturating_add(span_ns) > self.now_ns
    }

    pub(super) fn closing_flush<E: Engine>(&mut self, engine: &mut E) {
        let flushes = self.job.workload.flush != Flush::Never
            && self.job.workload.flush_with != FlushWith::Dsync;
        // Whatever ended the writing, a tape needs its filemark before more can follow.
        if flushes && self.unflushed_writes > 0 && (!self.cut_short || E::MOVES_RECORDS) {
            self.flush(engine);
        }
    }

    pub(super) fn flush<E: Engine>(&mut self, engine: &mut E) {
        let issued_ns = self.clock.now_ns();
        let with = self.job.workload.flush_with;
        let flushed =
            self.job.handle.as_ref().map_or(Ok(()), |handle| engine.flush(handle.fd(), with));
        self.now_ns = self.clock.now_ns();
        if self.now_ns >= self.checkpoint_ns {
            self.checkpoint();
        }
        self.unflushed_writes = 0;
        match flushed {
            Ok(()) => self.tally.add(Kind::Flush, 0, self.now_ns - issued_ns),
            Err(error) => {
                self.fail(Mishap::io(format_args!("flush {}", self.job.volume_name), error))
            }
        }
    }

    /// Another pass over pages still in the cache would never reach the device.
    pub(super) fn cool_cache<E: Engine>(&mut self, engine: &mut E) {
        let (workload, blocks) = (&self.job.workload, self.job.order.lane().span());
        let offset_of = |block: u64| workload.region.offset.0 + block * workload.block.0;
        self.cool_range(engine, offset_of(blocks.start)..offset_of(blocks.end));
    }

    pub(super) fn cool_range<E: Engine>(&mut self, engine: &mut E, range: Range<u64>) {
        let Some(handle) = &self.job.handle else { return };
        engine.release_pages();
        let written = if self.unflushed_writes > 0 { handle.write_back(&range) } else { Ok(()) };
        if let Err(error) = written.and_then(|()| handle.evict(&range)) {
            self.fail(Mishap::io(format_args!("write out {}", self.job.volume_name), error));
        }
    }

    #[cold]
    pub(super) fn checkpoint(&mut self) {
        let interval_end_ns = self.start_ns + self.tally.advance_to(self.now_ns - self.start_ns);
        self.checkpoint_ns = interval_end_ns.min(self.now_ns + CHECKPOINT_NS);
        let bytes = self.tally.bytes();
        self.signals
            .bytes
            .fetch_add(bytes - std::mem::replace(&mut self.published_bytes, bytes), Relaxed);
        if self.signals.abort.load(Relaxed) || signal::interrupted().is_some() {
            self.cut_short = true;
            self.stop();
        } else if self.now_ns < self.deadline_ns {
            self.checkpoint_ns = self.checkpoint_ns.min(self.deadline_ns);
        } else if self.issued > 0 || self.job.pace.is_some() {
            self.stop();
        }
    }

    pub(super) fn stop(&mut self) {
        (self.open, self.stopping) = (false, true);
    }

    /// Of several mishaps, keeps the one nearest the start of the target.
    #[cold]
    pub(super) fn fail(&mut self, mishap: Mishap) {
        self.mishap = self.mishap.take().into_iter().chain([mishap]).min_by_key(Mishap::rank);
        self.signals.abort.store(true, Relaxed);
        self.cut_short = true;
        self.stop();
    }
}
