//! The check for writes that each wait for the platter to come round again.

use serde_json::json;

use super::subject::{Occurrence, Subject, found};
use crate::advice::{Flag, raise, step};
use crate::analysis::median;
use crate::analysis::zones::paired_rates;
use crate::plan::Op;
use crate::plan::format::size;
use crate::record::{Case, Layer, Workload};

const SPINDLE_RPMS: [u32; 7] = [3600, 4200, 5400, 5900, 7200, 10_000, 15_000];
/// Writes also cost a little more than reads on their way to the drive.
const SPINDLE_TOLERANCE: f64 = 0.08;
/// The delay is constant when this share of the bands lies within the tolerance of their median.
const CONSTANT_SHARE: f64 = 0.8;
const CONSTANT_TOLERANCE: f64 = 0.12;
const MIN_BANDS: usize = 10;

fn differ_only_in_op(read: &Case, write: &Case) -> bool {
    let mut settings = read.variant.iter().filter(|(option, _)| *option != "op");
    settings.all(|(option, value)| write.variant.get(option) == Some(value))
}

pub fn lost_revolution(subject: &Subject) -> Option<Occurrence> {
    let (write, workload) = (subject.case, subject.workload(|workload| workload.op == Op::Write)?);
    let reads = |case: &&Case| case.workloads.first().is_some_and(|first| first.op == Op::Read);
    let read = subject
        .record
        .raw
        .cases
        .iter()
        .filter(reads)
        .find(|read| differ_only_in_op(read, write))?;
    let rates = paired_rates(read, write).filter(|rates| rates.len() >= MIN_BANDS)?;
    let block = workload.block_bytes as f64;
    let delays: Vec<_> = rates.iter().map(|(read, write)| block / write - block / read).collect();
    let delay = median(delays.iter().copied())?;
    let alike = delays.iter().filter(|other| (*other / delay - 1.0).abs() <= CONSTANT_TOLERANCE);
    let alike_share = alike.count() as f64 / delays.len() as f64;
    let rpm = 60.0 / delay;
    let miss = |spindle: &u32| (rpm / f64::from(*spindle) - 1.0).abs();
    let nearest = SPINDLE_RPMS.into_iter().min_by(|a, b| miss(a).total_cmp(&miss(b)));
    let spindle = nearest.filter(|spindle| miss(spindle) <= SPINDLE_TOLERANCE)?;
    if alike_share < CONSTANT_SHARE || is_solid_state(workload, &rates) {
        return None;
    }
    let spindle_text = format!("{},{:03}", spindle / 1000, spindle % 1000);
    let evidence = json!({"extra_seconds": delay, "rpm": rpm, "spindle_rpm": spindle, "constant_share": alike_share});
    let message = format!(
        "All along the disk, a write of {} takes {:.1} ms longer than a read: each write waits a whole turn of the platter, at about {spindle_text} rpm.",
        size(workload.block_bytes),
        delay * 1e3
    );
    let advice = [step("switch the drive's write cache on"), raise(Flag::Depth), raise(Flag::Bs)];
    Some(found(evidence, message, advice).extent(delay))
}

/// Flash is flat, so any delay of its writes is constant, and may fit a spindle by chance.
fn is_solid_state(workload: &Workload, rates: &[(f64, f64)]) -> bool {
    let is_flash = |layer: &Layer| layer.kind == "disk" && layer.rotational == Some(false);
    let slows_inwards = rates[rates.len() - 1].0 < 0.9 * rates[0].0;
    workload.target.bottom().any(is_flash) && !slows_inwards
}
