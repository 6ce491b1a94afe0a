//! The one table that says what each figure of a case is.

use schemars::JsonSchema;
use serde::Serialize;

use super::{Estimate, LoadKind, Summary};
use crate::plan::{MetricKind, format};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    /// A small number without a unit, such as a number of cores.
    Plain,
    Count,
    Bytes,
    BytesPerSecond,
    Nanoseconds,
    Seconds,
    Share,
    Factor,
}

/// The direction in which a figure improves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Better {
    Higher,
    Lower,
}

struct Definition {
    key: &'static str,
    path: &'static str,
    title: &'static str,
    unit: Unit,
    better: Better,
    read: fn(&Summary) -> Option<Estimate>,
}

macro_rules! metrics {
    ($($name:ident: $key:literal, $path:literal, $title:literal,
        $unit:ident, $better:ident, |$summary:ident| $value:expr;)*) => {
        /// A figure of a case.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
        #[serde(rename_all = "snake_case")]
        pub enum Metric { $($name),* }

        impl Metric {
            pub const ALL: &[Self] = &[$(Self::$name),*];

            fn definition(self) -> Definition {
                match self {
                    $(Self::$name => Definition {
                        key: $key,
                        path: $path,
                        title: $title,
                        unit: Unit::$unit,
                        better: Better::$better,
                        read: |$summary| Some(Estimate::from($value)),
                    }),*
                }
            }
        }
    };
}

metrics! {
    BytesPerSecond: "bytes_per_second", "bytes_per_second", "rate",
        BytesPerSecond, Higher, |s| s.overall.known_bytes_per_second()?;
    Iops: "iops", "iops", "IOPS", Count, Higher, |s| s.overall.known_iops()?;
    Bytes: "bytes", "bytes", "bytes moved",
        Bytes, Higher, |s| s.overall.known_bytes_per_second().and(Some(s.overall.bytes as f64))?;
    Ios: "ios", "ios", "requests",
        Count, Higher, |s| s.overall.known_iops().and(Some(s.overall.ios as f64))?;
    Commits: "commits_per_second", "commit.per_second", "commits/s",
        Count, Higher, |s| s.commit?.per_second;
    CommitMeanNs: "commit_mean_ns", "commit.mean_ns", "a commit",
        Nanoseconds, Lower, |s| s.commit?.mean_ns;

    LatencyMeanNs: "latency_mean_ns", "latency_ns.mean", "mean",
        Nanoseconds, Lower, |s| s.overall.latency_ns?.mean;
    LatencyP50Ns: "latency_p50_ns", "latency_ns.p50", "median",
        Nanoseconds, Lower, |s| s.overall.latency_ns?.p50_estimate;
    LatencyP90Ns: "latency_p90_ns", "latency_ns.p90", "p90",
        Nanoseconds, Lower, |s| s.overall.latency_ns?.p90;
    LatencyP99Ns: "latency_p99_ns", "latency_ns.p99", "p99",
        Nanoseconds, Lower, |s| s.overall.latency_ns?.p99_estimate;
    LatencyP999Ns: "latency_p999_ns", "latency_ns.p999", "p99.9",
        Nanoseconds, Lower, |s| s.overall.latency_ns?.p999;
    LatencyMaxNs: "latency_max_ns", "latency_ns.max", "max",
        Nanoseconds, Lower, |s| s.overall.latency_ns?.max;
    P99FromDueNs: "p99_from_due_ns", "latency_from_due_ns.p99", "p99 from due",
        Nanoseconds, Lower, |s| s.latency_from_due_ns?.p99_estimate;
    FlushP99Ns: "flush_p99_ns", "flush.latency_ns.p99", "flush p99",
        Nanoseconds, Lower, |s| s.streams.flush.as_ref()?.latency_ns?.p99_estimate;
    LongestStallNs: "longest_stall_ns", "longest_stall_ns", "longest stall",
        Nanoseconds, Lower, |s| s.longest_stall_ns? as f64;

    Cores: "cores", "cpu.cores", "cores", Plain, Lower, |s| s.cpu.cores?;
    CpuNsPerIo: "cpu_ns_per_io", "cpu.ns_per_io", "CPU per I/O",
        Nanoseconds, Lower, |s| s.cpu.ns_per_io?;
    CpuSecondsPerGib: "cpu_seconds_per_gib", "cpu.seconds_per_gib", "CPU per GiB",
        Seconds, Lower, |s| s.cpu.seconds_per_gib?;
    OwnCores: "own_cores", "cpu.own_cores", "own cores", Plain, Lower, |s| s.cpu.own_cores;
    UserSeconds: "user_seconds", "cpu.user_seconds", "user time",
        Seconds, Lower, |s| s.cpu.user_seconds;
    SystemSeconds: "system_seconds", "cpu.system_seconds", "system time",
        Seconds, Lower, |s| s.cpu.system_seconds;
    IdleShare: "idle_share", "cpu.idle_share", "idle", Share, Higher, |s| s.cpu.idle_share?;
    InterruptShare: "interrupt_share", "cpu.interrupt_share", "in interrupts",
        Share, Lower, |s| s.cpu.interrupt_share?;
    StealShare: "steal_share", "cpu.steal_share", "stolen", Share, Lower, |s| s.cpu.steal_share?;
    PayloadCores: "payload_cores", "cpu.payload_cores", "payload cores",
        Plain, Lower, |s| s.cpu.payload_cores;
    MeterCores: "meter_cores", "cpu.meter_cores", "meter cores",
        Plain, Lower, |s| s.cpu.meter_cores;
    InterruptsPerIo: "interrupts_per_io", "cpu.interrupts_per_io", "interrupts per I/O",
        Count, Lower, |s| s.cpu.interrupts_per_io?;
    SwitchesPerIo: "context_switches_per_io", "cpu.context_switches_per_io", "switches per I/O",
        Count, Lower, |s| s.cpu.context_switches_per_io?;
    CyclesPerIo: "cycles_per_io", "cpu.cycles_per_io", "cycles per I/O",
        Count, Lower, |s| s.cpu.cycles_per_io?;
    InstructionsPerIo: "instructions_per_io", "cpu.instructions_per_io", "instructions per I/O",
        Count, Lower, |s| s.cpu.instructions_per_io?;
    Headroom: "kept_share", "headroom.kept_share", "kept",
        Share, Higher, |s| s.headroom.as_ref()?.kept_share;

    WriteAmplification: "write_amplification", "write_amplification", "write amp.",
        Factor, Lower, |s| s.write_amplification?;
    DepthReached: "depth_reached", "depth_reached", "depth", Plain, Higher, |s| s.depth_reached?;
    MeasuredSeconds: "wall_seconds", "wall_seconds", "wall time",
        Seconds, Lower, |s| s.wall_seconds;

    WallSeconds: "seconds_per_run", "seconds_per_run", "time",
        Seconds, Lower, |s| s.run.seconds_per_run?;
    UntilOnDisk: "seconds_until_on_disk", "seconds_until_on_disk", "until on disk",
        Seconds, Lower, |s| s.run.seconds_until_on_disk?;
    CpuSeconds: "cpu_seconds_per_run", "cpu.seconds_per_run", "CPU time",
        Seconds, Lower, |s| s.cpu.seconds_per_run?;
    ReadBytes: "read_bytes_per_run", "read_bytes_per_run", "read",
        Bytes, Lower, |s| s.run.read_bytes_per_run?;
    WrittenBytes: "written_bytes_per_run", "written_bytes_per_run", "written",
        Bytes, Lower, |s| s.run.written_bytes_per_run?;
    Flushes: "flushes_per_run", "flushes_per_run", "flushes",
        Count, Lower, |s| s.run.flushes_per_run?;
}

impl Metric {
    /// The name of the figure's column in CSV.
    pub fn key(self) -> &'static str {
        self.definition().key
    }

    /// The keys that lead from a case's `summary` to the figure, joined by dots.
    pub fn path(self) -> &'static str {
        self.definition().path
    }

    pub fn title(self, load: LoadKind) -> &'static str {
        match (self, load) {
            (Self::Iops, LoadKind::Files) => "files/s",
            (Self::CpuNsPerIo, LoadKind::Files) => "CPU per file",
            _ => self.definition().title,
        }
    }

    pub fn unit(self) -> Unit {
        self.definition().unit
    }

    pub fn better(self) -> Better {
        self.definition().better
    }

    /// Reads the figure. One that has no interval comes without ends.
    pub fn of(self, summary: &Summary) -> Option<Estimate> {
        (self.definition().read)(summary)
    }

    /// The word of `--metrics` that chooses this figure, if any does.
    pub fn kind(self) -> Option<MetricKind> {
        use Metric::*;
        match self {
            WallSeconds | BytesPerSecond | Iops | Commits => Some(MetricKind::Rate),
            CpuSeconds | CpuNsPerIo | CpuSecondsPerGib | Cores => Some(MetricKind::Cpu),
            LatencyP99Ns | FlushP99Ns => Some(MetricKind::P99),
            Flushes => Some(MetricKind::Flushes),
            WrittenBytes => Some(MetricKind::Written),
            _ => None,
        }
    }

    pub fn is_cpu(self) -> bool {
        self.kind() == Some(MetricKind::Cpu)
    }

    /// The share by which the figure is worse at this ratio. It is negative if the figure is better.
    pub fn loss(self, ratio: f64) -> f64 {
        if self.better() == Better::Higher { 1.0 - ratio } else { ratio - 1.0 }
    }

    /// The least and the most loss that the ratio's interval allows.
    pub fn losses(self, ratio: Estimate) -> Option<(f64, f64)> {
        let (a, b) = (self.loss(ratio.low?), self.loss(ratio.high?));
        Some((a.min(b), a.max(b)))
    }
}

impl Unit {
    pub fn quantity(self) -> format::Quantity {
        match self {
            Self::Plain => format::PLAIN,
            Self::Count => format::COUNT,
            Self::Bytes => format::BYTES,
            Self::BytesPerSecond => format::BYTES_PER_SECOND,
            Self::Nanoseconds => format::NANOSECONDS,
            Self::Seconds => format::SECONDS,
            Self::Share => format::SHARE,
            Self::Factor => format::FACTOR,
        }
    }

    pub fn show(self, value: f64) -> String {
        match self {
            Self::Count if value < 100.0 && value.fract() == 0.0 => value.to_string(),
            // A mean of several runs is seldom a whole size, and its last bytes mean nothing.
            Self::Bytes => format::size(((value / 1024.0).round() * 1024.0) as u64),
            Self::Seconds => format::seconds(value),
            Self::Share => format::percent(value),
            _ => self.quantity().show(value),
        }
    }
}

impl From<f64> for Estimate {
    fn from(mean: f64) -> Self {
        Self { mean, low: None, high: None }
    }
}

impl LoadKind {
    /// The figures of this kind of load, in the order of a table's columns. A case may lack some.
    pub fn metrics(self) -> &'static [Metric] {
        use Metric::*;
        match self {
            Self::Block | Self::Attached | Self::Machine => &[
                Commits,
                CommitMeanNs,
                BytesPerSecond,
                Iops,
                LatencyP50Ns,
                LatencyP99Ns,
                P99FromDueNs,
                FlushP99Ns,
                Cores,
                CpuNsPerIo,
                WriteAmplification,
                Headroom,
            ],
            Self::Files => {
                &[Iops, LatencyP50Ns, LatencyP99Ns, CpuNsPerIo, BytesPerSecond, WriteAmplification]
            }
            Self::Command => {
                &[WallSeconds, UntilOnDisk, CpuSeconds, ReadBytes, WrittenBytes, Flushes]
            }
        }
    }

    /// The figures that comparisons, gates and `diff` judge: the speed first, then the CPU.
    pub fn judged_metrics(self) -> &'static [Metric] {
        use Metric::*;
        match self {
            Self::Block => &[BytesPerSecond, CpuSecondsPerGib, LatencyP99Ns, FlushP99Ns],
            Self::Files => &[Iops, CpuNsPerIo, LatencyP99Ns],
            Self::Command => &[WallSeconds, CpuSeconds, Flushes, WrittenBytes],
            Self::Attached | Self::Machine => &[BytesPerSecond, CpuSecondsPerGib],
        }
    }
}
