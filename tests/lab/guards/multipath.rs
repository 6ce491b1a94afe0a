//! One disk that the kernel reaches by several paths, and shows as several.

use super::{assert_refused, mount};
use crate::guest::{Check, Guest, TINY};

pub const TWO_PATHS: &[Check] =
    checks![a_lun_in_use_on_another_path, idle_paths_and_multipath_maps, a_namespace_on_two_paths];

/// Two adapters with one store behind them. `parameters` decide whether their disks share an id.
fn two_scsi_disks(guest: &mut Guest, parameters: &str) -> [String; 2] {
    let disks = guest.sh(&format!(
        "modprobe -r scsi_debug; modprobe scsi_debug delay=0 add_host=2 {parameters}
        for adapter in /sys/bus/pseudo/drivers/scsi_debug/adapter[01]; do
            until cd $adapter/host*/target*/*/block/sd* && [ -e /dev/${{PWD##*/}} ]; do sleep 0.05; done
            echo /dev/${{PWD##*/}}
        done"
    ));
    two(&disks)
}

fn two(lines: &str) -> [String; 2] {
    lines.lines().map(str::to_owned).collect::<Vec<_>>().try_into().unwrap()
}

fn overwrite(target: &str) -> String {
    format!("run {target} --op write {TINY} --destroy {target}")
}

fn a_lun_in_use_on_another_path(guest: &mut Guest) {
    let [first, second] = two_scsi_disks(guest, "vpd_use_hostno=0");
    let used = guest.partition(&first);
    mount(guest, &used);
    let node = guest.generic_node(&second);
    let reason =
        format!("{used}, a partition of {first} (on another path to {second}), is mounted");
    assert_refused(guest, &second, &node, &format!("--destroy {node}"), &reason);

    guest.sh(&format!("blockdev --rereadpt {second}"));
    let same = format!("{second}2");
    assert_refused(guest, &second, &same, &format!("--destroy {same}"), "mounted at /mnt");
    guest.record(1, &overwrite(&format!("{second}3")));
    let unseen = format!("unshare -m sh -c 'umount /mnt; iotoll {}'", overwrite(&second));
    guest.exits(3, &unseen).complains("another path").complains("another namespace");
    guest.sh("umount /mnt");

    let [first, second] = two_scsi_disks(guest, "per_host_store=1");
    mount(guest, &first);
    guest.record(1, &overwrite(&second));
    guest.sh("umount /mnt");
}

fn idle_paths_and_multipath_maps(guest: &mut Guest) {
    let [first, second] = two_scsi_disks(guest, "vpd_use_hostno=0");
    let both =
        format!("run {first} {second} --op write {TINY} --destroy {first} --destroy {second}");
    guest.record(2, &both);
    guest.exits(2, &format!("iotoll {both} --verify")).complains("two paths to one disk");

    let map = |guest: &mut Guest, table: &str| {
        guest.sh(&format!("dmsetup create lun --table '0 16384 {table}'; dmsetup mknodes"));
        "/dev/mapper/lun"
    };
    guest.sh("modprobe -a dm-multipath dm-round-robin");
    let lun = map(guest, &format!("multipath 0 0 1 1 round-robin 0 2 1 {first} 1 {second} 1"));
    guest.record(1, &overwrite(lun));
    guest.sh("dmsetup remove lun");

    mount(guest, &second);
    let volume = map(guest, &format!("linear {first} 0"));
    assert_refused(guest, &first, volume, &format!("--destroy {volume}"), "mounted at /mnt");
    guest.sh("dmsetup remove lun; umount /mnt");
}

/// Without native multipath, each connection to a subsystem gives a disk of its own. This leaves
/// it switched off, and so comes last in its guest.
fn a_namespace_on_two_paths(guest: &mut Guest) {
    let disks = guest.sh(
        "modprobe -r nvmet nvme; modprobe nvme_core multipath=0; modprobe -a nvme nvmet-tcp nvme-tcp
        until [ -e /dev/nvme0n1 ]; do sleep 0.05; done
        grep -q configfs /proc/mounts || mount -t configfs none /sys/kernel/config
        ip link set lo up; truncate -s 8M /tmp/namespace; cd /sys/kernel/config/nvmet
        mkdir -p subsystems/shelf/namespaces/1 ports/1; echo 1 >subsystems/shelf/attr_allow_any_host
        (cd subsystems/shelf/namespaces/1; printf /tmp/namespace >device_path; echo 1 >buffered_io; echo 1 >enable)
        (cd ports/1; echo tcp >addr_trtype; echo ipv4 >addr_adrfam; echo 127.0.0.1 >addr_traddr; echo 4420 >addr_trsvcid)
        ln -s $PWD/subsystems/shelf ports/1/subsystems/shelf
        for number in 1 2; do
            echo transport=tcp,traddr=127.0.0.1,trsvcid=4420,nqn=shelf,duplicate_connect >/dev/nvme-fabrics
            until [ -e /dev/nvme${number}n1 ]; do sleep 0.05; done; echo /dev/nvme${number}n1
        done",
    );
    let [first, second] = two(&disks);
    mount(guest, &first);
    assert_refused(guest, &second, &second, &format!("--destroy {second}"), "another path");
    guest.sh("umount /mnt");
    guest.record(1, &overwrite(&second));
}
