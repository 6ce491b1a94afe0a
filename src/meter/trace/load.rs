//! Adds up what one load caused.

use std::collections::BTreeMap;

use super::devices::Devices;
use super::layout::{Account, Counter, Sums};
use super::names::{Announced, Names};
use super::programs::Programs;
use crate::record::{Caused, TaskTime};

/// A program's time is also given for this many of its processes.
const MAX_PIDS: usize = 32;
/// A daemon has other clients if they take more than this share of the time that the load takes.
const MAX_OTHERS_SHARE: f64 = 0.1;

#[derive(Default)]
pub struct LoadSums {
    /// Each program or kernel thread that worked for the load, by its name.
    tasks: BTreeMap<(String, bool), TaskTime>,
    caused: Caused,
    /// The time that each FUSE daemon took over the load's requests, and over others'.
    ns_by_daemon: BTreeMap<u32, [f64; 2]>,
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
        for (key, sum) in sums {
            if let Account::Daemon(process) = key.through
                && let Some(daemon) = names.get(Account::Process(process))
            {
                let times = self.ns_by_daemon.entry(daemon.number).or_default();
                times[usize::from(key.owner != Account::Load)] += sum[Counter::CpuNs];
            }
        }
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
        // This is how `/proc` names a worker, but for its number.
        let prefix = if task.number == 0 { "kworker/-" } else { "" };
        let (name, kernel) = (format!("{prefix}{}", task.text), task.is_kernel_thread());
        let blank = TaskTime { name: name.clone(), kernel, ..TaskTime::default() };
        let time = self.tasks.entry((name, kernel)).or_insert(blank);
        time.cpu_ns += ns;
        if !kernel && (time.ns_by_pid.len() < MAX_PIDS || time.ns_by_pid.contains_key(&task.number))
        {
            *time.ns_by_pid.entry(task.number).or_default() += ns;
        }
    }

    pub fn finish(self, programs: &Programs) -> Caused {
        let is_shared = |[own_ns, others_ns]: [f64; 2]| others_ns > MAX_OTHERS_SHARE * own_ns;
        let shared = self.ns_by_daemon.into_iter().filter(|(_, times)| is_shared(*times));
        Caused {
            tasks: self.tasks.into_values().collect(),
            shared_pids: shared.map(|(pid, _)| pid).collect(),
            follows_fuse: programs.has("fuse_request_end"),
            follows_sockets: programs.has("sock_recv_length"),
            ..self.caused
        }
    }
}
