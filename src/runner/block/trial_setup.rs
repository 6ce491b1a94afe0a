//! Turns a trial's spec into a plan for each thread.

use std::sync::Arc;

use super::data::generation_map::{GenerationMap, Initial};
use super::extent_scan::{ExtentScan, ScanExtent, Stamps};
use super::offsets::{OffsetGenerator, ThreadIndex};
use super::pace::Pace;
use super::prepare::PreparedVolume;
use super::replay::Replay;
use super::thread_plan::{ThreadFile, ThreadPlan};
use super::{BlockRunner, splitmix64};
use crate::failure::Result;
use crate::plan::{
    Allocation, Bytes, EngineKind, Mode, Op, Pattern, Rate, Speed, TargetKind, Workload,
};
use crate::runner::TrialSpec;
use crate::target::Volume;

#[derive(Clone, Copy)]
struct ThreadPosition {
    index: u64,
    count: u64,
}

impl BlockRunner<'_> {
    pub fn plan_threads(&mut self, spec: TrialSpec) -> Result<Vec<ThreadPlan>> {
        let plan = self.plan;
        let mut threads = Vec::new();
        let case = &plan.cases[spec.case];
        let rank_info = plan.schedule.rank_info;
        let threads_before = rank_info.on_host as usize * case.threads() as usize;
        let mut handles_taken = vec![0; self.volumes.len()];
        for (index, planned) in case.workloads.iter().enumerate() {
            let workload = &self.adjusted(spec, index, planned);
            let mut makes_a_whole_pass = true;
            for thread in 0..workload.threads.into() {
                let in_workload = ThreadPosition { index: thread, count: workload.threads.into() };
                let in_case = ThreadPosition { index: threads.len() as u64, count: case.threads() };
                let across_ranks = ThreadPosition {
                    index: in_case.index * u64::from(rank_info.ranks) + u64::from(rank_info.rank),
                    count: in_case.count * u64::from(rank_info.ranks),
                };
                let key = self.fresh_key();
                let limits = [
                    workload.pacing.limit.bytes.map(|bytes| in_workload.share(bytes, workload)),
                    spec.limit.bytes.map(|bytes| in_case.share(bytes, workload)),
                ];
                let limit = limits.into_iter().flatten().min();
                let offsets = self.offsets(spec, workload, in_workload, threads.len(), key);
                let time = spec.limit.time.or(workload.pacing.limit.time);
                let pass = in_workload.share(workload.region.size, workload);
                makes_a_whole_pass &= time.is_none()
                    && offsets.is_fixed_size()
                    && workload.access.trace.is_none()
                    && limit >= Some(pass);
                let pace = |place: ThreadPosition, iops, in_bytes, min_share| {
                    let pace = Pace::new(iops, place.index, place.count);
                    let pace = if in_bytes { pace.in_bytes(workload) } else { pace };
                    time.map_or(pace, |time| pace.ending_after(time, min_share))
                };
                let pace = if let Some(iops) = workload.pacing.iops {
                    // Jobs with a rate each round their last request differently, or the errors
                    // would add up.
                    let min_share = (in_case.index as f64 + 0.5) / in_case.count as f64;
                    Some(pace(in_workload, iops, workload.pacing.paces_bytes, min_share))
                } else {
                    let in_bytes = matches!(case.rate, Rate::Fixed(Speed::BytesPerSecond(_)));
                    spec.iops.map(|iops| pace(across_ranks, iops, in_bytes, 0.5))
                };
                let pinned = plan.schedule.cpus.iter().cycle().nth(threads_before + threads.len());
                threads.push(ThreadPlan {
                    workload: workload.clone(),
                    files: self.files(spec.case, workload, key, &mut handles_taken),
                    offsets: offsets.limited(limit),
                    time,
                    pace,
                    switching: spec.switching,
                    key,
                    cpus: pinned.map_or_else(|| workload.queue.cpus.clone(), |&cpu| vec![cpu]),
                    scan: None,
                    replay: Replay::open(workload)?,
                    named_files: None,
                    events: None,
                });
            }
            if makes_a_whole_pass {
                self.note_whole_pass(workload);
            }
        }
        Ok(threads)
    }

    fn adjusted(&self, spec: TrialSpec, index: usize, planned: &Workload) -> Workload {
        let mut workload = planned.clone();
        let Some(adjustment) = self.adjustments.get(&spec.case) else { return workload };
        workload.pacing.delay = workload.pacing.delay.saturating_sub(adjustment.passed_delay);
        workload.pacing.bounds = workload.pacing.bounds.filter(|_| !adjustment.waives_bounds);
        workload.depth =
            adjustment.depths.get(index).map_or(workload.depth, |depth| workload.depth.min(*depth));
        workload
    }

    /// Lets a later check know where only this run's data may be.
    fn note_whole_pass(&self, workload: &Workload) {
        let writes_each_block = workload.op == Op::Write
            && matches!(workload.pattern, Pattern::Sequential | Pattern::Random)
            && workload.grain() == workload.largest_block()
            && self.plan.targets[workload.target].kind != TargetKind::Tape;
        for (part, index) in self.volumes_of(workload) {
            if let Some(generation_map) = &self.volumes[index].generation_map
                && writes_each_block
                && part.region == workload.region
            {
                let start = part.region.offset.0;
                let length = part.region.size.round_down_to(part.grain()).0;
                generation_map.will_overwrite(start..start + length);
            }
        }
    }

    fn files(
        &mut self,
        case: usize,
        workload: &Workload,
        key: u64,
        handles_taken: &mut [usize],
    ) -> Vec<ThreadFile> {
        let volumes = self.volumes_of(workload);
        if volumes.is_empty() {
            let null_file = |part: Workload| {
                let mut file = ThreadFile::default();
                if self.plan.schedule.verify && !part.contents.unverified {
                    let written = part.region.offset.0..part.region.offset.0;
                    let map =
                        GenerationMap::new("", key, 1, written, part.block.0, Initial::Unknown);
                    file.generation_map = Some(Arc::new(map));
                }
                file
            };
            return workload.parts().map(null_file).collect();
        }
        let file = |(_, index): (_, usize)| {
            let PreparedVolume { volume, generation_map, verified, .. } = &mut self.volumes[index];
            let handle = volume.handle(handles_taken[index], workload.mode == Mode::Direct);
            handles_taken[index] += 1;
            if !handle.is_tape {
                handle.advise(workload.hint());
            }
            ThreadFile {
                handle: Some(handle.clone()),
                name: volume.name.clone(),
                generation_map: generation_map.clone(),
                checked: generation_map
                    .as_ref()
                    .map(|_| verified.for_case(case))
                    .unwrap_or_default(),
            }
        };
        volumes.into_iter().map(file).collect()
    }

    fn offsets(
        &self,
        spec: TrialSpec,
        workload: &Workload,
        in_workload: ThreadPosition,
        worker: usize,
        key: u64,
    ) -> OffsetGenerator {
        let (case, schedule) = (&self.plan.cases[spec.case], &self.plan.schedule);
        let ThreadPosition { index: thread, count: threads } = in_workload;
        let written = self.written.as_ref().filter(|(writer, _)| Some(*writer) == case.reads_back);
        if let Some((_, offset_generators)) = written {
            return offset_generators[worker].clone();
        }
        let seed = workload.access.seed;
        let shared_key = seed.unwrap_or(schedule.seed);
        let thread_index =
            ThreadIndex { thread, threads, is_exclusive: schedule.verify, shared_key };
        let key = match seed {
            // A warm-up in the same order would leave the trial's own blocks in every cache.
            Some(seed) if !spec.is_warm_up(case) => splitmix64(splitmix64(seed) ^ thread),
            _ => key,
        };
        let offsets = OffsetGenerator::new(workload, thread_index, key);
        // Timed trials carry on from each other, or a drive's cache would serve all but the first.
        let resumes = case.limit.time.or(workload.pacing.limit.time).is_some()
            && workload.allocation == Allocation::Overwrite
            && self.plan.targets[workload.target].kind != TargetKind::Tape;
        match self.issued.get(&(spec.case, worker)) {
            Some(issued) if resumes => offsets.resumed(issued),
            _ => offsets,
        }
    }
}

impl ThreadPosition {
    /// Returns this thread's share of `bytes`, in whole requests as far as their sizes allow.
    fn share(self, bytes: Bytes, workload: &Workload) -> Bytes {
        let grain = workload.grain();
        let grains = bytes.0 / grain.0;
        Bytes((grains / self.count + u64::from(self.index < grains % self.count)) * grain.0)
    }
}

impl ThreadPlan {
    /// Makes the thread scan extents of its one file, `volume`.
    pub fn scan(&mut self, scan: ExtentScan, volume: &Volume) {
        let workload = &mut self.workload;
        if scan.one_by_one {
            let longest = scan.extents.iter().map(ScanExtent::bytes).max().unwrap_or(0);
            workload.depth = 1;
            workload.block = workload.block.min(Bytes(longest));
            let mut ranges = scan.extents.iter().flat_map(|one| [&one.lead_in, &one.timed]);
            if workload.mode != Mode::Direct && ranges.all(|range| volume.takes_direct(range)) {
                (workload.engine, workload.mode) = (EngineKind::Sync, Mode::Direct);
                workload.buffer_offset = Bytes(0);
                self.files[0].handle = Some(volume.handle(0, true).clone());
            }
        }
        self.files[0].generation_map = scan.stamps.map(|stamps| {
            let Stamps { seed, run, .. } = stamps;
            let initial = match stamps {
                Stamps { only_misplaced: true, .. } => Initial::PartlyThisRun,
                Stamps { reads_back: true, .. } => Initial::ThisRun,
                _ => Initial::EarlierRun(seed),
            };
            let seed = seed.unwrap_or(0);
            let map =
                GenerationMap::new(&volume.name, seed, run.id, 0..0, workload.block.0, initial);
            map.will_overwrite(run.overwrites.0..run.overwrites.1);
            Arc::new(map)
        });
        self.time = None;
        self.scan = Some(scan);
    }
}
