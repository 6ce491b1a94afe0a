//! Temporary directories and files. Paths are strings, so that they go straight into a command line.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

/// A directory that is removed, with its contents, when dropped.
pub struct Dir(tempfile::TempDir);

impl Dir {
    /// Beside the build's output, which is likelier than `/tmp` to be on a real disk.
    pub fn temporary() -> Self {
        Self(tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap())
    }

    /// One that any user can reach and write in; the build may lie in a private home directory.
    pub fn public() -> Self {
        let dir = tempfile::Builder::new().prefix("iotoll-test-").tempdir().unwrap();
        fs::set_permissions(dir.path(), Permissions::from_mode(0o777)).unwrap();
        Self(dir)
    }

    pub fn path(&self) -> &str {
        self.0.path().to_str().unwrap()
    }

    pub fn join(&self, name: &str) -> String {
        format!("{}/{name}", self.path())
    }

    /// Makes a file full of [`noise`], and returns its path.
    pub fn file(&self, name: &str, size_bytes: u64) -> String {
        let path = self.join(name);
        fs::write(&path, noise(size_bytes)).unwrap();
        path
    }

    /// Makes a file that is one hole, and returns its path.
    pub fn sparse_file(&self, name: &str, size_bytes: u64) -> String {
        let path = self.join(name);
        fs::File::create(&path).unwrap().set_len(size_bytes).unwrap();
        path
    }
}

/// Bytes without a pattern, the same on every call.
pub fn noise(size_bytes: u64) -> Vec<u8> {
    let mut bytes = vec![0; size_bytes as usize];
    Xoshiro256PlusPlus::seed_from_u64(1).fill_bytes(&mut bytes);
    bytes
}

/// The names in a directory, sorted.
pub fn names_in(directory: &str) -> Vec<String> {
    let entries = fs::read_dir(directory).unwrap();
    let mut names: Vec<_> =
        entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

/// Runs `action`, and asserts that the file or device holds the same bytes afterwards.
#[track_caller]
pub fn assert_untouched<T>(path: &str, action: impl FnOnce() -> T) -> T {
    let before = fs::read(path).unwrap();
    assert!(!before.is_empty(), "{path} has nothing to lose");
    let result = action();
    assert!(fs::read(path).unwrap() == before, "the contents of {path} changed");
    result
}
