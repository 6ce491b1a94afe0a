//! Running `iotoll watch`, whose standard output belongs to the command.

use serde_json::Value;

use super::files::Dir;
use super::run::{Iotoll, iotoll};

/// Watches a shell script, and saves the record in `dir`.
pub fn watch(dir: &Dir, options: &str, script: &str) -> Iotoll {
    iotoll("watch --json")
        .arg(&dir.join("record.json"))
        .words(options)
        .words("-- /bin/sh -c")
        .arg(script)
}

pub fn saved(dir: &Dir) -> Value {
    serde_json::from_slice(&std::fs::read(dir.join("record.json")).unwrap()).unwrap()
}
