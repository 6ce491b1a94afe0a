//! One phase of work on a tree of small files, and where each file lies in that tree.

use std::fmt;
use std::str::FromStr;

use super::values::words;
use super::{BlockMix, Bytes, Phase};

words!(FileFlush {
    Never = "never",
    /// The whole filesystem is flushed, on the clock.
    End = "end",
    /// Each file is flushed, and then its directory.
    Each = "each",
});

words!(
    /// Whether the threads work in the same directories.
    Sharing {
        Private = "private",
        Shared = "shared",
    }
);

/// `None` for empty files.
#[derive(Clone, Debug, PartialEq)]
pub struct FileSizes(pub Option<BlockMix>);

/// Files are numbered from zero, and go to the threads in turn. All else follows from a file's
/// number, so that nothing is kept for each.
#[derive(Clone, Debug, PartialEq)]
pub struct TreeShape {
    /// The count is that of one rank.
    pub files: u64,
    pub sizes: FileSizes,
    pub per_dir: u64,
    pub threads: u32,
    pub sharing: Sharing,
}

#[derive(Clone, Debug, PartialEq)]
pub struct FileWork {
    pub target: usize,
    pub phase: Phase,
    pub shape: TreeShape,
    pub flush: FileFlush,
    pub drops_caches: bool,
}

impl Phase {
    pub fn changes_tree(self) -> bool {
        matches!(self, Self::Create | Self::Rename | Self::Delete)
    }
}

impl FileSizes {
    pub fn mean_bytes(&self) -> f64 {
        self.0.as_ref().map_or(0.0, BlockMix::mean_bytes)
    }

    pub fn largest(&self) -> Bytes {
        self.0.as_ref().map_or(Bytes(0), BlockMix::largest)
    }

    /// File `n` has the size at `n` modulo the length. Large and small ones alternate.
    pub fn cycle(&self) -> [u64; BlockMix::CYCLE_REQUESTS] {
        const STRIDE: usize = 617;
        let rising = self.0.as_ref().map(BlockMix::cycle).unwrap_or_default();
        std::array::from_fn(|index| {
            rising.get(index * STRIDE % BlockMix::CYCLE_REQUESTS).map_or(0, |size| size.0)
        })
    }
}

impl FromStr for FileSizes {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Ok(Self(if text.parse() == Ok(Bytes(0)) { None } else { Some(text.parse()?) }))
    }
}

impl fmt::Display for FileSizes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Some(mix) => mix.fmt(f),
            None => f.write_str("0"),
        }
    }
}

impl TreeShape {
    /// Returns the directories that are in use at one time.
    fn abreast(&self) -> u64 {
        if self.sharing == Sharing::Private { self.threads.into() } else { 1 }
    }

    pub fn directories(&self) -> u64 {
        self.files.div_ceil(self.per_dir * self.abreast()) * self.abreast()
    }

    /// Returns a file's directory, and the first file that lies beyond that directory.
    pub fn directory_of(&self, file: u64) -> (u64, u64) {
        let span = self.per_dir * self.abreast();
        (file / span * self.abreast() + file % self.abreast(), (file / span + 1) * span)
    }

    pub fn files_in(&self, directory: u64) -> u64 {
        let abreast = self.abreast();
        let first = directory / abreast * self.per_dir * abreast + directory % abreast;
        self.files.saturating_sub(first).div_ceil(abreast).min(self.per_dir)
    }

    pub fn bytes(&self) -> Bytes {
        let cycle = self.sizes.cycle();
        let (whole, rest) = (self.files / cycle.len() as u64, self.files as usize % cycle.len());
        Bytes(whole.saturating_mul(cycle.iter().sum()).saturating_add(cycle[..rest].iter().sum()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_file_has_one_directory_and_private_ones_have_one_thread() {
        for (sharing, files) in [Sharing::Private, Sharing::Shared]
            .into_iter()
            .flat_map(|sharing| [1, 20, 21, 47].map(|files| (sharing, files)))
        {
            let shape =
                TreeShape { files, sizes: FileSizes(None), per_dir: 7, threads: 3, sharing };
            for directory in 0..shape.directories() {
                let inside: Vec<_> =
                    (0..files).filter(|&file| shape.directory_of(file).0 == directory).collect();
                assert_eq!(inside.len() as u64, shape.files_in(directory));
                assert!(
                    sharing == Sharing::Shared
                        || inside.iter().all(|file| file % 3 == directory % 3)
                );
            }
            assert_eq!(
                (0..shape.directories()).map(|directory| shape.files_in(directory)).sum::<u64>(),
                files
            );
        }
    }
}
