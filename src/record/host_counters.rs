//! Raw counters of a host: how much each changed over one trial or one idle window.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::{CallTrace, Caused, LimitUse, Owners, RankCounters, TaskTime, WorkloadCounters, total};

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct IdleWindow {
    /// The time since the invocation began.
    pub start_seconds: f64,
    /// An index into the cluster's hosts, all of which rest at the same time.
    #[serde(default)]
    pub host: usize,
    pub cpu: CpuCounters,
}

/// The I/O of other programs, while iotoll rested.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct IdleDevices {
    pub seconds: f64,
    pub devices: Vec<DeviceCounters>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct HostCounters {
    pub cpu: CpuCounters,
    /// Every device that did anything, whoever asked it to.
    pub devices: Vec<DeviceCounters>,
    /// The counters of each of the case's workloads, in their order.
    pub workloads: Vec<WorkloadCounters>,
    pub spinners: Option<SpinnerCounters>,
    /// The system calls of a load that ran under `--why`.
    pub calls: Option<CallTrace>,
    /// Who caused the I/O, where the whole machine was traced.
    pub owners: Option<Owners>,
    /// Under MPI, the ranks on this host, whose own time and workloads are added up above.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub ranks: Vec<RankCounters>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct CpuCounters {
    /// The time between the two readings, which for a trial includes its deferred work.
    pub seconds: f64,
    pub own: OwnTime,
    /// Every other process and kernel thread that ran.
    pub tasks: Vec<TaskTime>,
    /// The server that `--pid` or `--cgroup` named. Its processes are not among `tasks`.
    pub server: Option<TaskTime>,
    /// What the trace followed back to the load. The `tasks` and `interrupts` here include it.
    pub caused: Option<Caused>,
    /// This is false where a PID namespace or `hidepid` conceals tasks.
    pub all_tasks_visible: bool,
    /// What the root `cpuacct` group counted beyond `own` and `tasks`.
    pub cgroup_surplus_ns: Option<i64>,
    pub interrupts: Option<InterruptTime>,
    /// The kernel's own account of each online CPU, mostly sampled at the tick.
    pub cpus: Vec<CpuTicks>,
    pub interrupt_count: Option<u64>,
    pub context_switches: Option<u64>,
    pub cycles: Option<u64>,
    pub instructions: Option<u64>,
    /// What the whole machine wrote out of the page cache.
    pub written_back_bytes: Option<u64>,
    /// What the whole machine made dirty in the page cache.
    pub dirtied_bytes: Option<u64>,
    /// Windows and trials that ended by flushing the same filesystems have the same number.
    pub flush_scope: Option<u32>,
    /// For how long the kernel's threads stayed busy after the load had settled, if they did.
    pub kernel_busy_seconds: Option<f64>,
}

/// The CPU time of iotoll itself, or of the command that it watched with all its descendants, and
/// what else the kernel charged to it.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct OwnTime {
    /// The user time includes `payload_ns`.
    pub user_ns: u64,
    pub system_ns: u64,
    /// The time spent making and checking test data.
    pub payload_ns: u64,
    /// io_uring's helper threads.
    pub ring: Vec<TaskTime>,
    /// The time of the meter and the progress bar, inside the timed window.
    pub meter_ns: u64,
    /// The time of the meter outside the timed window, reading every task.
    pub scan_ns: u64,
    pub io: Option<TaskIo>,
    /// This is set if some process ended and left no account of its I/O. The value is the most CPU time
    /// that can be missing too.
    pub unaccounted_ns: Option<u64>,
    /// The I/O of the kernel threads that may have served a loop device, for anyone.
    pub loop_workers_io: Option<TaskIo>,
    /// The limits of its control groups that were in use while the clock ran.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub limits: Vec<LimitUse>,
}

/// A task's I/O, as `/proc/PID/io` gives it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct TaskIo {
    /// The bytes that were asked of a block device, and so not found in the page cache.
    pub read_bytes: u64,
    /// The bytes that were written directly, or made dirty in the page cache.
    pub write_bytes: u64,
    /// Dirty data that was deleted before it was written.
    pub cancelled_write_bytes: u64,
    /// The calls that write to any descriptor, pipes and sockets included.
    pub write_calls: u64,
    /// The bytes that those calls wrote.
    pub write_call_bytes: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct InterruptTime {
    /// `tracepoints`, or `irq-accounting` where the kernel times interrupts itself.
    pub source: String,
    pub total_ns: u64,
    /// The part that the scheduler has not already charged to some task.
    pub outside_tasks_ns: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct CpuTicks {
    pub cpu: u32,
    pub user_ns: u64,
    pub system_ns: u64,
    pub irq_ns: u64,
    pub softirq_ns: u64,
    /// Idle time includes waiting for I/O.
    pub idle_ns: u64,
    pub steal_ns: u64,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct DeviceCounters {
    /// The kernel's name, or for NFS the mount point.
    pub name: String,
    /// `disk`, `partition`, `loop`, `stacked` (device-mapper and md), `tape` or `nfs`.
    pub kind: String,
    pub read_ios: u64,
    pub read_merges: u64,
    pub read_bytes: u64,
    pub write_ios: u64,
    pub write_merges: u64,
    pub write_bytes: u64,
    pub trim_ios: u64,
    pub trim_bytes: u64,
    /// The flushes of the drive's write cache. Linux counts them from 5.5 on.
    pub flush_ios: Option<u64>,
    /// The part of `flush_ios` that came after the clock had stopped, if any did.
    pub closing_flush_ios: Option<u64>,
    /// The sum of the reads' times in flight.
    pub read_ns: Option<u64>,
    /// The sum of the writes' times in flight.
    pub write_ns: Option<u64>,
    /// Time with at least one request in flight.
    pub busy_ns: Option<u64>,
    /// The sum of every request's time in flight.
    pub queue_ns: Option<u64>,
}

/// What idle-priority spinners, one on each CPU, got of the machine.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SpinnerCounters {
    /// The time that they were there to run, summed over the CPUs.
    pub offered_ns: u64,
    pub kept_ns: u64,
}

impl CpuCounters {
    /// After this long, iotoll stops waiting for the kernel's threads.
    pub const LONGEST_KERNEL_WAIT: Duration = Duration::from_secs(10);
}

impl CpuTicks {
    pub fn busy_ns(&self) -> u64 {
        total([self.user_ns, self.system_ns, self.irq_ns, self.softirq_ns])
    }
}

impl OwnTime {
    /// Returns the sum, with the ring threads and the payload.
    pub fn whole_ns(&self) -> u64 {
        let ring = self.ring.iter().map(|thread| thread.cpu_ns);
        total(ring.chain([self.user_ns, self.system_ns]))
    }

    pub fn add(&mut self, other: &Self) {
        self.user_ns = self.user_ns.saturating_add(other.user_ns);
        self.system_ns = self.system_ns.saturating_add(other.system_ns);
        self.payload_ns = self.payload_ns.saturating_add(other.payload_ns);
        self.ring.extend_from_slice(&other.ring);
        self.meter_ns = self.meter_ns.saturating_add(other.meter_ns);
        self.scan_ns = self.scan_ns.saturating_add(other.scan_ns);
        let sum = |both: [Option<TaskIo>; 2]| both.into_iter().flatten().reduce(TaskIo::plus);
        self.io = sum([self.io, other.io]);
        self.loop_workers_io = sum([self.loop_workers_io, other.loop_workers_io]);
        // Hosts with the same limit each have their own, so their amounts do not add up.
        for used in &other.limits {
            match self.limits.iter_mut().find(|known| known.limit == used.limit) {
                Some(known) => known.amount = known.amount.max(used.amount),
                None => self.limits.push(used.clone()),
            }
        }
    }
}

impl TaskIo {
    pub fn plus(self, other: Self) -> Self {
        self.combined(other, u64::saturating_add)
    }

    pub fn since(self, earlier: Self) -> Self {
        self.combined(earlier, u64::saturating_sub)
    }

    fn combined(self, other: Self, how: fn(u64, u64) -> u64) -> Self {
        Self {
            read_bytes: how(self.read_bytes, other.read_bytes),
            write_bytes: how(self.write_bytes, other.write_bytes),
            cancelled_write_bytes: how(self.cancelled_write_bytes, other.cancelled_write_bytes),
            write_calls: how(self.write_calls, other.write_calls),
            write_call_bytes: how(self.write_call_bytes, other.write_call_bytes),
        }
    }
}

impl DeviceCounters {
    pub fn ios(&self) -> u64 {
        self.read_ios.saturating_add(self.write_ios)
    }

    pub fn bytes(&self) -> u64 {
        self.read_bytes.saturating_add(self.write_bytes)
    }
}
