//! The kernel module and its engines.

mod builds;
mod faults;
mod transfers;

use crate::guest::{Guest, NVME, SCSI, TINY};
use crate::support::json::Fields;

pub const ENGINES: [&str; 3] = ["kernel-bio", "kernel-scsi", "kernel-queue"];
pub const LOOPS: [&str; 2] = ["kernel", "user"];
/// Six cases.
const EVERY_WAY: &str = "--engine kernel-bio,kernel-scsi,kernel-queue --loop kernel,user";

lab_test!(
    engines,
    &format!("--disk-mib 16 --program {}", builds::probe()),
    [
        iotoll_says_how_to_get_it_and_never_loads_it,
        inspect_knows_each_devices_entries,
        what_cannot_work_is_refused,
        writes_need_the_guard,
    ],
    transfers::CHECKS,
    faults::CHECKS,
);

/// The options for each entry point in each loop.
fn each_way() -> impl Iterator<Item = String> {
    let both = |engine| LOOPS.map(|place| format!("--engine {engine} --loop {place}"));
    ENGINES.into_iter().flat_map(both)
}

impl Guest {
    /// Also empties the log, of the notice that the module is unsigned among other things.
    fn load_module(&mut self) {
        self.sh("modprobe iotoll; dmesg -c >/dev/null");
    }

    /// Nothing of the level of a warning or worse, but for lines that hold one of `expected`.
    #[track_caller]
    fn assert_log_is_quiet(&mut self, expected: &[&str]) {
        const OUT_OF_TREE_AND_UNSIGNED: u64 = 1 << 12 | 1 << 13;
        // The emulator can be held up for long enough to startle the kernel's timekeeping.
        const OF_THE_EMULATOR: [&str; 3] = ["hrtimer: interrupt took", "clocksource", "sched: "];
        let log = self.sh("dmesg -r -c | sed -n '/^<[0-4]>/p'");
        let is_expected =
            |line: &&str| expected.iter().chain(&OF_THE_EMULATOR).any(|text| line.contains(text));
        assert!(log.lines().all(|line| is_expected(&line)), "the kernel logged:\n{log}");
        assert_eq!(self.number("cat /proc/sys/kernel/tainted"), OUT_OF_TREE_AND_UNSIGNED);
    }
}

fn iotoll_says_how_to_get_it_and_never_loads_it(guest: &mut Guest) {
    guest.exits(0, &format!("iotoll inspect {SCSI}")).prints("DKMS").prints("modprobe iotoll");
    guest.exits(2, &format!("iotoll run {SCSI} --engine kernel-bio")).complains("modprobe iotoll");
    guest.exits(1, "[ -e /sys/module/iotoll ]");
}

fn inspect_knows_each_devices_entries(guest: &mut Guest) {
    guest.load_module();
    guest.sh("modprobe brd rd_nr=1");
    for (target, expected) in [
        (SCSI, [true, true, true]),
        (NVME, [true, false, true]),
        ("/dev/ram0", [true, false, false]),
        ("/tmp", [false, false, false]),
    ] {
        let found = guest.json(&format!("inspect {target}"));
        let usable = ENGINES.map(|name| {
            found.list("engines").iter().any(|one| one["name"] == name && one["usable"] == true)
        });
        assert_eq!(usable, expected, "{target}");
    }
}

fn what_cannot_work_is_refused(guest: &mut Guest) {
    guest.load_module();
    for (words, complaint) in [
        ("run --engine kernel-bio --loop kernel --verify", "--loop user"),
        ("run --engine kernel-bio --loop kernel --rate 100iops", "pace"),
        ("run --engine kernel-bio --loop kernel --pattern zipf:1.2", "skewed"),
        ("zones --engine kernel-bio --verify", "--loop user"),
        ("run --engine sync --loop kernel", "kernel-bio"),
        ("run --engine kernel-bio --mode buffered", "--mode direct"),
        ("run --engine kernel-bio --depth 2048", "1 GiB"),
        ("run --engine kernel-queue --bs 1m", "512 KiB"),
    ] {
        guest.exits(2, &format!("iotoll {words} {NVME}")).complains(complaint);
    }
    let all = "--engine kernel-queue --loop user --verify --rate 500iops --pattern zipf:1.2";
    guest.record(1, &format!("run {NVME} {all} --depth 2 --op mixed {TINY} --destroy {NVME}"));
}

fn writes_need_the_guard(guest: &mut Guest) {
    guest.load_module();
    let write = format!("iotoll run {SCSI} --op write {EVERY_WAY} {TINY}");
    guest.exits(3, &write).complains("--destroy");
    guest.encrypt(SCSI);
    guest.exits(3, &format!("{write} --destroy {SCSI}")).complains("held by");
    guest.sh(&format!("dmsetup remove secret; cmp -n 1M {SCSI} /dev/zero"));
}
