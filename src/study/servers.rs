//! Finds the processes that serve the layers under a load.

use std::time::{Duration, Instant};

use super::Recorder;
use crate::analysis;
use crate::failure::Result;
use crate::meter::{Clocks, Meter};
use crate::plan::Switching;
use crate::record::{Footprint, Layer, Observations, Server};
use crate::sys::signal;
use crate::target;

/// A slice with calls lasts at least this long, and one without as long as the last with.
const PING_SLICE: Duration = Duration::from_micros(500);
/// A process behind a daemon may take a little while to follow.
const FILE_SLICE: Duration = Duration::from_millis(4);
/// A mount that asks a distant server about its free space is left to the probe.
const MAX_PING_TIME: Duration = Duration::from_millis(600);
const MAX_FILE_TIME: Duration = Duration::from_secs(2);

impl Recorder {
    /// Files what a case was seen to use, and looks for the servers of that.
    pub fn add_footprint(&mut self, case: usize, footprint: Footprint) -> Result<()> {
        self.find_servers(&footprint.layers)?;
        self.record.cases[case].footprint = Some(footprint);
        Ok(())
    }

    /// Probes for the helpers of small files, whose phases cannot be switched on and off.
    /// `use_a_file` makes, reads and deletes one in `target`, and says whether it could.
    pub fn probe_files(&mut self, target: &str, use_a_file: impl FnMut() -> bool) -> Result<()> {
        let mut probes = Vec::new();
        if self.ranks.watches_host() {
            let clocks = self
                .supervise(None, |meter, _| switch(meter, FILE_SLICE, MAX_FILE_TIME, use_a_file));
            probes.push(clocks.finish(vec![target.to_owned()]));
        }
        self.observe(Observations { probes, ..Observations::default() })
    }

    pub fn find_servers<'a>(&mut self, layers: impl IntoIterator<Item = &'a Layer>) -> Result<()> {
        let (mut servers, watches_host) = (Vec::new(), self.ranks.watches_host());
        for layer in layers.into_iter().filter(|_| watches_host) {
            if self.searched_layers.insert(layer.name.clone()) {
                let pids = self.supervise(None, |meter, _| servers_of(layer, meter));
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
    let clocks =
        switch(meter, PING_SLICE, MAX_PING_TIME, || rustix::fs::statfs(mount_point).is_ok());
    analysis::followers(&clocks.finish(Vec::new())).collect()
}

/// Repeats `call` in a random half of the slices, and reads every program's clock after each.
fn switch(
    meter: &mut Meter,
    slice: Duration,
    limit: Duration,
    mut call: impl FnMut() -> bool,
) -> Clocks {
    let switching = Switching::new(slice, 0);
    let (mut clocks, began) = (Clocks::start(&meter.programs()), Instant::now());
    let mut length = slice;
    for is_on in (0..Switching::SLICES).map(|slice| switching.is_on(slice)) {
        if began.elapsed() > limit || signal::interrupted().is_some() {
            break;
        }
        let slice_began = Instant::now();
        if is_on {
            while call() && slice_began.elapsed() < slice {}
            length = slice_began.elapsed();
            // A running task's clock is brought up to date only when it sleeps.
            std::thread::sleep(PING_SLICE);
        } else {
            std::thread::sleep(length + PING_SLICE);
        }
        clocks.end_slice(is_on.into());
    }
    clocks
}
