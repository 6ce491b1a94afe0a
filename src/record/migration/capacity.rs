//! Format 1 showed an unfinished check of capacity only by how far it got.

use serde_json::{Value, json};

use super::{Object, object_at, objects_in};

pub fn mark_unfinished(record: &mut Object) {
    let number = |object: &Object, name| object.get(name).and_then(Value::as_u64).unwrap_or(0);
    for case in objects_in(record, "cases") {
        let claimed_bytes =
            objects_in(case, "workloads").next().map_or(0, |one| number(one, "size_bytes"));
        let Some(map) = object_at(case, "map") else { continue };
        let sector_bytes = number(map, "sector_bytes");
        let Some(check) = object_at(map, "capacity") else { continue };
        let stopped_short =
            number(check, "checked_bytes").saturating_add(sector_bytes) <= claimed_bytes;
        if stopped_short && !check.contains_key("holds_bytes") {
            check.insert("unfinished".to_owned(), json!(true));
        }
    }
}
