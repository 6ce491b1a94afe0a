//! What `--why` saw: sampled kernel stacks, and a load's system calls.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::{Histogram, Moment, WaitCounters, total};

/// The kernel's own default limit on a call chain.
const MAX_DEPTH: usize = 127;

/// The samples of one host, over all the sampled trials of a case.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Profile {
    /// An index into the cluster's hosts.
    pub host: usize,
    pub period_ns: u64,
    /// Names of the kernel's functions, as `name` or `name [module]`.
    pub functions: Vec<String>,
    pub tasks: Vec<SampledTask>,
    pub lost_samples: u64,
    /// How often the kernel paused the sampling because it took too long.
    pub throttles: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SampledTask {
    #[serde(flatten)]
    pub owner: Owner,
    /// Each is `[kept, functions, samples]`: the first `kept` frames of the stack before it, then
    /// these indexes, from the outermost call in. A stack without frames was in user space.
    pub stacks: Vec<(usize, Vec<usize>, u64)>,
}

/// Whose samples they are.
#[derive(
    Clone, Debug, PartialEq, Hash, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Owner {
    /// iotoll's workers and ring threads, or the watched command and its descendants.
    Own,
    KernelThread {
        name: String,
    },
    Process {
        name: String,
        pid: u32,
    },
    /// Soft interrupts on a CPU that was idle.
    Interrupt,
}

/// The calls of one trial, in all the processes of its load.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct CallTrace {
    pub calls: Vec<CallCounters>,
    /// The time in which at least one thread ran.
    pub on_cpu_ns: u64,
    /// The time in which no thread ran, and at least one waited for storage.
    pub storage_wait_ns: u64,
    /// The time in which no thread ran or waited for storage.
    pub other_wait_ns: u64,
    /// The size of the shared mappings of data files.
    pub mapped_bytes: u64,
    pub lost_events: u64,
    /// The periods of the trace, one after another.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub moments: Vec<Moment>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct CallCounters {
    /// The name of the system call.
    pub name: String,
    pub count: u64,
    pub bytes: u64,
    pub ns: u64,
    /// The calls that moved data, by their bytes rounded up to a power of two.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub count_by_size: BTreeMap<u64, u64>,
    /// Each call is within about 3% of its bucket.
    pub latency: Histogram,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub waits: Vec<WaitCounters>,
}

impl CallTrace {
    /// Adds a trace that came after this one.
    pub fn add(&mut self, more: &Self) {
        for call in &more.calls {
            match self.calls.iter_mut().find(|own| own.name == call.name) {
                Some(own) => own.add(call),
                None => self.calls.push(call.clone()),
            }
        }
        self.on_cpu_ns = total([self.on_cpu_ns, more.on_cpu_ns]);
        self.storage_wait_ns = total([self.storage_wait_ns, more.storage_wait_ns]);
        self.other_wait_ns = total([self.other_wait_ns, more.other_wait_ns]);
        self.mapped_bytes = total([self.mapped_bytes, more.mapped_bytes]);
        self.lost_events = total([self.lost_events, more.lost_events]);
        self.moments.extend(more.moments.iter().cloned());
        Moment::thin_out(&mut self.moments);
    }

    pub(super) fn neighbour_names(&mut self) -> impl Iterator<Item = &mut String> {
        let waits = self.calls.iter_mut().flat_map(|call| &mut call.waits);
        let writers = self.moments.iter_mut().flat_map(|moment| &mut moment.writers);
        let causes = waits.filter_map(|wait| Some(&mut wait.neighbour.as_mut()?.name));
        causes.chain(writers.filter_map(|writer| writer.name.as_mut()))
    }
}

impl CallCounters {
    fn add(&mut self, more: &Self) {
        self.count = total([self.count, more.count]);
        self.bytes = total([self.bytes, more.bytes]);
        self.ns = total([self.ns, more.ns]);
        add_by_key(&mut self.count_by_size, &more.count_by_size);
        self.latency.add(&more.latency);
        more.waits.iter().for_each(|wait| self.add_wait(wait));
    }

    pub fn add_wait(&mut self, more: &WaitCounters) {
        let is_alike = |own: &&mut WaitCounters| {
            (own.kind, own.is_own, &own.neighbour) == (more.kind, more.is_own, &more.neighbour)
        };
        match self.waits.iter_mut().find(is_alike) {
            Some(own) => add_by_key(&mut own.ns_by_latency, &more.ns_by_latency),
            None => self.waits.push(more.clone()),
        }
    }
}

fn add_by_key(sums: &mut BTreeMap<u64, u64>, more: &BTreeMap<u64, u64>) {
    for (key, amount) in more {
        let sum = sums.entry(*key).or_default();
        *sum = total([*sum, *amount]);
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum CallKind {
    Read,
    Write,
    /// The call moves data from one descriptor to another, inside the kernel.
    Copy,
    Flush,
    Open,
    Stat,
    Unlink,
    Rename,
    /// The call hands requests to a queue, where they cannot be counted.
    Submit,
}

impl CallKind {
    /// The system calls that are traced. No architecture has them all.
    const CALLS: [(Self, &str); 9] = [
        (Self::Read, "read pread64 readv preadv preadv2"),
        (Self::Write, "write pwrite64 writev pwritev pwritev2"),
        (Self::Copy, "copy_file_range sendfile sendfile64 splice"),
        (Self::Flush, "fsync fdatasync sync syncfs sync_file_range arm_sync_file_range msync"),
        (Self::Open, "open openat openat2 creat"),
        (Self::Stat, "stat lstat fstat newfstatat fstatat statx stat64 lstat64 fstat64 fstatat64"),
        (Self::Unlink, "unlink unlinkat rmdir"),
        (Self::Rename, "rename renameat renameat2"),
        (Self::Submit, "io_uring_enter io_submit"),
    ];

    pub fn calls() -> impl Iterator<Item = (&'static str, Self)> {
        Self::CALLS
            .into_iter()
            .flat_map(|(kind, names)| names.split(' ').map(move |name| (name, kind)))
    }

    pub fn of(call: &str) -> Option<Self> {
        Self::calls().find(|(name, _)| *name == call).map(|(_, kind)| kind)
    }

    pub fn moves_data(self) -> bool {
        matches!(self, Self::Read | Self::Write | Self::Copy)
    }
}

/// A stack, from the outermost call in, with whose it is and its samples.
pub type Samples<'a> = (&'a Owner, Vec<&'a str>, u64);

impl Profile {
    /// This name stands for a function whose name the kernel hides.
    pub const UNKNOWN: &str = "[unknown]";

    /// Returns the same counters, with these stacks in place of its own. Equal ones are added up.
    pub fn with_stacks<'a>(&self, stacks: impl IntoIterator<Item = Samples<'a>>) -> Self {
        let mut by_owner = BTreeMap::<_, BTreeMap<_, u64>>::new();
        for (owner, frames, samples) in stacks {
            let sum = by_owner.entry(owner).or_default().entry(frames).or_default();
            *sum = sum.saturating_add(samples);
        }
        let functions: BTreeSet<&str> =
            by_owner.values().flat_map(BTreeMap::keys).flatten().copied().collect();
        let functions = Vec::from_iter(functions);
        let index = |function: &&str| functions.partition_point(|other| other < function);
        let task = |(owner, stacks): (&&Owner, &BTreeMap<Vec<&str>, u64>)| {
            let mut previous: &[&str] = &[];
            let stacks = stacks.iter().map(|(frames, samples)| {
                let kept = frames.iter().zip(previous).take_while(|(a, b)| a == b).count();
                previous = frames;
                (kept, frames[kept..].iter().map(index).collect(), *samples)
            });
            SampledTask { owner: (*owner).clone(), stacks: stacks.collect() }
        };
        Self {
            tasks: by_owner.iter().map(task).collect(),
            functions: functions.iter().map(|&function| function.to_owned()).collect(),
            ..*self
        }
    }

    pub fn stacks(&self) -> impl Iterator<Item = Samples<'_>> {
        let name = |index: &usize| self.functions.get(*index).map_or(Self::UNKNOWN, String::as_str);
        self.tasks.iter().flat_map(move |task| {
            let mut frames = Vec::new();
            task.stacks.iter().map(move |(kept, functions, samples)| {
                frames.truncate(*kept);
                frames.extend(functions.iter().take(MAX_DEPTH - frames.len()).map(name));
                (&task.owner, frames.clone(), *samples)
            })
        })
    }

    pub fn samples(&self) -> u64 {
        total(self.tasks.iter().flat_map(|task| &task.stacks).map(|(.., samples)| *samples))
    }

    pub fn add(&mut self, more: &Self) {
        *self = Self {
            lost_samples: self.lost_samples + more.lost_samples,
            throttles: self.throttles + more.throttles,
            ..self.with_stacks(self.stacks().chain(more.stacks()))
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stacks_are_stored_without_what_they_share_and_come_back_whole() {
        let stack = |frames: &'static str, samples| {
            (&Owner::Own, frames.split_whitespace().collect(), samples)
        };
        let mut profile = Profile::default().with_stacks([stack("a b d", 1), stack("a b c", 2)]);
        profile.add(&Profile::default().with_stacks([stack("", 5), stack("a b c", 4)]));
        assert_eq!(
            profile.tasks[0].stacks,
            [(0, vec![], 5), (0, vec![0, 1, 2], 6), (2, vec![3], 1)]
        );
        assert_eq!(
            Vec::from_iter(profile.stacks()),
            [stack("", 5), stack("a b c", 6), stack("a b d", 1)]
        );
    }
}
