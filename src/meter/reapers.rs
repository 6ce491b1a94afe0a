//! What a watched process did just before it ended. Its parent, though not watched, gains its whole
//! account on waiting for it, so the parent's gain is the process's last reading.

use std::collections::{BTreeMap, BTreeSet};

use super::process_tree::{self, Process, Usage, folder};
use super::task_io;

/// A wrapper such as `sh -c`, `timeout` or `sudo` ends with its child, and passes the account on.
const MAX_GENERATIONS: usize = 4;
/// The kernel gives the time of a process's children in two counts of 10 ms each.
const ROUNDING_NS: u64 = 20_000_000;

/// The nearest ancestors of the watched processes, by process id.
#[derive(Default)]
pub struct Reapers(BTreeMap<u32, Reaper>);

struct Reaper {
    process: Process,
    /// The usage of the children that it has waited for, unless the kernel hides it.
    reaped: Option<Usage>,
    /// Its children that are neither watched nor ancestors of one that is.
    other_children: Vec<u32>,
}

impl Reapers {
    pub fn of(members: &BTreeMap<u32, Process>) -> Self {
        let mut found = BTreeMap::new();
        let mut parents: BTreeSet<_> = members.values().map(|one| one.stat.parent).collect();
        for _ in 0..MAX_GENERATIONS {
            parents.retain(|pid| !members.contains_key(pid) && !found.contains_key(pid));
            let read =
                Vec::from_iter(parents.iter().filter_map(|&pid| Some((pid, Process::read(pid)?))));
            parents = read.iter().map(|(_, process)| process.stat.parent).collect();
            found.extend(read);
        }
        let reaper = |(&pid, process): (&u32, &Process)| {
            let mut other_children = process_tree::children_of(pid);
            other_children.retain(|pid| !members.contains_key(pid) && !found.contains_key(pid));
            let reaped = task_io::of_reaped(&folder(pid));
            let reaped = reaped.map(|io| Usage { time: process.stat.children, io });
            (pid, Reaper { process: process.clone(), reaped, other_children })
        };
        Self(found.iter().map(reaper).collect())
    }

    /// The nearest of `parent` and its ancestors that still runs, and the usage of those below it.
    pub fn survivor(&self, mut parent: u32) -> Option<(u32, Usage)> {
        let mut ended = Usage::default();
        for _ in 0..MAX_GENERATIONS {
            let process =
                &self.0.get(&parent).filter(|one| !one.process.stat.ignores_children)?.process;
            if process.is_still(parent) {
                return Some((parent, ended));
            }
            (parent, ended) = (process.stat.parent, ended.plus(process.usage));
        }
        None
    }

    /// What `survivor` has gained since, if that is the whole account of processes that had used
    /// `known` when they were last seen, and of no others.
    pub fn gain(&self, survivor: u32, known: Usage) -> Option<Usage> {
        let before = self.0.get(&survivor)?;
        let time = Process::read(survivor)?.stat.children;
        let gain = Usage { time, io: task_io::of_reaped(&folder(survivor))? }.since(before.reaped?);
        let is_whole = gain.io.read_bytes >= known.io.read_bytes
            && gain.io.write_bytes >= known.io.write_bytes
            && gain.time.total_ns() + ROUNDING_NS >= known.time.total_ns();
        let has_no_others = before.other_children.iter().all(|&pid| folder(pid).exists());
        (is_whole && has_no_others).then_some(gain)
    }
}
