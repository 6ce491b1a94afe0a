//! Evicts some files from the page cache, and checks that they are gone.

use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use rustix::fs::{Access, Advice, access, fadvise, fstatfs};
use rustix::process::geteuid;
use walkdir::WalkDir;

use crate::failure::{Failure, Result};
use crate::meter::OnProgress;
use crate::plan::format::size;
use crate::record::Eviction;
use crate::sys::{self, memory, signal};

/// The types of tmpfs, ramfs and hugetlbfs, whose files have no other home than memory.
const MEMORY_FILESYSTEMS: [u32; 3] = [0x0102_1994, 0x8584_58f6, 0x9584_58f6];
/// A run is still cold if this share of the bytes stayed in memory.
const MAX_WARM_SHARE: f64 = 0.01;

/// Links inside a folder are not followed, as they may lead to anyone's files.
pub fn evict(paths: &[PathBuf], tick: OnProgress) -> Result<Eviction> {
    let mut eviction = Eviction::default();
    for top in paths {
        let failure = |path: &Path, error: io::Error| {
            Failure::unusable(format_args!("evict {} for --cold", path.display()), error)
        };
        let real = top.canonicalize().map_err(|error| failure(top, error))?;
        if !real.is_file() && !real.is_dir() {
            let cause = format!("--cold cannot evict {}", top.display());
            return Err(Failure::usage(cause, "name a regular file or a folder"));
        }
        for entry in WalkDir::new(real).into_iter().take_while(|_| signal::interrupted().is_none())
        {
            let entry = entry.map_err(|error| failure(top, error.into()))?;
            if entry.file_type().is_file() {
                let flags = libc::O_NOFOLLOW | libc::O_NONBLOCK;
                let opened = File::options().read(true).custom_flags(flags).open(entry.path());
                let file = opened.map_err(|error| failure(top, error))?;
                check_filesystem(&file, entry.path())?;
                evict_file(&file, entry.path(), &mut eviction)
                    .map_err(|error| failure(top, error))?;
            }
            tick(0);
        }
    }
    let Eviction { bytes, cached_bytes, .. } = eviction;
    if cached_bytes as f64 > MAX_WARM_SHARE * bytes as f64 && signal::interrupted().is_none() {
        return Err(Failure::usage(
            format!(
                "{} of the {} named by --cold stayed in memory",
                size(cached_bytes),
                size(bytes)
            ),
            "stop the programs that use or map those files, or move the files to a disk",
        ));
    }
    Ok(eviction)
}

/// The page cache would show a file on ZFS as evicted, and shows nothing of another user's file.
fn check_filesystem(file: &File, path: &Path) -> Result<()> {
    let (cause, cure) = if sys::is_on_zfs(file) {
        (
            "ZFS has a cache of its own",
            "leave --cold out, and use a dataset with primarycache=metadata",
        )
    } else if fstatfs(file).is_ok_and(|fs| MEMORY_FILESYSTEMS.contains(&(fs.f_type as u32))) {
        ("its filesystem is in memory", "move the files to a disk, or leave --cold out")
    } else {
        return Ok(());
    };
    Err(Failure::usage(format!("--cold cannot evict {}, as {cause}", path.display()), cure))
}

fn evict_file(file: &File, path: &Path, eviction: &mut Eviction) -> io::Result<()> {
    let metadata = file.metadata()?;
    // For a file that we neither own nor may write, the kernel claims that every page is cached.
    let is_shown = metadata.uid() == geteuid().as_raw() || access(path, Access::WRITE_OK).is_ok();
    let evicted = || -> io::Result<_> {
        fadvise(file, 0, None, Advice::DontNeed)?;
        Ok(memory::cached_bytes(file.as_fd(), metadata.len()).ok().filter(|_| is_shown))
    };
    let mut cached_bytes = evicted()?;
    // Dirty pages stay until they are written.
    if cached_bytes != Some(0) && file.sync_data().is_ok() {
        cached_bytes = evicted()?;
    }
    eviction.bytes += metadata.len();
    eviction.cached_bytes += cached_bytes.unwrap_or(0);
    eviction.unchecked_bytes += if cached_bytes.is_none() { metadata.len() } else { 0 };
    Ok(())
}

#[cfg(test)]
mod tests {
    use rustix::mm::{MapFlags, ProtFlags, mmap, munmap};

    use super::*;

    #[test]
    fn a_file_whose_pages_stay_is_refused() {
        const BYTES: usize = 1 << 20;
        // The folder for temporary files may be in memory, and that of the test program is not.
        let folder = std::env::current_exe().unwrap().parent().unwrap().to_owned();
        let file = tempfile::NamedTempFile::new_in(folder).unwrap();
        std::fs::write(&file, vec![1; BYTES]).unwrap();
        let flags = MapFlags::SHARED | MapFlags::POPULATE;
        // SAFETY: the kernel picks an unused address, which is never read.
        let start = unsafe { mmap(std::ptr::null_mut(), BYTES, ProtFlags::READ, flags, &file, 0) };
        let evicted = || evict(&[file.path().to_owned()], &mut |_| ());
        let cause = evicted().unwrap_err().cause;
        assert_eq!(cause, "1 MiB of the 1 MiB named by --cold stayed in memory");
        // SAFETY: nothing refers to the mapping.
        unsafe { munmap(start.unwrap(), BYTES) }.unwrap();
        assert_eq!(evicted().unwrap().cached_bytes, 0);
    }
}
