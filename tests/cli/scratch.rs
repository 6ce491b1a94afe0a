//! Scratch files: written in full before they are read, and gone afterwards whatever happens.

use std::fs;

use rustix::process::Signal;

use crate::support::files::{Dir, names_in};
use crate::support::fuse::{FuseDevice, Op};
use crate::support::json::Fields;
use crate::support::mount::Mount;
use crate::support::run::{Running, run_on};
use crate::support::{MIB, wait_until};

const ENDLESS_READS: &str = "--size 8m --rate 100iops --time 60s";

/// Waits until the program has a file in `directory` open and written to its full size.
fn wait_for_scratch_file(running: &mut Running, directory: &str) {
    let descriptors = format!("/proc/{}/fd", running.pid());
    let directory = fs::canonicalize(directory).unwrap();
    running.wait_until("its scratch file is full", || {
        let mut open =
            fs::read_dir(&descriptors).into_iter().flatten().flatten().map(|entry| entry.path());
        open.any(|link| {
            fs::read_link(&link).is_ok_and(|path| path.starts_with(&directory))
                && fs::metadata(&link).is_ok_and(|file| file.len() == 8 * MIB)
        })
    });
}

fn kill_once_scratch_is_full(directory: &str) {
    let mut running = run_on(directory, ENDLESS_READS).spawn();
    wait_for_scratch_file(&mut running, directory);
    running.signal(Signal::KILL);
    running.finish();
}

#[test]
fn a_run_leaves_its_directory_as_it_was() {
    let dir = Dir::temporary();
    dir.file("neighbour", 100);
    let record = run_on(dir.path(), "--op write,read --size 4m").record();
    assert_eq!(record.text("cases.0.workloads.0.target.kind"), "directory");
    assert_eq!(names_in(dir.path()), ["neighbour"]);
}

#[test]
fn nothing_is_left_after_kill_9() {
    let dir = Dir::temporary();
    kill_once_scratch_is_full(dir.path());
    assert!(names_in(dir.path()).is_empty());
}

#[test]
#[ignore = "needs root and loop devices"]
fn the_space_comes_back_after_kill_9() {
    let mount = Mount::ext4(32 * MIB);
    let free_bytes = mount.free_bytes();
    kill_once_scratch_is_full(mount.path());
    wait_until("the space is free again", || {
        rustix::fs::syncfs(fs::File::open(mount.path()).unwrap()).unwrap();
        mount.free_bytes() == free_bytes
    });
}

#[test]
#[ignore = "needs root and FUSE"]
fn nothing_is_left_after_kill_9_where_files_must_have_names() {
    let device = FuseDevice::sized(64 * MIB).scratch_files().mount();
    kill_once_scratch_is_full(device.directory());
    assert_eq!(names_in(device.directory()), ["device"]);
}

#[test]
#[ignore = "needs root and FUSE"]
fn it_is_written_in_full_before_the_first_read_and_the_filling_is_counted() {
    let device = FuseDevice::sized(64 * MIB).scratch_files().mount();
    let record = run_on(device.directory(), "--size 4m --pattern random").record();
    let mut filled = vec![false; 4 * MIB as usize / 512];
    for write in device
        .log()
        .iter()
        .take_while(|request| request.op != Op::Read)
        .filter(|r| r.op == Op::Write)
    {
        filled[write.offset as usize / 512..write.range().end as usize / 512].fill(true);
    }
    assert!(filled.iter().all(|&sector| sector));
    let written: u64 = device.requests(Op::Write).iter().map(|write| write.length).sum();
    assert_eq!(record.count("written_bytes"), written);
}

#[test]
#[ignore = "needs root and loop devices"]
fn reads_of_a_scratch_file_reach_the_device_on_ext4_and_xfs() {
    for mount in [Mount::ext4(32 * MIB), Mount::xfs()] {
        let command = run_on(mount.path(), "--size 8m --bytes 8m --trials 1").unprivileged();
        let (record, device) = mount.device().counting(|| command.record());
        assert!(device.write_bytes >= 8 * MIB && device.read_bytes >= 8 * MIB, "{device:?}");
        assert!(!record.has_finding("unwritten"), "{}", record["findings"]);
    }
}

#[test]
#[ignore = "needs root and loop devices"]
fn the_default_size_fits_a_small_filesystem() {
    let mount = Mount::ext4(32 * MIB);
    assert!((1..32 * MIB).contains(&run_on(mount.path(), "").record().count("written_bytes")));
}

#[test]
#[ignore = "needs root and loop devices"]
fn every_allocation_works_on_ext4() {
    let mount = Mount::ext4(64 * MIB);
    let record =
        run_on(mount.path(), "--op write --allocation new,overwrite,prealloc --size 4m --bytes 4m")
            .record();
    assert_eq!(record.list("cases").len(), 3);
    for case in record.list("cases") {
        assert_eq!((case.text("status"), case.count("summary.write.bytes")), ("done", 8 * MIB));
    }
}

#[test]
#[ignore = "needs root and FUSE"]
fn a_dry_run_makes_no_io() {
    let device = FuseDevice::sized(64 * MIB).scratch_files().mount();
    run_on(device.directory(), "--op write,read --size 4m --dry-run").exits(0);
    assert!(
        device.requests(Op::Write).is_empty() && device.requests(Op::Read).is_empty(),
        "{:?}",
        device.log()
    );
}
