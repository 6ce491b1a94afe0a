//! Decides whether another program's lock says that a file or device is in use.
//!
//! Trying for a lock finds a conflict in any namespace, and on any client of a file server, but
//! only on that very inode. `/proc` names the holder, and also shows locks on other nodes of a
//! device, such as those that libvirt makes for each guest. So both are asked.

use std::cell::LazyCell;
use std::fs::File;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::time::{Duration, Instant};

use rustix::fs::{FlockOperation, flock};
use rustix::io::Errno;
use rustix::process::{Flock, FlockType, fcntl_getlk};

use super::lock_table::{self, Kind, Lock};
use super::overlap::Overlap;
use crate::failure::{Failure, Result};
use crate::target::Identity;

/// udev takes a shared `flock` on a disk while it examines it.
const UDEV_PROGRAMS: [&str; 3] = ["systemd-udevd", "(udev-worker)", "udevd"];
/// Inside a container udev cannot be seen by name, so its lock is given this long to go away.
const UDEV_WAIT: Duration = Duration::from_secs(5);
/// Another iotoll, on another partition, may be trying for the same lock.
const RIVAL_WAIT: Duration = Duration::from_millis(500);
const POLL_INTERVAL: Duration = Duration::from_millis(50);

struct Conflict {
    failure: Failure,
    /// The conflict may take this long to go away by itself.
    wait: Duration,
}

pub fn check(overlaps: &[Overlap]) -> Result<()> {
    let start = Instant::now();
    loop {
        // Reading every descriptor on the machine is slow, and a job may have thousands of files.
        let table = LazyCell::new(lock_table::all);
        let conflicts = [Kind::Range, Kind::Flock].into_iter().flat_map(|kind| {
            let table = &table;
            overlaps.iter().filter_map(move |overlap| conflict(overlap, kind, table))
        });
        match conflicts.min_by_key(|conflict| conflict.wait) {
            None => return Ok(()),
            Some(conflict) if start.elapsed() >= conflict.wait => return Err(conflict.failure),
            Some(_) => std::thread::sleep(POLL_INTERVAL),
        }
    }
}

/// Checks a file for a rank that leaves the claim to another. That rank's `flock` is no rival, and
/// on some network filesystems it looks like a lock on every byte.
pub fn check_partial_locks(file: &Overlap) -> Result<()> {
    let lock = open(file).as_ref().and_then(range_lock);
    if lock.is_none_or(|lock| (lock.start, lock.length) == (0, 0)) {
        return Ok(());
    }
    let conflict = conflict(file, Kind::Range, &LazyCell::new(lock_table::all));
    conflict.map_or(Ok(()), |conflict| Err(conflict.failure))
}

fn conflict(
    overlap: &Overlap,
    kind: Kind,
    table: &LazyCell<Vec<Lock>, impl FnOnce() -> Vec<Lock>>,
) -> Option<Conflict> {
    let file = open(overlap);
    let is_locked = file.as_ref().is_some_and(|file| match kind {
        Kind::Flock => would_block(file, FlockOperation::NonBlockingLockExclusive),
        Kind::Range => range_lock(file).is_some(),
    });
    let is_file = matches!(overlap.identity, Identity::Inode { .. });
    if is_file && file.is_some() && !is_locked {
        return None;
    }
    let node = file.as_ref().and_then(|file| file.metadata().ok());
    let node = node.map(|node| Identity::Inode { device: node.dev(), inode: node.ino() });
    let is_exclusive = kind == Kind::Flock
        && file.is_some_and(|file| would_block(&file, FlockOperation::NonBlockingLockShared));

    let is_on_it = |lock: &&Lock| lock.on == overlap.identity || Some(lock.on) == node;
    let listed: Vec<_> = table.iter().filter(|lock| lock.kind == kind).filter(is_on_it).collect();
    let ancestry = lock_table::ancestry();
    let harmless: Vec<_> = listed.iter().filter(|lock| is_harmless(lock, &ancestry)).collect();
    let is_rival = |lock: &&&Lock| harmless.iter().all(|own| own.description != lock.description);
    let holder = match listed.iter().find(is_rival) {
        Some(rival) => rival.pid.and_then(describe_process),
        None if is_locked && harmless.is_empty() => None,
        None => return None,
    };
    let (holder, name) = (holder.as_deref().unwrap_or("another program"), &overlap.name);
    let cause = format!("{name} is in use: {holder} holds a lock on it");
    let wait = match kind {
        Kind::Range => Duration::ZERO,
        Kind::Flock if is_file || is_exclusive => RIVAL_WAIT,
        Kind::Flock => UDEV_WAIT,
    };
    let failure = Failure::refused(cause, "stop that program, or wait for it to end");
    Some(Conflict { failure, wait })
}

/// `flock DEVICE iotoll ...` takes its lock for our sake. A parent with a byte-range lock is more
/// likely a database, unless it locks everything and hands the descriptor down to us.
fn is_harmless(lock: &Lock, ancestry: &[u32]) -> bool {
    let Some(pid) = lock.pid else { return false };
    match lock.kind {
        Kind::Range => lock.covers_all && ancestry.first() == Some(&pid),
        Kind::Flock => {
            ancestry.contains(&pid)
                || lock_table::program(pid).is_some_and(|name| UDEV_PROGRAMS.contains(&&*name))
        }
    }
}

fn describe_process(pid: u32) -> Option<String> {
    Some(format!("{} (process {pid})", lock_table::program(pid)?.escape_debug()))
}

/// Generic nodes are left closed, as opening one can wait for, or keep out, its exclusive user.
fn open(overlap: &Overlap) -> Option<File> {
    if matches!(overlap.identity, Identity::CharacterDevice(_)) || !overlap.is_reachable() {
        return None;
    }
    File::options().read(true).custom_flags(libc::O_NONBLOCK).open(&overlap.path).ok()
}

/// Some filesystems have no locks, which is no reason to refuse.
fn would_block(file: &File, operation: FlockOperation) -> bool {
    let taken = flock(file, operation);
    let _ = flock(file, FlockOperation::Unlock);
    taken == Err(Errno::WOULDBLOCK)
}

fn range_lock(file: &File) -> Option<Flock> {
    fcntl_getlk(file, &Flock::from(FlockType::WriteLock)).ok().flatten()
}
