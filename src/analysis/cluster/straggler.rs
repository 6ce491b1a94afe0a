//! Finds the slowest rank.

use std::collections::BTreeMap;

use crate::analysis::statistics::{median, per};
use crate::record::{Case, Cluster, RankCounters, Straggler, Trial};

/// Goes by rate rather than by time, since in a timed trial all ranks end together.
pub fn of(case: &Case, cluster: &Cluster) -> Option<Straggler> {
    let trials = case.measured();
    let mut sums = BTreeMap::<u32, (f64, f64)>::new();
    for part in trials.iter().flat_map(|trial| trial.ranks()) {
        let (bytes, seconds) = sums.entry(part.rank).or_default();
        *bytes += part.bytes as f64;
        *seconds += part.seconds;
    }
    let rates = || sums.iter().filter_map(|(rank, sum)| Some((*rank, per(sum.0, sum.1)?)));
    let (rank, bytes_per_second) = rates().min_by(|(_, a), (_, b)| a.total_cmp(b))?;
    let usual = median(rates().filter(|(other, _)| *other != rank).map(|(_, rate)| rate))?;
    Some(Straggler {
        rank,
        host: cluster.hosts.iter().find(|host| host.ranks.contains(&rank))?.name.clone(),
        bytes_per_second,
        rate_ratio: per(bytes_per_second, usual)?,
        slowest_in_trials: trials.iter().filter(|trial| slowest(trial) == Some(rank)).count()
            as u32,
    })
}

fn slowest(trial: &Trial) -> Option<u32> {
    let rate = |part: &RankCounters| part.bytes as f64 / part.seconds;
    trial.ranks().min_by(|a, b| rate(a).total_cmp(&rate(b))).map(|part| part.rank)
}
