//! Makes the named files of a plan, and afterwards notes or removes them.

use std::fs::{self, OpenOptions};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};

use rustix::time::{ClockId, clock_gettime};

use super::other_writers::OtherWriters;
use super::{GuardedTarget, Identity, Target, created_files};
use crate::failure::{Failure, Result};
use crate::plan::{DataFile, Plan};

/// The guarded targets of a plan, once all its files exist.
pub struct DataFiles<'plan> {
    pub guarded: Vec<GuardedTarget>,
    pub other_writers: OtherWriters,
    files: &'plan [DataFile],
    /// The targets that were not there before.
    new: Vec<usize>,
    /// A change time before this second shows a filesystem that does not keep change times.
    earliest_change: i64,
}

impl<'plan> DataFiles<'plan> {
    /// Makes the missing files, empty. If one cannot be made, none is left behind.
    pub fn make(plan: &'plan Plan, guarded: &[GuardedTarget]) -> Result<Self> {
        const SERVER_CLOCK_LAG_SECONDS: i64 = 3600;
        let earliest_change = clock_gettime(ClockId::Realtime).tv_sec - SERVER_CLOCK_LAG_SECONDS;
        let (guarded, files) = (guarded.to_vec(), plan.data_files.as_slice());
        let mut all = Self {
            guarded,
            other_writers: OtherWriters::default(),
            files,
            new: Vec::new(),
            earliest_change,
        };
        for file in &plan.data_files {
            let guarded = &mut all.guarded[file.target];
            if guarded.target.is_absent() {
                let made = create(&guarded.target).and_then(|new| guarded.adopt(new));
                if let Err(failure) = made {
                    let _ = all.close(false);
                    return Err(failure);
                }
                all.new.push(file.target);
            }
        }
        let ours = all.guarded.iter().enumerate().filter(|(_, guarded)| guarded.is_ours);
        let paths = ours.map(|(index, guarded)| (index, guarded.target.facts.path.as_path()));
        all.other_writers = OtherWriters::watch(paths);
        Ok(all)
    }

    /// Notes or removes the files, once nothing has them open for writing. Unless they
    /// `are_laid_out`, the new ones are removed. Returns what could not be done.
    pub fn close(self, are_laid_out: bool) -> Vec<Failure> {
        let (mut ours, mut failures) = (Vec::new(), Vec::new());
        for file in self.files {
            let GuardedTarget { target, is_ours, .. } = &self.guarded[file.target];
            let (name, path) = (&target.facts.name, &target.facts.path);
            let Ok(found) = path.symlink_metadata() else { continue };
            if Identity::of(&found) != target.identity {
                continue;
            }
            let is_abandoned = !are_laid_out && self.new.binary_search(&file.target).is_ok();
            if self.other_writers.written.contains(&file.target) {
                let cause = format!("another program opened {name} for writing during the run");
                let cure = "it is kept, and writing to it again will need --destroy";
                failures.push(Failure::refused(cause, cure));
            } else if is_abandoned || (are_laid_out && file.is_removed) {
                if let Err(error) = fs::remove_file(path) {
                    failures.push(Failure::io(format_args!("remove {name}"), error));
                }
            } else if *is_ours
                && found.ctime() >= self.earliest_change
                && !self.other_writers.unwatched.contains(&file.target)
            {
                ours.push(found);
            }
        }
        if !ours.is_empty()
            && let Err(error) = created_files::note(&ours)
        {
            let cure = "writing to them again will need --destroy; XDG_STATE_HOME moves the note";
            failures.push(Failure::io("note which files were made", error).with_cure(cure));
        }
        failures
    }
}

fn create(target: &Target) -> Result<fs::File> {
    let (name, path) = (&target.facts.name, &target.facts.path);
    let made = fs::create_dir_all(path.parent().unwrap_or(path))
        .and_then(|()| OpenOptions::new().write(true).create_new(true).mode(0o644).open(path));
    made.map_err(|error| Failure {
        error_number: error.raw_os_error(),
        ..Failure::unusable(format_args!("make {name}"), error)
    })
}
