//! Mounts that allow less than a disk does: Debian's own FUSE filesystems, and a strict object store.

use std::fs;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use rustix::process::Signal;
use serde_json::Value;

use crate::phases::files;
use crate::support::files::{Dir, names_in};
use crate::support::fuse::FuseTree;
use crate::support::json::Fields;
use crate::support::run::{iotoll, run_on};
use crate::support::{KIB, MIB, tool, wait_until};

const ONCE: &str = "--size 1m --bytes 1m --bs 64k --trials 1 --warmup 0";

/// A daemon that shows one folder at another.
struct Served {
    daemon: Child,
    point: Dir,
    backing: Dir,
}

impl Served {
    /// `command` must stay in the foreground.
    fn mount(backing: Dir, command: &[&str]) -> Self {
        let point = Dir::public();
        let mut daemon = Command::new(command[0]);
        daemon.args(&command[1..]).args([backing.path(), point.path()]).stdin(Stdio::null());
        let mut served = Self { daemon: daemon.spawn().unwrap(), point, backing };
        wait_until("it is mounted", || {
            assert!(served.daemon.try_wait().unwrap().is_none(), "{command:?} has ended");
            fs::read_to_string("/proc/self/mounts").unwrap().contains(served.path())
        });
        served
    }

    fn path(&self) -> &str {
        self.point.path()
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        let _ = Command::new("umount").args(["--lazy", self.path()]).status();
        let _ = self.daemon.kill();
        let _ = self.daemon.wait();
    }
}

#[track_caller]
fn reads_back_what_it_wrote(directory: &str) {
    let options = "--op write,read --mode direct,buffered --verify";
    for case in run_on(directory, ONCE).words(options).record().list("cases") {
        assert_eq!(case["status"], "done", "{}", case["reason"]);
        assert_eq!(case.count("trials.0.hosts.0.workloads.0.verified_bytes"), MIB);
    }
}

fn survey(directory: &str) -> Value {
    iotoll("survey --size 2m --time 10ms --trials 1 --warmup 0").arg(directory).record()
}

/// Each must give `reason`, and all other cases must be done.
#[track_caller]
fn skipped<'a>(record: &'a Value, reason: &str) -> Vec<&'a Value> {
    let cases = record.list("cases").iter().filter(|case| case["status"] != "done");
    let workload = |case: &'a Value| {
        assert!(case["status"] == "skipped" && case.text("reason").contains(reason), "{case}");
        case.at("workloads.0")
    };
    cases.map(workload).collect()
}

#[track_caller]
fn skips_only_what_writes_in_place_or_commits(directory: &str) {
    reads_back_what_it_wrote(directory);
    let record = survey(directory);
    let skipped = skipped(&record, "is a write-once mount");
    assert_eq!(skipped.len(), 2);
    assert!(skipped.iter().all(|one| one["op"] == "write" && one.count("block_bytes") < MIB));
}

#[track_caller]
fn skips_only_renaming(directory: &str) {
    let record = files(directory, "--count 10 --trials 2 --verify").record();
    let skipped = skipped(&record, "does not rename");
    assert_eq!(Vec::from_iter(skipped.iter().map(|one| one.text("op"))), ["rename"]);
    assert!(names_in(directory).is_empty());
}

#[test]
#[ignore = "needs root, FUSE and gocryptfs"]
fn gocryptfs_runs_everything_and_a_killed_runs_file_can_be_restored() {
    let (backing, password) = (Dir::temporary(), "-extpass=echo test");
    tool("gocryptfs", &["-q", "-init", "-scryptn=10", password, backing.path()]);
    let mount = Served::mount(backing, &["gocryptfs", "-q", "-fg", "-nosyslog", password]);
    reads_back_what_it_wrote(mount.path());
    assert!(skipped(&survey(mount.path()), "").is_empty());
    assert!(names_in(mount.path()).is_empty());

    let mut running = run_on(mount.path(), "--size 1m --bs 4k --rate 100iops --time 60s").spawn();
    running.wait_until("its scratch file is full", || {
        let data = |tree: &String| fs::metadata(mount.point.join(&format!("{tree}/data")));
        names_in(mount.path()).iter().any(|tree| data(tree).is_ok_and(|file| file.len() == MIB))
    });
    iotoll("restore").arg(mount.path()).exits(0).prints("No run has left");
    running.signal(Signal::KILL);
    running.finish();
    run_on(mount.path(), ONCE).exits(0).complains("iotoll restore");
    iotoll("restore").arg(mount.path()).exits(0).prints("Removed");
    assert!(names_in(mount.path()).is_empty());
}

#[test]
#[ignore = "needs root, FUSE and rclone"]
fn rclone_without_its_cache_is_write_once() {
    let mount = Served::mount(Dir::temporary(), &["rclone", "--config=/dev/null", "mount"]);
    skips_only_what_writes_in_place_or_commits(mount.path());
    assert!(skipped(&files(mount.path(), "--count 10 --trials 1").record(), "").is_empty());
    assert!(names_in(mount.backing.path()).is_empty());
}

#[test]
#[ignore = "needs root, FUSE and bindfs"]
fn without_rename_the_other_phases_run_and_nothing_is_left() {
    let mount = Served::mount(Dir::temporary(), &["bindfs", "-f", "--rename-deny"]);
    reads_back_what_it_wrote(mount.path());
    skips_only_renaming(mount.path());
    files(mount.path(), "--op rename --count 10").exits(2).complains("another --op");
    assert!(names_in(mount.backing.path()).is_empty());
}

#[test]
#[ignore = "needs root and FUSE"]
fn an_object_store_gets_each_file_once_and_in_order() {
    let store = FuseTree::mount(Duration::ZERO).write_once();
    skips_only_what_writes_in_place_or_commits(store.path());
    skips_only_renaming(store.path());
    let timed = run_on(store.path(), "--op write --size 1m --time 60s --trials 2 --warmup 0");
    assert_eq!(timed.record().count("cases.0.summary.bytes"), 2 * MIB);
    run_on(store.path(), "--op write --pattern random").exits(2).complains("write-once");
    assert!(names_in(store.path()).is_empty());
}

#[test]
#[ignore = "needs root and FUSE"]
fn closing_a_written_file_is_on_the_clock_and_its_error_is_an_error() {
    const UPLOAD: Duration = Duration::from_millis(150);
    let (store, plain) =
        (FuseTree::mount(Duration::ZERO).write_once(), FuseTree::mount(Duration::ZERO));
    let file = format!("{}/file", plain.path());
    fs::write(&file, vec![1; 64 * KIB as usize]).unwrap();
    let writers = [
        files(store.path(), "--op create --count 1 --trials 1"),
        run_on(store.path(), ONCE).words("--op write --flush never"),
        iotoll("fio --name=a --rw=write --size=64k --filename").arg(&file).destroy(&file),
    ];
    [&store, &plain].iter().for_each(|tree| tree.uploads(UPLOAD, None));
    for writer in writers.clone() {
        let seconds = writer.record().number("cases.0.trials.0.wall_seconds");
        assert!(seconds >= UPLOAD.as_secs_f64(), "{seconds}");
    }
    [&store, &plain].iter().for_each(|tree| tree.uploads(Duration::ZERO, Some(libc::EIO)));
    for writer in writers.into_iter().chain([run_on(store.path(), ONCE)]) {
        writer.exits(1).complains("Input/output error");
    }
    assert!(names_in(store.path()).is_empty());
}

#[test]
fn a_tree_that_lost_its_mark_is_removed_only_if_it_holds_nothing() {
    let dir = Dir::temporary();
    let [bare, unwritten, used] = [1, 2, 3].map(|id| format!(".iotoll-files-{id:016x}"));
    for name in [&bare, &unwritten, &used, ".iotoll-files-1"] {
        fs::create_dir(dir.join(name)).unwrap();
    }
    dir.file(&format!("{unwritten}/mark"), 0);
    dir.file(&format!("{used}/precious"), 10);
    iotoll("restore").arg(dir.path()).exits(0).prints("Removed");
    assert_eq!(names_in(dir.path()), [&used, ".iotoll-files-1"]);
}

#[test]
#[ignore = "needs root and FUSE"]
fn the_closing_flush_of_small_files_reaches_a_daemon() {
    let tree = FuseTree::mount(Duration::ZERO);
    let options = "files --op create --count 40 --per-dir 15 --threads 2 --dirs shared --trials 1";
    iotoll(options).words("--max-write 1t").arg(tree.path()).exits(0);
    assert_eq!([tree.count("fsync"), tree.count("fsyncdir")], [40, 3]);
}
