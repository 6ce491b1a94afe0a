//! The test device's contents: sparse, in memory, and as faulty as asked.

use std::collections::HashMap;
use std::ops::Range;

use super::{Fault, Request};

const SECTOR_BYTES: u64 = 512;
const CHUNK_BYTES: u64 = 4096;

#[derive(Default)]
pub struct Store {
    /// By inode, then by offset over `CHUNK_BYTES`.
    files: HashMap<u64, HashMap<u64, Vec<u8>>>,
    faults: Vec<Fault>,
}

impl Store {
    pub fn inject(&mut self, fault: Fault) {
        self.faults.push(fault);
    }

    pub fn errno_for(&self, request: &Request) -> Option<i32> {
        self.faults.iter().find_map(|fault| match fault {
            Fault::Error { op, range, errno } if request.is(*op, range) => Some(*errno),
            _ => None,
        })
    }

    /// How much of a read or write of `length` bytes is done.
    pub fn granted(&self, length: u64) -> u64 {
        self.faults.iter().fold(length, |length, fault| match fault {
            Fault::Short { most_bytes } => length.min(*most_bytes),
            _ => length,
        })
    }

    pub fn read(&self, inode: u64, range: Range<u64>) -> Vec<u8> {
        let mut data = vec![0; (range.end - range.start) as usize];
        for (offset, within) in self.pieces(&range) {
            let Some(address) = self.place_to_read(self.swapped(offset)) else { continue };
            if let Some(chunk) =
                self.files.get(&inode).and_then(|file| file.get(&(address / CHUNK_BYTES)))
            {
                data[within.clone()]
                    .copy_from_slice(&chunk[(address % CHUNK_BYTES) as usize..][..within.len()]);
            }
        }
        for fault in &self.faults {
            match fault {
                Fault::CorruptByte(offset) if range.contains(offset) => {
                    data[(offset - range.start) as usize] ^= 0xff
                }
                _ => {}
            }
        }
        data
    }

    pub fn write(&mut self, inode: u64, request: &Request, data: &[u8]) {
        let mut dropped = Vec::new();
        for fault in &mut self.faults {
            match fault {
                Fault::DropWrites { range, kept: 0 } => dropped.push(range.clone()),
                Fault::DropWrites { range, kept } if request.touches(range) => *kept -= 1,
                _ => {}
            }
        }
        for (offset, within) in self.pieces(&request.range()) {
            if !dropped.iter().any(|range| range.contains(&offset))
                && let Some(address) = self.place_to_write(offset)
            {
                let file = self.files.entry(inode).or_default();
                let chunk = file
                    .entry(address / CHUNK_BYTES)
                    .or_insert_with(|| vec![0; CHUNK_BYTES as usize]);
                chunk[(address % CHUNK_BYTES) as usize..][..within.len()]
                    .copy_from_slice(&data[within]);
            }
        }
    }

    pub fn zero(&mut self, inode: u64, range: Range<u64>) {
        self.files.entry(inode).or_default().retain(|index, chunk| {
            let within =
                |offset: u64| offset.saturating_sub(index * CHUNK_BYTES).min(CHUNK_BYTES) as usize;
            let part = within(range.start)..within(range.end);
            chunk[part.clone()].fill(0);
            part.len() < chunk.len()
        });
    }

    /// Cuts a range wherever a chunk ends or a fault could begin: each piece's offset, and its place in the range.
    fn pieces(&self, range: &Range<u64>) -> impl Iterator<Item = (u64, Range<usize>)> + use<> {
        let step = if self.faults.is_empty() { CHUNK_BYTES } else { SECTOR_BYTES };
        let Range { start, end } = *range;
        (start / step..end.div_ceil(step)).map(move |index| {
            let (from, to) = (start.max(index * step), end.min((index + 1) * step));
            (from, (from - start) as usize..(to - start) as usize)
        })
    }

    fn swapped(&self, offset: u64) -> u64 {
        self.faults.iter().fold(offset, |offset, fault| match *fault {
            Fault::Swap { first, second, length } if (first..first + length).contains(&offset) => {
                offset - first + second
            }
            Fault::Swap { first, second, length }
                if (second..second + length).contains(&offset) =>
            {
                offset - second + first
            }
            _ => offset,
        })
    }

    fn place_to_read(&self, offset: u64) -> Option<u64> {
        self.faults.iter().try_fold(offset, |offset, fault| match fault {
            Fault::WrapAt(size_bytes) => Some(offset % size_bytes),
            Fault::Counterfeit(fake) => Some(
                fake.place_to_read(offset / SECTOR_BYTES)? * SECTOR_BYTES + offset % SECTOR_BYTES,
            ),
            _ => Some(offset),
        })
    }

    /// Once a counterfeit's cache has taken the sector in, it goes where it would be read from.
    fn place_to_write(&mut self, offset: u64) -> Option<u64> {
        for fault in &mut self.faults {
            if let Fault::Counterfeit(fake) = fault {
                fake.place_to_write(offset / SECTOR_BYTES)?;
            }
        }
        self.place_to_read(offset)
    }
}
