//! What the machine's worst owners did in each interval.

use super::{by_importance, is_others, is_single};
use crate::record::{Case, DeviceIo, OwnerName, OwnerSummary};

pub struct History<'a> {
    /// The history without an owner is that of all the rest, `unattributed` included.
    pub owner: Option<&'a OwnerSummary>,
    pub intervals: Vec<Rates>,
}

#[derive(Clone, Copy, Default)]
pub struct Rates {
    /// The time from the start of the first interval to the end of this one.
    pub end_seconds: f64,
    pub written_bytes_per_second: f64,
    pub read_bytes_per_second: f64,
    pub cores: f64,
}

/// Returns the histories of at most `most` of the case's `rows`, and then that of the rest.
pub fn of<'a>(case: &Case, rows: &'a [OwnerSummary], most: usize) -> Vec<History<'a>> {
    let owners = rows.split_last().map_or(rows, |(_, owners)| owners);
    let worst = by_importance(owners).into_iter().filter(|owner| !is_others(owner)).take(most);
    let blank = |owner| History { owner, intervals: Vec::new() };
    let mut histories = Vec::from_iter(worst.map(Some).chain([None]).map(blank));
    let (rest, mut end_seconds) = (histories.len() - 1, 0.0);
    for trial in case.measured() {
        let Some(traced) = trial.hosts.first().and_then(|host| host.owners.as_ref()) else {
            continue;
        };
        end_seconds += trial.wall_seconds;
        let per_second = |amount: u64| amount as f64 / trial.wall_seconds;
        let mut rates = vec![Rates { end_seconds, ..Rates::default() }; histories.len()];
        let mut unshown = DeviceIo::sum(traced.totals.values().map(|io| (*io).into()));
        for counters in &traced.rows {
            let row = counters.owner.as_ref().and_then(|owner| row_of(owner, owners));
            // `--device` has left this owner out.
            if counters.owner.is_some() && row.is_none() && counters.devices.is_empty() {
                continue;
            }
            let place = histories.iter().position(|one| one.owner == row).unwrap_or(rest);
            rates[place].cores += per_second(counters.cpu_ns) / 1e9;
            for io in counters.devices.values().filter(|_| place != rest) {
                rates[place].written_bytes_per_second += per_second(io.written_bytes);
                rates[place].read_bytes_per_second += per_second(io.read_bytes);
                let DeviceIo { device_written_bytes, device_read_bytes, .. } = &mut unshown;
                *device_written_bytes = device_written_bytes.saturating_sub(io.written_bytes);
                *device_read_bytes = device_read_bytes.saturating_sub(io.read_bytes);
            }
        }
        rates[rest].written_bytes_per_second = per_second(unshown.device_written_bytes);
        rates[rest].read_bytes_per_second = per_second(unshown.device_read_bytes);
        histories.iter_mut().zip(rates).for_each(|(one, rates)| one.intervals.push(rates));
    }
    histories
}

/// Returns the owner's own row, or else the one that it shares with its namesakes.
fn row_of<'a>(owner: &OwnerName, rows: &'a [OwnerSummary]) -> Option<&'a OwnerSummary> {
    let named = || rows.iter().filter(|row| row.name == owner.name);
    let is_own = |row: &&OwnerSummary| {
        (row.pid, &row.cgroup, &row.path) == (owner.process_id, &owner.cgroup, &owner.path)
    };
    named().find(is_own).or_else(|| named().find(|row| !is_single(row)))
}
