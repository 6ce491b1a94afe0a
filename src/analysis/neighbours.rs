//! Whether one of iotoll's own workloads shares its daemon or kernel threads with another program.

use std::time::Duration;

use super::bill::Helpers;
use super::statistics::total;
use crate::record::{DeviceCounters, Record};

/// Above this rate, the trace's own cost would begin to show in the speed.
const MAX_IOPS: f64 = 50_000.0;
/// A shorter measurement is not worth the time that the trace takes to start.
const SHORTEST_TIME: Duration = Duration::from_secs(2);
/// Less than any of these in a second is only the housekeeping of an idle machine.
const MIN_REQUESTS: f64 = 100.0;
const MIN_DIRTIED_BYTES: f64 = 2e6;
const MIN_DAEMON_NS: f64 = 2e7;

/// Judges by the latest rest, for a case that is to be measured for `time` in all.
pub fn needs_trace(record: &Record, case: usize, time: Duration) -> bool {
    let (Some(rest), Some(io)) = (record.background.last(), record.background_io.last()) else {
        return false;
    };
    let (case, cpu) = (&record.cases[case], &rest.cpu);
    let is_busy = |amount: u64, least: f64| amount as f64 > least * cpu.seconds;
    let is_under =
        |device: &&DeviceCounters| case.layers().any(|layer| layer.counter_name() == device.name);
    let requests = total(io.devices.iter().filter(is_under).map(DeviceCounters::ios));
    let helpers = Helpers::of(case, record.observations.first());
    let daemon_ns =
        total(cpu.tasks.iter().flat_map(|task| helpers.times_in(task)).map(|(_, ns)| ns));
    let writes = case.workloads.iter().any(|workload| workload.op != "read");
    let is_shared = is_busy(requests, MIN_REQUESTS)
        || is_busy(daemon_ns, MIN_DAEMON_NS)
        || writes && is_busy(cpu.dirtied_bytes.unwrap_or(0), MIN_DIRTIED_BYTES);

    let mut earlier = record.cases.iter().flat_map(|case| &case.trials);
    let is_slowed = earlier.any(|trial| trial.iops() > MAX_IOPS);
    is_shared && !is_slowed && time >= SHORTEST_TIME && record.cluster.is_none()
}
