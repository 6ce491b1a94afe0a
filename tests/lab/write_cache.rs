//! `--write-cache`, as `sg_modes` and `nvme` see the drive.

use rustix::process::Signal;

use crate::guest::{Check, Guest, NVME, SCSI, TINY};

pub const SWITCHING: &[Check] =
    checks![a_finished_run_restores_it, a_signal_restores_it, a_killed_run_is_noticed_and_undone];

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
    let run = format!("run {disk} --write-cache off --rate 10iops --bs 4k --time 60s --warmup 0");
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
