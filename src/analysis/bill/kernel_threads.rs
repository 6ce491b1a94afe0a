//! What a kernel thread does and for whom, going by its name.

use crate::record::{Case, Layer, LoadKind, Workload};

pub const OTHER: &str = "other kernel threads";
/// These threads scan memory, at a pace that no I/O sets.
const SCANNERS: [&str; 2] = ["kdamond", "ksmd"];
/// These threads run virtual machines, as only a command can.
const OF_GUESTS: [&str; 2] = ["kvm-", "vhost-"];
/// The names of these threads and queues go on with that of their device.
const NAMED_FOR_DEVICES: [&str; 4] = ["jbd2/", "xfsaild/", "xfs-", "dio/"];

/// The first role with a prefix of the name wins.
const ROLES: [(&str, &[&str]); 9] = [
    ("loop", &["loop"]),
    (
        "encryption",
        &["kcryptd", "dmcrypt", "cryptd", "fscrypt", "blk_crypto", "pencrypt", "pdecrypt"],
    ),
    (
        "journal",
        &[
            "jbd2",
            "xfsaild",
            "xfs-cil",
            "xfs-log",
            "xfs-sync",
            "btrfs-transaction",
            "txg_",
            "f2fs_ckpt",
        ],
    ),
    (
        "writeback",
        &[
            "flush-",
            "writeback",
            "ext4-rsv",
            "xfs-conv",
            "btrfs-worker",
            "btrfs-delalloc",
            "btrfs-endio-write",
            "btrfs-flush",
            "z_wr",
        ],
    ),
    ("reclaim", &["kswapd", "kcompactd", "arc_evict", "arc_prune", "arc_reap"]),
    (
        "completion",
        &["kblockd", "dio/", "bio_complete", "btrfs-endio", "ksoftirqd", "irq/", "z_rd"],
    ),
    ("raid", &["md", "raid", "kdmflush", "kcopyd", "dm-"]),
    (
        "network storage",
        &["rpciod", "xprtiod", "nfs", "ceph", "cifs", "iscsi", "nvme_tcp", "knbd", "ptlrpc"],
    ),
    ("io_uring clean-up", &["iou_"]),
];

pub fn role(thread: &str) -> &'static str {
    let job = workqueue(thread).unwrap_or(thread);
    let known =
        ROLES.iter().find(|(_, prefixes)| prefixes.iter().any(|prefix| job.starts_with(prefix)));
    known.map_or(OTHER, |(role, _)| role)
}

/// A worker is named like `kworker/u8:2-loop0`, after the queue that it served last.
fn workqueue(thread: &str) -> Option<&str> {
    thread.strip_prefix("kworker/")?.split_once(['-', '+']).map(|(_, queue)| queue)
}

/// Returns the name without the worker's number, which changes from one trial to the next.
pub fn stable_name(thread: &str) -> String {
    workqueue(thread).map_or_else(|| thread.to_owned(), |queue| format!("kworker-{queue}"))
}

/// Tells the kernel threads that a case can set to work from those that it cannot.
pub struct ThreadFilter<'a> {
    /// The layers under the targets, unless they are unknown, as a command's are.
    layers: Option<Vec<&'a Layer>>,
    writes: bool,
    uses_ring: bool,
}

impl<'a> ThreadFilter<'a> {
    pub fn of(case: &'a Case) -> Self {
        let is_command = !case.load.is_own();
        let any = |test: fn(&Workload) -> bool| is_command || case.workloads.iter().any(test);
        let is_known = !is_command && case.targets().all(|target| !target.stack.is_empty());
        Self {
            layers: is_known.then(|| case.targets().flat_map(|target| &target.stack).collect()),
            // Reading a file may change its time of access.
            writes: case.load != LoadKind::Block || any(|workload| workload.op != "read"),
            uses_ring: any(|workload| workload.engine().uses_ring()),
        }
    }

    /// Returns false if the thread plainly works for something else. A worker that is named after another
    /// device of the same kind as ours serves both in turn, so it is included.
    pub fn includes(&self, thread: &str) -> bool {
        let job = workqueue(thread).unwrap_or(thread);
        let has = |kind: &str| {
            self.layers.as_ref().is_none_or(|all| all.iter().any(|layer| layer.kind == kind))
        };
        let is_among = |names: &[&str]| names.iter().any(|name| job.starts_with(name));
        let is_possible = match role(thread) {
            "loop" => has("loop"),
            "journal" | "writeback" => self.writes,
            "io_uring clean-up" => self.uses_ring,
            _ => !is_among(&SCANNERS) && (self.layers.is_none() || !is_among(&OF_GUESTS)),
        };
        is_possible && (workqueue(thread).is_some() || self.may_name(thread))
    }

    /// Returns false if the thread bears the name of a device that is not under the targets.
    pub fn may_name(&self, thread: &str) -> bool {
        let (Some(layers), Some(device)) = (&self.layers, device_of(thread)) else { return true };
        // A thread's name is cut at 15 bytes, or goes on with the journal's inode.
        let is_named = |layer: &&Layer| {
            let rest = device.strip_prefix(&layer.name);
            rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(['-', '_']))
                || (thread.len() == 15 && layer.name.starts_with(device))
        };
        let hides_devices = |layer: &&Layer| layer.hides_devices() || layer.is_fuse();
        layers.iter().any(is_named) || (role(thread) != "loop" && layers.iter().any(hides_devices))
    }
}

/// Returns the part of a thread's name that begins with its device's.
fn device_of(thread: &str) -> Option<&str> {
    let job = workqueue(thread).unwrap_or(thread);
    let is_numbered = |prefix: &str| {
        job.strip_prefix(prefix).is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
    };
    if is_numbered("loop") || is_numbered("md") {
        return Some(job);
    }
    let is_named = NAMED_FOR_DEVICES.iter().any(|prefix| job.starts_with(prefix));
    job.split_once('/').map(|(_, device)| device).filter(|_| is_named)
}

#[cfg(test)]
mod tests {
    #[test]
    fn threads_are_grouped_by_their_work() {
        for (thread, role) in [
            ("kworker/u8:2+loop0", "loop"),
            ("kworker/u8:1-flush-254:0", "writeback"),
            ("kworker/u17:0-kcryptd/253:0", "encryption"),
            ("dmcrypt_write/253:0", "encryption"),
            ("jbd2/sda1-8", "journal"),
            ("kswapd0", "reclaim"),
            ("kworker/1:1H-kblockd", "completion"),
            ("kworker/0:1", "other kernel threads"),
        ] {
            assert_eq!(super::role(thread), role, "{thread}");
        }
    }
}
