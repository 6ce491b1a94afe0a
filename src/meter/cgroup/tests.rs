//! Made-up `/proc` and `/sys` trees, with the layouts that hosts and containers have.

use std::fs;

use super::*;

struct Tree(tempfile::TempDir);

impl Tree {
    /// `mounts` are each the hierarchy's top, the mount point, and the type with its options.
    fn new(memberships: &str, mounts: &[(&str, &str, &str)]) -> Self {
        let tree = Self(tempfile::tempdir().unwrap());
        let line = |(top, point, filesystem): &(&str, &str, &str)| {
            format!("30 20 0:26 {top} {point} rw shared:4 - {filesystem}\n")
        };
        let mountinfo: String = mounts.iter().map(line).collect();
        tree.put("proc/self", &[("cgroup", memberships), ("mountinfo", &mountinfo)]);
        tree.put("sys/dev/block", &[]);
        let link = tree.0.path().join("sys/dev/block/8:0");
        std::os::unix::fs::symlink("../../devices/pci0/block/sda", link).unwrap();
        tree
    }

    fn put(&self, folder: &str, files: &[(&str, &str)]) {
        let folder = self.0.path().join(folder);
        fs::create_dir_all(&folder).unwrap();
        for (name, text) in [("cgroup.procs", "")].iter().chain(files) {
            fs::write(folder.join(name), text).unwrap();
        }
    }

    fn limits(&self) -> Vec<String> {
        limits(self.0.path(), 8).iter().map(CgroupLimit::to_string).collect()
    }

    fn memory_left(&self) -> Vec<u64> {
        memory_limits(self.0.path()).iter().map(|(_, left)| left.0).collect()
    }

    fn across(&self, devices: &[DeviceCounters], change: impl FnOnce()) -> Vec<(String, u64)> {
        let mut cgroups = Cgroups::under(self.0.path());
        cgroups.start();
        change();
        cgroups.stop(Duration::ZERO);
        let uses = cgroups.used_limits(devices);
        uses.iter().map(|used| (used.limit.place(), used.amount)).collect()
    }
}

const V2: (&str, &str, &str) = ("/", "/cg", "cgroup2 cgroup2 rw");

#[test]
fn v2_limits_are_found_on_every_ancestor() {
    let tree = Tree::new("0::/a b/c:d\n", &[V2]);
    tree.put("cg", &[("cpuset.cpus.effective", "0-7")]);
    tree.put(
        "cg/a b",
        &[
            ("cpu.max", "20000 100000"),
            ("cpuset.cpus.effective", "0-1,5"),
            ("io.max", "8:0 rbps=2000000 wbps=max riops=max wiops=120\n8:16 riops=7"),
            ("memory.max", "1048576"),
            ("memory.current", "900000"),
            ("memory.stat", "file 9\nactive_file 1000\ninactive_file 20000\nslab_reclaimable 300"),
        ],
    );
    tree.put(
        "cg/a b/c:d",
        &[
            ("cpu.max", "max 100000"),
            ("cpuset.cpus.effective", "0-1,5"),
            ("memory.max", "max"),
            ("memory.high", "2097152"),
            ("memory.current", "152"),
        ],
    );
    let expected = [
        "CPU quota of 0.200 cores (cpu.max of cgroup /a b)",
        "cpuset of 3 CPUs (cpuset.cpus of cgroup /a b)",
        "memory limit of 2 MiB (memory.high of cgroup /a b/c:d)",
        "memory limit of 1 MiB (memory.max of cgroup /a b)",
        "read limit of 2.00 MB/s on sda (io.max of cgroup /a b)",
        "read limit of 7 IOPS on 8:16 (io.max of cgroup /a b)",
        "write limit of 120 IOPS on sda (io.max of cgroup /a b)",
    ];
    assert_eq!(tree.limits(), expected);
    assert_eq!(tree.memory_left(), [2_097_000, 1_048_576 - 878_700]);
}

#[test]
fn a_v1_container_that_mounts_only_its_subtree_sees_its_limits() {
    let tree = Tree::new(
        "5:cpuset:/box\n4:cpu,cpuacct:/box\n3:memory:/box\n2:blkio:/box/in\n0::/\n",
        &[
            V2,
            ("/box", "/cpuset", "cgroup cgroup rw,cpuset"),
            ("/other", "/elsewhere", "cgroup cgroup rw,cpu,cpuacct"),
            ("/box", "/cpu", "cgroup cgroup rw,cpu,cpuacct"),
            ("/box", "/memory", "cgroup cgroup rw,memory"),
            ("/box", "/blkio", "cgroup cgroup rw,blkio"),
        ],
    );
    tree.put("cpuset", &[("cpuset.effective_cpus", "0-7")]);
    tree.put("elsewhere", &[("cpu.cfs_quota_us", "1000"), ("cpu.cfs_period_us", "50000")]);
    tree.put("cpu", &[("cpu.cfs_quota_us", "75000"), ("cpu.cfs_period_us", "50000")]);
    tree.put(
        "memory",
        &[
            ("memory.limit_in_bytes", "9223372036854771712"),
            ("memory.usage_in_bytes", "5000"),
            ("memory.stat", "hierarchical_memory_limit 1048576\ntotal_inactive_file 4424"),
        ],
    );
    tree.put("blkio", &[("blkio.throttle.read_iops_device", "8:0 5")]);
    tree.put("blkio/in", &[("blkio.throttle.write_iops_device", "8:0 50")]);
    let expected = [
        "CPU quota of 1.50 cores (cpu.cfs_quota_us of cgroup /box)",
        "memory limit of 1 MiB (memory.limit_in_bytes of a cgroup above this container's)",
        "write limit of 50 IOPS on sda (blkio.throttle.write_iops_device of cgroup /box/in)",
    ];
    assert_eq!(tree.limits(), expected);
    assert_eq!(tree.memory_left(), [1_048_000]);
}

#[test]
fn a_mount_from_outside_our_namespace_is_searched_for_our_group() {
    let tree = Tree::new("0::/\n", &[("/../..", "/cg", V2.2)]);
    let pid = std::process::id().to_string();
    tree.put("cg/a/other", &[("cpu.max", "1000 100000"), ("cgroup.procs", "0")]);
    tree.put("cg/b", &[("cpu.max", "200000 100000")]);
    tree.put("cg/b/own", &[("cgroup.procs", &pid)]);
    assert_eq!(tree.limits(), ["CPU quota of 2.00 cores (cpu.max of cgroup /b)"]);
}

#[test]
fn only_the_time_for_which_our_own_group_was_stopped_counts() {
    let tree = Tree::new("0::/own\n", &[V2]);
    let set = |above_us: u64, own_us: u64| {
        let stat = format!("nr_throttled 3\nthrottled_usec {above_us}");
        tree.put("cg", &[("cpu.max", "50000 100000"), ("cpu.stat", &stat)]);
        tree.put("cg/own", &[("cpu.stat.local", &format!("throttled_usec {own_us}"))]);
    };
    set(100, 10);
    assert_eq!(tree.across(&[], || set(900, 10)), []);
    assert_eq!(tree.across(&[], || set(1700, 40)), [("cpu.max of cgroup /".to_owned(), 30_000)]);
    let hidden = "cpu.max of a cgroup above this container's".to_owned();
    assert_eq!(tree.across(&[], || set(1700, 47)), [(hidden, 7000)]);
}

#[test]
fn split_requests_count_in_pieces_unless_others_used_the_disk() {
    let tree = Tree::new("0::/\n", &[V2]);
    let set = |step: u64| {
        let (bytes, requests) = (step * 4000, step * 4);
        let stat =
            format!("8:16 rbytes=1 rios=1\n8:0 rbytes={bytes} wbytes=0 rios={requests} wios=0");
        tree.put("cg", &[("io.max", "8:0 rbps=max wbps=9 riops=10 wiops=max"), ("io.stat", &stat)]);
    };
    let disk = |read_bytes| {
        [DeviceCounters { name: "sda".to_owned(), read_bytes, read_ios: 16, ..Default::default() }]
    };
    set(1);
    assert_eq!(tree.across(&disk(4000), || set(2)), [("io.max of cgroup /".to_owned(), 16)]);
    assert_eq!(tree.across(&disk(9000), || set(3)), [("io.max of cgroup /".to_owned(), 4)]);
}
