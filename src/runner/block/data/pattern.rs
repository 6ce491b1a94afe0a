//! Test data that is a fixed pattern.

use super::payload::{self, Density, SECTOR_BYTES};
use crate::failure::{Failure, FaultKind, Kind};
use crate::plan::{BufferPattern, Data, Op, Workload};

const PIECE_BYTES: usize = 4096;

pub struct PatternData {
    /// The head has whole repeats of the pattern, enough to be worth a call to copy.
    head: Box<[u8]>,
    offset_at: Option<usize>,
    has_headers: bool,
    /// The pattern starts over at each multiple of this, or else with each buffer.
    block_bytes: Option<u64>,
    /// In compressible data, the pattern replaces only the zeros.
    density: Option<Density>,
    /// Whether blocks should hold it that this run has not written.
    pub is_everywhere: bool,
}

impl PatternData {
    pub fn new(
        BufferPattern { bytes, offset_at, has_headers }: &BufferPattern,
        data: Data,
    ) -> Self {
        let repeats = if offset_at.is_some() { 1 } else { PIECE_BYTES.div_ceil(bytes.len()) };
        let density = matches!(data, Data::Compressible { .. }).then(|| data.into());
        Self {
            head: bytes.repeat(repeats).into(),
            offset_at: *offset_at,
            has_headers: *has_headers,
            block_bytes: None,
            density,
            is_everywhere: false,
        }
    }

    pub fn of(workload: &Workload) -> Option<Self> {
        Some(Self {
            // A check must know where it starts, whichever request wrote there.
            block_bytes: (!workload.contents.unverified).then(|| workload.grain().0),
            is_everywhere: workload.op == Op::Read,
            ..Self::new(workload.contents.buffer_pattern.as_ref()?, workload.data)
        })
    }

    /// `key` decides the random part of compressible data.
    pub fn fill(&self, buffer: &mut [u8], position: u64, key: u64) {
        let Some(density) = self.density else { return self.repeat(buffer, position) };
        payload::fill(buffer, position, key, density);
        let mut done = 0;
        while done < buffer.len() {
            let into_unit = (position as usize + done) % PIECE_BYTES;
            let end = buffer.len().min(done + PIECE_BYTES - into_unit);
            let start = end.min(done + usize::from(density.0).saturating_sub(into_unit));
            self.repeat(&mut buffer[start..end], position + start as u64);
            done = end;
        }
    }

    fn repeat(&self, mut buffer: &mut [u8], mut position: u64) {
        while !buffer.is_empty() {
            let phase = self.block_bytes.map_or(0, |block| position % block);
            let length = self.block_bytes.map_or(usize::MAX, |block| (block - phase) as usize);
            let piece;
            (piece, buffer) = buffer.split_at_mut(length.min(buffer.len()));
            let mut made = self.head.len().min(piece.len());
            if phase == 0 && self.offset_at.is_none() {
                piece[..made].copy_from_slice(&self.head[..made]);
            } else {
                let offset = (position - phase).to_le_bytes();
                for (byte, index) in piece[..made].iter_mut().zip(phase as usize..) {
                    let index = index % self.head.len();
                    let of_offset =
                        self.offset_at.and_then(|at| offset.get(index.checked_sub(at)?));
                    *byte = *of_offset.unwrap_or(&self.head[index]);
                }
            }
            while made < piece.len() {
                let more = made.min(piece.len() - made);
                piece.copy_within(..more, made);
                made += more;
            }
            if self.has_headers {
                add_headers(piece, position);
            }
            position += piece.len() as u64;
        }
    }

    pub fn check(&self, data: &[u8], position: u64, name: &str) -> Result<(), Failure> {
        let mut expected = [0; PIECE_BYTES];
        for (piece, start) in data.chunks(PIECE_BYTES).zip((position..).step_by(PIECE_BYTES)) {
            let expected = &mut expected[..piece.len()];
            self.repeat(expected, start);
            if piece != expected {
                let offset =
                    start + piece.iter().zip(expected).take_while(|(a, b)| a == b).count() as u64;
                let cause = format!("{name} does not hold the pattern at offset {offset}");
                let failure = Failure::new(
                    Kind::Io,
                    cause,
                    "check that this pattern was written there, and then the drive's health",
                );
                return Err(Failure {
                    fault: FaultKind::Corrupt,
                    offset_bytes: Some(offset),
                    ..failure
                });
            }
        }
        Ok(())
    }
}

fn add_headers(data: &mut [u8], position: u64) {
    let (first, end) = (position - position % SECTOR_BYTES as u64, position + data.len() as u64);
    for sector in (first..end).step_by(SECTOR_BYTES) {
        for (at, byte) in (sector..end).zip(sector.to_le_bytes()).filter(|(at, _)| *at >= position)
        {
            data[(at - position) as usize] = byte;
        }
    }
}
