//! The way to a SCSI or NVMe disk past the block layer: its nodes, its sectors and its limits.

use std::fs::{File, OpenOptions};
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use super::device::{Device, number_in};
use crate::failure::describe;
use crate::plan::{Bytes, EngineKind, IoPath, Node, Protocol};
use crate::sys::{nvme, sysfs};

/// Passthrough knows no partitions, so this also holds where the target starts on its disk.
#[derive(Clone, Debug)]
pub struct PassthroughDevice {
    pub protocol: Protocol,
    pub disk: Device,
    start_bytes: u64,
    sector_bytes: u64,
}

impl PassthroughDevice {
    pub fn to(device: &Device) -> Option<Self> {
        let disk = device.whole();
        let protocol = match () {
            () if disk.drivers().first().is_some_and(|driver| driver == "sd") => Protocol::Scsi,
            () if disk.name().starts_with("nvme") => Protocol::Nvme,
            () => return None,
        };
        // A partition whose start cannot be read must never pass for one that starts at zero.
        let start_sectors: u64 =
            if disk == *device { 0 } else { device.text("start")?.parse().ok()? };
        let sector_bytes = disk.queue("logical_block_size").filter(|bytes| *bytes > 0)?;
        let start_bytes = start_sectors * Bytes::SECTOR.0;
        start_bytes.is_multiple_of(sector_bytes).then_some(Self {
            protocol,
            disk,
            start_bytes,
            sector_bytes,
        })
    }

    /// The first sector on the disk, and the number of sectors, of some bytes of the target.
    #[inline]
    pub fn sectors(&self, offset: u64, length: u32) -> (u64, u32) {
        let shift = self.sector_bytes.trailing_zeros();
        ((self.start_bytes + offset) >> shift, length >> shift)
    }

    /// Where a sector of the disk lies in the target.
    pub fn offset_of(&self, lba: u64) -> Option<u64> {
        lba.checked_mul(self.sector_bytes)?.checked_sub(self.start_bytes)
    }

    /// The whole disk's node. Passthrough writes through it though it is opened to read.
    pub fn open_disk(&self) -> io::Result<File> {
        open_node(&self.disk.node(), self.disk.number(), OpenOptions::new().read(true))
    }

    /// sg takes even reads by `write`, and the NVMe driver wants it for writes.
    pub fn open_generic(&self) -> io::Result<File> {
        let (path, number) = self.generic_node().ok_or_else(|| match self.protocol {
            Protocol::Scsi => io::Error::other("there is no generic node (modprobe sg)"),
            Protocol::Nvme => {
                io::Error::other("there is no generic node, which came with Linux 5.13")
            }
        })?;
        let mut options = OpenOptions::new();
        options.read(true).write(true).custom_flags(if self.protocol == Protocol::Scsi {
            libc::O_NONBLOCK
        } else {
            0
        });
        open_node(&path, Some(number), &options)
    }

    /// The path and device number of the disk's sg or ng node.
    pub fn generic_node(&self) -> Option<(PathBuf, u64)> {
        let folder = self.generic_folder()?;
        Some((Path::new("/dev").join(sysfs::name(&folder)), number_in(&folder)?))
    }

    /// The largest transfer that a SCSI disk itself takes, if its Block Limits page says. The
    /// kernel keeps its own requests within that, but leaves it out of `max_hw_sectors_kb`.
    pub fn block_limit_bytes(&self) -> Option<u64> {
        let disk = Path::new("/sys/block").join(self.disk.name());
        let page = std::fs::read(disk.join("device/vpd_pgb0")).ok()?;
        let sectors = u32::from_be_bytes(page.get(8..12)?.try_into().ok()?);
        (sectors > 0).then(|| u64::from(sectors) * self.sector_bytes)
    }

    fn generic_folder(&self) -> Option<PathBuf> {
        match self.protocol {
            Protocol::Scsi => self.disk.children("device/scsi_generic").pop(),
            Protocol::Nvme => {
                let name = self.disk.name().replacen("nvme", "ng", 1);
                Path::new("/sys/class/nvme-generic").join(name).canonicalize().ok()
            }
        }
    }

    /// The largest transfer that `engine` can make here, or why it can make none.
    pub fn limit_for(&self, engine: EngineKind) -> Result<Bytes, String> {
        let name = self.disk.name();
        if engine.protocol() != Some(self.protocol) {
            return Err(format!(
                "{name} is not {} disk",
                if self.protocol == Protocol::Scsi { "an NVMe" } else { "a SCSI" }
            ));
        }
        let unreachable =
            |error: io::Error| format!("{name} cannot be reached that way: {}", describe(&error));
        let uses_disk_node =
            engine.capabilities().path == IoPath::Passthrough(self.protocol, Node::Disk);
        let node = if uses_disk_node { self.open_disk() } else { self.open_generic() }
            .map_err(unreachable)?;

        // Passthrough is never split, and at worst each page of the buffer is a segment of its own.
        let queue = |attribute| self.disk.queue::<u64>(attribute).unwrap_or(0);
        let page_bytes = rustix::param::page_size() as u64;
        let mut limit = (queue("max_hw_sectors_kb") << 10).min(queue("max_segments") * page_bytes);
        if self.protocol == Protocol::Nvme {
            let format = nvme::namespace(node.as_fd())
                .and_then(|namespace| nvme::format(node.as_fd(), namespace));
            if format.map_err(unreachable)? != (self.sector_bytes, 0) {
                return Err(format!(
                    "{name} is formatted with metadata, which iotoll does not supply"
                ));
            }
            limit = limit.min(nvme::MOST_SECTORS * self.sector_bytes);
        } else if !uses_disk_node {
            // sg keeps to the lower limit that the kernel uses for its own requests.
            limit = limit.min(queue("max_sectors_kb") << 10);
        }
        Ok(Bytes(limit.min(self.block_limit_bytes().unwrap_or(u64::MAX))))
    }
}

/// Makes sure that the name in `/dev` leads to the device that sysfs means by it.
fn open_node(path: &Path, number: Option<u64>, options: &OpenOptions) -> io::Result<File> {
    if Some(path.metadata()?.rdev()) != number {
        return Err(io::Error::other(format!("{} is some other device", path.display())));
    }
    options.open(path)
}
