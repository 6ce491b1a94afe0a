//! A warning that a figure may mislead.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;
use serde_with::skip_serializing_none;

/// One cause that may make the figures of some cases mislead.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, JsonSchema)]
pub struct Finding {
    /// A stable word, such as `cached`.
    pub code: &'static str,
    pub cases: Vec<usize>,
    /// The case that the evidence and the message describe, if the cases differ in degree.
    pub worst_case: Option<usize>,
    /// The figures behind the message, with units in their names.
    pub evidence: BTreeMap<String, serde_json::Value>,
    pub message: String,
    pub advice: String,
}
