//! The storage that another program is seen to use. Without root the kernel does not say, so this
//! goes by the paths that its command names and the files that it has open.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, Metadata};
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};

use rustix::time::{ClockId, Timespec, clock_gettime};

use super::{FlushScope, stack};
use crate::record::{Footprint, Layer};
use crate::sys::sysfs;

/// These limits bound the cost of one look.
const MAX_PROCESSES: usize = 32;
const MAX_DESCRIPTORS: usize = 64;
const MAX_FILES_OF_A_MOUNT: usize = 8;

#[derive(Default)]
pub struct UsedFiles {
    named: Vec<PathBuf>,
    /// The latest files, by the id of their mount and whether they were open for writing.
    open: BTreeMap<(String, bool), Vec<PathBuf>>,
    devices: BTreeSet<PathBuf>,
    has_peers: bool,
    /// The present run began at this time, by the clock that stamps files.
    began: Timespec,
    /// The filesystems that any run has changed.
    pub changed: FlushScope,
}

impl UsedFiles {
    /// `named` are the words of a command that may be paths.
    pub fn new(named: Vec<PathBuf>) -> Self {
        Self { named, ..Self::default() }
    }

    /// Returns the filesystems that a command which has not yet run is likely to write to.
    pub fn likely_scope(&self) -> FlushScope {
        FlushScope::of(self.named.iter().flat_map(|path| with_folder(path)))
    }

    pub fn begin_run(&mut self) {
        self.began = clock_gettime(ClockId::RealtimeCoarse);
    }

    /// Reads only `/proc`, so that a filesystem that hangs cannot hold the look up.
    pub fn look_at(&mut self, pids: &[u32]) {
        // Children do the work more often than their parents, and come later.
        for pid in pids.iter().rev().take(MAX_PROCESSES) {
            let descriptors = fs::read_dir(format!("/proc/{pid}/fd")).into_iter().flatten();
            for descriptor in descriptors.flatten().take(MAX_DESCRIPTORS) {
                let Ok(path) = fs::read_link(descriptor.path()) else { continue };
                let number = descriptor.file_name().display().to_string();
                if path.starts_with("/dev") {
                    self.devices.insert(path);
                } else if path.is_absolute() {
                    let info = sysfs::text(format!("/proc/{pid}/fdinfo/{number}"));
                    self.add_open(path, &info.unwrap_or_default());
                } else if !["0", "1", "2"].contains(&&*number) {
                    self.has_peers |= path.to_string_lossy().starts_with("socket:");
                }
            }
        }
    }

    fn add_open(&mut self, path: PathBuf, fdinfo: &str) {
        let Some(mount) = sysfs::field(fdinfo, "mnt_id") else { return };
        let flags =
            sysfs::field(fdinfo, "flags").and_then(|flags| i32::from_str_radix(flags, 8).ok());
        let is_for_writing = flags.is_some_and(|flags| flags & libc::O_ACCMODE != libc::O_RDONLY);
        let files = self.open.entry((mount.to_owned(), is_for_writing)).or_default();
        if !files.contains(&path) {
            files.insert(0, path);
            files.truncate(MAX_FILES_OF_A_MOUNT);
        }
    }

    /// Finds the filesystems on which one of its files, or the folder of one, has changed in this run.
    pub fn end_run(&mut self) {
        let files = self.named.iter().chain(self.open.values().flatten());
        for path in BTreeSet::from_iter(files.flat_map(|path| with_folder(path))) {
            let Ok(metadata) = path.metadata() else { continue };
            let kind = metadata.file_type();
            self.has_peers |= kind.is_fifo() || kind.is_socket();
            // What is in `/proc` or `/sys` is stamped when it is looked at.
            let is_stored = !["/proc", "/sys", "/dev"].iter().any(|top| path.starts_with(top));
            if is_stored && (kind.is_file() || kind.is_dir()) && has_changed(&metadata, self.began)
            {
                self.changed.add(path);
            }
        }
    }

    /// Whether the program changed files through FUSE, whose daemon may keep them on another
    /// filesystem.
    pub fn has_changed_fuse(&self) -> bool {
        self.changed.roots().any(|root| is_fuse(root))
    }

    pub fn has_tape(&self) -> bool {
        let is_tape =
            |path: &PathBuf| Path::new("/sys/class/scsi_tape").join(sysfs::name(path)).exists();
        self.devices.iter().any(is_tape)
    }

    pub fn footprint(&self) -> Footprint {
        let named = self.named.iter().filter_map(|path| path.canonicalize().ok());
        let open = self.open.values().filter_map(|files| files.first());
        let seen = open.chain(&self.devices).chain(self.changed.roots()).cloned();
        let mut layers = Vec::new();
        for layer in
            BTreeSet::from_iter(named.chain(seen)).iter().flat_map(|path| stack::under(path))
        {
            let layer = without_details(layer);
            if !layers.contains(&layer) {
                layers.push(layer);
            }
        }
        let top_devices = |path| {
            let devices = Vec::from_iter(
                stack::under(path).into_iter().filter(|layer| layer.filesystem().is_none()),
            );
            let top = devices.first().map(|layer| layer.level);
            devices
                .into_iter()
                .filter(move |layer| Some(layer.level) == top)
                .map(|layer| layer.name)
        };
        let written = self.changed.roots().chain(&self.devices).flat_map(|path| top_devices(path));
        // A daemon need not keep a file's change time, so opening it for writing counts too.
        let for_writing = self.open.iter().filter(|((_, is_for_writing), _)| *is_for_writing);
        let opened_fuse =
            for_writing.filter_map(|(_, files)| files.first()).any(|path| is_fuse(path));
        Footprint {
            written_devices: BTreeSet::from_iter(written).into_iter().collect(),
            layers,
            changed_files: !self.changed.is_empty(),
            changed_fuse: opened_fuse || self.has_changed_fuse(),
            wrote_elsewhere: self.changed.is_whole_machine,
            has_peers: self.has_peers,
            has_tape: self.has_tape(),
        }
    }
}

/// Making or deleting a file changes its folder.
fn with_folder(path: &Path) -> impl Iterator<Item = &Path> {
    let folder =
        path.parent().map(|folder| if folder == Path::new("") { Path::new(".") } else { folder });
    [path].into_iter().chain(folder)
}

fn is_fuse(path: &Path) -> bool {
    stack::under(path).first().is_some_and(Layer::is_fuse)
}

fn has_changed(metadata: &Metadata, since: Timespec) -> bool {
    // Some filesystems keep only whole seconds.
    let since_ns = if metadata.ctime_nsec() == 0 { 0 } else { since.tv_nsec };
    (metadata.ctime(), metadata.ctime_nsec()) >= (since.tv_sec, since_ns)
}

/// A record of a command names no path, but for those that its daemons and counters go by.
fn without_details(layer: Layer) -> Layer {
    let is_local =
        layer.filesystem().is_some_and(|name| !name.starts_with("nfs")) && !layer.is_fuse();
    let Layer { level, kind, name, driver, counted_as, .. } = layer;
    let name = if is_local { String::new() } else { name };
    Layer { level, kind, name, driver, counted_as, ..Layer::default() }
}
