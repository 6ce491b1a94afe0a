//! Every kind of load on a volume with a token bucket, whose sustained rate is known.
//!
//! A busy machine may lose requests, but nothing can add any. So each upper bound is tight.

use std::time::Duration;

use serde_json::Value;

use crate::support::MIB;
use crate::support::block::{LoopDevice, LoopOptions};
use crate::support::fuse::FuseDevice;
use crate::support::json::Fields;
use crate::support::mount::{Mount, make_ext4};
use crate::support::run::iotoll;

const CAP_IOPS: f64 = 200.0;

fn volume(size_bytes: u64, credit_ms: u64) -> FuseDevice {
    let credit = Duration::from_millis(credit_ms);
    FuseDevice::sized(size_bytes).scratch_files().capped_iops(CAP_IOPS, credit).mount()
}

#[track_caller]
fn assert_sustained(record: &Value, path: &str, cap: f64) {
    let share = record.number(path) / cap;
    assert!((0.5..1.03).contains(&share), "{share} of the cap; {}", record["caps"]);
}

#[test]
#[ignore = "needs root, FUSE and loop devices"]
fn small_files_are_read_at_the_rate_that_the_volume_holds() {
    let volume = volume(64 * MIB, 2000);
    let direct = LoopOptions { direct_io: true, ..LoopOptions::default() };
    let device = LoopDevice::on(volume.file(), direct);
    make_ext4(device.path());
    let mount = Mount::of(device.path(), &["-o", "noatime"]);
    let record = iotoll("files --op read --count 200 --trials 3").arg(mount.path()).record();
    assert_sustained(&record, "caps.0.iops", CAP_IOPS);
    assert_sustained(&record, "cases.0.summary.iops.mean", CAP_IOPS);
}

#[test]
#[ignore = "needs root and FUSE"]
fn a_burst_is_no_fast_zone() {
    // The credit covers most of the first volume, and all of the second.
    for (size_bytes, options) in [(32 * MIB, "--full"), (2 * MIB, "")] {
        let volume = volume(size_bytes, 2000);
        let record =
            iotoll("zones --bs 64k --budget 15s").arg(volume.file()).words(options).record();
        for zone in record.list("cases.0.map.zones") {
            assert_sustained(zone, "bytes_per_second", CAP_IOPS * 65536.0);
        }
    }
}

#[test]
#[ignore = "needs root and FUSE"]
fn a_job_gets_the_sustained_rate_from_run_and_its_own_from_fio() {
    let volume = volume(64 * MIB, 500);
    let dir = crate::support::files::Dir::temporary();
    let job = dir.join("two.fio");
    std::fs::write(&job, "[global]\nsize=1m\ndirect=1\n[a]\nrw=randread\n[b]\nrw=randwrite\n")
        .unwrap();
    let run = iotoll("run --time 250ms --trials 3 --job").arg(&job).arg(volume.directory());
    assert_sustained(&run.record(), "cases.0.summary.iops.mean", CAP_IOPS);

    let volume = self::volume(64 * MIB, 1000);
    let fio = iotoll("fio --name=a --rw=randread --direct=1 --time_based --runtime=2");
    let record = fio.arg(&format!("--filename={}", volume.file())).record();
    assert_sustained(&record, "caps.0.iops", CAP_IOPS);
    assert!(record.number("cases.0.summary.iops.mean") > 1.2 * CAP_IOPS);
}
