//! Finds out what a path is and what it allows, without reading or changing its data.

use std::fs::{self, File};
use std::io::{IoSliceMut, Seek, SeekFrom};
use std::os::fd::AsFd;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::Path;

use rustix::fs::{AtFlags, OFlags, StatxFlags, fcntl_setfl, statx};
use rustix::io::{Errno, ReadWriteFlags, preadv2};
use rustix::process::{Resource, getrlimit};

use super::character_device::{CharacterDevice, character_device};
use super::device::Device;
use super::passthrough::PassthroughDevice;
use super::{Identity, Target, module_entries, mounts, stack, tape, volume, write_cache};
use crate::failure::{Failure, Result};
use crate::plan::{Alignment, Bytes, EngineKind, TargetFacts, TargetKind};
use crate::record;
use crate::sys::memory::Mapping;
use crate::sys::{block, extents};

/// How far to go in learning what a directory allows, which takes an empty file in it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Probing {
    /// Only where that file can be made without ever having a name.
    Traceless,
    Thorough,
}

impl Target {
    /// A directory that takes no files is identified all the same; making its scratch file fails.
    pub fn identify(typed: &Path, probing: Probing) -> Result<Self> {
        let unusable = |error| Failure::unusable(format_args!("use {}", typed.display()), error);
        let path = typed.canonicalize().map_err(unusable)?;
        let metadata = fs::metadata(&path).map_err(unusable)?;
        let identity = Identity::of(&metadata);
        // The names under /dev/disk hold serial numbers.
        let name = if typed.starts_with("/dev/disk") { &path } else { typed }.display().to_string();
        if let Identity::CharacterDevice(number) = identity {
            return match character_device(number) {
                CharacterDevice::Tape { folder } => tape::identify(&path, name, &folder, identity),
                CharacterDevice::Other(what, cure) => {
                    Err(Failure::usage(format!("{name} is {what}"), cure))
                }
                CharacterDevice::Generic(disk, engine) => {
                    let mut target = Self::identify(&disk.node(), probing)?;
                    if disk.number().map(Identity::Device) != Some(target.identity) {
                        let cause =
                            format!("{} is not the disk behind {name}", disk.node().display());
                        return Err(Failure::refused(cause, "repair the nodes in /dev"));
                    }
                    (target.alias, target.facts.own_engine) = (Some(identity), Some(engine));
                    Ok(target)
                }
            };
        }
        let kind = kind_of(&metadata, &name)?;
        let stack = stack::under(&path);

        let (sample, size) = match kind {
            TargetKind::Directory => {
                let free = super::data_files::free_space(&path).map_or(u64::MAX, |free| free.0);
                (volume::empty_file(&path, probing), free)
            }
            _ => {
                let mut file = File::open(&path).map_err(unusable)?;
                let size = file.seek(SeekFrom::End(0)).map_err(unusable)?;
                (Some(file), size)
            }
        };
        let device = match identity {
            Identity::Device(number) => Device::numbered(number),
            _ => mounts::holding(&path).and_then(|mount| Device::numbered(mount.device?)),
        };
        let filesystem = stack.first().and_then(record::Layer::filesystem).unwrap_or_default();
        let stated = stated_alignment(sample.as_ref(), device.as_ref());
        let zfs_record = stated.and_then(|stated| zfs_record_size(filesystem, stated));
        let stated = stated.map(|stated| match zfs_record {
            Some(_) => Alignment { block: stated.memory, ..stated },
            None => stated,
        });
        let direct = if sample.as_ref().is_none_or(takes_direct_io) {
            Ok(stated.filter(|alignment| alignment.block.0 > 0).unwrap_or(Alignment::ANY))
        } else {
            Err(format!("the filesystem of {name} does not offer direct I/O"))
        };
        let stated = stated.filter(|_| direct.is_ok());

        let queue_lacks = |attribute| {
            device.as_ref().and_then(|device| device.queue::<u64>(attribute)).unwrap_or(0) == 0
        };
        // These have no nameless files to try anything on.
        let is_fat = matches!(filesystem, "vfat" | "msdos" | "exfat");
        let no_mapping = kind != TargetKind::Block && !sample.as_ref().is_none_or(takes_mapping);
        let no_dontcache = sample.map_or(is_fat, |file| !takes_dontcache(&file, kind, size));
        let own_device = device.as_ref().filter(|_| kind == TargetKind::Block);
        let passthrough_device = own_device.and_then(PassthroughDevice::to);
        let limit = |&engine: &EngineKind| match engine {
            _ if engine.uses_module() => {
                Some((engine, module_entries::limit_for(engine, own_device?)))
            }
            _ if engine.is_passthrough() => {
                Some((engine, passthrough_device.as_ref()?.limit_for(engine)))
            }
            _ => None,
        };
        let facts = TargetFacts {
            kind,
            size: Bytes(size),
            largest_file: largest_file(filesystem).filter(|_| kind != TargetKind::Block),
            filesystem: metadata.dev(),
            direct,
            no_dontcache: no_dontcache.then(|| {
                format!("{name} does not offer dontcache, which needs Linux 6.14 and a filesystem that has it")
            }),
            no_mapping: no_mapping
                .then(|| format!("the filesystem of {name} does not offer shared mappings")),
            no_polling: match () {
                () if queue_lacks("io_poll") => Some(format!("{name} is not on a device with poll queues (for NVMe, set nvme.poll_queues)")),
                // dm-crypt claims to poll, and then fails on Linux 6.1 and hangs on 6.12.
                () if stack.iter().any(|layer| layer.kind == "device-mapper") => Some(format!("{name} is on device-mapper, where polling can hang")),
                () => None,
            },
            no_trim: (is_fat || (kind == TargetKind::Block && queue_lacks("discard_max_bytes")))
                .then(|| format!("{name} does not offer trim")),
            no_write_cache: write_cache::drives_under(&stack, &name).err(),
            passthrough: EngineKind::ALL.iter().filter_map(limit).collect(),
            path: path.clone(),
            name,
            ..TargetFacts::null()
        };
        let is_directory = kind == TargetKind::Directory;
        let description = record::Target {
            path: path.display().to_string(),
            kind: kind.to_string(),
            size_bytes: (!is_directory).then_some(size),
            free_bytes: (is_directory && size < u64::MAX).then_some(size),
            alignment_bytes: stated.map(|alignment| alignment.block.0),
            memory_alignment_bytes: stated.map(|alignment| alignment.memory.0),
            zfs_record_bytes: zfs_record.map(|size| size.0),
            stack,
            tape: None,
        };
        Ok(Self { facts, description, identity, passthrough_device, ..Self::null() })
    }

    /// For an existing file, the bytes of `range` that read as zeros without touching the device.
    pub fn unwritten_bytes(&self, range: &std::ops::Range<u64>) -> Option<u64> {
        let file =
            (self.facts.kind == TargetKind::File).then(|| File::open(&self.facts.path))?.ok()?;
        extents::unwritten_bytes(file.as_fd(), range).ok()
    }
}

fn kind_of(metadata: &fs::Metadata, name: &str) -> Result<TargetKind> {
    let file_type = metadata.file_type();
    let other = match () {
        () if file_type.is_dir() => return Ok(TargetKind::Directory),
        () if file_type.is_file() => return Ok(TargetKind::File),
        () if file_type.is_block_device() => return Ok(TargetKind::Block),
        () if file_type.is_fifo() => "a pipe",
        () => "a socket",
    };
    Err(Failure::usage(format!("{name} is {other}"), "name a directory, a file, a disk or a tape"))
}

fn largest_file(filesystem: &str) -> Option<(Bytes, &'static str)> {
    let fat = matches!(filesystem, "vfat" | "msdos").then_some((Bytes(u32::MAX.into()), "FAT"));
    let own = getrlimit(Resource::Fsize).current.map(|bytes| (Bytes(bytes), "`ulimit -f`"));
    fat.into_iter().chain(own).min()
}

/// Zeros mean that direct I/O is only pretended; nothing means that the kernel does not say.
fn stated_alignment(sample: Option<&File>, device: Option<&Device>) -> Option<Alignment> {
    let from_statx = sample.and_then(|file| {
        let status = statx(file, "", AtFlags::EMPTY_PATH, StatxFlags::DIOALIGN).ok()?;
        (status.stx_mask & StatxFlags::DIOALIGN.bits() != 0).then(|| Alignment {
            block: Bytes(status.stx_dio_offset_align.into()),
            memory: Bytes(status.stx_dio_mem_align.into()),
        })
    });
    let sector = || device?.queue("logical_block_size").map(Bytes);
    from_statx.or_else(|| sector().map(|sector| Alignment { block: sector, memory: sector }))
}

/// For offsets ZFS states its record size, which is best, though it needs only the page that it
/// states for buffers. An overlay passes that on, and no other filesystem gives such a pair.
fn zfs_record_size(filesystem: &str, stated: Alignment) -> Option<Bytes> {
    let page = Bytes(rustix::param::page_size() as u64);
    let is_zfs = filesystem == "zfs" || (filesystem == "overlay" && stated.block > page);
    (is_zfs && stated.memory == page).then_some(stated.block)
}

fn takes_direct_io(file: &File) -> bool {
    fcntl_setfl(file, OFlags::DIRECT).is_ok() && fcntl_setfl(file, OFlags::empty()).is_ok()
}

/// FUSE and 9p refuse them where they keep no cache.
fn takes_mapping(file: &File) -> bool {
    let _ = fcntl_setfl(file, OFlags::NOATIME);
    let mapped = Mapping::of_file(file.as_fd(), Bytes::PAGE.0 as usize, false);
    !mapped.is_err_and(|error| error.raw_os_error() == Some(libc::ENODEV))
}

/// Reads at the very end, where the kernel checks the flag and then has nothing to fetch.
fn takes_dontcache(file: &File, kind: TargetKind, size: u64) -> bool {
    let end = if kind == TargetKind::Directory { 0 } else { size };
    let flag = ReadWriteFlags::from_bits_retain(block::RWF_DONTCACHE);
    !matches!(
        preadv2(file, &mut [IoSliceMut::new(&mut [0])], end, flag),
        Err(Errno::OPNOTSUPP | Errno::NOSYS)
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_alignment_of_zfs_is_a_record_size() {
        let page = Bytes(rustix::param::page_size() as u64);
        let (large, sector) = (Bytes::mib(1), Bytes::SECTOR);
        for (filesystem, block, memory, record) in [
            ("zfs", large, page, Some(large)),
            ("zfs", sector, page, Some(sector)),
            ("overlay", large, page, Some(large)),
            ("overlay", page, page, None),
            ("overlay", large, sector, None),
            ("xfs", large, page, None),
        ] {
            let found = zfs_record_size(filesystem, Alignment { block, memory });
            assert_eq!(found, record, "{filesystem} {block} {memory}");
        }
    }
}
