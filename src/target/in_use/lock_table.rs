//! The file locks that `/proc` shows, and the processes that hold them. It hides those of other
//! PID namespaces, and the descriptors of other users.

use std::path::Path;

use rustix::fs::{AtFlags, CWD, FileType, StatxFlags, makedev, statx};

use crate::sys::sysfs;
use crate::target::{Identity, descriptors};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Flock,
    /// POSIX and OFD locks conflict with each other, but not with `flock`.
    Range,
}

/// One lock is listed once for each process that has inherited its descriptor.
pub struct Lock {
    pub kind: Kind,
    pub on: Identity,
    pub pid: Option<u32>,
    pub covers_all: bool,
    /// The kernel's words for it, which are the same wherever it is listed.
    pub description: String,
}

/// Descriptors come first, since `/proc/locks` has no process for an OFD lock, and for `flock`
/// the one that took it, which may have ended.
pub fn all() -> Vec<Lock> {
    let mut locks = Vec::new();
    for descriptor in descriptors::all() {
        let info = descriptor.info();
        for lock in info.lines().filter_map(|line| parse(line.strip_prefix("lock:")?)) {
            let Some(on) = identity_of(&descriptor.link) else { continue };
            locks.push(Lock { on, pid: Some(descriptor.pid), ..lock });
        }
    }
    locks.extend(sysfs::table("/proc/locks").lines().filter_map(parse));
    locks
}

/// Takes `1: POSIX ADVISORY WRITE 812 fe:00:1311 0 EOF`, but no lease and no waiting lock.
fn parse(line: &str) -> Option<Lock> {
    let words: Vec<_> = line.split_whitespace().skip(1).collect();
    let [kind, _, _, pid, file, start, end] = words[..] else { return None };
    let kind = match kind {
        "FLOCK" => Kind::Flock,
        "POSIX" | "OFDLCK" => Kind::Range,
        _ => return None,
    };
    let [major, minor, inode] = file.split(':').collect::<Vec<_>>()[..] else { return None };
    let hex = |text| u32::from_str_radix(text, 16).ok();
    let device = makedev(hex(major)?, hex(minor)?);
    let on = Identity::Inode { device, inode: inode.parse().ok()? };
    let covers_all = start == "0" && end == "EOF";
    Some(Lock { kind, on, pid: pid.parse().ok(), covers_all, description: words.join(" ") })
}

/// Asks no file server, as that of an unrelated process may be down.
fn identity_of(descriptor: &Path) -> Option<Identity> {
    let wanted = StatxFlags::TYPE | StatxFlags::INO;
    let status = statx(CWD, descriptor, AtFlags::STATX_DONT_SYNC, wanted).ok()?;
    let number = makedev(status.stx_rdev_major, status.stx_rdev_minor);
    let device = makedev(status.stx_dev_major, status.stx_dev_minor);
    Some(match FileType::from_raw_mode(status.stx_mode.into()) {
        FileType::BlockDevice => Identity::Device(number),
        FileType::CharacterDevice => Identity::CharacterDevice(number),
        _ => Identity::Inode { device, inode: status.stx_ino },
    })
}

/// Returns the name of a process's program, without its arguments.
pub fn program(pid: u32) -> Option<String> {
    sysfs::text(format!("/proc/{pid}/comm"))
}

/// This process, its parent, and so on, by the numbers that `/proc` gives them.
pub fn ancestry() -> Vec<u32> {
    let parent = |pid: &u32| {
        let status = sysfs::text(format!("/proc/{pid}/status"))?;
        sysfs::field(&status, "PPid")?.parse().ok().filter(|parent| *parent != 0)
    };
    std::iter::successors(descriptors::own_pid(), parent).collect()
}
