//! What a study needs of any kind of load. A new kind implements these two traits in a file or
//! folder of its own, and gets rounds, the toll, MPI and the record from `study/`.

use crate::failure::{Failure, Result};
use crate::meter::{Load, OnProgress};
use crate::plan::{Bytes, Case, Limit, Switching};
use crate::record::{Footprint, HostCounters, Role, Trial};
use crate::target::FlushScope;

/// A spec says what one trial is to do.
#[derive(Clone, Copy, Debug)]
pub struct TrialSpec {
    /// This is an index into the plan's cases.
    pub case: usize,
    pub limit: Limit,
    /// The whole case keeps this pace, on all ranks together.
    pub iops: Option<f64>,
    /// A probe switches the load on and off in this order.
    pub switching: Option<Switching>,
    /// This says whether the kernel's stacks are sampled meanwhile.
    pub is_sampled: bool,
    /// A command runs this many times in a row.
    pub runs: u32,
    pub role: Role,
}

impl TrialSpec {
    /// Only a warm-up runs for another time than its case's. A probe is part of it.
    pub fn is_warm_up(&self, case: &Case) -> bool {
        self.limit.time != case.limit.time || self.switching.is_some()
    }
}

/// Makes the load of each trial, and holds whatever outlives one.
pub trait LoadFactory {
    fn load(&mut self, spec: TrialSpec) -> Box<dyn TrialLoad + '_>;

    /// Says whether an extra trial of the case would do no harm.
    fn may_repeat(&self, case: usize) -> bool;

    /// Returns the filesystems that the case's trials flush whole, with whatever others have written there.
    fn flush_scope(&self, _case: usize) -> Option<FlushScope> {
        None
    }

    /// Says whether the case was seen to be brief, and to leave no work to the kernel or a server.
    fn is_light(&self, _case: usize) -> bool {
        false
    }

    /// Says whether the case's next trial needs a rest right before it, or a recent one will do.
    fn needs_own_rest(&self, _case: usize) -> bool {
        true
    }

    /// Returns what a case that has no targets was seen to use.
    fn footprint(&self, _case: usize) -> Option<Footprint> {
        None
    }

    /// Returns the bytes that must be written before the case can run.
    fn fill_bytes(&self, _case: usize) -> Bytes {
        Bytes(0)
    }

    /// Writes those bytes, or does whatever else must come first.
    fn fill(&mut self, _case: usize, _tick: OnProgress) -> Result<()> {
        Ok(())
    }

    /// Returns all that has been written so far, for `--max-write`.
    fn written_bytes(&self) -> Bytes {
        Bytes(0)
    }
}

/// What a study needs of a load, beyond what the meter does.
pub trait TrialLoad: Load {
    /// Does untimed work that leaves the machine at rest, such as evicting or warming a cache.
    fn prepare(&mut self, _tick: OnProgress) -> Result<()> {
        Ok(())
    }

    /// Asks for an early end, because another rank has failed.
    fn cut_short(&mut self) {}

    /// Says whether the load stopped on an error or a signal.
    fn is_cut_short(&self) -> bool {
        false
    }

    /// Adds its own counters to the meter's, and says what went wrong inside the trial.
    fn finish(
        self: Box<Self>,
        host: HostCounters,
        progress: OnProgress,
    ) -> (Trial, Option<Failure>);
}
