//! Finds the disks that are one SCSI logical unit or NVMe namespace, reached by several paths.

use crate::target::device::Device;

#[derive(Clone, Debug)]
struct DiskId {
    /// The kernel chooses this among a WWN, NGUID, EUI and UUID, or failing those takes a vendor's
    /// text.
    wwid: String,
    serial: Option<String>,
    sectors: Option<String>,
}

pub fn other_paths(disk: &Device) -> Vec<Device> {
    let Some(own) = DiskId::of(disk) else { return Vec::new() };
    let disks = Device::all_in("/sys/block").into_iter();
    let is_same = |other: &Device| DiskId::of(other).is_some_and(|id| id.matches(&own));
    // A SAN host has thousands of disks, so the rest is read only where the id is the same.
    let candidates = disks.filter(|other| other != disk && wwid(other).as_ref() == Some(&own.wwid));
    candidates.filter(is_same).collect()
}

fn wwid(disk: &Device) -> Option<String> {
    disk.text("wwid").or_else(|| disk.text("device/wwid"))
}

impl DiskId {
    fn of(disk: &Device) -> Option<Self> {
        let wwid = wwid(disk)?;
        // Native NVMe multipath hides its paths, and one node stands for them all.
        let is_hidden = disk.text("hidden").is_some_and(|flag| flag == "1");
        // USB has one path, and many enclosures of one make report the same id.
        let is_usb = disk.drivers().iter().any(|driver| driver == "usb-storage" || driver == "uas");
        if is_hidden || is_usb {
            return None;
        }
        let serial = disk.text("device/serial").or_else(|| disk.text("device/vpd_pg80"));
        Some(Self { wwid, serial, sectors: disk.text("size") })
    }

    fn matches(&self, other: &Self) -> bool {
        if self.wwid != other.wwid || is_placeholder(&self.wwid) {
            return false;
        }
        // Some firmware gives every drive one id, but each its own serial number.
        if self.serial.is_some() && other.serial.is_some() && self.serial != other.serial {
            return false;
        }
        // After a LUN has grown, a path keeps the old size until it is rescanned. So the size
        // counts only where the id is text that nobody promises to be unique.
        !self.wwid.starts_with("t10.") || self.sectors == other.sectors
    }
}

/// Whether the vendor never filled the id in. The first digit of a WWN only gives its format.
fn is_placeholder(wwid: &str) -> bool {
    let (scheme, id) = wwid.split_once('.').unwrap_or(("", wwid));
    let digits = || id.trim().chars().skip(usize::from(scheme == "naa")).filter(|c| *c != '-');
    digits().all(|digit| digit == '0') || digits().all(|digit| digit == 'f')
}

#[cfg(test)]
mod tests {
    use super::*;

    fn id(wwid: &str, serial: &str, sectors: u64) -> DiskId {
        let serial = (!serial.is_empty()).then(|| serial.to_owned());
        DiskId { wwid: wwid.to_owned(), serial, sectors: Some(sectors.to_string()) }
    }

    #[test]
    fn an_id_that_was_never_filled_in_matches_nothing() {
        for wwid in [
            "naa.",
            "t10.    ",
            "naa.5000000000000000",
            "eui.0000000000000000",
            "eui.ffffffffffffffff",
            "uuid.00000000-0000-0000-0000-000000000000",
        ] {
            assert!(!id(wwid, "", 8).matches(&id(wwid, "", 8)), "{wwid}");
        }
    }

    #[test]
    fn a_shared_id_is_one_disk_unless_the_serial_numbers_differ() {
        let wwid = "naa.600a098038303053453f463045727a4b";
        assert!(id(wwid, "A", 8).matches(&id(wwid, "A", 8)));
        assert!(id(wwid, "A", 8).matches(&id(wwid, "", 8)));
        assert!(!id(wwid, "A", 8).matches(&id(wwid, "B", 8)));
        assert!(!id(wwid, "A", 8).matches(&id("naa.5000c500a1b2c3d4", "A", 8)));
    }

    #[test]
    fn the_size_tells_disks_apart_only_when_their_id_is_a_vendors_text() {
        let (wwn, text) = ("naa.5000c500a1b2c3d4", "t10.ATA     Generic SSD");
        assert!(id(wwn, "", 8).matches(&id(wwn, "", 16)));
        assert!(id(text, "", 8).matches(&id(text, "", 8)));
        assert!(!id(text, "", 8).matches(&id(text, "", 16)));
    }
}
