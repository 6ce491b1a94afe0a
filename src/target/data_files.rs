//! Makes the named files of a plan, and afterwards notes or removes them.

use std::collections::HashMap;
use std::fs::{self, OpenOptions};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;

use rustix::fs::{Access, access, statvfs};
use rustix::time::{ClockId, clock_gettime};

use super::resolver::resolve_absent;
use super::{GuardedTarget, Identity, Target, created_files};
use crate::failure::{Failure, Result};
use crate::plan::{Bytes, DataFile, Plan};

/// The clearances of a plan, with every file there.
pub struct DataFiles<'plan> {
    pub guarded_targets: Vec<GuardedTarget>,
    files: &'plan [DataFile],
    /// The targets that were not there before.
    new: Vec<usize>,
    /// In seconds. An earlier change time shows a filesystem that does not keep them.
    earliest_change: i64,
}

impl<'plan> DataFiles<'plan> {
    /// Those that are missing are made empty. If one cannot be, none is left behind.
    pub fn make(plan: &'plan Plan, guarded_targets: &[GuardedTarget]) -> Result<Self> {
        const SERVER_CLOCK_LAG_SECONDS: i64 = 3600;
        let earliest_change = clock_gettime(ClockId::Realtime).tv_sec - SERVER_CLOCK_LAG_SECONDS;
        let (guarded_targets, files) = (guarded_targets.to_vec(), plan.data_files.as_slice());
        let mut all = Self { guarded_targets, files, new: Vec::new(), earliest_change };
        for file in &plan.data_files {
            let guarded = &mut all.guarded_targets[file.target];
            if guarded.target.is_absent() {
                let made = create(&guarded.target).and_then(|new| guarded.adopt(new));
                if let Err(failure) = made {
                    let _ = all.close(false);
                    return Err(failure);
                }
                all.new.push(file.target);
            }
        }
        Ok(all)
    }

    /// To be called once nothing has them open for writing. Unless they `are_laid_out`, the new
    /// ones are removed. Returns what could not be done.
    pub fn close(self, are_laid_out: bool) -> Vec<Failure> {
        let (mut ours, mut failures) = (Vec::new(), Vec::new());
        for file in self.files {
            let GuardedTarget { target, is_ours, .. } = &self.guarded_targets[file.target];
            let (name, path) = (&target.facts.name, &target.facts.path);
            let found = path.symlink_metadata().ok();
            let Some(found) = found.filter(|found| Identity::of(found) == target.identity) else {
                continue;
            };
            let is_abandoned = !are_laid_out && self.new.binary_search(&file.target).is_ok();
            if is_abandoned || (are_laid_out && file.is_removed) {
                let removed = fs::remove_file(path).err();
                failures
                    .extend(removed.map(|error| Failure::io(format_args!("remove {name}"), error)));
            } else if *is_ours && found.ctime() >= self.earliest_change {
                ours.push(found);
            }
        }
        if let Some(Err(error)) = (!ours.is_empty()).then(|| created_files::note(&ours)) {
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
    made.map_err(|error| Failure::unusable(format_args!("make {name}"), error))
}

/// Checks that the files can be made, and that there is room to lay them out.
pub fn check_room(plan: &Plan, targets: &[Target]) -> Result<()> {
    let mut needed = HashMap::<u64, u64>::new();
    for (file, layout) in
        plan.data_files.iter().filter_map(|file| Some((file, file.layout.as_ref()?)))
    {
        let target = &targets[file.target];
        let (name, path) = (&target.facts.name, &target.facts.path);
        let above = resolve_absent(path).filter(|_| target.is_absent());
        if let Some((directory, _)) = &above {
            access(directory, Access::WRITE_OK | Access::EXEC_OK)
                .map_err(|error| Failure::unusable(format_args!("make {name}"), error))?;
        }
        let held = fs::metadata(path).map_or(0, |file| file.blocks() * Bytes::SECTOR.0);
        let needed = needed.entry(target.facts.filesystem).or_default();
        *needed = needed.saturating_add(layout.space().0.saturating_sub(held));
        let free = free_space(above.as_ref().map_or(path, |(directory, _)| directory));
        if let Some(free) = free.filter(|free| free.0 < *needed) {
            let needed = Bytes(*needed);
            let cause =
                format!("the files up to {name} need {needed} of space, and {free} is free");
            return Err(Failure::usage(cause, "lower the size, or free some space"));
        }
    }
    Ok(())
}

/// Nothing on a filesystem that keeps no count, as many FUSE ones, which report zero of everything.
pub fn free_space(path: &Path) -> Option<Bytes> {
    let space = statvfs(path).ok().filter(|space| space.f_blocks > 0)?;
    Some(Bytes(space.f_bavail.saturating_mul(space.f_frsize)))
}
