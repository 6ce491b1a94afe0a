//! The verdict, and drives that hold less than they claim.

use crate::support::block::{LoopDevice, LoopOptions};
use crate::support::files::{Dir, assert_untouched};
use crate::support::fuse::{Cache, Counterfeit, Fault, FuseDevice, Op};
use crate::support::json::Fields;
use crate::support::{KIB, MIB};
use crate::{ranges, zones};

const GIB: u64 = 1024 * MIB;
const SAMPLED: &str = "--op write,read --verify";

fn drops_from(real_bytes: u64) -> Fault {
    Fault::DropWrites { range: real_bytes..u64::MAX, kept: 0 }
}

fn disk(size_bytes: u64, faults: &[Fault]) -> FuseDevice {
    let disk = FuseDevice::sized(size_bytes).mount();
    faults.iter().for_each(|fault| disk.inject(fault.clone()));
    disk
}

#[test]
#[ignore = "needs root and FUSE"]
fn samples_find_the_real_size_of_every_kind_of_fake() {
    let odd = 9 * MIB + 1536;
    for (faults, real_bytes, wraps) in [
        (vec![Fault::WrapAt(4 * MIB)], 4 * MIB, true),
        (vec![Fault::WrapAt(odd)], odd, true),
        (vec![drops_from(odd)], odd, false),
        (vec![drops_from(MIB)], MIB, false),
        (vec![Fault::DropWrites { range: odd..15 * MIB + 512 * KIB, kept: 0 }], odd, false),
        (vec![Fault::Error { op: Op::Write, range: odd..GIB, errno: libc::EIO }], odd, false),
    ] {
        let disk = disk(16 * MIB, &faults);
        let run = zones(disk.file(), SAMPLED).words("--json -").destroy(disk.file());
        let record = run.exits(1).complains("holds less than it claims").json();
        assert_eq!(record.count("acceptance.0.holds_bytes"), real_bytes, "{faults:?}");
        assert_eq!(record.at("acceptance.0.wraps"), wraps, "{faults:?}");
    }
}

#[test]
#[ignore = "needs root and FUSE"]
fn a_fake_with_a_cache_fails_with_its_size_or_is_incomplete() {
    let run = |cache_bytes: u64, limits: &str, status| {
        let fake = Counterfeit::new(512 * MIB / 512, Cache::Fifo, cache_bytes / 512);
        let disk = disk(2 * GIB, &[Fault::Counterfeit(fake)]);
        let device = LoopDevice::on(disk.file(), LoopOptions::default());
        let run = zones(device.path(), SAMPLED).words("--bs 64k").words(limits);
        run.destroy(device.path()).exits(status)
    };
    run(3 * MIB, "--max-write 1g", 1).prints("FAIL: claims 2 GiB, holds 512 MiB");
    run(GIB, "--max-write 8m --budget 1s", 5).prints("INCOMPLETE").prints("Not proved");
}

#[test]
#[ignore = "needs root and FUSE"]
fn a_burn_in_gives_the_real_size_too() {
    for fault in [Fault::WrapAt(2 * MIB), drops_from(2 * MIB)] {
        let disk = disk(8 * MIB, &[fault]);
        let run = zones(disk.file(), SAMPLED).words("--full --bs 64k").destroy(disk.file());
        run.exits(1).prints("FAIL: claims 8 MiB, holds 2 MiB");
    }
}

#[test]
#[ignore = "needs root and FUSE"]
fn a_flipped_byte_in_a_sample_is_damage_and_no_false_capacity() {
    let disk = disk(8 * MIB, &[Fault::CorruptByte(3 * MIB + 700)]);
    let run = || zones(disk.file(), SAMPLED).words("--bs 64k").destroy(disk.file());
    run().exits(1).prints("FAIL: 1 bad range, 512 B in all.").prints("came back changed");
    let record = run().words("--json -").exits(1).json();
    let bad = ranges(&record, "cases.1.map.bad");
    assert_eq!((bad.len(), &bad[0]), (1, &(3 * MIB + 512..3 * MIB + 1024)));
}

#[test]
#[ignore = "needs root and FUSE"]
fn a_pass_says_what_it_did_not_check_and_only_writing_proves_capacity() {
    let disk = disk(8 * MIB, &[]);
    let file = disk.file().to_owned();
    assert_untouched(&file, || {
        let read = zones(&file, "--bs 64k --full").exits(0);
        read.prints("PASS: every block").prints("Not checked: whether the capacity is real");
        zones(&file, SAMPLED).exits(3).complains("--destroy");
    });
    // The second run finds the first one's stamps wherever it looks for a wrap.
    let outcome = zones(&file, SAMPLED).words("--bs 64k --seed 7").destroy(&file).exits(0);
    outcome.prints("written and read back intact. The capacity is");
    assert!(!outcome.stdout.contains("CPU per byte"), "{outcome}");
    let record = zones(&file, SAMPLED).words("--bs 64k --seed 7").destroy(&file).record();
    assert_eq!(record.count("acceptance.0.verified_bytes"), 8 * MIB);
    assert_eq!(record.count("acceptance.0.capacity_checked_bytes"), 8 * MIB);
}

#[test]
fn holes_earn_no_pass() {
    let dir = Dir::temporary();
    let file = dir.join("sparse");
    std::fs::File::create(&file).unwrap().set_len(8 * MIB).unwrap();
    zones(&file, "--full --budget 1ms").exits(0).prints("INCOMPLETE: a cache or a hole");
}
