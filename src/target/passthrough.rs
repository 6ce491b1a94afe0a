//! A SCSI or NVMe disk that takes commands directly: its nodes, its sectors and its limits.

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
        let protocol = match disk.drivers().first() {
            Some(driver) if driver == "sd" => Protocol::Scsi,
            _ if disk.name().starts_with("nvme") => Protocol::Nvme,
            _ => return None,
        };
        // A partition whose start cannot be read must never pass for one that starts at zero.
        let start_sectors: u64 =
            if disk == *device { 0 } else { device.text("start")?.parse().ok()? };
        let sector_bytes = disk.queue("logical_block_size").filter(|bytes| *bytes > 0)?;
        let start_bytes = start_sectors * Bytes::SECTOR.0;
        let is_aligned = start_bytes.is_multiple_of(sector_bytes);
        is_aligned.then_some(Self { protocol, disk, start_bytes, sector_bytes })
    }

    /// Returns the first sector on the disk, and the number of sectors, of some bytes of the
    /// target.
    #[inline]
    pub fn sectors(&self, offset: u64, length: u32) -> (u64, u32) {
        let shift = self.sector_bytes.trailing_zeros();
        ((self.start_bytes + offset) >> shift, length >> shift)
    }

    /// Returns where a sector of the disk lies in the target.
    pub fn offset_of(&self, lba: u64) -> Option<u64> {
        lba.checked_mul(self.sector_bytes)?.checked_sub(self.start_bytes)
    }

    /// Opens the whole disk's node. Passthrough writes through it though it is opened to read.
    pub fn open_disk(&self) -> io::Result<File> {
        open_node(&self.disk.node(), self.disk.number(), OpenOptions::new().read(true))
    }

    /// sg takes even reads by `write`, and the NVMe driver wants it for writes.
    pub fn open_generic(&self) -> io::Result<File> {
        let (flags, missing) = match self.protocol {
            Protocol::Scsi => (libc::O_NONBLOCK, "there is no generic node (modprobe sg)"),
            Protocol::Nvme => (0, "there is no generic node, which came with Linux 5.13"),
        };
        let (path, number) = self.generic_node().ok_or_else(|| io::Error::other(missing))?;
        open_node(&path, Some(number), File::options().read(true).write(true).custom_flags(flags))
    }

    /// Returns the path and device number of the disk's sg or ng node.
    pub fn generic_node(&self) -> Option<(PathBuf, u64)> {
        let folder = match self.protocol {
            Protocol::Scsi => self.disk.children("device/scsi_generic").pop()?,
            Protocol::Nvme => {
                let name = self.disk.name().replacen("nvme", "ng", 1);
                Path::new("/sys/class/nvme-generic").join(name).canonicalize().ok()?
            }
        };
        Some((Path::new("/dev").join(sysfs::name(&folder)), number_in(&folder)?))
    }

    /// Returns the largest transfer that a SCSI disk itself takes, if its Block Limits page says.
    /// The kernel keeps its own requests within that, but leaves it out of `max_hw_sectors_kb`.
    pub fn block_limit_bytes(&self) -> Option<u64> {
        let disk = Path::new("/sys/block").join(self.disk.name());
        let page = std::fs::read(disk.join("device/vpd_pgb0")).ok()?;
        let sectors = u32::from_be_bytes(page.get(8..12)?.try_into().ok()?);
        (sectors > 0).then(|| u64::from(sectors) * self.sector_bytes)
    }

    /// Returns the largest transfer that `engine` can make here, or why it can make none.
    pub fn limit_for(&self, engine: EngineKind) -> Result<Bytes, String> {
        let name = self.disk.name();
        if engine.protocol() != Some(self.protocol) {
            let wanted = if self.protocol == Protocol::Scsi { "an NVMe" } else { "a SCSI" };
            return Err(format!("{name} is not {wanted} disk"));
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
            let namespace = nvme::namespace(node.as_fd()).map_err(unreachable)?;
            if nvme::format(node.as_fd(), namespace).map_err(unreachable)? != (self.sector_bytes, 0)
            {
                let why = "is formatted with metadata, which iotoll does not supply";
                return Err(format!("{name} {why}"));
            }
            limit = limit.min(nvme::MAX_SECTORS * self.sector_bytes);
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
