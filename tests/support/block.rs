//! Loop devices, their partitions and their counters. All of it needs root.

use std::fs;
use std::os::unix::fs::MetadataExt;

use rustix::fs::{CWD, FileType, mknodat};

use super::files::Dir;
use super::{tool, undo};

/// The unit of sysfs and `addpart`, whatever the device's own sector size.
const KERNEL_SECTOR_BYTES: u64 = 512;

#[derive(Clone, Copy)]
pub struct LoopOptions {
    pub sector_bytes: u64,
    /// Bypass the page cache of the backing file.
    pub direct_io: bool,
    pub read_only: bool,
}

impl Default for LoopOptions {
    fn default() -> Self {
        Self { sector_bytes: 512, direct_io: false, read_only: false }
    }
}

pub struct LoopDevice {
    path: String,
    backing: String,
    _own_backing: Option<Dir>,
}

impl LoopDevice {
    /// On a file of its own, full of noise.
    pub fn filled(size_bytes: u64) -> Self {
        Self::filled_with(size_bytes, LoopOptions::default())
    }

    /// The same, with its file cached and no writeback still to come.
    pub fn settled(size_bytes: u64) -> Self {
        let device = Self::filled(size_bytes);
        fs::File::open(device.backing()).unwrap().sync_all().unwrap();
        device
    }

    pub fn filled_with(size_bytes: u64, options: LoopOptions) -> Self {
        let dir = Dir::temporary();
        Self::attach(&dir.file("backing", size_bytes), options, Some(dir))
    }

    /// On a sparse file of its own, so any size is quick.
    pub fn blank(size_bytes: u64) -> Self {
        let dir = Dir::temporary();
        Self::attach(&dir.sparse_file("backing", size_bytes), LoopOptions::default(), Some(dir))
    }

    /// On a file or device of the caller's, which must outlive it.
    pub fn on(backing: &str, options: LoopOptions) -> Self {
        Self::attach(backing, options, None)
    }

    fn attach(backing: &str, options: LoopOptions, own_backing: Option<Dir>) -> Self {
        let sector_bytes = options.sector_bytes.to_string();
        let mut args =
            vec!["--find", "--show", "--partscan", "--sector-size", &sector_bytes, backing];
        args.extend(options.direct_io.then_some("--direct-io=on"));
        args.extend(options.read_only.then_some("--read-only"));
        Self {
            path: tool("losetup", &args),
            backing: backing.to_owned(),
            _own_backing: own_backing,
        }
    }

    pub fn path(&self) -> &str {
        &self.path
    }

    /// The kernel's name for it: `loop3`.
    pub fn name(&self) -> &str {
        self.path.trim_start_matches("/dev/")
    }

    pub fn backing(&self) -> &str {
        &self.backing
    }

    /// Returns the path of the new partition. No table is written, as a kernel need not have a parser for one.
    pub fn add_partition(&self, number: u32, start_bytes: u64, size_bytes: u64) -> String {
        let [start, size] =
            [start_bytes, size_bytes].map(|bytes| (bytes / KERNEL_SECTOR_BYTES).to_string());
        tool("addpart", &[&self.path, &number.to_string(), &start, &size]);
        let path = format!("{}p{number}", self.path);
        super::wait_until("the partition has a node", || fs::exists(&path).unwrap());
        path
    }

    /// Makes a second node for this device, on a filesystem that allows them.
    pub fn add_node(&self, path: &str) {
        let number = fs::metadata(&self.path).unwrap().rdev();
        mknodat(CWD, path, FileType::BlockDevice, 0o600.into(), number).unwrap();
    }

    /// Runs `action`, and returns what the kernel counted on this device meanwhile.
    pub fn counting<T>(&self, action: impl FnOnce() -> T) -> (T, Counters) {
        let before = self.stat();
        let result = action();
        (
            result,
            Counters::from_stat(
                self.stat().iter().zip(before).map(|(after, before)| after.wrapping_sub(before)),
            ),
        )
    }

    /// The totals so far, which include earlier users of this device number.
    pub fn counters(&self) -> Counters {
        Counters::from_stat(self.stat().into_iter())
    }

    fn stat(&self) -> Vec<u64> {
        let text = fs::read_to_string(format!("/sys/block/{}/stat", self.name())).unwrap();
        text.split_whitespace().map(|field| field.parse().unwrap()).collect()
    }
}

impl Drop for LoopDevice {
    fn drop(&mut self) {
        undo("losetup", &["--detach", &self.path]);
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Counters {
    pub read_ios: u64,
    pub read_merges: u64,
    pub read_bytes: u64,
    pub write_bytes: u64,
    pub discard_bytes: u64,
    pub flushes: u64,
}

impl Counters {
    /// The columns are those of the kernel's `Documentation/block/stat.rst`.
    fn from_stat(columns: impl Iterator<Item = u64>) -> Self {
        let columns: Vec<_> = columns.collect();
        Self {
            read_ios: columns[0],
            read_merges: columns[1],
            read_bytes: columns[2] * KERNEL_SECTOR_BYTES,
            write_bytes: columns[6] * KERNEL_SECTOR_BYTES,
            discard_bytes: columns[13] * KERNEL_SECTOR_BYTES,
            flushes: columns[15],
        }
    }
}

/// A device or file in use as swap.
pub struct Swap(String);

impl Swap {
    pub fn on(path: &str) -> Self {
        tool("mkswap", &[path]);
        tool("swapon", &[path]);
        Self(path.to_owned())
    }
}

impl Drop for Swap {
    fn drop(&mut self) {
        undo("swapoff", &[&self.0]);
    }
}
