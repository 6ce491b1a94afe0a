//! Files that are not records, and records that have been tampered with.

use std::collections::BTreeMap;
use std::fs;

use serde_json::{Value, json};

use crate::samples;
use crate::support::files::{Dir, names_in};
use crate::support::run::iotoll;

#[test]
fn a_damaged_foreign_or_newer_record_is_named_and_nothing_is_written() {
    let whole = samples::pair().to_string();
    for (text, cause) in [
        (&whole[..whole.len() / 2], "damaged record: it is cut short"),
        (&whole.replace(r#""cpus":4"#, r#""cpus":-4"#), "damaged record"),
        (&whole.replace(r#""format":1"#, r#""format":3"#), "upgrade iotoll"),
        (r#"{"fio version": "fio-3.41", "jobs": []}"#, "fio's output"),
        (r#"{"name": "left-pad"}"#, "not an iotoll record"),
        ("<!DOCTYPE html>", "not an iotoll record"),
        ("", "empty"),
    ] {
        let dir = Dir::temporary();
        fs::write(dir.join("in.json"), text).unwrap();
        let command = iotoll("report in.json --html a --svg b --gnuplot c --csv d");
        command.in_directory(dir.path()).exits(2).complains("in.json").complains(cause);
        assert_eq!(names_in(dir.path()), ["in.json"]);
    }
}

/// The JSON pointers of all numbers and arrays, under the names of their fields.
fn places(value: &Value, name: &str, pointer: &str, found: &mut BTreeMap<String, Vec<String>>) {
    if value.is_number() || value.is_array() {
        let kind = if value.is_array() { "[]" } else { "" };
        found.entry(format!("{name}{kind}")).or_default().push(pointer.to_owned());
    }
    for (key, inner) in value.as_object().into_iter().flatten() {
        places(inner, key, &format!("{pointer}/{key}"), found);
    }
    for (index, inner) in value.as_array().into_iter().flatten().enumerate() {
        places(inner, name, &format!("{pointer}/{index}"), found);
    }
}

/// Sets each field to each extreme: everywhere, and then in its first place only, so that the
/// extreme stands beside ordinary values.
fn survives_edits(record: &Value) {
    let (dir, mut fields) = (Dir::temporary(), BTreeMap::new());
    places(record, "", "", &mut fields);
    let mut rendered = 0;
    for pointers in fields.values() {
        let extremes = match record.pointer(&pointers[0]).unwrap() {
            Value::Array(_) => vec![json!([])],
            number if number.is_f64() => vec![json!(0), json!(-1), json!(f64::MAX), json!(5e-324)],
            _ => vec![json!(0), json!(u32::MAX), json!(u64::MAX)],
        };
        let mut scopes = vec![&pointers[..], &pointers[..1]];
        scopes.dedup();
        for (extreme, scope) in
            extremes.iter().flat_map(|extreme| scopes.iter().map(move |scope| (extreme, scope)))
        {
            let mut edited = record.clone();
            for pointer in *scope {
                edited.pointer_mut(pointer).into_iter().for_each(|place| *place = extreme.clone());
            }
            println!("{} places from {} are {extreme}", scope.len(), scope[0]);
            let outcome = samples::report(&dir, &[&edited])
                .words("--svg - --long --html /dev/null --gnuplot /dev/null --csv /dev/null")
                .words("--markdown /dev/null --json /dev/null")
                .spawn()
                .finish();
            if outcome.status.success() {
                samples::texts_of(&outcome.stdout);
                rendered += 1;
            } else {
                assert_eq!(outcome.status.code(), Some(2), "{outcome}");
                outcome.complains("record");
            }
        }
    }
    assert!(rendered > fields.len(), "most edits were refused, so the formats were not tried");
}

#[test]
fn no_edit_of_a_sweep_makes_a_format_panic_or_hang() {
    let case = |kib: u64| samples::case("x", json!({"bs": format!("{kib}k")}), kib << 10, 1000);
    survives_edits(&samples::record([4, 64].map(case)));
}

#[test]
fn no_edit_of_a_map_makes_a_format_panic_or_hang() {
    survives_edits(&samples::map(8));
}

#[test]
fn no_edit_of_a_search_makes_a_format_panic_or_hang() {
    survives_edits(&samples::search());
}
