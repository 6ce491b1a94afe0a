//! The descriptors that processes have open. `/proc` hides those of other users and PID namespaces.

use std::path::PathBuf;

use crate::sys::sysfs;

pub struct Descriptor {
    pub pid: u32,
    /// The link is in `/proc/PID/fd`, and leads to `path`.
    pub link: PathBuf,
    pub path: PathBuf,
}

/// Sockets, pipes and the like are left out. They have no path, and can be very many.
pub fn all() -> impl Iterator<Item = Descriptor> {
    let pids = sysfs::entries("/proc").into_iter().flat_map(|entry| sysfs::name(&entry).parse());
    pids.flat_map(|pid| {
        sysfs::entries(format!("/proc/{pid}/fd")).into_iter().filter_map(move |link| {
            let path = link.read_link().ok().filter(|path| path.is_absolute())?;
            Some(Descriptor { pid, link, path })
        })
    })
}

/// Returns this process's number in `/proc`, which may be of another namespace than its own.
pub fn own_pid() -> Option<u32> {
    sysfs::name(&std::fs::read_link("/proc/self").ok()?).parse().ok()
}

impl Descriptor {
    pub fn info(&self) -> String {
        sysfs::table(format!("/proc/{}/fdinfo/{}", self.pid, sysfs::name(&self.link)))
    }
}
