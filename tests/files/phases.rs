//! What each phase does, held against strace, a FUSE filesystem's own counts and the kernel's.

use std::fs;
use std::time::Duration;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::MIB;
use crate::support::files::{Dir, names_in};
use crate::support::fuse::FuseTree;
use crate::support::json::Fields;
use crate::support::mount::Mount;
use crate::support::run::{Iotoll, iotoll};

/// With a cap, no spoilt trial is repeated.
pub fn files(directory: &str, options: &str) -> Iotoll {
    iotoll("files --max-write 1t").arg(directory).words(options)
}

fn phase<'a>(record: &'a Value, op: &str) -> &'a Value {
    record.list("cases").iter().find(|case| case["workloads"][0]["op"] == op).unwrap()
}

#[test]
#[ignore = "needs strace"]
fn the_calls_are_those_that_strace_sees() {
    let (dir, logs) = (Dir::temporary(), Dir::temporary());
    let command = files(
        dir.path(),
        "--count 50 --per-dir 7 --threads 3 --dirs shared --file-size 1k:1/3k:1 --trials 2 --verify",
    );
    let record = command.under(&["strace", "-ff", "-qq", "-o", &logs.join("log")]).record();
    let log: String = names_in(logs.path())
        .iter()
        .map(|name| fs::read_to_string(logs.join(name)).unwrap())
        .collect();
    let count = |call: &str, holding: &str| {
        log.lines().filter(|line| line.starts_with(call) && line.contains(holding)).count() as u64
    };
    for (op, calls) in [
        (
            "create",
            log.lines()
                .filter(|line| line.contains(", \"f0000") && line.contains("O_CREAT|O_EXCL"))
                .count() as u64,
        ),
        ("stat", count("newfstatat", "\"f0000")),
        // Each is opened once before, to be evicted.
        (
            "read",
            log.lines()
                .filter(|line| line.contains(", \"f0000") && line.contains("O_RDONLY"))
                .count() as u64
                - count("fadvise", ""),
        ),
        ("rename", count("renameat", "\"r0000")),
        ("delete", count("unlinkat", "\"r0000")),
        ("list", 100),
    ] {
        assert_eq!((phase(&record, op).count("summary.ios"), calls), (100, 100), "{op}");
    }
    assert_eq!(
        phase(&record, "read").count("summary.verified_bytes"),
        record.count("written_bytes")
    );
    assert!(names_in(dir.path()).is_empty());
}

#[test]
#[ignore = "needs root and FUSE"]
fn a_filesystem_counts_the_same_and_each_file_is_flushed_with_its_directory() {
    let tree = FuseTree::mount(Duration::ZERO);
    let record =
        files(tree.path(), "--count 40 --per-dir 15 --threads 2 --trials 1 --flush each --verify")
            .record();
    assert!(record.list("cases").iter().all(|case| case.count("summary.ios") == 40));
    // Two marks, a file that tries overwriting and one that tries renaming make up the rest.
    let counts = ["create", "write", "read", "rename", "unlink", "fsync", "fsyncdir"]
        .map(|request| tree.count(request));
    assert_eq!(counts, [44, 45, 40, 41, 44, 40, 120]);
    assert!(names_in(tree.path()).is_empty());
}

#[test]
#[ignore = "needs root and FUSE"]
fn ten_million_files_need_little_memory() {
    let tree = FuseTree::mount(Duration::ZERO);
    let mut running =
        files(tree.path(), "--count 10m --file-size 0 --per-dir 100k --json -").spawn();
    running.wait_until("it has made some", || tree.count("create") > 2000);
    let status = fs::read_to_string(format!("/proc/{}/status", running.pid())).unwrap();
    let mapped_kib = status.lines().find_map(|line| line.strip_prefix("VmData:")).unwrap().trim();
    running.signal(Signal::INT);
    assert_eq!(running.exits(130).json().count("cases.0.workloads.0.file_count"), 10_000_000);
    assert!(mapped_kib.trim_end_matches(" kB").parse::<u64>().unwrap() < 31_250, "{mapped_kib}");
    assert!(names_in(tree.path()).is_empty());
}

#[test]
#[ignore = "needs root and loop devices"]
fn directories_are_compared_phase_by_phase_and_warm_phases_say_so() {
    let (disk, memory) = (Mount::ext4(64 * MIB), Mount::tmpfs(64 * MIB));
    let command = files(disk.path(), "--count 500 --trials 3 --require iops>10").arg(memory.path());
    let (record, counters) = disk.device().counting(|| command.record());
    let pairs: Vec<_> = record
        .list("comparisons")
        .iter()
        .filter(|one| one["metric"] == "iops")
        .map(|one| (one.count("baseline"), one.count("other")))
        .collect();
    assert_eq!(pairs, Vec::from_iter((0..6).map(|phase| (phase, phase + 6))));
    let cached = record.list("findings").iter().filter(|one| one["code"] == "cached");
    let on_disk: Vec<_> =
        cached.flat_map(|one| one.list("cases")).filter(|case| case.as_u64() < Some(6)).collect();
    assert_eq!(on_disk, [1, 3], "stat and list, and not the read");
    let written = record.number("cases.0.summary.write_amplification")
        * record.number("cases.0.summary.bytes");
    assert!((3.0 * 500.0 * 4096.0..=counters.write_bytes as f64).contains(&written));
    assert!(record.at("cases.6.summary")["write_amplification"].is_null());
}

#[test]
fn a_count_is_chosen_within_the_cap_and_a_phase_alone_gets_its_tree() {
    let dir = Dir::temporary();
    let record = iotoll("files --op delete --trials 2 --max-write 2m").arg(dir.path()).record();
    assert!(
        (MIB..=2 * MIB).contains(&record.count("written_bytes")),
        "{}",
        record["written_bytes"]
    );
    assert_eq!(
        record.count("cases.0.summary.ios"),
        2 * record.count("cases.0.workloads.0.file_count")
    );
    assert!(names_in(dir.path()).is_empty());
}

#[test]
fn mistakes_are_named_and_make_nothing() {
    let dir = Dir::temporary();
    for (options, cause) in [
        ("--op write", "create, stat"),
        ("--count 0", "from 1"),
        ("--count 1.5", "whole number"),
        ("--count 2 --threads 4", "too few"),
        ("--count 900m --file-size 1m", "lower --count"),
        ("--file-size 2g", "iotoll run"),
        ("--op create --verify", "no phase to check"),
    ] {
        files(dir.path(), options).exits(2).complains(cause);
    }
    files(dir.path(), "--dry-run").exits(0).prints("would make a tree");
    assert!(names_in(dir.path()).is_empty());
    files(&dir.file("plain", MIB), "").exits(2).complains("no directory");
}

#[test]
#[ignore = "needs root and FUSE"]
fn only_what_left_memory_is_ranked_and_the_losers_are_named() {
    let [fast, slow] = [(); 2].map(|()| FuseTree::mount(Duration::ZERO));
    let (memory, saved) = (Mount::tmpfs(8 * MIB), Dir::temporary());
    let path = saved.join("record.json");
    let command = files(fast.path(), "--op create,stat --file-size 0 --count 60 --trials 2 --json");
    command.arg(&path).arg(slow.path()).arg(memory.path()).exits(0);

    // The counts stay as measured, and the times become exact: each stat is slow, as on NFS.
    let mut record: Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
    for (case, seconds) in [1.0, 1.0, 2.0, 3.0, 0.5, 0.5].into_iter().enumerate() {
        for trial in record["cases"][case]["trials"].as_array_mut().unwrap() {
            trial["wall_seconds"] = seconds.into();
            let own = &mut trial["hosts"][0]["workloads"][0];
            (own["seconds"], own["transfer_seconds"]) = (seconds.into(), seconds.into());
            if own["read"].is_object() {
                own["read"]["latency"] =
                    json!({"sum_ns": 600_000, "max_ns": 10_000, "buckets": [[10_000, 60]]});
            }
        }
    }
    fs::write(&path, record.to_string()).unwrap();
    let [fast, slow, memory] =
        [fast.path(), slow.path(), memory.path()].map(|path| path.rsplit('/').next().unwrap());
    let report = iotoll("report").arg(&path);
    report.clone().exits(0).prints(&format!("create: {slow} is 2.0 times slower than {fast}"));
    let record = report.record();
    let [only] = record.list("rankings") else { panic!("{memory}: {}", record["rankings"]) };
    assert_eq!((only.at("leaders"), only.at("behind")), (&json!([0]), &json!([2])));
}
