//! Turns a trial's spec into a job for each thread.

use std::sync::Arc;
use std::time::Duration;

use super::data::generation_map::{Before, Checked, GenerationMap};
use super::job::{Job, JobFile};
use super::offsets::{OffsetGenerator, ThreadIndex};
use super::pace::Pace;
use super::{BlockRunner, mix};
use crate::plan::{Allocation, Bytes, Mode, Op, Pattern, Rate, Speed, TargetKind, Workload};
use crate::runner::TrialSpec;

/// One of several threads.
#[derive(Clone, Copy)]
struct ThreadPosition {
    number: u64,
    among: u64,
}

impl BlockRunner<'_> {
    pub fn jobs_for_trial(&mut self, trial_spec: TrialSpec) -> Vec<Job> {
        let (plan, mut jobs) = (self.plan, Vec::new());
        let case = &plan.cases[trial_spec.case];
        let rank_info = plan.schedule.rank_info;
        let threads_before = rank_info.on_host as usize * case.threads() as usize;
        let mut handles_taken = vec![0; self.volumes.len()];
        for workload in &case.workloads {
            let mut makes_a_whole_pass = true;
            for thread in 0..workload.threads.into() {
                let in_workload = ThreadPosition { number: thread, among: workload.threads.into() };
                let in_case = ThreadPosition { number: jobs.len() as u64, among: case.threads() };
                let in_job = ThreadPosition {
                    number: in_case.number * u64::from(rank_info.ranks) + u64::from(rank_info.rank),
                    among: in_case.among * u64::from(rank_info.ranks),
                };
                let key = self.fresh_key();
                let limits = [
                    workload.pacing.limit.bytes.map(|bytes| in_workload.share(bytes, workload)),
                    trial_spec.limit.bytes.map(|bytes| in_case.share(bytes, workload)),
                ];
                let limit = limits.into_iter().flatten().min();
                let offsets = self.offsets(trial_spec, workload, [in_workload, in_case], key);
                let time = trial_spec.limit.time.or(workload.pacing.limit.time);
                let pass = in_workload.share(workload.region.size, workload);
                makes_a_whole_pass &= time.is_none() && offsets.is_even() && limit >= Some(pass);
                // Jobs with a rate each round their last request differently, or the errors
                // would add up.
                let own_pace = workload.pacing.iops.map(|iops| {
                    let least_share = (in_case.number as f64 + 0.5) / in_case.among as f64;
                    in_workload.pace(
                        iops,
                        workload.pacing.paces_bytes.then_some(workload),
                        time,
                        least_share,
                    )
                });
                let in_bytes = matches!(case.rate, Rate::Fixed(Speed::BytesPerSecond(_)));
                let shared_pace = trial_spec
                    .iops
                    .map(|iops| in_job.pace(iops, in_bytes.then_some(workload), time, 0.5));
                let pinned = plan.schedule.cpus.iter().cycle().nth(threads_before + jobs.len());
                jobs.push(Job {
                    workload: workload.clone(),
                    files: self.files(trial_spec.case, workload, key, &mut handles_taken),
                    offsets: offsets.limited(limit),
                    time,
                    pace: own_pace.or(shared_pace),
                    key,
                    cpus: pinned.map_or_else(|| workload.queue.cpus.clone(), |&cpu| vec![cpu]),
                    scan: None,
                });
            }
            if makes_a_whole_pass {
                self.note_whole_pass(workload);
            }
        }
        jobs
    }

    /// Lets a later check know where only this run's data may be.
    fn note_whole_pass(&self, workload: &Workload) {
        let writes_each_block = workload.op == Op::Write
            && matches!(workload.pattern, Pattern::Sequential | Pattern::Random)
            && workload.grain() == workload.largest_block()
            && self.plan.targets[workload.target].kind != TargetKind::Tape;
        for (part, prepared) in self.volumes_of(workload) {
            if let Some(generation_map) = &self.volumes[prepared].generation_map
                && writes_each_block
                && part.region == workload.region
            {
                let start = part.region.offset.0;
                generation_map
                    .will_overwrite(start..start + part.region.size.round_down_to(part.grain()).0);
            }
        }
    }

    fn files(
        &mut self,
        case: usize,
        workload: &Workload,
        key: u64,
        handles_taken: &mut [usize],
    ) -> Vec<JobFile> {
        let volumes = self.volumes_of(workload);
        if volumes.is_empty() {
            let unrecorded = |part: Workload| {
                let nothing = part.region.offset.0..part.region.offset.0;
                let generation_map =
                    || GenerationMap::new("", (key, 1), nothing, part.block.0, Before::Unknown);
                let verifies = self.plan.schedule.verify && !part.contents.unverified;
                JobFile {
                    generation_map: verifies.then(generation_map).map(Arc::new),
                    ..JobFile::default()
                }
            };
            return workload.parts().map(unrecorded).collect();
        }
        let file = |(_, index): (_, usize)| {
            let prepared = &mut self.volumes[index];
            let handle =
                prepared.volume.handle(handles_taken[index], workload.mode == Mode::Direct);
            handles_taken[index] += 1;
            if !handle.is_tape {
                handle.expect(workload.hint());
            }
            let (name, generation_map) =
                (prepared.volume.name.clone(), prepared.generation_map.clone());
            let checked = if generation_map.is_some() {
                prepared.verified.for_case(case)
            } else {
                Checked::default()
            };
            JobFile { handle: Some(handle.clone()), name, generation_map, checked }
        };
        volumes.into_iter().map(file).collect()
    }

    fn offsets(
        &self,
        trial_spec: TrialSpec,
        workload: &Workload,
        places: [ThreadPosition; 2],
        key: u64,
    ) -> OffsetGenerator {
        let index = trial_spec.case;
        let (case, schedule) = (&self.plan.cases[index], &self.plan.schedule);
        let [ThreadPosition { number: thread, among: threads }, in_case] = places;
        let worker = in_case.number as usize;
        let written = self.written.as_ref().filter(|(writer, _)| Some(*writer) == case.reads_back);
        if let Some((_, offset_generators)) = written {
            return offset_generators[worker].clone();
        }
        let seed = workload.access.seed;
        let shared_key = seed.unwrap_or(schedule.seed);
        let thread_index =
            ThreadIndex { thread, threads, is_exclusive: schedule.verify, shared_key };
        // A warm-up in the same order would leave the trial's own blocks in every cache.
        let seed = seed.filter(|_| !trial_spec.is_warm_up(case));
        let offsets = OffsetGenerator::new(
            workload,
            thread_index,
            seed.map_or(key, |seed| mix(mix(seed) ^ thread)),
        );
        // Timed trials carry on from each other, or a drive's cache would serve all but the first.
        let resumes = case.limit.time.or(workload.pacing.limit.time).is_some()
            && workload.allocation == Allocation::Overwrite
            && self.plan.targets[workload.target].kind != TargetKind::Tape;
        let taken = self.taken.get(&(index, worker)).filter(|_| resumes);
        offsets.resumed(taken.map_or(&[], Vec::as_slice))
    }
}

impl ThreadPosition {
    /// In whole requests, as far as their sizes allow.
    fn share(self, bytes: Bytes, workload: &Workload) -> Bytes {
        let grain = workload.grain();
        let grains = bytes.0 / grain.0;
        Bytes((grains / self.among + u64::from(self.number < grains % self.among)) * grain.0)
    }

    /// Given a workload, the pace holds its bytes rather than its requests.
    fn pace(
        self,
        iops: f64,
        bytes_of: Option<&Workload>,
        time: Option<Duration>,
        least_share: f64,
    ) -> Pace {
        let pace = Pace::new(iops, self.number, self.among);
        let pace = bytes_of.map_or(pace, |workload| pace.in_bytes(workload));
        time.map_or(pace, |time| pace.ending_after(time, least_share))
    }
}
