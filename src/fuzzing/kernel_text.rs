//! The parsers of `/proc` and `/sys`.

use std::fs;
use std::path::Path;
use std::time::Duration;

use crate::failure::Result;
use crate::meter::{Load, Meter};
use crate::plan::Bytes;
use crate::sys::sysfs;
use crate::target;

const FILES: [&str; 8] = [
    "proc/stat",
    "proc/diskstats",
    "proc/self/mountstats",
    "proc/7/stat",
    "proc/7/task/7/schedstat",
    "proc/7/task/8/schedstat",
    "proc/self/task/9/comm",
    "proc/self/task/9/schedstat",
];

/// The bytes are texts parted by NUL: the files above before a trial, then the same after it.
/// Every line is also read as one of `mountinfo`, and of `meminfo`.
pub fn kernel_text(bytes: &[u8]) {
    let root = tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir()).unwrap();
    let mut tree = Tree { root: root.path(), texts: bytes.split(|&byte| byte == 0) };
    tree.start().unwrap();
    Meter::under(root.path()).measure(&mut tree, None, &mut |_| ()).unwrap();

    let text = String::from_utf8_lossy(bytes);
    for line in text.split(['\0', '\n']) {
        target::parse_mount(line);
        sysfs::field(line, "MemTotal").map(str::parse::<Bytes>);
    }
}

/// A load whose only work is to give each file its next text.
struct Tree<'a, Texts> {
    root: &'a Path,
    texts: Texts,
}

impl<'a, Texts: Iterator<Item = &'a [u8]>> Load for Tree<'_, Texts> {
    fn start(&mut self) -> Result<()> {
        for (file, text) in FILES.iter().zip(&mut self.texts) {
            let path = self.root.join(file);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        Ok(())
    }

    fn wait(&mut self, _: Duration) -> bool {
        true
    }
}
