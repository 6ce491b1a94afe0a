//! The types that the kernel's programs share with their reader. `bpf/accounts.h` explains them.

use std::ops::{Index, IndexMut};

use crate::record::OwnedIo;

/// The device numbers of the kernel's own, which differ from those that it shows to programs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct DeviceNumber(pub u32);

impl DeviceNumber {
    const MINOR_BITS: u32 = 20;

    pub fn new(major: u32, minor: u32) -> Self {
        Self(major << Self::MINOR_BITS | minor)
    }

    pub fn major(self) -> u32 {
        self.0 >> Self::MINOR_BITS
    }

    pub fn minor(self) -> u32 {
        self.0 & ((1 << Self::MINOR_BITS) - 1)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Account {
    Nobody,
    Load,
    Process(u32),
    File(u32),
    Upkeep(DeviceNumber),
    Device(DeviceNumber),
    Daemon(u32),
}

impl Account {
    const NUMBER_BITS: u32 = 29;
    const LOAD: u32 = (1 << Self::NUMBER_BITS) - 1;

    pub fn decode(word: u32) -> Self {
        match (word >> Self::NUMBER_BITS, word & Self::LOAD) {
            (0, 0) => Self::Nobody,
            (0, Self::LOAD) => Self::Load,
            (0, number) => Self::Process(number),
            (1, number) => Self::File(number),
            (2, number) => Self::Upkeep(DeviceNumber(number)),
            (3, number) => Self::Device(DeviceNumber(number)),
            (_, number) => Self::Daemon(number),
        }
    }

    /// Whether the account holds work with several causes.
    pub fn is_shared(self) -> bool {
        matches!(self, Self::Upkeep(_) | Self::Device(_) | Self::Daemon(_))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SumKey {
    pub owner: Account,
    /// The process that ran, `Nobody` for interrupts, or the device or daemon that was asked. The
    /// time under a daemon is only a claim, as its threads were charged for it too.
    pub through: Account,
}

/// The fields of the kernel's `struct sum`, in their order.
#[derive(Clone, Copy, Debug)]
pub enum Counter {
    CpuNs,
    Reads,
    ReadBytes,
    Writes,
    WrittenBytes,
    MetadataBytes,
    Flushes,
    ForcedWrites,
    DirtiedRuns,
    Changes,
    Commits,
    CommitBlockBytes,
}

pub const COUNTERS: usize = Counter::CommitBlockBytes as usize + 1;

/// The counters are fractions, since shared work is divided.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Sum(pub [f64; COUNTERS]);

impl Sum {
    pub fn add(&mut self, other: &Self) {
        self.0.iter_mut().zip(other.0).for_each(|(counter, more)| *counter += more);
    }

    /// A device that cannot force one write to its medium flushes its whole cache for it.
    pub fn io(&self, forces_writes: bool) -> OwnedIo {
        let whole = |counter| self[counter].round() as u64;
        let forced_flushes = if forces_writes { 0.0 } else { self[Counter::ForcedWrites] };
        OwnedIo {
            requests: whole(Counter::Reads) + whole(Counter::Writes),
            read_bytes: whole(Counter::ReadBytes),
            written_bytes: whole(Counter::WrittenBytes),
            metadata_bytes: whole(Counter::MetadataBytes),
            flushes: self[Counter::Flushes] + forced_flushes,
        }
    }
}

impl Index<Counter> for Sum {
    type Output = f64;

    fn index(&self, counter: Counter) -> &f64 {
        &self.0[counter as usize]
    }
}

impl IndexMut<Counter> for Sum {
    fn index_mut(&mut self, counter: Counter) -> &mut f64 {
        &mut self.0[counter as usize]
    }
}

pub type Sums = std::collections::HashMap<SumKey, Sum>;
