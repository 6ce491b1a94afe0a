//! Block I/O as a load: worker threads that read and write files, disks and tapes.

mod buffers;
mod data;
mod extent_scan;
mod in_flight;
mod listener;
mod load;
mod offsets;
mod pace;
mod pool;
mod prepare;
mod queue_stats;
mod rate_sampler;
mod replay;
mod request_error;
mod steady_state;
mod thread_plan;
pub mod trace;
mod trial_setup;
mod worker;

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;
use std::time::Duration;

pub use data::run_id::Run;
pub use extent_scan::{ExtentScan, ScanExtent, Stamps};
pub use in_flight::{InFlightTable, thread_usage};
pub use listener::{Event, Listener, Sample};
use load::BlockLoad;
pub use pool::{PoolThread, WorkerPool, trial_of};
pub use prepare::file_layout::lay_out;
pub use thread_plan::{ThreadResult, TrialControl};

use crate::failure::Result;
use crate::meter::OnProgress;
use crate::plan::{Bytes, Op, Plan, TargetKind, VolumeId, Workload};
use crate::runner::{LoadFactory, TrialLoad, TrialSpec};
use crate::sys::extents;
use crate::sys::memory::Mapping;
use crate::target::{GuardedTarget, NamedFileGuard, WriteCache};

/// The state that outlives a trial: open volumes, buffers, and where each case has got to.
pub struct BlockRunner<'plan> {
    plan: &'plan Plan,
    volumes: Vec<prepare::PreparedVolume>,
    buffers: Vec<Mapping>,
    caches: HashMap<usize, WriteCache>,
    /// This holds the requests issued so far on each cursor, by case and thread.
    issued: HashMap<(usize, usize), Vec<u64>>,
    /// The latest case that wrote, and the offsets that each of its threads wrote.
    written: Option<(usize, Vec<offsets::OffsetGenerator>)>,
    keys_made: u64,
    written_bytes: Bytes,
    named_file_guard: NamedFileGuard,
    pub adjustments: HashMap<usize, Adjustment>,
    /// The listener hears of every trial for as long as it is here.
    pub listener: Option<Box<dyn Listener>>,
    /// While this is set, a trial visits these extents with one thread, in place of its own offsets.
    pub scan: Option<ExtentScan>,
    /// Each extent that the latest scan finished took this long.
    pub extent_seconds: Vec<f64>,
}

#[derive(Default)]
pub struct Adjustment {
    /// This much of each workload's delay is over already.
    pub passed_delay: Duration,
    /// Each workload's depth is lowered to the one here, if there is one.
    pub depths: Vec<u32>,
    /// Trials that give no figures cannot be too slow.
    pub waives_bounds: bool,
}

/// Filled scratch files, on their way from one runner to the next.
pub struct ScratchFiles(Vec<prepare::PreparedVolume>);

impl ScratchFiles {
    /// Returns the longest stretch of the filesystem's device that holds nothing but data of the
    /// first.
    pub fn longest_extent(&self) -> Option<Range<u64>> {
        extents::longest(self.0.first()?.volume.handle(0, false).fd())
    }
}

impl<'plan> BlockRunner<'plan> {
    /// Opens every volume. `targets` are in the order of the plan's targets.
    pub fn new(plan: &'plan Plan, targets: &[GuardedTarget]) -> Result<Self> {
        let threads = most_threads(plan);
        let volumes = plan.volumes().into_iter().map(|(id, users)| {
            let (threads, guarded) = (threads[&id.sort_key()], &targets[id.target]);
            prepare::PreparedVolume::open(id, &users, threads, guarded, &plan.schedule)
        });
        let switches = plan.io_workloads().filter(|w| w.drive.write_cache.is_some());
        let switched: BTreeSet<_> = switches.map(|workload| workload.target).collect();
        let caches = WriteCache::under(switched.iter().map(|&target| &targets[target]))?;
        Ok(Self {
            plan,
            caches: switched.into_iter().zip(caches).collect(),
            volumes: volumes.collect::<Result<_>>()?,
            buffers: Vec::new(),
            issued: HashMap::new(),
            written: None,
            // Ranks share a seed, and must not write the same data.
            keys_made: u64::from(plan.schedule.rank_info.rank) << 40,
            written_bytes: Bytes(0),
            named_file_guard: NamedFileGuard::new(plan, targets),
            adjustments: HashMap::new(),
            listener: None,
            scan: None,
            extent_seconds: Vec::new(),
        })
    }

    pub fn into_scratch_files(self) -> ScratchFiles {
        ScratchFiles(
            self.volumes.into_iter().filter(|prepared| prepared.id.scratch.is_some()).collect(),
        )
    }

    /// The files must come from a plan that did the same on them.
    pub fn reuse(&mut self, ScratchFiles(files): ScratchFiles) {
        for file in files {
            if let Some(own) = self.volumes.iter_mut().find(|own| own.id == file.id) {
                *own = file;
            }
        }
    }

    fn switch_write_cache(&self, workload: &Workload) -> Result<()> {
        let wanted = workload.drive.write_cache.zip(self.caches.get(&workload.target));
        wanted.map_or(Ok(()), |(switch, cache)| cache.set(switch))
    }

    /// Returns each part of a workload with its volume. The null engine touches none.
    fn volumes_of(&self, workload: &Workload) -> Vec<(Workload, usize)> {
        let index_of = |id: VolumeId| {
            let first =
                self.volumes.partition_point(|prepared| prepared.id.sort_key() < id.sort_key());
            (first..self.volumes.len()).find(|&index| self.volumes[index].id == id)
        };
        let parts = workload.parts().filter(|part| part.engine.does_io());
        parts.filter_map(|part| index_of(self.plan.volume_of(&part)).map(|at| (part, at))).collect()
    }

    fn fresh_key(&mut self) -> u64 {
        self.keys_made += 1;
        splitmix64(splitmix64(self.plan.schedule.seed) ^ self.keys_made)
    }
}

impl LoadFactory for BlockRunner<'_> {
    fn load(&mut self, spec: TrialSpec) -> Box<dyn TrialLoad + '_> {
        Box::new(BlockLoad::new(self, spec))
    }

    /// Another pass wears a tape, and a second trim of a file or device finds only holes.
    fn may_repeat(&self, case: usize) -> bool {
        self.plan.cases[case].workloads.iter().all(|workload| {
            match self.plan.targets[workload.target].kind {
                // The logs would hold both trials.
                _ if self.listener.is_some() => false,
                TargetKind::Tape => false,
                TargetKind::File | TargetKind::Block => workload.op != Op::Trim,
                TargetKind::Directory | TargetKind::Null => true,
            }
        })
    }

    fn written_bytes(&self) -> Bytes {
        self.written_bytes
    }

    fn fill_bytes(&self, case: usize) -> Bytes {
        let volumes = self.plan.cases[case].workloads.iter().flat_map(|one| self.volumes_of(one));
        Bytes(volumes.map(|(_, index)| self.volumes[index].unfilled_bytes()).sum())
    }

    fn fill(&mut self, case: usize, progress: OnProgress) -> Result<()> {
        for workload in &self.plan.cases[case].workloads {
            for (_, index) in self.volumes_of(workload) {
                let key = self.fresh_key();
                self.volumes[index].fill(key, &mut self.written_bytes, progress)?;
            }
        }
        Ok(())
    }
}

/// Returns the most threads that any case has at work on each volume.
fn most_threads(plan: &Plan) -> HashMap<(usize, usize), u32> {
    let mut most = HashMap::new();
    for (_, case) in plan.runnable() {
        let mut own = HashMap::new();
        for part in case.workloads.iter().flat_map(Workload::parts) {
            let place = plan.volume_of(&part).sort_key();
            let threads = own.entry(place).or_insert(0);
            *threads += part.threads;
            let most = most.entry(place).or_insert(0);
            *most = u32::max(*most, *threads);
        }
    }
    most
}

/// SplitMix64's step: neighbouring numbers give unrelated ones.
#[inline(always)]
const fn splitmix64(number: u64) -> u64 {
    let mut bits = number.wrapping_add(0x9e37_79b9_7f4a_7c15);
    bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ (bits >> 31)
}
