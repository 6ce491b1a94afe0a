//! Withdraws reads that were meant for the storage, and that a cache out of iotoll's reach served.

use super::bill::cpu_of;
use super::devices::in_trials;
use super::statistics::{median, per, total};
use crate::advice::{Advice, Command, Flag, raise, set};
use crate::plan::{Data, Mode, Op, Pattern};
use crate::record::{
    Case, DeviceCounters, IdleDevices, Record, Role, Status, Subcommand, Workload,
};

const MIN_STORAGE_SHARE: f64 = 0.5;

/// Such a case becomes a skipped one, with the reason, and its trials are discarded.
pub fn skip_unevicted_reads(record: &mut Record) {
    // A fio job reports what fio would, `tune` and `zones` have rules of their own, and the point
    // of `--verify` is not the speed.
    let commands = [Subcommand::Run, Subcommand::Survey, Subcommand::Layers];
    if !commands.contains(&record.settings.subcommand) || record.settings.verify {
        return;
    }
    let command = record.advice_command();
    for case in record.cases.iter_mut().filter(|case| case.status == Status::Done) {
        if let Some(reason) = why_unevicted(case, &record.background_io, command) {
            case.trials.iter_mut().for_each(|trial| trial.role = Role::Discarded);
            (case.status, case.reason) = (Status::Skipped, Some(reason));
        }
    }
}

fn why_unevicted(case: &Case, rests: &[IdleDevices], command: Command) -> Option<String> {
    let ([workload], trials) = (&case.workloads[..], case.measured()) else { return None };
    let target = &workload.target;
    let top = target.stack.first().filter(|top| top.iostats != Some(false))?;
    let pretends_direct = target.alignment_bytes == Some(0) && workload.mode == Mode::Direct;
    if !(top.hides_devices() || pretends_direct) || !needs_storage(workload) {
        return None;
    }
    let is_too_little = |bytes: f64| {
        per(bytes, total(trials.iter().map(|trial| trial.bytes)) as f64)
            .is_some_and(|share| share < MIN_STORAGE_SHARE)
    };
    let (filesystem, mut reached) = (top.filesystem()?, read_bytes(in_trials(&trials)));
    if filesystem == "zfs" || target.zfs_record_bytes.is_some() {
        // ZFS's count of a task's reads is unreliable, so others' reads are taken out instead.
        let rates =
            rests.iter().filter_map(|rest| per(read_bytes(rest.devices.iter()), rest.seconds));
        let seconds: f64 = trials.iter().map(|trial| cpu_of(trial).seconds).sum();
        if !is_too_little(reached) {
            let cause = format!("other programs' reads hide whether {filesystem} used its cache");
            return is_too_little(reached - median(rates).unwrap_or(0.0) * seconds)
                .then(|| format!("{cause}; measure again when they are quiet"));
        }
    } else {
        let own = trials.iter().map(|trial| Some(cpu_of(trial).own.io?.read_bytes as f64));
        let own: f64 = own.sum::<Option<_>>()?;
        reached = if pretends_direct { own } else { reached.min(own) };
    }
    if !is_too_little(reached) {
        return None;
    }
    let larger = raise(Flag::Size).words("well above the machine's memory");
    let cure = if pretends_direct { set(Flag::Mode, Mode::Buffered) } else { larger };
    let cure = Advice::from([cure, set(Flag::Mode, Mode::Cached).words("to measure the cache")]);
    let cure = cure.spell(command)?;
    Some(format!("{filesystem} served most of the reads from a cache, not the storage; {cure}"))
}

/// Popular blocks, holes and data that compresses all spare the storage honestly.
fn needs_storage(workload: &Workload) -> bool {
    workload.op == Op::Read
        && workload.engine().does_io()
        && workload.mode != Mode::Cached
        && workload.pattern.parse().is_ok_and(|pattern: Pattern| !pattern.is_skewed())
        && workload.data == Data::Random.to_string()
        && workload.unwritten_bytes.unwrap_or(0) == 0
}

/// A loop device repeats what its disk does, unless the page cache behind it answers.
fn read_bytes<'a>(devices: impl Iterator<Item = &'a DeviceCounters> + Clone) -> f64 {
    let of_kind =
        |kind| total(devices.clone().filter(|one| one.kind == kind).map(|one| one.read_bytes));
    of_kind("disk").max(of_kind("loop")) as f64
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::analysis::{analyse, testing};
    use crate::record::Layer;

    /// The case reads 4 MB in a second on ZFS. Its neighbours read as much in trials as at rest.
    fn why_no_figures(own_disk_bytes: u64, others_bytes: u64) -> Option<String> {
        let disk = |read_bytes| {
            vec![DeviceCounters { kind: "disk".to_owned(), read_bytes, ..Default::default() }]
        };
        let mut trial = testing::trial(1, 1000, 0.1);
        trial.hosts[0].devices = disk(own_disk_bytes + others_bytes);
        let mut case = testing::case("mode", "buffered", vec![trial]);
        let (kind, driver) = (Layer::FILESYSTEM.to_owned(), Some("zfs".to_owned()));
        let workload = &mut case.workloads[0];
        workload.target.stack = vec![Layer { kind, driver, ..Layer::default() }];
        (workload.pattern, workload.data) = ("seq".to_owned(), "random".to_owned());
        let mut record = testing::record(vec![case]);
        record.background_io = vec![IdleDevices { seconds: 1.0, devices: disk(others_bytes) }];
        skip_unevicted_reads(&mut record);
        let mut record = analyse(&record);
        let case = record.cases.remove(0);
        assert_eq!(case.summary.is_none(), case.reason.is_some());
        case.reason.clone()
    }

    #[test]
    fn reads_on_zfs_have_figures_only_if_the_disks_served_them() {
        for (others_bytes, cause) in [(0, "from a cache"), (50_000_000, "other programs' reads")] {
            assert_eq!(why_no_figures(4_096_000, others_bytes), None);
            assert!(why_no_figures(100_000, others_bytes).unwrap().contains(cause));
        }
    }
}
