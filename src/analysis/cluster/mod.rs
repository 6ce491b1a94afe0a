//! The analysis of a record of several ranks. Each host is billed against its own background, and
//! a case's toll is the sum. All else comes from taking the hosts for one large machine.

mod straggler;
mod views;

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use super::bill::Bill;
use super::findings::{self, Subject};
use super::statistics::{estimate, per};
use crate::record::{
    Case, Cluster, ClusterHost, Figures, HostSummary, Part, PartKind, Record, Trial,
};

pub fn analyse(record: &mut Record, cluster: &Cluster) {
    let alone = |host| {
        let mut view = views::of_host(record, cluster, host);
        let bills = super::summarise(&mut view);
        (view, bills)
    };
    let (hosts, host_bills): (Vec<_>, Vec<_>) = (0..cluster.hosts.len()).map(alone).unzip();

    let mut whole = views::pooled(record, cluster);
    let bill = |(index, case)| {
        let parts: Vec<_> =
            host_bills.iter().filter_map(|bills| Option::as_ref(&bills[index])).collect();
        Some(summed(Bill::of(case, &whole)?, &parts, cluster))
    };
    let bills: Vec<_> = whole.cases.iter().enumerate().map(bill).collect();
    super::summarise_with(&mut whole, &bills);
    for (index, case) in whole.cases.iter_mut().enumerate() {
        let straggler = straggler::of(case, cluster);
        let Some(summary) = &mut case.summary else { continue };
        let views = cluster.hosts.iter().zip(&hosts);
        summary.hosts = views.filter_map(|(host, view)| row(host, &view.cases[index])).collect();
        summary.straggler = straggler;
        if cluster.hosts.len() > 1 {
            summary.cpu.per_cpu.clear();
        }
    }
    let views = itertools::izip!(&cluster.hosts, &hosts, &host_bills);
    let by_host = views.flat_map(|(host, view, bills)| Subject::all(view, bills, Some(&host.name)));
    whole.findings = findings::find(&Subject::all(&whole, &bills, None), &Vec::from_iter(by_host));
    super::conclude(&mut whole);

    let Record { host, background, mut cases, .. } = std::mem::take(record);
    for (raw, case) in cases.iter_mut().zip(&mut whole.cases) {
        raw.summary = case.summary.take();
    }
    *record = Record { host, background, cases, ..whole };
}

/// The bill of one case of `record`, however many hosts ran it.
pub fn bill(case: &Case, record: &Record) -> Option<Bill> {
    let Some(cluster) = &record.cluster else { return Bill::of(case, record) };
    let of_host = |host| {
        Bill::of(
            &views::case_of_host(case, cluster, host),
            &views::machine_of(record, cluster, host),
        )
    };
    let parts: Vec<_> = (0..cluster.hosts.len()).filter_map(of_host).collect();
    let machine = Record { background: views::pooled_background(record), ..Record::default() };
    let pooled = Bill::of(&views::pooled_case(case, cluster), &machine)?;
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

/// `case` is the host's own view of it.
fn row(host: &ClusterHost, case: &Case) -> Option<HostSummary> {
    let (summary, trials) = (case.summary.as_ref()?, case.measured());
    let seconds = |trial: &Trial| trial.ranks().map(|rank| rank.seconds).fold(0.0, f64::max);
    let rate = |count: fn(&Trial) -> u64| {
        estimate(trials.iter().map(|trial| per(count(trial) as f64, seconds(trial)).unwrap_or(0.0)))
    };
    Some(HostSummary {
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
    })
}
