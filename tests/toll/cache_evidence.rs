//! Whether data reached a device, while another program keeps that device's counters moving.

use std::fs::{self, File};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use serde_json::Value;

use crate::support::MIB;
use crate::support::block::{LoopDevice, LoopOptions};
use crate::support::files::Dir;
use crate::support::json::Fields;
use crate::support::mount::Mount;
use crate::support::run::{Iotoll, iotoll, run_on};

/// The other reader outdoes this with one request in a trial, and has time for hundreds.
const PACED: &str = "--bs 4k --rate 100iops --bytes 120k --trials 3";
/// Hides the kernel's threads, as a container does.
const CONTAINER: [&str; 3] = ["unshare", "-pf", "--mount-proc"];

fn synced_file(dir: &Dir, name: &str) -> String {
    let path = dir.file(name, 8 * MIB);
    File::open(&path).unwrap().sync_all().unwrap();
    path
}

/// The record of a command that ran while a file in `dir` was read directly, over and over.
fn beside_reader(dir: &Dir, command: Iotoll) -> Value {
    #[repr(align(4096))]
    struct Buffer([u8; 1 << 18]);

    let path = synced_file(dir, "other");
    let file = File::options().read(true).custom_flags(libc::O_DIRECT).open(path).unwrap();
    let is_done = AtomicBool::new(false);
    let outcome = std::thread::scope(|scope| {
        scope.spawn(|| {
            let mut buffer = Buffer([0; 1 << 18]);
            while !is_done.load(Relaxed) {
                file.read_exact_at(&mut buffer.0, 0).unwrap();
            }
        });
        let outcome = scope.spawn(|| command.record()).join();
        is_done.store(true, Relaxed);
        outcome
    });
    let record = outcome.unwrap();
    assert!(record.number("cases.0.summary.device_share") > 1.0, "the reader did too little");
    record
}

fn cache_findings(record: &Value) -> Vec<&str> {
    ["cached", "cache-unknown"].into_iter().filter(|code| record.has_finding(code)).collect()
}

#[test]
#[ignore = "needs root, unshare, a build directory on a local disk, and no other loop device in use"]
fn a_loop_over_a_cached_file_is_flagged_beside_a_reader() {
    let dir = Dir::temporary();
    let device = LoopDevice::on(&synced_file(&dir, "backing"), LoopOptions::default());
    let command = run_on(device.path(), PACED);
    assert_eq!(cache_findings(&beside_reader(&dir, command.clone())), ["cached"]);
    let hidden = beside_reader(&dir, command.under(&CONTAINER));
    assert_eq!(cache_findings(&hidden), ["cache-unknown"]);
}

#[test]
#[ignore = "needs root, loop devices, unshare and a build directory on a local disk"]
fn data_that_did_reach_the_disk_is_not_flagged() {
    let dir = Dir::temporary();
    let backing = synced_file(&dir, "backing");
    let device = LoopDevice::on(&backing, LoopOptions::default());
    for wrapper in [&[][..], &CONTAINER] {
        let file = File::open(&backing).unwrap();
        rustix::fs::fadvise(file, 0, None, rustix::fs::Advice::DontNeed).unwrap();
        let record = run_on(device.path(), "--bytes 8m --trials 1").under(wrapper).record();
        assert!(!record.has_finding("cached"), "{}", record["findings"]);
    }
    for mode in ["direct", "buffered"] {
        let command = run_on(&synced_file(&dir, "file"), PACED).words("--pattern random --mode");
        assert_eq!(cache_findings(&beside_reader(&dir, command.arg(mode))), [""; 0]);
    }
}

#[test]
#[ignore = "needs root and loop devices"]
fn reads_from_the_page_cache_are_flagged_beside_a_reader() {
    let dir = Dir::temporary();
    let file = synced_file(&dir, "file");
    fs::read(&file).unwrap();
    let job = "fio --name=a --invalidate=0 --rate_iops=100 --number_ios=90 --filename";
    assert_eq!(cache_findings(&beside_reader(&dir, iotoll(job).arg(&file))), ["cached"]);
}

#[test]
#[ignore = "needs root and loop devices"]
fn a_reader_behind_another_loop_device_does_not_pass_for_ours() {
    let dir = Dir::temporary();
    let options = LoopOptions { direct_io: true, ..LoopOptions::default() };
    let lower = LoopDevice::on(&dir.sparse_file("lower", 64 * MIB), options);
    crate::support::mount::make_ext4(lower.path());
    let mount = Mount::of(lower.path(), &[]);
    let device = LoopDevice::on(&synced_file(mount.dir(), "backing"), LoopOptions::default());
    let record = beside_reader(mount.dir(), run_on(device.path(), PACED));
    assert_eq!(cache_findings(&record).len(), 1, "{}", record["findings"]);
}
