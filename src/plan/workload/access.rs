//! Where the requests of a workload go, beyond its pattern and region.

use std::fmt;
use std::num::NonZeroU32;
use std::sync::Arc;

use super::block_mix::BlockSizes;
use super::file_calls::FileCalls;
use super::region::Region;
use super::trace::Trace;
use crate::plan::values::words;
use crate::plan::{Bytes, Share};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Access {
    /// The workload's own block size is then the largest of these.
    pub sizes: Option<BlockSizes>,
    /// What uniform offsets are multiples of, if not of the smallest block.
    pub align: Option<Bytes>,
    /// Cuts the region into bands, each with its share of the uniform offsets.
    pub bands: Option<Arc<[Band]>>,
    /// In mixed I/O, reads and writes each make their own way through the region.
    pub directions_apart: bool,
    pub files: Option<Files>,
    /// Gives every trial the same random order.
    pub seed: Option<u64>,
    /// What the kernel is told to expect, if not what suits the pattern.
    pub hint: Option<Hint>,
    /// Takes the page cache as it is, without cooling it before a trial or between passes.
    pub keeps_cache: bool,
    pub between_passes: BetweenPasses,
    pub stepping: Option<Stepping>,
    /// Trims each block right before writing it.
    pub trims_first: bool,
    /// Lets trims go round again, over what they have already trimmed.
    pub repeats_trims: bool,
    /// A trace takes the place of the pattern.
    pub trace: Option<Arc<Trace>>,
    pub file_calls: Option<FileCalls>,
}

/// What becomes of the cached pages when a buffered workload begins another pass.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum BetweenPasses {
    #[default]
    EvictAll,
    /// Starts the writeback of the others, and does not wait for it.
    EvictClean,
    Keep,
}

/// How an offset follows from the one before it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stepping {
    /// Bytes from the end of one request to the start of the next.
    Gap(i64),
    /// So many requests for each random offset: one after another, or all at that offset.
    Runs { requests: NonZeroU32, repeats: bool },
    /// This share of the offsets is random, and the others carry on from the one before.
    Random(Share),
}

impl fmt::Display for Stepping {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Gap(bytes) => write!(f, "gaps of {bytes} bytes"),
            Self::Runs { requests, repeats: false } => write!(f, "runs of {requests} requests"),
            Self::Runs { requests, repeats: true } => {
                write!(f, "{requests} requests at each offset")
            }
            Self::Random(share) => write!(f, "{share} of the offsets at random"),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Band {
    pub ios: Share,
    pub region: Share,
}

/// The files that each thread of a workload takes turns on.
#[derive(Clone, Debug, PartialEq)]
pub struct Files {
    /// The first is the workload's own target and region. In a directory, each is a scratch file.
    pub parts: Arc<[FileRegion]>,
    pub service: Service,
    /// The requests that a file gets in one turn.
    pub turn_ios: NonZeroU32,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct FileRegion {
    /// An index into the plan's targets.
    pub target: usize,
    pub region: Region,
}

words!(
    /// Which file is next.
    Service {
        RoundRobin = "round-robin",
        Sequential = "sequential",
        Random = "random",
    }
);

words!(Hint {
    Normal = "normal",
    Sequential = "sequential",
    Random = "random",
    NoReuse = "noreuse",
});

impl fmt::Display for Band {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} on {}", self.ios, self.region)
    }
}

impl Files {
    pub const MOST: usize = 10_000;

    pub fn in_turn(parts: impl IntoIterator<Item = FileRegion>) -> Self {
        let parts = parts.into_iter().collect();
        Self { parts, service: Service::RoundRobin, turn_ios: NonZeroU32::MIN }
    }
}
