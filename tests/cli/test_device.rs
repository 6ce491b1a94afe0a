//! The FUSE test device is the yardstick of other tests, so it is checked first, without iotoll.

use std::fs::{self, File};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::time::{Duration, Instant};

use crate::support::block::{LoopDevice, LoopOptions};
use crate::support::files::{names_in, noise};
use crate::support::fuse::{BurningDaemon, Fault, FuseDevice, Op};
use crate::support::{KIB, MIB, tool};

fn open(path: &str) -> File {
    File::options().read(true).write(true).open(path).unwrap()
}

fn time(action: impl FnOnce()) -> Duration {
    let start = Instant::now();
    action();
    start.elapsed()
}

#[test]
#[ignore = "needs root and FUSE"]
fn it_returns_what_was_written_except_where_a_fault_says() {
    let device = FuseDevice::sized(64 * KIB).mount();
    let mut expected = noise(64 * KIB);
    device.inject(Fault::DropWrites { range: 1024..1536, kept: 1 });
    open(device.file()).write_all_at(&expected, 0).unwrap();
    assert!(fs::read(device.file()).unwrap() == expected);

    open(device.file()).write_all_at(&[7; 1000], 700).unwrap();
    expected[700..1024].fill(7);
    expected[1536..1700].fill(7);
    device.inject(Fault::CorruptByte(5000));
    expected[5000] ^= 0xff;
    device.inject(Fault::Swap { first: 8192, second: 8704, length: 512 });
    expected[8192..9216].rotate_left(512);
    device.inject(Fault::WrapAt(48 * KIB));
    let start = device_start(&device);
    assert!(fs::read(device.file()).unwrap()[..48 << 10] == expected[..48 << 10]);
    assert!(fs::read(device.file()).unwrap()[48 << 10..][..512] == start);

    device.inject(Fault::Error { op: Op::Write, range: 100..101, errno: libc::ENOSPC });
    assert_eq!(
        open(device.file()).write_at(&[0; 101], 0).unwrap_err().raw_os_error(),
        Some(libc::ENOSPC)
    );
    open(device.file()).write_all_at(&[0; 100], 0).unwrap();
}

fn device_start(device: &FuseDevice) -> [u8; 512] {
    let mut sector = [0; 512];
    open(device.file()).read_exact_at(&mut sector, 0).unwrap();
    sector
}

#[test]
#[ignore = "needs root and FUSE"]
fn requests_beyond_those_served_at_once_wait_their_turn() {
    let latency = Duration::from_millis(100);
    let device = FuseDevice::sized(MIB).latency(latency).served_at_once(2).mount();
    let taken = time(|| {
        std::thread::scope(|scope| {
            for _ in 0..6 {
                scope.spawn(|| device_start(&device));
            }
        })
    });
    assert!(taken >= 3 * latency, "{taken:?}");
    assert!(device.log().iter().any(|request| !request.in_flight.is_empty()));
}

#[test]
#[ignore = "needs root and FUSE"]
fn service_time_can_follow_the_bytes_written() {
    let slow = Duration::from_millis(100);
    let device = FuseDevice::sized(MIB)
        .service_time(move |request| slow * (request.written_bytes / 512) as u32)
        .mount();
    let file = open(device.file());
    assert!(time(|| (0..3).for_each(|_| file.write_all_at(&[1; 512], 0).unwrap())) >= 3 * slow);
    let log = device.log();
    assert_eq!(log.iter().map(|request| request.written_bytes).collect::<Vec<_>>(), [0, 512, 1024]);
    assert!(log[2].elapsed >= slow);
}

#[test]
#[ignore = "needs root and FUSE"]
fn scratch_files_need_a_name_and_outlive_it() {
    let device = FuseDevice::sized(MIB).scratch_files().page_cached().mount();
    let nameless =
        File::options().write(true).custom_flags(libc::O_TMPFILE).open(device.directory());
    assert_eq!(nameless.unwrap_err().raw_os_error(), Some(libc::EOPNOTSUPP));
    let path = format!("{}/scratch", device.directory());
    let file = File::create_new(&path).unwrap();
    fs::remove_file(&path).unwrap();
    file.write_all_at(b"kept", 10).unwrap();
    assert_eq!(file.metadata().unwrap().len(), 14);
    assert_eq!(names_in(device.directory()), ["device"]);
}

#[test]
#[ignore = "needs root, FUSE and loop devices"]
fn it_can_back_a_loop_device() {
    let device = FuseDevice::sized(MIB).mount();
    let disk =
        LoopDevice::on(device.file(), LoopOptions { direct_io: true, ..LoopOptions::default() });
    let file = open(disk.path());
    file.write_all_at(&[9; 8192], 0).unwrap();
    file.sync_all().unwrap();
    assert_eq!(device_start(&device), [9; 512]);
    tool("blkdiscard", &["--force", "--length", "4096", disk.path()]);
    assert_eq!(device_start(&device), [0; 512]);
    assert_eq!(device.requests(Op::Trim)[0].range(), 0..4096);
}

#[test]
#[ignore = "needs root and FUSE"]
fn the_daemon_spends_its_time_on_each_request_and_leaves_no_mount() {
    let burn = Duration::from_millis(50);
    let daemon = BurningDaemon::start("burner", burn);
    let path = daemon.file().to_owned();
    assert!(time(|| open(&path).read_exact_at(&mut [0; 512], 0).unwrap()) >= burn);
    drop(daemon);
    assert!(
        !fs::read_to_string("/proc/mounts").unwrap().contains(path.trim_end_matches("/device"))
    );
}
