//! What a workload writes, and how it makes that durable, beyond its data and its flushes.

use std::sync::Arc;

use crate::plan::Share;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Contents {
    /// Written over and over: in place of the workload's data, or of the zeros in compressible data.
    pub buffer_pattern: Option<BufferPattern>,
    /// The share of the writes that repeat the data of the write before.
    pub duplicate_share: Option<Share>,
    /// Leaves this workload's files out of the schedule's verification.
    pub unverified: bool,
    /// Leaves the checking of what it writes to whoever reads it.
    pub skips_read_back: bool,
    pub read_back: Option<ReadBack>,
}

/// Makes the reading back of a workload's writes a part of its trial.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ReadBack {
    /// The reading begins when so many writes are waiting.
    pub most_writes: u64,
    /// How many are read then, among the writes. Without it all are read, also at the end of each
    /// pass, and the writing pauses.
    pub batch: Option<u64>,
    /// Whether a pass may write a block twice. It is read once.
    pub has_repeats: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct BufferPattern {
    /// Never empty.
    pub bytes: Arc<[u8]>,
    /// Where eight of them stand for the block's offset.
    pub offset_at: Option<usize>,
    /// Begins each sector with its own offset, so that misplaced data shows.
    pub has_headers: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Durability {
    /// Makes dsync writes, besides the flushes.
    pub writes_through: bool,
    /// Flushes a file whenever a pass over it ends.
    pub flushes_on_close: bool,
    /// Makes no flush after the last write, even one that is due.
    pub skips_last_flush: bool,
    /// Among several files, a flush takes a turn like a request, whichever file was written.
    pub flushes_in_turn: bool,
    /// Makes dsync writes wait for all of the file's metadata too.
    pub syncs_metadata: bool,
    /// Goes on without preallocating on a filesystem that cannot, as a database does.
    pub preallocation_is_optional: bool,
}
