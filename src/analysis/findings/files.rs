//! The check for a phase of small files that never reached the storage.

use serde_json::json;

use super::subject::{Occurrence, Subject, found};
use crate::advice::{Flag, raise, step};
use crate::analysis::statistics::{per, total};
use crate::plan::Phase;
use crate::record::{Layer, LoadKind, Workload};

/// No filesystem keeps an inode or a name in less.
const MIN_BYTES_FOR_A_FILE: f64 = 8.0;
const MIN_DATA_SHARE: f64 = 0.5;
/// A thread gives up its CPU for each answer of a daemon or a server.
const MIN_SWITCHES_FOR_A_FILE: f64 = 0.5;
/// Opening a directory takes one answer even if all its names are cached.
const MIN_SWITCHES_FOR_A_DIRECTORY: f64 = 2.0;

pub fn cached(subject: &Subject) -> Option<Occurrence> {
    let (workload, overall) = (subject.case.workloads.first()?, &subject.summary.overall);
    // Files on tmpfs have a check of their own.
    if subject.case.load != LoadKind::Files || workload.target.bottom().any(Layer::is_memory) {
        return None;
    }
    let phase = workload.op.parse::<Phase>().ok().filter(|phase| !phase.changes_tree())?;
    let read_bytes = subject
        .cpu_counters()
        .map(|cpu| Some(cpu.own.io?.read_bytes))
        .collect::<Option<Vec<_>>>()
        .map(total);
    let is_local = subject.summary.devices.iter().any(|device| device.kind != "nfs")
        || !workload.target.may_have_a_server();
    let reads_data = phase == Phase::Read && overall.bytes > 0;
    let top = workload.target.stack.first();
    // ZFS up to 2.2 counts hits in its cache as bytes read, so the disks or the server must agree.
    let missed_devices = reads_data
        && (!is_local || top.is_some_and(Layer::hides_devices))
        && subject.summary.device_share.is_some_and(|share| share < MIN_DATA_SHARE);
    let is_cached = missed_devices
        || match read_bytes.filter(|_| is_local) {
            Some(bytes) if reads_data => (bytes as f64) < MIN_DATA_SHARE * overall.bytes as f64,
            Some(bytes) => per(bytes as f64, overall.ios as f64)? < MIN_BYTES_FOR_A_FILE,
            None => seldom_waited(subject, workload, phase)?,
        };
    let advice = if workload.drops_caches || top.and_then(Layer::filesystem) == Some("zfs") {
        raise(Flag::Count).words("until the files no longer fit in the filesystem's own cache")
    } else {
        step("to time the storage, add --drop-caches and run as root")
    };
    let message = "The answers came from memory, so this times the filesystem and not the disk.";
    is_cached
        .then(|| found(json!({"read_bytes": read_bytes, "files": overall.ios}), message, [advice]))
}

/// The time of a call cannot tell: a cached open on a network filesystem takes longer than a local
/// daemon's answer.
fn seldom_waited(subject: &Subject, workload: &Workload, phase: Phase) -> Option<bool> {
    let overall = &subject.summary.overall;
    let switches = subject.counters().map(|counters| Some(counters.usage?.context_switches));
    let switches = total(switches.collect::<Option<Vec<_>>>()?);
    let fewest = if phase == Phase::List {
        let per_dir = workload.files_per_directory.filter(|files| *files > 0)?;
        let directories = total(subject.trials.iter().map(|trial| trial.ios.div_ceil(per_dir)));
        MIN_SWITCHES_FOR_A_DIRECTORY * directories as f64
    } else {
        MIN_SWITCHES_FOR_A_FILE * overall.ios as f64
    };
    Some((switches as f64) < fewest)
}

#[cfg(test)]
mod tests {
    use crate::analysis::findings::{Code, has_finding};
    use crate::analysis::{analyse, testing};
    use crate::record::{DeviceCounters, Layer, TaskIo, ThreadUsage};

    const FILES: u64 = 1000;

    /// Each file takes a millisecond, and the task is charged with reading all their bytes.
    fn is_cached(filesystem: &str, op: &str, disk_bytes: u64, context_switches: u64) -> bool {
        let mut trial = testing::trial(1, FILES, 0.1);
        let host = &mut trial.hosts[0];
        host.cpu.own.io =
            Some(TaskIo { read_bytes: FILES * 4096, write_bytes: 0, ..TaskIo::default() });
        host.workloads[0].usage = Some(ThreadUsage { context_switches, ..Default::default() });
        let (name, kind) = ("sda".to_owned(), "disk".to_owned());
        host.devices =
            vec![DeviceCounters { name, kind, read_bytes: disk_bytes, ..Default::default() }];
        let mut case = testing::case("op", op, vec![trial]);
        case.load = crate::record::LoadKind::Files;
        let workload = &mut case.workloads[0];
        (workload.op, workload.file_count) = (op.to_owned(), Some(FILES));
        workload.files_per_directory = Some(100);
        let (kind, driver) = (Layer::FILESYSTEM.to_owned(), Some(filesystem.to_owned()));
        workload.target.stack = vec![Layer { kind, driver, ..Layer::default() }];
        let record = testing::record(vec![case]);
        let record = analyse(&record);
        has_finding(&record, 0, &[Code::Cached])
    }

    #[test]
    fn on_zfs_the_disks_say_whether_files_were_read() {
        assert!(is_cached("zfs", "read", 0, 0));
        assert!(!is_cached("zfs", "read", FILES * 4096, 0));
    }

    #[test]
    fn a_server_answered_only_if_the_thread_waited_for_it() {
        for (op, cached_switches, served_switches) in
            [("stat", 3, FILES), ("read", 3, FILES), ("list", 10, 30)]
        {
            assert!(is_cached("ceph", op, 0, cached_switches), "{op}");
            assert!(!is_cached("ceph", op, 0, served_switches), "{op}");
        }
    }
}
