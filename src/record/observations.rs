//! What was seen of who works for the load. `analysis` decides from it which processes to bill.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Layer;

/// What was seen on one host.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Observations {
    /// An index into the cluster's hosts.
    pub host: usize,
    pub servers: Vec<Server>,
    pub probes: Vec<Probe>,
    /// The processes that were mostly woken by a command. Only release 0.1.0 looked for these.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub woken_pids: Vec<u32>,
}

/// What a command or an attached program was seen to use.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Footprint {
    /// The filesystems and devices under its files. Only FUSE and NFS mounts have their names.
    pub layers: Vec<Layer>,
    /// Whether it changed some filesystem.
    pub changed_files: bool,
    /// Whether it changed files through FUSE.
    pub changed_fuse: bool,
    /// The highest devices under those filesystems, and any that it opened itself.
    pub written_devices: Vec<String>,
    /// Whether some of what it wrote went to a filesystem that is not among `layers`.
    pub wrote_elsewhere: bool,
    /// Whether it had a socket or a named pipe open, and so may have had a server.
    pub has_peers: bool,
    pub has_tape: bool,
}

/// A process that answers the requests of a FUSE mount, or of an nbd or ublk device.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Server {
    pub pid: u32,
    /// The name of the layer that it serves.
    pub layer: String,
}

/// The processes' CPU time while a load was switched on and off at random.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Probe {
    /// The paths that the load worked on.
    pub targets: Vec<String>,
    pub slices: Vec<Slice>,
    /// The processes that ran in at least a quarter of the slices.
    pub processes: Vec<ProbedProcess>,
}

/// The time from one reading of the clocks to the next.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Slice {
    pub seconds: f64,
    /// The share of that time for which the load was on. A late reading takes in part of the next slice.
    pub on_share: f64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ProbedProcess {
    pub pid: u32,
    /// The process's time in each slice.
    pub cpu_ns: Vec<u64>,
}

impl Footprint {
    /// Whether a daemon or a server may have worked for the program.
    pub fn may_be_served(&self) -> bool {
        self.has_peers || self.layers.iter().any(Layer::is_fuse)
    }
}

impl Observations {
    pub fn add(&mut self, more: Self) {
        self.servers.extend(more.servers);
        self.probes.extend(more.probes);
    }
}
