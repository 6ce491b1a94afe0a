//! Stamps sectors so that they say what they are, and names what is wrong with one that is not
//! what it should be.

use std::ops::Range;

use super::payload::{self, Density, SECTOR_BYTES};
use super::run_id::{Run, RunsSeen};
use crate::failure::{Failure, FaultKind, Kind};
use crate::plan::format::plural;
use crate::runner::block::splitmix64;

/// Clear of the places where `payload` must leave zeros.
const HEADER: Range<usize> = 64..64 + 8 * HEADER_WORDS;
const HEADER_WORDS: usize = 7;
const MAGIC: u64 = u64::from_le_bytes(*b"iotoll\x00\x02");
/// Version 0.1.0 wrote a shorter header, which names no run.
const FIRST_HEADER_WORDS: usize = 4;
const FIRST_MAGIC: u64 = u64::from_le_bytes(*b"iotoll\x00\x01");
const EARLIER_RUN: &str =
    "it holds the data of an earlier run with the same seed, so the write was lost or never made";
const PIECE_BYTES: usize = 4096;

type Sector = [u8; SECTOR_BYTES];

/// A sector's content follows from its stamp and its position.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamp {
    pub seed: u64,
    pub run: Run,
    /// How many times this run has written the sector.
    pub generation: u16,
    pub density: Density,
}

/// What a sector should hold. An earlier run's data has a run and a generation, and may have a
/// seed, that only the sector itself can tell.
#[derive(Clone, Copy, Debug)]
pub struct Expected<'a> {
    pub name: &'a str,
    pub seed: Option<u64>,
    pub run_id: Option<u64>,
    pub generation: Option<u16>,
    pub density: Density,
}

impl Stamp {
    /// `buffer` holds whole sectors.
    pub fn fill(self, buffer: &mut [u8], position: u64) {
        let key = splitmix64(splitmix64(self.seed) ^ u64::from(self.generation));
        payload::fill_for_stamps(buffer, position, key, self.density);
        let (sectors, _) = buffer.as_chunks_mut::<SECTOR_BYTES>();
        for (sector, position) in sectors.iter_mut().zip(positions(position)) {
            self.write_header(&mut sector[HEADER], position);
        }
    }

    #[inline]
    fn write_header(self, header: &mut [u8], position: u64) {
        let details = u64::from(self.generation) << 16 | u64::from(self.density.0);
        let Run { id, overwrites: (start, end) } = self.run;
        let run = id ^ start.rotate_left(17) ^ end.rotate_left(41);
        let check = splitmix64(self.seed ^ position.rotate_left(23) ^ details ^ run) << 32;
        let magic = if id == 0 { FIRST_MAGIC } else { MAGIC };
        let words =
            [magic, position, self.seed, check | details, id, start, end].map(u64::to_le_bytes);
        if id == 0 {
            let words = words[..FIRST_HEADER_WORDS].as_flattened();
            header[..words.len()].copy_from_slice(words);
        } else {
            header.copy_from_slice(words.as_flattened());
        }
    }

    /// Returns what a sector's header says, and whether that header is intact.
    fn read(sector: &[u8]) -> (Self, u64, bool) {
        let words = sector[HEADER].as_chunks().0;
        let [magic, position, seed, details, id, start, end] =
            std::array::from_fn(|index| u64::from_le_bytes(words[index]));
        let run = if magic == FIRST_MAGIC {
            Run::default()
        } else {
            Run { id, overwrites: (start, end) }
        };
        let (generation, density) = ((details >> 16) as u16, Density(details as u16));
        let stamp = Self { seed, run, generation, density };
        let mut made = [0; 8 * HEADER_WORDS];
        made.copy_from_slice(&sector[HEADER]);
        stamp.write_header(&mut made, position);
        (stamp, position, made == sector[HEADER])
    }

    fn sector(self, position: u64) -> Sector {
        let mut sector = [0; SECTOR_BYTES];
        self.fill(&mut sector, position);
        sector
    }
}

fn positions(first: u64) -> impl Iterator<Item = u64> {
    (first..).step_by(SECTOR_BYTES)
}

impl Expected<'_> {
    /// `data` holds whole sectors, read from `position` of the volume.
    pub fn check(self, data: &[u8], position: u64, runs: &mut RunsSeen) -> Result<(), Failure> {
        let mut made = [0; PIECE_BYTES];
        for (piece, start) in data.chunks(PIECE_BYTES).zip((position..).step_by(PIECE_BYTES)) {
            let made = &mut made[..piece.len()];
            let stamp = self.applied_to(Stamp::read(piece).0);
            stamp.fill(made, start);
            if piece == made {
                self.check_run(stamp.run, start, runs)?;
                self.check_run(stamp.run, start + (piece.len() - SECTOR_BYTES) as u64, runs)?;
                continue;
            }
            // Sectors that were last written apart may differ in stamp, and still all be right.
            let mut headers = data.chunks(SECTOR_BYTES).map(Stamp::read);
            let intact = headers.find_map(|(stamp, _, intact)| intact.then_some(stamp));
            for (sector, position) in piece.as_chunks().0.iter().zip(positions(start)) {
                if let Some((kind, offset, what)) = self.diagnose(sector, position, intact) {
                    let is_unmarked = self.run_id.is_none() && intact.is_none();
                    return Err(mismatch(kind, offset, &what, self.name, is_unmarked));
                }
                self.check_run(Stamp::read(sector).0.run, position, runs)?;
            }
        }
        Ok(())
    }

    /// Given a seed, a later check expects the data of the last run that used it.
    #[inline]
    fn check_run(self, run: Run, position: u64, runs: &mut RunsSeen) -> Result<(), Failure> {
        if self.seed.is_none() || self.run_id.is_some() {
            return Ok(());
        }
        if runs.is_stale(run, position) {
            return Err(of_an_earlier_run(position, self.name));
        }
        runs.note(run, position);
        Ok(())
    }

    /// `stamp`, with whatever is known for certain put right.
    fn applied_to(self, stamp: Stamp) -> Stamp {
        Stamp {
            seed: self.seed.unwrap_or(stamp.seed),
            run: Run { id: self.run_id.unwrap_or(stamp.run.id), ..stamp.run },
            generation: self.generation.unwrap_or(stamp.generation),
            ..stamp
        }
    }

    /// Returns the kind of mismatch, its offset, and a few words on it.
    fn diagnose(
        self,
        sector: &Sector,
        position: u64,
        neighbour: Option<Stamp>,
    ) -> Option<(FaultKind, u64, String)> {
        let (found, meant_for, intact) = Stamp::read(sector);
        let wanted = self.applied_to(found);
        let stale = |what: String| Some((FaultKind::Stale, position, what));
        let corrupt = |offset, what: String| Some((FaultKind::Corrupt, offset, what));
        if intact && found.seed != wanted.seed {
            return stale(format!("it holds an earlier run's data, with seed {}", found.seed));
        } else if intact && found.run != wanted.run {
            return stale(EARLIER_RUN.to_owned());
        } else if intact && meant_for != position {
            let what = format!("it holds the data meant for offset {meant_for}");
            return Some((FaultKind::Misplaced, position, what));
        } else if intact && found.generation != wanted.generation {
            return stale(format!(
                "it holds write {} of this sector, not write {}",
                found.generation, wanted.generation
            ));
        } else if sector == &[0; SECTOR_BYTES] {
            return stale("it holds only zeros, so the write was lost or never made".to_owned());
        }

        // A damaged header may lie about any field, so take whichever reading explains the most.
        let usual = Stamp { density: self.density, ..wanted };
        let readings = [Some(wanted), Some(usual), neighbour.map(|stamp| self.applied_to(stamp))];
        let differences = |stamp: Stamp| -> Vec<usize> {
            let made = stamp.sector(position);
            (0..SECTOR_BYTES).filter(|&index| made[index] != sector[index]).collect()
        };
        let wrong = readings.into_iter().flatten().map(differences).min_by_key(Vec::len)?;
        let first = position + *wrong.first()? as u64;
        if intact || wrong.len() <= SECTOR_BYTES / 2 {
            let bytes = plural(wrong.len() as u64, "byte");
            corrupt(first, format!("{bytes} of the sector at {position} changed"))
        } else if self.generation == Some(1) {
            stale("it holds none of this run's data, so the write was lost".to_owned())
        } else if self.run_id.is_none() {
            corrupt(position, "it was overwritten, or never written with --verify".to_owned())
        } else {
            corrupt(position, "it holds none of this run's data".to_owned())
        }
    }
}

pub fn of_an_earlier_run(offset: u64, name: &str) -> Failure {
    mismatch(FaultKind::Stale, offset, EARLIER_RUN, name, false)
}

/// `is_unmarked` means that nothing shows that iotoll ever wrote here.
fn mismatch(fault: FaultKind, offset: u64, what: &str, name: &str, is_unmarked: bool) -> Failure {
    let kind = fault.word();
    let cause = format!("verification failed: {kind} data at offset {offset} of {name}: {what}");
    let cure = if is_unmarked {
        "only what --op write --verify wrote can be checked; if this was, do not trust this storage"
    } else {
        "unless something else wrote there, do not trust this storage with data"
    };
    Failure { fault, offset_bytes: Some(offset), ..Failure::new(Kind::Io, cause, cure) }
}

#[cfg(test)]
mod tests {
    use super::*;

    const RUN: Run = Run { id: 5, overwrites: (0, 1 << 20) };
    const STAMP: Stamp = Stamp { seed: 9, run: RUN, generation: 2, density: Density::FULL };
    const KNOWN: Expected = Expected {
        name: "x",
        seed: Some(9),
        run_id: Some(5),
        generation: Some(2),
        density: Density::FULL,
    };
    const UNKNOWN: Expected = Expected { seed: None, run_id: None, generation: None, ..KNOWN };

    fn made(stamp: Stamp, position: u64) -> Vec<u8> {
        let mut data = vec![0; 2048];
        stamp.fill(&mut data, position);
        data
    }

    fn fault(expected: Expected, data: &[u8], position: u64) -> Option<(String, u64)> {
        let fault = expected.check(data, position, &mut RunsSeen::default()).err()?;
        Some((fault.fault.word(), fault.offset_bytes?))
    }

    #[test]
    fn any_flipped_bit_is_found_at_its_own_byte() {
        for (density, position) in [(Density::FULL, 0), (Density(1000), 8192)] {
            let data = made(Stamp { density, ..STAMP }, position);
            assert_eq!(fault(UNKNOWN, &data, position), None);
            for (index, expected) in (0..1024).flat_map(|index| [(index, KNOWN), (index, UNKNOWN)])
            {
                let mut data = data.clone();
                data[index] ^= 0x10;
                assert_eq!(
                    fault(expected, &data, position),
                    Some(("corrupt".to_owned(), position + index as u64))
                );
            }
        }
    }

    #[test]
    fn data_of_another_place_write_or_run_is_named_as_such() {
        for (data, kind) in [
            (made(STAMP, 0), "misplaced"),
            (made(Stamp { generation: 1, ..STAMP }, 4096), "stale"),
            (made(Stamp { seed: 8, ..STAMP }, 4096), "stale"),
            (made(Stamp { run: Run { id: 4, ..RUN }, ..STAMP }, 4096), "stale"),
            (made(Stamp { run: Run::default(), ..STAMP }, 4096), "stale"),
            (vec![0; 2048], "stale"),
            (vec![0xaa; 2048], "corrupt"),
        ] {
            assert_eq!(fault(KNOWN, &data, 4096), Some((kind.to_owned(), 4096)));
        }
    }

    #[test]
    fn an_earlier_runs_sectors_may_differ_in_generation() {
        let mut data = made(STAMP, 0);
        Stamp { generation: 7, ..STAMP }.fill(&mut data[512..1024], 512);
        assert_eq!(fault(UNKNOWN, &data, 0), None);
        assert_eq!(fault(KNOWN, &data, 0), Some(("stale".to_owned(), 512)));
    }
}
