//! What sysfs says of the block devices that the trace knows by number.

use std::collections::HashMap;
use std::path::Path;

use super::layout::DeviceNumber;
use crate::sys::sysfs;

#[derive(Clone, Debug, Default)]
pub struct Device {
    pub name: String,
    /// The disk that a partition is on. Any other device is its own.
    pub disk: Option<DeviceNumber>,
    /// The devices of device-mapper and md that lie directly on it.
    pub holders: Vec<DeviceNumber>,
    /// Whether it lies on other block devices in that way.
    pub is_stacked: bool,
    /// Whether it can force a write to its medium without a flush.
    pub forces_writes: bool,
}

#[derive(Default)]
pub struct Devices {
    pub known: HashMap<DeviceNumber, Device>,
    /// The names of the devices whose I/O is asked for. If there are none, it is that of all disks
    /// and loop devices.
    pub named: Vec<String>,
}

impl Devices {
    /// Reads afresh, as numbers are used again. A device that has gone keeps its last description.
    pub fn look_up(&mut self, number: DeviceNumber) {
        let link = format!("/sys/dev/block/{}:{}", number.major(), number.minor());
        let Ok(folder) = Path::new(&link).canonicalize() else { return };
        let is_partition = folder.join("partition").exists();
        let disk_folder = folder.parent().filter(|_| is_partition).unwrap_or(&folder);
        let holders = sysfs::entries(folder.join("holders"));
        let device = Device {
            name: sysfs::name(&folder),
            disk: number_in(disk_folder).filter(|_| is_partition),
            holders: holders.iter().filter_map(|holder| number_in(holder)).collect(),
            is_stacked: !sysfs::entries(folder.join("slaves")).is_empty(),
            forces_writes: sysfs::number(disk_folder.join("queue/fua")) == Some(1),
        };
        device.disk.into_iter().for_each(|disk| self.look_up(disk));
        self.known.insert(number, device);
    }

    /// Returns the device, and its disk if it is a partition. The kernel counts its I/O for both.
    pub fn with_disk(&self, number: DeviceNumber) -> impl Iterator<Item = DeviceNumber> {
        [number].into_iter().chain(self.known.get(&number).and_then(|device| device.disk))
    }

    pub fn is_counted(&self, number: DeviceNumber) -> bool {
        self.known.get(&number).is_some_and(|device| match &self.named[..] {
            [] => device.disk.is_none() && !device.is_stacked,
            named => named.contains(&device.name),
        })
    }

    /// Returns the counted device that a request to this one is counted for.
    pub fn counted(&self, number: DeviceNumber) -> Option<&Device> {
        self.known.get(&self.with_disk(number).find(|number| self.is_counted(*number))?)
    }

    /// Returns the devices that this one is a holder of.
    pub fn beneath(&self, number: DeviceNumber) -> impl Iterator<Item = DeviceNumber> {
        self.known.iter().filter(move |(_, one)| one.holders.contains(&number)).map(|(one, _)| *one)
    }

    pub fn holders(&self, number: DeviceNumber) -> &[DeviceNumber] {
        self.known.get(&number).map_or(&[], |device| &device.holders)
    }
}

fn number_in(folder: &Path) -> Option<DeviceNumber> {
    let text = sysfs::text(folder.join("dev"))?;
    let (major, minor) = text.split_once(':')?;
    Some(DeviceNumber::new(major.parse().ok()?, minor.parse().ok()?))
}
