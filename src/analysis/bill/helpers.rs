//! Which processes work for a case, judged by evidence and never by how much they ran.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use super::readings::Readings;
use crate::analysis::statistics::{median, per, rank_score};
use crate::record::{Case, Evidence, Observations, Probe, ProbedProcess, Server, TaskTime, total};

/// A bystander reaches this many standard deviations less than once in 100,000 times.
const MIN_RANK_SCORE: f64 = 4.3;
/// A steady bystander can follow the load faithfully by a few percent, through the caches.
const MIN_RISE_SHARE: f64 = 0.25;

#[derive(Default)]
pub struct Helpers {
    by_pid: BTreeMap<u32, Evidence>,
}

impl Helpers {
    pub fn of(case: &Case, observations: Option<&Observations>) -> Self {
        static NONE: LazyLock<Observations> = LazyLock::new(Observations::default);
        let mut helpers = Self::default();
        // Where the trace could follow only some of the storage, it still shows who was set to work.
        let hosts = case.trials.iter().flat_map(|trial| &trial.hosts);
        let traced = hosts.flat_map(|host| &host.cpu.caused).flat_map(|caused| &caused.tasks);
        let woken = Vec::from_iter(traced.flat_map(|task| task.ns_by_pid.keys().copied()));
        let Observations { servers, probes, woken_pids, .. } = observations.unwrap_or(&NONE);
        let serves = |server: &&Server| case.layers().any(|layer| layer.name == server.layer);
        helpers.add(Evidence::ServesTarget, servers.iter().filter(serves).map(|one| one.pid));
        let is_of_case =
            |probe: &&Probe| case.targets().any(|target| probe.targets.contains(&target.path));
        for probe in probes.iter().filter(is_of_case) {
            helpers.add(Evidence::FollowsLoad, followers(probe));
        }
        helpers.add(Evidence::Woken, woken_pids.iter().copied().chain(woken));
        helpers
    }

    /// Keeps the helpers that had no other client. The rests give their background, so they are
    /// billed whole, with the late work of threads that the trace cannot tie to a request.
    pub(super) fn beside_trace(mut self, readings: &Readings) -> Self {
        let is_shared =
            |pid: &u32| readings.caused().any(|caused| caused.shared_pids.contains(pid));
        self.by_pid.retain(|pid, evidence| {
            *evidence != Evidence::Woken && !is_shared(pid) && !readings.rests.is_empty()
        });
        self
    }

    fn add(&mut self, evidence: Evidence, pids: impl Iterator<Item = u32>) {
        pids.for_each(|pid| _ = self.by_pid.entry(pid).or_insert(evidence));
    }

    pub fn evidence_for(&self, pid: u32) -> Option<Evidence> {
        self.by_pid.get(&pid).copied()
    }

    /// Returns the time of each helper among the processes of `task`, with its evidence.
    pub fn times_in(&self, task: &TaskTime) -> impl Iterator<Item = (Evidence, u64)> {
        task.ns_by_pid.iter().filter_map(|(pid, ns)| Some((self.evidence_for(*pid)?, *ns)))
    }

    pub fn bystanders_ns(&self, task: &TaskTime) -> u64 {
        task.cpu_ns.saturating_sub(total(self.times_in(task).map(|(_, ns)| ns)))
    }

    pub fn is_empty(&self) -> bool {
        self.by_pid.is_empty()
    }
}

/// Returns the ids of the processes that ran when the load was on, and much less when it was off.
pub fn followers(probe: &Probe) -> impl Iterator<Item = u32> {
    let follows = |process: &&ProbedProcess| {
        let slices = probe.slices.iter().zip(&process.cpu_ns);
        let points: Vec<_> = slices
            .filter_map(|(slice, &ns)| Some((slice.on_share, per(ns as f64, slice.seconds)?)))
            .collect();
        let usual = |is_on: bool| {
            let alike = points.iter().filter(|(on_share, _)| (*on_share > 0.5) == is_on);
            median(alike.map(|(_, rate)| *rate))
        };
        let rises = |(on, off): (f64, f64)| on - off >= MIN_RISE_SHARE * on;
        rank_score(&points) >= MIN_RANK_SCORE && usual(true).zip(usual(false)).is_some_and(rises)
    };
    probe.processes.iter().filter(follows).map(|process| process.pid)
}
