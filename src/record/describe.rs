//! Restates a plan in the record's own terms.

use super::{Case, Settings, Status, Target, Workload};
use crate::plan::{self, Op, Rate, Schedule, TargetKind};

impl Settings {
    pub fn with_schedule(self, schedule: &Schedule) -> Self {
        Self {
            rounds: schedule.rounds,
            warmup_seconds: schedule.warmup.as_secs_f64(),
            steady: schedule.steady,
            precision_share: schedule.precision.map(|share| share.0),
            budget_seconds: schedule.budget.as_secs_f64(),
            headroom: schedule.headroom,
            verify: schedule.verify,
            seed: schedule.seed,
            cpus: schedule.cpus.clone(),
            max_write_bytes: schedule.max_write.map(|bytes| bytes.0),
            ..self
        }
    }
}

impl Case {
    /// A case that has yet to run. `targets` are in the plan's order.
    pub fn planned(case: &plan::Case, targets: &[Target]) -> Self {
        let spellings = case.variant.iter().map(plan::Setting::spelling);
        let describe =
            |workload: &plan::Workload| Workload::planned(workload, &targets[workload.target]);
        Self {
            label: case.label.clone(),
            variant: spellings.map(|(option, value)| (option.to_owned(), value)).collect(),
            status: if case.skipped.is_some() { Status::Skipped } else { Status::Partial },
            reason: case.skipped.clone(),
            workloads: case.workloads.iter().map(describe).collect(),
            reads_back: case.reads_back,
            rate: (case.rate != Rate::Unlimited).then(|| case.rate.to_string()),
            trial_seconds: case.limit.time.map(|time| time.as_secs_f64()),
            trial_bytes: case.limit.bytes.map(|bytes| bytes.0),
            ..Self::default()
        }
    }
}

impl Workload {
    fn planned(workload: &plan::Workload, target: &Target) -> Self {
        let writes = workload.op.writes_data();
        let allocates = writes && target.kind == TargetKind::Directory;
        Self {
            target: target.clone(),
            op: workload.op.to_string(),
            read_share: (workload.op == Op::Mixed).then_some(workload.read_share.0),
            pattern: workload.pattern.to_string(),
            block_bytes: workload.block.0,
            engine: workload.engine.to_string(),
            mode: workload.mode.to_string(),
            depth: workload.depth,
            threads: workload.threads,
            data: workload.data.to_string(),
            flush: writes.then(|| workload.flush.to_string()),
            flush_with: writes.then(|| workload.flush_with.to_string()),
            allocation: allocates.then(|| workload.allocation.to_string()),
            buffer_offset_bytes: workload.buffer_offset.0,
            offset_bytes: workload.region.offset.0,
            size_bytes: workload.region.size.0,
            write_cache: workload.drive.write_cache.map(|switch| switch.to_string()),
            compression: workload.drive.compression.map(|switch| switch.to_string()),
            tape_block_bytes: target
                .tape
                .as_ref()
                .map(|_| workload.drive.tape_block.unwrap_or_default().0.0),
            unwritten_bytes: None,
        }
    }
}
