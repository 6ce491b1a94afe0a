//! The limits of cgroup v2, set on the parent of iotoll's group.

use serde_json::Value;

use crate::guest::{Check, Guest, NVME, ONCE, QUICK_IOTOLL};
use crate::support::json::Fields;

pub const THROTTLING: &[Check] = checks![an_io_limit_throttles, a_cpu_quota_throttles];
pub const MEMORY: &[Check] = checks![a_memory_limit_sizes_the_scratch_file];

/// Makes `/cg/NAME/own`, sets `file` in its parent, and returns what runs a command in it.
fn limited(guest: &mut Guest, name: &str, file: &str, value: &str) -> String {
    guest.sh(&format!(
        "[[ -d /cg ]] || {{ mkdir /cg; mount -t cgroup2 none /cg; }}
        mkdir -p /cg/{name}/own
        echo +cpu +io +memory | tee /cg/cgroup.subtree_control >/cg/{name}/cgroup.subtree_control
        echo {value} >/cg/{name}/{file}"
    ));
    format!("sh -c 'echo $$ >/cg/{name}/own/cgroup.procs; exec \"$@\"' sh {QUICK_IOTOLL}")
}

fn throttling_limit(record: &Value) -> &Value {
    let found = record.list("findings").iter().find(|finding| finding["code"] == "throttled");
    found.unwrap_or_else(|| panic!("not throttled: {}", record["findings"])).at("evidence.limits.0")
}

fn an_io_limit_throttles(guest: &mut Guest) {
    let number = guest.sh("cat /sys/block/nvme0n1/dev");
    let iotoll = limited(guest, "io", "io.max", &format!("{number} riops=20"));
    let run = format!("{iotoll} run {NVME} --bs 4k {ONCE} --json -");
    let record = guest.exits(0, &run).json();
    let limit = throttling_limit(&record);
    assert_eq!((limit.text("cgroup"), limit.text("device")), ("/io", "nvme0n1"));
    assert_eq!((limit.text("kind"), limit.number("value")), ("read_iops", 20.0));
    assert!(!guest.exits(0, &format!("{run} --rate 8iops")).json().has_finding("throttled"));
}

fn a_cpu_quota_throttles(guest: &mut Guest) {
    let iotoll = limited(guest, "cpu", "cpu.max", "40000 100000");
    let record = guest.exits(0, &format!("{iotoll} run --engine null {ONCE} --json -")).json();
    let limit = throttling_limit(&record);
    assert_eq!((limit.text("cgroup"), limit.number("value")), ("/cpu", 0.4));
}

fn a_memory_limit_sizes_the_scratch_file(guest: &mut Guest) {
    let iotoll = limited(guest, "memory", "memory.max", "48M");
    let run = format!("{iotoll} run /tmp --time 100ms {ONCE}");
    let record = guest.exits(0, &format!("{run} --json -")).json();
    assert!((8..=12).contains(&(record.count("cases.0.workloads.0.size_bytes") >> 20)));
    guest.exits(2, &format!("{run} --size 64m")).complains("memory.max of cgroup /memory");
}
