//! Adds up what each owner on the machine caused.

use std::collections::HashMap;

use super::cgroups::Cgroups;
use super::devices::Devices;
use super::layout::{Account, Counter, Sums};
use super::names::{Announced, Names};
use super::paths::Mounts;
use crate::record::{DeviceCounters, Grouping, OwnedIo, OwnerCounters, OwnerName, Owners};

pub struct MachineSums {
    grouping: Grouping,
    cgroups: Cgroups,
    owners: Owners,
    /// What loop devices passed on to each device. It was counted at the loop devices.
    passed_on: HashMap<String, OwnedIo>,
}

impl MachineSums {
    pub fn new(grouping: Grouping) -> Self {
        Self {
            grouping,
            cgroups: Cgroups::default(),
            owners: Owners::default(),
            passed_on: [].into(),
        }
    }

    /// Names a process's cgroup while that is still there.
    pub fn note(&mut self, process: &Announced) {
        if self.grouping == Grouping::Cgroup {
            self.cgroups.look_up(process.cgroup);
        }
    }

    pub fn add(&mut self, sums: &Sums, names: &mut Names, devices: &Devices) {
        let is_storage = |through| matches!(through, Account::Device(_) | Account::Daemon(_));
        sums.keys().filter(|key| is_storage(key.through)).for_each(|key| names.note_io(key.owner));

        let mut rows = HashMap::<Account, OwnerCounters>::new();
        for (key, sum) in sums {
            let device = match key.through {
                Account::Device(number) => devices.counted(number),
                _ => None,
            };
            let io = device.map(|device| (device.name.clone(), sum.io(device.forces_writes)));
            if let Account::Device(_) = key.owner {
                io.into_iter()
                    .for_each(|(name, io)| self.passed_on.entry(name).or_default().add(&io));
            } else if key.owner == Account::Nobody
                || names.get(key.owner).is_some_and(|one| one.does_io)
            {
                let row = rows.entry(key.owner).or_default();
                row.cpu_ns += if is_storage(key.through) { 0 } else { sum[Counter::CpuNs] as u64 };
                let io = io.filter(|(_, io)| *io != OwnedIo::default());
                io.into_iter().for_each(|(name, io)| row.devices.entry(name).or_default().add(&io));
            }
        }
        let mut mounts = Mounts::default();
        let mut named = Vec::new();
        for (account, row) in rows {
            let owner = names.get(account).and_then(|known| self.name(account, known, &mut mounts));
            // Under `--by file`, what a process does on no file is no storage work.
            let cpu_ns = if owner.is_some() || account == Account::Nobody { row.cpu_ns } else { 0 };
            named.push(OwnerCounters { owner, cpu_ns, ..row });
        }
        self.owners.add_rows(named);
    }

    fn name(
        &mut self,
        account: Account,
        known: &Announced,
        mounts: &mut Mounts,
    ) -> Option<OwnerName> {
        match (self.grouping, account) {
            (Grouping::Process, Account::Process(_)) => Some(OwnerName {
                name: known.text.to_string(),
                process_id: Some(known.number),
                ..OwnerName::default()
            }),
            (Grouping::Cgroup, Account::Process(_)) => self.cgroups.name_of(known),
            (Grouping::File, Account::File(_)) => Some(mounts.name_of(known)),
            _ => None,
        }
    }

    /// `counters` are those of all devices, over the same time.
    pub fn finish(&mut self, counters: &[DeviceCounters], devices: &Devices) -> Owners {
        let (mut owners, passed_on) =
            (std::mem::take(&mut self.owners), std::mem::take(&mut self.passed_on));
        let is_counted = |device: &&DeviceCounters| match &devices.named[..] {
            [] => ["disk", "loop"].contains(&device.kind.as_str()),
            named => named.contains(&device.name),
        };
        for device in counters.iter().filter(is_counted) {
            let repeated = passed_on.get(&device.name).copied().unwrap_or_default();
            let total = OwnedIo {
                read_bytes: device.read_bytes.saturating_sub(repeated.read_bytes),
                written_bytes: device.write_bytes.saturating_sub(repeated.written_bytes),
                flushes: (device.flush_ios.unwrap_or(0) as f64 - repeated.flushes).max(0.0),
                ..OwnedIo::default()
            };
            owners.totals.insert(device.name.clone(), total);
        }
        owners
    }
}
