//! Identifies, guards and opens targets.

mod character_device;
mod contents;
mod created_files;
mod data_files;
mod device;
mod guard;
mod identify;
mod in_use;
mod iostats;
mod module_entries;
mod mounts;
mod outputs;
mod passthrough;
mod resolver;
mod sharing;
mod stack;
mod tape;
mod volume;
mod write_cache;

use std::fs::Metadata;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::PathBuf;

pub use data_files::DataFiles;
pub use guard::{Consent, GuardedTarget, WritePermit};
pub use identify::Probing;
pub use iostats::{multipath_head, uncounted_drives};
pub use mounts::nfs_aliases;
#[cfg(any(fuzzing, test))]
pub use mounts::parse as parse_mount;
pub use outputs::{check_replaceable, check_stream};
pub use passthrough::PassthroughDevice;
pub use resolver::{TargetResolver, is_device};
pub use tape::Drive;
pub use volume::{Handle, Volume};
pub use write_cache::{Unrestored, WriteCache};

use crate::plan::{TargetFacts, TargetKind};
use crate::record;

#[derive(Clone, Debug)]
pub struct Target {
    pub facts: TargetFacts,
    pub description: record::Target,
    /// Whether another rank of this job holds the claim, for both.
    pub is_claimed_by_peer: bool,
    identity: Identity,
    /// The generic node by which a disk was named.
    alias: Option<Identity>,
    passthrough_device: Option<PassthroughDevice>,
    /// Where the tape driver shows its options.
    options_file: Option<PathBuf>,
}

/// The same under every name and link.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Identity {
    Inode { device: u64, inode: u64 },
    Device(u64),
    CharacterDevice(u64),
    Nothing,
}

impl Identity {
    fn of(metadata: &Metadata) -> Self {
        if metadata.file_type().is_block_device() {
            Self::Device(metadata.rdev())
        } else if metadata.file_type().is_char_device() {
            Self::CharacterDevice(metadata.rdev())
        } else {
            Self::Inode { device: metadata.dev(), inode: metadata.ino() }
        }
    }

    fn at(path: impl AsRef<std::path::Path>) -> Option<Self> {
        std::fs::metadata(path).ok().map(|metadata| Self::of(&metadata))
    }

    fn device(self) -> Option<device::Device> {
        let Self::Device(number) = self else { return None };
        device::Device::numbered(number)
    }
}

impl Target {
    /// What the null engine works on when no target is named.
    pub fn null() -> Self {
        let kind = TargetKind::Null.to_string();
        let description = record::Target { path: kind.clone(), kind, ..record::Target::default() };
        Self {
            facts: TargetFacts::null(),
            description,
            is_claimed_by_peer: false,
            identity: Identity::Nothing,
            alias: None,
            passthrough_device: None,
            options_file: None,
        }
    }

    /// A file that is yet to be made, or a device that a dry run supposes.
    pub fn is_absent(&self) -> bool {
        self.identity == Identity::Nothing && self.facts.kind != TargetKind::Null
    }

    /// Whether `path` is this target under any name.
    pub fn is_at(&self, path: &std::path::Path) -> bool {
        if self.is_absent() {
            return resolver::resolve_absent(path).is_some_and(|(_, path)| path == self.facts.path);
        }
        Identity::at(path).is_some_and(|there| there == self.identity || Some(there) == self.alias)
    }

    /// Whether both are one file or device, though they may have been named by different nodes.
    pub fn is_same_as(&self, other: &Self) -> bool {
        self.identity == other.identity
    }

    /// What a device passes its I/O on to: the first member of a mapping or an array, or what lies
    /// behind a loop device.
    pub fn path_below(&self) -> Option<PathBuf> {
        let whole = self.identity.device()?.whole();
        whole.backing_path().or_else(|| Some(whole.members().first()?.node()))
    }

    fn filesystem(&self) -> Option<&str> {
        self.description.stack.first()?.filesystem()
    }
}
