//! What a SCSI device says about a command that failed, in words.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sense {
    key: u8,
    code: (u8, u8),
    /// A medium error may name the sector at fault.
    pub lba: Option<u64>,
}

/// This bit is set if the information field holds anything.
const VALID: u8 = 0x80;

const KEYS: [&str; 16] = [
    "No Sense",
    "Recovered Error",
    "Not Ready",
    "Medium Error",
    "Hardware Error",
    "Illegal Request",
    "Unit Attention",
    "Data Protect",
    "Blank Check",
    "Vendor Specific",
    "Copy Aborted",
    "Aborted Command",
    "Reserved",
    "Volume Overflow",
    "Miscompare",
    "Completed",
];

/// The additional sense codes that reads, writes and mode pages meet.
const CODES: [(u8, &str); 19] = [
    (0x03, "write fault"),
    (0x04, "the unit is not ready"),
    (0x08, "communication with the unit failed"),
    (0x0c, "write error"),
    (0x10, "a protection check failed"),
    (0x11, "unrecovered read error"),
    (0x14, "sector not found"),
    (0x20, "unknown command"),
    (0x21, "address out of range"),
    (0x24, "invalid field in the command"),
    (0x25, "no such unit"),
    (0x26, "invalid field in the parameters"),
    (0x27, "write protected"),
    (0x28, "the medium may have changed"),
    (0x29, "power on or reset"),
    (0x2a, "parameters changed"),
    (0x3a, "no medium"),
    (0x44, "internal failure"),
    (0x47, "parity error on the link"),
];

impl Sense {
    /// Takes the fixed and the descriptor format, cut off anywhere.
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let byte = |index: usize| bytes.get(index).copied().unwrap_or(0);
        let number =
            |bytes: &[u8]| bytes.iter().fold(0, |number, &byte| number << 8 | u64::from(byte));
        let (key, code, information) = match bytes.first()? & 0x7f {
            0x70 | 0x71 if bytes[0] & VALID == 0 => (*bytes.get(2)?, (byte(12), byte(13)), None),
            0x70 | 0x71 => (*bytes.get(2)?, (byte(12), byte(13)), bytes.get(3..7)),
            0x72 | 0x73 => (*bytes.get(1)?, (byte(2), byte(3)), information_descriptor(bytes)),
            _ => return None,
        };
        let key = key & 0x0f;
        let lba = if matches!(key, 3 | 4) { information.map(number) } else { None };
        Some(Self { key, code, lba })
    }

    pub fn is_recovered(self) -> bool {
        self.key == 1
    }

    pub fn is_unit_attention(self) -> bool {
        self.key == 6
    }
}

fn information_descriptor(bytes: &[u8]) -> Option<&[u8]> {
    let mut rest = bytes.get(8..)?;
    while *rest.first()? != 0 {
        rest = rest.get(2 + usize::from(*rest.get(1)?)..)?;
    }
    if rest.get(2)? & VALID != 0 { rest.get(4..12) } else { None }
}

impl fmt::Display for Sense {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (code, qualifier) = self.code;
        f.write_str(KEYS[usize::from(self.key)])?;
        if let Some((_, words)) = CODES.iter().find(|(known, _)| *known == code) {
            write!(f, ", {words}")?;
        }
        write!(f, " (sense {:x}/{code:02x}/{qualifier:02x})", self.key)
    }
}

pub fn without_sense(status: u8, host_status: u16) -> String {
    match (host_status, status) {
        (0x01 | 0x04, _) => "the device is gone".to_owned(),
        (0x03, _) => "the command timed out".to_owned(),
        (0x05 | 0x08, _) => "the command was aborted by a reset".to_owned(),
        (0, 0x08 | 0x28) => "the device is busy".to_owned(),
        (0, 0x18) => "another host has reserved the device".to_owned(),
        _ => format!("the command failed with status {status:#x} and host status {host_status:#x}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FIXED: [u8; 18] = [0xf0, 0, 3, 0, 0, 0x12, 0x34, 10, 0, 0, 0, 0, 0x11, 0, 0, 0, 0, 0];
    const DESCRIPTORS: [u8; 24] =
        [0x72, 3, 0x11, 0, 0, 0, 0, 16, 3, 2, 0, 9, 0, 10, 0x80, 0, 0, 0, 0, 1, 0, 0, 0, 5];

    #[test]
    fn both_formats_give_words_and_the_sector() {
        let (fixed, descriptors) =
            (Sense::parse(&FIXED).unwrap(), Sense::parse(&DESCRIPTORS).unwrap());
        assert_eq!(fixed.to_string(), "Medium Error, unrecovered read error (sense 3/11/00)");
        assert_eq!(
            (fixed.lba, descriptors),
            (Some(4660), Sense { lba: Some(0x1_0000_0005), ..fixed })
        );
    }

    #[test]
    fn sense_that_is_cut_off_never_gives_a_wrong_sector() {
        for whole in [&FIXED[..], &DESCRIPTORS] {
            for length in 0..whole.len() {
                let lba = Sense::parse(&whole[..length]).and_then(|sense| sense.lba);
                assert!(lba.is_none() || lba == Sense::parse(whole).unwrap().lba);
            }
        }
    }
}
