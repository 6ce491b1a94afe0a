//! Format 1 did not say what kind of load a case was.

use serde_json::json;

use super::{Object, object_at, objects_in};
use crate::record::LoadKind;

pub fn add(record: &mut Object) {
    let attached = object_at(record, "settings").and_then(|settings| settings.remove("attached"));
    let has_rests = objects_in(record, "background").next().is_some();
    for case in objects_in(record, "cases") {
        let load = if objects_in(case, "workloads").any(|one| one.contains_key("file_count")) {
            LoadKind::Files
        } else if objects_in(case, "workloads").next().is_some() {
            LoadKind::Block
        } else if attached == Some(json!(true)) {
            LoadKind::Attached
        } else if has_rests {
            LoadKind::Command
        } else {
            LoadKind::Machine
        };
        case.insert("load".to_owned(), json!(load));
    }
}
