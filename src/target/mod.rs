//! Identifies, guards and opens targets.

mod character_device;
mod counted_devices;
mod created_files;
mod data_files;
mod descriptors;
mod device;
mod existing_data;
mod flush_scope;
mod guard;
mod identify;
mod in_use;
mod iostats;
mod module_limits;
mod mounts;
mod named_files;
mod other_writers;
mod output_guard;
mod passthrough;
mod paths;
mod resolver;
mod scratch;
mod scratch_tree;
mod servers;
mod sharing_key;
mod stack;
mod tape;
mod used_files;
mod volume;
mod write_cache;

use std::fs::Metadata;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};

pub use counted_devices::counter_names;
pub use created_files::{Contents, CreatedFiles, note as note_created, note_contents};
pub use data_files::DataFiles;
pub use flush_scope::FlushScope;
pub use guard::{Consent, GuardedTarget, WritePermit};
pub use iostats::{multipath_head, uncounted_drives};
pub use mounts::nfs_aliases;
#[cfg(any(fuzzing, test))]
pub use mounts::parse as parse_mount;
pub use named_files::{NamedFileGuard, NamedFiles};
pub use output_guard::{check_replaceable, check_stream};
pub use passthrough::PassthroughDevice;
pub use paths::is_device;
pub use resolver::TargetResolver;
pub use scratch::SampleFile;
pub use scratch_tree::{ScratchTree, open_directory, patiently};
pub use servers::servers_of;
pub use tape::TapeDrive;
pub use used_files::UsedFiles;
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
    passthrough: Option<PassthroughDevice>,
    /// The tape driver shows its options in this file.
    options_file: Option<PathBuf>,
}

/// An identity is the same under every name and link.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Identity {
    Inode { device: u64, inode: u64 },
    Device(u64),
    CharacterDevice(u64),
    Nothing,
}

impl Identity {
    fn of(metadata: &Metadata) -> Self {
        match metadata.file_type() {
            kind if kind.is_block_device() => Self::Device(metadata.rdev()),
            kind if kind.is_char_device() => Self::CharacterDevice(metadata.rdev()),
            _ => Self::Inode { device: metadata.dev(), inode: metadata.ino() },
        }
    }

    fn at(path: impl AsRef<Path>) -> Option<Self> {
        std::fs::metadata(path).ok().map(|metadata| Self::of(&metadata))
    }

    fn device(self) -> Option<device::Device> {
        let Self::Device(number) = self else { return None };
        device::Device::numbered(number)
    }
}

impl Target {
    /// The path and the kind in `description` are filled in from `facts`.
    fn new(facts: TargetFacts, description: record::Target, identity: Identity) -> Self {
        let (path, kind) = (facts.path.display().to_string(), facts.kind.to_string());
        Self {
            facts,
            description: record::Target { path, kind, ..description },
            is_claimed_by_peer: false,
            identity,
            alias: None,
            passthrough: None,
            options_file: None,
        }
    }

    /// Returns what the null engine works on when no target is named.
    pub fn null() -> Self {
        let mut null = Self::new(TargetFacts::null(), Default::default(), Identity::Nothing);
        null.description.path = TargetKind::Null.to_string();
        null
    }

    /// Whether the target is a file that is yet to be made, or a device that a dry run assumes.
    pub fn is_absent(&self) -> bool {
        self.identity == Identity::Nothing && self.facts.kind != TargetKind::Null
    }

    /// Whether `path` is this target under any name.
    pub fn is_at(&self, path: &Path) -> bool {
        if self.is_absent() {
            return paths::resolve_absent(path).is_some_and(|(_, path)| path == self.facts.path);
        }
        Identity::at(path).is_some_and(|there| there == self.identity || Some(there) == self.alias)
    }

    /// Whether both are one file or device, though they may have been named by different nodes.
    pub fn is_same_as(&self, other: &Self) -> bool {
        self.identity == other.identity
    }

    /// Returns what a device passes its I/O on to: the first member of a mapping or an array, or
    /// what lies behind a loop device.
    pub fn path_below(&self) -> Option<PathBuf> {
        let whole = self.identity.device()?.whole();
        whole.backing_path().or_else(|| Some(whole.members().first()?.node()))
    }

    /// Returns the device of a directory's filesystem, if the extents of a file are offsets on
    /// that.
    pub fn device_below(&self) -> Option<PathBuf> {
        let has_plain_extents =
            matches!(self.filesystem()?, "ext2" | "ext3" | "ext4" | "xfs" | "f2fs");
        match &mounts::holding(&self.facts.path)?.devices()[..] {
            [only] if has_plain_extents && self.facts.kind == TargetKind::Directory => {
                Some(only.node())
            }
            _ => None,
        }
    }

    fn filesystem(&self) -> Option<&str> {
        self.description.stack.first()?.filesystem()
    }
}
