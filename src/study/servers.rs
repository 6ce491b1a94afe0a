//! Finds the processes that serve the layers under a load.

use std::time::{Duration, Instant};

use super::Recorder;
use crate::analysis;
use crate::failure::Result;
use crate::meter::{Clocks, Meter};
use crate::plan::Switching;
use crate::record::{Layer, Observations, Server};
use crate::runner::HelperSigns;
use crate::sys::signal;
use crate::target;

/// A slice with calls lasts at least this long, and one without as long as the last with.
const SHORTEST_SLICE: Duration = Duration::from_micros(500);
/// A mount that asks a distant server about its free space is left to the probe.
const MAX_PING_TIME: Duration = Duration::from_millis(600);

impl Recorder<'_> {
    pub fn observe_helpers(&mut self, subject: &str, signs: HelperSigns) -> Result<()> {
        let layers = self.supervise(subject, None, |_, _| signs.open_files.layers());
        self.find_servers(subject, &Vec::from_iter(&layers))?;
        let wake_ups = signs.wake_ups.map(|tracer| tracer.counts());
        self.observe(Observations { wake_ups, ..Observations::default() })
    }

    /// `subject` names the work, should it hang.
    pub fn find_servers(&mut self, subject: &str, layers: &[&Layer]) -> Result<()> {
        let mut servers = Vec::new();
        for layer in layers.iter().filter(|_| self.ranks.watches_host()).collect::<Vec<_>>() {
            if self.searched_layers.insert(layer.name.clone()) {
                let pids = self.supervise(subject, None, |meter, _| servers_of(layer, meter));
                servers
                    .extend(pids.into_iter().map(|pid| Server { pid, layer: layer.name.clone() }));
            }
        }
        self.observe(Observations { servers, ..Observations::default() })
    }
}

fn servers_of(layer: &Layer, meter: &mut Meter) -> Vec<u32> {
    let known = target::servers_of(layer);
    if known.is_empty() && layer.is_fuse() { answering(&layer.name, meter) } else { known }
}

/// Only recent kernels name a mount's daemon, and only to its owner. But every `statfs` goes to the
/// daemon and touches no file, so it is the process that follows those calls.
fn answering(mount_point: &str, meter: &mut Meter) -> Vec<u32> {
    let switching = Switching::new(SHORTEST_SLICE, 0);
    let (mut clocks, began) = (Clocks::start(&meter.programs()), Instant::now());
    let mut length = SHORTEST_SLICE;
    for is_on in (0..Switching::SLICES).map(|slice| switching.is_on(slice)) {
        if began.elapsed() > MAX_PING_TIME || signal::interrupted().is_some() {
            break;
        }
        let slice_began = Instant::now();
        if is_on {
            while rustix::fs::statfs(mount_point).is_ok() && slice_began.elapsed() < SHORTEST_SLICE
            {
            }
            length = slice_began.elapsed();
            // A running task's clock is brought up to date only when it sleeps.
            std::thread::sleep(SHORTEST_SLICE);
        } else {
            std::thread::sleep(length + SHORTEST_SLICE);
        }
        clocks.end_slice(is_on.into());
    }
    analysis::followers(&clocks.finish(Vec::new())).collect()
}
