//! The analysis of a record of several ranks. Each host is billed against its own background, and
//! a case's toll is the sum. All else comes from taking the hosts for one large machine.

mod straggler;
mod views;

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use super::Billed;
use super::bill::Bill;
use super::machine::Machine;
use super::statistics::{estimate, per};
use crate::record::{
    Case, Cluster, ClusterHost, Figures, HostSummary, Part, PartKind, Record, Summary, Trial,
};

/// Returns the cases of all hosts pooled, and those of each host.
pub(super) fn billed<'a>(
    record: &'a Record,
    cluster: &'a Cluster,
) -> (Billed<'a>, Vec<Billed<'a>>) {
    let alone = |host| {
        let cases = record.cases.iter().map(|case| views::case_of_host(case, cluster, host));
        Billed::of(views::machine_of(record, cluster, host), cases.collect())
    };
    let hosts = Vec::from_iter((0..cluster.hosts.len()).map(alone));

    let machine = views::pooled_machine(record);
    let cases = Vec::from_iter(record.cases.iter().map(|case| views::pooled_case(case, cluster)));
    let bill = |(index, case): (usize, _)| {
        let parts = Vec::from_iter(hosts.iter().filter_map(|host| host.bills[index].as_ref()));
        Some(summed(Bill::of(case, &machine)?, &parts, cluster))
    };
    let bills = cases.iter().enumerate().map(bill).collect();
    let mut whole = Billed::with(machine, cases.into(), bills);
    for (index, summary) in whole.summaries.iter_mut().enumerate() {
        let Some(summary) = summary else { continue };
        let row = |(host, own): (_, &Billed)| {
            Some(row(host, &own.cases[index], own.summaries[index].as_ref()?))
        };
        summary.hosts = cluster.hosts.iter().zip(&hosts).filter_map(row).collect();
        summary.straggler = straggler::of(&record.cases[index], cluster);
        if cluster.hosts.len() > 1 {
            summary.cpu.per_cpu.clear();
        }
    }
    (whole, hosts)
}

/// The bill of one case of `record`, however many hosts ran it.
pub fn bill(case: &Case, record: &Record) -> Option<Bill> {
    let Some(cluster) = &record.cluster else { return Bill::of(case, &Machine::of(record)) };
    let of_host = |host| {
        Bill::of(
            &views::case_of_host(case, cluster, host),
            &views::machine_of(record, cluster, host),
        )
    };
    let parts: Vec<_> = (0..cluster.hosts.len()).filter_map(of_host).collect();
    let pooled = Bill::of(&views::pooled_case(case, cluster), &views::pooled_machine(record))?;
    Some(summed(pooled, &parts.iter().collect::<Vec<_>>(), cluster))
}

/// Pooling first would lose one host's busy daemon in the noise of all the others.
fn summed(pooled: Bill, hosts: &[&Bill], cluster: &Cluster) -> Bill {
    let (mut by_name, mut repeated_cores) = (BTreeMap::<(PartKind, &str), Part>::new(), 0.0);
    for (index, bill) in hosts.iter().enumerate() {
        // Hosts on one kernel each see all its threads and daemons at work, so those count once.
        let twin = cluster.hosts.get(index).and_then(|host| hosts.get(host.shares_kernel_with?));
        for part in &bill.parts {
            let is_same = |other: &Part| (other.kind, &other.name) == (part.kind, &part.name);
            if part.kind >= PartKind::KernelThread
                && twin.is_some_and(|twin| twin.parts.iter().any(is_same))
            {
                repeated_cores += part.cores;
            } else {
                let sum = by_name.entry((part.kind, &part.name));
                sum.and_modify(|sum| sum.cores += part.cores).or_insert_with(|| part.clone());
            }
        }
    }
    let in_trial = |trial: usize| {
        hosts.iter().filter_map(|bill| bill.cores.get(trial)).sum::<f64>() - repeated_cores
    };
    let mut parts: Vec<_> = by_name.into_values().collect();
    parts.sort_by(Part::order);
    let cores = (0..pooled.cores.len()).map(in_trial).collect();
    let error = hosts.iter().fold(0.0, |error, bill| bill.background_error_cores.hypot(error));
    let unproven = hosts.iter().flat_map(|bill| bill.unproven.clone()).collect();
    let left_out = hosts.iter().find_map(|bill| bill.left_out.clone());
    Bill { cores, left_out, background_error_cores: error, parts, unproven, ..pooled }
}

/// `case` and `summary` are those of the host alone.
fn row(host: &ClusterHost, case: &Case, summary: &Summary) -> HostSummary {
    let trials = case.measured();
    let seconds = |trial: &Trial| trial.ranks().map(|rank| rank.seconds).fold(0.0, f64::max);
    let rate = |count: fn(&Trial) -> u64| {
        estimate(trials.iter().map(|trial| per(count(trial) as f64, seconds(trial)).unwrap_or(0.0)))
    };
    HostSummary {
        name: host.name.clone(),
        ranks: host.ranks.len() as u32,
        seconds: trials.iter().map(|trial| seconds(trial)).sum(),
        overall: Figures {
            iops: rate(|trial| trial.ios),
            bytes_per_second: rate(|trial| trial.bytes),
            ..summary.overall.clone()
        },
        streams: summary.streams.clone(),
        devices: summary.devices.clone(),
        cpu: summary.cpu.clone(),
    }
}
