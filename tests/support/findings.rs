//! Assertions about the findings of a command.

use serde_json::Value;

use super::json::Fields;
use super::run::Iotoll;

/// Runs the command, and returns its finding with this code.
#[track_caller]
pub fn provoked(code: &str, command: Iotoll) -> Value {
    let record = command.record();
    let found = record.list("findings").iter().find(|finding| finding["code"] == code);
    let found = found.unwrap_or_else(|| panic!("no {code} in {}", record["findings"]));
    assert!(!found.text("message").is_empty() && !found.text("advice").is_empty(), "{found}");
    found.clone()
}

#[track_caller]
pub fn silent(code: &str, command: Iotoll) {
    let record = command.record();
    assert!(!record.has_finding(code), "{}", record["findings"]);
}
