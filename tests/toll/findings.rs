//! The findings that rest on counters of the whole machine, or on an even pace. `tests/cli` has the rest.

use std::time::Duration;

use serde_json::Value;

use crate::support::MIB;
use crate::support::block::{LoopDevice, LoopOptions};
use crate::support::files::Dir;
use crate::support::findings::{provoked, silent};
use crate::support::fuse::FuseDevice;
use crate::support::json::Fields;
use crate::support::run::{iotoll, run_on};

const MS: Duration = Duration::from_millis(1);

fn uncached_loop(size_bytes: u64) -> LoopDevice {
    LoopDevice::filled_with(size_bytes, LoopOptions { direct_io: true, ..LoopOptions::default() })
}

#[test]
#[ignore = "needs root and loop devices, on a disk"]
fn a_loop_device_is_cached_unless_its_own_io_is_direct() {
    let finding = provoked("cached", run_on(LoopDevice::filled(8 * MIB).path(), "--time 300ms"));
    assert!(finding.text("advice").contains("--direct-io=on"), "{finding}");
    silent("cached", run_on(uncached_loop(8 * MIB).path(), ""));
}

#[test]
#[ignore = "needs root and loop devices, on a disk"]
fn cold_buffered_passes_reach_the_device_and_popular_blocks_do_not() {
    let device = uncached_loop(8 * MIB);
    for options in ["--op read", "--op write", "--engine mmap", "--pattern random --bs 64k"] {
        silent(
            "cached",
            run_on(device.path(), options).words("--mode buffered").destroy(device.path()),
        );
    }
    provoked("cached", run_on(device.path(), "--mode buffered --pattern zipf:3"));
}

#[test]
#[ignore = "needs FUSE and an otherwise idle machine"]
fn a_pegged_core_is_cpu_bound_and_a_slow_device_is_not() {
    let dir = Dir::temporary();
    provoked(
        "cpu-bound",
        run_on(dir.path(), "--size 4m --mode cached --pattern random --time 500ms"),
    );
    silent(
        "cpu-bound",
        run_on(FuseDevice::sized(MIB).latency(2 * MS).mount().file(), "--bs 4k --time 500ms"),
    );
}

#[test]
#[ignore = "needs FUSE"]
fn a_full_write_cache_is_a_cliff_with_both_rates() {
    let disk = FuseDevice::with_a_write_cache();
    let command = run_on(disk.file(), "--op write --bs 256k --bytes 36m --trials 1 --flush never")
        .destroy(disk.file());
    let finding = provoked("unsteady", command.clone());
    let cliff = finding.at("evidence");
    assert!((cliff.number("after_bytes") / MIB as f64 - 24.0).abs() < 1.0, "{cliff}");
    assert!(
        cliff.number("before_bytes_per_second") > 2.0 * cliff.number("after_bytes_per_second"),
        "{cliff}"
    );
    assert!(cliff.number("after_bytes_per_second") < 262_144.0 / 0.0245, "{cliff}");
    silent(
        "unsteady",
        run_on(disk.file(), "--op write --bs 256k --bytes 12m --trials 1").destroy(disk.file()),
    );
}

/// No test can make a hypervisor withhold a CPU, so this one alters the counter in a real record.
#[test]
fn time_withheld_by_the_hypervisor_is_steal_and_is_never_billed() {
    let (dir, mut record) =
        (Dir::temporary(), iotoll("run --engine null --trials 1").quick().record());
    let mut report_with = |share: f64| {
        let cpu = &mut record["cases"][0]["trials"][0]["hosts"][0]["cpu"];
        let steal_ns = (cpu.number("seconds") * share * 1e9) as u64;
        cpu["cpus"]
            .as_array_mut()
            .unwrap()
            .iter_mut()
            .for_each(|ticks| ticks["steal_ns"] = steal_ns.into());
        std::fs::write(dir.join("record.json"), record.to_string()).unwrap();
        iotoll("report").arg(&dir.join("record.json")).record()
    };
    let (robbed, whole) = (report_with(0.2), report_with(0.0));
    assert!(robbed.has_finding("steal") && !whole.has_finding("steal"));
    assert_eq!(robbed.at("cases.0.summary.cpu.cores"), whole.at("cases.0.summary.cpu.cores"));
}

#[test]
#[ignore = "needs FUSE, the initial PID namespace and an otherwise idle machine"]
fn a_clean_run_is_quiet() {
    let disk = FuseDevice::sized(MIB).latency(5 * MS).mount();
    let record = run_on(disk.file(), "--op write,read --bs 4k --time 500ms --trials 3")
        .destroy(disk.file())
        .record();
    // What else this machine, or its host, is doing is not ours to decide.
    let ours = record
        .list("findings")
        .iter()
        .filter(|finding| !["noisy", "steal"].contains(&finding.text("code")));
    assert_eq!(ours.collect::<Vec<_>>(), Vec::<&Value>::new());
}
