//! Figures that could not be measured, and why.

use schemars::JsonSchema;
use serde::Serialize;

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct LeftOut {
    pub figure: LeftOutFigure,
    pub cause: LeftOutCause,
    /// The programs whose work could not be accounted for, the busiest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub programs: Vec<String>,
}

/// Whatever derives from one of these goes with it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum LeftOutFigure {
    Cpu,
    Bytes,
    UntilOnDisk,
    Flushes,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum LeftOutCause {
    /// Other programs' I/O went through the same kernel threads, daemon or device.
    OtherIo,
    /// Work rose with the load, but nothing proves that the load caused it.
    UnprovenWork,
    /// The machine was never seen without the attached program, so shared work cannot be divided.
    SharedWork,
    /// The kernel shows another user's I/O only to root.
    Hidden,
    /// Processes ended and left no account.
    UnaccountedExits,
    /// The kernel may have counted small writes many times over, and the devices do not settle it.
    Overcounted,
    /// The flush of a whole filesystem does not reach a FUSE daemon, which may still hold the data.
    HeldByDaemon,
}

impl LeftOut {
    pub fn new(figure: LeftOutFigure, cause: LeftOutCause) -> Self {
        Self { figure, cause, programs: Vec::new() }
    }
}
