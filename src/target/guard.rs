//! The only source of permission to write.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File, OpenOptions};
use std::ops::Range;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustix::fs::{Access, FlockOperation, access, flock};
use rustix::io::Errno;

use super::created_files::CreatedFiles;
use super::device::Device;
use super::paths::{free_space, is_under_dev, resolve_absent};
use super::{Identity, Target, existing_data, in_use, tape};
use crate::advice::{Command, Flag, set, step};
use crate::failure::{Failure, Result};
use crate::plan::{Bytes, DataFile, Plan, Region, TargetKind};

/// The paths of `--destroy`, and `--append`.
pub struct Consent {
    destroy: Vec<PathBuf>,
    append: bool,
    /// Files that are empty, or that an earlier run made and no one has touched since.
    made: HashSet<Identity>,
    listed: HashSet<Identity>,
}

/// What the guard allows on one target. While it lives, no one else can claim that target.
#[derive(Clone)]
pub struct GuardedTarget {
    pub(super) target: Target,
    writable: Option<Range<u64>>,
    /// Whether a tape may be written only after what it holds.
    pub(super) appends: bool,
    /// Whether a named file may be emptied and extended.
    pub(super) may_resize: bool,
    /// Whether the target is a file that may be written, and holds nothing but what iotoll wrote.
    pub(super) is_ours: bool,
    claims: Arc<[File]>,
}

/// No request that writes or trims can be built without a permit.
#[derive(Clone)]
pub struct WritePermit {
    file: Option<Arc<File>>,
    range: Range<u64>,
    claims: Arc<[File]>,
}

impl Consent {
    /// Each path must be one of the targets: a stray one is a sign of a pasted or mistyped command.
    pub fn new(paths: &[PathBuf], append: bool, targets: &[Target]) -> Result<Self> {
        let is_tape = |target: &&Target| target.facts.kind == TargetKind::Tape;
        let tapes: Vec<_> = targets.iter().filter(is_tape).collect();
        if append && tapes.is_empty() {
            let cause = "--append is for tapes, and no target is one";
            return Err(Failure::usage(cause, "leave it out"));
        } else if append && tapes.iter().any(|tape| paths.iter().any(|path| tape.is_at(path))) {
            let cause = "--append keeps what a tape holds, and --destroy gives it up";
            return Err(Failure::usage(cause, "choose one of them"));
        }
        match paths.iter().find(|path| !targets.iter().any(|target| target.is_at(path))) {
            Some(stray) => Err(Failure::refused(
                format!("--destroy names {}, which is not a target of this run", stray.display()),
                "it must name the very file or device that is to be overwritten",
            )),
            None => Ok(Self {
                destroy: paths.to_vec(),
                append,
                made: HashSet::new(),
                listed: HashSet::new(),
            }),
        }
    }

    /// Adds those of `targets` that are empty, or still as the run that made them left them.
    pub fn extend_to_made_files(&mut self, targets: &[Target]) {
        let noted = CreatedFiles::load();
        let is_made = |target: &&Target| {
            let path = &target.facts.path;
            let is_empty =
                || is_stored_file(path) && fs::metadata(path).is_ok_and(|file| file.len() == 0);
            target.facts.kind == TargetKind::File
                && !target.is_absent()
                && (noted.holds(path) || is_empty())
        };
        self.made.extend(targets.iter().filter(is_made).map(|target| target.identity));
    }

    /// Adds those of `targets` that are among `paths`, or are regular files under one of them, and
    /// returns their indexes.
    pub fn extend_to_paths(&mut self, paths: &[PathBuf], targets: &[Target]) -> Result<Vec<usize>> {
        let resolved = paths.iter().filter_map(|path| path.canonicalize().ok());
        let (directories, others): (Vec<_>, Vec<_>) = resolved.partition(|path| path.is_dir());
        directories.iter().try_for_each(|directory| check_not_too_wide(directory))?;
        let is_listed = |target: &Target| {
            let file = target.facts.path.canonicalize().ok().filter(|path| is_stored_file(path));
            file.is_some_and(|file| directories.iter().any(|directory| file.starts_with(directory)))
                || others.iter().any(|path| target.is_at(path))
        };
        let added: Vec<_> = (0..targets.len())
            .filter(|&index| is_listed(&targets[index]) && !self.covers(&targets[index]))
            .collect();
        self.listed.extend(added.iter().map(|&index| targets[index].identity));
        Ok(added)
    }

    pub fn covers(&self, target: &Target) -> bool {
        let appends = self.append && target.facts.kind == TargetKind::Tape;
        appends
            || self.made.contains(&target.identity)
            || self.listed.contains(&target.identity)
            || self.destroy.iter().any(|path| target.is_at(path))
    }

    /// Guards every target of `plan`, in its order. Nothing is opened for writing yet.
    pub fn guard(&self, plan: &Plan, targets: &[Target]) -> Result<Vec<GuardedTarget>> {
        let mut users = vec![Vec::new(); targets.len()];
        plan.io_workloads().for_each(|workload| users[workload.target].push(workload));
        let is_written = |index: &usize| users[*index].iter().any(|w| w.op.destroys());
        let written: Vec<_> =
            (0..targets.len()).filter(is_written).map(|index| &targets[index]).collect();
        // What is written by one path would look corrupt on the other.
        if plan.schedule.verify
            && let Some(pair) = in_use::two_paths_among(&written)
        {
            let [first, second] = pair.map(|target| &target.facts.name);
            let cause = format!("{first} and {second} are two paths to one disk");
            return Err(Failure::usage(cause, "verify one at a time"));
        }
        let mut guarded = Vec::new();
        for (index, (own, target)) in users.iter().zip(targets).enumerate() {
            let is_changed = plan.data_file(index).is_some_and(DataFile::is_changed);
            let writers: Vec<_> = own.iter().filter(|w| w.op.destroys()).cloned().collect();
            let (writable, claims) = match target.facts.kind {
                TargetKind::Directory if !own.is_empty() => {
                    check_scratch_directory(target)?;
                    (Some(Region::around(own).range()), Vec::new())
                }
                TargetKind::Directory
                    if plan.file_works().next().is_some() || plan.file_calls().next().is_some() =>
                {
                    check_scratch_directory(target)?;
                    (Some(0..0), Vec::new())
                }
                // Nothing can be lost yet. A file is claimed when it is made.
                _ if target.is_absent() => (Some(0..target.facts.size.0), Vec::new()),
                TargetKind::File if is_changed => {
                    let explain = |failure| explain_change(plan, index, failure);
                    (Some(0..target.facts.size.0), self.claim(target, &written).map_err(explain)?)
                }
                TargetKind::File | TargetKind::Block if !writers.is_empty() => {
                    (Some(Region::around(&writers).range()), self.claim(target, &written)?)
                }
                // The driver itself admits only one opener.
                TargetKind::Tape if !writers.is_empty() => {
                    self.check_tape(target)?;
                    (Some(Region::around(&writers).range()), Vec::new())
                }
                _ => (None, Vec::new()),
            };
            guarded.push(GuardedTarget {
                target: target.clone(),
                may_resize: plan.layout_of(index).is_some(),
                is_ours: writable.is_some() && self.made.contains(&target.identity),
                writable,
                appends: self.append,
                claims: claims.into(),
            });
        }
        check_free_space(plan, targets)?;
        Ok(guarded)
    }

    fn check_tape(&self, target: &Target) -> Result<()> {
        let name = &target.facts.name;
        if target.description.tape.as_ref().is_some_and(|tape| tape.write_protected) {
            let cause = format!("the tape in {name} is write-protected");
            return Err(Failure::refused(
                cause,
                [set(Flag::Op, "read"), step("slide the cartridge's switch")],
            ));
        } else if self.covers(target) {
            return Ok(());
        }
        let state = if tape::is_blank(target)? { "looks blank" } else { "holds data" };
        Err(Failure::refused(
            format!("the tape in {name} {state}, and writing loses all that lies beyond"),
            "add --append to write after what is recorded, or --destroy and its path to write over it",
        ))
    }

    fn claim(&self, target: &Target, written: &[&Target]) -> Result<Vec<File>> {
        let (name, path) = (&target.facts.name, &target.facts.path);
        let claims = if target.is_claimed_by_peer {
            in_use::check_claimed_by_peer(target)?;
            Vec::new()
        } else {
            in_use::check_unclaimed_uses(target, written)?;
            claim_with_backing(target.identity, path, name, None)?
        };
        if !self.covers(target) {
            return Err(Failure::refused(
                format!(
                    "writing would destroy {name}, which holds {}",
                    existing_data::describe(target)
                ),
                [
                    step("if that may be lost, add --destroy and its path"),
                    step("list it in IOTOLL_DESTROY").only_for(&[Command::Fio]),
                    step("name a new file").only_for(&[Command::Fio]),
                    step("name a directory, which gets a harmless scratch file").only_for(&[
                        Command::Survey,
                        Command::Run,
                        Command::RunJob,
                        Command::Tune,
                    ]),
                ],
            ));
        }
        access(path, Access::WRITE_OK)
            .map_err(|error| Failure::unusable(format_args!("write to {name}"), error))?;
        Ok(claims)
    }
}

/// An unset variable turns `$SCRATCH/` into the root, and `$HOME/$SCRATCH` into the home.
fn check_not_too_wide(directory: &Path) -> Result<()> {
    let system = ["/etc", "/usr", "/var", "/boot", "/home"].map(PathBuf::from);
    let mut vital = system.into_iter().chain(std::env::home_dir()).flat_map(fs::canonicalize);
    let identity = Identity::at(directory);
    if vital.any(|vital| vital.ancestors().any(|above| Identity::at(above) == identity)) {
        return Err(Failure::refused(
            format!("consent for {} would cover the system or a home", directory.display()),
            "look for an unset variable, and name the job's own directory or files",
        ));
    }
    Ok(())
}

/// The files of `/proc` and `/sys` pass for regular and empty, and writing to them gives orders.
fn is_stored_file(path: &Path) -> bool {
    let is_fuse = || {
        rustix::fs::statfs(path)
            .is_ok_and(|found| found.f_type == libc::FUSE_SUPER_MAGIC as rustix::fs::FsWord)
    };
    path.is_file() && (free_space(path).is_some() || is_fuse())
}

/// A job that only reads does not look as if it could lose anything.
fn explain_change(plan: &Plan, target: usize, failure: Failure) -> Failure {
    let Some(layout) = plan.layout_of(target) else {
        return failure.within("the job would remove its file");
    };
    failure.within(format!("the job needs a file of {}, and would make it anew", layout.length))
}

/// Claims a file or device, and whatever a loop device would pass the writes on to.
fn claim_with_backing(
    identity: Identity,
    path: &Path,
    name: &str,
    through: Option<&Device>,
) -> Result<Vec<File>> {
    in_use::check_kernel_uses(identity, name, through)?;
    let Identity::Device(number) = identity else {
        // The file behind a loop device may be out of our reach, and the device's claim covers it.
        return if through.is_some() { Ok(Vec::new()) } else { Ok(vec![lock_file(path, name)?]) };
    };
    let device = Device::numbered(number).ok_or_else(|| {
        let cause = format!("without /sys there is no telling whether {name} is in use");
        Failure::refused(cause, "mount sysfs on /sys")
    })?;
    check_device_takes_writes(&device, name)?;
    let mut claims = vec![claim_device(path, name)?];
    let disk = device.whole();
    if let Some((backing, path)) = disk.backing().zip(disk.backing_path()) {
        let name = format!("{} (behind {name})", path.display());
        claims.extend(claim_with_backing(backing, &path, &name, Some(&disk))?);
    }
    Ok(claims)
}

fn check_device_takes_writes(device: &Device, name: &str) -> Result<()> {
    if device.text("ro").is_some_and(|flag| flag == "1") {
        let cause = format!("{name} is set read-only");
        return Err(Failure::refused(
            cause,
            [set(Flag::Op, "read"), step("lift that with blockdev --setrw")],
        ));
    }
    if device.queue::<String>("zoned").is_some_and(|model| model == "host-managed") {
        let cause =
            format!("{name} is a host-managed zoned device, which takes writes only in order");
        return Err(Failure::refused(
            cause,
            [set(Flag::Op, "read"), step("measure a filesystem on it")],
        ));
    }
    Ok(())
}

fn claim_device(path: &Path, name: &str) -> Result<File> {
    let opened = OpenOptions::new().read(true).custom_flags(libc::O_EXCL).open(path);
    opened.map_err(|error| match error.raw_os_error() {
        Some(libc::EBUSY) => Failure::refused(
            format!("{name} is in use: mounted in another namespace, held by another program, or overlapping another target"),
            "release it first",
        ),
        _ => Failure::unusable(format_args!("claim {name}"), error),
    })
}

fn lock_file(path: &Path, name: &str) -> Result<File> {
    let file =
        File::open(path).map_err(|error| Failure::unusable(format_args!("open {name}"), error))?;
    // Some filesystems have no locks, which is no reason to refuse.
    if flock(&file, FlockOperation::NonBlockingLockExclusive) == Err(Errno::WOULDBLOCK) {
        return Err(Failure::refused(
            format!("{name} is in use: another program holds a lock on it"),
            "wait for that program to end; iotoll locks a file itself, and needs no flock around it",
        ));
    }
    Ok(file)
}

fn check_scratch_directory(directory: &Target) -> Result<()> {
    let (name, path) = (&directory.facts.name, &directory.facts.path);
    if is_under_dev(path) || directory.filesystem() == Some("devtmpfs") {
        let cause = format!("{name} holds device nodes, and is no place for a scratch file");
        return Err(Failure::refused(cause, "name the device itself, or a directory on a disk"));
    }
    access(path, Access::WRITE_OK | Access::EXEC_OK).map_err(|error| {
        Failure::unusable(format_args!("make a scratch file in {name}"), error)
            .with_cure("name a directory that you may write to, or an existing file to read")
    })
}

/// Checks that the files can be made, and that there is room to lay them out.
fn check_free_space(plan: &Plan, targets: &[Target]) -> Result<()> {
    let mut needed = HashMap::<u64, u64>::new();
    for file in &plan.data_files {
        let Some(layout) = &file.layout else { continue };
        let target = &targets[file.target];
        let (name, path) = (&target.facts.name, &target.facts.path);
        let above = if target.is_absent() { resolve_absent(path) } else { None };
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
            let failure = Failure::usage(cause, "lower the size, or free some space");
            return Err(Failure { error_number: Some(libc::ENOSPC), ..failure });
        }
    }
    Ok(())
}

impl GuardedTarget {
    /// Takes `file`, which was made just now, for the absent target.
    pub(super) fn adopt(&mut self, file: File) -> Result<()> {
        let (name, path) = (&self.target.facts.name, &self.target.facts.path);
        let made =
            file.metadata().map_err(|error| Failure::io(format_args!("make {name}"), error))?;
        self.claims = Arc::new([lock_file(path, name)?]);
        self.target.identity = Identity::of(&made);
        self.is_ours = true;
        Ok(())
    }

    pub(super) fn allows_writing(&self) -> bool {
        self.writable.is_some()
    }

    /// `file` must be the guarded target, or a scratch file in it.
    pub(super) fn permit(&self, file: &Arc<File>) -> Option<WritePermit> {
        let range = self.writable.clone()?;
        Some(WritePermit { file: Some(Arc::clone(file)), range, claims: Arc::clone(&self.claims) })
    }
}

impl WritePermit {
    /// Allows any range of no file at all: what the null engine writes to.
    pub fn nowhere() -> Self {
        Self { file: None, range: 0..u64::MAX, claims: Arc::new([]) }
    }

    /// Returns the claim on the target itself, and the range. The kernel module checks both.
    pub fn claimed_range(&self) -> Option<(BorrowedFd<'_>, Range<u64>)> {
        Some((self.claims.first()?.as_fd(), self.range.clone()))
    }

    /// Returns the file to write `length` bytes at `offset` to.
    ///
    /// # Panics
    /// Outside the permitted range, which only a bug could ask for: stopping is the lesser harm.
    #[inline]
    pub fn file_for(&self, offset: u64, length: u64) -> Option<BorrowedFd<'_>> {
        assert!(
            self.range.start <= offset && offset + length <= self.range.end,
            "a write strayed outside its permit"
        );
        self.file.as_ref().map(AsFd::as_fd)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[should_panic(expected = "outside its permit")]
    fn a_permit_stops_a_write_one_byte_past_its_range() {
        let permit = WritePermit { range: 4096..8192, ..WritePermit::nowhere() };
        permit.file_for(4096, 4097);
    }
}
