//! One trial: a case and a stop condition in, raw counters out.

mod command;
mod crew;
mod job;
mod ledger;
mod mishap;
mod order;
mod pace;
mod payload;
mod reel;
mod stage;
mod supply;
mod tally;
mod tour;
mod trial;
mod verify;
mod worker;

use std::collections::HashMap;

pub use command::CommandLoad;
pub use mishap::Mishap;
pub use tour::{Stamps, Stretch, Tour};
pub use trial::{Assignment, TrialLoad};

use crate::failure::Result;
use crate::meter::Tick;
use crate::plan::{Bytes, EngineKind, Plan, Workload};
use crate::sys::memory::Mapping;
use crate::target::{Clearance, WriteCache};

/// All that outlives a trial: open volumes, buffers, and where each case has got to.
pub struct Runner<'plan> {
    plan: &'plan Plan,
    stages: Vec<stage::Stage>,
    buffers: Vec<Mapping>,
    /// The drives whose cache is switched, and by target which of them is its own.
    caches: (Vec<WriteCache>, HashMap<usize, usize>),
    /// By case and thread: the requests made in the trials so far.
    issued: HashMap<(usize, usize), u64>,
    /// The latest case that wrote, and for each of its threads an order over what it wrote.
    written: Option<(usize, Vec<order::Order>)>,
    keys_made: u64,
    written_bytes: Bytes,
}

impl<'plan> Runner<'plan> {
    /// Opens every volume. `clearances` are in the order of the plan's targets.
    pub fn new(plan: &'plan Plan, clearances: &[Clearance]) -> Result<Self> {
        let stages = plan.volumes().into_iter().map(|(id, users)| {
            stage::Stage::open(id, &users, &clearances[id.target], &plan.schedule)
        });
        let switches = |target: &usize| {
            plan.real_workloads().any(|w| w.target == *target && w.drive.write_cache.is_some())
        };
        let switched: Vec<_> = (0..clearances.len()).filter(switches).collect();
        let (caches, owners) =
            WriteCache::under(switched.iter().map(|&target| &clearances[target]))?;
        Ok(Self {
            plan,
            caches: (caches, switched.into_iter().zip(owners).collect()),
            stages: stages.collect::<Result<_>>()?,
            buffers: Vec::new(),
            issued: HashMap::new(),
            written: None,
            keys_made: 0,
            written_bytes: Bytes(0),
        })
    }

    /// All that has been written so far, the filling of scratch files included.
    pub fn written_bytes(&self) -> Bytes {
        self.written_bytes
    }

    /// The bytes that must be written before `case` can run.
    pub fn fill_bytes(&self, case: usize) -> Bytes {
        let stages =
            self.plan.cases[case].workloads.iter().filter_map(|workload| self.stage_of(workload));
        Bytes(stages.map(|stage| self.stages[stage].unfilled_bytes()).sum())
    }

    /// Fills the scratch files that `case` needs filled.
    pub fn fill(&mut self, case: usize, tick: Tick) -> std::result::Result<(), Mishap> {
        for workload in &self.plan.cases[case].workloads {
            if let Some(stage) = self.stage_of(workload) {
                let key = self.fresh_key();
                self.stages[stage].fill(key, &mut self.written_bytes, tick)?;
            }
        }
        Ok(())
    }

    fn switch_write_cache(&self, workload: &Workload) -> Result<()> {
        let (caches, owners) = &self.caches;
        let wanted = workload.drive.write_cache.zip(owners.get(&workload.target));
        wanted.map_or(Ok(()), |(switch, &cache)| caches[cache].set(switch))
    }

    /// None for the null engine, which touches no volume.
    fn stage_of(&self, workload: &Workload) -> Option<usize> {
        let id = (workload.engine != EngineKind::Null).then(|| self.plan.volume_of(workload))?;
        self.stages.iter().position(|stage| stage.id == id)
    }

    fn fresh_key(&mut self) -> u64 {
        self.keys_made += 1;
        mix(mix(self.plan.schedule.seed) ^ self.keys_made)
    }
}

/// SplitMix64's step: neighbouring numbers give unrelated ones.
#[inline(always)]
const fn mix(number: u64) -> u64 {
    let mut bits = number.wrapping_add(0x9e37_79b9_7f4a_7c15);
    bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ (bits >> 31)
}
