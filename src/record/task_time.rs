//! The CPU time of the tasks of one name.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TaskTime {
    /// Tasks of one name are added up, with the children that they waited for.
    pub name: String,
    #[serde(default)]
    pub kernel: bool,
    pub cpu_ns: u64,
    /// The time of each of a program's 32 busiest processes.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub ns_by_pid: BTreeMap<u32, u64>,
}
