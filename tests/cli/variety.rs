//! Mixed block sizes, many files and think time, as a device or the kernel sees them.

use crate::support::files::{Dir, names_in};
use crate::support::fuse::{FuseDevice, Op};
use crate::support::json::Fields;
use crate::support::mount::Mount;
use crate::support::run::{iotoll, run_on};
use crate::support::{KIB, MIB};

#[test]
#[ignore = "needs root and FUSE"]
fn mixed_sizes_keep_their_shares_and_cover_the_region_once() {
    let device = FuseDevice::sized(22_000 * KIB).mount();
    let options = "--pattern random --bs-mix 4k:70/64k:30 --bytes 22000k --trials 1 --depth 4";
    let record = run_on(device.file(), options).record();
    let mut log = device.requests(Op::Read);
    log.sort_by_key(|read| read.offset);
    assert!(log.windows(2).all(|pair| pair[0].range().end == pair[1].offset));
    let count = |length| log.iter().filter(|read| read.length == length).count();
    assert_eq!((log.len(), count(4 * KIB), count(64 * KIB)), (1000, 700, 300));
    assert_eq!(record.count("cases.0.summary.bytes"), 22_000 * KIB);
    assert_eq!(record.count("cases.0.workloads.0.block_bytes"), 22 * KIB);
}

#[test]
#[ignore = "needs root and loop devices"]
fn many_files_are_each_written_flushed_verified_and_gone_afterwards() {
    let mount = Mount::ext4(64 * MIB);
    for options in ["--depth 8 --threads 2", "--engine mmap --pattern random"] {
        let command = run_on(mount.path(), "--op write,read --files 16 --bs-mix 4k-32k --size 8m")
            .words("--bytes 8m --trials 1 --verify")
            .words(options);
        let (record, kernel) = mount.device().counting(|| command.record());
        let [written, read] = ["cases.0.summary", "cases.1.summary"].map(|path| record.at(path));
        assert!(written.count("bytes") > 7 * MIB && kernel.write_bytes >= written.count("bytes"));
        assert!(written.count("flush.ios") >= 16);
        // A thread with the smaller part goes round again, and those bytes count once.
        let checks =
            record.at("cases.1").measured_trials()[0].count("hosts.0.workloads.0.verified_bytes");
        assert_eq!(checks, read.count("bytes"));
        assert!((7 * MIB..=checks).contains(&read.count("verified_bytes")));
        assert!(kernel.read_bytes >= read.count("bytes") && read.count("bytes") > 7 * MIB);
        assert_eq!(names_in(mount.path()), ["lost+found"]);
    }
}

#[test]
fn think_time_caps_the_rate_and_is_no_latency() {
    let record = iotoll("run --engine null --bs 4k --depth 4 --think 20ms/4").quick().record();
    assert!(record.list("cases.0.trials").iter().all(|trial| trial.count("ios") <= 24));
    assert!(record.number("cases.0.summary.latency_ns.p50") < 10e6);
    assert!(!record.has_finding("depth-not-reached"));
}

#[test]
fn what_cannot_be_spread_or_mixed_is_refused() {
    let dir = Dir::temporary();
    let file = dir.file("file", MIB);
    for (target, options, cause) in [
        (&file[..], "--files 2", "no directory"),
        (dir.path(), "--files 0", "from 1 to 10000"),
        (dir.path(), "--files 4000000000", "from 1 to 10000"),
        (dir.path(), "--files 100 --size 1m", "less than one block"),
        (dir.path(), "--bs-mix 64k-4k", "rising range"),
        (dir.path(), "--think 1ms/0", "1ms/8"),
    ] {
        run_on(target, options).exits(2).complains(cause);
    }
}
