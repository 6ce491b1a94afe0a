//! Makes and checks one thread's test data, and keeps count of the time that takes.

use crate::failure::Failure;
use crate::plan::{Data, Op, Share};
use crate::runner::block::data::generation_map::{Checked, GenerationMap};
use crate::runner::block::data::pattern::PatternData;
use crate::runner::block::data::payload::{self, Density};
use crate::runner::block::{splitmix64, thread_plan::ThreadPlan};
use crate::sys::clock::Clock;
use crate::sys::cpu;

/// A span this far beyond the usual was spent off the CPU.
const PREEMPTED_FACTOR: u64 = 4;
const PREEMPTED_MARGIN_NS: u64 = 50_000;
const MAX_FIRST_SPAN_NS: u64 = 500_000;
/// The thread's CPU clock costs a system call, which only so much data makes negligible. Smaller
/// blocks go by the wall clock, and are rarely preempted.
const MIN_BYTES_FOR_CPU_CLOCK: usize = 512 << 10;
const CPU_CLOCK_MAX_NS: u64 = 5_000;
/// Timing a fill of so few bytes costs about as much as the fill, so only some are timed.
pub const MAX_SAMPLED_BYTES: usize = 16 << 10;
const FILLS_PER_SAMPLE: u64 = 32;
/// A sample counts for at most twice the last one and this, as it may have been interrupted.
const SAMPLE_MARGIN_NS: u64 = 100;

pub struct BufferFiller {
    /// The buffers start as zeros, and stay so while nothing is read into them.
    stays_zero: bool,
    density: Density,
    key: u64,
    pattern: Option<PatternData>,
    duplicate_share: Option<Share>,
    latest: (u64, u64),
    pub verifies: bool,
    pub verified_bytes: u64,
    pub unverified_bytes: u64,
    pub spent_ns: u64,
    spans: u64,
    sampled_ns: u64,
}

impl BufferFiller {
    pub fn new(plan: &ThreadPlan) -> Self {
        let pattern = PatternData::of(&plan.workload);
        let is_zeros = plan.workload.data == Data::Zeros && pattern.is_none();
        Self {
            stays_zero: is_zeros && plan.workload.op == Op::Write,
            density: plan.workload.data.into(),
            key: plan.key,
            pattern,
            duplicate_share: plan.workload.contents.duplicate_share,
            latest: (0, plan.key),
            verifies: plan.files.iter().any(|file| file.generation_map.is_some()),
            verified_bytes: 0,
            unverified_bytes: 0,
            spent_ns: 0,
            spans: 0,
            sampled_ns: 0,
        }
    }

    /// Whether each write just gets fresh data.
    pub fn is_plain(&self) -> bool {
        !self.verifies && self.pattern.is_none() && self.duplicate_share.is_none()
    }

    /// Fills a small block with plain data, and returns an estimate of the time when it ended.
    #[inline(always)]
    pub fn fill_sampled(
        &mut self,
        buffer: &mut [u8],
        offset: u64,
        now_ns: u64,
        clock: &impl Clock,
    ) -> u64 {
        if self.stays_zero {
            return now_ns;
        }
        let key = splitmix64(self.key.wrapping_add(self.spans));
        let end_ns =
            if self.spans >= FILLS_PER_SAMPLE && !self.spans.is_multiple_of(FILLS_PER_SAMPLE) {
                payload::fill(buffer, offset, key, self.density);
                now_ns + self.sampled_ns
            } else {
                let (earlier_ns, start_ns) = (clock.now_ns(), clock.now_ns());
                payload::fill(buffer, offset, key, self.density);
                let end_ns = clock.now_ns();
                let reading_ns = start_ns.saturating_sub(earlier_ns);
                let fill_ns = end_ns.saturating_sub(start_ns + reading_ns);
                self.sampled_ns = fill_ns.min(2 * self.sampled_ns + SAMPLE_MARGIN_NS);
                end_ns
            };
        self.spent_ns += self.sampled_ns;
        self.spans += 1;
        end_ns
    }

    /// Fills a buffer, beginning at `now_ns`, and returns the time when it ended.
    #[inline(never)]
    pub fn fill(
        &mut self,
        buffer: &mut [u8],
        generation_map: Option<&GenerationMap>,
        offset: u64,
        now_ns: u64,
        clock: &impl Clock,
    ) -> u64 {
        if self.stays_zero && generation_map.is_none() {
            return now_ns;
        }
        let cpu_before_ns = cpu_time_for(buffer);
        let key = splitmix64(self.key.wrapping_add(self.spans));
        match (generation_map, &self.pattern) {
            (_, Some(pattern)) => {
                pattern.fill(buffer, offset, key);
                generation_map.inspect(|map| map.mark_written(offset, buffer.len()));
            }
            (Some(generation_map), None) => generation_map.stamp(buffer, offset, self.density),
            (None, None) => {
                // The start of a target must get the data that is meant for it.
                let repeats = |Share(share)| {
                    offset >= payload::SIGNATURES_END && (key as f64) < share * u64::MAX as f64
                };
                if !self.duplicate_share.is_some_and(repeats) {
                    self.latest = (offset, key);
                }
                payload::fill(buffer, self.latest.0, self.latest.1, self.density);
            }
        }
        self.count_time(cpu_before_ns, now_ns, clock)
    }

    pub fn check(
        &mut self,
        data: &[u8],
        generation_map: &GenerationMap,
        checked: &mut Checked,
        offset: u64,
        now_ns: u64,
        clock: &impl Clock,
    ) -> Result<u64, Failure> {
        let cpu_before_ns = cpu_time_for(data);
        let checked_bytes = match &self.pattern {
            Some(pattern) => generation_map.check_pattern(data, offset, pattern, checked),
            None => generation_map.check(data, offset, self.density, checked),
        }?;
        self.verified_bytes += checked_bytes;
        self.unverified_bytes += data.len() as u64 - checked_bytes;
        Ok(self.count_time(cpu_before_ns, now_ns, clock))
    }

    /// Without the CPU clock, a span in which the thread was preempted counts as a usual one.
    #[inline]
    pub fn count_time(
        &mut self,
        cpu_before_ns: Option<u64>,
        start_ns: u64,
        clock: &impl Clock,
    ) -> u64 {
        let exact_ns = cpu_before_ns.map(|before_ns| cpu::this_thread_ns() - before_ns);
        let end_ns = clock.now_ns();
        let span_ns = end_ns.saturating_sub(start_ns);
        // Unless the thread was preempted, the span is right too, and includes the clock call.
        let exact_ns = exact_ns
            .map(|cpu_ns| if span_ns < cpu_ns + CPU_CLOCK_MAX_NS { span_ns } else { cpu_ns });
        self.spent_ns += exact_ns.unwrap_or_else(|| {
            if span_ns <= PREEMPTED_MARGIN_NS {
                return span_ns;
            }
            let usual_ns =
                self.spent_ns.checked_div(self.spans).unwrap_or(span_ns.min(MAX_FIRST_SPAN_NS));
            let was_preempted = span_ns > PREEMPTED_FACTOR * usual_ns + PREEMPTED_MARGIN_NS;
            if was_preempted { usual_ns } else { span_ns }
        });
        self.spans += 1;
        end_ns
    }
}

#[inline]
fn cpu_time_for(data: &[u8]) -> Option<u64> {
    (data.len() >= MIN_BYTES_FOR_CPU_CLOCK).then(cpu::this_thread_ns)
}
