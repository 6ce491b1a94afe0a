//! What follows from the options of a job.

pub use super::options::{Directions, Distribution, Job, SyncFlag, Units};
use crate::plan::{BlockMix, Bytes, Op};

impl Job {
    /// Returns the name that the output shows. Files are named after the section instead.
    pub fn name(&self) -> &str {
        let own = self.section.own.iter().rfind(|entry| entry.option.name == "name");
        own.map_or(&self.section.name, |entry| entry.value.trim())
    }

    /// A pattern to verify is enough to ask for verification.
    pub fn verifies(&self) -> bool {
        self.verify || (self.verify_pattern.is_some() && self.section.last("verify").is_none())
    }

    /// Whether the reading back of its writes is among its requests. fio never comes to that in a
    /// timed job with a synchronous engine, unless there is a backlog.
    pub fn reads_back(&self) -> bool {
        let is_timed = self.time_based && self.runtime.is_some();
        self.verifies()
            && self.do_verify
            && !self.verify_only
            && self.directions().contains(&Op::Write)
            && self.ioengine.kind.does_io()
            && self.read_iolog.is_none()
            && (self.verify_backlog > 0 || !is_timed || !self.ioengine.kind.is_synchronous())
    }

    pub fn has_sample_logs(&self) -> bool {
        self.write_bw_log.is_some() || self.write_iops_log.is_some() || self.write_lat_log.is_some()
    }

    pub fn tolerates_errors(&self) -> bool {
        self.continue_on_error.contains(&true)
            || self.ignore_error.iter().any(|list| !list.is_empty())
    }

    /// Returns the sizes of the requests of [`Op::Read`], [`Op::Write`] or [`Op::Trim`].
    pub fn mix(&self, op: Op) -> BlockMix {
        let index = direction(op);
        let varied = self.bssplit[index].as_ref().or(self.bsrange[index].as_ref());
        varied.cloned().unwrap_or_else(|| BlockMix::only(self.bs[index]))
    }

    /// Returns the directions that the job has requests in.
    pub fn directions(&self) -> Vec<Op> {
        match self.rw.op {
            Op::Mixed if self.rwmixread.0 == 1.0 => vec![Op::Read],
            Op::Mixed if self.rwmixread.0 == 0.0 => vec![Op::Write],
            Op::Mixed => vec![Op::Read, Op::Write],
            op => vec![op],
        }
    }

    pub fn smallest_block(&self) -> Bytes {
        let sizes = self.directions().into_iter().filter_map(|op| self.mix(op).sizes().next());
        sizes.min().unwrap_or(Bytes(1))
    }
}

/// Returns the place of `op` in an option that has values for reads, writes and trims.
pub fn direction(op: Op) -> usize {
    match op {
        Op::Read => 0,
        Op::Write | Op::Mixed => 1,
        Op::Trim => 2,
    }
}
