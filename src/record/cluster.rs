//! What a record holds besides when several ranks made it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::{Host, Record, Target};

/// The hosts of a run under MPI. A workload's settings and region are then those of each rank.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Cluster {
    /// The hosts are in the order of their first ranks, as are each trial's `hosts`.
    pub hosts: Vec<ClusterHost>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ClusterHost {
    /// The host's name, without its domain.
    pub name: String,
    pub ranks: Vec<u32>,
    pub machine: Host,
    /// An earlier host that runs on the very same kernel, as containers do.
    pub shares_kernel_with: Option<usize>,
    /// The targets as this host sees them, in the order typed.
    pub targets: Vec<Target>,
}

/// One rank's part in a trial.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct RankCounters {
    pub rank: u32,
    /// The time from the common start until it was done, by its own clock.
    pub seconds: f64,
    pub ios: u64,
    pub bytes: u64,
}

impl Cluster {
    pub fn ranks(&self) -> u32 {
        self.hosts.iter().map(|host| host.ranks.len() as u32).sum()
    }
}

impl Record {
    pub fn ranks(&self) -> u32 {
        self.cluster.as_ref().map_or(1, |cluster| cluster.ranks().max(1))
    }

    /// Every machine that took part.
    pub fn machines(&self) -> Vec<&Host> {
        match self.cluster.as_ref().filter(|cluster| !cluster.hosts.is_empty()) {
            Some(cluster) => cluster.hosts.iter().map(|host| &host.machine).collect(),
            None => vec![&self.host],
        }
    }

    /// The CPUs that are online, on all machines together.
    pub fn cpus(&self) -> u32 {
        self.machines().iter().fold(0, |sum, machine| sum.saturating_add(machine.cpus))
    }
}
