//! What made a record, and what kind of load each of its cases was.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::plan::words;

words!(
    #[derive(Default, Serialize, Deserialize, JsonSchema)]
    #[serde(rename_all = "snake_case")]
    Subcommand {
        Survey = "survey",
        #[default]
        Run = "run",
        Layers = "layers",
        Tune = "tune",
        Zones = "zones",
        Files = "files",
        Compare = "compare",
        Watch = "watch",
        Fio = "fio",
    }
);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum LoadKind {
    /// iotoll's own requests on files, devices or tapes.
    #[default]
    Block,
    /// iotoll's own work on small files. Each I/O is one file.
    Files,
    /// A command that iotoll started. Each trial is one run of it.
    Command,
    /// A program that was already running. Each trial is an interval of it.
    Attached,
    /// Everything on the machine. Each trial is an interval.
    Machine,
}

impl LoadKind {
    /// Whether iotoll made the requests itself, so that the case has workloads.
    pub fn is_own(self) -> bool {
        matches!(self, Self::Block | Self::Files)
    }

    /// Whether the load is somebody's program, started or attached to.
    pub fn is_program(self) -> bool {
        matches!(self, Self::Command | Self::Attached)
    }
}
