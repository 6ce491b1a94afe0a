//! Writes that must be refused, though passthrough would let them through.

mod exports;
mod multipath;

use crate::guest::{Guest, NVME, SCSI, TINY};

lab_test!(
    refusals_write_cache_and_pio,
    "--disk-mib 16 --ide pio --tape-mib 4",
    [
        no_consent,
        a_mounted_disk_by_its_generic_node,
        a_disk_with_a_mounted_partition,
        a_member_of_a_mapping,
        a_host_managed_zoned_disk,
    ],
    crate::write_cache::SWITCHING,
    crate::experiments::WITH_PIO,
    crate::tape::OF_4_MIB,
    exports::BY_THE_KERNEL,
    multipath::TWO_PATHS,
);

fn assert_refused(guest: &mut Guest, disk: &str, target: &str, options: &str, reason: &str) {
    let copy = format!("dd if={disk} bs=1M count=4 iflag=direct");
    guest.sh(&format!("{copy} of=/tmp/before"));
    guest.exits(3, &format!("iotoll run {target} --op write {TINY} {options}")).complains(reason);
    guest.sh(&format!("{copy} | cmp - /tmp/before"));
}

/// With consent, by the generic node and by passthrough on the disk's own.
fn assert_refused_both_ways(guest: &mut Guest, disk: &str, reason: &str) {
    let node = guest.generic_node(disk);
    assert_refused(guest, disk, &node, &format!("--destroy {node}"), reason);
    let engine = if disk == NVME { "nvme" } else { "scsi" };
    assert_refused(guest, disk, disk, &format!("--engine {engine} --destroy {disk}"), reason);
}

/// Read-only, so that the filesystem changes nothing by itself.
fn mount(guest: &mut Guest, device: &str) {
    guest.sh(&format!(
        "modprobe -a crc32c_generic ext4; mkfs.ext4 -qF {device}; mount -r {device} /mnt"
    ));
}

fn no_consent(guest: &mut Guest) {
    for disk in [SCSI, NVME] {
        let node = guest.generic_node(disk);
        assert_refused(guest, disk, &node, "", "--destroy");
    }
}

fn a_mounted_disk_by_its_generic_node(guest: &mut Guest) {
    for disk in [SCSI, NVME] {
        mount(guest, disk);
        assert_refused_both_ways(guest, disk, "mounted at /mnt");
        guest.sh("umount /mnt");
        guest.wipe(disk);
    }
}

fn a_disk_with_a_mounted_partition(guest: &mut Guest) {
    for disk in [SCSI, NVME] {
        let partition = guest.partition(disk);
        mount(guest, &partition);
        assert_refused_both_ways(guest, disk, &partition);
        guest.sh("umount /mnt");
        guest.wipe(disk);
    }
}

fn a_member_of_a_mapping(guest: &mut Guest) {
    for disk in [SCSI, NVME] {
        guest.encrypt(disk);
        assert_refused_both_ways(guest, disk, "held by");
        guest.sh("dmsetup remove secret");
    }
}

fn a_host_managed_zoned_disk(guest: &mut Guest) {
    let disk = guest.scsi_debug("zbc=managed dev_size_mb=32 zone_size_mb=4");
    assert_refused_both_ways(guest, &disk, "zoned");
    guest.sh("modprobe null_blk zoned=1 zone_size=64 gb=1 memory_backed=1");
    assert_refused(guest, "/dev/nullb0", "/dev/nullb0", "--destroy /dev/nullb0", "zoned");
}
