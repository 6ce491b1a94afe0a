//! Adds up what one load caused.

use std::collections::BTreeMap;

use super::devices::Devices;
use super::layout::{Account, Counter, Sums};
use super::names::{Announced, Names};
use crate::record::{Caused, TaskTime};
use crate::sys::sysfs;

/// A program's time is also given for this many of its processes.
const MAX_PIDS: usize = 32;

#[derive(Default)]
pub struct LoadSums {
    /// Each program or kernel thread that worked for the load, by its name.
    tasks: BTreeMap<(String, bool), TaskTime>,
    caused: Caused,
    /// The time of these processes is known from their own clocks.
    counted_apart: Vec<u32>,
    /// Whether the load's clock has stopped.
    pub is_settling: bool,
}

impl LoadSums {
    pub fn new(counted_apart: Vec<u32>) -> Self {
        Self { counted_apart, ..Self::default() }
    }

    pub fn add(&mut self, sums: &Sums, names: &Names, devices: &Devices) {
        for (key, sum) in sums.iter().filter(|(key, _)| key.owner == Account::Load) {
            let ns = sum[Counter::CpuNs] as u64;
            match key.through {
                Account::Nobody => self.caused.interrupts_ns += ns,
                Account::Process(_) if ns > 0 => {
                    let task = names.get(key.through);
                    if let Some(task) =
                        task.filter(|task| !self.counted_apart.contains(&task.number))
                    {
                        self.add_time(task, ns);
                    }
                }
                // The devices beneath a stacked one only repeat its requests.
                Account::Device(number) if devices.holders(number).is_empty() => {
                    let Some(device) = devices.known.get(&number) else { continue };
                    let io = sum.io(device.forces_writes);
                    self.caused.io.add(&io);
                    self.caused.closing_flushes += if self.is_settling { io.flushes } else { 0.0 };
                }
                _ => {}
            }
        }
    }

    fn add_time(&mut self, task: &Announced, ns: u64) {
        let (name, kernel) = (name_of(task), task.is_kernel_thread());
        let blank = TaskTime { name: name.clone(), kernel, ..TaskTime::default() };
        let time = self.tasks.entry((name, kernel)).or_insert(blank);
        time.cpu_ns += ns;
        if !kernel && (time.ns_by_pid.len() < MAX_PIDS || time.ns_by_pid.contains_key(&task.number))
        {
            *time.ns_by_pid.entry(task.number).or_default() += ns;
        }
    }

    pub fn finish(self, follows_fuse: bool) -> Caused {
        Caused { tasks: self.tasks.into_values().collect(), follows_fuse, ..self.caused }
    }
}

/// Only `/proc` adds to a worker's name the queue that it serves.
fn name_of(task: &Announced) -> String {
    let path = format!("/proc/{}/comm", task.number);
    let full = task.is_kernel_thread().then(|| sysfs::text(path)).flatten();
    full.unwrap_or_else(|| task.text.to_string())
}
