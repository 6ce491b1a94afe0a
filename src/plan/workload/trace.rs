//! What is known of a trace before it is replayed. Its requests stay in its file.

use std::path::PathBuf;

use crate::plan::{Bytes, Op};

#[derive(Debug, PartialEq)]
pub struct Trace {
    pub path: PathBuf,
    /// The trace has one file for each part of the workload.
    pub files: Vec<TracedFile>,
    /// The part that stands for each name, in the order in which the trace first uses them.
    pub parts: Vec<u32>,
    /// What every offset and length is a multiple of.
    pub grain: Bytes,
    pub mean_block: Bytes,
    /// How many times as fast as it was recorded. `None` is as fast as it goes.
    pub speed: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TracedFile {
    /// A trim counts as a write.
    pub op: Op,
    pub has_trims: bool,
    /// The size of the file's largest read or write.
    pub largest_block: Bytes,
}
