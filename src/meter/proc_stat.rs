//! `/proc/stat`: the kernel's account of each CPU, which is mostly sampled at the tick.
//! It is parsed here because the usual crate forgets which CPU each line belongs to.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::source::{Source, advance, before_and_after};
use crate::record::{CpuCounters, CpuTicks, InterruptTime, TaskTime, total};
use crate::sys::{cpu, sysfs};

#[derive(Default)]
struct Snapshot {
    /// The key is the number of the CPU. An offline CPU has no line.
    cpus: BTreeMap<u32, CpuTicks>,
    /// The time of all CPUs in interrupts. The kernel rounds this sum once, not for each CPU.
    interrupt_ns: Option<u64>,
    interrupt_count: Option<u64>,
    context_switches: Option<u64>,
}

pub fn ns_of_ticks(ticks: u64) -> u64 {
    ticks.saturating_mul(1_000_000_000 / rustix::param::clock_ticks_per_second())
}

fn read(root: &Path) -> Option<Snapshot> {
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

/// Returns the numbers of the CPUs, or of those that we may use if `/proc` does not say.
pub fn online_cpus() -> Vec<usize> {
    let cpus = read(Path::new("/")).unwrap_or_default().cpus;
    if cpus.is_empty() {
        cpu::allowed_cpus()
    } else {
        cpus.into_keys().map(|cpu| cpu as usize).collect()
    }
}

/// Whether the kernel has `IRQ_TIME_ACCOUNTING` at work. The tick cannot interrupt a hard
/// interrupt, so without it that column stays next to empty.
pub fn times_interrupts(root: &Path) -> bool {
    let cpus = read(root).unwrap_or_default().cpus;
    let sum = |column: fn(&CpuTicks) -> u64| total(cpus.values().map(column));
    sum(|cpu| cpu.irq_ns) > sum(|cpu| cpu.system_ns) / 1000
}

pub fn source(root: PathBuf) -> Box<dyn Source> {
    let times_interrupts = times_interrupts(&root);
    before_and_after(
        move || read(&root),
        move |before, after, cpu| save(&before, &after, times_interrupts, cpu),
    )
}

/// Covers the CPUs that were online both times.
fn save(before: &Snapshot, after: &Snapshot, times_interrupts: bool, cpu: &mut CpuCounters) {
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
        |count: fn(&Snapshot) -> Option<u64>| Some(advance(count(before)?, count(after)?));
    cpu.cpus = after.cpus.values().filter_map(change).collect();
    cpu.interrupt_count = counted(|snapshot| snapshot.interrupt_count);
    cpu.context_switches = counted(|snapshot| snapshot.context_switches);
    let interrupt_ns = after.interrupt_ns.zip(before.interrupt_ns).filter(|_| times_interrupts);
    cpu.interrupts = interrupt_ns
        .map(|(after, before)| accounted_interrupts(after.saturating_sub(before), &cpu.tasks));
}

/// Such a kernel charges no interrupt to a task, but `ksoftirqd` stands in both accounts.
fn accounted_interrupts(total_ns: u64, tasks: &[TaskTime]) -> InterruptTime {
    let deferred = tasks.iter().filter(|task| task.kernel && task.name.starts_with("ksoftirqd/"));
    let outside_tasks_ns = total_ns.saturating_sub(total(deferred.map(|task| task.cpu_ns)));
    InterruptTime { source: "irq-accounting".to_owned(), total_ns, outside_tasks_ns }
}
