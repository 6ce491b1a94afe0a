//! Finds what a watched process did between its last reading and its end. The parent that reaps it
//! gains its whole usage, so the gain of that parent serves as a final reading.

use std::collections::BTreeMap;

use itertools::Itertools;

use crate::meter::processes::{self, Process, ProcessSet, Usage, folder};
use crate::meter::task_io;

/// A wrapper such as `sh -c`, `timeout` or `sudo` ends with its child, and passes the usage on.
const MAX_GENERATIONS: usize = 4;
/// The kernel gives the time of a process's children in two counts of 10 ms each.
const ROUNDING_NS: u64 = 20_000_000;

#[derive(Default)]
pub struct Reapers {
    /// The nearest ancestors of the watched processes.
    ancestors: ProcessSet,
    /// For each ancestor, the usage of the children that it has reaped, unless the kernel hides it.
    reaped: BTreeMap<u32, Usage>,
    /// For each ancestor, its children that are neither watched nor ancestors.
    other_children: BTreeMap<u32, Vec<u32>>,
}

impl Reapers {
    pub fn of(members: &ProcessSet) -> Self {
        let mut all = members.clone();
        for _ in 0..MAX_GENERATIONS {
            let parents = all.values().map(|process| process.stat.parent).unique();
            let mut parents = ProcessSet::read(parents.filter(|pid| !all.contains_key(pid)));
            all.append(&mut parents);
        }
        let mut reapers = Self { ancestors: all.without(members), ..Self::default() };
        for (&pid, ancestor) in reapers.ancestors.iter() {
            let mut children = processes::children_of(pid);
            children.retain(|child| !all.contains_key(child));
            reapers.other_children.insert(pid, children);
            reapers.reaped.extend(reaped_by(pid, ancestor).map(|usage| (pid, usage)));
        }
        reapers
    }

    /// Returns the nearest of `parent` and its ancestors that still runs, and the usage of the
    /// wrappers that ended below it.
    pub fn nearest_alive(&self, parent: u32) -> Option<(u32, Usage)> {
        let mut wrappers = Usage::default();
        for (pid, ancestor) in self.ancestors.lineage(parent) {
            if ancestor.stat.ignores_children {
                break;
            } else if ancestor.exists(pid) {
                return Some((pid, wrappers));
            }
            wrappers = wrappers.plus(ancestor.usage());
        }
        None
    }

    /// Returns what `reaper` has gained since, if that is the whole usage of processes that had
    /// used `known` when they were last seen, and of no others.
    pub fn gain(&self, reaper: u32, known: Usage) -> Option<Usage> {
        let gain = reaped_by(reaper, &Process::read(reaper)?)?.since(*self.reaped.get(&reaper)?);
        let is_whole = gain.io.read_bytes >= known.io.read_bytes
            && gain.io.write_bytes >= known.io.write_bytes
            && gain.time.total_ns() + ROUNDING_NS >= known.time.total_ns();
        let has_no_others = self.other_children[&reaper].iter().all(|&pid| folder(pid).exists());
        (is_whole && has_no_others).then_some(gain)
    }
}

fn reaped_by(pid: u32, process: &Process) -> Option<Usage> {
    Some(Usage { time: process.stat.children, io: task_io::of_reaped(&folder(pid))? })
}
