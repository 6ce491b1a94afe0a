//! One case as the user asked for it, and how its gaps are filled.

use std::time::Duration;

use crate::plan::{
    Access, Allocation, Bytes, Contents, Data, DriveSettings, Durability, EngineKind, FileRegion,
    Files, Flush, FlushWith, Limit, Loop, MachineFacts, Mode, Monitoring, Op, Pacing, Pages,
    Pattern, QueueTuning, Rate, Region, Share, SizeOrShare, TargetFacts, TargetKind,
    ToleratedErrors, Workload,
};

const LARGEST_DEFAULT_SCRATCH: Bytes = Bytes::gib(1);
/// Large enough to stream any drive, and small enough for st to move directly.
const DEFAULT_TAPE_RECORD: Bytes = Bytes::kib(256);

#[derive(Clone, Debug)]
pub struct WorkloadSpec {
    /// Indexes into the plan's targets; several run together.
    pub targets: Vec<usize>,
    pub op: Op,
    pub read_share: Share,
    pub pattern: Pattern,
    pub block: Option<Bytes>,
    pub engine: EngineKind,
    pub looping: Option<Loop>,
    /// Makes `auto` pick an engine that can queue even at depth 1, as a sweep of depths needs.
    pub must_queue: bool,
    pub mode: Option<Mode>,
    pub threads: u32,
    pub depth: u32,
    pub data: Data,
    pub rate: Rate,
    pub flush: Flush,
    pub flush_with: FlushWith,
    pub allocation: Option<Allocation>,
    pub buffer_offset: Bytes,
    pub pages: Option<Pages>,
    pub offset: Option<SizeOrShare>,
    pub size: Option<SizeOrShare>,
    pub limit: Limit,
    pub drive: DriveSettings,
    /// Whether the target lies under the one that was named, which writing here would corrupt.
    pub is_underneath: bool,
    /// Cuts a directory's region into so many scratch files.
    pub scratch_files: u32,
    /// The number of its first scratch file. Workloads with the same one share it.
    pub first_file: usize,
    /// Tells the workload from the others of its case.
    pub name: Option<String>,
    pub access: Access,
    pub pacing: Pacing,
    pub durability: Durability,
    pub queue: QueueTuning,
    pub contents: Contents,
    pub monitoring: Monitoring,
    pub tolerated_errors: ToleratedErrors,
}

impl Default for WorkloadSpec {
    fn default() -> Self {
        Self {
            targets: vec![0],
            op: Op::Read,
            read_share: Share(0.7),
            pattern: Pattern::Sequential,
            block: None,
            engine: EngineKind::Auto,
            looping: None,
            must_queue: false,
            mode: None,
            threads: 1,
            depth: 1,
            data: Data::Random,
            rate: Rate::Unlimited,
            flush: Flush::End,
            flush_with: FlushWith::Fdatasync,
            allocation: None,
            buffer_offset: Bytes(0),
            pages: None,
            offset: None,
            size: None,
            limit: Limit::of_time(Self::TRIAL_TIME),
            drive: DriveSettings::default(),
            is_underneath: false,
            scratch_files: 1,
            first_file: 0,
            name: None,
            access: Access::default(),
            pacing: Pacing::default(),
            durability: Durability::default(),
            queue: QueueTuning::default(),
            contents: Contents::default(),
            monitoring: Monitoring::default(),
            tolerated_errors: ToleratedErrors::default(),
        }
    }
}

impl WorkloadSpec {
    pub const TRIAL_TIME: Duration = Duration::from_secs(1);

    /// The workload on target `index`, which may yet prove impossible. Fallbacks go to `notes`.
    pub fn resolve(
        &self,
        index: usize,
        target: &TargetFacts,
        machine: &MachineFacts,
        notes: &mut Vec<String>,
    ) -> Workload {
        let sequential = self.pattern == Pattern::Sequential;
        let engine = self.pick_engine(target, machine, notes);
        let writes_scratch = self.op == Op::Write && target.kind == TargetKind::Directory;
        let allocation = match self.allocation {
            Some(allocation) if writes_scratch => allocation,
            None if writes_scratch && sequential => Allocation::New,
            _ => Allocation::Overwrite,
        };
        let mode = self.mode.unwrap_or_else(|| default_mode(engine, target, notes));
        // st has no switch for one drive, but copies any buffer that its adapter cannot reach.
        let forces_copy = target.kind == TargetKind::Tape && mode == Mode::Buffered;
        let workload = Workload {
            target: index,
            op: self.op,
            read_share: self.read_share,
            pattern: self.pattern,
            block: self.block(),
            engine,
            looping: engine.uses_module().then(|| self.looping.unwrap_or(Loop::Kernel)),
            mode,
            threads: self.threads,
            depth: self.depth,
            data: self.data,
            flush: self.flush,
            flush_with: self.flush_with,
            allocation,
            buffer_offset: Bytes(self.buffer_offset.0 | u64::from(forces_copy)),
            requested_pages: self.pages,
            region: self.region(target),
            drive: self.drive,
            file: self.first_file,
            name: self.name.clone(),
            access: self.access.clone(),
            pacing: self.pacing.clone(),
            durability: self.durability.clone(),
            queue: self.queue.clone(),
            contents: self.contents.clone(),
            monitoring: self.monitoring,
            tolerated_errors: self.tolerated_errors.clone(),
        };
        self.split_into_files(Workload { block: workload.largest_block(), ..workload })
    }

    fn split_into_files(&self, mut workload: Workload) -> Workload {
        if self.scratch_files > 1 {
            let size = Bytes(workload.region.size.0 / u64::from(self.scratch_files));
            let region = Region { size: size.round_down_to(workload.grain()), ..workload.region };
            let part = FileRegion { target: workload.target, region };
            let count = (self.scratch_files as usize).min(Files::MOST + 1);
            workload.access.files = Some(Files::in_turn(vec![part; count]));
        }
        if let Some(first) = workload.access.files.as_ref().and_then(|files| files.parts.first()) {
            (workload.target, workload.region) = (first.target, first.region);
        }
        workload
    }

    pub fn block(&self) -> Bytes {
        let usual = if self.pattern == Pattern::Sequential { Bytes::mib(1) } else { Bytes::kib(4) };
        let sizes = self.access.sizes.as_ref();
        let mixed = sizes.map(|sizes| sizes.read.largest().max(sizes.write.largest()));
        mixed.or(self.block).unwrap_or(usual)
    }

    /// The largest block that the engine takes on `target` at full speed, if there is a limit.
    pub fn engine_block_limit(
        &self,
        target: &TargetFacts,
        machine: &MachineFacts,
    ) -> Option<Bytes> {
        let engine = self.pick_engine(target, machine, &mut Vec::new());
        let limit = target.limit_of(engine).ok()?.filter(|limit| limit.0 > 0);
        let limit = limit.map(|limit| Bytes(1 << limit.0.ilog2()));
        limit.or((target.kind == TargetKind::Tape).then_some(DEFAULT_TAPE_RECORD))
    }

    fn pick_engine(
        &self,
        target: &TargetFacts,
        machine: &MachineFacts,
        notes: &mut Vec<String>,
    ) -> EngineKind {
        if self.engine != EngineKind::Auto {
            return self.engine;
        } else if target.kind == TargetKind::Tape {
            return EngineKind::Sync;
        }
        let passes_through =
            self.op != Op::Trim && self.mode.is_none_or(|mode| mode == Mode::Direct);
        if passes_through && let Some(own) = target.own_engine {
            return own;
        }
        // With one request at a time, a plain system call is the cheapest way in.
        if self.op == Op::Trim || (self.depth == 1 && !self.must_queue) {
            return EngineKind::Sync;
        }
        let Some(why) = machine.why_missing(EngineKind::Uring) else { return EngineKind::Uring };
        let has_aio = machine.why_missing(EngineKind::Aio).is_none();
        let fallback = if has_aio { EngineKind::Aio } else { EngineKind::Sync };
        notes.push(format!("The auto engine fell back to {fallback}: {why}."));
        fallback
    }

    fn region(&self, target: &TargetFacts) -> Region {
        let whole = match target.kind {
            TargetKind::File | TargetKind::Block | TargetKind::Tape => target.size,
            TargetKind::Null => LARGEST_DEFAULT_SCRATCH,
            TargetKind::Directory => default_scratch(target),
        };
        let unit = target.direct.as_ref().map_or(Bytes::PAGE, |rule| rule.block.max(Bytes::PAGE));
        let offset = self.offset.map_or(Bytes(0), |offset| offset.of(whole, unit));
        let size = match (self.size, target.kind) {
            (Some(size), _) => size.of(whole, unit),
            (None, TargetKind::File | TargetKind::Block) => Bytes(whole.0.saturating_sub(offset.0)),
            // A sequential trial of so many bytes would never see the rest of the file.
            (None, TargetKind::Directory) if self.pattern == Pattern::Sequential => {
                whole.min(self.limit.bytes.unwrap_or(whole))
            }
            (None, _) => whole,
        };
        Region { offset, size }
    }
}

/// A quarter of the free space at most: there may be two files, and others use the disk too.
pub fn default_scratch(directory: &TargetFacts) -> Bytes {
    LARGEST_DEFAULT_SCRATCH.min(Bytes(directory.size.0 / 4).round_down_to(Bytes::mib(1)))
}

fn default_mode(engine: EngineKind, target: &TargetFacts, notes: &mut Vec<String>) -> Mode {
    match (engine.capabilities().modes[0], &target.direct) {
        (Mode::Direct, Err(why)) => {
            notes.push(format!("The mode fell back to buffered: {why}."));
            Mode::Buffered
        }
        (Mode::Direct, _) if target.pretends_direct => {
            notes.push(format!(
                "The mode fell back to buffered: {} caches direct I/O.",
                target.name
            ));
            Mode::Buffered
        }
        (mode, _) => mode,
    }
}
