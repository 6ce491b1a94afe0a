//! Passes or fails each target, from all of its maps together.

use std::ops::Range;

use super::findings::{Code, has_finding};
use crate::plan::Op;
use crate::record::{
    Acceptance, AcceptanceOutcome, Analysed, BadRange, CapacityCheck, Case, FittedMap, Status,
    Workload, total,
};

/// One case that ran on the target.
struct Pass<'a> {
    index: usize,
    case: &'a Case,
    workload: &'a Workload,
    map: &'a FittedMap<'a>,
}

pub fn of(record: &Analysed) -> Vec<Acceptance> {
    let mut targets: Vec<Vec<Pass>> = Vec::new();
    for (index, case) in record.cases.iter().enumerate() {
        let (Some(workload), Some(map)) = (case.workloads.first(), &case.map) else { continue };
        let pass = Pass { index, case, workload, map };
        match targets.iter_mut().find(|known| known[0].workload.target.path == workload.target.path)
        {
            Some(known) => known.push(pass),
            None => targets.push(vec![pass]),
        }
    }
    targets.iter().map(|passes| judge(passes, record)).collect()
}

fn judge(passes: &[Pass], record: &Analysed) -> Acceptance {
    let Pass { workload, map, .. } = passes[0];
    let claimed_bytes = workload.size_bytes;
    let all_bad = || passes.iter().flat_map(|pass| &pass.map.bad);
    let bad = merged(all_bad().map(BadRange::range).collect());
    let mut bad_kinds: Vec<_> = all_bad().map(|bad| bad.kind.clone()).collect();
    bad_kinds.sort();
    bad_kinds.dedup();
    let sampled_check = passes.iter().find_map(|pass| pass.map.capacity);
    let capacity_unfinished = sampled_check.is_some_and(|check| check.unfinished);
    let bypassed_device =
        passes.iter().any(|pass| has_finding(record, pass.index, &[Code::Cached, Code::Unwritten]));
    let outcome = if !bad.is_empty() || passes.iter().any(|pass| pass.case.failure.is_some()) {
        AcceptanceOutcome::Fail
    } else if !capacity_unfinished
        && !bypassed_device
        && passes.iter().all(|pass| pass.case.status == Status::Done)
    {
        AcceptanceOutcome::Pass
    } else {
        AcceptanceOutcome::Incomplete
    };
    let covered = |op: Op| {
        let of_op = passes.iter().filter(|pass| pass.workload.op == op);
        let bytes = of_op.map(|pass| total(pass.map.points.iter().map(|one| one.length_bytes)));
        bytes.max().unwrap_or(0)
    };
    let check = sampled_check.or_else(|| check_by_burn_in(passes, record)).unwrap_or_default();
    let verified_bytes = match sampled_check {
        Some(check) => check.verified_bytes,
        None if record.settings.verify => covered(Op::Read),
        None => 0,
    };
    let slow = passes.iter().flat_map(|pass| &pass.map.outliers).map(|point| point.range());
    Acceptance {
        path: workload.target.path.clone(),
        outcome,
        claimed_bytes,
        whole_target: workload.target.size_bytes.is_none_or(|size| size <= claimed_bytes),
        holds_bytes: check.holds_bytes,
        wraps: check.wraps,
        bad_ranges: bad.len() as u64,
        bad_bytes: total(bad.iter().map(|range| range.end - range.start)),
        bad_kinds,
        slow_spots: merged(slow.collect()).len() as u64,
        full: map.full,
        read_bytes: covered(Op::Read),
        written_bytes: covered(Op::Write),
        verified_bytes,
        capacity_checked_bytes: check.checked_bytes,
        capacity_unfinished,
        bypassed_device,
    }
}

/// What a whole verified read says of capacity. Where addresses wrap, the later writes replace the
/// start; where writes are dropped, the end is lost, but for what a cache still holds.
fn check_by_burn_in(passes: &[Pass], record: &Analysed) -> Option<CapacityCheck> {
    let is_whole = |pass: &&Pass| pass.map.full && pass.map.stopped_at_bytes.is_none();
    let whole = |op: Op| passes.iter().filter(is_whole).find(|pass| pass.workload.op == op);
    let Pass { workload, map, .. } = whole(Op::Read).filter(|_| record.settings.verify)?;
    let (start, size_bytes) = (workload.offset_bytes, workload.size_bytes);
    let end = start.saturating_add(size_bytes);
    let long = || map.bad.iter().filter(|bad| bad.length_bytes >= CapacityCheck::LEAST_LOSS_BYTES);
    let wraps = long().any(|bad| bad.offset_bytes == start && bad.kind == "misplaced");
    let last_loss = long().next_back();
    let tail_bytes = last_loss.map_or(0, |bad| end.saturating_sub(bad.range().end));
    let reaches_end = last_loss.is_some_and(|bad| {
        let most_cached = CapacityCheck::LARGEST_CACHE_BYTES.min(bad.length_bytes);
        tail_bytes < map.sector_bytes || (bad.kind != "io" && tail_bytes <= most_cached)
    });
    // Unless this run wrote the end, it may simply never have been written.
    let drops = whole(Op::Write).is_some() && reaches_end;
    let kept_bytes = size_bytes.saturating_sub(total(map.bad.iter().map(|bad| bad.length_bytes)));
    // Where all before it was overwritten, the tail is the real memory. Otherwise it is a cache.
    let real_bytes = match kept_bytes.saturating_sub(tail_bytes) {
        0 if wraps => kept_bytes,
        bytes => bytes,
    };
    Some(CapacityCheck {
        holds_bytes: Some(real_bytes).filter(|bytes| (wraps || drops) && *bytes > 0),
        unfinished: false,
        wraps,
        checked_bytes: size_bytes,
        verified_bytes: kept_bytes,
    })
}

fn merged(mut ranges: Vec<Range<u64>>) -> Vec<Range<u64>> {
    ranges.sort_by_key(|range| range.start);
    ranges.dedup_by(|next, known| {
        let overlaps = next.start < known.end;
        if overlaps {
            known.end = known.end.max(next.end);
        }
        overlaps
    });
    ranges
}
