//! What the devices did, as a row for each that was not idle.

use super::table::Row;
use crate::plan::format::{count, nanoseconds, percent, rate, size};
use crate::record::Summary;

/// How a row gives the bytes that a device moved.
#[derive(Clone, Copy)]
pub enum Bytes {
    PerSecond,
    PerTrial,
}

/// `suffix` follows each device's name.
pub fn rows(summary: &Summary, suffix: &str, bytes: Bytes) -> Vec<Row> {
    let per_second = |total: u64| total as f64 / summary.wall_seconds;
    let moved = |total: u64| match bytes {
        Bytes::PerSecond => rate(per_second(total)),
        Bytes::PerTrial => size(total / u64::from(summary.trials.max(1))),
    };
    let title = match bytes {
        Bytes::PerTrial if summary.trials > 1 => "device, each trial",
        _ => "device",
    };
    let busy = summary.devices.iter().filter(|device| device.read_ios > 0 || device.write_ios > 0);
    let rows = busy.map(|device| {
        Row::new(title, &format!("{}{suffix}", device.name))
            .number("read", moved(device.read_bytes))
            .number("reads/s", count(per_second(device.read_ios)))
            .number("wait", device.read_wait_ns.filter(|ns| *ns > 0.0).map(nanoseconds))
            .number("written", moved(device.write_bytes))
            .number("writes/s", count(per_second(device.write_ios)))
            .number("wait", device.write_wait_ns.filter(|ns| *ns > 0.0).map(nanoseconds))
            .number("flushes/s", device.flushes_per_second.map(count))
            .number("queue", device.mean_queue.map(|queue| format!("{queue:.2}")))
            .number("busy", device.busy_share.map(percent))
    });
    rows.collect()
}
