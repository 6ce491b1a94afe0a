//! Makes one trial of the trials of all ranks, with one entry for each host.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Group, Ranks};
use crate::failure::{Failure, Result};
use crate::record::{HostCounters, RankCounters, Trial};

impl Ranks {
    /// Rank 0 gets all the counters, and the others only the totals. All get the first error.
    pub fn gather_trial(
        &self,
        own: Trial,
        failure: Option<Failure>,
    ) -> Result<(Trial, Option<Failure>)> {
        let Some(group) = self.0.as_deref() else { return Ok((own, failure)) };
        let failure = failure.map(|failure| failure.within(&group.channel.who));
        let mut hosts = Vec::new();
        let (totals, failure): (Trial, Option<Failure>) =
            self.meet("trial", (own, failure), |all| {
                let (trials, failures): (Vec<_>, Vec<_>) = all.into_iter().unzip();
                hosts = group.by_host(&trials);
                Ok((totals(&trials), failures.into_iter().flatten().next()))
            })?;
        Ok((Trial { hosts, ..totals }, failure))
    }

    /// Rank 0 gets what the rank that watches each host has, and the others get nothing.
    pub fn gather_by_host<T: Serialize + DeserializeOwned>(
        &self,
        step: &str,
        own: T,
    ) -> Result<Vec<T>> {
        let mut of_hosts = Vec::new();
        self.meet(step, self.watches_host().then_some(own), |all| {
            of_hosts.extend(all.into_iter().flatten());
            Ok(())
        })?;
        Ok(of_hosts)
    }
}

/// The ranks started together, so the longest of their times is the window that holds them all.
fn totals(trials: &[Trial]) -> Trial {
    Trial {
        wall_seconds: trials.iter().map(|trial| trial.wall_seconds).fold(0.0, f64::max),
        ios: trials.iter().map(|trial| trial.ios).sum(),
        bytes: trials.iter().map(|trial| trial.bytes).sum(),
        cut_short: trials.iter().any(|trial| trial.cut_short),
        suspended: trials.iter().any(|trial| trial.suspended),
        ..Trial::default()
    }
}

impl Group {
    /// A host's first rank has counted all but the other ranks, each of which counted only itself.
    fn by_host(&self, trials: &[Trial]) -> Vec<HostCounters> {
        let host = |ranks: &Vec<u32>| {
            let mut counters = ranks.iter().flat_map(|&rank| &trials[rank as usize].hosts);
            let mut host = counters.next().cloned().unwrap_or_default();
            for other in counters {
                host.cpu.own.add(&other.cpu.own);
                host.workloads.iter_mut().zip(&other.workloads).for_each(|(sum, own)| sum.add(own));
            }
            let part = |&rank: &u32| {
                let Trial { wall_seconds: seconds, ios, bytes, .. } = trials[rank as usize];
                RankCounters { rank, seconds, ios, bytes }
            };
            HostCounters { ranks: ranks.iter().map(part).collect(), ..host }
        };
        self.topology.hosts.iter().map(host).collect()
    }
}
