//! What the files hold. Each piece is a window on one random buffer, so that making it costs nothing.

use std::sync::Arc;

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

/// One call moves at most this much.
pub const PIECE_BYTES: usize = 1 << 20;
/// The number of windows is a prime.
const WINDOWS: u64 = 1_048_573;

#[derive(Clone)]
pub struct Contents(Arc<[u8]>);

impl Contents {
    pub fn new(seed: u64) -> Self {
        let mut bytes = vec![0; WINDOWS as usize + PIECE_BYTES];
        Xoshiro256PlusPlus::seed_from_u64(seed).fill(&mut bytes[..]);
        Self(bytes.into())
    }

    /// Returns the bytes from `offset` to the end of its piece, or of the file. `key` tells one
    /// tree from another.
    #[inline]
    pub fn piece(&self, key: u64, (file, size): (u64, u64), offset: u64) -> &[u8] {
        let (piece, within) = (offset / PIECE_BYTES as u64, offset as usize % PIECE_BYTES);
        let start = ((key % WINDOWS + file * 7919 + piece * 104_729) % WINDOWS) as usize + within;
        &self.0[start..start + (size.saturating_sub(offset) as usize).min(PIECE_BYTES - within)]
    }
}
