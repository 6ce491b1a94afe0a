//! Maps speed against position: by samples within a budget, or by visiting every block.

mod access_time;
mod bad_sectors;
mod capacity;
#[cfg(test)]
mod capacity_tests;
mod cells;
#[cfg(test)]
mod ibm_dgvs;
mod run;
#[cfg(test)]
mod simulation;
mod sweep;
#[cfg(test)]
mod tests;
mod wrap;

use std::collections::BTreeSet;
use std::time::Duration;

use capacity::CapacityTest;
pub use run::{SweepSpec, run, sector_bytes};
use sweep::Sweep;

use super::StudyResult;
use crate::failure::Failure;
use crate::runner::block::ExtentScan;

/// Each of so many billed rounds samples the whole of every target or covers a part of it.
pub const ROUNDS: u32 = 8;
/// Those rounds get this share of the budget. Boundaries and doubtful points have the rest.
const EVEN_SHARE: f64 = 0.6;
/// A sample should take this share of its case's time.
const SAMPLE_SHARE: f64 = 1.0 / 1200.0;
const ACCESS_TIME_SHARE: f64 = 0.06;
/// This share is kept for the last look at the background, and for the report.
const CLOSING_SHARE: f64 = 0.02;
/// Where samples are verified, this share of the budget is kept for reading them back.
const READ_BACK_SHARE: f64 = 0.25;
/// The check of a drive's capacity may take this share of a budget that the user gave.
const CAPACITY_SHARE: f64 = 0.9;
/// Otherwise it may take this long, which is enough for a card that writes 5 MB/s.
const CAPACITY_TIME: Duration = Duration::from_secs(300);
/// The time left of a full pass is estimated from this rate, until a part of it is done.
const GUESSED_BYTES_PER_SECOND: f64 = 100e6;

/// These timings say how far an extent scan got.
#[derive(Debug, Default)]
pub struct Timings {
    /// Each extent that was finished took this long.
    seconds: Vec<f64>,
    /// This failure ended the next extent.
    failure: Option<Failure>,
}

/// A sweep sees the targets through this. Tests put in a simulated one.
trait Disk {
    /// Given a round, the extent scan is a billed trial of it.
    fn scan(&mut self, case: usize, scan: ExtentScan, round: Option<u32>) -> StudyResult<Timings>;

    /// Returns the time since the study began.
    fn elapsed(&self) -> Duration;

    fn announce(&mut self, case: usize, doing: &str, left: Duration);

    fn is_interrupted(&self) -> bool;
}

/// Cases take turns, and each turn spans its target, so that stopping early leaves whole maps.
fn sample(sweeps: &mut [Sweep], disk: &mut dyn Disk, budget: Duration) -> StudyResult {
    let budget = budget.mul_f64(1.0 - CLOSING_SHARE);
    let own = budget / sweeps.len() as u32;
    let turn = own.mul_f64(EVEN_SHARE) / ROUNDS;
    let until = disk.elapsed() + budget;
    let left = |disk: &dyn Disk| until.saturating_sub(disk.elapsed());
    for round in 1..=ROUNDS {
        for sweep in sweeps.iter_mut() {
            if round > 1 && left(disk).is_zero() {
                return Ok(());
            }
            disk.announce(sweep.case, "sampling", left(disk));
            if round == 1 {
                sweep.size_samples(disk, own.mul_f64(SAMPLE_SHARE))?;
            }
            sweep.sample_evenly(disk, turn, Some(round))?;
            if round == 2 {
                access_time::measure(sweep, disk, own.mul_f64(ACCESS_TIME_SHARE))?;
            }
        }
    }
    let mut has_work = true;
    while std::mem::take(&mut has_work) && !left(disk).is_zero() {
        for sweep in sweeps.iter_mut() {
            disk.announce(sweep.case, "refining", left(disk));
            let time = turn.min(left(disk) / 3);
            let refined = !time.is_zero() && sweep.refine(disk, time)?;
            // New samples between the repeats let a passing load end and a drive's cache forget.
            // They must leave the time to be doubted themselves.
            let time = if refined { time / 8 } else { time };
            let sampled = left(disk) > budget / 20 && sweep.sample_evenly(disk, time, None)?;
            has_work |= refined || sampled;
        }
    }
    Ok(())
}

/// Checks each target's capacity, maps those that are genuine, and reads back what that wrote.
fn sample_and_verify(
    sweeps: &mut [Sweep],
    disk: &mut dyn Disk,
    budget: Duration,
    is_budget_given: bool,
) -> StudyResult {
    let targets = BTreeSet::from_iter(sweeps.iter().map(|sweep| sweep.target));
    let own = match is_budget_given {
        true => budget.mul_f64(CAPACITY_SHARE) / targets.len() as u32,
        false => CAPACITY_TIME,
    };
    let mut fakes = BTreeSet::new();
    for &target in &targets {
        let Some((writer, reader)) = writer_and_reader(sweeps, target) else { continue };
        disk.announce(writer.case, "checking the capacity", budget.saturating_sub(disk.elapsed()));
        CapacityTest { writer, reader, disk }.check_capacity(own)?;
        fakes.extend(reader.map.capacity.and_then(|check| check.holds_bytes).map(|_| target));
    }
    // The speed at which a fake loses data means nothing.
    sweeps.sort_by_key(|sweep| fakes.contains(&sweep.target));
    let count = sweeps.partition_point(|sweep| !fakes.contains(&sweep.target));
    let genuine = &mut sweeps[..count];
    if genuine.is_empty() {
        return Ok(());
    }
    // The reads of a map fall between the written samples, where there are no stamps to check.
    let set_aside =
        |sweep: &mut Sweep| if sweep.writes { sweep.stamps } else { sweep.stamps.take() };
    let stamps: Vec<_> = genuine.iter_mut().map(set_aside).collect();
    let least = if is_budget_given { Duration::ZERO } else { budget / 2 };
    let time = budget.saturating_sub(disk.elapsed()).max(least);
    let until = disk.elapsed() + time.mul_f64(1.0 - CLOSING_SHARE);
    let left = |disk: &dyn Disk| until.saturating_sub(disk.elapsed());
    sample(genuine, disk, time.mul_f64(1.0 - READ_BACK_SHARE))?;
    genuine.iter_mut().zip(stamps).for_each(|(sweep, stamps)| sweep.stamps = stamps);
    let each = left(disk) / (targets.len() - fakes.len()) as u32;
    for &target in &targets {
        let Some((writer, reader)) = writer_and_reader(genuine, target) else { continue };
        disk.announce(reader.case, "reading back", left(disk));
        let until = disk.elapsed() + each;
        CapacityTest { writer, reader, disk }.read_back(until)?;
    }
    Ok(())
}

/// Returns the first case that writes to `target`, and the first after it that reads.
fn writer_and_reader(sweeps: &mut [Sweep], target: usize) -> Option<(&mut Sweep, &mut Sweep)> {
    let mut own = sweeps.iter_mut().filter(|sweep| sweep.target == target);
    Some((own.find(|sweep| sweep.writes)?, own.find(|sweep| !sweep.writes)?))
}

/// Each pass ends before the next begins, so that a burn-in reads nothing until all is written.
/// The budget bounds only what follows a pass.
fn visit_all(sweeps: &mut [Sweep], disk: &mut dyn Disk, budget: Duration) -> StudyResult {
    let own = budget / sweeps.len() as u32;
    let all_bytes: f64 = sweeps.iter().map(|sweep| sweep.span_bytes() as f64).sum();
    let mut done_bytes = 0.0;
    for sweep in sweeps {
        for round in 1..=ROUNDS {
            let so_far = Some(done_bytes / disk.elapsed().as_secs_f64()).filter(|r| r.is_normal());
            let left = (all_bytes - done_bytes) / so_far.unwrap_or(GUESSED_BYTES_PER_SECOND);
            let left = Duration::from_secs_f64(left);
            disk.announce(sweep.case, &format!("part {round} of {ROUNDS}"), left);
            sweep.visit_part(disk, round)?;
            done_bytes += sweep.span_bytes() as f64 / f64::from(ROUNDS);
        }
        let until = disk.elapsed() + own;
        access_time::measure(sweep, disk, own.mul_f64(ACCESS_TIME_SHARE))?;
        while let Some(left) = until.checked_sub(disk.elapsed())
            && sweep.refine(disk, left)?
        {}
    }
    Ok(())
}
