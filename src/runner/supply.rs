//! Makes and checks one thread's test data, and keeps count of the time that takes.

use std::sync::Arc;

use super::job::Job;
use super::ledger::Ledger;
use super::payload::{self, Density};
use super::{Mishap, mix};
use crate::plan::{Data, Op};
use crate::sys::clock::Clock;

/// A span this far beyond the usual was spent off the CPU.
const PREEMPTED_FACTOR: u64 = 4;
const PREEMPTED_MARGIN_NS: u64 = 50_000;

pub struct Supply {
    /// The buffers start as zeros, and stay so while nothing is read into them.
    is_ready_made: bool,
    density: Density,
    key: u64,
    ledger: Option<Arc<Ledger>>,
    verified_bytes: u64,
    spent_ns: u64,
    spans: u64,
}

impl Supply {
    pub fn new(job: &Job) -> Self {
        Self {
            is_ready_made: job.workload.data == Data::Zeros && job.workload.op == Op::Write,
            density: job.workload.data.into(),
            key: job.key,
            ledger: job.ledger.clone(),
            verified_bytes: 0,
            spent_ns: 0,
            spans: 0,
        }
    }

    /// This and [`Self::check`] take the time at which they begin, and return that at which they end.
    #[inline]
    pub fn make(&mut self, buffer: &mut [u8], offset: u64, now_ns: u64, clock: &impl Clock) -> u64 {
        match &self.ledger {
            _ if self.is_ready_made => return now_ns,
            Some(ledger) => ledger.stamp(buffer, offset, self.density),
            None => {
                payload::fill(buffer, offset, mix(self.key.wrapping_add(self.spans)), self.density)
            }
        }
        self.spend(now_ns, clock.now_ns())
    }

    pub fn check(
        &mut self,
        data: &[u8],
        offset: u64,
        now_ns: u64,
        clock: &impl Clock,
    ) -> Result<u64, Mishap> {
        if let Some(ledger) = &self.ledger {
            self.verified_bytes += ledger.check(data, offset, self.density)?;
        }
        Ok(self.spend(now_ns, clock.now_ns()))
    }

    /// The thread's CPU clock would cost a system call, so this goes by the wall clock, and counts
    /// a span in which the thread was preempted as a usual one.
    #[inline]
    fn spend(&mut self, start_ns: u64, end_ns: u64) -> u64 {
        let mut span_ns = end_ns.saturating_sub(start_ns);
        if span_ns > PREEMPTED_MARGIN_NS
            && let Some(usual_ns) = self.spent_ns.checked_div(self.spans)
            && span_ns > PREEMPTED_FACTOR * usual_ns + PREEMPTED_MARGIN_NS
        {
            span_ns = usual_ns;
        }
        self.spent_ns += span_ns;
        self.spans += 1;
        end_ns
    }

    pub fn spent_ns(&self) -> u64 {
        self.spent_ns
    }

    pub fn verified_bytes(&self) -> Option<u64> {
        self.ledger.as_ref().map(|_| self.verified_bytes)
    }
}
