//! `--write-cache`, as `sg_modes` and `nvme` see the drive.

use rustix::process::Signal;

use crate::guest::{Check, Guest, NVME, SCSI, TINY};

pub const SWITCHING: &[Check] = checks![
    a_finished_run_restores_it,
    a_signal_restores_it,
    a_killed_run_is_noticed_and_undone,
    every_drive_under_a_target_is_switched,
    the_kernel_learns_of_it_on_both_paths_to_a_drive
];

const ENDLESS: &str = "--rate 10iops --bs 4k --time 60s --warmup 0";

/// A shell condition: whether the drive itself says that it caches writes.
fn is_on(disk: &str) -> String {
    if disk == NVME {
        "[[ $(nvme get-feature /dev/nvme0 -f 6) == *value:0x00000001* ]]".to_owned()
    } else {
        // The page's third byte holds the bit.
        format!("(( 0x$(sg_modes -p 8 -rr {disk} | sed -n 3p) & 4 ))")
    }
}

fn switch_off_until(guest: &mut Guest, disk: &str, signal: Signal) {
    guest.sh(&is_on(disk));
    let run = format!("run {disk} --write-cache off {ENDLESS}");
    guest.interrupt(&run, &format!("! {}", is_on(disk)), signal);
}

fn a_finished_run_restores_it(guest: &mut Guest) {
    for disk in [SCSI, NVME] {
        let run = format!("run {disk} --op write {TINY} --destroy {disk}");
        guest.record(2, &format!("{run} --write-cache on,off"));
        guest.sh(&is_on(disk));
    }
    // What returns is the setting that was found, not the default.
    guest.sh("nvme set-feature /dev/nvme0 -f 6 -v 0");
    guest.record(1, &format!("run {NVME} {TINY} --write-cache on"));
    guest.exits(1, &is_on(NVME));
    guest.sh("nvme set-feature /dev/nvme0 -f 6 -v 1");
}

fn a_signal_restores_it(guest: &mut Guest) {
    for (disk, signal) in [(SCSI, Signal::INT), (NVME, Signal::INT), (SCSI, Signal::TERM)] {
        switch_off_until(guest, disk, signal);
        guest.sh(&is_on(disk));
    }
    assert_eq!(guest.exits(0, &format!("iotoll inspect {SCSI}")).stderr, "");
}

fn a_killed_run_is_noticed_and_undone(guest: &mut Guest) {
    for disk in [SCSI, NVME] {
        switch_off_until(guest, disk, Signal::KILL);
        let name = guest.name_of(disk);
        guest.exits(0, "iotoll inspect /tmp").complains("iotoll restore").complains(&name);
        guest.exits(1, &is_on(disk));
    }
    guest.sh("iotoll restore");
    guest.sh(&is_on(SCSI));
    guest.sh(&is_on(NVME));
    assert_eq!(guest.exits(0, "iotoll inspect /tmp").stderr, "");
}

/// Joins a MiB of each disk as `/dev/mapper/joined`.
fn join(guest: &mut Guest, disks: &[&str]) -> &'static str {
    let row = |(index, disk)| format!("{} 2048 linear {disk} 0\n", index * 2048_usize);
    let table: String = disks.iter().enumerate().map(row).collect();
    guest
        .sh(&format!("modprobe dm-mod; printf '{table}' | dmsetup create joined; dmsetup mknodes"));
    "/dev/mapper/joined"
}

fn every_drive_under_a_target_is_switched(guest: &mut Guest) {
    let joined = join(guest, &[SCSI, NVME]);
    let run = format!("run {joined} --write-cache off {ENDLESS}");
    let [scsi_is_on, nvme_is_on] = [SCSI, NVME].map(is_on);
    guest.interrupt(&run, &format!("! {scsi_is_on} && ! {nvme_is_on}"), Signal::INT);
    guest.sh(&format!("{scsi_is_on} && {nvme_is_on} && dmsetup remove joined"));

    // One member that cannot be switched would make the figure a mixture.
    guest.sh("modprobe brd");
    join(guest, &[SCSI, "/dev/ram0"]);
    guest.exits(2, &format!("iotoll {run}")).complains("drives alone");
    guest.sh("dmsetup remove joined");
}

fn the_kernel_learns_of_it_on_both_paths_to_a_drive(guest: &mut Guest) {
    let disks = "/sys/bus/pseudo/drivers/scsi_debug/adapter*/host*/target*/*/block/sd*";
    let nodes = guest.sh(&format!(
        "modprobe -r scsi_debug; modprobe scsi_debug delay=0 add_host=2 vpd_use_hostno=0
        until set -- {disks}; [[ $# == 2 && -e /dev/${{1##*/}} && -e /dev/${{2##*/}} ]]; do sleep 0.05; done
        echo /dev/${{1##*/}} /dev/${{2##*/}}"
    ));
    let joined = join(guest, &nodes.split(' ').collect::<Vec<_>>());
    let both = |mode: &str| format!("[ $(cat {disks}/queue/write_cache | grep -c {mode}) = 2 ]");
    guest.sh(&both("back"));
    let run = format!("run {joined} --write-cache off {ENDLESS}");
    guest.interrupt(&run, &both("through"), Signal::INT);
    guest.sh(&both("back"));
    guest.sh("dmsetup remove joined; modprobe -r scsi_debug");
}
