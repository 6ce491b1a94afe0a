use crate::analysis::diff::{Diff, DiffSettings};
use crate::analysis::testing;
use crate::analysis::testing::{case, record, trial};
use crate::record::{
    Analysed, Cluster, ClusterHost, CpuCounters, DeviceCounters, Finding, Host, IdleWindow, Layer,
    Observations, PartKind, RankCounters, Server, Summary, Target, TaskTime, Trial,
};

/// A host with one rank, which in every trial takes `seconds` for its I/Os.
#[derive(Clone, Copy)]
struct Node {
    ios: u64,
    seconds: f64,
    own_cores: f64,
    /// Of a daemon, when idle and in trials.
    daemon_cores: (f64, f64),
    filesystem: &'static str,
    disk: &'static str,
}

const NODE: Node = Node {
    ios: 1000,
    seconds: 1.0,
    own_cores: 0.25,
    daemon_cores: (0.0, 0.0),
    filesystem: "gfs2",
    disk: "sdb",
};

impl Node {
    fn target(&self) -> Target {
        let layer = |level, kind: &str, name: &str, driver: &str| {
            let (kind, name, driver) = (kind.to_owned(), name.to_owned(), Some(driver.to_owned()));
            Layer { level, kind, name, driver, ..Layer::default() }
        };
        let stack = vec![
            layer(0, "filesystem", "/mnt", self.filesystem),
            layer(1, "disk", self.disk, "sd"),
        ];
        Target { path: "/mnt".to_owned(), stack, ..Target::default() }
    }
}

const DAEMON_PID: u32 = 7;

fn daemon(cores: f64) -> Vec<TaskTime> {
    let cpu_ns = (cores * 1e9) as u64;
    vec![TaskTime {
        name: "daemon".to_owned(),
        kernel: false,
        cpu_ns,
        ns_by_pid: [(DAEMON_PID, cpu_ns)].into(),
    }]
}

/// Three rounds of one second.
fn measured(nodes: &[Node]) -> Analysed<'static> {
    let in_round = |round| {
        let host = |(node, rank): (&Node, u32)| {
            let (mut host, ios, seconds) =
                (trial(round, node.ios, node.own_cores).hosts.remove(0), node.ios, node.seconds);
            host.cpu.tasks = daemon(node.daemon_cores.1);
            host.ranks = vec![RankCounters { rank, seconds, ios, bytes: ios * 4096 }];
            host.devices = vec![DeviceCounters {
                name: node.disk.to_owned(),
                read_bytes: ios * 4096,
                busy_ns: Some((seconds * 1e9) as u64),
                ..DeviceCounters::default()
            }];
            host
        };
        let ios = nodes.iter().map(|node| node.ios).sum();
        Trial { hosts: nodes.iter().zip(0..).map(host).collect(), ..trial(round, ios, 0.0) }
    };
    let mut record = record(vec![case("mode", "direct", (1..=3).map(in_round).collect())]);
    record.cases[0].workloads[0].target = nodes[0].target();
    for start_seconds in [1.0, 3.0, 5.0, 7.0] {
        record.background.extend(nodes.iter().enumerate().map(|(host, node)| {
            let tasks = daemon(node.daemon_cores.0);
            let cpu = CpuCounters { seconds: 1.0, tasks, ..CpuCounters::default() };
            IdleWindow { start_seconds, host, cpu }
        }));
    }
    let hosts = nodes.iter().zip(0..).map(|(node, rank)| ClusterHost {
        name: format!("n{rank}"),
        ranks: vec![rank],
        machine: Host { cpus: 4, ..Host::default() },
        shares_kernel_with: None,
        targets: vec![node.target()],
    });
    record.cluster = Some(Cluster { hosts: hosts.collect() });
    let servers = vec![Server { pid: DAEMON_PID, layer: "/mnt".to_owned() }];
    let observed =
        |host| Observations { host, servers: servers.clone(), ..Observations::default() };
    record.observations = (0..nodes.len()).map(observed).collect();
    testing::analysed(record)
}

fn summary<'a>(record: &'a Analysed) -> &'a Summary {
    record.cases[0].summary.as_ref().unwrap()
}

fn found<'a>(record: &'a Analysed, code: &str) -> &'a Finding {
    let found = record.findings.iter().find(|finding| finding.code == code);
    found.unwrap_or_else(|| panic!("no {code} in {:?}", record.findings))
}

#[test]
fn each_host_is_billed_against_its_own_background_and_the_bills_add_up() {
    let steady = Node { daemon_cores: (0.25, 0.25), ..NODE };
    let serving = Node { daemon_cores: (0.0, 0.0625), own_cores: 0.5, ..NODE };
    let record = measured(&[steady, serving]);
    let Summary { hosts, cpu, .. } = summary(&record);
    assert_eq!(
        [hosts[0].cpu.cores.unwrap().mean, hosts[1].cpu.cores.unwrap().mean],
        [0.25, 0.5625]
    );
    assert_eq!((cpu.cores.unwrap().mean, cpu.own_cores.mean), (0.8125, 0.75));
    assert_eq!(cpu.ns_per_io.unwrap().mean.round(), 406_250.0);
    assert_eq!(cpu.parts.iter().map(|part| part.cores).sum::<f64>(), 0.8125);
    assert_eq!(cpu.parts.iter().find(|part| part.kind == PartKind::Process).unwrap().cores, 0.0625);
    assert_eq!(cpu.background_cores, Some(0.25));
    assert_eq!(cpu.all_cores_bytes_per_second, cpu.one_core_bytes_per_second.map(|one| one * 8.0));
}

#[test]
fn hosts_on_one_kernel_count_its_daemon_once() {
    let record = measured(&[Node { daemon_cores: (0.0, 0.125), ..NODE }; 2]);
    assert_eq!(summary(&record).cpu.cores.unwrap().mean, 0.75);
    let record = testing::changed(record, |raw| {
        raw.cluster.as_mut().unwrap().hosts[1].shares_kernel_with = Some(0)
    });
    let cpu = &summary(&record).cpu;
    assert_eq!([cpu.cores.unwrap().mean, cpu.parts_cores()], [0.625; 2]);
}

#[test]
fn totals_are_over_the_common_window_and_a_host_is_timed_by_itself() {
    let quick = Node { seconds: 0.5, ..NODE };
    let record = measured(&[quick, Node { disk: "sdq", ..NODE }, quick]);
    let summary = summary(&record);
    assert_eq!((summary.overall.iops.mean, summary.workloads[0].overall.ios), (3000.0, 9000));
    let rates: Vec<_> = summary.hosts.iter().map(|host| host.overall.iops.mean).collect();
    assert_eq!(rates, [2000.0, 1000.0, 2000.0]);
    let straggler = summary.straggler.as_ref().unwrap();
    assert_eq!(
        (&*straggler.host, straggler.rate_ratio, straggler.slowest_in_trials),
        ("n1", 0.5, 3)
    );
    assert!(found(&record, "straggler").message.contains("only 50"));

    assert_eq!(summary.hosts[1].devices[0].name, "sdq");
    assert_eq!((summary.devices.len(), summary.device_share), (1, Some(1.0)));
    assert!((summary.devices[0].busy_share.unwrap() - 2.0 / 3.0).abs() < 1e-6);
}

#[test]
fn histograms_merge_and_the_raw_counters_stay_apart() {
    let record = measured(&[Node { ios: 4000, ..NODE }, NODE]);
    let latency = summary(&record).overall.latency_ns.unwrap();
    assert!((latency.p50 / 250e3 - 1.0).abs() < 0.01 && latency.p90 == 1e6, "{latency:?}");
    assert_eq!((record.cases[0].trials[0].hosts.len(), record.background.len()), (2, 8));
    assert_eq!(record.host.cpus, 2);
}

#[test]
fn like_hosts_have_no_findings_and_an_odd_one_is_named() {
    assert!(measured(&[NODE; 3]).findings.is_empty());
    let (pegged, unmounted) =
        (Node { own_cores: 1.0, ..NODE }, Node { filesystem: "ext4", ..NODE });
    let record = measured(&[NODE, pegged, unmounted, pegged]);
    let message = &found(&record, "cpu-bound").message;
    assert!(message.starts_with("On n1: ") && message.ends_with("Likewise on n3."), "{message}");
    assert!(found(&record, "hosts-differ").message.contains("on ext4 for n2"));
}

#[test]
fn a_diff_sees_a_toll_that_rose_only_on_the_last_host() {
    let sides = [0.25, 0.75].map(|own_cores| [measured(&[NODE, Node { own_cores, ..NODE }])]);
    let terms = DiffSettings {
        margin_share: 0.05,
        allowance_share: 0.0,
        strict: false,
        fail_on_share: None,
        metrics: Vec::new(),
    };
    let diff = Diff::of(&sides[0], &sides[1], terms.clone());
    let ratios: Vec<_> =
        diff.comparisons.iter().map(|change| change.contrast.ratio.mean.round()).collect();
    assert_eq!(ratios, [1.0, 2.0, 1.0]);
    let grown = Diff::of(&sides[0], &[measured(&[NODE; 3])], terms);
    assert!(grown.differences.iter().any(|difference| difference.name == "ranks"));
}

#[test]
fn a_record_whose_lists_of_hosts_disagree_is_still_analysed() {
    for hosts in [0, 1, 5] {
        let record = measured(&[NODE; 2]);
        let record = testing::changed(record, |raw| {
            raw.cluster.as_mut().unwrap().hosts.resize(hosts, ClusterHost::default())
        });
        assert_eq!((summary(&record).overall.ios, summary(&record).hosts.len()), (6000, hosts));
    }
}
