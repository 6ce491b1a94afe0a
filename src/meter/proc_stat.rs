//! `/proc/stat`: the kernel's account of each CPU, which is mostly sampled at the tick.
//! It is parsed here because the usual crate forgets which CPU each line belongs to.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::source::{Source, advance};
use crate::record::{CpuTicks, HostCounters, InterruptTime, TaskTime, total};
use crate::sys::sysfs;

#[derive(Default)]
pub struct Snapshot {
    /// By CPU number. An offline CPU has no line.
    cpus: BTreeMap<u32, CpuTicks>,
    /// In hard and soft interrupts on all CPUs. The kernel rounds this sum once, not for each CPU.
    interrupt_ns: Option<u64>,
    interrupt_count: Option<u64>,
    context_switches: Option<u64>,
}

pub struct ProcStat {
    root: PathBuf,
    times_interrupts: bool,
    before: Option<Snapshot>,
}

pub fn ns_of_ticks(ticks: u64) -> u64 {
    ticks.saturating_mul(1_000_000_000 / rustix::param::clock_ticks_per_second())
}

pub fn read(root: &Path) -> Option<Snapshot> {
    let mut snapshot = Snapshot::default();
    for line in sysfs::text(root.join("proc/stat"))?.lines() {
        let mut words = line.split_ascii_whitespace();
        let key = words.next().unwrap_or_default();
        let mut numbers = words.map_while(|word| word.parse::<u64>().ok());
        match (key, key.strip_prefix("cpu").and_then(|number| number.parse().ok())) {
            ("cpu", _) => snapshot.interrupt_ns = Some(ns_of_ticks(total(numbers.skip(5).take(2)))),
            ("intr", _) => snapshot.interrupt_count = numbers.next(),
            ("ctxt", _) => snapshot.context_switches = numbers.next(),
            (_, Some(cpu)) => {
                let [user, nice, system, idle, iowait, irq_ns, softirq_ns, steal_ns] =
                    std::array::from_fn(|_| ns_of_ticks(numbers.next().unwrap_or(0)));
                let (user_ns, idle_ns) = (user.saturating_add(nice), idle.saturating_add(iowait));
                let ticks = CpuTicks {
                    cpu,
                    user_ns,
                    system_ns: system,
                    irq_ns,
                    softirq_ns,
                    idle_ns,
                    steal_ns,
                };
                snapshot.cpus.insert(cpu, ticks);
            }
            _ => {}
        }
    }
    Some(snapshot)
}

impl Snapshot {
    pub fn online(&self) -> Vec<usize> {
        self.cpus.keys().map(|&cpu| cpu as usize).collect()
    }

    /// Whether the kernel has `IRQ_TIME_ACCOUNTING` at work. The tick cannot interrupt a hard
    /// interrupt, so without it that column stays next to empty.
    pub fn times_interrupts(&self) -> bool {
        let sum = |column: fn(&CpuTicks) -> u64| {
            self.cpus.values().map(|cpu| column(cpu) as f64).sum::<f64>()
        };
        sum(|cpu| cpu.irq_ns) > sum(|cpu| cpu.system_ns) / 1000.0
    }
}

impl ProcStat {
    pub fn under(root: &Path) -> Self {
        let times_interrupts = read(root).is_some_and(|stat| stat.times_interrupts());
        Self { root: root.to_owned(), times_interrupts, before: None }
    }
}

impl Source for ProcStat {
    fn start(&mut self) {
        self.before = read(&self.root);
    }

    /// Covers the CPUs that were online both times.
    fn finish(&mut self, HostCounters { cpu, .. }: &mut HostCounters) {
        let (Some(before), Some(after)) = (&self.before, read(&self.root)) else { return };
        let change = |after: &CpuTicks| {
            let before = before.cpus.get(&after.cpu)?;
            // These never wrap, but idle time can step backwards.
            let moved = |column: fn(&CpuTicks) -> u64| column(after).saturating_sub(column(before));
            Some(CpuTicks {
                cpu: after.cpu,
                user_ns: moved(|cpu| cpu.user_ns),
                system_ns: moved(|cpu| cpu.system_ns),
                irq_ns: moved(|cpu| cpu.irq_ns),
                softirq_ns: moved(|cpu| cpu.softirq_ns),
                idle_ns: moved(|cpu| cpu.idle_ns),
                steal_ns: moved(|cpu| cpu.steal_ns),
            })
        };
        let counted =
            |count: fn(&Snapshot) -> Option<u64>| Some(advance(count(before)?, count(&after)?));
        cpu.cpus = after.cpus.values().filter_map(change).collect();
        cpu.interrupt_count = counted(|snapshot| snapshot.interrupt_count);
        cpu.context_switches = counted(|snapshot| snapshot.context_switches);
        let interrupt_ns =
            after.interrupt_ns.zip(before.interrupt_ns).filter(|_| self.times_interrupts);
        cpu.interrupts = interrupt_ns
            .map(|(after, before)| accounted_interrupts(after.saturating_sub(before), &cpu.tasks));
    }
}

/// Such a kernel charges no interrupt to a task, but `ksoftirqd` stands in both accounts.
fn accounted_interrupts(total_ns: u64, tasks: &[TaskTime]) -> InterruptTime {
    let deferred = tasks.iter().filter(|task| task.kernel && task.name.starts_with("ksoftirqd/"));
    let outside_tasks_ns = total_ns.saturating_sub(total(deferred.map(|task| task.cpu_ns)));
    InterruptTime { source: "irq-accounting".to_owned(), total_ns, outside_tasks_ns }
}
