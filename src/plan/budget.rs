//! Fits a whole plan to what there is: free space, memory, and the cap on writing.

use super::{Bytes, MachineFacts, Op, Plan, Rate, Region, TargetKind, Workload};
use crate::failure::{Failure, Result};

impl Plan {
    /// Rounds at full speed that find the peak, for a rate given as a share of it.
    pub const PEAK_ROUNDS: u32 = 3;
    pub const FEWEST_STEADY_WINDOWS: u32 = 5;

    /// Rounds beside the idle-priority spinners.
    pub fn headroom_rounds(&self) -> u32 {
        if self.schedule.headroom { self.schedule.rounds.min(3) } else { 0 }
    }

    /// The trials planned for a case. Searches for precision or a steady rate may add more.
    pub fn trials_of(&self, case: &super::Case) -> u32 {
        let peak = if matches!(case.rate, Rate::OfPeak(_)) { Self::PEAK_ROUNDS } else { 0 };
        let warmup = if self.schedule.steady {
            Self::FEWEST_STEADY_WINDOWS
        } else {
            u32::from(!self.schedule.warmup.max(case.conduct.ramp).is_zero())
        };
        self.schedule.rounds + warmup + peak + self.headroom_rounds()
    }

    /// The bytes written to lay files out and to fill scratch files, which a trim empties again in every trial.
    pub fn fill_bytes(&self) -> Bytes {
        let volumes = self.volumes().into_iter();
        let filled = volumes.filter(|(id, _)| id.scratch.is_some_and(|scratch| scratch.filled));
        let first: u64 = filled.map(|(_, users)| Region::around(&users).size.0).sum();
        let refills = self.runnable().flat_map(|(_, case)| {
            let trims = case.workloads.iter().filter(|workload| workload.op == Op::Trim);
            let trims = trims.filter(|workload| self.volume_of(workload).scratch.is_some());
            let trims = trims.flat_map(Workload::parts);
            trims.map(|trim| trim.region.size.0.saturating_mul(self.trials_of(case).into()))
        });
        let layouts = self.kept.iter().filter_map(|file| Some(file.layout.as_ref()?.filled.0));
        Bytes(refills.chain(layouts).fold(first, u64::saturating_add))
    }
}

impl Workload {
    /// The unit in which verification tracks writes: the largest that no request starts or ends in.
    pub fn common_block(workloads: &[Self]) -> Bytes {
        let start = Region::around(workloads).offset;
        let units = |workload: &Self| [workload.grain(), Bytes(workload.region.offset.0 - start.0)];
        Bytes::common_divisor(workloads.iter().flat_map(units))
    }
}

pub fn fit(plan: &mut Plan, machine: &MachineFacts) -> Result<()> {
    check_space(plan)?;
    if plan.schedule.verify {
        check_ledgers(plan, machine)?;
    }
    plan.schedule.max_write.map_or(Ok(()), |cap| share_out(cap, plan))
}

fn check_space(plan: &Plan) -> Result<()> {
    let volumes = plan.volumes();
    for target in plan.targets.iter().filter(|target| target.kind == TargetKind::Directory) {
        let own = volumes.iter().filter(|(id, _)| {
            id.scratch.is_some() && plan.targets[id.target].filesystem == target.filesystem
        });
        let needed = Bytes(own.map(|(_, users)| Region::around(users).size.0).sum());
        if needed > target.size {
            let (name, free) = (&target.name, target.size);
            let cause =
                format!("the scratch files need {needed} of space, and {name} has {free} free");
            return Err(Failure::usage(cause, "lower --size"));
        }
    }
    Ok(())
}

/// Verification keeps two bytes for each block that may be written.
fn check_ledgers(plan: &Plan, machine: &MachineFacts) -> Result<()> {
    let volumes = plan.volumes();
    let written = volumes.iter().filter(|(_, users)| users.iter().any(|w| w.op.writes_data()));
    let written = written.filter(|(id, _)| plan.targets[id.target].kind != TargetKind::Tape);
    let blocks =
        written.map(|(_, users)| Region::around(users).size.0 / Workload::common_block(users).0);
    let (needed, available) = (Bytes(2 * blocks.sum::<u64>()), machine.available_memory);
    if needed > available {
        let cause = format!("--verify needs {needed} of memory here, and {available} is available");
        return Err(Failure::usage(cause, "raise --bs or lower --size"));
    }
    Ok(())
}

/// Gives each writing trial an equal part of the cap, so that every round still runs.
fn share_out(cap: Bytes, plan: &mut Plan) -> Result<()> {
    let too_low = |needed: u64| {
        let cause = format!("this run writes at least {}, and --max-write is {cap}", Bytes(needed));
        Err(Failure::usage(cause, "raise it, or lower --size, --bytes or --trials"))
    };
    let writers: Vec<_> = plan.runnable().filter(|(_, case)| case.writes_data()).collect();
    let (mut fixed, mut least, mut open_trials) = (plan.fill_bytes().0, 0u64, 0);
    for (_, case) in &writers {
        let trials = u64::from(plan.trials_of(case));
        match case.fixed_bytes() {
            Some(bytes) => fixed = fixed.saturating_add(bytes.0.saturating_mul(trials)),
            None => {
                least = least.max(case.block().0 * case.threads());
                open_trials += trials;
            }
        }
    }
    let needed = fixed.saturating_add(least.saturating_mul(open_trials));
    if needed > cap.0 {
        return too_low(needed);
    }
    if cap.0 == 0 && plan.real_workloads().any(|workload| workload.op.destroys()) {
        return Err(Failure::usage("--max-write 0 makes the run read-only", "use --op read"));
    }
    let each = Bytes((cap.0 - fixed) / open_trials.max(1));
    let timed = plan.cases.iter_mut().filter(|case| case.fixed_bytes().is_none());
    for case in timed.filter(|case| case.writes_data()) {
        case.limit = case.limit.at_most(each.round_down_to(case.block()));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::testing::{directory, machine, schedule};
    use crate::plan::{Extent, Matrix, Pattern, Schedule, Wish};

    fn capped(cap: Bytes) -> Result<Plan> {
        let size = Some(Extent::Bytes(Bytes::mib(10)));
        let base = Wish { op: Op::Write, pattern: Pattern::Random, size, ..Wish::default() };
        let schedule = Schedule { max_write: Some(cap), ..schedule() };
        Matrix { base, lists: Vec::new() }.plan(vec![directory()], &machine(), schedule)
    }

    #[test]
    fn the_cap_is_shared_by_the_fill_the_warm_up_and_ten_rounds() {
        assert_eq!(capped(Bytes::mib(32)).unwrap().cases[0].limit.bytes, Some(Bytes::mib(2)));
        assert!(capped(Bytes::mib(10)).unwrap_err().cause.contains("--max-write is 10 MiB"));
    }
}
