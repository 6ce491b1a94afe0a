//! A disk that exists only as arithmetic, with a clock of its own.

use std::ops::Range;
use std::time::Duration;

use rand::{RngExt, SeedableRng};
use rand_distr::{Distribution, Normal};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::sweep::Sweep;
use super::{Disk, Timings, sample, visit_all};
use crate::analysis::testing;
use crate::failure::{Failure, Kind};
use crate::plan::testing::{device, machine, schedule};
use crate::plan::{Bytes, Matrix, Op, Plan, Setting, TargetFacts, WorkloadSpec};
use crate::record::{self, Analysed, Record};
use crate::runner::block::{ExtentScan, Stamps};
use crate::study::StudyResult;

pub const BLOCK_BYTES: u64 = 64 << 10;
pub const SETTLE_SECONDS: f64 = 0.004;
pub const FULL_STROKE_SECONDS: f64 = 0.012;

pub struct Simulated {
    pub size_bytes: u64,
    /// In bytes per second, at an offset.
    pub rate: Box<dyn Fn(Op, u64) -> f64>,
    /// The standard deviation of each timing, as a share of it.
    pub noise: f64,
    /// The share of timings that a busy machine delays, up to threefold.
    pub delayed_share: f64,
    pub bad: Vec<Range<u64>>,
    pub interrupt_after_seconds: f64,
    pub seconds: f64,
    pub failures: u32,
    pub dice: Xoshiro256PlusPlus,
    ops: Vec<Op>,
    head: u64,
}

impl Simulated {
    pub fn new(size_bytes: u64, rate: impl Fn(Op, u64) -> f64 + 'static) -> Self {
        Self {
            size_bytes,
            rate: Box::new(rate),
            noise: 0.01,
            delayed_share: 0.0,
            bad: Vec::new(),
            interrupt_after_seconds: f64::MAX,
            seconds: 0.0,
            failures: 0,
            dice: SeedableRng::seed_from_u64(1),
            ops: Vec::new(),
            head: 0,
        }
    }

    /// The analysed record of a sweep with the usual budget.
    pub fn map(&mut self, ops: &[Op], full: bool) -> Analysed<'static> {
        self.ops = ops.to_vec();
        let (plan, mut sweeps) = planned(ops, self.size_bytes, 512, full, None);
        let study = if full { visit_all } else { sample };
        let outcome = study(&mut sweeps, self, plan.schedule.budget);
        assert_eq!(outcome.is_err(), self.is_interrupted(), "{outcome:?}");
        analysed(&plan, sweeps)
    }

    fn transfer(&mut self, op: Op, range: &Range<u64>) -> Result<f64, Failure> {
        if range.is_empty() {
            return Ok(0.0);
        }
        let touched = self.bad.iter().filter(|bad| bad.start < range.end && range.start < bad.end);
        if let Some(at) = touched.map(|bad| bad.start.max(range.start)).min() {
            self.failures += 1;
            self.seconds += 1.0;
            let offset_bytes = Some(at - (at - range.start) % BLOCK_BYTES);
            let error_number = Some(libc::EIO);
            return Err(Failure { offset_bytes, error_number, ..Failure::new(Kind::Io, "", "") });
        }
        let seek = match self.head.abs_diff(range.start) as f64 / self.size_bytes as f64 {
            0.0 => 0.0,
            share => SETTLE_SECONDS + FULL_STROKE_SECONDS * share,
        };
        let piece_bytes = (range.end - range.start).div_ceil(16);
        let pieces = range.clone().step_by(piece_bytes as usize);
        let pieces = pieces.map(|at| piece_bytes.min(range.end - at) as f64 / (self.rate)(op, at));
        let seconds = (seek + pieces.sum::<f64>())
            * Normal::new(1.0, self.noise).unwrap().sample(&mut self.dice);
        let is_delayed = self.dice.random_bool(self.delayed_share);
        let seconds = seconds * if is_delayed { self.dice.random_range(1.0..3.0) } else { 1.0 };
        self.seconds += seconds;
        self.head = range.end;
        Ok(seconds)
    }
}

pub fn planned(
    ops: &[Op],
    size_bytes: u64,
    sector_bytes: u64,
    full: bool,
    stamps: Option<Stamps>,
) -> (Plan, Vec<Sweep>) {
    let base = WorkloadSpec { block: Some(Bytes(BLOCK_BYTES)), ..WorkloadSpec::default() };
    let lists = vec![ops.iter().copied().map(|op| Setting::new("op", op)).collect()];
    let target = TargetFacts { size: Bytes(size_bytes), ..device() };
    let plan = Matrix { base, lists }.plan(vec![target], &machine(), schedule()).unwrap();
    let workloads = plan.io_workloads().enumerate();
    let sweeps =
        workloads.map(|(case, one)| Sweep::new(case, &one, sector_bytes, full, stamps)).collect();
    (plan, sweeps)
}

pub fn analysed(plan: &Plan, sweeps: Vec<Sweep>) -> Analysed<'static> {
    let mut record = Record::default();
    record.settings.verify = sweeps[0].stamps.is_some();
    record.cases = record::Case::planned(plan, &[record::Target::default()]);
    for (case, sweep) in record.cases.iter_mut().zip(sweeps) {
        (case.map, case.status) = (Some(sweep.map), record::Status::Done);
    }
    testing::analysed(record)
}

impl Disk for Simulated {
    fn scan(&mut self, case: usize, scan: ExtentScan, _: Option<u32>) -> StudyResult<Timings> {
        let (op, began, mut timings) = (self.ops[case], self.elapsed(), Timings::default());
        for (place, extent) in scan.extents.iter().enumerate() {
            let is_late = scan.time.is_some_and(|time| self.elapsed() - began >= time);
            if self.is_interrupted() || (is_late && place >= ExtentScan::MIN_EXTENTS) {
                break;
            }
            assert!(extent.lead_in.end.max(extent.timed.end) <= self.size_bytes);
            match self.transfer(op, &extent.lead_in).and_then(|_| self.transfer(op, &extent.timed))
            {
                Ok(seconds) => timings.seconds.push(seconds),
                Err(failure) => return Ok(Timings { failure: Some(failure), ..timings }),
            }
        }
        Ok(timings)
    }

    fn elapsed(&self) -> Duration {
        Duration::from_secs_f64(self.seconds)
    }

    fn announce(&mut self, _: usize, _: &str, _: Duration) {}

    fn is_interrupted(&self) -> bool {
        self.seconds >= self.interrupt_after_seconds
    }
}
