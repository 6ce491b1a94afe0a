//! Errors, short transfers, full disks, and targets that shrink or vanish.

use std::fs::{self, File};

use crate::commands::{MEASURING, OF_DIRECTORIES, ONCE, RECORD, briefly, failed_case, for_all};
use crate::support::block::LoopDevice;
use crate::support::files::{Dir, names_in};
use crate::support::fuse::{Fault, FuseDevice, Op};
use crate::support::json::Fields;
use crate::support::mount::Mount;
use crate::support::run::{Running, iotoll, run_on};
use crate::support::{KIB, MIB, tool};

#[test]
#[ignore = "needs root and FUSE"]
fn every_command_reports_an_error_and_a_server_that_has_gone() {
    for (errno, cause, cure) in [
        (libc::EIO, "Input/output error", "dmesg"),
        (libc::ENOTCONN, "not connected", "its server gone"),
    ] {
        for_all(&MEASURING, |command| {
            let device = FuseDevice::sized(4 * MIB).mount();
            device.inject(Fault::Error { op: Op::Read, range: 0..4 * KIB, errno });
            let outcome = briefly(command, device.file()).words("--json -").exits(1);
            failed_case(outcome.complains(cure), cause);
        });
    }
}

#[test]
#[ignore = "needs root and FUSE"]
fn every_command_reports_a_disk_that_fills_and_leaves_nothing() {
    for_all(&OF_DIRECTORIES, |command| {
        let device = FuseDevice::sized(64 * MIB).scratch_files().mount();
        device.inject(Fault::Error { op: Op::Write, range: 512 * KIB..MIB, errno: libc::ENOSPC });
        let outcome = briefly(command, device.directory()).words("--json -").exits(1);
        failed_case(outcome.complains("free some space"), "No space");
        assert_eq!(names_in(device.directory()), ["device"]);
    });
}

#[test]
#[ignore = "needs root"]
fn an_output_that_finds_the_disk_full_keeps_the_old_one_and_the_others() {
    let (mount, elsewhere) = (Mount::tmpfs(8 * KIB), Dir::temporary());
    let (page, table) = (mount.dir().join("page.html"), elsewhere.join("table.csv"));
    fs::write(&page, "old").unwrap();
    for command in [iotoll("report").arg(RECORD), iotoll("diff").arg(RECORD).arg(RECORD)] {
        let outcome = command.arg("--html").arg(&page).arg("--csv").arg(&table).exits(1);
        assert!(!outcome.complains("no space").complains(&page).stdout.is_empty());
        assert_eq!(fs::read_to_string(&page).unwrap(), "old");
        assert_eq!(names_in(mount.path()), ["page.html"]);
        fs::remove_file(&table).unwrap();
    }
}

#[test]
#[ignore = "needs root, FUSE and io_uring"]
fn short_transfers_are_carried_on_and_count_once() {
    for_all(&["--op write,read", "--op mixed", "--engine uring"], |choice| {
        let device = FuseDevice::sized(64 * MIB).scratch_files().mount();
        device.inject(Fault::Short { most_bytes: 24 * KIB });
        let options = format!("{ONCE} --verify --mode buffered {choice}");
        let record = run_on(device.directory(), &options).record();
        for case in record.list("cases") {
            assert_eq!((case.count("trials.0.ios"), case.count("trials.0.bytes")), (16, MIB));
        }
        let lengths = device.requests(Op::Write).into_iter().map(|write| write.length);
        assert_eq!(lengths.clone().max(), Some(24 * KIB));
        assert_eq!(lengths.sum::<u64>(), record.count("written_bytes"));
    });
}

fn wait_for_a_worker(running: &mut Running) {
    let threads = format!("/proc/{}/task", running.pid());
    running.wait_until("a worker runs", || {
        let name = |thread: fs::DirEntry| fs::read_to_string(thread.path().join("comm")).ok();
        fs::read_dir(&threads).unwrap().flatten().filter_map(name).any(|n| n.contains("worker"))
    });
}

#[test]
fn a_file_that_is_truncated_meanwhile_is_an_error_even_under_mmap() {
    let rows = [
        ("--engine mmap", "truncated"),
        ("--engine mmap --op write", "truncated"),
        ("--engine sync --mode buffered", "it ends there"),
    ];
    for_all(&rows, |(options, cause)| {
        let dir = Dir::temporary();
        let file = dir.file("file", MIB);
        let command = run_on(&file, "--bs 4k --rate 500iops --time 10min --json -").words(options);
        let mut running = command.destroy(&file).spawn();
        wait_for_a_worker(&mut running);
        File::create(&file).unwrap();
        failed_case(&running.exits(1), cause);
        assert_eq!(fs::metadata(&file).unwrap().len(), 0);
    });
}

#[test]
#[ignore = "needs root, loop devices, AIO and io_uring"]
fn a_device_that_shrinks_to_nothing_ends_the_run() {
    for_all(&["sync", "aio --depth 4", "uring --depth 4", "mmap"], |engine| {
        let device = LoopDevice::filled(4 * MIB);
        let options = format!("--pattern random --rate 500iops --time 10min --engine {engine}");
        let mut running = run_on(device.path(), &options).words("--json -").spawn();
        wait_for_a_worker(&mut running);
        let reads_before = device.counters().read_ios;
        running.wait_until("it reads", || device.counters().read_ios > reads_before + 50);
        File::create(device.backing()).unwrap();
        tool("losetup", &["--set-capacity", device.path()]);
        let case = failed_case(&running.exits(1), &format!("cannot read {}", device.path()));
        assert!(case.count("trials.0.ios") > 0);
    });
}
