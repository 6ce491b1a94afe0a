//! Adds up a load's system calls and waits, and notes what was written beside them.

use std::collections::{BTreeMap, HashSet};

use itertools::Itertools;

use super::call_programs::{Gain, Measure};
use super::devices::Devices;
use super::layout::{Account, Counter, DeviceNumber, Sums};
use super::names::Names;
use crate::record::{CallCounters, CallTrace, Histogram, Moment, OwnerName, WaitCounters, Writer};

pub struct CallSums {
    trace: CallTrace,
    /// The kernel's clocks at the end of the last period.
    clocks_ns: [u64; 3],
    /// The disks that the load has used.
    devices: HashSet<DeviceNumber>,
}

impl CallSums {
    pub fn new(clocks_ns: [u64; 3]) -> Self {
        Self { trace: CallTrace::default(), clocks_ns, devices: HashSet::new() }
    }

    /// Returns the trace so far, and goes on from its end.
    pub fn take(&mut self) -> CallTrace {
        std::mem::take(&mut self.trace)
    }

    pub fn add(
        &mut self,
        (gains, clocks_ns): (Vec<Gain>, [u64; 3]),
        sums: &Sums,
        names: &Names,
        devices: &Devices,
    ) {
        let wall_ns = clocks_ns[0] - self.clocks_ns[0];
        let [on_cpu_ns, active_ns] =
            [1, 2].map(|at| clocks_ns[at].saturating_sub(self.clocks_ns[at]).min(wall_ns));
        self.clocks_ns = clocks_ns;
        let by_call = gains.into_iter().into_group_map_by(|gain| gain.call).into_iter();
        let calls = Vec::from_iter(by_call.map(|(name, gains)| counters(name, gains, names)));
        let latency = |call: &CallCounters| {
            Some((call.name.clone(), [call.latency.quantile_ns(0.5)? as u64, call.latency.max_ns]))
        };
        let moment = Moment {
            seconds: wall_ns as f64 / 1e9,
            median_and_max_ns: calls.iter().filter_map(latency).collect(),
            writers: self.writers(sums, names, devices),
        };
        self.trace.add(&CallTrace {
            calls,
            on_cpu_ns,
            storage_wait_ns: active_ns.saturating_sub(on_cpu_ns),
            other_wait_ns: wall_ns - active_ns.max(on_cpu_ns),
            moments: vec![moment],
            ..CallTrace::default()
        });
    }

    fn writers(&mut self, sums: &Sums, names: &Names, devices: &Devices) -> Vec<Writer> {
        let on_disks = sums.iter().filter_map(|(key, sum)| match key.through {
            Account::Device(number) if !devices.known.get(&number)?.is_stacked => {
                Some((key.owner, devices.with_disk(number).last()?, sum))
            }
            _ => None,
        });
        let own = on_disks.clone().filter(|(owner, ..)| *owner == Account::Load);
        self.devices.extend(own.map(|(_, disk, _)| disk));
        let mut by_name = BTreeMap::<_, f64>::new();
        for (owner, _, sum) in on_disks.filter(|(_, disk, _)| self.devices.contains(disk)) {
            let name = names.get(owner).map(|known| known.text.to_string());
            if name.is_some() || owner == Account::Load {
                *by_name.entry(name).or_default() += sum[Counter::WrittenBytes];
            }
        }
        let writers = by_name.into_iter().map(|(name, bytes)| Writer { name, bytes: bytes as u64 });
        let writers = writers.filter(|writer| writer.bytes > 0);
        writers.k_largest_by_key(Moment::MAX_WRITERS, |writer| writer.bytes).collect()
    }
}

fn counters(name: &str, gains: Vec<Gain>, names: &Names) -> CallCounters {
    let mut call = CallCounters { name: name.to_owned(), ..CallCounters::default() };
    for Gain { measure, count, amount, largest, .. } in gains {
        match measure {
            Measure::Latency { middle_ns } => {
                (call.count, call.ns) = (call.count + count, call.ns + amount);
                let lower_ns = Histogram::lower_ns_of(Histogram::bucket_of(middle_ns));
                call.latency.buckets.push((lower_ns, count));
                call.latency.max_ns = call.latency.max_ns.max(largest);
            }
            Measure::Size { up_to_bytes } => {
                call.bytes += amount;
                call.count_by_size.insert(up_to_bytes, count);
            }
            Measure::Wait { kind, cause, from_ns } => {
                let neighbour = names.get(cause).map(|known| OwnerName {
                    process_id: Some(known.number),
                    ..OwnerName::only(&known.text)
                });
                let (is_own, ns_by_latency) = (cause == Account::Load, [(from_ns, amount)].into());
                call.add_wait(&WaitCounters { kind, is_own, neighbour, ns_by_latency });
            }
        }
    }
    call.latency.buckets.sort_unstable();
    call.latency.sum_ns = call.ns;
    call
}
