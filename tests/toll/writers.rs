//! The deferred work of a command, beside neighbours that write. None of these tests is retried.

use std::fs;

use rustix::fs::{FallocateFlags, fallocate};
use serde_json::Value;

use crate::helpers::billed;
use crate::support::files::Dir;
use crate::support::json::Fields;
use crate::support::mount::Mount;
use crate::support::neighbours::{Neighbour, start_writer};
use crate::support::run::iotoll;
use crate::support::watch::{saved, watch};
use crate::support::{MIB, cpu_time, tool};

/// The same copy twice, of which the second then sleeps.
fn compare_copies(mount: &Mount) -> Value {
    let command = iotoll("compare --runs 4 --warmup 1 --prepare").arg("rm -f o");
    command
        .arg("cp f o")
        .arg("cp f o; sleep 0.25")
        .in_directory(mount.path())
        .unprivileged()
        .record()
}

#[test]
#[ignore = "needs root, loop devices, btrfs and the initial PID namespace"]
fn no_bystander_is_billed_or_flushed_though_it_writes() {
    let (ours, other) = (Mount::ext4(256 * MIB), Mount::btrfs("compress-force=zstd"));
    ours.dir().file("f", 8 * MIB);
    let _programs = Neighbour::Agents.start();
    let writer = start_writer(other.path(), 64 * MIB);
    let (record, counters) = other.device().counting(|| compare_copies(&ours));
    drop(writer);
    // Flushing the neighbour would write 20 MB a second, and bill the sleeper 100 ms for that.
    assert!(counters.write_bytes < 4 * MIB, "{}", counters.write_bytes);
    let [copy, sleeper] = [0, 1].map(|case| record.at(&format!("cases.{case}.summary")));
    let most_seconds = 1.5 * copy.number("cpu.seconds_per_run.high") + 0.005;
    assert!(sleeper.number("cpu.seconds_per_run.low") < most_seconds, "{}", sleeper["cpu"]);
    assert!((8.0..8.5).contains(&(copy.number("written_bytes_per_run.mean") / MIB as f64)));
    assert!(
        record.at("cases.0").part_cores("kernel_thread", "") > 0.0 && billed(&record).is_empty()
    );

    // On the same filesystem the neighbour's data is flushed with ours, in the rests too.
    let _writer = start_writer(ours.path(), 64 * MIB);
    let record = compare_copies(&ours);
    let sleeper = record.at("cases.1");
    // With 10 MB of the neighbour's in each flush, a figure for the sleeper's own would be too high.
    let flush_seconds = |case: &Value| {
        case.number("summary.seconds_until_on_disk.mean")
            - case.number("summary.seconds_per_run.mean")
    };
    assert!(sleeper.left_out("until_on_disk").is_some() || flush_seconds(sleeper) < 0.15 * 0.3);
    let is_right = || sleeper.number("summary.cpu.seconds_per_run.low") < most_seconds;
    assert!(sleeper.left_out("cpu").is_some() || is_right(), "{}", sleeper["summary"]["cpu"]);
}

#[test]
#[ignore = "needs root, loop devices and the initial PID namespace"]
fn a_write_that_no_look_saw_is_flushed_all_the_same() {
    let (dir, mount) = (Dir::temporary(), Mount::ext4(64 * MIB));
    // The path is in no word of the command, and the write falls between two looks.
    let script = "sleep 0.33; dd if=/dev/zero of=$HIDDEN/file bs=4M count=1 status=none";
    let command = watch(&dir, "", script).env("HIDDEN", mount.path());
    let (_, counters) = mount.device().counting(|| command.exits(0));
    assert!(counters.write_bytes >= 4 * MIB, "{}", counters.write_bytes);
}

#[test]
#[ignore = "needs root, XFS and the initial PID namespace"]
fn a_short_command_pays_for_the_work_that_it_leaves_to_the_kernel() {
    let (dir, mount) = (Dir::public(), Mount::xfs());
    let path = mount.dir().join("fragments");
    let file = fs::File::create(&path).unwrap();
    (0..30_000)
        .for_each(|extent| fallocate(&file, FallocateFlags::empty(), extent * 8192, 4096).unwrap());
    drop(file);
    tool("sync", &["-f", &path]);
    let kernel_seconds = || {
        let threads = fs::read_to_string("/proc/2/task/2/children").unwrap();
        let times = threads.split_whitespace().filter_map(|pid| cpu_time(pid.parse().unwrap()));
        times.sum::<std::time::Duration>().as_secs_f64()
    };
    let before = kernel_seconds();
    watch(&dir, "", &format!("rm {path}")).unprivileged().exits(0);
    let true_seconds = kernel_seconds() - before;
    let billed_seconds = saved(&dir).number("cases.0.summary.cpu.seconds_per_run.mean");
    let is_near = (0.7 * true_seconds..1.15 * true_seconds + 0.01).contains(&billed_seconds);
    assert!(true_seconds > 0.05 && is_near, "{billed_seconds} against {true_seconds}");
}
