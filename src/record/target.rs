//! What a target is, and what lies under it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Target {
    pub path: String,
    /// `directory`, `file`, `block`, `tape` or `null`.
    pub kind: String,
    /// The size of a file or device.
    pub size_bytes: Option<u64>,
    /// The free space in a directory.
    pub free_bytes: Option<u64>,
    /// What direct I/O needs of offsets and lengths, where the kernel says. Zero means that the
    /// filesystem accepts direct I/O and then uses the page cache.
    pub alignment_bytes: Option<u64>,
    /// What direct I/O needs of addresses, where the kernel says.
    pub memory_alignment_bytes: Option<u64>,
    /// ZFS's record size, where it says. Direct writes of less than whole records may use its cache.
    pub zfs_record_bytes: Option<u64>,
    /// The layers under the target form a tree, listed depth first from the target downwards.
    pub stack: Vec<Layer>,
    pub tape: Option<Tape>,
}

/// A tape drive, as it was found.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Tape {
    pub loaded: bool,
    pub write_protected: bool,
    /// The size of its blocks. Zero means that they are variable.
    pub block_bytes: u64,
    /// Whether it compresses. This is absent if the drive cannot compress, or does not say.
    pub compression: Option<bool>,
    /// The st driver's `try_direct_io`.
    pub driver_tries_direct: Option<bool>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Layer {
    /// The top layer has level 0. A layer rests on the following ones of the next level.
    pub level: u32,
    /// `filesystem`, `partition`, `device-mapper`, `md`, `loop`, `disk` or `tape`.
    pub kind: String,
    /// The kernel's name for a device, or a filesystem's mount point.
    pub name: String,
    /// The filesystem's type, the mapping's type, the RAID level, or the disk's driver.
    pub driver: Option<String>,
    pub model: Option<String>,
    /// The driver and PCI id of the adapter.
    pub controller: Option<String>,
    /// An ATA disk's mode, such as `PIO_4` or `UDMA_5`.
    pub transfer_mode: Option<String>,
    pub size_bytes: Option<u64>,
    pub options: Option<String>,
    pub backing_file: Option<String>,
    pub scheduler: Option<String>,
    /// `write back` or `write through`, as the kernel believes.
    pub write_cache: Option<String>,
    pub rotational: Option<bool>,
    /// False if the kernel's statistics are switched off or hidden for this device, or for some
    /// drive that ZFS or an overlay may rest on.
    pub iostats: Option<bool>,
    /// The name of the counters, if this is a further mount of an NFS filesystem and so shares them.
    pub counted_as: Option<String>,
}

impl Target {
    /// The layers that rest on nothing known.
    pub fn bottom(&self) -> impl Iterator<Item = &Layer> {
        let rests_on_next = |index: usize, layer: &Layer| {
            self.stack.get(index + 1).is_some_and(|next| next.level > layer.level)
        };
        let layers = self.stack.iter().enumerate();
        layers.filter(move |(index, layer)| !rests_on_next(*index, layer)).map(|(_, layer)| layer)
    }

    /// Whether a program may be doing its I/O: under anything but a local filesystem or disk.
    pub fn may_have_a_server(&self) -> bool {
        let is_served = |layer: &Layer| match layer.filesystem() {
            Some(_) => !layer.is_memory() && !layer.hides_devices(),
            None => ["nbd", "ublk", "rbd"].iter().any(|prefix| layer.name.starts_with(prefix)),
        };
        self.bottom().any(is_served) || self.stack.iter().any(Layer::is_fuse)
    }
}

impl Layer {
    pub const FILESYSTEM: &str = "filesystem";

    /// The type, if this layer is a filesystem.
    pub fn filesystem(&self) -> Option<&str> {
        self.driver.as_deref().filter(|_| self.kind == Self::FILESYSTEM)
    }

    /// The name of this layer's counters.
    pub fn counter_name(&self) -> &str {
        self.counted_as.as_deref().unwrap_or(&self.name)
    }

    /// Whether this is a filesystem that does not show which of the machine's disks it uses.
    pub fn hides_devices(&self) -> bool {
        matches!(self.filesystem(), Some("overlay" | "zfs"))
    }

    pub fn is_fuse(&self) -> bool {
        self.filesystem().is_some_and(|filesystem| filesystem.starts_with("fuse"))
    }

    /// Whether this layer keeps its data in memory.
    pub fn is_memory(&self) -> bool {
        matches!(self.filesystem(), Some("tmpfs" | "ramfs" | "devtmpfs" | "rootfs"))
    }
}
