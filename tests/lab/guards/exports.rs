//! Devices and files that the kernel serves to other machines.

use super::assert_refused;
use crate::guest::{Check, Guest, NVME, SCSI, TINY};

pub const BY_THE_KERNEL: &[Check] = checks![what_nvmet_exports, what_lio_exports];

const FILE: &str = "/tmp/exported";

fn prepare(guest: &mut Guest, modules: &str) {
    guest.sh(&format!(
        "modprobe -a {modules}; dd if=/dev/zero of={FILE} bs=1M count=4
        grep -q configfs /proc/mounts || mount -t configfs none /sys/kernel/config"
    ));
}

fn assert_file_refused(guest: &mut Guest, reason: &str) {
    let run = format!("iotoll run {FILE} --op write --mode buffered {TINY} --destroy {FILE}");
    guest.exits(3, &run).complains(reason);
    guest.sh(&format!("cmp -n 4M {FILE} /dev/zero"));
}

fn what_nvmet_exports(guest: &mut Guest) {
    let subsystem = "/sys/kernel/config/nvmet/subsystems/shelf";
    let reason = "exported by nvmet, in the subsystem shelf";
    prepare(guest, "nvmet");
    let partition = guest.partition(SCSI);
    guest.sh(&format!(
        "mkdir {subsystem}; cd {subsystem}/namespaces; mkdir 1 2
        printf {SCSI} >1/device_path; printf {FILE} >2/device_path; echo 1 >2/buffered_io
        echo 1 >1/enable; echo 1 >2/enable"
    ));
    assert_refused(guest, SCSI, &partition, &format!("--destroy {partition}"), reason);
    assert_file_refused(guest, reason);
    guest.sh(&format!("echo 0 >{subsystem}/namespaces/1/enable"));
    guest.record(1, &format!("run {partition} --op write {TINY} --destroy {partition}"));
    guest.sh(&format!("rmdir {subsystem}/namespaces/*"));

    // Debian's Linux 6.1 is built without it.
    if guest.sh("uname -r").starts_with("6.12.") {
        guest.sh(&format!(
            "cd {subsystem}/passthru; printf /dev/nvme0 >device_path; echo 1 >enable"
        ));
        assert_refused(guest, NVME, NVME, &format!("--destroy {NVME}"), reason);
    }
    guest.sh(&format!("rmdir {subsystem}; rm {FILE}"));
    guest.wipe(SCSI);
}

fn what_lio_exports(guest: &mut Guest) {
    let core = "/sys/kernel/config/target/core";
    prepare(guest, "target_core_file target_core_iblock");
    guest.sh(&format!(
        "cd {core}; mkdir -p fileio_0/image fileio_0/disk iblock_0/drive
        printf fd_dev_name={FILE},fd_dev_size=4194304 >fileio_0/image/control
        printf fd_dev_name={SCSI} >fileio_0/disk/control
        printf udev_path={NVME} >iblock_0/drive/control
        for store in *_0/*/enable; do echo 1 >$store; done"
    ));
    assert_file_refused(guest, "exported by LIO, as the backstore image");
    let node = guest.generic_node(SCSI);
    assert_refused(guest, SCSI, &node, &format!("--destroy {node}"), "the backstore disk");
    assert_refused(guest, NVME, NVME, &format!("--destroy {NVME}"), "the backstore drive");
    guest.sh(&format!("cd {core}; rmdir *_0/*/ fileio_0 iblock_0; rm {FILE}"));
}
