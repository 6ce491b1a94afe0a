//! Finds the folders of this process's control groups, on cgroup v1 and v2.

use std::path::{Component, Path, PathBuf};

use procfs_core::process::MountInfo;
use procfs_core::{FromRead, ProcessCGroup, ProcessCGroups};

use crate::sys::sysfs;

#[derive(Clone)]
pub struct Group {
    /// Its path in the hierarchy, as far as our cgroup namespace shows that.
    pub name: String,
    pub folder: PathBuf,
    pub is_v2: bool,
}

impl Group {
    pub fn text(&self, file: &str) -> Option<String> {
        sysfs::text(self.folder.join(file))
    }

    pub fn number(&self, file: &str) -> Option<u64> {
        sysfs::number(self.folder.join(file))
    }

    /// Reads from a file whose lines are each a key and a number.
    pub fn stat(&self, file: &str, key: &str) -> Option<u64> {
        sysfs::keyed_number(&self.text(file)?, key)
    }
}

/// Returns our own group and then its visible ancestors, in the v1 hierarchy of this controller or
/// else in v2's. `proc` and the mount points are looked for under `root`.
pub fn groups(root: &Path, controller: &str) -> Vec<Group> {
    let memberships = sysfs::table(root.join("proc/self/cgroup"));
    let memberships =
        ProcessCGroups::from_read(memberships.as_bytes()).map_or(Vec::new(), |all| all.0);
    let v1 = memberships.iter().find(|own| own.controllers.iter().any(|name| name == controller));
    let v2 = memberships.iter().find(|own| own.controllers.is_empty());
    let Some(ProcessCGroup { pathname, .. }) = v1.or(v2) else { return Vec::new() };
    let (own, is_v2) = (sysfs::unescape(pathname), v1.is_none());

    let is_ours = |mount: &MountInfo| match is_v2 {
        true => mount.fs_type == "cgroup2",
        false => mount.fs_type == "cgroup" && mount.super_options.contains_key(controller),
    };
    let through_mount = |mount: MountInfo| {
        let (top, point) =
            (sysfs::unescape(&mount.root), sysfs::unescape(mount.mount_point.to_str()?));
        let point = root.join(point.strip_prefix("/").ok()?);
        let (top, below) = match own.strip_prefix(&top) {
            Ok(below) => (top, below.to_owned()),
            Err(_) => (PathBuf::from("/"), search_outside_namespace(&point, &top, &own)?),
        };
        // Another mount may have covered this one.
        if !point.join(&below).join("cgroup.procs").exists() {
            return None;
        }
        let group = |path: &Path| Group {
            name: top.join(path).components().as_path().display().to_string(),
            folder: point.join(path),
            is_v2,
        };
        Some(below.ancestors().map(group).collect::<Vec<_>>())
    };
    let mountinfo = sysfs::table(root.join("proc/self/mountinfo"));
    let mounts = mountinfo.lines().filter_map(|line| MountInfo::from_line(line).ok());
    mounts.filter(is_ours).filter_map(through_mount).max_by_key(Vec::len).unwrap_or_default()
}

/// A mount from outside our cgroup namespace has a top such as `/../..`, which gives the depth of
/// the namespace's root and not its name. Returns the path from `point` to the group that lists us.
fn search_outside_namespace(point: &Path, top: &Path, own: &Path) -> Option<PathBuf> {
    let mut folders = vec![point.to_owned()];
    for step in top.components().skip(1) {
        if step != Component::ParentDir {
            return None;
        }
        folders = folders.iter().flat_map(sysfs::entries).filter(|path| path.is_dir()).collect();
    }
    let (own, pid) = (own.strip_prefix("/").ok()?, std::process::id().to_string());
    let lists_us = |folder: &PathBuf| {
        sysfs::text(folder.join("cgroup.procs")).is_some_and(|ids| ids.lines().any(|id| id == pid))
    };
    let found = folders.iter().map(|folder| folder.join(own)).find(lists_us)?;
    Some(found.strip_prefix(point).ok()?.to_owned())
}
