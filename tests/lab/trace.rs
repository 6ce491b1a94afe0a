//! The trace on distributions' kernels, where the filesystems are modules.

use serde_json::Value;

use crate::guest::{Check, Guest, NVME};
use crate::support::json::Fields;

pub const OWNERS: &[Check] = checks![encryption_and_the_journals_go_to_the_writer];

const COMMITS: u64 = 10;

fn row<'a>(summary: &'a Value, name: &str) -> &'a Value {
    let row = summary.list("owners").iter().find(|row| row["name"] == name);
    row.unwrap_or_else(|| panic!("no {name} in {}", summary["owners"]))
}

fn encryption_and_the_journals_go_to_the_writer(guest: &mut Guest) {
    let mapping = guest.encrypt(NVME);
    guest.sh(&format!(
        "modprobe -a ext4 xfs loop; mkdir -p /mnt/ext4 /mnt/xfs
        mke2fs -q -t ext4 -b 1024 -E lazy_itable_init=0,lazy_journal_init=0 -J size=1 {mapping}
        truncate -s 300M /tmp/xfs; losetup /dev/loop1 /tmp/xfs; mkfs.xfs -q -K /dev/loop1
        mount {mapping} /mnt/ext4; mount /dev/loop1 /mnt/xfs; sync"
    ));
    let commit = |name: &str| {
        let write = format!("dd if=/dev/zero of=/mnt/ext4/{name}$i bs=64k count=1 conv=fsync");
        format!("for i in $(seq {COMMITS}); do {write} 2>/dev/null; done")
    };

    guest.sh(&format!("iotoll watch --json /tmp/watched -- sh -c '{}'", commit("a")));
    let record = guest.exits(0, "cat /tmp/watched; rm /tmp/watched").json();
    for role in ["encryption", "journal"] {
        let parts = record.list("cases.0.summary.cpu.parts");
        let is_traced = |part: &Value| part["name"] == role && part["evidence"] == "traced";
        assert!(parts.iter().any(is_traced), "no {role} in {parts:?}");
    }

    // XFS writes a new folder only later, in a thread of its own. A remount makes it do so.
    guest.sh(&format!(
        "set -m; iotoll watch --interval 100ms --json /tmp/watched > /tmp/lines &
        until [ -s /tmp/lines ]; do kill -0 $!; sleep 0.1; done
        {}; mkdir /mnt/xfs/folder; mount -o remount,ro /mnt/xfs; sync
        seen=$(wc -l < /tmp/lines)
        until [ $(wc -l < /tmp/lines) -gt $((seen + 1)) ]; do kill -0 $!; sleep 0.1; done
        kill -INT $!; wait $! || true",
        commit("b")
    ));
    let record = guest.exits(0, "cat /tmp/watched; rm /tmp/watched /tmp/lines").json();
    let summary = record.at("cases.0.summary");
    let owners = summary.list("owners");
    let of_dd = |field| {
        owners.iter().filter(|row| row["name"] == "dd").map(|row| row.count(field)).sum::<u64>()
    };
    let metadata_bytes = of_dd("metadata_bytes");
    assert!(metadata_bytes >= COMMITS * 3 * 1024, "{owners:?}");
    assert!(row(summary, "dd").number("flushes") > COMMITS as f64 / 2.0, "{owners:?}");
    let data_bytes = of_dd("device_written_bytes") - metadata_bytes;
    assert!(data_bytes.abs_diff(COMMITS << 16) < COMMITS << 13, "{owners:?}");
    assert!(row(summary, "mkdir").count("metadata_bytes") > 0, "{owners:?}");
    assert!(
        row(summary, "unattributed").count("device_written_bytes") < data_bytes / 10,
        "{owners:?}"
    );
    guest
        .sh("umount /mnt/ext4 /mnt/xfs; losetup -d /dev/loop1; rm /tmp/xfs; dmsetup remove secret");
}
