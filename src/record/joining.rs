//! Joins trials. A day of `watch`'s intervals then takes no more room than some minutes do.

use std::cmp::Reverse;
use std::mem::take;

use itertools::Itertools;

use super::{
    CallTrace, Case, Caused, CpuCounters, CpuTicks, DeviceCounters, HostCounters, InterruptTime,
    LimitUse, OwnTime, OwnerName, Owners, TaskTime, Trial, total,
};

/// A case keeps this many intervals at most, and once it has had them all, half as many at least.
const MAX_INTERVALS: u32 = 256;
/// A joined interval names this many programs.
const MAX_PROGRAMS: usize = 200;
/// A program keeps the time of this many processes.
const MAX_PIDS: usize = 32;

impl Case {
    /// Files the next interval, whose `round` counts from 1. All that are kept span equally many
    /// rounds, apart from the last, and each has the number of its first.
    pub fn add_interval(&mut self, interval: Trial) {
        let span = interval.round.div_ceil(MAX_INTERVALS).next_power_of_two();
        let place = |trial: &Trial| trial.round.saturating_sub(1) / span;
        self.trials.push(interval);
        self.trials.dedup_by(|later, earlier| {
            // An interval that was cut short counts, but may be too brief to give a rate.
            let belongs = later.cut_short || place(later) == place(earlier);
            if belongs {
                earlier.extend(take(later));
            }
            belongs
        });
    }
}

impl Trial {
    /// Adds more runs of the same command.
    pub fn add_runs(&mut self, more: Self) {
        self.batch = [self.runs(), more.runs()].concat();
        self.exit_status = self.exit_status.or(more.exit_status);
        self.suspended |= more.suspended;
        self.writeback_seconds =
            self.writeback_seconds.zip(more.writeback_seconds).map(|(a, b)| a + b);
        self.extend(more);
    }

    /// Adds the interval that followed this one.
    pub fn extend(&mut self, next: Self) {
        self.wall_seconds += next.wall_seconds;
        self.ios = total([self.ios, next.ios]);
        self.bytes = total([self.bytes, next.bytes]);
        for (host, more) in self.hosts.iter_mut().zip(next.hosts) {
            *host = take(host).plus(more);
        }
    }
}

/// Counters that add up over time. Each sum names every field, so that none can be forgotten.
trait Plus {
    fn plus(self, next: Self) -> Self;
}

impl Plus for u64 {
    fn plus(self, next: Self) -> Self {
        self.saturating_add(next)
    }
}

/// What is unknown for a part of the time is unknown for the whole.
impl<T: Plus> Plus for Option<T> {
    fn plus(self, next: Self) -> Self {
        Some(self?.plus(next?))
    }
}

/// Adds counts that are absent where there was nothing to count.
fn either<T: Plus>(first: Option<T>, next: Option<T>) -> Option<T> {
    first.into_iter().chain(next).reduce(T::plus)
}

/// Adds each of `next` to the item that `is_same`, or else to the list.
fn merged<T: Plus + Default>(
    mut all: Vec<T>,
    next: Vec<T>,
    is_same: impl Fn(&T, &T) -> bool,
) -> Vec<T> {
    for item in next {
        match all.iter_mut().find(|known| is_same(known, &item)) {
            Some(known) => *known = take(known).plus(item),
            None => all.push(item),
        }
    }
    all
}

/// The least busy programs are joined, as there is no end to the names that come and go.
fn merged_tasks(first: Vec<TaskTime>, next: Vec<TaskTime>) -> Vec<TaskTime> {
    let is_same = |a: &TaskTime, b: &TaskTime| a.kernel == b.kernel && a.name == b.name;
    let (mut kept, mut programs): (Vec<_>, Vec<_>) =
        merged(first, next, is_same).into_iter().partition(|task| task.kernel);
    programs.sort_by_key(|task| Reverse(task.cpu_ns));
    let rest = programs.split_off(programs.len().min(MAX_PROGRAMS)).into_iter();
    let rest = rest.map(|task| TaskTime { name: OwnerName::OTHERS.to_owned(), ..task });
    kept.extend(programs);
    merged(kept, rest.collect(), is_same)
}

impl Plus for CallTrace {
    fn plus(mut self, next: Self) -> Self {
        self.add(&next);
        self
    }
}

impl Plus for HostCounters {
    /// An interval has no workloads, spinners or ranks.
    fn plus(self, next: Self) -> Self {
        Self {
            cpu: self.cpu.plus(next.cpu),
            devices: merged(self.devices, next.devices, |a, b| a.name == b.name),
            calls: either(self.calls, next.calls),
            owners: self.owners.plus(next.owners),
            ..self
        }
    }
}

impl Plus for CpuCounters {
    fn plus(self, next: Self) -> Self {
        let surplus_ns = self.cgroup_surplus_ns.zip(next.cgroup_surplus_ns);
        Self {
            seconds: self.seconds + next.seconds,
            own: self.own.plus(next.own),
            tasks: merged_tasks(self.tasks, next.tasks),
            server: either(self.server, next.server),
            caused: self.caused.plus(next.caused),
            all_tasks_visible: self.all_tasks_visible && next.all_tasks_visible,
            cgroup_surplus_ns: surplus_ns.map(|(first, next)| first.saturating_add(next)),
            interrupts: self.interrupts.plus(next.interrupts),
            cpus: merged(self.cpus, next.cpus, |a, b| a.cpu == b.cpu),
            interrupt_count: self.interrupt_count.plus(next.interrupt_count),
            context_switches: self.context_switches.plus(next.context_switches),
            cycles: self.cycles.plus(next.cycles),
            instructions: self.instructions.plus(next.instructions),
            written_back_bytes: self.written_back_bytes.plus(next.written_back_bytes),
            dirtied_bytes: self.dirtied_bytes.plus(next.dirtied_bytes),
            flush_scope: self.flush_scope,
            kernel_busy_seconds: next.kernel_busy_seconds,
        }
    }
}

impl Plus for OwnTime {
    fn plus(self, next: Self) -> Self {
        let workers_io = self.loop_workers_io.zip(next.loop_workers_io);
        Self {
            user_ns: self.user_ns.plus(next.user_ns),
            system_ns: self.system_ns.plus(next.system_ns),
            payload_ns: self.payload_ns.plus(next.payload_ns),
            ring: merged_tasks(self.ring, next.ring),
            meter_ns: self.meter_ns.plus(next.meter_ns),
            scan_ns: self.scan_ns.plus(next.scan_ns),
            io: self.io.zip(next.io).map(|(first, next)| first.plus(next)),
            unaccounted_ns: either(self.unaccounted_ns, next.unaccounted_ns),
            loop_workers_io: workers_io.map(|(first, next)| first.plus(next)),
            limits: merged(self.limits, next.limits, |a, b| a.limit == b.limit),
        }
    }
}

impl Plus for LimitUse {
    fn plus(self, next: Self) -> Self {
        Self { limit: self.limit, amount: self.amount.plus(next.amount) }
    }
}

impl Plus for TaskTime {
    fn plus(self, next: Self) -> Self {
        let by_pid = self.ns_by_pid.into_iter().chain(next.ns_by_pid).into_grouping_map().sum();
        let busiest = by_pid.into_iter().sorted_by_key(|&(pid, ns)| (Reverse(ns), pid));
        Self {
            name: self.name,
            kernel: self.kernel,
            cpu_ns: self.cpu_ns.plus(next.cpu_ns),
            ns_by_pid: busiest.take(MAX_PIDS).collect(),
        }
    }
}

impl Plus for Caused {
    fn plus(mut self, next: Self) -> Self {
        self.io.add(&next.io);
        Self {
            tasks: merged_tasks(self.tasks, next.tasks),
            interrupts_ns: self.interrupts_ns.plus(next.interrupts_ns),
            io: self.io,
            closing_flushes: self.closing_flushes + next.closing_flushes,
            shared_pids: self.shared_pids.into_iter().chain(next.shared_pids).unique().collect(),
            follows_fuse: self.follows_fuse && next.follows_fuse,
            follows_sockets: self.follows_sockets && next.follows_sockets,
        }
    }
}

impl Plus for Owners {
    fn plus(mut self, next: Self) -> Self {
        let Self { rows, totals, lost_events } = next;
        self.add_rows(rows);
        totals.into_iter().for_each(|(name, io)| self.totals.entry(name).or_default().add(&io));
        Self { lost_events: self.lost_events.plus(lost_events), ..self }
    }
}

impl Plus for InterruptTime {
    fn plus(self, next: Self) -> Self {
        Self {
            source: self.source,
            total_ns: self.total_ns.plus(next.total_ns),
            outside_tasks_ns: self.outside_tasks_ns.plus(next.outside_tasks_ns),
        }
    }
}

impl Plus for CpuTicks {
    fn plus(self, next: Self) -> Self {
        Self {
            cpu: self.cpu,
            user_ns: self.user_ns.plus(next.user_ns),
            system_ns: self.system_ns.plus(next.system_ns),
            irq_ns: self.irq_ns.plus(next.irq_ns),
            softirq_ns: self.softirq_ns.plus(next.softirq_ns),
            idle_ns: self.idle_ns.plus(next.idle_ns),
            steal_ns: self.steal_ns.plus(next.steal_ns),
        }
    }
}

impl Plus for DeviceCounters {
    fn plus(self, next: Self) -> Self {
        Self {
            name: self.name,
            kind: self.kind,
            read_ios: self.read_ios.plus(next.read_ios),
            read_merges: self.read_merges.plus(next.read_merges),
            read_bytes: self.read_bytes.plus(next.read_bytes),
            write_ios: self.write_ios.plus(next.write_ios),
            write_merges: self.write_merges.plus(next.write_merges),
            write_bytes: self.write_bytes.plus(next.write_bytes),
            trim_ios: self.trim_ios.plus(next.trim_ios),
            trim_bytes: self.trim_bytes.plus(next.trim_bytes),
            flush_ios: self.flush_ios.plus(next.flush_ios),
            closing_flush_ios: either(self.closing_flush_ios, next.closing_flush_ios),
            read_ns: self.read_ns.plus(next.read_ns),
            write_ns: self.write_ns.plus(next.write_ns),
            busy_ns: self.busy_ns.plus(next.busy_ns),
            queue_ns: self.queue_ns.plus(next.queue_ns),
        }
    }
}

#[cfg(test)]
mod tests;
