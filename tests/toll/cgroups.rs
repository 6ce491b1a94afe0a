//! Limits that are not the storage's, in v1 control groups that the tests make. The lab has v2.

use std::fs;

use serde_json::Value;

use crate::findings::{provoked, silent};
use crate::support::block::LoopDevice;
use crate::support::files::Dir;
use crate::support::json::Fields;
use crate::support::mount::Mount;
use crate::support::run::{Iotoll, iotoll, run_on};
use crate::support::{MIB, wait_until};

/// A group below the test's own, removed when dropped.
pub struct Cgroup(pub String);

impl Cgroup {
    pub fn new(controller: &str) -> Self {
        let memberships = fs::read_to_string("/proc/self/cgroup").unwrap();
        let own = memberships.lines().find_map(|line| {
            let (controllers, path) = line.split_once(':')?.1.split_once(':')?;
            controllers.split(',').any(|name| name == controller).then_some(path)
        });
        let own = own.expect("a v1 hierarchy").trim_end_matches('/');
        let parent = format!("/sys/fs/cgroup/{controller}{own}");
        let folder = tempfile::Builder::new().prefix("iotoll-test-").tempdir_in(parent).unwrap();
        Self(folder.keep().to_str().unwrap().to_owned())
    }

    fn child(&self) -> Self {
        let folder = format!("{}/child", self.0);
        fs::create_dir(&folder).unwrap();
        Self(folder)
    }

    fn name(&self) -> &str {
        self.0.rsplit('/').next().unwrap()
    }

    fn set(&self, file: &str, value: &str) {
        fs::write(format!("{}/{file}", self.0), value).unwrap();
    }

    fn limit_io(&self, what: &str, device: &LoopDevice, most: u64) {
        let number = fs::read_to_string(format!("/sys/block/{}/dev", device.name())).unwrap();
        self.set(&format!("blkio.throttle.{what}_device"), &format!("{} {most}", number.trim()));
    }

    fn holding(&self, command: Iotoll) -> Iotoll {
        self.holding_under(&[], command)
    }

    fn holding_under(&self, wrapper: &[&str], command: Iotoll) -> Iotoll {
        let join = ["sh", "-c", "echo $$ > $0/cgroup.procs && exec \"$@\"", &self.0];
        command.under(&[&join, wrapper].concat())
    }
}

impl Drop for Cgroup {
    fn drop(&mut self) {
        wait_until("the cgroup is removed", || fs::remove_dir(&self.0).is_ok());
    }
}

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
    for words in ["survey --time 20ms", "layers --time 20ms --trials 1"] {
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
        assert!(
            peak_mib > needed_mib * 2 / 3,
            "{options}: {peak_mib} MiB of {needed_mib} were used"
        );
    }
}
