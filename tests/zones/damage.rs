//! Bad sectors, and drives that lie.

use std::ops::Range;

use crate::support::block::{LoopDevice, LoopOptions};
use crate::support::fuse::{Fault, FuseDevice, Op};
use crate::support::json::Fields;
use crate::support::{KIB, MIB};
use crate::{assert_tiled, ranges, zones};

const BURN_IN: &str = "--bs 64k --full --op write,read --verify --json -";

fn plant(disk: &FuseDevice, op: Op, ranges: &[Range<u64>]) {
    for range in ranges {
        disk.inject(Fault::Error { op, range: range.clone(), errno: libc::EIO });
    }
}

#[test]
#[ignore = "needs root and FUSE"]
fn planted_bad_sectors_are_found_exactly_and_passed() {
    for (sector_bytes, options) in [
        (512, "--bs 64k"),
        (512, "--bs 128k --full --depth 4"),
        (512, "--bs 64k --full --engine mmap"),
        (4096, "--bs 1m"),
    ] {
        let sectors = 8 * MIB / sector_bytes + 3;
        let disk = FuseDevice::sized(sectors * sector_bytes).mount();
        let device =
            LoopDevice::on(disk.file(), LoopOptions { sector_bytes, ..Default::default() });
        let planted = [0..1, 300..301, 302..305, 1020..1030, sectors - 1..sectors]
            .map(|bad| bad.start * sector_bytes..bad.end * sector_bytes);
        plant(&disk, Op::Read, &planted);
        let outcome = zones(device.path(), options).words("--json -").exits(1);
        let record = outcome.complains("5 bad ranges").json();
        assert_eq!(ranges(&record, "cases.0.map.bad"), planted, "{options}");
        assert!(!record.list("cases.0.map.zones").is_empty());
    }
}

#[test]
#[ignore = "needs root and FUSE"]
fn unwritable_sectors_are_listed_and_a_full_disk_is_no_bad_sector() {
    let disk = FuseDevice::sized(4 * MIB).mount();
    plant(&disk, Op::Write, &[MIB + 512..MIB + 1536, 3 * MIB..3 * MIB + 512]);
    let write = || zones(disk.file(), "--bs 64k --full --op write").destroy(disk.file());
    write().exits(1).prints("x bad 2049 2 unwritable").prints("x bad 6144 1 unwritable");
    disk.inject(Fault::Error { op: Op::Write, range: 64 * KIB..MIB, errno: libc::ENOSPC });
    let record = write().words("--json -").exits(1).complains("no space").json();
    assert_eq!(ranges(&record, "cases.0.map.bad"), []);
    assert_eq!(record.text("cases.0.status"), "failed");
}

#[test]
#[ignore = "needs root and FUSE"]
fn a_disk_that_is_all_bad_is_one_range() {
    let (whole, disk) = (0..1 << 40, FuseDevice::sized(1 << 40).mount());
    plant(&disk, Op::Read, std::slice::from_ref(&whole));
    let record = zones(disk.file(), "--full --json -").exits(1).json();
    assert_eq!(ranges(&record, "cases.0.map.bad"), [whole]);
    assert!(disk.log().len() < 500, "{}", disk.log().len());
}

#[test]
#[ignore = "needs root and FUSE"]
fn a_burn_in_writes_everything_before_it_reads_everything() {
    let size_bytes = 8 * MIB + 1536;
    let disk = FuseDevice::sized(size_bytes).mount();
    let record = zones(disk.file(), BURN_IN).destroy(disk.file()).exits(0).json();
    assert_eq!(record.count("cases.1.summary.verified_bytes"), size_bytes);
    let transfers = disk.log().into_iter().filter(|request| request.length > 0);
    let (writes, reads): (Vec<_>, Vec<_>) = transfers.partition(|request| request.op == Op::Write);
    assert!(writes[writes.len() - 1].elapsed < reads[0].elapsed);
    for pass in [writes, reads] {
        assert_tiled(&Vec::from_iter(pass[..129].iter().map(|one| one.range())), 0..size_bytes);
    }
}

#[test]
#[ignore = "needs root and FUSE"]
fn a_device_that_wraps_at_half_its_size_fails_the_burn_in() {
    let disk = FuseDevice::sized(16 * MIB).mount();
    disk.inject(Fault::WrapAt(8 * MIB));
    let device = LoopDevice::on(disk.file(), LoopOptions::default());
    let outcome = zones(device.path(), BURN_IN).destroy(device.path()).exits(1);
    let record = outcome.complains("holds less than it claims").json();
    let lost = ranges(&record, "cases.1.map.bad");
    assert_eq!((lost.len(), &lost[0]), (1, &(0..8 * MIB)));
    assert_eq!(record.text("cases.1.failure.kind"), "misplaced");
}

#[test]
#[ignore = "needs root and FUSE"]
fn a_burn_in_finds_a_flipped_byte_and_a_lost_write() {
    let disk = FuseDevice::sized(4 * MIB).mount();
    disk.inject(Fault::CorruptByte(MIB + 700));
    disk.inject(Fault::DropWrites { range: 3 * MIB..3 * MIB + 1024, kept: 0 });
    let record = zones(disk.file(), BURN_IN).destroy(disk.file()).exits(1).json();
    let found = ranges(&record, "cases.1.map.bad");
    assert_eq!(found, [MIB + 512..MIB + 1024, 3 * MIB..3 * MIB + 1024]);
    let kinds = record.list("cases.1.map.bad").iter().map(|bad| bad.text("kind"));
    assert_eq!(Vec::from_iter(kinds), ["corrupt", "stale"]);
}

/// The metrics by which reads were compared with writes, on a disk with this fault.
fn compared_despite(fault: Fault, options: &str) -> Vec<String> {
    let disk = FuseDevice::sized(4 * MIB).mount();
    disk.inject(fault);
    let command = zones(disk.file(), options).words("--budget 100ms").destroy(disk.file());
    let record = command.exits(1).json();
    record.list("comparisons").iter().map(|one| one.text("metric").to_owned()).collect()
}

#[test]
#[ignore = "needs root and FUSE"]
fn nothing_is_compared_on_a_disk_that_failed_verification() {
    let drops = Fault::DropWrites { range: MIB..4 * MIB, kept: 0 };
    for fault in [drops, Fault::WrapAt(2 * MIB), Fault::CorruptByte(MIB)] {
        assert_eq!(compared_despite(fault, BURN_IN), [""; 0]);
    }
}

#[test]
#[ignore = "needs root and FUSE"]
fn maps_are_compared_only_if_they_cover_the_same_places() {
    let options = "--bs 64k --full --op write,read --json -";
    let unreadable = |range| Fault::Error { op: Op::Read, range, errno: libc::EIO };
    assert_eq!(compared_despite(unreadable(MIB..4 * MIB), options), [""; 0]);
    let metrics = compared_despite(unreadable(MIB..MIB + 512), options);
    assert!(metrics.contains(&"bytes_per_second".to_owned()), "{metrics:?}");
}
