//! The commands of `docs/devices.md`, scaled down.

use crate::guest::{Check, Guest, IDE, ONCE, SCSI};
use crate::support::MIB;
use crate::support::json::Fields;
use crate::tape::logged_transfers;

pub const WITH_DMA: &[Check] = checks![
    the_cost_of_the_extra_copy,
    inspect_says_dma,
    what_is_left_of_the_machine,
    what_the_device_itself_can_do,
];
pub const WITH_PIO: &[Check] = checks![inspect_says_pio, what_is_left_of_the_machine];

/// The page's command that starts so, without `iotoll` and with each replacement made.
fn recipe(start: &str, replacements: &[(&str, &str)]) -> String {
    let page = include_str!("../../docs/devices.md").replace("\\\n", "");
    let mut commands = page.lines().filter_map(|line| line.strip_prefix("    iotoll "));
    let command = commands.find(|command| command.starts_with(start)).unwrap().to_owned();
    replacements.iter().fold(command, |command, (old, new)| {
        assert!(command.contains(old), "no {old} in {command}");
        command.replace(old, new)
    })
}

fn the_cost_of_the_extra_copy(guest: &mut Guest) {
    let logged = logged_transfers(guest, |guest| {
        let record = guest.billed_record(4, &recipe("run /dev/nst0", &[("1g", "1m")]));
        assert!(record.list("cases").iter().all(|case| case.count("summary.bytes") == MIB));
        assert!(!record.has_finding("cached"), "{}", record["findings"]);
        let with_tolls = record.list("cases").iter().filter(|case| case.left_out("cpu").is_none());
        assert_eq!(record.list("projections").len(), with_tolls.count());
        assert!(record.list("comparisons").iter().any(|pair| pair["setting"] == "mode"));
    });
    assert_eq!(logged, (128, 64));
}

fn assert_transfer_mode(guest: &mut Guest, family: &str) {
    let by_kernel = guest.sh("cat /sys/class/ata_device/dev1.0/xfer_mode");
    assert!(by_kernel.contains(family), "{by_kernel}");
    let found = guest.json(&format!("inspect {IDE}"));
    let mode = found.text("target.stack.0.transfer_mode");
    assert!(mode.contains(family) && mode.contains(by_kernel.chars().last().unwrap()), "{mode}");
    let controller = found.text("target.stack.0.controller");
    assert!(controller.to_lowercase().contains("piix"), "{controller}");
    guest.exits(0, &format!("iotoll inspect {IDE}")).prints(mode).prints(controller);
}

fn inspect_says_dma(guest: &mut Guest) {
    assert_transfer_mode(guest, "DMA");
}

fn inspect_says_pio(guest: &mut Guest) {
    assert_transfer_mode(guest, "PIO");
}

fn what_is_left_of_the_machine(guest: &mut Guest) {
    guest.sh("modprobe -a crc32c_generic ext4; mkdir /mnt/a /mnt/b");
    for (disk, folder) in [(IDE, "/mnt/a"), (SCSI, "/mnt/b")] {
        guest.sh(&format!("mkfs.ext4 -qF -O ^has_journal {disk} 16m; mount {disk} {folder}"));
    }
    let scaled = format!("256k --size 256k {ONCE}");
    let record = guest.billed_record(8, &recipe("run /mnt/a", &[("32m", &scaled)]));
    for case in record.list("cases") {
        for share in ["headroom.kept_share.mean", "cpu.idle_share", "cpu.interrupt_share"] {
            assert!((0.0..=1.0).contains(&case.at("summary").number(share)), "{share}");
        }
    }

    let stand_in = "dd if=/dev/zero of=/mnt/a/file bs=8k count=128";
    let watch = recipe("watch", &[("iozone -i 0 -i 1 -r 8k -s 32m -f /mnt/a/file", stand_in)]);
    guest.exits(0, &format!("iotoll {watch}")).complains("At the device: 1.0");
    guest.sh("umount /mnt/a /mnt/b");
}

fn what_the_device_itself_can_do(guest: &mut Guest) {
    let layers = recipe("layers", &[("/dev/sdb", SCSI)]);
    guest.sh("modprobe iotoll");
    let record = guest.json(&format!("{layers} --bytes 1m {ONCE}"));
    for engine in ["sync", "scsi", "sg", "sg-mmap", "kernel-bio", "kernel-scsi", "kernel-queue"] {
        let mut cases = record.list("cases").iter();
        assert!(
            cases.any(|case| case["workloads"][0]["engine"] == engine && case["status"] == "done")
        );
    }

    let zones = recipe("zones", &[("/dev/sdb", SCSI)]);
    let record = guest.record(2, &format!("{zones} --budget 3s"));
    for case in record.list("cases") {
        let zones = case.list("map.zones");
        assert_eq!(zones[0].count("start_bytes"), 0);
        assert_eq!(zones[zones.len() - 1].count("end_bytes"), 256 * MIB);
    }
    assert!(guest.sh("cat disk.gp").contains("plot"));
}
