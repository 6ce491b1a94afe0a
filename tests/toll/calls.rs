//! `watch --why`: a command's system calls, and what it waits for.

use std::time::Duration;

use serde_json::Value;

use crate::support::files::Dir;
use crate::support::fuse::FuseDevice;
use crate::support::json::Fields;
use crate::support::run::iotoll;
use crate::support::watch::{saved, watch};
use crate::support::{MIB, tool};

fn traced(dir: &Dir, script: &str) -> Value {
    watch(dir, "--why --no-sync", script).exits(0).complains("sampled as it ran");
    saved(dir)
}

#[test]
#[ignore = "needs root, tracepoints and strace"]
fn the_counts_of_a_whole_tree_are_those_of_strace() {
    let dir = Dir::temporary();
    let script = format!(
        "cd {}; for i in 1 2 3; do dd if=/dev/zero of=a bs=3000 count=500 conv=fdatasync status=none; \
         mv a b; cat b >/dev/null; rm b; done",
        dir.path()
    );
    let table = dir.join("strace");
    tool("strace", &["-f", "-c", "-U", "name,calls", "-o", &table, "/bin/sh", "-c", &script]);
    let table = std::fs::read_to_string(table).unwrap();
    let by_strace = |call: &str| {
        let mut rows = table.lines().map(|line| line.split_whitespace().collect::<Vec<_>>());
        rows.find(|row| row[0] == call).map(|row| row[1].parse::<u64>().unwrap())
    };

    let record = traced(&dir, &script);
    let calls = record.list("cases.0.summary.calls");
    for call in calls {
        assert_eq!(Some(call.count("count")), by_strace(call.text("name")), "{call}");
    }
    let call = |name: &str| calls.iter().find(|call| call["name"] == name).unwrap();
    assert_eq!(
        (call("fdatasync").count("count"), call("write").count("bytes")),
        (3, 2 * 3 * 500 * 3000)
    );
    assert!(call("renameat2").number("seconds") > 0.0 && call("unlinkat").count("count") == 3);
    let sizes = record.list("cases.0.summary.request_sizes");
    assert!(
        sizes.iter().any(|size| size["up_to_bytes"] == 4096 && size["writes"] == 1500),
        "{sizes:?}"
    );
    assert!(!record.has_finding("hidden-requests") && !record.has_finding("lost-samples"));
}

#[test]
#[cfg(target_arch = "x86_64")]
#[ignore = "needs root, tracepoints and a kernel that runs 32-bit programs"]
fn the_calls_of_a_32_bit_program_have_their_own_names() {
    let dir = Dir::temporary();
    let [source, object, program] = ["a.s", "a.o", "a"].map(|name| dir.join(name));
    // These are write, write, fsync, getpid and exit. To a 64-bit program, 4 is stat and 20 writev.
    let calls = [4, 4, 118, 20, 1].map(|number| {
        let first = u8::from(number != 1);
        format!(
            "mov ${number}, %eax; mov ${first}, %ebx; mov $_start, %ecx; mov $7, %edx; int $0x80\n"
        )
    });
    std::fs::write(&source, format!(".globl _start\n_start: {}", calls.concat())).unwrap();
    tool("as", &["--32", &source, "-o", &object]);
    tool("ld", &["-m", "elf_i386", &object, "-o", &program]);
    let record = traced(&dir, &format!("exec >/dev/null; {program}; echo native"));
    let calls = record.list("cases.0.summary.calls");
    let call = |name: &str| calls.iter().find(|call| call["name"] == name);
    let counts = [("write", "count"), ("write", "bytes"), ("fsync", "count"), ("writev", "count")]
        .map(|(name, field)| call(name).map_or(0, |call| call.count(field)));
    assert_eq!(counts, [3, 21, 1, 0]);
}

#[test]
#[ignore = "needs root, tracepoints and FUSE"]
fn a_wait_for_storage_is_told_from_a_sleep() {
    let (dir, disk) =
        (Dir::temporary(), FuseDevice::sized(MIB).latency(Duration::from_millis(50)).mount());
    let script = format!(
        "dd if={} of=/dev/null iflag=direct bs=4k count=15 status=none; sleep 0.25",
        disk.file()
    );
    let record = traced(&dir, &script);
    let shares = record.at("cases.0.summary.time_shares");
    // A delay adds to either wait, and takes from neither.
    let seconds = |wait| shares.number(wait) * record.number("cases.0.summary.wall_seconds");
    assert!(seconds("storage_wait") > 0.9 * 0.75 && seconds("other_wait") > 0.9 * 0.25, "{shares}");
}

#[test]
#[ignore = "needs root, tracepoints, io_uring and fio"]
fn requests_that_no_call_shows_are_flagged() {
    let dir = Dir::temporary();
    let file = dir.file("data", 4 * MIB);
    for (engine, expected) in [("io_uring", "uses io_uring"), ("mmap", "with mmap")] {
        let record =
            traced(&dir, &format!("fio --name=a --filename={file} --ioengine={engine} >/dev/null"));
        assert!(record["findings"].to_string().contains(expected), "{}", record["findings"]);
    }
}

#[test]
#[ignore = "needs root, tracepoints and sqlite3"]
fn a_rollback_journal_is_seen_to_flush_four_times_as_often_as_a_log() {
    let dir = Dir::temporary();
    // With few inserts, the ring of events does not overflow while its reader is held up.
    let [old, new] = ["delete", "wal"].map(|mode| {
        let (record, inserts) =
            (dir.join(&format!("{mode}.json")), "insert into t values (1);".repeat(40));
        let sql = format!("pragma journal_mode={mode}; create table t (x); {inserts}");
        let command = iotoll("watch --why --no-sync --json").arg(&record).words("-- sqlite3");
        command.arg(&dir.join(mode)).arg(&sql).exits(0);
        record
    });
    let outcome = iotoll("diff").arg(&old).arg(&new).exits(0);
    outcome.prints("OLD makes 3.").prints("times as many fdatasync calls as NEW");
}

#[test]
#[ignore = "needs root and tracepoints"]
fn with_trials_one_more_run_is_sampled() {
    let dir = Dir::temporary();
    let outcome = watch(&dir, "--why --no-sync --trials 2", "cat /etc/passwd >/dev/null").exits(0);
    let record = saved(&dir);
    let roles: Vec<_> =
        record.list("cases.0.trials").iter().map(|trial| trial.text("role")).collect();
    assert_eq!(roles, ["measure", "measure", "profile"]);
    assert!(
        outcome.stderr.contains("system call") && !outcome.stderr.contains("sampled as it ran")
    );
}
