//! Finds out what a path is and what it allows, without reading or changing its data.

use std::fs::{self, File};
use std::io::{IoSliceMut, Seek, SeekFrom};
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use rustix::fs::{AtFlags, FileType, OFlags, StatxFlags, fcntl_setfl, statx};
use rustix::io::{Errno, ReadWriteFlags, preadv2};
use rustix::process::{Resource, getrlimit};

use super::character_device::{CharacterDevice, character_device};
use super::device::Device;
use super::passthrough::PassthroughDevice;
use super::scratch::{self, NamedScratch, SampleFile};
use super::{Identity, Target, module_limits, mounts, paths, stack, tape, write_cache};
use crate::failure::{Failure, Result};
use crate::plan::{Alignment, Bytes, EngineKind, TargetFacts, TargetKind};
use crate::record;
use crate::sys::memory::Mapping;
use crate::sys::{block, extents};

impl Target {
    /// A directory that takes no files is identified all the same; making its scratch file fails.
    pub fn identify(typed: &Path, sample_file: SampleFile) -> Result<Self> {
        let unusable = |error| Failure::unusable(format_args!("use {}", typed.display()), error);
        let path = typed.canonicalize().map_err(unusable)?;
        let metadata = fs::metadata(&path).map_err(unusable)?;
        let identity = Identity::of(&metadata);
        // The names under /dev/disk hold serial numbers.
        let name = if typed.starts_with("/dev/disk") { &path } else { typed }.display().to_string();
        if let Identity::CharacterDevice(number) = identity {
            return match character_device(number, &name)? {
                CharacterDevice::Tape(folder) => tape::identify(&path, name, &folder, identity),
                CharacterDevice::Generic(disk, engine) => {
                    let mut target = Self::identify(&disk.node(), sample_file)?;
                    if disk.number().map(Identity::Device) != Some(target.identity) {
                        let cause =
                            format!("{} is not the disk behind {name}", disk.node().display());
                        return Err(Failure::refused(cause, "repair the nodes in /dev"));
                    }
                    target.alias = Some(identity);
                    target.facts.own_engine = Some(engine);
                    Ok(target)
                }
            };
        }
        let kind = kind_of(&metadata, &name)?;
        let stack = stack::under(&path);

        let is_fuse = stack.first().is_some_and(record::Layer::is_fuse);
        let named =
            if is_fuse && kind == TargetKind::Directory && sample_file == SampleFile::MayHaveName {
                NamedScratch::create(&path)?
            } else {
                None
            };
        let is_write_once = named.as_ref().is_some_and(NamedScratch::is_write_once);
        let (sample, size) = match kind {
            TargetKind::Directory => {
                let free = paths::free_space(&path).map_or(u64::MAX, |free| free.0);
                let sample = match &named {
                    Some(named) => named.open(OFlags::RDONLY).ok(),
                    None => scratch::empty_file(&path, sample_file),
                };
                (sample, free)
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
        let mut stated = stated_alignment(sample.as_ref(), device.as_ref());
        let zfs_record = stated.and_then(|stated| zfs_record_size(filesystem, stated));
        if zfs_record.is_some() {
            stated = stated.map(|stated| Alignment { block: stated.memory, ..stated });
        }
        let direct = if sample.as_ref().is_none_or(takes_direct_io) {
            Ok(stated.filter(|alignment| alignment.block.0 > 0).unwrap_or(Alignment::ANY))
        } else {
            Err(format!("the filesystem of {name} does not offer direct I/O"))
        };
        let stated = if direct.is_ok() { stated } else { None };

        let queue_lacks = |attribute| {
            device.as_ref().and_then(|device| device.queue::<u64>(attribute)).unwrap_or(0) == 0
        };
        // These filesystems have no nameless files to try anything on.
        let is_fat = matches!(filesystem, "vfat" | "msdos" | "exfat");
        let no_mapping = kind != TargetKind::Block && !sample.as_ref().is_none_or(takes_mapping);
        let no_dontcache = sample.map_or(is_fat, |file| !takes_dontcache(&file, kind, size));
        // A mount that deletes nothing would keep all the test data.
        named.map_or(Ok(()), NamedScratch::remove)?;
        // rclone claims to have none, and takes any number of files.
        let free_inodes = (kind == TargetKind::Directory).then(|| paths::free_inodes(&path));
        let free_inodes = free_inodes.flatten().filter(|free| *free > 0 || !is_fuse);
        let own_device = if kind == TargetKind::Block { device.as_ref() } else { None };
        let passthrough = own_device.and_then(PassthroughDevice::to);
        let limit = |&engine: &EngineKind| {
            if engine.uses_module() {
                Some((engine, module_limits::limit_for(engine, own_device?)))
            } else if engine.is_passthrough() {
                Some((engine, passthrough.as_ref()?.limit_for(engine)))
            } else {
                None
            }
        };
        let no_polling = if queue_lacks("io_poll") {
            let hint = "for NVMe, set nvme.poll_queues";
            Some(format!("{name} is not on a device with poll queues ({hint})"))
        } else {
            // dm-crypt claims to poll, and then fails on Linux 6.1 and hangs on 6.12.
            let is_mapped = stack.iter().any(|layer| layer.kind == "device-mapper");
            is_mapped.then(|| format!("{name} is on device-mapper, where polling can hang"))
        };
        let facts = TargetFacts {
            kind,
            size: Bytes(size),
            largest_file: if kind == TargetKind::Block { None } else { largest_file(filesystem) },
            filesystem: metadata.dev(),
            free_inodes,
            is_write_once,
            direct,
            pretends_direct: stated.is_some_and(|alignment| alignment.block.0 == 0),
            no_dontcache: no_dontcache.then(|| {
                format!("{name} does not offer dontcache, which needs Linux 6.14 and a filesystem that has it")
            }),
            no_mapping: no_mapping
                .then(|| format!("the filesystem of {name} does not offer shared mappings")),
            no_polling,
            no_trim: (is_fat || (kind == TargetKind::Block && queue_lacks("discard_max_bytes")))
                .then(|| format!("{name} does not offer trim")),
            no_write_cache: write_cache::drives_under(&stack, &name).err().map(|why| why.cause),
            passthrough: EngineKind::ALL.iter().filter_map(limit).collect(),
            path,
            name,
            ..TargetFacts::null()
        };
        let is_directory = kind == TargetKind::Directory;
        let description = record::Target {
            size_bytes: (!is_directory).then_some(size),
            free_bytes: (is_directory && size < u64::MAX).then_some(size),
            alignment_bytes: stated.map(|alignment| alignment.block.0),
            memory_alignment_bytes: stated.map(|alignment| alignment.memory.0),
            zfs_record_bytes: zfs_record.map(|size| size.0),
            stack,
            ..record::Target::default()
        };
        Ok(Self { passthrough, ..Self::new(facts, description, identity) })
    }

    /// Returns the bytes of `range` in an existing file that read as zeros without touching the
    /// device.
    pub fn unwritten_bytes(&self, range: &std::ops::Range<u64>) -> Option<u64> {
        if self.facts.kind != TargetKind::File {
            return None;
        }
        extents::unwritten_bytes(File::open(&self.facts.path).ok()?.as_fd(), range).ok()
    }
}

fn kind_of(metadata: &fs::Metadata, name: &str) -> Result<TargetKind> {
    let other = match FileType::from_raw_mode(metadata.mode()) {
        FileType::Directory => return Ok(TargetKind::Directory),
        FileType::RegularFile => return Ok(TargetKind::File),
        FileType::BlockDevice => return Ok(TargetKind::Block),
        FileType::Fifo => "a pipe",
        _ => "a socket",
    };
    Err(Failure::usage(format!("{name} is {other}"), "name a directory, a file, a disk or a tape"))
}

fn largest_file(filesystem: &str) -> Option<(Bytes, &'static str)> {
    let fat = matches!(filesystem, "vfat" | "msdos").then_some((Bytes(u32::MAX.into()), "FAT"));
    let own = getrlimit(Resource::Fsize).current.map(|bytes| (Bytes(bytes), "`ulimit -f`"));
    fat.into_iter().chain(own).min()
}

/// Zeros mean that direct I/O is only pretended; `None` that the kernel does not say.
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

/// FUSE and 9p refuse shared mappings where they keep no cache.
fn takes_mapping(file: &File) -> bool {
    let _ = fcntl_setfl(file, OFlags::NOATIME);
    let mapped = Mapping::of_file(file.as_fd(), Bytes::PAGE.0 as usize, false);
    !mapped.is_err_and(|error| error.raw_os_error() == Some(libc::ENODEV))
}

/// Reads at the very end, where the kernel checks the flag and then has nothing to fetch.
fn takes_dontcache(file: &File, kind: TargetKind, size: u64) -> bool {
    let end = if kind == TargetKind::Directory { 0 } else { size };
    let flag = ReadWriteFlags::from_bits_retain(block::RWF_DONTCACHE);
    let read = preadv2(file, &mut [IoSliceMut::new(&mut [0])], end, flag);
    !matches!(read, Err(Errno::OPNOTSUPP | Errno::NOSYS))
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
