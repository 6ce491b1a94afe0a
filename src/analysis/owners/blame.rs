//! Picks the owners that the report of the machine opens with.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use super::is_others;
use crate::analysis::statistics::total;
use crate::record::{DeviceIo, OwnerSummary, Summary};

const SECONDS_IN_A_DAY: f64 = 86_400.0;
/// The writes to the device with the most always get a mention. Anything else needs this share of
/// all bytes.
const NOTABLE_SHARE: f64 = 0.2;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Direction {
    Writes,
    Reads,
}

/// Who caused the most of one device's writes, or of its reads.
pub struct Blame<'a> {
    pub device: &'a str,
    pub direction: Direction,
    /// If no owner was found, the figures are those of the whole device.
    pub owner: Option<&'a OwnerSummary>,
    pub share: f64,
    pub bytes_per_day: f64,
    pub metadata_share: Option<f64>,
}

/// Returns the writes first, and nothing if the devices moved no data.
pub fn of(summary: &Summary) -> Vec<Blame<'_>> {
    let rows = &summary.owners;
    let devices: BTreeSet<_> = rows.iter().flat_map(|row| row.devices.keys()).collect();
    let mut flows = Vec::new();
    for direction in [Direction::Writes, Direction::Reads] {
        for &device in &devices {
            let bytes = total(rows.iter().map(|row| bytes_of(row, device, direction)));
            flows.extend((bytes > 0).then_some((direction, Reverse(bytes), device)));
        }
    }
    flows.sort();
    let all_bytes = DeviceIo::sum(rows.iter().map(|row| row.io)).bytes() as f64;
    let mut blames = Vec::new();
    for (direction, Reverse(device_bytes), device) in flows {
        if !blames.is_empty() && (device_bytes as f64) < NOTABLE_SHARE * all_bytes {
            continue;
        }
        let moved = |row: &&OwnerSummary| bytes_of(row, device, direction);
        let owners = rows.iter().rev().skip(1).filter(|row| !is_others(row));
        let owner = owners.filter(|row| moved(row) > 0).max_by_key(moved);
        let bytes = owner.as_ref().map_or(device_bytes, moved) as f64;
        let written = owner.filter(|_| direction == Direction::Writes);
        blames.push(Blame {
            device,
            direction,
            owner,
            share: bytes / device_bytes as f64,
            bytes_per_day: bytes / summary.wall_seconds * SECONDS_IN_A_DAY,
            metadata_share: written.and_then(|owner| owner.devices[device].metadata_share()),
        });
    }
    blames
}

fn bytes_of(row: &OwnerSummary, device: &str, direction: Direction) -> u64 {
    row.devices.get(device).map_or(0, |io| match direction {
        Direction::Writes => io.device_written_bytes,
        Direction::Reads => io.device_read_bytes,
    })
}
