//! The figures of a case that charts can plot.

use super::series::Measured;
use crate::record::{Estimate, LoadKind, Summary};
use crate::report::describe::with_interval;
use crate::report::drawing::{Axis, Unit, exactly};

#[derive(Clone, Copy)]
pub struct ChartMetric {
    pub title: &'static str,
    pub unit: Unit,
    pub of: fn(&Summary) -> Option<Estimate>,
}

pub const SPEED: ChartMetric = ChartMetric {
    title: "Speed",
    unit: Unit::BytesPerSecond,
    of: |summary| summary.overall.known_bytes_per_second(),
};
pub const IOPS: ChartMetric =
    ChartMetric { title: "IOPS", unit: Unit::Count, of: |summary| summary.overall.known_iops() };
pub const CORES: ChartMetric =
    ChartMetric { title: "CPU cores", unit: Unit::Plain, of: |summary| summary.cpu.cores };
pub const CPU_PER_GIB: ChartMetric = ChartMetric {
    title: "CPU per GiB",
    unit: Unit::Nanoseconds,
    of: |summary| Some(summary.cpu.seconds_per_gib?.scaled(1e9)),
};
pub const CPU_PER_IO: ChartMetric = ChartMetric {
    title: "CPU per I/O",
    unit: Unit::Nanoseconds,
    of: |summary| summary.cpu.ns_per_io,
};
pub const FILES: ChartMetric = ChartMetric { title: "Files a second", ..IOPS };
pub const CPU_PER_FILE: ChartMetric = ChartMetric { title: "CPU per file", ..CPU_PER_IO };
pub const RUN_TIME: ChartMetric = ChartMetric {
    title: "Time of a run",
    unit: Unit::Nanoseconds,
    of: |summary| Some(summary.run.seconds_per_run?.scaled(1e9)),
};
pub const UNTIL_ON_DISK: ChartMetric = ChartMetric {
    title: "Until on disk",
    unit: Unit::Nanoseconds,
    of: |summary| Some(summary.run.seconds_until_on_disk?.scaled(1e9)),
};
pub const CPU_PER_RUN: ChartMetric = ChartMetric {
    title: "CPU time of a run",
    unit: Unit::Nanoseconds,
    of: |summary| Some(summary.cpu.seconds_per_run?.scaled(1e9)),
};
pub const COMMITS: ChartMetric = ChartMetric {
    title: "Commits a second",
    unit: Unit::Count,
    of: |summary| Some(summary.commit?.per_second),
};
pub const COMMIT_TIME: ChartMetric = ChartMetric {
    title: "Time of a commit",
    unit: Unit::Nanoseconds,
    of: |summary| Some(exactly(summary.commit?.mean_ns)),
};
pub const CPU_PER_COMMIT: ChartMetric = ChartMetric { title: "CPU per commit", ..CPU_PER_IO };
pub const P99: ChartMetric = ChartMetric {
    title: "p99 latency",
    unit: Unit::Nanoseconds,
    of: |summary| Some(summary.felt_latency_ns()?.p99_estimate),
};

impl ChartMetric {
    pub fn axis(self) -> Axis {
        Axis::of(self.unit, self.title)
    }
}

/// The case's name, then those of the metrics that it has.
pub fn tooltip((series, summary): Measured, metrics: &[ChartMetric]) -> Vec<String> {
    let line = |ChartMetric { title, unit, of }: &ChartMetric| {
        Some(format!("{title}: {}", with_interval(of(summary)?, unit.quantity())))
    };
    [series.name.clone()].into_iter().chain(metrics.iter().filter_map(line)).collect()
}

pub fn are_commands(measured: &[Measured]) -> bool {
    measured.iter().all(|(series, _)| series.record.load() == LoadKind::Command)
}

pub fn are_files(measured: &[Measured]) -> bool {
    measured.iter().all(|(series, _)| series.case.load == LoadKind::Files)
}

pub fn are_commits(measured: &[Measured]) -> bool {
    measured.iter().all(|(_, summary)| summary.commit.is_some())
}

pub fn intervals_note(measured: &[Measured]) -> &'static str {
    if measured.iter().any(|(_, summary)| summary.trials > 1) {
        "Thin lines are 95% intervals; one with no end mark runs off the chart."
    } else {
        "A single trial gives no intervals."
    }
}
