//! One case's sweep of its target: which extents to time, and what to keep of the timings.

use std::collections::BTreeSet;
use std::ops::Range;
use std::time::Duration;

use super::cells::Cells;
use super::{Disk, ROUNDS, Timings};
use crate::analysis::zones::{Fit, OUTLIER_TIMINGS};
use crate::failure::Failure;
use crate::plan::{Bytes, Op, Workload};
use crate::record::{Map, Point};
use crate::runner::block::{ExtentScan, ScanExtent, Stamps};
use crate::study::{Stop, StudyResult};

/// Where blocks allow, a small target is cut this finely, which places a boundary within 0.4%.
const MIN_CELLS: u64 = 256;
const MAX_EVEN_POINTS: u64 = 1536;
const MAX_POINTS: usize = 2048;
/// A boundary is settled once it is known to this share of the span.
const BOUNDARY_SHARE: f64 = 1e-4;
const SHORTEST_SAMPLE: Duration = Duration::from_millis(10);
/// The flush that ends a sample of writes costs up to a revolution, which a long sample dilutes.
const WRITE_SAMPLE_FACTOR: u32 = 2;
const SHORTEST_FULL_CELL: Bytes = Bytes::mib(64);
/// A point that is a little slower than its zone, or beside a boundary, is timed this often.
const DOUBTED_TIMINGS: usize = 3;
/// An outlier is timed this often while there is time, as a spell of other load can last.
const REJECTED_TIMINGS: usize = 3 * OUTLIER_TIMINGS;
const POINTS_BESIDE_BOUNDARY: usize = 3;
/// A repeat this much faster than its zone came from the drive's cache.
const CACHED_FACTOR: f64 = 1.25;
/// This is 2⁶⁴ over the golden ratio.
const SCATTER: u64 = 0x9e37_79b9_7f4a_7c15;

pub struct Sweep {
    pub case: usize,
    /// This is an index into the plan's targets.
    pub target: usize,
    pub map: Map,
    pub cells: Cells,
    pub block_bytes: u64,
    pub writes: bool,
    /// This much is left of this case's share of `--max-write`.
    pub allowance_bytes: u64,
    /// This is the first error that made a range bad.
    pub first_failure: Option<Failure>,
    pub stamps: Option<Stamps>,
    depth: u64,
    /// These cells were timed, or proved bad.
    visited: BTreeSet<u64>,
}

/// These options say how a list of extents is to be gone through.
#[derive(Clone, Copy, Default)]
pub struct ScanOptions {
    pub time: Option<Duration>,
    pub round: Option<u32>,
    pub one_by_one: bool,
}

impl Sweep {
    pub fn new(
        case: usize,
        workload: &Workload,
        sector_bytes: u64,
        full: bool,
        stamps: Option<Stamps>,
    ) -> Self {
        let start = workload.region.offset.0;
        let region = start..start + workload.region.size.round_down_to(Bytes(sector_bytes)).0;
        let stopped_at_bytes = full.then_some(start);
        let seeded = stamps.is_some_and(|stamps| stamps.seed.is_some());
        let mut sweep = Self {
            case,
            target: workload.target,
            map: Map { sector_bytes, full, seeded, stopped_at_bytes, ..Map::default() },
            cells: Cells::new(region, workload.block.0),
            block_bytes: workload.block.0,
            writes: workload.op == Op::Write,
            allowance_bytes: u64::MAX,
            first_failure: None,
            depth: workload.depth.into(),
            stamps,
            visited: BTreeSet::new(),
        };
        sweep.cut_cells(SHORTEST_FULL_CELL.0.max(sweep.span_bytes() / MAX_EVEN_POINTS));
        sweep
    }

    pub fn span_bytes(&self) -> u64 {
        self.cells.region.end - self.cells.region.start
    }

    /// A queue must be full for most of a sample.
    fn fewest_blocks(&self) -> u64 {
        1 + 4 * (self.depth - 1)
    }

    /// Returns the longest sample that leaves room for enough of them, and still fills the queue.
    fn most_blocks(&self) -> u64 {
        let room = self.span_bytes().min(self.allowance_bytes) / self.block_bytes;
        (room / MIN_CELLS).max(self.depth.min(room / 8)).max(1)
    }

    fn cut_cells(&mut self, wanted_bytes: u64) {
        let blocks =
            (wanted_bytes / self.block_bytes).max(self.fewest_blocks()).min(self.most_blocks());
        self.cells = Cells::new(self.cells.region.clone(), blocks * self.block_bytes);
    }

    /// Tries ever longer extents, to learn how much takes about `time`.
    pub fn size_samples(&mut self, disk: &mut dyn Disk, time: Duration) -> StudyResult {
        let factor = if self.writes { WRITE_SAMPLE_FACTOR } else { 1 };
        let wanted_seconds = (time.max(SHORTEST_SAMPLE) * factor).as_secs_f64();
        // The extents lie away from the first samples, which must not find it in the drive's cache.
        let mut start =
            self.cells.region.start + self.span_bytes() / self.block_bytes / 3 * self.block_bytes;
        let (mut blocks, mut wanted_bytes) = (self.fewest_blocks(), 0);
        while blocks < self.most_blocks() {
            let (bytes, mut seconds) = (blocks * self.block_bytes, None);
            let extent = self.with_lead_in(start..start + bytes);
            self.scan_extents(disk, vec![extent], ScanOptions::default(), |_, _, took| {
                seconds = took
            })?;
            let Some(seconds) = seconds else { break };
            wanted_bytes = (bytes as f64 * wanted_seconds / seconds) as u64;
            if seconds > wanted_seconds / 2.0 {
                break;
            }
            (start, blocks) = (start + bytes, blocks * 3);
        }
        self.cut_cells(wanted_bytes);
        Ok(())
    }

    /// The lead-in is the block before. The very start has none, and its first sector serves.
    fn with_lead_in(&self, timed: Range<u64>) -> ScanExtent {
        let lead_in = match timed.start - self.cells.region.start {
            0 => timed.start..timed.start + self.map.sector_bytes,
            _ => timed.start - self.block_bytes..timed.start,
        };
        ScanExtent { lead_in, timed }
    }

    /// Takes samples from end to end. Returns false if none was left to take.
    pub fn sample_evenly(
        &mut self,
        disk: &mut dyn Disk,
        time: Duration,
        round: Option<u32>,
    ) -> StudyResult<bool> {
        let affordable = self.allowance_bytes / self.with_lead_in(self.cells.range(0)).bytes() / 8;
        let each = self.cells.count().min(MAX_EVEN_POINTS).div_ceil(ROUNDS.into()).min(affordable);
        let room = (MAX_EVEN_POINTS as usize).saturating_sub(self.visited.len());
        let mut chosen = BTreeSet::new();
        let fresh = self.cells.coarse_to_fine();
        let fresh = fresh.filter(|cell| !self.visited.contains(cell) && chosen.insert(*cell));
        let cells = fresh.take((each as usize).max(ExtentScan::MIN_EXTENTS).min(room)).collect();
        self.time_cells(
            disk,
            cells,
            ScanOptions { time: Some(time), round, one_by_one: false },
            None,
        )
    }

    /// Closes in on the boundaries, and times doubtful points again. Returns false if none are left.
    pub fn refine(&mut self, disk: &mut dyn Disk, time: Duration) -> StudyResult<bool> {
        // On a drive whose addresses wrap, a second write would scatter the evidence.
        if self.writes && self.stamps.is_some() {
            return Ok(false);
        }
        let (fit, points) = (Fit::of(&self.map.points), &self.map.points);
        let cell_of = |point: &Point| self.cells.at(point.offset_bytes);
        let (mut between, mut doubted) = (Vec::new(), Vec::new());
        for zone in fit.zones.iter().skip(1) {
            let after = points.partition_point(|point| point.offset_bytes < zone.start_bytes);
            let (left, right) = (&points[after - 1], &points[after]);
            let gap_share =
                (right.offset_bytes - left.range().end) as f64 / self.span_bytes() as f64;
            let middle = cell_of(left).midpoint(cell_of(right));
            let is_open = gap_share > BOUNDARY_SHARE && points.len() < MAX_POINTS;
            if is_open && !self.visited.contains(&middle) {
                between.push(middle);
            } else {
                let beside = points[after.saturating_sub(POINTS_BESIDE_BOUNDARY)..].iter();
                let beside = beside.take(2 * POINTS_BESIDE_BOUNDARY);
                doubted.extend(beside.filter(|point| self.map.timings_of(point) < DOUBTED_TIMINGS));
            }
        }
        let slow = |is_slow: fn(&Fit, &Point) -> bool, timings: usize| {
            let slow = points.iter().filter(|point| is_slow(&fit, point));
            let slow = slow.filter(|point| self.map.timings_of(point) < timings);
            // They are scattered, or running out of time would leave one end faster than the other.
            let mut cells: Vec<_> = slow.map(cell_of).collect();
            cells.sort_by_key(|cell| cell.wrapping_mul(SCATTER));
            cells
        };
        let cells = between.into_iter().chain(slow(Fit::rejects, REJECTED_TIMINGS));
        let cells = cells.chain(doubted.into_iter().map(cell_of));
        let mut chosen = BTreeSet::new();
        let cells = cells.chain(slow(Fit::doubts, DOUBTED_TIMINGS)).filter(|&cell| {
            let is_sound = !self.touches_bad(&self.cells.range(cell));
            // The points of a full pass are long, and one repeat could outlast the budget.
            let known = points.iter().find(|point| cell_of(point) == cell);
            let fits = !self.map.full || known.is_none_or(|p| p.seconds < time.as_secs_f64() / 2.0);
            is_sound && fits && chosen.insert(cell)
        });
        let options = ScanOptions { time: Some(time), ..ScanOptions::default() };
        self.time_cells(disk, cells.collect(), options, Some(&fit))
    }

    /// Returns false if `--max-write` left room for none of them.
    fn time_cells(
        &mut self,
        disk: &mut dyn Disk,
        cells: Vec<u64>,
        options: ScanOptions,
        fit: Option<&Fit>,
    ) -> StudyResult<bool> {
        let mut allowance = Some(self.allowance_bytes);
        let extents = cells.into_iter().map(|cell| self.with_lead_in(self.cells.range(cell)));
        let extents = extents.take_while(|extent| {
            allowance = allowance.and_then(|left| left.checked_sub(extent.bytes()));
            allowance.is_some()
        });
        let extents: Vec<_> = extents.collect();
        let any = !extents.is_empty();
        self.scan_extents(disk, extents, options, |sweep, range, seconds| {
            sweep.add_timing(range, seconds, fit);
        })?;
        Ok(any)
    }

    /// Visits one of the consecutive parts of a full pass, which needs no lead-ins.
    pub fn visit_part(&mut self, disk: &mut dyn Disk, round: u32) -> StudyResult {
        let bound = |round: u32| self.cells.count() * u64::from(round) / u64::from(ROUNDS);
        let cells = bound(round - 1)..bound(round);
        let extents = cells.map(|cell| ScanExtent::plain(self.cells.range(cell))).collect();
        let options = ScanOptions { round: Some(round), ..ScanOptions::default() };
        self.scan_extents(disk, extents, options, |sweep, range, seconds| {
            sweep.add_timing(range, seconds, None);
            sweep.map.stopped_at_bytes =
                Some(range.end).filter(|end| *end < sweep.cells.region.end);
        })
    }

    /// Load only ever slows a timing, so of several the shortest stands.
    fn add_timing(&mut self, range: &Range<u64>, seconds: Option<f64>, fit: Option<&Fit>) {
        self.visited.insert(self.cells.at(range.start));
        let Some(seconds) = seconds else { return };
        let mut point =
            Point { offset_bytes: range.start, length_bytes: range.end - range.start, seconds };
        match self.map.points.binary_search_by_key(&range.start, |point| point.offset_bytes) {
            Err(place) => self.map.points.insert(place, point),
            Ok(place) => {
                let credible = fit.map_or(f64::MAX, |fit| fit.expected(&point).end * CACHED_FACTOR);
                let known = &mut self.map.points[place];
                if seconds < known.seconds && point.bytes_per_second() <= credible {
                    std::mem::swap(known, &mut point);
                }
                self.map.repeats.push(point);
            }
        }
    }

    /// Goes through `extents` until the time is up, past whatever is bad. `done` hears of each
    /// in turn, with its seconds unless part of it is bad.
    pub fn scan_extents(
        &mut self,
        disk: &mut dyn Disk,
        extents: Vec<ScanExtent>,
        ScanOptions { time, mut round, one_by_one }: ScanOptions,
        mut done: impl FnMut(&mut Self, &Range<u64>, Option<f64>),
    ) -> StudyResult {
        let until = time.map(|time| disk.elapsed() + time);
        let mut next = 0;
        while let Some(first) = extents.get(next) {
            let time = until.map(|until| until.saturating_sub(disk.elapsed()));
            if next >= ExtentScan::MIN_EXTENTS && time == Some(Duration::ZERO) {
                break;
            }
            if self.touches_bad(&first.timed) {
                self.retest(disk, first.timed.clone())?;
                done(self, &first.timed, None);
                next += 1;
                continue;
            }
            let sound = extents[next..].iter().take_while(|one| !self.touches_bad(&one.timed));
            let safely = |one: &ScanExtent| {
                if self.touches_bad(&one.lead_in) {
                    ScanExtent::plain(one.timed.clone())
                } else {
                    one.clone()
                }
            };
            let batch: Vec<_> = sound.map(safely).collect();
            let scan = ExtentScan { extents: batch.clone(), time, one_by_one, stamps: None };
            // Only the first batch is billed, or a failing disk would fill the record with trials.
            let Timings { seconds, failure } = self.scan(disk, scan, round.take())?;
            for (extent, &seconds) in batch.iter().zip(&seconds) {
                done(self, &extent.timed, Some(seconds));
            }
            next += seconds.len();
            match (failure, batch.get(seconds.len())) {
                (Some(failure), Some(failed)) => self.find_bad_range(disk, failed, failure)?,
                (Some(failure), None) => return Err(failure.into()),
                (None, Some(_)) if disk.is_interrupted() => return Err(Stop::Interrupted),
                (None, Some(_)) => break,
                (None, None) => {}
            }
        }
        Ok(())
    }

    /// All of a sweep's I/O passes here.
    pub fn scan(
        &mut self,
        disk: &mut dyn Disk,
        mut scan: ExtentScan,
        round: Option<u32>,
    ) -> StudyResult<Timings> {
        if disk.is_interrupted() {
            return Err(Stop::Interrupted);
        }
        let costs: Vec<_> = scan.extents.iter().map(ScanExtent::bytes).collect();
        if costs.iter().sum::<u64>() > self.allowance_bytes {
            return Err(Stop::WriteCap);
        }
        scan.stamps = self.stamps;
        let timings = disk.scan(self.case, scan, round)?;
        let begun = timings.seconds.len() + usize::from(timings.failure.is_some());
        if self.writes {
            self.allowance_bytes -= costs.iter().take(begun).sum::<u64>();
        }
        Ok(timings)
    }
}
