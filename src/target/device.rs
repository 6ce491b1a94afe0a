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
        Self::at(Path::new(&format!("/sys/dev/block/{}:{}", major(number), minor(number))))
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
        let text = self.text("dev")?;
        let (major, minor) = text.split_once(':')?;
        Some(makedev(major.parse().ok()?, minor.parse().ok()?))
    }

    pub fn text(&self, attribute: &str) -> Option<String> {
        sysfs::text(self.folder.join(attribute)).filter(|text| !text.is_empty())
    }

    pub fn size(&self) -> Option<Bytes> {
        self.text("size")?.parse().ok().map(|sectors: u64| Bytes(sectors * Bytes::SECTOR.0))
    }

    /// An attribute of the request queue, which a partition shares with its disk.
    pub fn queue<T: FromStr>(&self, attribute: &str) -> Option<T> {
        sysfs::number(self.disk().as_ref().unwrap_or(self).folder.join("queue").join(attribute))
    }

    /// The disk that this is a partition of.
    pub fn disk(&self) -> Option<Self> {
        self.text("partition").and_then(|_| Self::at(self.folder.parent()?))
    }

    pub fn partitions(&self) -> Vec<Self> {
        let children = sysfs::entries(&self.folder).into_iter();
        let partitions =
            children.filter(|child| !child.is_symlink() && child.join("partition").exists());
        partitions.map(|folder| Self { folder }).collect()
    }

    /// The device-mapper and md devices built on this one.
    pub fn holders(&self) -> Vec<Self> {
        self.linked("holders")
    }

    /// The devices that this one is built on.
    pub fn members(&self) -> Vec<Self> {
        self.linked("slaves")
    }

    fn linked(&self, relation: &str) -> Vec<Self> {
        let links = sysfs::entries(self.folder.join(relation));
        links.iter().filter_map(|link| Self::at(link)).collect()
    }

    /// From the disk's own driver outwards to its controller's, as in `sd`, `ahci`.
    pub fn drivers(&self) -> Vec<String> {
        let links = self.folder.ancestors().filter_map(|up| fs::read_link(up.join("driver")).ok());
        links.map(|driver| sysfs::name(&driver)).take(2).collect()
    }

    /// The path behind a loop device.
    pub fn backing_path(&self) -> Option<PathBuf> {
        let mut bytes = fs::read(self.folder.join("loop/backing_file")).ok()?;
        bytes.pop_if(|byte| *byte == b'\n');
        Some(OsString::from_vec(bytes).into())
    }

    /// What lies behind a loop device, even if that name is gone or in another mount namespace.
    pub(super) fn backing(&self) -> Option<Identity> {
        Identity::at(self.backing_path()?).or_else(|| {
            let (device, inode) =
                block::loop_backing(File::open(self.node()).ok()?.as_fd()).ok()?;
            Some(Identity::Inode { device, inode })
        })
    }
}
