//! Made-up records for tests.

use crate::record::{
    Analysed, Case, CpuCounters, FORMAT, Histogram, Host, HostCounters, OwnTime, Record, Status,
    Stream, Trial, Workload, WorkloadCounters,
};

/// One second of 4 KiB reads, one at a time, for `cpu_seconds` of our own system time.
pub fn trial(round: u32, ios: u64, cpu_seconds: f64) -> Trial {
    let (bytes, latency_ns) = (ios * 4096, 1_000_000_000 / ios);
    let latency = Histogram {
        sum_ns: latency_ns * ios,
        max_ns: latency_ns,
        buckets: vec![(latency_ns, ios)],
    };
    let read = Some(Stream { ios, bytes, latency, ..Stream::default() });
    let own = OwnTime { system_ns: (cpu_seconds * 1e9).round() as u64, ..OwnTime::default() };
    let host = HostCounters {
        cpu: CpuCounters { seconds: 1.0, own, all_tasks_visible: true, ..CpuCounters::default() },
        workloads: vec![WorkloadCounters {
            read,
            seconds: 1.0,
            transfer_seconds: 1.0,
            busiest_thread_ns: (cpu_seconds * 1e9) as u64,
            ..WorkloadCounters::default()
        }],
        ..HostCounters::default()
    };
    let start_seconds = f64::from(round) * 2.0;
    Trial {
        round,
        start_seconds,
        wall_seconds: 1.0,
        ios,
        bytes,
        hosts: vec![host],
        ..Trial::default()
    }
}

/// A case set apart by the value of one option.
pub fn case(option: &str, value: &str, trials: Vec<Trial>) -> Case {
    let [op, pattern, engine, mode, data] =
        ["read", "random", "sync", "direct", "random"].map(String::from);
    let workload = Workload {
        op,
        pattern,
        engine,
        mode,
        data,
        block_bytes: 4096,
        depth: 1,
        threads: 1,
        ..Workload::default()
    };
    Case {
        label: value.to_owned(),
        variant: [(option.to_owned(), value.to_owned())].into(),
        status: Status::Done,
        workloads: vec![workload],
        trials,
        ..Case::default()
    }
}

pub fn record(cases: Vec<Case>) -> Record {
    let host = Host { cpus: 2, ..Host::default() };
    Record { format: FORMAT, complete: true, host, cases, ..Record::default() }
}

/// Leaks the record, so that a test's helper can return its analysis.
pub fn analysed(record: Record) -> Analysed<'static> {
    super::analyse(Box::leak(Box::new(record)))
}

pub fn changed(record: Analysed, change: impl FnOnce(&mut Record)) -> Analysed<'static> {
    let mut raw = record.raw.clone();
    change(&mut raw);
    analysed(raw)
}
