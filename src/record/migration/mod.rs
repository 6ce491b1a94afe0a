//! Brings a record of format 1 to the present format, before it is read into types. Nothing else
//! knows that there was another format.
//!
//! Two releases wrote format 1, so each step goes by which fields are there. A step must leave
//! JSON of an unexpected shape alone, so that reading it afterwards names the damage.

mod billing;
mod capacity;
mod commits;
mod first_release;
mod load_kind;
mod workload;

use serde_json::{Map, Value};

use super::FORMAT;

type Object = Map<String, Value>;

pub fn migrate(record: &mut Object) {
    if record.insert("format".to_owned(), FORMAT.into()) == Some(1.into()) {
        capacity::mark_unfinished(record);
        commits::add_latency(record);
        first_release::add_start(record);
        first_release::add_verified_bytes(record);
        load_kind::add(record);
        billing::restate(record);
        workload::restate(record);
    }
}

/// The objects in the list at `key`.
fn objects_in<'a>(object: &'a mut Object, key: &str) -> impl Iterator<Item = &'a mut Object> {
    let list = object.get_mut(key).and_then(Value::as_array_mut);
    list.into_iter().flatten().filter_map(Value::as_object_mut)
}

fn object_at<'a>(object: &'a mut Object, key: &str) -> Option<&'a mut Object> {
    object.get_mut(key)?.as_object_mut()
}
