//! Tells from a case's trials whether they show a cap.

use super::{HOLD_TIME, ROUGHLY, block_bytes, op_of};
use crate::analysis::{Burst, burst, final_bytes_per_second};
use crate::plan::{Mode, Op};
use crate::record::{Cap, Case, Record};

/// A burst is convincing by itself if one even rate follows it for this long.
pub const CONVINCING_SECONDS: f64 = 0.4;
/// A rate this many times another is more than a burst that outlasted its hold would explain.
const FAR_HIGHER: f64 = 2.0;

/// Returns the burst in the case's latest trial, if a cap is likely enough to be worth a proof.
pub fn suspected(record: &Record, case: &Case) -> Option<Burst> {
    let mut latest = case.trials.iter().rev().map(burst);
    let seen = latest.next()?.filter(|_| shows_bursts(case))?;
    let is_repeat = latest.next().flatten().is_some_and(|earlier| agree(earlier, seen));
    let is_convincing = is_repeat || seen.held_seconds >= CONVINCING_SECONDS;
    (is_convincing && !is_outheld(record, case, seen.held_bytes_per_second)).then_some(seen)
}

/// Returns the cap that at least `trials` of the case's own trials show, for a study that can add
/// none to prove it.
pub fn shown_by(case: &Case, trials: usize) -> Option<Cap> {
    let mut bursts = Vec::from_iter(case.measured().into_iter().filter_map(burst));
    let longest = *bursts.iter().max_by(|a, b| a.held_seconds.total_cmp(&b.held_seconds))?;
    bursts.retain(|other| agree(longest, *other));
    let is_shown = bursts.len() >= trials && longest.held_seconds >= CONVINCING_SECONDS;
    is_shown.then(|| cap_of(case, longest, bursts[0]))
}

/// Takes each rate from the trial that kept it for longer.
pub fn cap_of(case: &Case, one: Burst, other: Burst) -> Cap {
    let held = if one.held_seconds > other.held_seconds { one } else { other };
    let longest = if one.credit_seconds > other.credit_seconds { one } else { other };
    let block_bytes = block_bytes(case);
    Cap {
        targets: Cap::targets_of(case),
        op: op_of(case).to_owned(),
        block_bytes: block_bytes as u64,
        iops: held.held_bytes_per_second / block_bytes,
        bytes_per_second: held.held_bytes_per_second,
        burst_iops: longest.bytes_per_second / block_bytes,
        burst_bytes_per_second: longest.bytes_per_second,
        held_seconds: held.held_seconds,
    }
}

pub fn agree(first: Burst, second: Burst) -> bool {
    (first.held_bytes_per_second / second.held_bytes_per_second).ln().abs() < ROUGHLY.ln()
}

/// Says whether like requests were held at a far higher rate, on a volume with no known cap. The case then
/// slowed for a reason of its own, as buffered reads do when a guest first touches its memory.
fn is_outheld(record: &Record, case: &Case, held_bytes_per_second: f64) -> bool {
    let kind = |case| (Cap::targets_of(case), op_of(case), case.workloads[0].block_bytes);
    let alike = record.cases.iter().filter(|other| !other.workloads.is_empty());
    let alike = alike.filter(|other| shows_bursts(other) && kind(other) == kind(case));
    let trials = alike.flat_map(|other| &other.trials);
    let long = trials.filter(|trial| ROUGHLY * trial.wall_seconds >= HOLD_TIME.as_secs_f64());
    let mut rates = long.filter_map(final_bytes_per_second);
    record.caps.is_empty() && rates.any(|rate| rate > FAR_HIGHER * held_bytes_per_second)
}

/// A write ends in the page cache long before it reaches the volume, unless it is flushed.
pub fn shows_bursts(case: &Case) -> bool {
    let mut workloads = case.workloads.iter();
    case.reads_back.is_none()
        && workloads.all(|one| one.op == Op::Read || one.mode == Mode::Direct || one.commits())
}
