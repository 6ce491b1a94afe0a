//! A block device and its relatives, as sysfs describes them.

use std::ffi::OsString;
use std::fs::{self, File};
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use rustix::fs::{major, makedev, minor};

use super::Identity;
use crate::plan::Bytes;
use crate::sys::{block, sysfs};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Device {
    folder: PathBuf,
}

impl Device {
    pub fn numbered(number: u64) -> Option<Self> {
        Self::at(&sysfs_link("block", number))
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::at(&Path::new("/sys/block").join(name))
    }

    pub fn all_in(folder: impl AsRef<Path>) -> Vec<Self> {
        sysfs::entries(folder).iter().filter_map(|link| Self::at(link)).collect()
    }

    pub fn at(link: &Path) -> Option<Self> {
        link.canonicalize().ok().map(|folder| Self { folder })
    }

    pub fn loops() -> impl Iterator<Item = Self> {
        let disks = sysfs::entries("/sys/block").into_iter();
        disks.filter(|disk| disk.join("loop").exists()).filter_map(|disk| Self::at(&disk))
    }

    pub fn name(&self) -> String {
        sysfs::name(&self.folder)
    }

    pub fn node(&self) -> PathBuf {
        Path::new("/dev").join(self.name().replace('!', "/"))
    }

    pub fn number(&self) -> Option<u64> {
        number_in(&self.folder)
    }

    pub fn text(&self, attribute: &str) -> Option<String> {
        sysfs::text(self.folder.join(attribute)).filter(|text| !text.is_empty())
    }

    pub fn size(&self) -> Option<Bytes> {
        self.text("size")?.parse().ok().map(|sectors: u64| Bytes(sectors * Bytes::SECTOR.0))
    }

    /// Returns an attribute of the request queue, which a partition shares with its disk.
    pub fn queue<T: FromStr>(&self, attribute: &str) -> Option<T> {
        sysfs::number(self.whole().folder.join("queue").join(attribute))
    }

    /// Returns the disk that this is a partition of.
    pub fn disk(&self) -> Option<Self> {
        self.text("partition").and_then(|_| Self::at(self.folder.parent()?))
    }

    /// That disk, or this device if it is no partition.
    pub fn whole(&self) -> Self {
        self.disk().unwrap_or_else(|| self.clone())
    }

    pub fn partitions(&self) -> Vec<Self> {
        let children = sysfs::entries(&self.folder).into_iter();
        let partitions =
            children.filter(|child| !child.is_symlink() && child.join("partition").exists());
        partitions.map(|folder| Self { folder }).collect()
    }

    /// Returns the device-mapper and md devices built on this one.
    pub fn holders(&self) -> Vec<Self> {
        Self::all_in(self.folder.join("holders"))
    }

    /// Returns the devices that this one is built on.
    pub fn members(&self) -> Vec<Self> {
        Self::all_in(self.folder.join("slaves"))
    }

    pub fn children(&self, folder: &str) -> Vec<PathBuf> {
        sysfs::entries(self.folder.join(folder))
    }

    /// Makes the kernel read a SCSI disk's settings again, so that it flushes a cache that is on.
    pub fn rescan(&self) -> std::io::Result<()> {
        fs::write(self.folder.join("device/rescan"), "1")
    }

    /// Returns the driver and the PCI id of the adapter that it hangs on.
    pub fn controller(&self) -> Option<String> {
        let is_pci =
            |up: &&Path| fs::read_link(up.join("subsystem")).is_ok_and(|bus| bus.ends_with("pci"));
        let adapter = self.folder.ancestors().find(is_pci)?;
        let id =
            |part: &str| Some(sysfs::text(adapter.join(part))?.trim_start_matches("0x").to_owned());
        let driver = drivers_above(adapter).into_iter().next()?;
        Some(format!("{driver} (PCI {}:{})", id("vendor")?, id("device")?))
    }

    /// libata numbers a port's devices as SCSI does its targets.
    pub fn transfer_mode(&self) -> Option<String> {
        let port_of = |up| sysfs::name(up).strip_prefix("ata")?.parse::<u32>().ok();
        let port = self.folder.ancestors().find_map(port_of)?;
        let address = sysfs::name(&self.folder.join("device").canonicalize().ok()?);
        let unit = address.split(':').nth(2)?;
        let modes = sysfs::text(format!("/sys/class/ata_device/dev{port}.{unit}/xfer_mode"))?;
        let mode = modes.split(',').next()?.trim_start_matches("XFER_");
        (!mode.is_empty()).then(|| mode.to_owned())
    }

    /// Lists the drivers from the disk's own outwards to its controller's, as in `sd`, `ahci`.
    pub fn drivers(&self) -> Vec<String> {
        drivers_above(&self.folder)
    }

    /// Returns the path behind a loop device.
    pub fn backing_path(&self) -> Option<PathBuf> {
        let mut bytes = fs::read(self.folder.join("loop/backing_file")).ok()?;
        bytes.pop_if(|byte| *byte == b'\n');
        Some(OsString::from_vec(bytes).into())
    }

    /// Returns what lies behind a loop device, even if that name is gone or in another mount
    /// namespace.
    pub(super) fn backing(&self) -> Option<Identity> {
        Identity::at(self.backing_path()?).or_else(|| {
            let (device, inode) =
                block::loop_backing(File::open(self.node()).ok()?.as_fd()).ok()?;
            Some(Identity::Inode { device, inode })
        })
    }
}

/// `kind` is `block` or `char`.
pub fn sysfs_link(kind: &str, number: u64) -> PathBuf {
    format!("/sys/dev/{kind}/{}:{}", major(number), minor(number)).into()
}

pub fn number_in(folder: &Path) -> Option<u64> {
    let text = sysfs::text(folder.join("dev"))?;
    let (major, minor) = text.split_once(':')?;
    Some(makedev(major.parse().ok()?, minor.parse().ok()?))
}

pub fn drivers_above(folder: &Path) -> Vec<String> {
    let links = folder.ancestors().filter_map(|up| fs::read_link(up.join("driver")).ok());
    links.map(|driver| sysfs::name(&driver)).take(2).collect()
}
