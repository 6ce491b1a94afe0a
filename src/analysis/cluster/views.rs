//! Presents several hosts as one machine, which the rest of the analysis understands: each host
//! alone, or all of them pooled.

use std::borrow::Cow;

use crate::analysis::machine::Machine;
use crate::analysis::statistics::total;
use crate::record::{
    Case, Cluster, CpuCounters, DeviceCounters, HostCounters, IdleWindow, InterruptTime, OwnTime,
    Record, Role, SpinnerCounters, Target, Trial, Workload,
};

pub fn machine_of<'a>(record: &'a Record, cluster: &'a Cluster, host: usize) -> Machine<'a> {
    let own = &cluster.hosts[host];
    let rests = record.background.iter().filter(|rest| rest.host == host);
    let observations = record.observations.iter().find(|of| of.host == host);
    Machine {
        name: Some(&own.name),
        settings: &record.settings,
        host: &own.machine,
        cpus: own.machine.cpus,
        background: rests.map(Cow::Borrowed).collect(),
        background_io: &[],
        observations: observations.map(std::slice::from_ref).unwrap_or_default(),
    }
}

/// It has only the trials that figures rest on and the spoilt ones, each with the time of the
/// common window.
pub fn case_of_host(case: &Case, cluster: &Cluster, host: usize) -> Case {
    let trial = |trial: &Trial| {
        let own = trial.hosts.get(host).cloned().unwrap_or_default();
        Trial {
            ios: total(own.ranks.iter().map(|rank| rank.ios)),
            bytes: total(own.ranks.iter().map(|rank| rank.bytes)),
            cut_short: false,
            batch: Vec::new(),
            hosts: vec![own],
            steady: None,
            ..*trial
        }
    };
    let workload = |workload: &Workload| Workload {
        target: as_seen_by(host, &workload.target, cluster).unwrap_or(&workload.target).clone(),
        ..of_ranks(workload, cluster.hosts[host].ranks.len() as u64)
    };
    let trials = [Role::Measure, Role::Headroom].into_iter().flat_map(|role| case.trials_in(role));
    let trials = trials.chain(case.trials.iter().filter(|trial| trial.spoilt_by.is_some()));
    Case {
        profiles: case.profiles.iter().filter(|profile| profile.host == host).cloned().collect(),
        ..restated(case, case.workloads.iter().map(workload).collect(), trials.map(trial).collect())
    }
}

pub fn pooled_machine(record: &Record) -> Machine<'_> {
    let together = record.background.chunk_by(|a, b| a.host < b.host);
    let pool = |windows: &[IdleWindow]| IdleWindow {
        cpu: pooled_cpu(&windows.iter().map(|window| &window.cpu).collect::<Vec<_>>()),
        ..windows[0]
    };
    Machine { background: together.map(pool).map(Cow::Owned).collect(), ..Machine::of(record) }
}

pub fn pooled_case(case: &Case, cluster: &Cluster) -> Case {
    let workloads =
        case.workloads.iter().map(|workload| of_ranks(workload, cluster.ranks().into()));
    let trial = |trial: &Trial| Trial {
        hosts: vec![pooled_host(&trial.hosts, cluster)],
        batch: Vec::new(),
        steady: None,
        ..*trial
    };
    let trials = case.trials.iter().map(trial).collect();
    Case { profiles: case.profiles.clone(), ..restated(case, workloads.collect(), trials) }
}

/// Cloning the case whole would copy every host's counters once for each host.
fn restated(case: &Case, workloads: Vec<Workload>, trials: Vec<Trial>) -> Case {
    Case {
        load: case.load,
        label: case.label.clone(),
        variant: case.variant.clone(),
        reason: case.reason.clone(),
        failure: case.failure.clone(),
        rate: case.rate.clone(),
        footprint: None,
        profiles: Vec::new(),
        map: None,
        workloads,
        trials,
        ..*case
    }
}

/// `target` is as rank 0 saw it.
pub fn as_seen_by<'a>(host: usize, target: &Target, cluster: &'a Cluster) -> Option<&'a Target> {
    let index = cluster.hosts.first()?.targets.iter().position(|own| own.path == target.path)?;
    cluster.hosts.get(host)?.targets.get(index)
}

/// The workload over the regions of so many ranks together.
fn of_ranks(workload: &Workload, ranks: u64) -> Workload {
    Workload {
        size_bytes: workload.size_bytes.saturating_mul(ranks),
        unwritten_bytes: workload.unwritten_bytes.map(|bytes| bytes.saturating_mul(ranks)),
        ..workload.clone()
    }
}

fn pooled_host(hosts: &[HostCounters], cluster: &Cluster) -> HostCounters {
    let mut workloads = hosts.first().map(|host| host.workloads.clone()).unwrap_or_default();
    for host in hosts.iter().skip(1) {
        workloads.iter_mut().zip(&host.workloads).for_each(|(sum, own)| sum.add(own));
    }
    let spinners: Option<Vec<_>> = hosts.iter().map(|host| host.spinners.as_ref()).collect();
    HostCounters {
        cpu: pooled_cpu(&hosts.iter().map(|host| &host.cpu).collect::<Vec<_>>()),
        devices: pooled_devices(hosts, cluster),
        workloads,
        spinners: spinners.map(|all| SpinnerCounters {
            offered_ns: total(all.iter().map(|own| own.offered_ns)),
            kept_ns: total(all.iter().map(|own| own.kept_ns)),
        }),
        calls: None,
        owners: None,
        ranks: hosts.iter().flat_map(|host| host.ranks.clone()).collect(),
    }
}

/// Devices take the names that they have on rank 0's host, and their busy time becomes a mean.
fn pooled_devices(hosts: &[HostCounters], cluster: &Cluster) -> Vec<DeviceCounters> {
    let kernels = hosts.iter().zip(&cluster.hosts);
    let kernels: Vec<_> = kernels.filter(|(_, host)| host.shares_kernel_with.is_none()).collect();
    let mut devices = Vec::new();
    for (counters, host) in &kernels {
        let targets = host.targets.iter().zip(&cluster.hosts[0].targets);
        let layers = targets.flat_map(|(own, first)| own.stack.iter().zip(&first.stack));
        let mean = |ns: u64| ns / kernels.len() as u64;
        devices.extend(counters.devices.iter().map(|device| {
            let twin = layers.clone().find(|(own, _)| own.counter_name() == device.name);
            let is_namesake = layers.clone().any(|(_, first)| first.counter_name() == device.name);
            let name = match twin {
                Some((_, first)) => first.counter_name().to_owned(),
                None if is_namesake => format!("{} on {}", device.name, host.name),
                None => device.name.clone(),
            };
            let (busy_ns, queue_ns) = (device.busy_ns.map(mean), device.queue_ns.map(mean));
            DeviceCounters { name, busy_ns, queue_ns, ..device.clone() }
        }));
    }
    devices
}

/// A counter that some host lacks is absent.
fn pooled_cpu(hosts: &[&CpuCounters]) -> CpuCounters {
    let sum = |count: fn(&CpuCounters) -> Option<u64>| {
        hosts.iter().try_fold(0u64, |sum, cpu| Some(sum.saturating_add(count(cpu)?)))
    };
    let mut own = OwnTime::default();
    hosts.iter().for_each(|cpu| own.add(&cpu.own));
    let interrupts = || {
        Some(InterruptTime {
            source: hosts.first()?.interrupts.as_ref()?.source.clone(),
            total_ns: sum(|cpu| Some(cpu.interrupts.as_ref()?.total_ns))?,
            outside_tasks_ns: sum(|cpu| Some(cpu.interrupts.as_ref()?.outside_tasks_ns))?,
        })
    };
    CpuCounters {
        seconds: hosts.iter().map(|cpu| cpu.seconds / hosts.len() as f64).sum(),
        own,
        tasks: hosts.iter().flat_map(|cpu| cpu.tasks.clone()).collect(),
        all_tasks_visible: hosts.iter().all(|cpu| cpu.all_tasks_visible),
        cgroup_surplus_ns: hosts
            .iter()
            .try_fold(0i64, |sum, cpu| Some(sum.saturating_add(cpu.cgroup_surplus_ns?))),
        interrupts: interrupts(),
        cpus: hosts.iter().flat_map(|cpu| cpu.cpus.clone()).collect(),
        interrupt_count: sum(|cpu| cpu.interrupt_count),
        context_switches: sum(|cpu| cpu.context_switches),
        cycles: sum(|cpu| cpu.cycles),
        instructions: sum(|cpu| cpu.instructions),
        ..CpuCounters::default()
    }
}
