//! The bytes that another program moved. The kernel charges them to its processes, but counts a
//! small write to a large piece of the page cache as the whole piece, which can be 2 MiB. The
//! trace gives what reached the device, and the charge then stands only for what has not yet.

use super::bill::{caused, cpu_of, rests_around};
use super::devices::{device_totals, written_devices};
use super::machine::Machine;
use super::statistics::{Mean, per, total};
use crate::plan::Bytes;
use crate::record::{Case, DeviceCounters, HostCounters, LeftOutCause, LoadKind, TaskIo, Trial};

const LARGEST_FOLIO: Bytes = Bytes::mib(2);
/// A count is taken as right if it can be off by no more than this share.
const TOLERATED_SHARE: f64 = 0.15;
/// A count is also taken as right if it can be off by no more than this much in a trial.
const TOLERATED: Bytes = Bytes::kib(64);
/// The devices bear out a count if they took between these multiples of it. Small writes bring a
/// good deal of journal with them.
const LIKE_THE_CHARGE: [f64; 2] = [0.85, 1.5];
const LIKE_THE_CALLS: [f64; 2] = [0.25, 8.0];

/// What a program moved in one trial.
#[derive(Clone, Copy)]
pub struct Moved {
    pub read_bytes: f64,
    pub written_bytes: f64,
    /// The sum of both, and of what it moved to or from a tape.
    pub bytes: f64,
}

/// Returns what the program moved in each measured trial.
pub fn of(case: &Case, machine: &Machine) -> Result<Vec<Moved>, LeftOutCause> {
    let trials = case.measured();
    if trials.iter().any(|trial| cpu_of(trial).own.unaccounted_ns.is_some()) {
        return Err(LeftOutCause::UnaccountedExits);
    }
    let charged = trials.iter().map(|trial| cpu_of(trial).own.io);
    let charged: Vec<_> = charged.collect::<Option<_>>().ok_or(LeftOutCause::Hidden)?;
    let (in_all, caused) =
        (charged.iter().copied().fold(TaskIo::default(), TaskIo::plus), caused(case, &trials));
    let common_scale = match caused {
        _ if is_undoubted(in_all, trials.len()) => Some(1.0),
        Some(_) => None,
        None => Some(written_scale(case, &trials, in_all)?),
    };
    // A named server has I/O of its own at rest.
    let rests = rests_around(&trials, machine);
    let rate_at_rest = |bytes: fn(TaskIo) -> u64| {
        let each = rests.iter().map(|(cpu, _)| (cpu.own.io.map_or(0, bytes) as f64, cpu.seconds));
        Mean::per_unit(each).map_or(0.0, |rate| rate.value)
    };
    let rates = [rate_at_rest(|io| io.read_bytes), rate_at_rest(|io| io.write_bytes)];
    let moved = |(index, (trial, io)): (usize, (&&Trial, &TaskIo))| {
        // Without a flush between runs, one run may delete what another wrote.
        let is_own = trial.writeback_seconds.is_some() || case.load == LoadKind::Attached;
        let deleted_bytes = if is_own { io.cancelled_write_bytes } else { 0 };
        let [read_at_rest, written_at_rest] = rates.map(|rate| rate * cpu_of(trial).seconds);
        let read_bytes = (io.read_bytes as f64 - read_at_rest).max(0.0);
        // It wrote at least what its calls did, and the trace shows if that came to more at the device.
        let by_calls = per(io.write_call_bytes.min(io.write_bytes) as f64, io.write_bytes as f64);
        let scale = common_scale.or(by_calls).unwrap_or(0.0);
        let written_bytes = (io.write_bytes.saturating_sub(deleted_bytes) as f64 - written_at_rest)
            .max(0.0)
            * scale;
        let at_device = caused.as_ref().map(|all| all[index].io).unwrap_or_default();
        let read_bytes = read_bytes.max(at_device.read_bytes as f64);
        let written_bytes = written_bytes.max(at_device.written_bytes as f64);
        let tape_bytes = trial.bytes.saturating_sub(total([io.read_bytes, io.write_bytes]));
        let bytes = read_bytes + written_bytes + tape_bytes as f64;
        Moved { read_bytes, written_bytes, bytes }
    };
    Ok(trials.iter().zip(&charged).enumerate().map(moved).collect())
}

/// Returns the bytes that were charged and not deleted, and the most that write calls account for.
fn charged_and_by_calls(io: TaskIo) -> (f64, f64) {
    let charged = io.write_bytes.saturating_sub(io.cancelled_write_bytes) as f64;
    (charged, io.write_call_bytes as f64 + io.write_calls as f64 * Bytes::PAGE.0 as f64)
}

fn is_undoubted(io: TaskIo, trials: usize) -> bool {
    let (charged, by_calls) = charged_and_by_calls(io);
    // What is beyond the calls came through `mmap` or asynchronous I/O, or is overcounted.
    let doubtful = (charged - by_calls).min(io.write_calls as f64 * LARGEST_FOLIO.0 as f64);
    doubtful <= (TOLERATED_SHARE * charged).max((TOLERATED.0 * trials as u64) as f64)
}

/// Returns the bytes that were really written for each that was charged.
fn written_scale(case: &Case, trials: &[&Trial], io: TaskIo) -> Result<f64, LeftOutCause> {
    let (charged, by_calls) = charged_and_by_calls(io);
    let hosts = trials.iter().flat_map(|trial| &trial.hosts);
    let written = |host: &HostCounters| {
        let writes = written_devices(case, &host.devices).into_iter();
        device_totals(&Vec::from_iter(
            writes.map(|device| DeviceCounters { read_bytes: 0, ..device }),
        ))
        .1
    };
    let at_devices = total(hosts.map(written)) as f64;
    let is_like =
        |bytes: f64, [least, most]: [f64; 2]| (least * bytes..=most * bytes).contains(&at_devices);
    if is_like(charged, LIKE_THE_CHARGE) {
        Ok(1.0)
    } else if at_devices < charged && is_like(by_calls, LIKE_THE_CALLS) {
        Ok(per(at_devices, charged).unwrap_or(0.0))
    } else {
        Err(LeftOutCause::Overcounted)
    }
}

#[cfg(test)]
mod tests {
    use crate::analysis::testing::{analysed, case, record, trial};
    use crate::record::{Case, Caused, LoadKind, TaskIo};

    #[test]
    fn an_overcount_in_one_reading_adds_nothing_to_the_traced_bytes() {
        const WRITTEN_BYTES: u64 = 1 << 20;
        let reading = |(round, overcount)| {
            let mut reading = trial(round, 1, 0.1);
            let cpu = &mut reading.hosts[0].cpu;
            cpu.own.io = Some(TaskIo {
                write_bytes: overcount * WRITTEN_BYTES,
                write_call_bytes: WRITTEN_BYTES,
                write_calls: 128,
                ..TaskIo::default()
            });
            cpu.caused.insert(Caused::default()).io.written_bytes = WRITTEN_BYTES;
            reading
        };
        let readings = case("", "server", [(1, 32), (2, 1)].map(reading).into());
        let server = Case { load: LoadKind::Attached, workloads: Vec::new(), ..readings };
        let summary =
            serde_json::to_value(&analysed(record(vec![server])).cases[0].summary).unwrap();
        assert_eq!(summary["bytes"], 2 * WRITTEN_BYTES);
    }
}
