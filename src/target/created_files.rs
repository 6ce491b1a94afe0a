//! The note of which files iotoll made, and of the state in which it left each.
//!
//! Nothing but the kernel can set a change time, so a file that still matches its note holds
//! nothing but what iotoll wrote. A note that is lost or damaged only means that `--destroy` is
//! needed, or that a backup is made.

use std::collections::HashSet;
use std::fs::{self, Metadata, OpenOptions};
use std::io::{self, Read};
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use rustix::time::{ClockId, clock_getres};

/// The oldest are forgotten first.
const MAX_NOTED_FILES: usize = 200_000;

/// The kind of contents that iotoll wrote to a file. A file makes way only for more of the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Contents {
    TestData,
    /// A report in any format, a log or a trace.
    Report,
    Record,
}

pub struct CreatedFiles(HashSet<String>);

impl CreatedFiles {
    pub fn load() -> Self {
        let text = notes_path().and_then(fs::read_to_string).unwrap_or_default();
        Self(text.lines().map(str::to_owned).collect())
    }

    /// Whether iotoll wrote such contents to the file, and no one has changed it since.
    pub fn is_untouched(&self, file: &Metadata, contents: Contents) -> bool {
        file.is_file() && self.0.contains(&line(file, contents))
    }

    /// Whether `path` holds nothing but test data.
    pub fn holds(&self, path: &Path) -> bool {
        fs::metadata(path).is_ok_and(|file| self.is_untouched(&file, Contents::TestData))
    }

    /// Whether a regular file holds anything but test data.
    pub fn is_of_worth(&self, file: &Metadata) -> bool {
        file.len() > 0 && !self.is_untouched(file, Contents::TestData)
    }
}

/// Notes files of test data.
pub fn note(files: &[Metadata]) -> io::Result<()> {
    note_contents(files, Contents::TestData)
}

/// Replaces any earlier notes of the same files.
pub fn note_contents(files: &[Metadata], contents: Contents) -> io::Result<()> {
    // A change within the same tick of the kernel's clock would leave the change time as it is.
    let tick = Duration::try_from(clock_getres(ClockId::RealtimeCoarse));
    std::thread::sleep(tick.unwrap_or_default());
    let path = notes_path()?;
    fs::create_dir_all(path.parent().unwrap_or(&path))?;
    let mut options = OpenOptions::new();
    let mut notes = options.read(true).write(true).create(true).mode(0o600).open(path)?;
    notes.lock()?;
    let mut bytes = Vec::new();
    notes.read_to_end(&mut bytes)?;
    let earlier = String::from_utf8_lossy(&bytes);
    let new: Vec<_> = files.iter().map(|file| line(file, contents)).collect();
    let replaced: HashSet<_> = new.iter().map(|line| inode_of(line)).collect();
    let kept = earlier.lines().filter(|line| !replaced.contains(inode_of(line)));
    let lines: Vec<_> = kept.chain(new.iter().map(String::as_str)).collect();
    let text = lines[lines.len().saturating_sub(MAX_NOTED_FILES)..].join("\n") + "\n";
    notes.write_all_at(text.as_bytes(), 0)?;
    notes.set_len(text.len() as u64)
}

fn line(file: &Metadata, contents: Contents) -> String {
    let changed = format!("{}.{:09}", file.ctime(), file.ctime_nsec());
    let mark = match contents {
        Contents::TestData => "",
        Contents::Report => " report",
        Contents::Record => " record",
    };
    format!("{}:{} {} {changed}{mark}", file.dev(), file.ino(), file.len())
}

fn inode_of(line: &str) -> &str {
    line.split(' ').next().unwrap_or(line)
}

fn notes_path() -> io::Result<PathBuf> {
    let given =
        std::env::var_os("XDG_STATE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    let state = given.or_else(|| Some(std::env::home_dir()?.join(".local/state")));
    Ok(state.ok_or(io::ErrorKind::NotFound)?.join("iotoll/made-files"))
}
