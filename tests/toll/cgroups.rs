//! Limits that are not the storage's, in v1 control groups that the tests make. The lab has v2.

use serde_json::Value;

use crate::support::MIB;
use crate::support::block::LoopDevice;
use crate::support::cgroup::Cgroup;
use crate::support::files::Dir;
use crate::support::findings::{provoked, silent};
use crate::support::json::Fields;
use crate::support::run::{iotoll, run_on};

#[track_caller]
fn throttling(record: &Value) -> &Value {
    for code in ["stall", "unsteady", "rate-not-reached", "depth-not-reached", "cpu-bound"] {
        assert!(!record.has_finding(code), "{}", record["findings"]);
    }
    let found = record.list("findings").iter().find(|finding| finding["code"] == "throttled");
    found.unwrap_or_else(|| panic!("not throttled: {}", record["findings"]))
}

#[test]
#[ignore = "needs root, cgroup v1 and unshare"]
fn an_ancestors_cpu_quota_is_named_when_it_stops_the_load() {
    let (dir, parent) = (Dir::temporary(), Cgroup::new("cpu"));
    let (file, own) = (dir.file("file", MIB), parent.child());
    parent.set("cpu.cfs_period_us", "250000");
    parent.set("cpu.cfs_quota_us", "12500");
    let reads = run_on(&file, "--mode cached --bs 4k --trials 1 --time 1s");
    for wrapper in [&[][..], &["unshare", "--cgroup"]] {
        let record = own.holding_under(wrapper, reads.clone()).record();
        let found = throttling(&record);
        assert_eq!(found.number("evidence.limits.0.value"), 0.05);
        assert!(found.text("evidence.limits.0.cgroup").ends_with(parent.name()));
        assert!(found.text("message").contains(parent.name()));
        assert_eq!(record.text("host.limits.0.kind"), "cpu_quota_cores");
    }
    own.holding(iotoll("inspect").arg(&file)).exits(0).prints("CPU quota").prints(parent.name());

    parent.set("cpu.cfs_quota_us", "1000000");
    silent("throttled", own.holding(run_on(&file, "--mode cached --bs 4k")));
}

#[test]
#[ignore = "needs root, cgroup v1 and loop devices"]
fn an_io_limit_is_named_only_where_it_is_reached() {
    let [limited, free] = [(); 2].map(|()| LoopDevice::filled(8 * MIB));
    let group = Cgroup::new("blkio");
    group.limit_io("read_iops", &limited, 100);
    group.limit_io("write_bps", &limited, 1_000_000);
    let run = |device: &LoopDevice, options: &str| {
        run_on(device.path(), options).words("--trials 1 --time 500ms").destroy(device.path())
    };
    for (options, kind, value) in [
        ("--bs 4k --depth 32", "read_iops", 100.0),
        ("--bs 4k --rate 1000iops", "read_iops", 100.0),
        ("--bs 256k --op write", "write_bytes_per_second", 1e6),
    ] {
        let record = group.holding(run(&limited, options)).record();
        let [limit] = throttling(&record).list("evidence.limits") else { panic!("{record}") };
        assert_eq!((limit.text("kind"), limit.number("value")), (kind, value));
        assert_eq!(limit.text("device"), limited.name());
    }
    silent("throttled", group.holding(run(&limited, "--bs 4k --rate 50iops")));
    silent("throttled", group.holding(run(&free, "--bs 4k")));

    // On v1 the limit does not reach the groups below.
    let child = group.child();
    let record = child.holding(run(&limited, "--bs 4k")).record();
    assert!(record.count("cases.0.summary.ios") > 100 && !record.has_finding("throttled"));
}

#[test]
#[ignore = "needs root, cgroup v1, taskset and two CPUs"]
fn more_threads_are_not_advised_on_one_allowed_cpu() {
    let (dir, group) = (Dir::temporary(), Cgroup::new("cpuset"));
    group.set("cpuset.mems", "0");
    group.set("cpuset.cpus", "0");
    let file = dir.file("file", MIB);
    let reads =
        |threads| run_on(&file, "--mode cached --bs 4k --time 300ms --threads").arg(threads);
    // Other work on that CPU is to give way.
    let in_cpuset = group.holding_under(&["nice", "-n", "-20"], reads("4"));
    for command in [in_cpuset, reads("1").under(&["nice", "-n", "-20", "taskset", "-c", "0"])] {
        let found = provoked("cpu-bound", command);
        assert_eq!(found.list("evidence.allowed_cpus"), [0]);
        assert!(!found.text("advice").contains("--threads"), "{found}");
    }
    group.holding(iotoll("inspect").arg(&file)).exits(0).prints("cpuset of 1 CPU").prints("only 0");
}
