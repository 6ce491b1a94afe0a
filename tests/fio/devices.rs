//! The same job under fio and under iotoll, by the kernel's count on a loop device.

use crate::support::MIB;
use crate::support::block::LoopDevice;
use crate::work_dir::{BOTH, WorkDir, counts};

/// `DEVICE` in the job stands for the device. Returns the bytes read, written and trimmed.
fn same_on_a_device(job: &str) -> [u64; 3] {
    let [fio, ours] = BOTH.map(|program| {
        let device = LoopDevice::filled(8 * MIB);
        let job = job.replace("DEVICE", device.path());
        let (output, kernel) =
            device.counting(|| WorkDir::new().run(program, &job, &[device.path()]));
        let counts = counts(&output).join(" ").replace(device.path(), "DEVICE");
        ([kernel.read_bytes, kernel.write_bytes, kernel.discard_bytes], counts)
    });
    assert_eq!(fio, ours);
    ours.0
}

#[test]
#[ignore = "needs root and fio"]
fn a_job_named_after_a_device_works_on_it() {
    assert_eq!(same_on_a_device("[DEVICE] direct=1 bs=64k rw=write"), [0, 8 * MIB, 0]);
}

#[test]
#[ignore = "needs root and fio"]
fn queued_clones_each_read_all_of_a_device() {
    let job = "[a] filename=DEVICE rw=randread bs=16k ioengine=libaio iodepth=32 direct=1 numjobs=2
        size=100% group_reporting cpus_allowed=0";
    assert_eq!(same_on_a_device(job), [16 * MIB, 0, 0]);
}

#[test]
#[ignore = "needs root and fio"]
fn a_size_beyond_the_end_of_a_device_is_cut_short() {
    assert_eq!(
        same_on_a_device("[a] filename=DEVICE direct=1 bs=1m offset=2m size=1g"),
        [6 * MIB, 0, 0]
    );
}

#[test]
#[ignore = "needs root and fio"]
fn trims_reach_the_device() {
    let job = "[a] filename=DEVICE rw=randtrim bs=128k size=4m ioengine=libaio iodepth=4 direct=1";
    assert_eq!(same_on_a_device(job), [0, 0, 4 * MIB]);
    assert_eq!(same_on_a_device(&format!("{job} loops=2")), [0, 0, 8 * MIB]);
}

#[test]
#[ignore = "needs root and fio"]
fn a_buffered_job_finds_the_cache_cold_on_each_pass() {
    let job = "[a] filename=DEVICE rw=randread bs=64k loops=2 fadvise_hint=random";
    assert_eq!(same_on_a_device(job), [16 * MIB, 0, 0]);
}

#[test]
#[ignore = "needs root and fio"]
fn each_block_is_trimmed_and_then_written() {
    for options in ["rw=trimwrite", "rw=randtrimwrite ioengine=libaio iodepth=4"] {
        let job = format!("[a] filename=DEVICE bs=128k size=2m direct=1 {options}");
        assert_eq!(same_on_a_device(&job), [0, 2 * MIB, 2 * MIB], "{options}");
    }
}

#[test]
#[ignore = "needs root and fio"]
fn a_device_is_filled_to_its_end() {
    assert_eq!(
        same_on_a_device("[a] filename=DEVICE bs=1m rw=write direct=1 fill_device=1")[1],
        8 * MIB
    );
}
