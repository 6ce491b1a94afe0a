//! `--csv`, and text in the formats that have no charts.

use std::collections::HashMap;

use serde_json::Value;

use crate::samples::{self, render};
use crate::support::files::Dir;

fn rows(records: &[&Value]) -> Vec<HashMap<String, String>> {
    let text = render("--csv", records);
    csv::Reader::from_reader(text.as_bytes()).deserialize().map(Result::unwrap).collect()
}

#[test]
fn a_map_has_a_row_for_each_point_and_each_bad_range() {
    let rows = rows(&[&samples::map(40)]);
    let cells = |row: usize| {
        ["op", "kind", "offset_bytes", "bytes_per_second"].map(|name| &rows[row][name])
    };
    assert_eq!(rows.len(), 81);
    let zone_rate = |row: usize| rows[row]["zone_bytes_per_second"].parse::<f64>().unwrap().round();
    assert_eq!([1, 39].map(zone_rate), [209_715_200.0, 104_857_600.0]);
    assert_eq!(cells(1), ["read", "point", "67108864", "209715200"]);
    assert_eq!(cells(40), ["read", "bad", "73400320", ""]);
    assert_eq!(cells(80), ["write", "point", "2617245696", "52428800"]);
}

#[test]
fn a_map_beside_another_record_has_a_row_for_each_case() {
    let rows = rows(&[&samples::map(40), &samples::pair()]);
    let labels: Vec<_> = rows.iter().map(|row| &row["label"]).collect();
    assert_eq!(labels, ["read", "write", "direct", "buffered"]);
}

#[test]
fn labels_stay_text_in_spreadsheets_markdown_and_terminals() {
    let (hostile, mut map) = (samples::hostile(), samples::map(4));
    map["cases"][0]["label"] = "@SUM(A1)".into();
    map["settings"]["label"] = "=1+1".into();
    for row in [rows(&[&hostile]), rows(&[&map])].concat() {
        assert!(row.values().all(|cell| !cell.starts_with(['=', '+', '-', '@'])), "{row:?}");
    }
    let markdown = render("--markdown", &[&hostile]);
    assert!(markdown.contains(r"\`touch pwned\`") && !markdown.contains('<'), "{markdown}");
    let shown = samples::report(&Dir::temporary(), &[&hostile]).on_terminal(200).exits(0).stdout;
    assert!(shown.contains(r"\u{1b}]0;x") && !shown.contains("\x1b]"), "{shown}");
}
