//! Memory limits, in v1 control groups that the tests make. The lab has v2.

use std::fs;

use crate::support::MIB;
use crate::support::cgroup::Cgroup;
use crate::support::files::Dir;
use crate::support::json::Fields;
use crate::support::mount::Mount;
use crate::support::run::{iotoll, run_on};

#[test]
#[ignore = "needs root and cgroup v1"]
fn files_on_tmpfs_fit_the_memory_limit_or_are_refused() {
    let parent = Cgroup::new("memory");
    let (own, mount) = (parent.child(), Mount::tmpfs(4096 * MIB));
    parent.set("memory.limit_in_bytes", "128M");
    let size = || {
        let record = own.holding(run_on(mount.path(), "--op write,read")).record();
        record.count("cases.0.workloads.0.size_bytes") / MIB
    };
    assert!((28..=32).contains(&size()));
    for words in ["survey --time 20ms --trials 2", "layers --time 20ms --trials 1"] {
        own.holding(iotoll(words).arg(mount.path())).exits(0);
    }
    own.holding(iotoll("tune --budget 3s").arg(mount.path())).searches();
    let sparse = mount.dir().sparse_file("sparse", 200 * MIB);
    for command in [
        run_on(mount.path(), "--size 200m"),
        run_on(&sparse, "--op write").destroy(&sparse),
        iotoll("fio --name=a --size=200m --rw=read --directory").arg(mount.path()),
    ] {
        own.holding(command).exits(2).complains("need 200 MiB").complains("limit of 128 MiB");
    }
    own.holding(run_on(&sparse, "--op write --bytes 4m").destroy(&sparse)).exits(0);
    own.holding(run_on(mount.path(), "--threads 64")).exits(2).complains("needs 64 MiB");

    // What the group already holds is not available.
    own.holding(
        iotoll("fio --name=kept --size=64m --rw=write --bs=1m --directory").arg(mount.path()),
    )
    .exits(0);
    assert!((10..=16).contains(&size()));
}

#[test]
#[ignore = "needs root, cgroup v1 and io_uring"]
fn threads_are_refused_with_an_amount_that_is_enough() {
    let (dir, group) = (Dir::temporary(), Cgroup::new("memory"));
    let file = dir.file("file", 16 * MIB);
    for options in
        ["--bs 4k --threads 1024", "--bs 128k --threads 64", "--bs 4k --threads 256 --depth 8"]
    {
        let command = group.holding(run_on(&file, options));
        group.set("memory.limit_in_bytes", "20M");
        let refusal = command.clone().exits(2);
        refusal.complains("limit of 20 MiB").complains(group.name());
        let needed = refusal.stderr.split("need ").nth(1).unwrap().split(" MiB").next().unwrap();
        let needed_mib = needed.parse::<f64>().unwrap().ceil() as u64;
        group.set("memory.limit_in_bytes", &format!("{}M", needed_mib + 4));
        group.set("memory.max_usage_in_bytes", "0");
        command.exits(0);
        let peak = fs::read_to_string(format!("{}/memory.max_usage_in_bytes", group.0)).unwrap();
        let peak_mib = peak.trim().parse::<u64>().unwrap() / MIB;
        assert!(peak_mib > needed_mib / 2, "{options}: {peak_mib} MiB of {needed_mib} were used");
    }
}
