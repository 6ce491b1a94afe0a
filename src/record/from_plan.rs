//! Restates a plan in the record's own terms.

use super::{Case, LoadKind, Settings, Status, Target, Workload};
use crate::plan::{
    self, Data, EngineKind, FileWork, Mode, Op, Pattern, Phase, Plan, RankInfo, Rate, Schedule,
    TargetKind, options,
};

impl Settings {
    pub fn with_schedule(self, schedule: &Schedule) -> Self {
        Self {
            rounds: schedule.rounds,
            warmup_seconds: schedule.warmup.as_secs_f64(),
            steady: schedule.steady,
            precision_share: schedule.precision.map(|share| share.0),
            budget_seconds: schedule.budget.as_secs_f64(),
            headroom: schedule.headroom,
            why: schedule.why,
            verify: schedule.verify,
            seed: schedule.seed,
            cpus: schedule.cpus.clone(),
            max_write_bytes: schedule.max_write.map(|cap| schedule.rank_info.total(cap).0),
            ..self
        }
    }
}

impl Case {
    /// The cases of a plan that has yet to run. `targets` are in the plan's order.
    pub fn planned(plan: &Plan, targets: &[Target]) -> Vec<Self> {
        plan.cases
            .iter()
            .map(|case| Self::restating(case, plan.schedule.rank_info, targets))
            .collect()
    }

    fn restating(case: &plan::Case, rank_info: RankInfo, targets: &[Target]) -> Self {
        let spelling = |one: &plan::Setting| (one.option.name.to_owned(), one.spelling.clone());
        let describe = |workload| Workload::planned(workload, targets);
        Self {
            label: case.label.clone(),
            load: LoadKind::of(case),
            variant: case
                .variant
                .iter()
                .map(spelling)
                .chain(case.command.iter().flat_map(|command| command.variant.clone()))
                .chain(
                    case.other_variant
                        .iter()
                        .map(|(name, value)| ((*name).to_owned(), value.clone())),
                )
                .collect(),
            status: if case.skipped.is_some() { Status::Skipped } else { Status::Partial },
            reason: case.skipped.clone(),
            workloads: case
                .workloads
                .iter()
                .map(describe)
                .chain(
                    case.file_work.iter().map(|work| Workload::of_files(work, rank_info, targets)),
                )
                .collect(),
            reads_back: case.reads_back,
            rate: (case.rate != Rate::Unlimited).then(|| case.rate.to_string()),
            trial_seconds: case.limit.time.map(|time| time.as_secs_f64()),
            trial_bytes: case.limit.bytes.map(|bytes| rank_info.total(bytes).0),
            ..Self::default()
        }
    }
}

impl Workload {
    fn of_files(work: &FileWork, rank_info: RankInfo, targets: &[Target]) -> Self {
        let FileWork { phase, shape, flush, .. } = work;
        let flush = phase.changes_tree().then(|| flush.to_string());
        Self {
            block_bytes: shape.sizes.mean_bytes().round() as u64,
            threads: shape.threads,
            flush,
            size_bytes: shape.bytes().0,
            file_count: Some(shape.files * u64::from(rank_info.ranks)),
            file_sizes: Some(shape.sizes.to_string()),
            files_per_directory: Some(shape.per_dir),
            directories: (shape.threads > 1).then(|| shape.sharing.to_string()),
            drops_caches: work.drops_caches,
            ..Self::of_phase(*phase, &targets[work.target])
        }
    }

    fn of_phase(phase: Phase, target: &Target) -> Self {
        Self {
            target: target.clone(),
            op: phase.to_string(),
            pattern: Pattern::Sequential.to_string(),
            engine: EngineKind::Sync.to_string(),
            mode: Mode::Buffered.to_string(),
            depth: 1,
            threads: 1,
            data: Data::Random.to_string(),
            ..Self::default()
        }
    }

    fn planned(workload: &plan::Workload, targets: &[Target]) -> Self {
        let target = &targets[workload.target];
        let mix = |is_used: bool, reads| {
            (is_used && workload.access.sizes.is_some()).then(|| workload.mix(reads).to_string())
        };
        let writes = workload.op.writes_data();
        let allocates = writes && target.kind == TargetKind::Directory;
        if let Some(calls) = &workload.access.file_calls {
            let (name, file_count) = (workload.name.clone(), Some(calls.paths.len() as u64));
            return Self { name, file_count, ..Self::of_phase(calls.phase, target) };
        }
        Self {
            target: target.clone(),
            op: workload.op.to_string(),
            read_share: (workload.op == Op::Mixed).then_some(workload.read_share.0),
            pattern: workload.pattern.to_string(),
            block_bytes: workload.mean_block().0,
            engine: workload.engine.to_string(),
            looping: workload.looping.map(|looping| looping.to_string()),
            mode: workload.mode.to_string(),
            depth: workload.depth,
            threads: workload.threads,
            data: workload
                .contents
                .buffer_pattern
                .as_ref()
                .map_or(workload.data.to_string(), |_| "patterned".to_owned()),
            flush: writes.then(|| workload.flush.to_string()),
            flush_with: writes.then(|| workload.flush_with.to_string()),
            allocation: allocates.then(|| workload.allocation.to_string()),
            buffer_offset_bytes: workload.buffer_offset.0,
            requested_pages: workload.pages().map(|pages| pages.to_string()),
            pages: workload.pages().map(|pages| pages.to_string()),
            offset_bytes: workload.region.offset.0,
            size_bytes: workload.size().0,
            write_cache: workload.drive.write_cache.map(|switch| switch.to_string()),
            compression: workload.drive.compression.map(|switch| switch.to_string()),
            tape_block_bytes: target
                .tape
                .as_ref()
                .map(|_| workload.drive.tape_block.unwrap_or_default().0.0),
            name: workload.name.clone(),
            read_block_mix: mix(matches!(workload.op, Op::Read | Op::Mixed), true),
            write_block_mix: mix(workload.op != Op::Read, false),
            files: workload.access.files.as_ref().map(|files| files.parts.len() as u32),
            other_targets: other_targets(workload, targets),
            think_seconds: workload.pacing.think.map(|think| think.time.as_secs_f64()),
            think_after_ios: workload.pacing.think.map(|think| think.after_ios.get()),
            delay_seconds: (!workload.pacing.delay.is_zero())
                .then_some(workload.pacing.delay.as_secs_f64()),
            paced_iops: workload.pacing.iops,
            trial_seconds: workload.pacing.limit.time.map(|time| time.as_secs_f64()),
            trial_bytes: workload.pacing.limit.bytes.map(|bytes| bytes.0),
            other_options: options::other_options(workload),
            ..Self::default()
        }
    }
}

fn other_targets(workload: &plan::Workload, targets: &[Target]) -> Vec<Target> {
    let mut distinct: Vec<&Target> = Vec::new();
    for target in workload.parts().map(|part| &targets[part.target]) {
        if distinct.iter().all(|known| known.stack != target.stack) {
            distinct.push(target);
        }
    }
    distinct.into_iter().skip(1).cloned().collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::testing::{directory, machine};
    use crate::plan::{Setting, WorkloadSpec};

    #[test]
    fn every_flag_comes_back_in_the_line_that_repeats_its_workload() {
        let base = WorkloadSpec { op: Op::Write, ..WorkloadSpec::default() };
        let (kind, tape) = (TargetKind::Directory.to_string(), Some(Default::default()));
        let targets = [Target { kind, tape, ..Target::default() }];
        for option in options::ALL.iter().filter(|one| one.help.is_some() && one.name != "rate") {
            let samples = option.words.iter().copied().chain(["2", "4k-8k", "1ms/8"]);
            let mut settings = samples.filter_map(|text| Setting::typed(option, text).ok());
            let comes_back = |setting: Setting| {
                let mut spec = base.clone().with(&setting);
                if option.name == "loop" {
                    spec.engine = EngineKind::KernelBio;
                }
                let workload = spec.resolve(0, &directory(), &machine(), &mut Vec::new());
                let line = Workload::planned(&workload, &targets).run_line(&[], false);
                let words = shlex::split(&line).unwrap();
                words
                    .windows(2)
                    .any(|two| two == [format!("--{}", option.name), setting.spelling.clone()])
            };
            assert!(settings.any(comes_back), "--{}", option.name);
        }
    }
}
