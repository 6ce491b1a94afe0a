//! Evicts some files from the page cache, and checks that they are gone.

use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use rustix::fs::{Access, Advice, access, fadvise};
use rustix::process::geteuid;
use walkdir::WalkDir;

use crate::failure::{Failure, Result};
use crate::meter::OnProgress;
use crate::record::Eviction;
use crate::sys::{self, memory, signal};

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
                if sys::is_on_zfs(&file) {
                    return Err(on_zfs(entry.path()));
                }
                evict_file(&file, entry.path(), &mut eviction)
                    .map_err(|error| failure(top, error))?;
            }
            tick(0);
        }
    }
    Ok(eviction)
}

/// ZFS keeps the data in its ARC, and the page cache would show the file as evicted.
fn on_zfs(path: &Path) -> Failure {
    Failure::usage(
        format!("--cold cannot evict {}, as ZFS has a cache of its own", path.display()),
        "leave --cold out, and use a dataset with primarycache=metadata",
    )
}

fn evict_file(file: &File, path: &Path, eviction: &mut Eviction) -> io::Result<()> {
    let metadata = file.metadata()?;
    // Of any other file, the kernel claims that every page is cached.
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
