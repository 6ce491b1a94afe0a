//! What a kernel thread does, going by its name.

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
    known.map_or("other kernel threads", |(role, _)| role)
}

/// A worker is named like `kworker/u8:2-loop0`, after the queue that it served last.
fn workqueue(thread: &str) -> Option<&str> {
    thread.strip_prefix("kworker/")?.split_once(['-', '+']).map(|(_, queue)| queue)
}

/// The name without the worker's number, which changes from one trial to the next.
pub fn stable_name(thread: &str) -> String {
    workqueue(thread).map_or_else(|| thread.to_owned(), |queue| format!("kworker-{queue}"))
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
