//! Fits a whole plan to what there is: free space, memory, and the cap on writing.

use super::{Bytes, Case, MachineFacts, Op, Plan, Rate, Region, TargetKind, Workload};
use crate::advice::{Flag, lower, raise, set};
use crate::failure::{Failure, Result};

/// A thread keeps histograms and stacks in memory, besides its buffers. On x86-64 a cgroup was
/// charged 340 KiB for each on an idle machine and 450 KiB on a busy one. A ring took 26 KiB more,
/// and 530 bytes for each place in it.
const THREAD_MEMORY: Bytes = Bytes::kib(512);
const QUEUE_MEMORY: Bytes = Bytes::kib(32);
const REQUEST_MEMORY: Bytes = Bytes(576);
/// The meter, the record and the buffer that fills files take this much.
const SHARED_MEMORY: Bytes = Bytes::mib(8);
const HUGE_PAGE: Bytes = Bytes::mib(2);

impl Plan {
    /// This many rounds at full speed find the peak, for a rate that is given as a share of it.
    pub const PEAK_ROUNDS: u32 = 3;
    pub const MIN_STEADY_WINDOWS: u32 = 5;

    /// Rounds beside the idle-priority spinners.
    pub fn headroom_rounds(&self) -> u32 {
        if self.schedule.headroom { self.schedule.rounds.min(3) } else { 0 }
    }

    /// Rounds in which the kernel's stacks are sampled.
    pub fn profile_rounds(&self) -> u32 {
        let most = if self.has_commands() { 1 } else { 3 };
        if self.schedule.why && !self.samples_as_it_runs() {
            self.schedule.rounds.min(most)
        } else {
            0
        }
    }

    /// Nothing says that a command which is to run once may be run again.
    pub fn samples_as_it_runs(&self) -> bool {
        self.schedule.why && self.has_commands() && self.schedule.rounds == 1
    }

    /// Returns the rounds that follow the measured ones, because they disturb the load.
    pub fn extra_rounds(&self) -> u32 {
        self.headroom_rounds() + self.profile_rounds()
    }

    /// Returns the trials planned for a case. Searches for precision or a steady rate may add more.
    pub fn trials_of(&self, case: &Case) -> u32 {
        let peak = if matches!(case.rate, Rate::OfPeak(_)) { Self::PEAK_ROUNDS } else { 0 };
        let warmup = if self.schedule.steady {
            Self::MIN_STEADY_WINDOWS
        } else {
            u32::from(!self.schedule.warmup.max(case.run_control.ramp).is_zero())
        };
        self.schedule.rounds + warmup + self.schedule.warmup_runs + peak + self.extra_rounds()
    }

    /// Returns the bytes that lay files out and fill scratch files, which trims empty in every
    /// trial.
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
        let layouts =
            self.data_files.iter().filter_map(|file| Some(file.layout.as_ref()?.filled.0));
        let rounds = u64::from(self.schedule.rounds);
        let named = self.file_calls().map(|(_, calls)| calls.made_bytes().0.saturating_mul(rounds));
        Bytes(refills.chain(layouts).chain(named).fold(first, u64::saturating_add))
    }
}

impl Case {
    /// Returns the memory that its trials take, apart from the page cache.
    pub fn resident_bytes(&self, machine: &MachineFacts) -> Bytes {
        let of_threads = |workload: &Workload| {
            let depth = u64::from(workload.depth);
            let mut buffers = workload.buffer_stride().0 * depth;
            if machine.has_huge_pages && workload.pages() == Some(super::Pages::Huge) {
                buffers = buffers.next_multiple_of(HUGE_PAGE.0);
            }
            let queue = if workload.engine.is_synchronous() { 0 } else { QUEUE_MEMORY.0 };
            (THREAD_MEMORY.0 + queue + REQUEST_MEMORY.0 * depth + buffers)
                * u64::from(workload.threads)
        };
        total(self.workloads.iter().map(of_threads).chain([SHARED_MEMORY.0]))
    }
}

impl Workload {
    /// Returns the unit in which verification tracks writes: the largest that no request starts or
    /// ends in.
    pub fn common_block(workloads: &[Self]) -> Bytes {
        let start = Region::around(workloads).offset;
        let units = |workload: &Self| [workload.grain(), Bytes(workload.region.offset.0 - start.0)];
        Bytes::common_divisor(workloads.iter().flat_map(units))
    }
}

pub fn fit(plan: &mut Plan, machine: &MachineFacts) -> Result<()> {
    fit_memory(plan, machine)?;
    check_space(plan)?;
    plan.schedule.max_write.map_or(Ok(()), |cap| divide_resources(cap, plan))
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

/// Skips the cases that do not fit beside what stays in memory for the whole run.
fn fit_memory(plan: &mut Plan, machine: &MachineFacts) -> Result<()> {
    let (files, generation_maps) = (growth_in_memory(plan), generation_map_bytes(plan));
    let (what, cure) = match (files.0, generation_maps.0) {
        (0, 0) => return Ok(()),
        (0, _) => {
            (format!("--verify needs {generation_maps} of memory"), "raise --bs or lower --size")
        }
        (_, 0) => (format!("the files live in memory and need {files}"), "lower --size"),
        _ => (
            format!("the files live in memory and need {files}, --verify {generation_maps}"),
            "lower --size",
        ),
    };
    let mut first_failure = None;
    for case in plan.cases.iter_mut().filter(|case| case.skipped.is_none()) {
        let all = total([files.0, generation_maps.0, case.resident_bytes(machine).0]);
        if all > machine.available_memory {
            let cause =
                format!("{what} ({all} with the threads), and {}", machine.memory_in_words());
            let failure = Failure::usage(cause, cure);
            case.skipped = Some(failure.to_string());
            first_failure.get_or_insert(failure);
        }
    }
    // A fio job's groups depend on each other, so none is left out.
    let can_run = plan.runnable().next().is_some() && plan.data_files.is_empty();
    if can_run { Ok(()) } else { first_failure.map_or(Ok(()), Err) }
}

/// Returns what the run adds to files whose data lives in memory, as on tmpfs.
fn growth_in_memory(plan: &Plan) -> Bytes {
    let writers = plan.runnable().filter(|(_, case)| case.writes_data());
    let written = total(writers.map(|(_, case)| {
        case.limit
            .bytes
            .map_or(u64::MAX, |bytes| bytes.0.saturating_mul(plan.trials_of(case).into()))
    }));
    let written = written.min(plan.schedule.max_write.unwrap_or(written));

    let mut sizes = vec![0u64; plan.targets.len()];
    for (id, users) in plan.volumes() {
        let region = Region::around(&users).size;
        if id.scratch.is_some() {
            sizes[id.target] = sizes[id.target].saturating_add(region.0);
        } else if users.iter().any(|workload| workload.op.writes_data()) {
            sizes[id.target] = region.min(written).0;
        }
    }
    total(plan.targets.iter().zip(sizes).enumerate().filter_map(|(index, (target, size))| {
        let held = target.held_in_memory?;
        let laid_out = plan.layout_of(index).map_or(0, |layout| layout.space().0);
        Some(size.max(laid_out).saturating_sub(held.0))
    }))
}

/// Verification keeps two bytes for each block that may be written, and sixteen for each write that
/// waits to be read back.
fn generation_map_bytes(plan: &Plan) -> Bytes {
    if !plan.schedule.verify {
        return Bytes(0);
    }
    let volumes = plan.volumes();
    let written = volumes.iter().filter(|(_, users)| users.iter().any(|w| w.op.writes_data()));
    let written = written.filter(|(id, _)| plan.targets[id.target].kind != TargetKind::Tape);
    let maps = written
        .map(|(_, users)| Region::around(users).size.0 / Workload::common_block(users).0 * 2);
    let backlogs = plan.cases.iter().map(|case| {
        let rules = case.workloads.iter().filter_map(|workload| workload.contents.read_back);
        total(rules.map(|rule| rule.most_writes.saturating_mul(16))).0
    });
    total(maps.chain(backlogs.max()))
}

fn total(amounts: impl IntoIterator<Item = u64>) -> Bytes {
    Bytes(amounts.into_iter().fold(0, u64::saturating_add))
}

/// Gives each writing trial an equal part of the cap, so that every round still runs.
fn divide_resources(cap: Bytes, plan: &mut Plan) -> Result<()> {
    let too_low = |needed: u64| {
        let cause = format!("this run writes at least {}, and --max-write is {cap}", Bytes(needed));
        Err(Failure::usage(
            cause,
            [raise(Flag::MaxWrite), lower(Flag::Size), lower(Flag::Bytes), lower(Flag::Trials)],
        ))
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
    if cap.0 == 0 && plan.io_workloads().any(|workload| workload.op.destroys()) {
        return Err(Failure::usage(
            "--max-write 0 makes the run read-only",
            [set(Flag::Op, "read")],
        ));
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
    use crate::plan::{Matrix, Pattern, Schedule, SizeOrShare, WorkloadSpec};

    fn capped(cap: Bytes) -> Result<Plan> {
        let size = Some(SizeOrShare::Bytes(Bytes::mib(10)));
        let base = WorkloadSpec {
            op: Op::Write,
            pattern: Pattern::Random,
            size,
            ..WorkloadSpec::default()
        };
        let schedule = Schedule { max_write: Some(cap), ..schedule() };
        Matrix { base, lists: Vec::new() }.plan(vec![directory()], &machine(), schedule)
    }

    #[test]
    fn the_cap_is_shared_by_the_fill_the_warm_up_and_ten_rounds() {
        assert_eq!(capped(Bytes::mib(32)).unwrap().cases[0].limit.bytes, Some(Bytes::mib(2)));
        assert!(capped(Bytes::mib(10)).unwrap_err().cause.contains("--max-write is 10 MiB"));
    }
}
