//! The light load that a busy machine hides best: paced 4k random reads, with iotoll's defaults.

use std::os::unix::fs::chown;
use std::time::Duration;

use crate::meters::Others;
use crate::runs::{Runs, User};
use crate::support::MIB;
use crate::support::block::LoopDevice;
use crate::support::fuse::BurningDaemon;
use crate::support::mount::Mount;
use crate::support::run::{Iotoll, NOBODY, iotoll};

pub const IOPS: f64 = 1000.0;
pub const DAEMON_NAME: &str = "burning-fuse";
/// What a daemon spends on a request, unless its row says otherwise.
pub const BURN: Duration = Duration::from_micros(100);

pub enum Target {
    Loop { device: LoopDevice, node: String, _nodes: Mount },
    Fuse(BurningDaemon),
}

impl Target {
    pub fn loop_device() -> Self {
        // A node of our own lets an ordinary user in without a change to `/dev`.
        let (device, nodes) = (LoopDevice::settled(64 * MIB), Mount::tmpfs(MIB));
        let node = nodes.dir().join(device.name());
        device.add_node(&node);
        chown(&node, Some(NOBODY), None).unwrap();
        Self::Loop { device, node, _nodes: nodes }
    }

    pub fn path(&self) -> &str {
        match self {
            Self::Loop { node, .. } => node,
            Self::Fuse(daemon) => daemon.file(),
        }
    }

    /// The requests so far, as the target and not iotoll counts them.
    pub fn requests(&self) -> u64 {
        match self {
            Self::Loop { device, .. } => device.counters().read_ios,
            Self::Fuse(daemon) => daemon.requests(),
        }
    }
}

pub fn by_iotoll(path: &str, user: User) -> Iotoll {
    let options = format!("--pattern random --bs 4k --engine sync --rate {IOPS}iops");
    user.runs(iotoll("run").arg(path).words(&options))
}

/// Has fio make the load, and returns the cells for fio and for top.
pub fn by_fio(row: &str, path: &str) -> [String; 2] {
    let options = format!("rw=randread bs=4k direct=1 ioengine=psync rate_iops={IOPS}");
    let runs = Runs::of_others(row, || Others::measure(path, &options));
    [runs.span(|run| run.fio_cores), runs.span(|run| run.top_cores)]
}

/// The cores that the load takes, if `requests` of it take `cpu_seconds`.
pub fn cores(cpu_seconds: f64, requests: u64) -> f64 {
    cpu_seconds / requests as f64 * IOPS
}
