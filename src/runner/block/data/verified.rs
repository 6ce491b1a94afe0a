//! What verification has checked of one volume, over all the trials so far.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use super::coverage::Coverage;
use super::generation_map::Checked;
use super::run_id::RunsSeen;
use crate::plan::Bytes;

pub struct Verified {
    /// A tape has no size, and so no range.
    range: Option<Range<u64>>,
    block: Bytes,
    by_case: HashMap<usize, Arc<Coverage>>,
    by_any_case: Option<Coverage>,
    /// The distinct bytes that any case has checked.
    pub bytes: u64,
    pub runs: RunsSeen,
}

impl Verified {
    /// No request starts or ends inside a `block`.
    pub fn new(range: Option<Range<u64>>, block: Bytes) -> Self {
        let runs = RunsSeen::default();
        Self { range, block, by_case: HashMap::new(), by_any_case: None, bytes: 0, runs }
    }

    pub fn for_case(&mut self, case: usize) -> Checked {
        let coverage = self.range.as_ref().map(|range| {
            let new = || Arc::new(Coverage::new(range.clone(), self.block.0));
            Arc::clone(self.by_case.entry(case).or_insert_with(new))
        });
        Checked { coverage, runs: self.runs }
    }

    /// Brings `bytes` up to date after a trial that checked `trial_bytes`, and returns the
    /// distinct bytes that its case has checked.
    pub fn count(&mut self, case: usize, trial_bytes: u64) -> u64 {
        let Some(range) = &self.range else {
            // Each trial goes once through a tape's file, from its start.
            self.bytes = self.bytes.max(trial_bytes);
            return trial_bytes;
        };
        let Some(own) = self.by_case.get(&case) else { return 0 };
        let all =
            self.by_any_case.get_or_insert_with(|| Coverage::new(range.clone(), self.block.0));
        all.add(own);
        self.bytes = all.bytes();
        own.bytes()
    }
}
