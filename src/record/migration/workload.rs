//! Format 1 saved a workload up to three times: in fields, in `options`, and in the English of
//! `particulars`. Its first release had no `options`, and did not say which options were typed.

use serde_json::{Value, json};

use super::{Object, object_at, objects_in};
use crate::plan::{Bytes, EngineKind, Op, Pages, Switch, options};
use crate::record::Workload;

/// The options that were saved again in a field of their own.
const IN_FIELDS: &str = "op read-share pattern engine loop mode bs threads depth data flush \
    flush-with allocation buffer-offset write-cache compression tape-block bs-mix files think \
    read-bs-mix iops";

pub fn restate(record: &mut Object) {
    let subcommand = record.get("settings").map(|settings| settings["subcommand"].clone());
    let mut given = Object::new();
    for case in objects_in(record, "cases") {
        let trial_bytes = case.get("trial_bytes").and_then(Value::as_u64);
        for workload in objects_in(case, "workloads") {
            let old = Value::Object(workload.clone());
            given.extend(typed_region(&old, trial_bytes, subcommand == Some(json!("run"))));
            let saved = match workload.remove("options") {
                Some(Value::Object(saved)) => saved,
                _ => options_in_words(&old, subcommand == Some(json!("fio"))),
            };
            workload.remove("particulars");
            move_to_fields(saved, workload);
        }
    }
    if let Some(settings) = object_at(record, "settings") {
        settings.entry("given").or_insert(given.into());
    }
}

fn move_to_fields(mut saved: Object, workload: &mut Object) {
    saved.retain(|name, _| !IN_FIELDS.split(' ').any(|known| known == name));
    let per_dir = saved.remove("per-dir").and_then(|files| files.as_str()?.parse::<u64>().ok());
    let fields = [
        ("requested_pages", json!(saved.remove("pages"))),
        ("file_sizes", json!(saved.remove("file-size"))),
        ("files_per_directory", json!(per_dir)),
        ("directories", json!(saved.remove("dirs"))),
        ("drops_caches", json!(saved.remove("drop-caches").is_some())),
        ("other_options", saved.into()),
    ];
    workload.extend(fields.map(|(name, value)| (name.to_owned(), value)));
}

/// The options of a workload that has only `particulars`, each of which is an option's label.
fn options_in_words(workload: &Value, is_fio: bool) -> Object {
    const HOLE: &str = "\0";
    let mut saved = Object::new();
    for words in workload["particulars"].as_array().into_iter().flatten().filter_map(Value::as_str)
    {
        let value_of = |option: &'static options::WorkloadOption| {
            let value = match option.label(HOLE).split_once(HOLE) {
                Some((before, after)) => words.strip_prefix(before)?.strip_suffix(after)?,
                None if option.label(HOLE) != words => return None,
                None if option.name == "bands" => Workload::UNKNOWN_VALUE,
                None => Switch::On.word(),
            };
            Some((option.name, value))
        };
        // A label such as "{} at a time" fits other words too, so the closest fit wins.
        let closest = options::ALL.iter().filter_map(value_of).min_by_key(|(_, value)| value.len());
        saved.extend(closest.map(|(name, value)| (name.to_owned(), json!(value))));
    }
    if workload["data"] == "patterned" {
        saved.insert("buffer-pattern".to_owned(), json!(Workload::UNKNOWN_VALUE));
    }
    let engine = workload["engine"].as_str().and_then(|name| name.parse::<EngineKind>().ok());
    if workload["op"] != Op::Trim.word()
        && !engine.is_some_and(|one| one.capabilities().own_buffers)
    {
        // That release chose the pages by the size of a thread's buffers, except for fio's jobs.
        let number = |name| workload[name].as_u64().unwrap_or(0);
        let stride = number("block_bytes").saturating_add(number("buffer_offset_bytes"));
        let buffers = Bytes(stride.max(Bytes::PAGE.0).saturating_mul(number("depth")));
        let pages = if is_fio { Pages::Normal } else { Pages::cheapest_for(buffers) };
        saved.insert("pages".to_owned(), json!(pages.word()));
    }
    saved
}

/// A size was typed unless it is the default: all that there was to take, or one of 1 GiB.
fn typed_region(workload: &Value, trial_bytes: Option<u64>, is_run: bool) -> Object {
    let [offset, size] =
        ["offset_bytes", "size_bytes"].map(|name| workload[name].as_u64().unwrap_or(0));
    let is_default = match workload["target"]["kind"].as_str() {
        Some("file" | "block") => {
            let whole = workload["target"]["size_bytes"].as_u64();
            whole.is_none_or(|bytes| bytes == offset.saturating_add(size))
        }
        _ => !is_run || [Some(Bytes::gib(1).0), trial_bytes].contains(&Some(size)),
    };
    let typed = [("offset", offset, offset > 0), ("size", size, !is_default)];
    let typed = typed.into_iter().filter(|(.., is_typed)| *is_typed);
    typed.map(|(name, bytes, _)| (name.to_owned(), json!(Bytes(bytes).argument()))).collect()
}
