//! One rank's part of a job. Each rank plans only that, and all come to the same plan but for the
//! offsets.

use super::{Bytes, Limit, Plan, Region, Schedule, TargetFacts, TargetKind, Workload};
use crate::advice::{Flag, lower, raise, step};
use crate::failure::{Failure, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RankInfo {
    pub rank: u32,
    pub ranks: u32,
    /// This is the rank's number among those of its host.
    pub on_host: u32,
}

impl RankInfo {
    pub const ALONE: Self = Self { rank: 0, ranks: 1, on_host: 0 };

    /// Returns one rank's part of `total`.
    pub fn share(self, total: Bytes) -> Bytes {
        let (share, ranks) = (Bytes(total.0 / u64::from(self.ranks)), u64::from(self.ranks));
        let is_ragged = !total.0.is_multiple_of(ranks) && share >= Bytes::PAGE;
        if is_ragged { share.round_down_to(Bytes::PAGE) } else { share }
    }

    /// Returns what all ranks come to, with `share` each.
    pub fn total(self, share: Bytes) -> Bytes {
        Bytes(share.0.saturating_mul(self.ranks.into()))
    }

    pub fn limit(self, whole: Limit) -> Limit {
        Limit { bytes: whole.bytes.map(|bytes| self.share(bytes)), ..whole }
    }

    pub fn schedule(self, whole: Schedule) -> Schedule {
        Schedule { rank_info: self, max_write: whole.max_write.map(|cap| self.share(cap)), ..whole }
    }

    /// Explains a failure that quotes this rank's share, which the user never typed or saw.
    pub fn explain_share(self, failure: Failure) -> Failure {
        if self.ranks == 1 {
            return failure;
        }
        let cause =
            format!("{} (counting the share of one of {} ranks)", failure.cause, self.ranks);
        Failure { cause, ..failure }
    }
}

/// Narrows files and devices to this rank's part, and refuses what ranks cannot share.
pub fn take(plan: &mut Plan) -> Result<()> {
    let rank_info = plan.schedule.rank_info;
    if rank_info.ranks == 1 {
        return Ok(());
    }
    // With one unit for all the cases, a rank reads just what it wrote.
    let unit = plan.io_workloads().map(|workload| workload.block).max().unwrap_or_default();
    let cases = plan.cases.iter_mut().filter(|case| case.skipped.is_none());
    for case in cases {
        // The limit becomes what a rank will really move, so that the total for all is true.
        let grain = case.workloads[0].grain();
        case.limit.bytes = case.limit.bytes.map(|bytes| bytes.round_down_to(grain));
        for workload in &mut case.workloads {
            let target = &plan.targets[workload.target];
            check_shareable(workload, target)?;
            if matches!(target.kind, TargetKind::File | TargetKind::Block) {
                workload.region = part(workload, target, unit, rank_info)?;
            }
        }
    }
    Ok(())
}

fn check_shareable(workload: &Workload, target: &TargetFacts) -> Result<()> {
    let cure = "run it without mpirun or srun";
    if target.kind == TargetKind::Tape {
        let cause = format!("{} is a tape, which ranks cannot share", target.name);
        return Err(Failure::usage(cause, cure));
    } else if workload.drive.write_cache.is_some() {
        let cause =
            "--write-cache cannot work across ranks, as each would restore the others' setting";
        return Err(Failure::usage(cause, cure));
    }
    Ok(())
}

fn part(
    workload: &Workload,
    target: &TargetFacts,
    unit: Bytes,
    rank_info: RankInfo,
) -> Result<Region> {
    let Region { offset, size: whole } = workload.region;
    // Two ranks must never write to one page, or one host's copy would undo the other's write.
    let page = target.direct.as_ref().map_or(Bytes::PAGE, |rule| rule.block.max(Bytes::PAGE));
    let (name, ranks) = (&target.name, rank_info.ranks);
    if workload.op.destroys() && !offset.0.is_multiple_of(page.0) {
        let cause = format!("from --offset {offset}, two ranks would write to one page of {name}");
        return Err(Failure::usage(cause, format!("make it a multiple of {page}")));
    }
    let unit = Bytes(unit.0.max(1).next_multiple_of(page.0));
    let size = Bytes(whole.0 / u64::from(ranks)).round_down_to(unit);
    let least = Bytes((workload.block.0 * u64::from(workload.threads)).next_multiple_of(unit.0));
    if size < least {
        let cause =
            format!("the region of {name} is {whole}, too little to split among {ranks} ranks");
        let larger = raise(Flag::Size).words(format!("to {}", rank_info.total(least)));
        let cure = [larger, lower(Flag::Bs), lower(Flag::Threads), step("use fewer ranks")];
        return Err(Failure::usage(cause, cure));
    }
    Ok(Region { offset: Bytes(offset.0 + size.0 * u64::from(rank_info.rank)), size })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::testing::{device, directory, machine, schedule};
    use crate::plan::{Matrix, Op, Rate, Setting, SizeOrShare, Speed, WorkloadSpec};

    fn plan(target: TargetFacts, rank: u32, base: WorkloadSpec) -> Result<Plan> {
        let blocks = [Bytes::kib(4), Bytes::mib(1)].map(|value| Setting::new("bs", value.0)).into();
        let schedule = RankInfo { rank, ranks: 3, on_host: 0 }.schedule(schedule());
        Matrix { base, lists: vec![blocks] }.plan(vec![target], &machine(), schedule)
    }

    fn over(offset: Bytes, size: Bytes) -> WorkloadSpec {
        let [offset, size] = [offset, size].map(|bytes| Some(SizeOrShare::Bytes(bytes)));
        WorkloadSpec { op: Op::Write, offset, size, ..WorkloadSpec::default() }
    }

    #[test]
    fn a_device_is_split_alike_in_every_case_and_a_scratch_file_is_not() {
        let in_mib = |target: fn() -> TargetFacts, rank| {
            let plan = plan(target(), rank, over(Bytes::mib(5), Bytes::mib(10))).unwrap();
            let ranges = plan.io_workloads().map(|workload| workload.region.range());
            ranges.map(|range| range.start >> 20..range.end >> 20).collect::<Vec<_>>()
        };
        let parts = [0, 1, 2].map(|rank| in_mib(device, rank));
        assert_eq!(parts, [[5..8, 5..8], [8..11, 8..11], [11..14, 11..14]]);
        assert_eq!(in_mib(directory, 2), [5..15, 5..15]);
    }

    #[test]
    fn what_cannot_be_split_is_refused() {
        let slow = WorkloadSpec { rate: Rate::Fixed(Speed::Iops(2.0)), ..WorkloadSpec::default() };
        for (spec, cause) in [
            (over(Bytes(0), Bytes::mib(2)), "too little to split among 3 ranks"),
            (over(Bytes::SECTOR, Bytes::mib(9)), "two ranks would write to one page"),
            (slow, "for all 3 ranks together"),
        ] {
            let failure = plan(device(), 0, spec).unwrap_err();
            assert!(failure.cause.contains(cause), "{failure}");
        }
    }

    #[test]
    fn shares_never_add_up_to_more_than_the_total() {
        let rank_info = RankInfo { ranks: 3, ..RankInfo::ALONE };
        let shares = [Bytes(1536), Bytes::mib(1), Bytes(0)].map(|total| rank_info.share(total).0);
        assert_eq!(shares, [512, 85 * 4096, 0]);
        assert_eq!(RankInfo::ALONE.share(Bytes(5000)), Bytes(5000));
    }
}
