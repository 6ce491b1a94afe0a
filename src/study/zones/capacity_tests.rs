//! The real check of capacity, on simulated drives with a clock of their own.

#[path = "../../../tests/support/fuse/counterfeit.rs"]
mod counterfeit;

use std::collections::HashMap;
use std::time::Duration;

use counterfeit::{Cache, Counterfeit};

use super::simulation::{analysed, planned};
use super::{Disk, Timings, sample_and_verify, visit_all};
use crate::failure::{Failure, FaultKind, Kind};
use crate::plan::Op;
use crate::record::{Acceptance, AcceptanceOutcome};
use crate::runner::block::{ExtentScan, Run, Stamps};
use crate::study::StudyResult;

const MIB: u64 = 1 << 20;
const GIB: u64 = 1 << 30;
/// Large sectors keep a cache of 1 GiB quick to simulate.
const SECTOR_BYTES: u64 = 64 << 10;
const MINUTE: Option<Duration> = Some(Duration::from_secs(60));
const CACHES: [Cache; 3] = [Cache::Fifo, Cache::DirectMapped, Cache::Untagged];

struct Drive {
    claimed_bytes: u64,
    layout: Counterfeit,
    bytes_per_second: f64,
    seek_seconds: f64,
    max_write_bytes: u64,
    /// For each place, the sector that its stamp was meant for.
    stamps: HashMap<u64, u64>,
    seconds: f64,
}

/// A memory card that moves 10 MB/s.
fn card(claimed_bytes: u64, real_bytes: u64, cache: Cache, cache_bytes: u64) -> Drive {
    Drive {
        claimed_bytes,
        layout: Counterfeit::new(real_bytes / SECTOR_BYTES, cache, cache_bytes / SECTOR_BYTES),
        bytes_per_second: 10e6,
        seek_seconds: 0.001,
        max_write_bytes: u64::MAX,
        stamps: HashMap::new(),
        seconds: 0.0,
    }
}

fn genuine(size_bytes: u64) -> Drive {
    card(size_bytes, size_bytes, Cache::Fifo, 0)
}

impl Drive {
    fn wrapping_at(self, wrap_bytes: u64) -> Self {
        Self { layout: self.layout.wrapping_at(wrap_bytes / SECTOR_BYTES), ..self }
    }

    fn run(&mut self, full: bool, budget: Option<Duration>) -> Acceptance {
        // Each run has stamps of its own.
        self.stamps.clear();
        self.seconds = 0.0;
        let stamps =
            Stamps { seed: None, run: Run::default(), reads_back: true, only_misplaced: false };
        let ops = [Op::Write, Op::Read];
        let (plan, mut sweeps) =
            planned(&ops, self.claimed_bytes, SECTOR_BYTES, full, Some(stamps));
        sweeps[0].allowance_bytes = self.max_write_bytes;
        let time = budget.unwrap_or(plan.schedule.budget);
        match full {
            true => visit_all(&mut sweeps, self, time).unwrap(),
            false => sample_and_verify(&mut sweeps, self, time, budget.is_some()).unwrap(),
        }
        analysed(&plan, sweeps).acceptance.remove(0)
    }

    fn transfer(&mut self, writes: bool, sector: u64, stamps: Option<Stamps>) -> Option<Failure> {
        assert!(sector < self.claimed_bytes / SECTOR_BYTES);
        self.seconds += SECTOR_BYTES as f64 / self.bytes_per_second;
        if writes {
            self.stamps.extend(self.layout.place_to_write(sector).map(|place| (place, sector)));
            return None;
        }
        let only_misplaced = stamps?.only_misplaced;
        let fault = match self.layout.place_to_read(sector).and_then(|at| self.stamps.get(&at)) {
            Some(meant_for) if *meant_for != sector => FaultKind::Misplaced,
            None if !only_misplaced => FaultKind::Stale,
            _ => return None,
        };
        let offset_bytes = Some(sector * SECTOR_BYTES);
        Some(Failure { fault, offset_bytes, ..Failure::new(Kind::Io, "", "") })
    }
}

impl Disk for Drive {
    fn scan(&mut self, case: usize, scan: ExtentScan, _: Option<u32>) -> StudyResult<Timings> {
        let (began, mut timings) = (self.elapsed(), Timings::default());
        for (index, extent) in scan.extents.iter().enumerate() {
            let is_late = scan.time.is_some_and(|time| self.elapsed() - began >= time);
            if is_late && index >= ExtentScan::MIN_EXTENTS {
                break;
            }
            self.seconds += self.seek_seconds;
            let ranges = [&extent.lead_in, &extent.timed].into_iter();
            let mut sectors = ranges.flat_map(|at| at.start / SECTOR_BYTES..at.end / SECTOR_BYTES);
            timings.failure = sectors.find_map(|at| self.transfer(case == 0, at, scan.stamps));
            if timings.failure.is_some() {
                break;
            }
            timings
                .seconds
                .push((extent.timed.end - extent.timed.start) as f64 / self.bytes_per_second);
        }
        Ok(timings)
    }

    fn elapsed(&self) -> Duration {
        Duration::from_secs_f64(self.seconds)
    }

    fn announce(&mut self, _: usize, _: &str, _: Duration) {}

    fn is_interrupted(&self) -> bool {
        false
    }
}

#[track_caller]
fn assert_holds(verdict: &Acceptance, real_bytes: u64, what: impl std::fmt::Debug) {
    let is_close = |bytes: u64| (real_bytes / 20 * 19..=real_bytes).contains(&bytes);
    assert!(verdict.holds_bytes.is_some_and(is_close), "{what:?}: {verdict:?}");
    let lacks_bytes = verdict.claimed_bytes - real_bytes;
    assert!(verdict.full || verdict.bad_bytes >= lacks_bytes, "{what:?}: {verdict:?}");
    assert_eq!((verdict.outcome, verdict.capacity_unfinished), (AcceptanceOutcome::Fail, false));
}

#[test]
fn the_real_size_is_found_behind_any_cache_and_wrap() {
    let shapes = [
        (64 * GIB, GIB, u64::MAX),
        (64_000 * MIB, 7_250 * MIB, u64::MAX),
        (32 * GIB, 30 * GIB, u64::MAX),
        (64 * GIB, GIB, GIB),
        (64 * GIB, 900 * MIB, 900 * MIB),
        (64 * GIB, GIB, 2 * GIB),
        (1024 * GIB, 7_250 * MIB, 16 * GIB),
    ];
    for (claimed, real, wrap) in shapes {
        for cache in CACHES {
            for cache_bytes in [0, 3 * MIB, 256 * MIB, GIB] {
                // With no tags and room for all up to the wrap, the cache is as good as memory.
                if cache == Cache::Untagged && wrap > real && wrap - real <= cache_bytes {
                    continue;
                }
                let verdict =
                    card(claimed, real, cache, cache_bytes).wrapping_at(wrap).run(false, None);
                assert_holds(&verdict, real, (wrap, cache, cache_bytes));
                assert_eq!(verdict.wraps, wrap == real);
            }
        }
    }
}

#[test]
fn a_small_cache_gives_the_exact_size_and_the_commonest_takes_under_a_minute() {
    for cache in CACHES {
        let real = 500 * MIB + SECTOR_BYTES;
        assert_eq!(card(32 * GIB, real, cache, 3 * MIB).run(false, None).holds_bytes, Some(real));
        let mut drive = card(64 * GIB, GIB, cache, 256 * MIB);
        assert_holds(&drive.run(false, MINUTE), GIB, cache);
        assert!(drive.seconds < 60.0, "{}", drive.seconds);
    }
}

#[test]
fn a_wrap_is_found_exactly_wherever_it_is() {
    for real in [3 * MIB, 7680 * MIB, 1023 * GIB].map(|bytes| bytes + SECTOR_BYTES) {
        let verdict = card(1024 * GIB, real, Cache::Fifo, 0).wrapping_at(real).run(false, None);
        assert_eq!((verdict.holds_bytes, verdict.wraps), (Some(real), true));
    }
}

#[test]
fn nothing_passes_when_time_or_writes_end_before_the_proof() {
    let capped = Drive { max_write_bytes: 512 * MIB, ..genuine(64 * GIB) };
    let slow_seeks = Drive { bytes_per_second: 250e6, seek_seconds: 0.05, ..genuine(4000 * GIB) };
    let fake = card(64 * GIB, GIB, Cache::Fifo, GIB);
    for (mut drive, budget) in
        [(genuine(64 * GIB), MINUTE), (fake, MINUTE), (slow_seeks, MINUTE), (capped, None)]
    {
        let verdict = drive.run(false, budget);
        assert_eq!(verdict.outcome, AcceptanceOutcome::Incomplete, "{verdict:?}");
        assert!(budget.is_none() || drive.seconds < 70.0, "{}", drive.seconds);
    }
}

#[test]
fn a_slow_card_and_a_large_hard_disk_pass_by_default() {
    let disk = Drive { bytes_per_second: 200e6, seek_seconds: 0.008, ..genuine(20_000 * GIB) };
    for mut drive in [genuine(64 * GIB), genuine(3 * MIB), disk] {
        let verdict = drive.run(false, None);
        assert_eq!(verdict.outcome, AcceptanceOutcome::Pass, "{verdict:?}");
        assert_eq!(verdict.capacity_checked_bytes, drive.claimed_bytes);
    }
}

#[test]
fn a_burn_in_counts_no_cache_as_capacity_and_what_it_leaves_there_hides_nothing() {
    for (cache, wrap) in CACHES.into_iter().flat_map(|cache| [(cache, u64::MAX), (cache, GIB)]) {
        let mut drive = card(2 * GIB, 256 * MIB, cache, 128 * MIB).wrapping_at(wrap);
        assert_holds(&drive.run(true, None), 256 * MIB, (cache, wrap));
        assert_holds(&drive.run(false, None), 256 * MIB, (cache, wrap));
    }
    let mut drive = card(4 * GIB, GIB, Cache::Fifo, GIB);
    drive.run(true, None);
    assert_eq!(drive.run(false, None).outcome, AcceptanceOutcome::Fail);
}
