//! Makes and checks one thread's test data, and keeps count of the time that takes.

use std::sync::Arc;

use super::job::Job;
use super::ledger::Ledger;
use super::payload::{self, Density};
use super::{Mishap, mix};
use crate::plan::{Data, Op};
use crate::sys::clock::Clock;
use crate::sys::cpu;

/// A span this far beyond the usual was spent off the CPU.
const PREEMPTED_FACTOR: u64 = 4;
const PREEMPTED_MARGIN_NS: u64 = 50_000;
const LONGEST_FIRST_SPAN_NS: u64 = 500_000;
/// The thread's CPU clock costs a system call, which only so much data makes negligible. Smaller
/// blocks go by the wall clock, and are rarely preempted.
const LEAST_BYTES_FOR_CPU_CLOCK: usize = 512 << 10;

pub struct Supply {
    /// The buffers start as zeros, and stay so while nothing is read into them.
    is_ready_made: bool,
    density: Density,
    key: u64,
    ledger: Option<Arc<Ledger>>,
    verified_bytes: u64,
    unverified_bytes: u64,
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
            unverified_bytes: 0,
            spent_ns: 0,
            spans: 0,
        }
    }

    /// This and [`Self::check`] take the time at which they begin, and return that at which they end.
    #[inline]
    pub fn make(&mut self, buffer: &mut [u8], offset: u64, now_ns: u64, clock: &impl Clock) -> u64 {
        if self.is_ready_made {
            return now_ns;
        }
        let cpu_before_ns = cpu_time_for(buffer);
        match &self.ledger {
            Some(ledger) => ledger.stamp(buffer, offset, self.density),
            None => {
                payload::fill(buffer, offset, mix(self.key.wrapping_add(self.spans)), self.density)
            }
        }
        self.spend(cpu_before_ns, now_ns, clock)
    }

    pub fn check(
        &mut self,
        data: &[u8],
        offset: u64,
        now_ns: u64,
        clock: &impl Clock,
    ) -> Result<u64, Mishap> {
        let cpu_before_ns = cpu_time_for(data);
        if let Some(ledger) = &self.ledger {
            let checked_bytes = ledger.check(data, offset, self.density)?;
            self.verified_bytes += checked_bytes;
            self.unverified_bytes += data.len() as u64 - checked_bytes;
        }
        Ok(self.spend(cpu_before_ns, now_ns, clock))
    }

    /// Without the CPU clock, a span in which the thread was preempted counts as a usual one.
    #[inline]
    fn spend(&mut self, cpu_before_ns: Option<u64>, start_ns: u64, clock: &impl Clock) -> u64 {
        let exact_ns = cpu_before_ns.map(|before_ns| cpu::this_thread_ns() - before_ns);
        let end_ns = clock.now_ns();
        let span_ns = end_ns.saturating_sub(start_ns);
        self.spent_ns += exact_ns.unwrap_or_else(|| {
            if span_ns <= PREEMPTED_MARGIN_NS {
                return span_ns;
            }
            let usual_ns =
                self.spent_ns.checked_div(self.spans).unwrap_or(span_ns.min(LONGEST_FIRST_SPAN_NS));
            if span_ns > PREEMPTED_FACTOR * usual_ns + PREEMPTED_MARGIN_NS {
                usual_ns
            } else {
                span_ns
            }
        });
        self.spans += 1;
        end_ns
    }

    pub fn unverified_bytes(&self) -> u64 {
        self.unverified_bytes
    }

    pub fn spent_ns(&self) -> u64 {
        self.spent_ns
    }

    pub fn verified_bytes(&self) -> Option<u64> {
        self.ledger.as_ref().map(|_| self.verified_bytes)
    }
}

#[inline]
fn cpu_time_for(data: &[u8]) -> Option<u64> {
    (data.len() >= LEAST_BYTES_FOR_CPU_CLOCK).then(cpu::this_thread_ns)
}
