//! Finds a process's cgroup, and calls it by the name of its service or container.

use std::collections::HashMap;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use itertools::Itertools;
use procfs_core::{FromRead, ProcessCGroups};
use serde_json::Value;
use walkdir::WalkDir;

use super::names::Announced;
use crate::record::{OwnerName, without_ids};
use crate::sys::sysfs;

/// cgroup v2 is mounted at the first of these that has its files.
const MOUNT_POINTS: [&str; 2] = ["/sys/fs/cgroup", "/sys/fs/cgroup/unified"];
const ROOT_ID: u64 = 1;
/// Beyond this many, the groups that have gone are forgotten.
const MAX_GROUPS: usize = 50_000;
const CONTAINER_ID_DIGITS: usize = 64;
/// Docker shows this much of an id.
const SHORT_ID_DIGITS: usize = 12;

#[derive(Default)]
pub struct Cgroups {
    /// A group of cgroup v2 has its inode's number for an id. One that was never found has no path.
    paths: HashMap<u64, Option<String>>,
    names: HashMap<String, OwnerName>,
}

impl Cgroups {
    pub fn look_up(&mut self, id: u64) {
        if self.paths.contains_key(&id) {
            return;
        } else if self.paths.len() > MAX_GROUPS {
            *self = Self::default();
        }
        let is_mount = |point: &&str| Path::new(point).join("cgroup.controllers").exists();
        let top = MOUNT_POINTS.into_iter().find(is_mount).unwrap_or(MOUNT_POINTS[0]);
        let folders = WalkDir::new(top).same_file_system(true).into_iter();
        for folder in folders.filter_entry(|entry| entry.file_type().is_dir()).flatten() {
            let path =
                Path::new("/").join(folder.path().strip_prefix(top).unwrap_or(folder.path()));
            self.paths
                .extend(folder.metadata().map(|one| (one.ino(), Some(path.display().to_string()))));
        }
        self.paths.entry(id).or_default();
    }

    /// A machine that arranges its processes in cgroup v1 leaves them all at the root of v2.
    pub fn name_of(&mut self, process: &Announced) -> Option<OwnerName> {
        let path = match process.cgroup {
            ROOT_ID => path_in_v1(process.number).unwrap_or_else(|| "/".to_owned()),
            id => self.paths.get(&id)?.clone()?,
        };
        let name = |path: &String| OwnerName {
            name: familiar_name(path, Path::new("/")),
            cgroup: Some(without_ids(path)),
            ..OwnerName::default()
        };
        Some(self.names.entry(path).or_insert_with_key(name).clone())
    }
}

/// Returns the longest of the process's paths, since not every hierarchy divides as finely.
fn path_in_v1(pid: u32) -> Option<String> {
    let groups = ProcessCGroups::from_file(format!("/proc/{pid}/cgroup")).ok()?;
    groups
        .into_iter()
        .map(|group| group.pathname)
        .max_by_key(|path| path.matches('/').count() + usize::from(path != "/"))
}

/// The containers' engines keep their files under `root`.
fn familiar_name(path: &str, root: &Path) -> String {
    let is_id = |word: &&str| {
        word.len() == CONTAINER_ID_DIGITS && word.bytes().all(|digit| digit.is_ascii_hexdigit())
    };
    if let Some(id) = path.rsplit(['/', '-', '.', ':']).find(is_id) {
        return container_name(id, root).unwrap_or_else(|| id[..SHORT_ID_DIGITS].to_owned());
    }
    // A service may have groups of its own inside.
    let service = path.rsplit('/').find_map(|unit| unit.strip_suffix(".service"));
    let last = path.rsplit('/').next().filter(|name| !name.is_empty()).unwrap_or("/");
    let name = service.filter(|name| !name.starts_with("user@")).unwrap_or(last);
    without_ids(name.trim_end_matches(".scope"))
}

fn container_name(id: &str, root: &Path) -> Option<String> {
    let json = |path: &str| serde_json::from_str::<Value>(&sysfs::text(root.join(path))?).ok();
    let of_docker = || {
        let settings = json(&format!("var/lib/docker/containers/{id}/config.v2.json"))?;
        Some(settings["Name"].as_str()?.trim_start_matches('/').to_owned())
    };
    let of_podman = || {
        let all = json("var/lib/containers/storage/overlay-containers/containers.json")?;
        let own = all.as_array()?.iter().find(|container| container["id"] == id)?;
        Some(own["names"][0].as_str()?.to_owned())
    };
    // Kubernetes names each container's log POD_NAMESPACE_CONTAINER-ID.log.
    let of_kubernetes = || {
        let logs = sysfs::entries(root.join("var/log/containers"));
        let ending = format!("-{id}.log");
        let log =
            logs.iter().find_map(|log| Some(sysfs::name(log).strip_suffix(&ending)?.to_owned()))?;
        let [pod, namespace, container] = log.split('_').collect_array()?;
        Some(format!("{namespace}/{pod}/{container}"))
    };
    of_kubernetes().or_else(of_docker).or_else(of_podman)
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn services_and_containers_have_the_names_that_their_tools_show() {
        let root = tempfile::tempdir().unwrap();
        let [docker, podman, pod, unknown] = ["a", "b", "c", "d"].map(|digit| digit.repeat(64));
        for (path, text) in [
            (
                format!("lib/docker/containers/{docker}/config.v2.json"),
                r#"{"Name":"/shop"}"#.into(),
            ),
            (
                "lib/containers/storage/overlay-containers/containers.json".into(),
                format!(r#"[{{"id":"{podman}","names":["wiki"]}}]"#),
            ),
            (format!("log/containers/db-0_prod_postgres-{pod}.log"), String::new()),
        ] {
            let path = root.path().join("var").join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        for (path, name) in [
            (format!("/system.slice/docker-{docker}.scope"), "shop"),
            (format!("/docker/{docker}"), "shop"),
            (format!("/machine.slice/libpod-{podman}.scope/container"), "wiki"),
            (format!("/kubepods.slice/cri-containerd-{pod}.scope"), "prod/db-0/postgres"),
            (format!("/docker/{unknown}"), "dddddddddddd"),
            ("/system.slice/systemd-udevd.service/udev".into(), "systemd-udevd"),
            ("/user.slice/user-0.slice/session-4.scope".into(), "session-4"),
            ("/".into(), "/"),
        ] {
            assert_eq!(familiar_name(&path, root.path()), name);
        }
    }
}
