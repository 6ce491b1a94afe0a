//! Identifies, guards and opens targets.

mod contents;
mod device;
mod guard;
mod identify;
mod in_use;
mod mounts;
mod stack;
mod volume;

use std::fs::Metadata;
use std::os::unix::fs::{FileTypeExt, MetadataExt};

pub use guard::{Clearance, Consent, WritePermit, check_replaceable, check_stream};
pub use identify::Probing;
pub use volume::{Handle, Volume};

use crate::plan::{TargetFacts, TargetKind};
use crate::record;

#[derive(Clone, Debug)]
pub struct Target {
    pub facts: TargetFacts,
    pub description: record::Target,
    identity: Identity,
}

/// The same under every name and link.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Identity {
    Inode { device: u64, inode: u64 },
    Device(u64),
    Nothing,
}

impl Identity {
    fn of(metadata: &Metadata) -> Self {
        if metadata.file_type().is_block_device() {
            Self::Device(metadata.rdev())
        } else {
            Self::Inode { device: metadata.dev(), inode: metadata.ino() }
        }
    }

    fn at(path: impl AsRef<std::path::Path>) -> Option<Self> {
        std::fs::metadata(path).ok().map(|metadata| Self::of(&metadata))
    }
}

impl Target {
    /// What the null engine works on when no target is named.
    pub fn null() -> Self {
        let kind = TargetKind::Null.to_string();
        let description = record::Target { path: kind.clone(), kind, ..record::Target::default() };
        Self { facts: TargetFacts::null(), description, identity: Identity::Nothing }
    }

    /// Whether `path` is this target under any name.
    pub fn is_at(&self, path: &std::path::Path) -> bool {
        Identity::at(path) == Some(self.identity)
    }

    fn filesystem(&self) -> Option<&str> {
        self.description.stack.first()?.filesystem()
    }
}
