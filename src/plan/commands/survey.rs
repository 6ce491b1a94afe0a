//! The standard overview: its rows, and how they shrink to suit slow media.

use std::time::Duration;

use itertools::Itertools;

use super::matrix::{CaseSpec, assemble};
use crate::failure::{Failure, Result};
use crate::plan::workload::spec::default_scratch;
use crate::plan::{
    Allocation, Bytes, Data, Flush, Limit, MachineFacts, Mode, Op, Pages, Pattern, Plan, Schedule,
    Setting, Share, SizeOrShare, TargetFacts, TargetKind, WorkloadSpec,
};

/// Rounds stop early rather than run past this.
const DURATION: Duration = Duration::from_secs(23);
/// A capped volume takes this much longer, as its credit must be used up before each trial.
pub const CAPPED_EXTENSION: Duration = Duration::from_secs(4);
/// Trials of a length that the user chose may run for this long in all.
const LONGEST_DURATION: Duration = Duration::from_secs(45);
pub const ROUNDS: u32 = 16;
pub const MIN_ROUNDS: u32 = 2;
/// A row whose rate and CPU are known this well leaves its time to the others.
pub const ENOUGH_PRECISION: Share = Share(0.03);
/// A machine's speed wanders, so many short trials give a tighter interval than a few long ones.
const SHORT_TRIAL_TIME: Duration = Duration::from_millis(125);
pub const TRIAL_TIME: Duration = Duration::from_millis(500);
/// A trial on slow media is lengthened to move about this much, so that its first seek hardly counts.
const TRIAL_BYTES: Bytes = Bytes::mib(24);
/// Trials last this long at most, and on a target that is only read, whose speed is unknown.
const SLOW_TRIAL_TIME: Duration = Duration::from_millis(300);
/// A drive takes seconds to get up to speed.
pub const TAPE_TRIAL_TIME: Duration = Duration::from_secs(6);
pub const WARMUP: Duration = Duration::from_millis(100);
pub const MAX_WRITE: Bytes = Bytes::gib(8);

/// Filling the scratch file should take no longer than this.
const FILL_TIME: Duration = Duration::from_secs(3);
/// The pilot ends at the first of these. They outlast a burst on any volume that is slow to fill.
const PILOT: (Duration, Bytes) = (Duration::from_secs(2), Bytes::mib(512));
const BRIEF_PILOT: (Duration, Bytes) = (Duration::from_millis(300), Bytes::mib(64));
const SMALLEST_SCRATCH: Bytes = Bytes::mib(4);
const LARGEST_BLOCK: Bytes = Bytes::mib(1);
/// The fio job by which etcd's users judge a disk appends records of this size to its log.
const LOG_RECORD: Bytes = Bytes(2300);
const LOG_SIZE: Bytes = Bytes::mib(22);

#[derive(Clone, Debug)]
pub struct Survey {
    pub target: TargetFacts,
    /// This says whether the user gave up what a file or device holds.
    pub may_destroy: bool,
    pub offset: Option<SizeOrShare>,
    pub size: Option<SizeOrShare>,
    /// Without this, the length of a trial suits the medium.
    pub trial_time: Option<Duration>,
    pub schedule: Schedule,
}

impl Survey {
    pub fn writes(&self) -> bool {
        let allowed = self.may_destroy || self.target.kind == TargetKind::Directory;
        allowed && self.schedule.max_write != Some(Bytes(0))
    }

    /// `write_bytes_per_second` is what the pilot found, if one ran.
    fn trial_time(&self, write_bytes_per_second: Option<f64>) -> Duration {
        let seconds = write_bytes_per_second.map_or(f64::MAX, |rate| TRIAL_BYTES.0 as f64 / rate);
        let usual = Duration::from_secs_f64(seconds.min(SLOW_TRIAL_TIME.as_secs_f64()));
        self.trial_time.unwrap_or(usual.max(SHORT_TRIAL_TIME))
    }

    pub fn duration(&self) -> Duration {
        if self.trial_time.is_some() { LONGEST_DURATION } else { DURATION }
    }

    /// Says whether the user asked for less than it takes to wait out a burst.
    pub fn is_brief(&self) -> bool {
        self.schedule.warmup.is_zero()
            || self.trial_time.is_some_and(|time| time < SHORT_TRIAL_TIME)
    }

    fn pilot_limits(&self) -> (Duration, Bytes) {
        if self.is_brief() { BRIEF_PILOT } else { PILOT }
    }

    pub fn pilot(&self, machine: &MachineFacts) -> Option<Plan> {
        let limit = Limit::of_time(self.pilot_limits().0).at_most(self.pilot_bytes()?);
        let case_spec = CaseSpec::of_pilot(self.spec(None, TRIAL_TIME), &self.target, limit);
        let once = Schedule { rounds: 1, warmup: Duration::ZERO, ..self.schedule.clone() };
        let schedule = Schedule { headroom: false, why: false, ..once };
        assemble(vec![case_spec], vec![self.target.clone()], machine, schedule).ok()
    }

    /// A cap too small to spare a block for the pilot also leaves nothing for it to shrink.
    fn pilot_bytes(&self) -> Option<Bytes> {
        let bytes = Bytes(self.write_cap().0 / 16).min(self.pilot_limits().1);
        (self.writes() && !self.is_of_tape() && bytes >= LARGEST_BLOCK).then_some(bytes)
    }

    pub fn plan(
        &self,
        machine: &MachineFacts,
        write_bytes_per_second: Option<f64>,
    ) -> Result<Plan> {
        if self.target.kind == TargetKind::Directory && !self.writes() {
            return Err(Failure::usage(
                "--max-write 0 makes the survey read-only, but a directory needs a scratch file",
                "name an existing file or a device",
            ));
        }
        let written_in = |time: Duration| {
            write_bytes_per_second.map(|rate| Bytes((rate * time.as_secs_f64()) as u64))
        };
        let trial_time = self.trial_time(write_bytes_per_second);
        let base = self.spec(written_in(FILL_TIME), trial_time);
        // The page cache takes data far faster than the medium, and the flush waits for it all.
        let most_dirty = written_in(trial_time).map(|bytes| bytes.max(LARGEST_BLOCK));

        let rows = rows(&base, self.commits(&base)).into_iter();
        let rows = rows.filter(|(.., spec)| self.writes() || spec.op == Op::Read);
        let cases = rows.enumerate().map(|(chain, (label, variant, mut spec))| {
            let buffered = spec.mode == Some(Mode::Buffered) || self.target.direct.is_err();
            if let (Op::Write, true, Some(most)) = (spec.op, buffered, most_dirty) {
                spec.limit = spec.limit.at_most(most);
            }
            CaseSpec { label: Some(label.to_owned()), variant, chain, spec }
        });
        // The rows share what the pilot leaves of the cap, in as many rounds as that allows.
        let max_write = Bytes(self.write_cap().0 - self.pilot_bytes().unwrap_or_default().0);
        let rounds = self.schedule.rounds.min(self.affordable_rounds(max_write, &base)?);
        let schedule = Schedule { max_write: Some(max_write), rounds, ..self.schedule.clone() };
        let cases = if self.is_of_tape() { self.tape_cases(&base) } else { cases.collect() };
        // The rows are about the ordinary ways in, however the disk was named.
        let target = TargetFacts { own_engine: None, ..self.target.clone() };
        let plan = assemble(cases, vec![target], machine, schedule)?;
        Ok(Plan { schedule: Schedule { rounds, ..self.schedule.clone() }, ..plan })
    }

    /// etcd's job appends through the page cache to a preallocated log. Nothing can be appended to
    /// a user's file or device, so that gets direct overwrites.
    fn commits(&self, base: &WorkloadSpec) -> WorkloadSpec {
        let mut spec = WorkloadSpec { op: Op::Write, flush: Flush::Every(1), ..base.clone() };
        let Some(scratch) = self.scratch_bytes(base) else {
            return WorkloadSpec { pattern: Pattern::Random, ..spec };
        };
        // Only whole sectors can be verified.
        let block = if self.schedule.verify { Bytes::PAGE } else { LOG_RECORD };
        let size = LOG_SIZE.min(Bytes(scratch.0 / 4)).max(Bytes::PAGE);
        spec.durability.preallocation_is_optional = true;
        WorkloadSpec {
            block: Some(block),
            mode: Some(Mode::Buffered),
            allocation: Some(Allocation::Prealloc),
            size: Some(SizeOrShare::Bytes(size)),
            // A second pass would overwrite.
            limit: spec.limit.at_most(size),
            ..spec
        }
    }

    fn scratch_bytes(&self, base: &WorkloadSpec) -> Option<Bytes> {
        let size = base.size.filter(|_| self.target.kind == TargetKind::Directory)?;
        Some(size.of(default_scratch(&self.target), Bytes::PAGE))
    }

    /// Each of the four rows that write needs a block for every trial.
    fn affordable_rounds(&self, max_write: Bytes, base: &WorkloadSpec) -> Result<u32> {
        if !self.writes() {
            return Ok(u32::MAX);
        }
        let fill = self.scratch_bytes(base).unwrap_or_default();
        let trials = max_write.0.saturating_sub(fill.0) / (4 * LARGEST_BLOCK.0);
        let rounds = trials.saturating_sub((!self.schedule.warmup.is_zero()).into());
        let rounds =
            rounds / (1 + u64::from(self.schedule.headroom) + u64::from(self.schedule.why));
        let cause =
            format!("--max-write {} is too little for a survey that writes", self.write_cap());
        let cure = "allow 16m more than any --size, or survey an existing file with --max-write 0";
        Some(rounds.min(u32::MAX.into()) as u32)
            .filter(|rounds| *rounds > 0)
            .ok_or(self.schedule.rank_info.explain_share(Failure::usage(cause, cure)))
    }

    fn is_of_tape(&self) -> bool {
        self.target.kind == TargetKind::Tape
    }

    /// Each write is read back. Zeros beside random data show what the drive's compression does.
    fn tape_cases(&self, base: &WorkloadSpec) -> Vec<CaseSpec> {
        let mut kinds = vec![(Mode::Direct, Data::Random), (Mode::Buffered, Data::Random)];
        kinds.extend(self.writes().then_some((Mode::Direct, Data::Zeros)));
        let ops = if self.writes() { &[Op::Write, Op::Read][..] } else { &[Op::Read] };
        let mut cases = Vec::new();
        for (chain, (mode, data)) in kinds.into_iter().enumerate() {
            for &op in ops {
                let zeros = if data == Data::Zeros { " zeros" } else { "" };
                let variant = vec![
                    Setting::new("mode", mode),
                    Setting::new("data", data),
                    Setting::new("op", op),
                ];
                let spec = variant.iter().fold(base.clone(), WorkloadSpec::with);
                cases.push(CaseSpec {
                    label: Some(format!("{op} {mode}{zeros}")),
                    variant,
                    chain,
                    spec,
                });
            }
        }
        cases
    }

    fn write_cap(&self) -> Bytes {
        self.schedule.max_write.unwrap_or(MAX_WRITE)
    }

    fn spec(&self, fillable: Option<Bytes>, trial_time: Duration) -> WorkloadSpec {
        let scratch = (self.target.kind == TargetKind::Directory).then(|| {
            let affordable = Bytes(self.write_cap().0 / 8).max(LARGEST_BLOCK);
            let size = default_scratch(&self.target).min(affordable);
            let size = fillable.map_or(size, |bytes| size.min(bytes.max(SMALLEST_SCRATCH)));
            SizeOrShare::Bytes(size.round_down_to(LARGEST_BLOCK).max(LARGEST_BLOCK))
        });
        let limit = Limit::of_time(trial_time);
        WorkloadSpec {
            offset: self.offset,
            size: self.size.or(scratch),
            limit,
            ..WorkloadSpec::default()
        }
    }
}

/// Plans reads of a small scratch file in each directory of `plan` that are likely to reach a cap:
/// first one on requests, then one on bytes. The plan may have shared out all of `--max-write`.
pub fn cap_readers(plan: &Plan, machine: &MachineFacts) -> Option<Plan> {
    let size = Some(SizeOrShare::Bytes(SMALLEST_SCRATCH));
    let base = WorkloadSpec { size, limit: Limit::of_time(TRIAL_TIME), ..WorkloadSpec::default() };
    let reads = [WorkloadSpec { pattern: Pattern::Random, depth: 32, ..base.clone() }, base];
    let on_each = (0..plan.targets.len()).cartesian_product(reads);
    let cases = on_each.enumerate().map(|(chain, (target, spec))| CaseSpec {
        label: Some(format!("reads of {}", plan.targets[target].name)),
        variant: Vec::new(),
        chain,
        spec: WorkloadSpec { targets: vec![target], ..spec },
    });
    let schedule = Schedule { why: false, verify: false, ..plan.schedule.clone() };
    let readers = assemble(cases.collect(), plan.targets.clone(), machine, schedule);
    readers.ok().filter(|_| plan.schedule.max_write.is_none())
}

/// Returns each row's label, the settings by which it is compared, and its spec.
fn rows(
    base: &WorkloadSpec,
    commits: WorkloadSpec,
) -> Vec<(&'static str, Vec<Setting>, WorkloadSpec)> {
    let sequential = |label, op, mode| {
        let spec = WorkloadSpec { op, mode: Some(mode), ..base.clone() };
        (label, vec![Setting::new("mode", mode), Setting::new("op", op)], spec)
    };
    let random = |label, op, depth| {
        (label, Vec::new(), WorkloadSpec { op, pattern: Pattern::Random, depth, ..base.clone() })
    };
    // Most programs have no huge pages, and direct I/O gains most from them.
    let (label, mut variant, spec) = sequential("direct, huge pages", Op::Read, Mode::Direct);
    variant.push(Setting::new("pages", Pages::Huge));
    let huge_pages = (label, variant, WorkloadSpec { pages: Some(Pages::Huge), ..spec });
    vec![
        sequential("seq read direct", Op::Read, Mode::Direct),
        sequential("seq read buffered", Op::Read, Mode::Buffered),
        sequential("seq write direct", Op::Write, Mode::Direct),
        sequential("seq write buffered", Op::Write, Mode::Buffered),
        random("4k read depth 1", Op::Read, 1),
        random("4k read depth 32", Op::Read, 32),
        random("4k write", Op::Write, 1),
        ("write + flush", Vec::new(), commits),
        huge_pages,
    ]
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::testing::{device, directory, machine, schedule};

    fn survey(target: TargetFacts) -> Survey {
        let schedule = Schedule { rounds: ROUNDS, max_write: Some(MAX_WRITE), ..schedule() };
        let trial_time = None;
        Survey { target, may_destroy: false, offset: None, size: None, trial_time, schedule }
    }

    #[test]
    fn slow_media_get_a_small_file_and_little_dirty_data() {
        let plan = survey(directory()).plan(&machine(), Some(Bytes::mib(8).0 as f64)).unwrap();
        assert_eq!(plan.fill_bytes(), Bytes::mib(24));
        assert_eq!(plan.cases[3].limit.bytes, Some(Bytes(Bytes::mib(24).0 / 10)));
        let plan = survey(directory()).plan(&machine(), Some(3e9)).unwrap();
        assert_eq!(plan.fill_bytes(), Bytes::gib(1));
        assert_eq!(plan.cases[0].limit.time, Some(SHORT_TRIAL_TIME));
    }

    #[test]
    fn a_device_gets_only_reads() {
        let plan = survey(device()).plan(&machine(), None).unwrap();
        let ops: Vec<_> = plan.io_workloads().map(|workload| workload.op).collect();
        assert_eq!(ops, [Op::Read; 5]);
    }
}
