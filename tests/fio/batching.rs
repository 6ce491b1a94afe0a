//! The batching options, by the system calls that strace sees.

use crate::support::MIB;
use crate::support::files::Dir;
use crate::support::run::iotoll;

/// The arguments of each call of that name, while 64 cached blocks are read at depth 16.
fn calls(name: &str, options: &str) -> Vec<Vec<String>> {
    let dir = Dir::temporary();
    let (file, log) = (dir.file("file", MIB), dir.join("log"));
    iotoll("fio --name=a --size=256k --iodepth=16 --invalidate=0")
        .words(options)
        .arg(&format!("--filename={file}"))
        .under(&["strace", "--follow-forks", "--trace", name, "--output", &log])
        .exits(0);
    let arguments = |line: &str| {
        let (_, rest) = line.split_once(&format!(" {name}("))?;
        Some(rest.split(", ").map(str::to_owned).collect())
    };
    std::fs::read_to_string(log).unwrap().lines().filter_map(arguments).collect()
}

const BATCHES: &str =
    "--iodepth_batch=4 --iodepth_batch_complete_min=2 --iodepth_batch_complete_max=3";

#[test]
#[ignore = "needs strace"]
fn aio_submits_waits_and_reaps_in_the_batches_asked_for() {
    let options = format!("--ioengine=libaio {BATCHES}");
    let submitted: Vec<u32> =
        calls("io_submit", &options).iter().map(|call| call[1].parse().unwrap()).collect();
    assert_eq!((submitted.iter().sum::<u32>(), submitted.iter().max()), (64, Some(&4)));
    let reaps = calls("io_getevents", &options);
    assert!(reaps.iter().all(|call| call[2] == "3") && reaps.iter().any(|call| call[1] == "2"));
}

#[test]
#[ignore = "needs strace"]
fn uring_leaves_what_it_may_not_reap_for_the_next_call() {
    let entries =
        |options: &str| calls("io_uring_enter", &format!("--ioengine=io_uring {options}"));
    let submitted: Vec<u32> =
        entries(BATCHES).iter().map(|call| call[1].parse().unwrap()).collect();
    assert_eq!((submitted.iter().sum::<u32>(), submitted.iter().max()), (64, Some(&4)));
    assert_eq!(entries("--iodepth_batch=16 --iodepth_batch_complete_max=1").len(), 64);
}
